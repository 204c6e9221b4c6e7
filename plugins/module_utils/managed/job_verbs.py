"""`jobs_launch`, `jobs_queue`, `jobs_logs` and `jobs_cancel`."""

from __future__ import annotations

import contextlib
import time
import uuid
from dataclasses import replace
from typing import Any

from ..cluster.identity import slug
from ..engine import job_names, last_lines, locate, model, outcomes
from ..engine.describe import span
from ..engine.environment import Environment
from ..engine.following import JobFailedError, follow, with_prefix
from ..engine.model import Part
from ..engine.nodes import Node
from ..engine.request import Request
from ..errors import InputError, SkyError
from ..plan.columns import dollars, listing, render
from ..waiting import wait_for
from . import accounting, controller
from .model import LIVE, Job, Step
from .pool_verbs import describe_pool

_CANCEL_SECONDS = 1800
_MOST_ROWS = 200


def launch(env: Environment, request: Request) -> None:
    from . import handing_over

    if any(task.pool_workers or task.pool for task in request.tasks):
        raise InputError(f"{request.tasks[0].locate('pool')}: this file describes a pool. Give it to pool_apply.")
    parcel = _plan_for_pool(env, request) if request.get("pool") else handing_over.plan(env, request)
    parcel = replace(parcel, purpose=("job", _name_in(request)))
    if parcel.shortage:
        env.warn(f"The job will wait for hosts, for as long as sky_retry_for allows. {parcel.shortage}")
    count = request.get("num_jobs", 1)
    env.differs(f"+ {count} managed job(s) from {request.tasks[0].origin}")
    if env.check_mode:
        return
    with handing_over.controller_ready(env, parcel) as (head, orders):
        submitted = []
        for rank in range(count):
            job = _describe_job(request, parcel.send(head), [str(choice.offer.place) for choice in parcel.chosen])
            job.envs = {"SKYPILOT_JOB_RANK": str(rank), "SKYPILOT_NUM_JOBS": str(count)}
            submitted.append(head.runtime_agent.call("managed.submit", job=job.to_json(), **orders))
    env.note(Part("job", submitted[-1]))
    env.note(Part("jobs", submitted))
    ids = ", ".join(str(job["id"]) for job in submitted)
    queued = f"Managed jobs {ids} are queued. They go on" if count > 1 else f"Managed job {ids} is queued. It goes on"
    env.say(f"{queued} if this playbook ends.")
    if not request.get("detach"):
        with controller.open_controller(replace(parcel.controller, cluster=head.cluster)) as head:
            ended = []
            for each in submitted:
                ended.append(
                    _follow(with_prefix(env, f"[job {each['id']}] ") if count > 1 else env, request, head, each)
                )
        env.note(Part("jobs", ended))
        _raise_unless_succeeded(env, *ended)


def _plan_for_pool(env: Environment, request: Request) -> Any:
    from . import handing_over

    accounting.refuse_budget_for_pool(request)
    commits = handing_over.review(env, request)
    task = request.task
    if task.setup:
        env.warn(f"{task.locate('setup')}: a pool's job skips setup. The pool's own has run.")
    found = controller.existing(env, request)
    if found is None:
        raise InputError(f"sky_pool: there is no pool named {request.get('pool')!r}. Make it with pool_apply.")
    try:
        with controller.open_controller(found) as head:
            found = replace(found, cluster=head.cluster)
            pools = {pool["name"]: pool for pool in head.runtime_agent.call("managed.pools")}
    except controller.NotStartedError as error:
        env.warn(f"Can't tell whether the pool {request.get('pool')!r} exists. {error}")
        return handing_over.Parcel(request, found, commits=commits, is_for_pool=True)
    if request.get("pool") not in pools:
        raise InputError(
            f"sky_pool: there is no pool {request.get('pool')!r}. The pools are: {', '.join(pools) or 'none'}."
        )
    return handing_over.Parcel(
        request, found, pools[request.get("pool")]["providers"], commits=commits, is_for_pool=True
    )


def _name_in(request: Request) -> str:
    return str(request.get("job_name") or request.get("cluster") or request.task_file.name or request.cluster.name)


def _describe_job(request: Request, folder: str, places: list[str]) -> Job:
    file, name = request.task_file, _name_in(request)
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


def _open(env: Environment, request: Request) -> contextlib.AbstractContextManager[Node]:
    found = controller.existing(env, request)
    if found is None:
        lack = f"{request.owner} has no jobs controller, and so no managed job. jobs_launch makes one."
        raise InputError(f"{lack} {locate.why_none_was_asked(env, request) or locate.what_exists(env, request)}")
    return controller.open_controller(found)


def queue(env: Environment, request: Request) -> None:
    jobs, pools, controllers = [], [], controller.all_existing(env, request)
    silent: list[tuple[str, SkyError]] = []
    unasked = 0
    for found in controllers:
        try:
            with controller.open_controller(found) as head:
                agent, where = head.runtime_agent, {"controller": found.provider}
                jobs += [job | where for job in agent.call("managed.listing", all_jobs=request.get("all", True))]
                pools += [describe_pool(pool) | where for pool in agent.call("managed.pools")]
        except controller.NotStartedError as error:
            env.warn(str(error))
            unasked += 1
        except SkyError as error:
            silent.append((found.provider, error))
    if silent and len(silent) == len(controllers):
        raise silent[0][1]
    for provider, reason in silent:
        env.warn(f"The jobs controller on {provider} did not answer, so its jobs are not listed: {reason}")
    jobs = [job for job in jobs if request.get("pool") in (None, job["pool"])]
    if has_two := len(controllers) > 1:
        jobs.sort(key=lambda job: -job["submitted_at"])
    env.note(Part("jobs", jobs))
    env.note(Part("pools", pools))
    header = ("ID", "NAME", "STATUS", "PLACE", "RECOVERIES", "RAN FOR", "COST SO FAR", *["CONTROLLER"] * has_two)
    rows = [
        (
            job["id"],
            job["name"],
            job["status"],
            job["infra"],
            job["recoveries"],
            span(job["run_seconds"]),
            dollars(job["cost_so_far"]),
            *[job["controller"]] * has_two,
        )
        for job in jobs[:_MOST_ROWS]
    ]
    env.say(render(header, rows) if jobs else "No managed job was seen." if unasked else "No managed jobs.")
    if len(jobs) > len(rows):
        env.say(f"{len(jobs) - len(rows)} older jobs are in sky_result.jobs.")
    for pool in pools:
        env.say(
            f"Pool {pool['name']}: {pool['ready']} of {pool['size']} workers are ready. {pool['failure'] or ''}".strip()
        )


