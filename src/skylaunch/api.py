"""The Python API. Each function does what the command's verb of its name does with -y."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Unpack

from ansible_collections.skylaunch.cluster.plugins.module_utils.engine import checking, downloads, overview, reaping
from ansible_collections.skylaunch.cluster.plugins.module_utils.errors import InputError

from . import options
from .call import picking
from .calling import calling
from .operations import ending, looking, running
from .options import Common, Lifetime, Options
from .results import Cluster, Job, Result


def launch(task: options.Task | None = None, cluster: str | None = None, **more: Unpack[Options]) -> Result:
    """Create a cluster or bring it up to date, and run the task. Raises `JobFailedError` if a followed job fails."""
    with calling(more, task=task, cluster=cluster) as (call, request):
        running.launch(call, request)
    return Result.of(call.result)


def exec(cluster: str, task: options.Task | None = None, **more: Unpack[Options]) -> Result:
    """Send the workdir to a cluster that is up, and run the task's `run`, or the keyword `run`, without setup."""
    with calling(more, task=task, cluster=_required(cluster)) as (call, request):
        running.execute(call, request)
    return Result.of(call.result)


def start(cluster: str, **more: Unpack[Options]) -> Result:
    """Start a stopped cluster."""
    with calling(more, cluster=_required(cluster)) as (call, request):
        running.start(call, request)
    return Result.of(call.result)


def status(*clusters: str, **more: Unpack[Common]) -> list[Cluster]:
    """Every owner's clusters, or those of yours with these names or globs."""
    with calling(more, **(_selection(clusters) if clusters else {})) as (call, request):
        overview.status(call.env(request), request)
    return _clusters(call.result)


def queue(cluster: str, skip_finished: bool = False, **more: Unpack[Common]) -> list[Job]:
    """A cluster's jobs, newest first."""
    with calling(more, cluster=_required(cluster), all=not skip_finished) as (call, request):
        looking.queue(call, request, whole=True)
    return [Job.of(job) for job in call.result["jobs"]]


def logs(cluster: str, job: int | str | None = None, follow: bool = True, tail: int = 0, **more: Unpack[Common]) -> Job:
    """Print a job's log, by default the latest job's, and wait for its end. Raises `JobFailedError` if it failed."""
    jobs = None if job is None else [job]
    with calling(more, cluster=_required(cluster), job=jobs, follow=follow, tail=tail) as (call, request):
        looking.logs(call, request)
    return Job.of(call.result["job"])


def cancel(cluster: str, *jobs: int | str, all: bool = False, **more: Unpack[Common]) -> list[int]:
    """Cancel jobs by id or name, `all` unfinished ones, or else the latest. Returns those that were still going."""
    if jobs and all:
        raise InputError("Give jobs or all=True, not both.")
    with calling(more, cluster=_required(cluster), job=jobs or None, all=all) as (call, request):
        return looking.cancel(call, request)


def download(
    cluster: str, *paths: str, job: int | str | None = None, dest: options.Path | None = None, **more: Unpack[Common]
) -> list[Path]:
    """Copy files from the nodes or, without `paths`, a job's logs. Returns where they are."""
    named = {"paths": paths or None, "job": None if job is None else [job], "dest": dest}
    with calling(more, cluster=_required(cluster), **named) as (call, request):
        return [Path(path) for path in downloads.download(call.env(request), request)[0]]


def stop(*clusters: str, all: bool = False, **more: Unpack[Common]) -> list[Cluster]:
    """Stop the clusters with these names or globs, or `all` of yours."""
    with calling(more, **_selection(clusters, all)) as (call, request):
        ending.stop(call, request)
    return _clusters(call.result)


def down(*clusters: str, all: bool = False, **more: Unpack[Common]) -> list[Cluster]:
    """Delete the clusters with these names or globs, or `all` of yours."""
    with calling(more, **_selection(clusters, all)) as (call, request):
        ending.down(call, request)
    return _clusters(call.result)


def autostop(*clusters: str, all: bool = False, **more: Unpack[Lifetime]) -> None:
    """Change the idle rule or the lifetime."""
    with calling(more, **_selection(clusters, all)) as (call, request):
        ending.autostop(call, request)


def check(deep: bool = False, **more: Unpack[Common]) -> list[dict[str, Any]]:
    """For each provider: `name`, `enabled`, `identity` and `problems`."""
    with calling(more, deep=deep) as (call, request):
        checking.check(call.env(request), request)
    return call.result["providers"]


def show_gpus(gpus: str | None = None, **more: Unpack[Common]) -> list[dict[str, Any]]:
    """The accelerators on offer, with place and price."""
    with calling(more, gpus=gpus) as (call, request):
        return overview.gpus(call.env(request), request)


def reap(stopped_age: float | str | None = None, **more: Unpack[Common]) -> list[dict[str, Any]]:
    """End overdue clusters that can't end themselves. Returns what was ended."""
    with calling(more, stopped_age=stopped_age) as (call, request):
        return reaping.reap(call.env(request), request)


def _required(cluster: str | None) -> str:
    """None would stand for the default name."""
    return "" if cluster is None else cluster


def _selection(names: Sequence[str], everything: bool = False) -> dict[str, Any]:
    if not (names or everything is True) or (names and everything):  # neither None nor "false" may mean all
        raise InputError("Give the clusters' names or all=True" + (", not both." if names else "."))
    return picking([_required(name) for name in names])


def _clusters(result: Mapping[str, Any]) -> list[Cluster]:
    return [Cluster.of(cluster) for cluster in result.get("clusters", ())]
