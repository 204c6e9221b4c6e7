"""A cluster's jobs: submitting, listing and cancelling them."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from ..errors import InputError, SkyError
from ..plan import live_cluster
from ..plan.columns import render
from ..task.model import Accelerator, Task
from . import files, locate, planning, rules
from .describe import span
from .following import follow, note_job, raise_unless_succeeded
from .log_copy import LogCopyError
from .nodes import Node, open_nodes
from .run import Run

_UNTIL_FOLLOWING_BEGINS = 15.0
_MOST_ROWS = 200


@contextlib.contextmanager
def open_head(run: Run) -> Iterator[Node]:
    with open_nodes(run, locate.require(run, up=True)) as nodes:
        nodes[0].reach(nodes[0].runtime_agent)
        yield nodes[0]


def plan_exec(run: Run) -> None:
    """Check that the cluster is up and can take the task."""
    planning.review_task(run)
    task = run.request.task
    if not task.run:
        raise InputError(f"{task.locate('run')}: there is nothing to run. Give sky_run, or a task that has run.")
    files.preflight(run, task)
    machines = locate.require(run, up=True)
    if run.journal.result["cluster"]["status"] != "UP":
        raise InputError(f"Not every node of the cluster {run.request.cluster.name!r} runs. Run launch to repair it.")
    record = planning.record_of(run, machines)
    is_known = machines[0].record or machines[0].offer
    if is_known and (lacking := live_cluster.shortfall(task, machines[0].place, record)):
        raise InputError(
            f"The cluster {record.id.name!r} is too small for {task.origin}:\n"
            + "".join(f"  {line}\n" for line in lacking)
            + "Ask for less, or launch another cluster."
        )


def raise_node_failures(run: Run, failures: list[str]) -> None:
    """What went wrong in the nodes' own play ends the launch before its job."""
    if run.journal.handed_over_at:
        run.journal.add_time("ray", time.time() - run.journal.handed_over_at)
        run.journal.handed_over_at = None
    if failures:
        raise SkyError("\n".join([*locate.losses(run), *failures]))


def run_job(run: Run, with_setup: bool, request_id: str | None = None) -> bool:
    """Queue the task's job and, unless detached, follow it to its end. Returns whether there was one."""
    request, journal = run.request, run.journal
    task = request.task
    setup_digest, setup_is_due = None, False
    if with_setup and task.setup and request.verb != "start":
        from . import setup_step

        accelerator = _accelerator(run, task)
        setup_digest, setup_is_due = setup_step.weigh(run, task, accelerator.count if accelerator else 0)
    spec = _job_spec(run, task, setup_digest, request_id or journal.id)
    has_work = request.verb != "start" and bool(task.run or setup_is_due)
    if has_work:
        run.differences.append(f"+ job {spec['name']} on {request.cluster.name}")
    if run.check_mode:
        return has_work
    detach = request.get("detach", False)
    if detach and request.get("down") and not request.get("log_bucket"):
        run.warn("sky_down deletes this detached job's log along with the cluster. Set sky_log_bucket to keep it.")
    with open_head(run) as head:
        if not has_work:
            note_skylet(run, head)
            if request.get("down") and request.verb != "start":  # earlier jobs are left to the idle rule
                journal.down_when_done = not head.runtime_agent.call("jobs.listing", all_jobs=False)
            return False
        hold = {
            "hold": journal.id,
            "hold_seconds": _UNTIL_FOLLOWING_BEGINS if request.get("down") and not detach else 0,
        }
        answer = head.runtime_agent.call("jobs.submit", spec=spec, **hold)
        journal.holding = False
        journal.result["cluster"]["skylet"] = answer["address"]
        job = note_job(run, answer["job"])
        if request.verb == "exec" and request.get("down"):
            head.runtime_agent.call("nodes.set_idle_rule", idle_minutes=0, down=True, wait_for="jobs")
        if detach:
            run.say(f"Job {job['id']} is queued. Follow it with the logs playbook.")
            return True
        try:
            job = follow(run, head, job)
        except LogCopyError as error:
            raise LogCopyError(f"{error}\n{_call_off_down(head)}" if request.get("down") else str(error)) from None
        # With other jobs unfinished, the idle rule deletes the cluster after the last.
        journal.down_when_done = bool(request.get("down")) and not head.runtime_agent.call(
            "jobs.listing", all_jobs=False
        )
    raise_unless_succeeded(run, job)
    return True