def logs(env: Environment, request: Request) -> None:
    wanted = job_names.at_most_one(request, "jobs_logs shows one job")
    try:
        with _open(env, request) as head:
            job = _jobs_called(head, wanted)[0]
            job = _follow(env, request, head, job, request.get("follow", True), request.get("tail", 0))
    except controller.NotStartedError as error:
        env.warn(str(error))
        return
    if job["status"] not in LIVE:
        _raise_unless_succeeded(env, job)


def cancel(env: Environment, request: Request) -> list[int]:
    """Returns once nothing of the jobs is left, unless detached."""
    try:
        return _cancel(env, request)
    except controller.NotStartedError as error:
        env.note(Part("cancelled", []))
        env.warn(f"Can't tell what would be cancelled. {error}")
        return []


def _cancel(env: Environment, request: Request) -> list[int]:
    with _open(env, request) as head:
        agent = head.runtime_agent
        jobs = _named_jobs(request, head)
        ids = [job["id"] for job in jobs if job["status"] in LIVE]
        env.note(Part("cancelled", ids))
        env.differs(*[f"- managed job {job_id}" for job_id in ids])
        if ids and not env.check_mode:
            agent.call("managed.cancel", ids=ids)

            def have_ended() -> bool:
                return not any(job["id"] in ids for job in agent.call("managed.listing", all_jobs=False))

            if not request.get("detach"):
                wait_for(have_ended, "the cancelled jobs' machines to be gone", _CANCEL_SECONDS, env.say, 1)
        only_job = agent.call("managed.find", job_id=jobs[0]["id"]) if len(jobs) == 1 else None
    if only_job:
        env.note(Part("job", only_job))
    env.say(outcomes.of_cancel(ids, only_job, "the jobs controller", env.check_mode))
    if ids and request.get("detach") and not env.check_mode:
        env.say("Their machines go on billing until the jobs controller has deleted them.")
    return ids


def _jobs_called(head: Node, id_or_name: int | str | None) -> list[dict[str, Any]]:
    """The newest first, and at least one. None is the latest."""
    if not isinstance(id_or_name, str):
        return [head.runtime_agent.call("managed.find", job_id=id_or_name)]
    jobs = head.runtime_agent.call("managed.listing", all_jobs=True)
    if named := [job for job in jobs if job["name"] == id_or_name]:
        return named
    names = listing(dict.fromkeys(job["name"] for job in jobs)) or "none"
    raise InputError(f"There is no managed job named {id_or_name!r}. The names are: {names}.")


def _live_or_newest(jobs: list[dict[str, Any]]) -> list[dict[str, Any]]:
    return [job for job in jobs if job["status"] in LIVE] or jobs[:1]


def _named_jobs(request: Request, head: Node) -> list[dict[str, Any]]:
    """Those of `sky_job`. Else `sky_pool` and `sky_cluster`, a job's name, narrow the choice of all or the latest."""
    agent = head.runtime_agent
    if wanted := job_names.wanted(request):
        alike = [_jobs_called(head, each) for each in wanted]
        named = [job for jobs in alike for job in (jobs if len(jobs) == 1 else _live_or_newest(jobs))]
        return list({job["id"]: job for job in named}.values())
    every = request.get("all") or request.get("pool")
    jobs = [
        job
        for job in agent.call("managed.listing", all_jobs=not every)
        if request.get("pool") in (None, job["pool"]) and request.get("cluster") in (None, job["name"])
    ]
    return jobs if every else sorted(jobs, key=lambda job: job["id"])[-1:]


def _follow(
    env: Environment, request: Request, head: Node, job: dict[str, Any], until_end: bool = True, tail: int = 0
) -> dict[str, Any]:
    def as_part(value: object) -> None:
        """A managed job is shown with all that is known of it."""
        if isinstance(value, model.Job):
            env.note(Part("job", {**job, **value.state, "log_file": value.log_file}))

    watching = replace(env, reporter=replace(env.reporter, note=as_part))
    ended = follow(watching, request, head, model.Job(job), until_end, tail, relay="managed")
    job = {**job, **ended.state, "log_file": ended.log_file}
    return job | {"message": last_lines.not_shown(job["message"])} if ended.was_cut and job["message"] else job


def _raise_unless_succeeded(env: Environment, *jobs: dict[str, Any]) -> None:
    def how(job: dict[str, Any]) -> str:
        return f"Managed job {job['id']} ended as {job['status']}. {job['message'] or ''}".strip()

    if failed := [job for job in jobs if job["status"] != "SUCCEEDED"]:
        env.note(Part("job", failed[0]))
        raise JobFailedError([(how(job), job["log_file"]) for job in failed])
