"""`metrics`."""

from __future__ import annotations

from ansible_collections.skylaunch.cluster.plugins.module_utils.engine.metrics import show

from .. import clusters
from ..run import Run
from ..verb import verb


@verb("infra")
@clusters.one
def metrics(run: Run, cluster: str) -> None:
    """Show what each node uses of its CPUs, memory, disks and GPUs: now, and in the last hour."""
    run.do(show, cluster=cluster)
