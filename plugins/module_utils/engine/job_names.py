"""Finds a cluster's jobs by their ids or names."""

from __future__ import annotations

from typing import Any

from ..errors import InputError
from .nodes import Node
from .request import Request

Job = dict[str, Any]


def wanted(request: Request) -> list[int | str]:
    """The ids and names of `sky_job`, or else `sky_job_name`."""
    return list(request.get("job") or filter(None, [request.get("job_name")]))


def at_most_one(request: Request, refusal: str) -> int | str | None:
    if len(jobs := wanted(request)) > 1:
        raise InputError(f"sky_job: {refusal}. Give a single id or name.")
    return jobs[0] if jobs else None


def find(head: Node, job: int | str | None) -> Job:
    """Of several with one name, or of all, the newest."""
    return _named(head, job)[0] if isinstance(job, str) else head.runtime_agent.call("jobs.find", job_id=job)


def find_each(head: Node, jobs: list[int | str]) -> list[Job]:
    """A name stands for every unfinished job that has it, or else for the last that did."""
    found = []
    for job in jobs:
        candidates = _named(head, job) if isinstance(job, str) else [find(head, job)]
        found += [each for each in candidates if not each["ended"]] or candidates[:1]
    return list({job["id"]: job for job in found}.values())


def _named(head: Node, name: str) -> list[Job]:
    if jobs := head.runtime_agent.call("jobs.named", name=name):
        return jobs
    recent = head.runtime_agent.call("jobs.newest", limit=100)["jobs"]
    names = list(dict.fromkeys(job["name"] for job in recent if job["name"] != "-"))[:10]
    known = f"The latest names are: {', '.join(names)}." if names else "queue lists the ids."
    raise InputError(f"The cluster {head.cluster.id.name!r} has no job named {name!r}. {known}")
