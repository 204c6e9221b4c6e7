"""What the `jobs_*` and `pool_*` playbooks ask of a jobs controller. Needs the node's runtime."""

from __future__ import annotations

import os
import shutil
import time
from dataclasses import asdict, replace
from typing import Any

from ..errors import InputError
from ..managed import service
from ..managed.model import LIVE, Job, PoolOrder
from ..managed.store import Store
from ..node import holds
from ..node.layout import Layout
from ..node.stages import read_record, write_private, write_record
from .reply import Reply

_CHUNK = 256 * 1024


def open_store(layout: Layout) -> Store:
    """Any question revives a daemon that has work to do."""
    store = Store(service.folder(layout))
    with service.gate(layout):
        if store.has_work():
            service.ensure_running(layout)
    return store


def make_room(layout: Layout, reply: Reply, folder: str, records: dict[str, Any], parts: list[str]) -> str:
    """Store a submission's records. Returns its folder, to which the copies of its files are then sent."""
    path = Store(service.folder(layout)).submission(folder)
    for name, record in records.items():
        write_record(path / name, record)
    for part in parts:
        (path / part).mkdir(parents=True, exist_ok=True)
    return str(path)


def settle_in(layout: Layout, site: dict[str, Any], credentials: dict[str, Any]) -> None:
    folder = service.folder(layout)
    earlier = read_record(folder / service.CREDENTIALS)
    environment = {**earlier.get("environment", {}), **credentials["environment"]}
    known, added = earlier.get("inventory", {}), credentials.get("inventory", {})
    inventory = {part: {**known.get(part, {}), **added.get(part, {})} for part in {*known, *added}}
    # In a home of their own, so that a host which belongs to the user keeps its own files.
    home = folder / service.CREDENTIAL_HOME
    for path, text in credentials["files"].items():
        write_private(home / path, text)
        environment["HOME"] = str(home)
    for name, text in credentials["pointed_at"].items():
        write_private(home / name, text)
        environment[name] = str(home / name)
    write_record(folder / "site.json", site)
    write_record(folder / service.CREDENTIALS, {"environment": environment, "inventory": inventory})
    service.replace_older_keeper(layout)


def renew_access(layout: Layout, reply: Reply, credentials: dict[str, Any]) -> None:
    folder = service.folder(layout)
    with service.gate(layout):
        if Store(folder).has_work():  # else nothing would remove them again
            settle_in(layout, read_record(folder / "site.json"), credentials)


def hosts_key(layout: Layout, reply: Reply) -> dict[str, str]:
    from ..managed import own_hosts

    return own_hosts.own_key(service.folder(layout))


def submit(
    layout: Layout, reply: Reply, job: dict[str, Any], site: dict[str, Any], credentials: dict[str, Any], hold: str
) -> dict[str, Any]:
    store = Store(service.folder(layout))
    with service.gate(layout):
        settle_in(layout, site, credentials)  # first, as a daemon that runs takes the job at once
        try:
            job_id = store.add(Job.from_json(job))
        except InputError:
            shutil.rmtree(store.submission(job["folder"]), ignore_errors=True)
            if not store.has_work():
                service.forget_credentials(layout)
            raise
        finally:
            holds.place(layout, hold, 60)  # until the daemon has its own
        service.ensure_running(layout)
    return find(layout, reply, job_id)


def find(layout: Layout, reply: Reply, job_id: int | None) -> dict[str, Any]:
    job, is_cancelled = open_store(layout).job(job_id)
    return job.describe(is_cancelled)


def listing(layout: Layout, reply: Reply, all_jobs: bool) -> list[dict[str, Any]]:
    return [job.describe(flag) for job, flag in reversed(open_store(layout).jobs(only_live=not all_jobs))]


def cancel(layout: Layout, reply: Reply, ids: list[int]) -> None:
    store = open_store(layout)
    for job_id in ids:
        store.cancel(job_id)


def follow(layout: Layout, reply: Reply, job_id: int, offset: int, until_end: bool, tail: int) -> dict[str, Any]:
    """One log across all attempts."""
    store = open_store(layout)
    job, is_cancelled = store.job(job_id)
    store.log_file(job_id).touch(mode=0o600)
    with store.log_file(job_id).open("rb", buffering=0) as log:
        offset = offset or start_of_tail(log.fileno(), job.log_size, tail)
        next_revival = 0.0
        while not reply.is_unheard():
            if data := os.pread(log.fileno(), min(_CHUNK, job.log_size - offset), offset):
                offset += len(data)
                reply.send(data, offset=offset)
                continue
            if job.status not in LIVE or not until_end:
                break
            time.sleep(0.1)
            if time.monotonic() > next_revival:
                open_store(layout)
                next_revival = time.monotonic() + 3
            job, is_cancelled = store.job(job_id)
    return job.describe(is_cancelled)


def start_of_tail(log: int, size: int, lines: int) -> int:
    position, wanted = size - 1, lines
    while wanted and position > 0:
        start = max(0, position - _CHUNK)
        found = os.pread(log, position - start, start).rfind(b"\n")
        position, wanted = (start, wanted) if found < 0 else (start + found, wanted - 1)
    return position + 1 if lines and not wanted else 0


def pools(layout: Layout, reply: Reply) -> list[dict[str, Any]]:
    return [{**asdict(order), **asdict(state), "mark": order.mark} for order, state in open_store(layout).pools()]


def order_pool(
    layout: Layout, reply: Reply, order: dict[str, Any], site: dict[str, Any], credentials: dict[str, Any], hold: str
) -> None:
    with service.gate(layout):
        holds.place(layout, hold, 60)
        settle_in(layout, site, credentials)
        Store(service.folder(layout)).order_pool(PoolOrder(**order))
        service.ensure_running(layout)


def end_pool(layout: Layout, reply: Reply, name: str) -> None:
    store = open_store(layout)
    for order, _state in store.pools():
        if order.name == name:
            store.order_pool(replace(order, is_ending=True))
