"""The Python API for managed jobs and pools."""

from __future__ import annotations

from typing import Any, Unpack

from ansible_collections.skylaunch.cluster.plugins.module_utils.errors import InputError
from ansible_collections.skylaunch.cluster.plugins.module_utils.managed import job_verbs, pool_verbs

from . import options
from .calling import calling
from .options import Common, Options
from .results import Job


def launch(task: options.Task | None = None, pool: str | None = None, **more: Unpack[Options]) -> list[Job]:
    """Hand a task to the jobs controller, and follow it unless `detach`. Returns one job for each of `num_jobs`."""
    with calling(more, task=task, pool=pool) as (call, request):
        job_verbs.launch(call.env(request), request)
    return [Job.of(job) for job in call.result.get("jobs", ())]


def queue(skip_finished: bool = False, pool: str | None = None, **more: Unpack[Common]) -> list[Job]:
    with calling(more, all=not skip_finished, pool=pool) as (call, request):
        job_verbs.queue(call.env(request), request)
    return [Job.of(job) for job in call.result["jobs"]]


def logs(job: int | str | None = None, follow: bool = True, tail: int = 0, **more: Unpack[Common]) -> Job:
    """Print a job's log, by default the latest job's, and wait for its end. Raises `JobFailedError` if it failed."""
    with calling(more, job=None if job is None else [job], follow=follow, tail=tail) as (call, request):
        job_verbs.logs(call.env(request), request)
    return Job.of(call.result["job"])


def cancel(*jobs: int | str, pool: str | None = None, all: bool = False, **more: Unpack[Common]) -> list[int]:
    """Returns those that were still going, once their machines are gone."""
    if [bool(jobs), pool is not None, all].count(True) != 1:
        raise InputError("Give one of: the jobs' ids or names, pool and all=True.")
    with calling(more, job=jobs or None, pool=pool, all=all) as (call, request):
        return job_verbs.cancel(call.env(request), request)


def pool_apply(
    task: options.Task, pool: str | None = None, workers: int | None = None, **more: Unpack[Options]
) -> dict[str, Any]:
    """Create a pool of warm workers, or change it. Returns its `name`, `size`, `ready` and `workers`."""
    with calling(more, task=task, pool=pool, workers=workers) as (call, request):
        pool_verbs.apply(call.env(request), request)
    return call.result.get("pool", {})


def pool_down(pool: str, **more: Unpack[Common]) -> bool:
    """Returns whether there was such a pool."""
    with calling(more, pool=pool) as (call, request):
        return pool_verbs.down(call.env(request), request)
