"""`jobs_launch`, `jobs_queue`, `jobs_logs` and `jobs_cancel`."""

from __future__ import annotations

import contextlib
import time
import uuid
from collections.abc import Iterator
from typing import Any

from ..cluster.identity import slug
from ..control import locate
from ..control.describe import span
from ..control.following import JobFailedError, follow
from ..control.nodes import Node
from ..control.run import Run
from ..errors import InputError
from ..plan.columns import dollars, render
from ..waiting import wait_for
from . import controller
from .model import LIVE, Job, Step
from .pool_verbs import describe_pool

_CANCEL_SECONDS = 1800
_MOST_ROWS = 200


def launch(run: Run) -> None:
    from . import handing_over

    request = run.request
    if any(task.pool_workers for task in request.tasks):
        raise InputError(f"{request.tasks[0].locate('pool')}: this file describes a pool. Give it to pool_apply.")
    parcel = _plan_for_pool(run) if request.get("pool") else handing_over.plan(run)
    count = request.get("num_jobs", 1)
    run.differences.append(f"+ {count} managed job(s) from {request.tasks[0].origin}")
    if run.check_mode:
        return
    with handing_over.controller_ready(parcel) as head:
        submitted = []
        for rank in range(count):
            job = _describe_job(run, parcel.send(head), [str(choice.offer.place) for choice in parcel.chosen])
            job.envs = {"SKYPILOT_JOB_RANK": str(rank), "SKYPILOT_NUM_JOBS": str(count)}
            submitted.append(
                head.runtime_agent.call("managed.submit", job=job.to_json(), **parcel.standing_orders(head))
            )
    run.journal.result |= {"job": submitted[-1], "jobs": submitted}
    run.say(
        f"Managed job {', '.join(str(job['id']) for job in submitted)} is queued. It goes on if this playbook ends."
    )
    if not request.get("detach"):
        with controller.open_controller(parcel.controller) as head:
            run.journal.result["jobs"] = ended = [_follow(run, head, job) for job in submitted]
        for each in ended:
            _raise_unless_succeeded(run, each)


def _plan_for_pool(run: Run) -> Any:
    from . import handing_over

    commits = handing_over.review(run)
    task = run.request.task
    if task.setup:
        run.warn(f"{task.locate('setup')}: a pool's job skips setup. The pool's own has run.")
    found = controller.existing(run)
    if found is None:
        raise InputError(f"sky_pool: there is no pool named {run.request.get('pool')!r}. Make it with pool_apply.")
    with controller.open_controller(found) as head:
        pools = {pool["name"]: pool for pool in head.runtime_agent.call("managed.pools")}
    if run.request.get("pool") not in pools:
        raise InputError(
            f"sky_pool: there is no pool {run.request.get('pool')!r}. The pools are: {', '.join(pools) or 'none'}."
        )
    return handing_over.Parcel(
        run, found, pools[run.request.get("pool")]["providers"], commits=commits, is_for_pool=True
    )


def _describe_job(run: Run, folder: str, places: list[str]) -> Job:
    request, file = run.request, run.request.task_file
    name = request.get("cluster") or file.name or request.cluster.name
    stamp, nonce = time.strftime("%Y-%m-%d-%H-%M-%S", time.gmtime()), uuid.uuid4().hex[:6]
    steps = []
    for position, task in enumerate(request.tasks):
        own_name = task.name or (name if len(request.tasks) == 1 else f"task-{position}")
        recovery = task.resources[0].recovery
        steps.append(
            Step(
                name=own_name,
                task_id=f"sky-managed-{stamp}-{nonce}_{slug(own_name, 40)}_{{id}}-{position}",
                cluster=f"{slug(own_name, 40)}-{nonce}-{position}",
                strategy=recovery.strategy,
                max_restarts=recovery.max_restarts_on_errors,
                recover_on_exit_codes=list(recovery.recover_on_exit_codes),
                planned_place=places[position] if places else None,
                is_primary=not file.primary_tasks or task.name in file.primary_tasks,
                termination_delay=file.termination_delay.get(own_name, file.termination_delay.get("default", 0)),
            )
        )
    priority = request.get("priority", request.tasks[0].resources[0].priority or 0)
    job = Job(name, request.owner, steps, folder, priority=priority, parallel=file.parallel, pool=request.get("pool"))
    job.retry_seconds = request.get("retry_for", job.retry_seconds)
    return job


