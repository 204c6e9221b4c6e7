"""Relays a controller's calls to the skylet, whose socket never leaves the head. Needs the node's runtime."""

from __future__ import annotations

from typing import Any

from ..errors import SkyError
from ..node import holds, processes, skylet_service, stages
from ..node.layout import Layout
from ..skylet.client import Client
from .reply import Reply

_clients: dict[str, Client] = {}


def _client(layout: Layout) -> Client:
    settings = stages.read_record(skylet_service.settings_file(layout))
    if settings and not skylet_service.state(layout)["alive"]:
        skylet_service.ensure(layout, settings)
    address = skylet_service.address(layout)
    if address is None:
        raise SkyError("The cluster's job daemon is not running. Run launch or start to repair the cluster.")
    if address not in _clients:
        _clients[address] = Client(address)
    return _clients[address]


def submit(layout: Layout, reply: Reply, spec: dict[str, Any], hold: str, hold_seconds: float) -> dict[str, Any]:
    """From here on the job keeps the cluster busy. The launch's hold is cut to what following needs to begin."""
    client = _client(layout)
    job = client.job(client.submit(spec))
    if hold_seconds:
        holds.place(layout, hold, hold_seconds)
    else:
        holds.release(layout, hold)
    return {"job": job, "address": skylet_service.address(layout)}


def find(layout: Layout, reply: Reply, job_id: int | None) -> dict[str, Any]:
    return _client(layout).job(job_id)


def listing(layout: Layout, reply: Reply, all_jobs: bool) -> list[dict[str, Any]]:
    return _client(layout).jobs(all_jobs)


def newest(layout: Layout, reply: Reply, limit: int) -> dict[str, Any]:
    return _client(layout).newest(limit)


def named(layout: Layout, reply: Reply, name: str) -> list[dict[str, Any]]:
    return _client(layout).named(name)


def glance(layout: Layout, reply: Reply) -> dict[str, Any]:
    """For `status`, which starts no skylet and does not count as a use of the cluster."""
    if (address := skylet_service.address(layout)) is None:
        raise SkyError("The cluster's job daemon is not running.")
    client = Client(address, patience=0)
    left = client.idle_seconds_left()
    return {
        "autostop": holds.idle_rule(layout) or {"idle_minutes": -1, "down": False},
        "idle_seconds_left": None if left is None else round(left),
        "unfinished_jobs": [{key: job[key] for key in ("id", "name", "status")} for job in client.jobs(False)],
    }


def cancel(layout: Layout, reply: Reply, ids: list[int] | None, all_jobs: bool) -> list[int]:
    client = _client(layout)
    cancelled = client.cancel(ids, all_jobs)
    for job in map(client.job, cancelled):
        if not job["ended"]:
            reply.say(f"Job {job['id']} was told to end, and has not yet. queue shows when it has.")
        elif processes.SURVIVORS in job["message"]:
            reply.say(f"Job {job['id']}: {job['message']}")
    return cancelled


def follow(layout: Layout, reply: Reply, job_id: int, offset: int, until_end: bool, tail: int) -> dict[str, Any]:
    client = _client(layout)
    awaited = None
    for position, data in client.follow(job_id, offset, until_end, tail):
        if reply.is_unheard():  # a follower keeps the idle rule from firing, so it must not outlast its audience
            break
        if data:
            reply.send(data, offset=position)
        elif (waiting_for := client.job(job_id)["waiting_for"]) != awaited:
            awaited = waiting_for
            if awaited:
                reply.say(f"Job {job_id} is waiting for {awaited}")
    return client.job(job_id)
