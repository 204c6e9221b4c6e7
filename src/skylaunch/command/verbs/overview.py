"""`status`."""

from __future__ import annotations

import click
from ansible_collections.skylaunch.cluster.plugins.module_utils.engine import overview

from ..run import Run
from ..verb import verb


@verb("infra")
@click.argument("cluster", required=False)
def status(run: Run, cluster: str | None) -> None:
    """List every owner's clusters, or one of yours."""
    run.do(overview.status, cluster=cluster)