@contextlib.contextmanager
def _open(run: Run) -> Iterator[Node]:
    found = controller.existing(run)
    if found is None:
        lack = f"{run.request.owner} has no jobs controller, and so no managed job. jobs_launch makes one."
        raise InputError(f"{lack} {locate.why_none_was_asked(run) or locate.what_exists(run)}")
    with controller.open_controller(found) as head:
        yield head


def queue(run: Run) -> None:
    jobs, pools = [], []
    if found := controller.existing(run):
        with controller.open_controller(found) as head:
            jobs = head.runtime_agent.call("managed.listing", all_jobs=run.request.get("all", True))
            pools = head.runtime_agent.call("managed.pools")
    run.journal.result["jobs"] = jobs = [job for job in jobs if run.request.get("pool") in (None, job["pool"])]
    run.journal.result["pools"] = [describe_pool(pool) for pool in pools]
    header = ("ID", "NAME", "STATUS", "PLACE", "RECOVERIES", "RAN FOR", "COST SO FAR")
    rows = [
        (
            job["id"],
            job["name"],
            job["status"],
            job["infra"],
            job["recoveries"],
            span(job["run_seconds"]),
            dollars(job["cost_so_far"]),
        )
        for job in jobs[:_MOST_ROWS]
    ]
    more = f"\n{len(jobs) - len(rows)} older jobs are in sky_result.jobs." if len(jobs) > len(rows) else ""
    run.say(render(header, rows) + more if jobs else "No managed jobs.")
    for pool in run.journal.result["pools"]:
        run.say(
            f"Pool {pool['name']}: {pool['ready']} of {pool['size']} workers are ready. {pool['failure'] or ''}".strip()
        )


def logs(run: Run) -> None:
    ids = run.request.get("job", [])
    if len(ids) > 1:
        raise InputError("sky_job: jobs_logs shows one job. Give a single id.")
    with _open(run) as head:
        job = head.runtime_agent.call("managed.find", job_id=ids[0] if ids else None)
        job = _follow(run, head, job, run.request.get("follow", True), run.request.get("tail", 0))
    if job["status"] not in LIVE:
        _raise_unless_succeeded(run, job)


def cancel(run: Run) -> list[int]:
    """Returns once nothing of the jobs is left, unless detached."""
    with _open(run) as head:
        agent = head.runtime_agent
        jobs = _named_jobs(run, head)
        run.journal.result["cancelled"] = ids = [job["id"] for job in jobs if job["status"] in LIVE]
        run.differences += [f"- managed job {job_id}" for job_id in ids]
        if ids and not run.check_mode:
            agent.call("managed.cancel", ids=ids)

            def have_ended() -> bool:
                return not any(job["id"] in ids for job in agent.call("managed.listing", all_jobs=False))

            if not run.request.get("detach"):
                wait_for(have_ended, "the cancelled jobs' machines to be gone", _CANCEL_SECONDS, run.say, 1)
        if len(jobs) == 1:
            run.journal.result["job"] = agent.call("managed.find", job_id=jobs[0]["id"])
    return ids


def _named_jobs(run: Run, head: Node) -> list[dict[str, Any]]:
    """Those of `sky_job`. Else `sky_pool` and `sky_cluster`, a job's name, narrow the choice of all or the latest."""
    request, agent = run.request, head.runtime_agent
    if ids := request.get("job"):
        return [agent.call("managed.find", job_id=job_id) for job_id in ids]
    every = request.get("all") or request.get("pool")
    jobs = [
        job
        for job in agent.call("managed.listing", all_jobs=not every)
        if request.get("pool") in (None, job["pool"]) and request.get("cluster") in (None, job["name"])
    ]
    return jobs if every else sorted(jobs, key=lambda job: job["id"])[-1:]


def _follow(run: Run, head: Node, job: dict[str, Any], until_end: bool = True, tail: int = 0) -> dict[str, Any]:
    shown = run.journal.result["job"] = dict(job)
    job = follow(run, head, job, until_end, tail, relay="managed")
    shown.update(job)
    return shown


def _raise_unless_succeeded(run: Run, job: dict[str, Any]) -> None:
    if job["status"] != "SUCCEEDED":
        run.journal.result["job"] = job
        outcome = f"Managed job {job['id']} ended as {job['status']}. {job['message'] or ''}".strip()
        raise JobFailedError(f"{outcome}\nThe whole log is in {job['log_file']}")
