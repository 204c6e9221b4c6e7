"""The jobs controller's process: `managed.daemon ROOT [serve]`. It runs for as long as there is work.

Without `serve` it is the keeper, which starts the daemon again whenever that dies.
"""

from __future__ import annotations

import contextlib
import fcntl
import logging
import resource
import subprocess
import sys
import time
from pathlib import Path

from ..errors import SkyError
from ..node import bundles, holds, reserve, skylet_service, stages
from ..node.layout import Layout
from ..waiting import backoff
from . import service
from .store import Store

log = logging.getLogger(__name__)
_TICK_SECONDS = 0.1
_STEADY_SECONDS = 60.0  # a daemon that lived this long is started again at once
_HOLD, _HOLD_SECONDS = "managed-jobs", 3600


def keep(layout: Layout) -> None:
    with (service.folder(layout) / service.KEEPER_LOCK).open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return
        reserve.make_room(layout)
        try:
            # After a reboot the skylet is down too, and it is what keeps the watchdog content.
            skylet_service.ensure(layout, stages.read_record(skylet_service.settings_file(layout)))
        except (SkyError, OSError) as error:
            log.warning("The jobs are looked after without a skylet: %s", error)
        store = Store(service.folder(layout))
        pauses = backoff()
        while True:
            started = time.monotonic()
            subprocess.run([*service.command(layout), "serve"], check=False)
            with service.gate(layout):
                if not store.has_work():
                    _withdraw_from_hosts(layout)
                    service.forget_credentials(layout)
                    holds.release(layout, _HOLD)
                    fcntl.flock(lock, fcntl.LOCK_UN)
                    return
            pauses = backoff() if time.monotonic() - started > _STEADY_SECONDS else pauses
            time.sleep(next(pauses))


def _withdraw_from_hosts(layout: Layout) -> None:
    folder = service.folder(layout)
    if inventory := stages.read_record(folder / service.CREDENTIALS).get("inventory"):
        from . import own_hosts

        own_hosts.withdraw_key(folder, inventory)


def serve(layout: Layout) -> None:
    from .playbook_steps import PlaybookSteps
    from .scheduler import Limits, Scheduler

    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    code = Path(__file__).resolve().parents[2].name
    with (service.folder(layout) / "daemon.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        store = Store(service.folder(layout))
        scheduler = Scheduler(store, PlaybookSteps(store.folder), Limits.of_this_machine())
        renew_at = 0.0
        # Newer code takes over the way it does after any death.
        while store.has_work() and bundles.current_digest(layout) == code:
            if time.monotonic() > renew_at:
                _renew_hold(layout)
                renew_at = time.monotonic() + 60
            with contextlib.suppress(OSError):  # the jobs go on from memory, and the next tick tries again
                scheduler.tick()
            time.sleep(_TICK_SECONDS)


def _renew_hold(layout: Layout) -> None:
    """Or the idle rule would stop the controller under its jobs."""
    try:
        reserve.make_room(layout)
        holds.place(layout, _HOLD, _HOLD_SECONDS)
    except OSError as error:
        log.warning("Could not hold back the idle rule: %s", error)


if __name__ == "__main__":
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")
    (serve if sys.argv[2:] else keep)(Layout(sys.argv[1]))
