"""Starts the jobs controller's daemon on its node."""

from __future__ import annotations

import contextlib
import fcntl
import os
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path

from ..node import bundles, processes, services
from ..node.layout import Layout

KEEPER_LOCK = "keeper.lock"
CREDENTIALS = "credentials.json"
CREDENTIAL_HOME = "credentials"


def folder(layout: Layout) -> Path:
    path = layout.root / "managed"
    path.mkdir(mode=0o700, exist_ok=True)
    return path


def command(layout: Layout) -> list[str]:
    return [str(layout.python), "-I", str(bundles.current(layout).resolve()), "managed.daemon", str(layout.root)]


@contextlib.contextmanager
def gate(layout: Layout) -> Iterator[None]:
    """Held to hand in work and to leave for lack of it, so that none is handed to a daemon that is leaving."""
    with (folder(layout) / "gate.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def forget_credentials(layout: Layout) -> None:
    (folder(layout) / CREDENTIALS).unlink(missing_ok=True)
    shutil.rmtree(folder(layout) / CREDENTIAL_HOME, ignore_errors=True)


def replace_older_keeper(layout: Layout) -> None:
    """It may not know every kind of work, and would leave while there is some. Call within `gate`."""

    def older() -> Iterator[int]:
        for pid in processes.parents():
            with contextlib.suppress(OSError):
                words = os.fsdecode(Path(f"/proc/{pid}/cmdline").read_bytes()).split("\0")[:-1]
                if words[3:] == ours[3:] and words[2] != ours[2]:
                    yield pid

    ours = command(layout)
    if any(older()):
        processes.end(older, grace=0)
        ensure_running(layout)


def ensure_running(layout: Layout) -> None:
    with (folder(layout) / KEEPER_LOCK).open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return
    services.run_at_boot(layout, "managed", ["env", f"{processes.MARKER}={layout.root}", *command(layout)])
    with (folder(layout) / "daemon.log").open("ab") as log:
        environment = {**os.environ, processes.MARKER: str(layout.root), "MALLOC_ARENA_MAX": "2"}
        subprocess.Popen(
            command(layout),
            env=environment,
            cwd="/",
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
