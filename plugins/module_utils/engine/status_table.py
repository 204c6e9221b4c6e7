"""The table of `status`: a row for each cluster, and under one that runs, what goes on there."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ..cluster.model import Machine
from ..plan.columns import dollars, listing, render
from .describe import idle_rule_in_brief, resources_in_words, span
from .environment import Environment
from .request import CONTROLLERS

Described = Mapping[str, Any]

_HEADER = ("NAME", "OWNER", "STATUS", "PLACE", "RESOURCES", "AGE", "HOURLY", "COST SO FAR", "TIME LEFT")
_MOST_JOBS = 3


def table(env: Environment, clusters: Sequence[tuple[Described, Sequence[Machine]]]) -> str:
    header, *rows = render(_HEADER, [_row(env, *pair) for pair in clusters]).split("\n")
    lines = [header]
    for row, (cluster, _machines) in zip(rows, clusters, strict=True):
        details = "; ".join(_details(cluster))
        lines += [row, *([f"  {details}"] if details else [])]
    return "\n".join(lines)


def _row(env: Environment, cluster: Described, machines: Sequence[Machine]) -> tuple[object, ...]:
    who = (cluster["name"], cluster["owner"], cluster["status"], cluster["infra"], resources_in_words(cluster))
    money = (_hourly(env, cluster, machines), dollars(cluster["cost_so_far"]))
    return (*who, span(cluster["age_seconds"]), *money, span(cluster["seconds_left"]))


def _hourly(env: Environment, cluster: Described, machines: Sequence[Machine]) -> str | None:
    """Of the machines that bill."""
    cost, stopped = cluster["hourly_cost"], [machine for machine in machines if machine.state == "stopped"]
    able = env.provider(stopped[0].place.provider).capabilities_of(stopped[0]) if stopped else None
    if able is None or able.stopped_still_bills:
        return dollars(cost)
    if len(stopped) == len(machines):
        return "disks" if able.rented else None
    return dollars(cost and cost * (1 - len(stopped) / len(machines)))


def _details(cluster: Described) -> Iterator[str]:
    head = cluster["nodes"][0]
    if head["state"] == "running" and (address := head["external_ip"] or head["internal_ip"]):
        yield f"at {address}"
    if cluster.get("head_answers") is False:
        yield "its head did not answer about jobs and the idle rule"
    if "autostop" in cluster:
        if cluster["unfinished_jobs"] or cluster["name"] not in CONTROLLERS:  # whose own jobs are not the managed ones
            yield from _jobs(cluster["unfinished_jobs"])
        left = cluster["idle_seconds_left"]
        yield (idle_rule_in_brief(cluster["autostop"]) or "no idle rule") + (
            "" if left is None else f" ({span(left)} left)"
        )
    yield from (f"port {port} is at {address}" for port, address in cluster.get("endpoints", {}).items())


def _jobs(jobs: Sequence[Described]) -> Iterator[str]:
    running = [job for job in reversed(jobs) if job["status"] in ("SETTING_UP", "RUNNING")]
    titles = [f"{job['id']}{'' if job['name'] == '-' else ' (' + job['name'] + ')'}" for job in running]
    yield (
        f"running job{'s' if len(titles) > 1 else ''} {listing(titles, limit=_MOST_JOBS)}" if titles else "no job runs"
    )
    if len(jobs) > len(running):
        yield f"{len(jobs) - len(running)} queued"
