"""`stop`, `down`, `autostop` and `reap`."""

from __future__ import annotations

import click
from ansible_collections.skylaunch.cluster.plugins.module_utils.engine.environment import Environment
from ansible_collections.skylaunch.cluster.plugins.module_utils.engine.request import Request

from ...operations import ending
from .. import clusters, flags, values
from ..run import Run
from ..verb import verb

_NARROWS = flags.changed("infra", help="Only on this provider, region or zone.")
_SKYPILOTS_IDLE_MINUTES = 5


@verb("all_clusters", _NARROWS, asks=True, dryrun=True)
@clusters.several
def stop(run: Run, clusters: tuple[str, ...]) -> None:
    """Stop clusters. Their disks stay, and are billed until down. A name may be a glob, such as 'exp-*'."""
    ending.stop(run, run.request(**values.selection(run.variables, clusters)))


@verb("all_clusters", _NARROWS, asks=True, dryrun=True)
@clusters.several
def down(run: Run, clusters: tuple[str, ...]) -> None:
    """Delete clusters with all that they own, and confirm that it is gone. A name may be a glob, such as 'exp-*'."""
    request = run.request(**values.selection(run.variables, clusters))
    ending.down(run, request, refuse_unknown=True)  # a mistyped name leaves the real cluster billing


@verb(
    flags.changed("idle_minutes", names="-i --idle-minutes", help="Stop when idle for so long: by default 5."),
    flags.changed("idle_minutes", names="--cancel", metavar="", help="Turn the idle rule off.", value=-1),
    flags.changed("down", help="Delete the cluster when idle, in place of stopping it; or take that back."),
    flags.changed("wait_for", rare=False),
    *("max_hours", "max_total_cost", "all_clusters", _NARROWS),
    asks=True,
    dryrun=True,
)
@clusters.several
def autostop(run: Run, clusters: tuple[str, ...]) -> None:
    """Change when clusters end by themselves: the idle rule, and the lifetime."""
    given = run.variables
    the_rest = given.keys() & {"max_hours", "max_total_cost", "wait_for"}
    is_about_the_rest = given.get("down") is False or (the_rest and "down" not in given)
    minutes = None if "idle_minutes" in given or is_about_the_rest else _SKYPILOTS_IDLE_MINUTES
    if given.get("idle_minutes") == -1 and given.get("down"):
        raise click.UsageError("Give --cancel or --down, not both.")
    ending.autostop(run, run.request(idle_minutes=minutes, **values.selection(given, clusters)))


@verb(
    "stopped_age",
    "timer_minutes",
    flags.changed("cluster", help="Only this cluster."),
    _NARROWS,
    asks=True,
    dryrun=True,
)
def reap(run: Run) -> None:
    """End overdue clusters that can't end themselves, and delete what has had no cluster for an hour."""
    from ansible_collections.skylaunch.cluster.plugins.module_utils.engine import reap_timer, reaping

    shown = set()

    def with_timer(env: Environment, request: Request) -> bool:
        def may_end(case: reaping.Case) -> bool:
            deed = (case.provider.about.name, case.key, case.action)
            if env.check_mode or run.yes:
                shown.add(deed)
            if deed not in shown:
                env.warn(f"{case.name!r} on {deed[0]} was not in the question, so it is left. Run reap again.")
            return deed in shown

        minutes = request.get("timer_minutes")
        new_timer = bool(minutes) and reap_timer.ensure_timer(env, request, minutes, reaping.scope_of(env, request)[1])
        return bool(reaping.reap(env, request, may_end)) or new_timer

    run.do_if_agreed(with_timer, run.request(), "Go ahead?", "Reaping")
