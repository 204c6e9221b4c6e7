"""`launch`, `exec` and `start`."""

from __future__ import annotations

import click
from ansible_collections.skylaunch.cluster.plugins.module_utils.engine.model import Part

from ...operations import running
from .. import clusters, flags, values
from ..run import Run
from ..verb import has_no_effect, verb

_ENTRY_POINT = click.argument("words", nargs=-1, type=click.Path(readable=False), metavar="[TASK.yaml | COMMAND]")


@verb(
    *("cluster", "job_name", *flags.RESOURCES, *flags.INPUTS, *flags.JOB, *flags.LIFETIME, *flags.PLAN),
    *("setup", "no_setup", "roles", *flags.SITE),
    asks=True,
    dryrun=True,
    shows_log=True,
)
@has_no_effect("--fast")  # a launch always skips what is unchanged
@_ENTRY_POINT
def launch(run: Run, words: tuple[str, ...]) -> None:
    """Create a cluster or bring it up to date, and run a task or a command on it.

    \b
      skylaunch launch -c dev task.yaml
      skylaunch launch -c dev --gpus A100:8 --dryrun
      skylaunch launch --infra local --down 'echo hello'
    """
    running.launch(run, run.request(**values.entry_point(words)))


@verb(
    flags.changed("cluster", help="The cluster, in place of the first argument."),
    *("job_name", *flags.RESOURCES, *flags.INPUTS, *flags.JOB, "down"),
    dryrun=True,
    shows_log=True,
)
@has_no_effect("-y", "--yes")
@click.argument("cluster", required=False, shell_complete=clusters.complete, callback=clusters.not_empty)
@_ENTRY_POINT
def execute(run: Run, cluster: str | None, words: tuple[str, ...]) -> None:
    """Send the workdir to a cluster that is up, and run a task or a command there, without setup.

    \b
      skylaunch exec dev task.yaml
      skylaunch exec dev --env LR=0.1 'python train.py --lr $LR'
    """
    if "cluster" in run.variables and cluster:
        words = (cluster, *words)
        cluster = None
    if not words or not (cluster or "cluster" in run.variables):
        raise click.UsageError("Give a cluster and a task or a command, as in `skylaunch exec dev task.yaml`.")
    running.execute(run, run.request(cluster=cluster, **values.entry_point(words)))


@verb(
    flags.changed("all_clusters", help="Every stopped cluster of yours."),
    *("infra", *flags.LIFETIME, "retry_until_up", "retry_for", "roles", *flags.SITE),
    asks=True,
    dryrun=True,
)
@clusters.several
def start(run: Run, clusters: tuple[str, ...]) -> None:
    """Start stopped clusters, with the disks that they had."""
    from ansible_collections.skylaunch.cluster.plugins.module_utils.engine import locate

    from ...operations.ending import pick

    request = run.request(**values.selection(run.variables, clusters))
    picked = list(pick(run, request))
    if request.get("all_clusters"):
        picked = [one for one in picked if locate.find(run.env(one), one).status == "STOPPED"]
        if not picked:
            run.say("None of your clusters is stopped.")
    if len(picked) == 1:
        running.start(run, picked[0])
        return
    started: list[object] = []
    for one in picked:
        run.reported[:] = [Part("clusters", list(started))]  # so that no part of one is laid at another's door
        running.start(run, one)
        run.remember_inventories()
        started.append(run.result["cluster"])
    run.reported[:] = [Part("clusters", started)]
