"""The skylet's rounds: a heartbeat for each machine's watchdog, and an end to steps whose jobs have ended."""

from __future__ import annotations

import logging
import time
from concurrent.futures import ThreadPoolExecutor

from ..errors import SkyError
from ..node import boot, holds
from .context import Context
from .ray_link import AwayError
from .scheduler import Scheduler
from .settings import Host
from .store import SUCCEEDED

log = logging.getLogger(__name__)
ROUND_SECONDS = 60.0
_EAGER_SECONDS = 30.0  # a visit also opens the way to a worker, which the first job then finds ready


def visit(context: Context, scheduler: Scheduler, host: Host) -> bool:
    """Whether the host answered."""
    if stuck := context.vitals.stuck():
        log.error("No more heartbeats are sent, as these parts of the skylet are stuck: %s", ", ".join(stuck))
    heartbeat = context.settings.has_watchdog and not stuck and not holds.is_ending(context.layout)
    try:
        for key in context.link.call(host, "look_after", timeout=30.0, heartbeat=heartbeat):
            job_key, _dot, kind = key.rpartition(".")
            if not scheduler.is_live(job_key):
                job = context.store.get(int(job_key.partition("-")[0]))
                succeeded = job is not None and (job.key, job.status) == (job_key, SUCCEEDED)
                context.link.call(host, "discard", timeout=30.0, key=key, keep_leftovers=succeeded or kind == "setup")
    except AwayError:
        return False
    except SkyError as error:
        log.warning("Could not look after node %s: %s", host.index, error)
    return True


def keep_visiting(context: Context, scheduler: Scheduler) -> None:
    started = time.monotonic()
    due = dict.fromkeys(context.hosts, started)
    absent = set(context.hosts)
    with ThreadPoolExecutor(16) as pool:
        while True:
            hosts = [host for host, moment in due.items() if moment <= time.monotonic()]
            for host, answered in zip(
                hosts, pool.map(lambda host: visit(context, scheduler, host), hosts), strict=True
            ):
                retry = 0.3 if time.monotonic() - started < _EAGER_SECONDS else 5.0
                due[host] = time.monotonic() + (ROUND_SECONDS if answered else retry)
                if answered:
                    absent.discard(host)
            pause = max(min(due.values()) - time.monotonic(), 0)
            if absent or not context.link.connected_at:
                pause = min(pause, 1.0)
            else:
                holds.release(context.layout, boot.HOLD)
            time.sleep(pause)
