"""A cluster's jobs: submitting, listing and cancelling them."""

from __future__ import annotations

import contextlib
import uuid
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from ..errors import SkyError
from ..task.model import Accelerator, Task
from . import files, job_names, job_table, locate, outcomes, rules
from .environment import Environment
from .following import follow, raise_unless_succeeded
from .log_copy import LogCopyError
from .model import Cluster, Job, Nodes, Part
from .nodes import Node, open_nodes
from .request import Request

_UNTIL_FOLLOWING_BEGINS = 15.0
_ALL = 2**62


@contextlib.contextmanager
def open_head(env: Environment, request: Request, cluster: Cluster) -> Iterator[Node]:
    with open_nodes(env, locate.require(env, request, cluster, up=True)) as nodes:
        nodes[0].reach(nodes[0].runtime_agent)
        yield nodes[0]


def run_job(
    env: Environment,
    request: Request,
    nodes: Nodes,
    with_setup: bool,
    request_id: str | None = None,
    hides_command: bool = False,
) -> Job:
    """Queue the task's job and, unless detached, follow it to its end. The same `request_id` gives the same job."""
    task, cluster = request.task, nodes.cluster
    setup_digest, setup_is_due = None, False
    if with_setup and task.setup and not cluster.is_restart:
        from . import setup_step

        accelerator = _accelerator(cluster, task)
        setup_digest, setup_is_due = setup_step.weigh(env, request, nodes, accelerator.count if accelerator else 0)
    has_work = not cluster.is_restart and bool(task.run or setup_is_due)
    if has_work:
        env.differs(f"+ job {request.get('job_name') or task.name or '-'} on {cluster.id.name}")
    if env.check_mode:
        return Job(changed=has_work)
    detach, down = request.get("detach", False), bool(request.get("down"))
    if detach and down and not request.get("log_bucket"):
        env.warn("sky_down deletes this detached job's log along with the cluster. Set sky_log_bucket to keep it.")
    with open_head(env, request, cluster) as head:
        if has_work:
            spec = _job_spec(request, head, setup_digest, request_id)
            job = submit(env, request, head, spec | {"command": ""} if hides_command else spec, nodes.hold)
        else:
            job = Job()
            _note_skylet(env, head)
        if has_work and detach:
            return job
        try:
            job = follow(env, request, head, job) if has_work else job
        except LogCopyError as error:
            raise LogCopyError(f"{error}\n{_call_off_down(head)}" if down else str(error)) from None
        # With other jobs unfinished, the idle rule deletes the cluster after the last.
        if down and not cluster.is_restart and not head.runtime_agent.call("jobs.listing", all_jobs=False):
            job = replace(job, ends_cluster=True)
    env.note(job)
    if has_work:
        raise_unless_succeeded(env, cluster, job)
    return job


def submit(env: Environment, request: Request, head: Node, spec: dict[str, Any], hold: str | None) -> Job:
    """The job takes over from the launch's `hold` on the idle rule."""
    seconds = _UNTIL_FOLLOWING_BEGINS if request.get("down") and not request.get("detach") else 0
    answer = head.runtime_agent.call("jobs.submit", spec=spec, hold=hold or spec["request_id"], hold_seconds=seconds)
    env.note(Part("cluster.skylet", answer["address"]))
    env.note(job := Job(answer["job"], changed=True))
    if spec.get("idle_gpu_minutes") and not spec["accelerator_count"]:
        env.warn(rules.NO_GPU_TO_WATCH)
    elif spec.get("idle_gpu_minutes") and "idle_gpu_minutes" not in job.state:
        env.warn("sky_idle_gpu_minutes has no effect, as the cluster's job daemon is older. launch upgrades it.")
    if request.get("down") and head.cluster.choice is None:  # a launch has set this rule already
        head.runtime_agent.call("nodes.set_idle_rule", idle_minutes=0, down=True, wait_for="jobs")
    return job


def _call_off_down(head: Node) -> str:
    """The idle rule of `sky_down` would delete the only whole log. The usual rule still ends the bill."""
    can_stop = head.provider.why_not_stop(head.machine) is None
    rule = rules.idle_rule(None, None, head.provider.capabilities_of(head.machine), can_stop)
    try:
        head.runtime_agent.call("nodes.set_idle_rule", **vars(rule))
    except SkyError as error:
        return f"sky_down could not be called off, so the cluster is being deleted: {error}"
    words = rules.idle_rule_in_words(rule, head.provider.about.capabilities)
    return f"So sky_down has not deleted it; run down afterwards. Idle rule: {words}"


def _note_skylet(env: Environment, head: Node) -> None:
    env.note(Part("cluster.skylet", head.runtime_agent.call("nodes.skylet_state")["address"]))


