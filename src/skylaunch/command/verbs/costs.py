"""`cost-report`."""

from __future__ import annotations

import click
from ansible_collections.skylaunch.cluster.plugins.module_utils.managed import cost_verb

from .. import clusters, flags
from ..run import Run
from ..verb import verb


@verb(
    "since",
    "days",
    "until",
    flags.changed("all", help="The same as --since all.", variable="since", value="all"),
    "group_by",
    "report_file",
    flags.changed("infra", help="Only on this provider, region or zone."),
)
@click.argument("name", required=False, callback=clusters.not_empty)
def cost_report(run: Run, name: str | None) -> None:
    """List what has run, live or ended, and its cost at list prices.

    It covers every owner's clusters, managed jobs and services, or those called NAME, or those of --owner.
    """
    run.do(cost_verb.report, cluster=name)
