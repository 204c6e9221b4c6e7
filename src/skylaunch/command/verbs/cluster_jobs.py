"""`queue`, `logs`, `cancel` and `download`."""

from __future__ import annotations

import contextlib
from dataclasses import replace

import click
from ansible_collections.skylaunch.cluster.plugins.module_utils.engine import jobs, locate
from ansible_collections.skylaunch.cluster.plugins.module_utils.engine.following import JobFailedError
from ansible_collections.skylaunch.cluster.plugins.module_utils.engine.interruption import JOB_GOES_ON
from ansible_collections.skylaunch.cluster.plugins.module_utils.engine.model import Part
from ansible_collections.skylaunch.cluster.plugins.module_utils.engine.request import Request
from ansible_collections.skylaunch.cluster.plugins.module_utils.errors import SkyError

from ...operations import looking
from .. import clusters, exit_status, flags, values
from ..run import Run
from ..verb import has_no_effect, verb

_WHICH = flags.changed("infra", help="Which one is meant, where the name exists in two places.", rare=True)


@verb(flags.changed("all", names="-s --skip-finished", help="List only unfinished jobs.", value=False), "limit", _WHICH)
@has_no_effect("-u", "--all-users")
@clusters.several
def queue(run: Run, clusters: tuple[str, ...]) -> None:
    """List the jobs of clusters: by default, of all of yours that are up."""
    request = run.request(**(values.selection({}, clusters) if clusters else {"all_clusters": True}))
    if request.names_a_cluster:
        looking.queue(run, request, whole=run.as_json)
        return
    from ...operations.ending import pick

    listed, failures = [], []
    for one in pick(run, request):
        try:
            if (state := locate.find(run.env(one), one).status) != "UP":
                run.say(f"{one.cluster.name} is {state}.")
                continue
            run.say(f"{one.cluster.name}:")
            listed += [{"cluster": one.cluster.name, **job} for job in looking.queue(run, one, whole=run.as_json)]
        except SkyError as error:
            failures.append(str(error))
    run.reported[:] = [Part("jobs", listed)]
    if failures:
        raise SkyError("\n".join(failures))


@verb("follow", "tail", "log_limit", _WHICH, shows_log=True)
@click.option("--status", "only_status", is_flag=True, help="Print only the job's state, and exit with its outcome.")
@clusters.one
@click.argument("job", required=False, callback=clusters.not_empty)
def logs(run: Run, cluster: str, job: str | None, only_status: bool) -> int:
    """Show a job's log, by default the latest job's, and follow it to its end. JOB is an id or a name."""
    request = run.request(cluster=cluster, job=[job] if job else None)
    if only_status:
        return _say_status(run, request.with_variables(follow=False, tail=1))
    run.leaves_going(request, JOB_GOES_ON)
    looking.logs(run, request)
    return 0


def _say_status(run: Run, request: Request) -> int:
    env = run.env(request)
    env = replace(env, reporter=replace(env.reporter, output=lambda data: None))
    with contextlib.suppress(JobFailedError):
        jobs.show_log(env, request, locate.find(env, request))
    job = run.result["job"]
    run.output_line(f"Job {job['id']}: {job['status']}")
    return exit_status.of_job(job)


@verb(flags.changed("all", help="Every unfinished job."), _WHICH, dryrun=True)
@has_no_effect("-y", "--yes")
@clusters.one
@click.argument("jobs", nargs=-1, callback=clusters.not_empty)
def cancel(run: Run, cluster: str, jobs: tuple[str, ...]) -> None:
    """Cancel jobs, by default the latest. Each of JOBS is an id or a name."""
    if jobs and "all" in run.variables:
        raise click.UsageError("Give jobs or --all, not both.")
    looking.cancel(run, run.request(cluster=cluster, job=list(jobs) or None))


@verb("dest", flags.changed("job", names="--job", metavar="JOB"), _WHICH, dryrun=True)
@clusters.one
@click.argument("paths", nargs=-1, callback=clusters.not_empty)
def download(run: Run, cluster: str, paths: tuple[str, ...]) -> None:
    """Copy files from the nodes, into a folder for each rank. Without PATHS, a job's logs.

    Paths start in the workdir, or with ~/. They arrive in sky_downloads/CLUSTER unless --dest says otherwise.
    """
    from ansible_collections.skylaunch.cluster.plugins.module_utils.engine import downloads

    with run.stage("Downloading", keeps_line=False):
        run.do(downloads.download, cluster=cluster, paths=list(paths) or None)