def _call_off_down(head: Node) -> str:
    """The idle rule of `sky_down` would delete the only whole log. The usual rule still ends the bill."""
    can_stop = head.provider.why_not_stop(head.machine) is None
    rule = rules.idle_rule(None, None, head.provider.about.capabilities, can_stop)
    try:
        head.runtime_agent.call("nodes.set_idle_rule", **vars(rule))
    except SkyError as error:
        return f"sky_down could not be called off, so the cluster is being deleted: {error}"
    return f"So sky_down has not deleted it; run down afterwards. Idle rule: {rules.idle_rule_in_words(rule)}"


def note_skylet(run: Run, head: Node) -> None:
    run.journal.result["cluster"]["skylet"] = head.runtime_agent.call("nodes.skylet_state")["address"]


def show_log(run: Run) -> None:
    """Print a job's log and, unless told not to follow, end with its outcome."""
    ids = run.request.get("job", [])
    if len(ids) > 1:
        raise InputError("sky_job: logs shows one job. Give a single id.")
    with open_head(run) as head:
        job = note_job(run, head.runtime_agent.call("jobs.find", job_id=ids[0] if ids else None))
        job = follow(run, head, job, until_end=run.request.get("follow", True), tail=run.request.get("tail", 0))
    if job["ended"]:
        raise_unless_succeeded(run, job)


def list_jobs(run: Run) -> list[dict[str, Any]]:
    with open_head(run) as head:
        jobs = head.runtime_agent.call("jobs.listing", all_jobs=run.request.get("all", True))
        note_skylet(run, head)
    run.journal.result["jobs"] = jobs = [{key: job[key] for key in job if key != "last_lines"} for job in jobs]
    rows = [_queue_row(job) for job in jobs[:_MOST_ROWS]]
    more = f"\n{len(jobs) - len(rows)} older jobs are in sky_result.jobs." if len(jobs) > len(rows) else ""
    run.say(
        render(("ID", "NAME", "USER", "STATUS", "RESOURCES", "SUBMITTED", "RAN FOR"), rows) + more
        if jobs
        else "No jobs."
    )
    return jobs


def _queue_row(job: dict[str, Any]) -> tuple[object, ...]:
    now = time.time()
    ran_for = job["started_at"] and (job["ended_at"] or now) - job["started_at"]
    about = (job[key] for key in ("id", "name", "username", "status", "resources"))
    return (*about, f"{span(now - job['submitted_at'])} ago", span(ran_for))


def cancel_jobs(run: Run) -> list[int]:
    """`sky_job`, every unfinished job with `sky_all`, or else the latest. Returns those that were still going."""
    with open_head(run) as head:
        agent = head.runtime_agent
        if run.request.get("all"):
            jobs = agent.call("jobs.listing", all_jobs=False)
        elif ids := run.request.get("job"):
            jobs = [agent.call("jobs.find", job_id=job_id) for job_id in ids]
        else:
            jobs = agent.call("jobs.listing", all_jobs=True)[:1]
        cancelled = [job["id"] for job in jobs if not job["ended"]]
        if cancelled and not run.check_mode:
            cancelled = agent.call("jobs.cancel", ids=cancelled, all_jobs=False)
        if len(jobs) == 1:
            note_job(run, agent.call("jobs.find", job_id=jobs[0]["id"]))
    run.journal.result["cancelled"] = cancelled
    run.differences += [f"- job {job_id}" for job_id in cancelled]
    return cancelled


def _job_spec(run: Run, task: Task, setup_digest: str | None, request_id: str) -> dict[str, Any]:
    from ..skylet.job_spec import JobSpec

    request = run.request
    accelerator = _accelerator(run, task)
    spec = JobSpec(
        request_id=request_id,
        name=task.name or "-",
        username=request.owner,
        setup=task.setup if setup_digest else None,
        setup_digest=setup_digest,
        run=task.run,
        num_nodes=task.num_nodes if request.gives_node_count else None,
        accelerator=accelerator.name if accelerator else None,
        accelerator_count=accelerator.count if accelerator else 0,
        envs={name: value or "" for name, value in task.envs.items()},
        secrets={name: value or "" for name, value in task.secrets.items()},
        task_id=request.get("task_id"),
    )
    return replace(spec, **files.job_fields(run)).to_json()  # type: ignore[arg-type]


def _accelerator(run: Run, task: Task) -> Accelerator | None:
    """What the job reserves on each node, under the name that the cluster's Ray knows."""
    machines = run.journal.machines
    size = (machines[0].record or machines[0].offer) if machines else None
    present = size.accelerator if size else None
    if present is None:
        return None
    for wanted in [run.journal.choices[0].resources] if run.journal.choices else task.resources:
        if wanted.accelerator and wanted.accelerator.count <= present.count:
            if run.journal.choices or wanted.accelerator.name.lower() == present.name.lower():
                return Accelerator(present.name, wanted.accelerator.count)
        elif wanted.instance_type:
            return present
    return None