def show_log(env: Environment, request: Request, cluster: Cluster) -> Job:
    """Print a job's log and, unless told not to follow, end with its outcome."""
    wanted = job_names.at_most_one(request, "logs shows one job")
    with open_head(env, request, cluster) as head:
        job = Job(job_names.find(head, wanted))
        job = follow(env, request, head, job, until_end=request.get("follow", True), tail=request.get("tail", 0))
    if job.state["ended"]:
        raise_unless_succeeded(env, cluster, job)
    return job


def list_jobs(env: Environment, request: Request, cluster: Cluster, whole: bool = True) -> list[dict[str, Any]]:
    """The newest `sky_limit` and every unfinished one. Without it all, or unless `whole` those of the table."""
    asked = request.get("limit")
    limit = (0 if whole else job_table.MOST_ROWS) if asked is None else asked
    with open_head(env, request, cluster) as head:
        found = head.runtime_agent.call("jobs.newest", limit=(limit or _ALL) if request.get("all", True) else 0)
        _note_skylet(env, head)
    jobs, left_out = found["jobs"], found["left_out"] if request.get("all", True) else 0
    for job in jobs:
        job.pop("last_lines")
        job.setdefault("command", "")
    env.note(Part("jobs", jobs))
    env.note(Part("jobs_left_out", left_out))
    job_table.show(jobs, left_out, job_table.MOST_ROWS if asked is None else len(jobs), env.say)
    return jobs


def cancel_jobs(env: Environment, request: Request, cluster: Cluster) -> list[int]:
    """`sky_job`, every unfinished job with `sky_all`, or else the latest. Returns those that were still going."""
    with open_head(env, request, cluster) as head:
        agent = head.runtime_agent
        if request.get("all"):
            jobs = agent.call("jobs.listing", all_jobs=False)
        elif wanted := job_names.wanted(request):
            jobs = job_names.find_each(head, wanted)
        else:
            jobs = agent.call("jobs.newest", limit=1)["jobs"][:1]
        cancelled = [job["id"] for job in jobs if not job["ended"]]
        if cancelled and not env.check_mode:
            cancelled = agent.call("jobs.cancel", ids=cancelled, all_jobs=False)
        only_job = agent.call("jobs.find", job_id=jobs[0]["id"]) if len(jobs) == 1 else None
    env.note(Job(only_job or {}))
    env.note(Part("cancelled", cancelled))
    env.differs(*(f"- job {job_id}" for job_id in cancelled))
    env.say(outcomes.of_cancel(cancelled, only_job, f"the cluster {cluster.id.name!r}", env.check_mode))
    return cancelled


def _job_spec(request: Request, head: Node, setup_digest: str | None, request_id: str | None) -> dict[str, Any]:
    from ..skylet.job_spec import JobSpec

    task = request.task
    accelerator = _accelerator(head.cluster, task)
    spec = JobSpec(
        request_id=request_id or uuid.uuid4().hex,
        name=request.get("job_name") or task.name or "-",
        command=job_table.command_of(task.run or task.setup, request.secrets()),
        username=request.owner,
        setup=task.setup if setup_digest else None,
        setup_digest=setup_digest,
        run=task.run,
        num_nodes=task.num_nodes if request.gives_node_count else None,
        accelerator=accelerator.name if accelerator else None,
        accelerator_count=accelerator.count if accelerator else 0,
        envs=_as_lone_replica(task) | {name: value or "" for name, value in task.envs.items()},
        secrets={name: value or "" for name, value in task.secrets.items()},
        task_id=request.get("task_id"),
        idle_gpu_minutes=request.get("idle_gpu_minutes"),
    )
    return replace(spec, **files.job_fields(request, head)).to_json()  # type: ignore[arg-type]


def _as_lone_replica(task: Task) -> dict[str, str]:
    """What the jobs controller tells a replica, for a service's file that is launched without it."""
    if task.service is None:
        return {}
    port = task.service.port or next(iter(task.resources[0].ports), "")
    return {"SKYPILOT_SERVE_REPLICA_ID": "1", "SKYLAUNCH_PORT": str(port).partition("-")[0]}


def _accelerator(cluster: Cluster, task: Task) -> Accelerator | None:
    """What the job reserves on each node, under the name that the cluster's Ray knows."""
    machines = cluster.machines
    size = (machines[0].record or machines[0].offer) if machines else None
    present = size.accelerator if size else None
    if present is None:
        return None
    for wanted in [cluster.choice.resources] if cluster.choice else task.resources:
        if wanted.accelerator and wanted.accelerator.count <= present.count:
            if cluster.choice or wanted.accelerator.name.lower() == present.name.lower():
                return Accelerator(present.name, wanted.accelerator.count)
        elif wanted.instance_type:
            return present
    return None
