"""`jobs ...` and `jobs pool ...`."""

from __future__ import annotations

import click
from ansible_collections.skylaunch.cluster.plugins.module_utils.engine.environment import Environment
from ansible_collections.skylaunch.cluster.plugins.module_utils.engine.interruption import MANAGED
from ansible_collections.skylaunch.cluster.plugins.module_utils.engine.request import Request
from ansible_collections.skylaunch.cluster.plugins.module_utils.managed import controller, job_verbs, pool_verbs
from ansible_collections.skylaunch.cluster.plugins.module_utils.plan.columns import listing

from .. import clusters, flags, values
from ..run import Run
from ..verb import has_no_effect, verb

_TASK = (
    *flags.RESOURCES,
    *flags.INPUTS,
    *("max_hours", "max_total_cost", "minimize", *flags.PRICES, "controller", "forward_credentials", "log_bucket"),
    *(row for row in flags.SITE if row != "skylet_port"),
)
_ENTRY_POINT = click.argument("words", nargs=-1, type=click.Path(readable=False), metavar="[TASK.yaml | COMMAND]")
_BY_NAME = flags.changed("job_name", help="The job of this name.")


@verb(
    "job_name",
    flags.changed("cluster", help="The same as --name.", rare=True),
    *("detach", "pool", "num_jobs", "priority", *_TASK, "idle_gpu_minutes", "retry_for", "log_limit"),
    asks=True,
    dryrun=True,
    shows_log=True,
)
@has_no_effect("-r", "--retry-until-up")  # a managed job waits for capacity anyway
@_ENTRY_POINT
def launch(run: Run, words: tuple[str, ...]) -> None:
    """Hand a task to the jobs controller, which runs it, recovers it from preemption and deletes its machines."""
    if not words:
        raise click.UsageError("Give a task or a command, as in `skylaunch jobs launch task.yaml`.")

    def submit(env: Environment, request: Request) -> bool:
        if not env.check_mode:
            run.leaves_going(request, MANAGED)
        job_verbs.launch(env, request)
        return True

    request = run.request(**values.entry_point(words))
    count = request.get("num_jobs", 1)
    question = f"Launch {count} managed jobs?" if count > 1 else "Launch the managed job?"
    run.do_if_agreed(submit, request, question, by_default=True)


@verb(
    flags.changed("all", names="-s --skip-finished", help="List only unfinished jobs.", value=False),
    flags.changed("pool", help="Only the jobs of this pool."),
    "controller",
)
@has_no_effect("-r", "--refresh")
@has_no_effect("-a", "--all")
def queue(run: Run) -> None:
    """List managed jobs and pools."""
    with run.stage("Asking the jobs controller", keeps_line=False):
        run.do(job_verbs.queue)


@verb(_BY_NAME, "follow", "tail", "log_limit", "controller", shows_log=True)
@has_no_effect("-r", "--refresh")
@click.argument("job", required=False, callback=clusters.not_empty)
def logs(run: Run, job: str | None) -> None:
    """Show a managed job's log, by default the latest job's, and follow it to its end. JOB is an id or a name."""
    request = run.request(job=[job] if job else None)
    run.leaves_going(request, MANAGED)
    with run.stage("Asking the jobs controller", keeps_line=False):
        job_verbs.logs(run.env(request), request)


@verb(
    _BY_NAME,
    flags.changed("all", help="Every unfinished job."),
    flags.changed("pool", help="Every unfinished job of this pool."),
    flags.changed("detach", help="Return before the jobs' machines are gone."),
    "controller",
    asks=True,
    dryrun=True,
)
@click.argument("jobs", nargs=-1, callback=clusters.not_empty)
def cancel(run: Run, jobs: tuple[str, ...]) -> None:
    """Cancel managed jobs, and delete their machines. Each of JOBS is an id or a name."""
    if [bool(jobs), *(name in run.variables for name in ("job_name", "all", "pool"))].count(True) != 1:
        raise click.UsageError("Give one of: the jobs' ids or names, --name, --pool and --all.")
    shown: list[int] = []

    def cancel_shown(env: Environment, request: Request) -> list[int]:
        shown[:] = job_verbs.cancel(env, request.with_variables(job=list(shown)) if shown else request)
        return shown

    def question() -> str:
        return f"Cancel the managed job{'s' * (len(shown) > 1)} {listing(shown, limit=len(shown))}?"

    request = run.request(job=list(jobs) or None)
    if not (run.yes or run.dryrun):  # stopped from outside, it may have jobs that bill
        with run.stage("Looking for the jobs controller", keeps_line=False):
            controller.start_if_agreed(run.env(request), request, run.confirm)
    run.do_if_agreed(cancel_shown, request, question, "Cancelling")


@verb(
    "pool",
    "workers",
    flags.changed("detach", help="Return before the workers are ready."),
    *_TASK,
    asks=True,
    dryrun=True,
)
@click.argument("task", type=click.Path(readable=False), metavar="POOL.yaml", callback=clusters.not_empty)
def pool_apply(run: Run, task: str) -> None:
    """Create a pool of warm workers, or change it."""

    def apply(env: Environment, request: Request) -> bool:
        if not env.check_mode:
            run.leaves_going(request, MANAGED)
        changed = pool_verbs.apply(env, request)
        if not env.check_mode:
            pool = run.result["pool"]
            env.say(f"Pool {pool['name']}: {pool['ready']} of {pool['size']} workers are ready.")
        elif not changed:
            env.say("The pool is as the file has it.")
        return changed

    run.do_if_agreed(apply, run.request(task=task), "Apply it to the pool?", by_default=True)


@verb("controller")
@has_no_effect("-a", "--all")
@click.argument("pool", required=False, callback=clusters.not_empty)
def pool_status(run: Run, pool: str | None) -> None:
    """List the pools, with the unfinished managed jobs: all, or those of POOL."""
    with run.stage("Asking the jobs controller", keeps_line=False):
        run.do(job_verbs.queue, pool=pool, all=False)
    if not run.result["pools"]:
        run.say("No pools.")


@verb("controller", asks=True, dryrun=True)
@click.argument("pools", nargs=-1, required=True, callback=clusters.not_empty)
def pool_down(run: Run, pools: tuple[str, ...]) -> None:
    """Delete pools with their workers."""
    for pool in pools:
        run.do_if_agreed(pool_verbs.down, run.request(pool=pool), f"Take {pool!r} down?", f"Taking {pool} down")
