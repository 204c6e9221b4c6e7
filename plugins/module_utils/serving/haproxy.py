"""One HAProxy process and its runtime API. It outlives whoever started it, and is found again by its folder."""

from __future__ import annotations

import contextlib
import csv
import fcntl
import functools
import os
import re
import shutil
import signal
import socket
import subprocess
import threading
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from ..errors import SkyError
from ..node import processes
from ..waiting import wait_for
from .haproxy_config import ADMIN_SOCKET, BACKEND, CONFIG, MASTER_SOCKET, NOWHERE, Address

_OLDEST = (2, 4)
_PATIENCE_SECONDS = 30.0
_INSTALL = "Install it with: sudo apt-get install haproxy (or dnf install haproxy)"


def find_haproxy() -> str:
    # Packages put it where only root's path looks.
    program = shutil.which("haproxy") or shutil.which("haproxy", path="/usr/local/sbin:/usr/sbin:/sbin")
    if not program:
        raise SkyError(f"A service needs HAProxy as its load balancer, and this machine has none. {_INSTALL}")
    found = re.search(r"version (\d+)\.(\d+)", _build_of(program))
    if not found or (int(found[1]), int(found[2])) < _OLDEST:
        raise SkyError(
            f"A service needs HAProxy 2.4 or later, and {program} is {found[0] if found else 'of an unknown version'}. "
            "Use Ubuntu 22.04, Debian 12 or a later system, or put a newer haproxy on the path."
        )
    return os.path.abspath(program)


@functools.cache
def _build_of(program: str) -> str:
    return _run([program, "-vv"], Path("/")).stdout


def has_lua() -> bool:
    return "+LUA" in _build_of(find_haproxy())


def _run(command: list[str], folder: Path) -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(
            command,
            cwd=folder,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=_PATIENCE_SECONDS,
            check=False,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise SkyError(f"{command[0]} does not run: {error}") from None


def _alerts(output: str) -> str:
    return " ".join(re.findall(r"^\[ALERT\].*? : (.*)", output, re.MULTILINE)) or output[-500:].strip()


class Haproxy:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.log = folder / "haproxy.log"

    def ask(self, command: str, at: str = ADMIN_SOCKET) -> str:
        folder = os.open(self.folder, os.O_RDONLY)
        try:
            with socket.socket(socket.AF_UNIX) as link:
                link.settimeout(_PATIENCE_SECONDS)
                link.connect(f"/proc/self/fd/{folder}/{at}")  # the real path may be too long for a socket
                # The master would wait for more.
                link.sendall(f"{command}{'; quit' if at == MASTER_SOCKET else ''}\n".encode())
                return b"".join(iter(lambda: link.recv(2**16), b"")).decode(errors="replace")
        finally:
            os.close(folder)

    def info(self) -> dict[str, str]:
        """Empty if it does not answer."""
        with contextlib.suppress(OSError):
            return dict(re.findall(r"^(\w+): (.*)$", self.ask("show info"), re.MULTILINE))
        return {}

    def statistics(self) -> dict[str, dict[str, str]]:
        """A row for each slot, and `BACKEND` for all together."""
        rows = csv.DictReader(self.ask(f"show stat {BACKEND} 6 -1").splitlines())
        found = {row["svname"]: row for row in rows if row["svname"] != NOWHERE}
        if "BACKEND" not in found:
            raise ConnectionError("its answer was cut short")
        return found

    def ensure_running(self, configure: Callable[[], None]) -> dict[str, str]:
        """`configure` writes the files for a new process. Returns the `info`."""

        def reach() -> dict[str, str]:
            # The process inherits the lock and keeps it for life, so no two start, whenever their starter is killed.
            with (self.folder / "running.lock").open("w") as lock:
                try:
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                except BlockingIOError:
                    return self.info()
                configure()
                return self._start(lock.fileno())

        return wait_for(reach, f"the load balancer to answer (its log is {self.log})", _PATIENCE_SECONDS)

    def _start(self, lock: int) -> dict[str, str]:
        with self.log.open("ab") as log:
            offset = log.tell()
            process = subprocess.Popen(
                [find_haproxy(), "-W", "-f", CONFIG, "-S", f"unix@{MASTER_SOCKET},mode,600"],
                cwd=self.folder,
                env={name: os.environ[name] for name in ("PATH", processes.MARKER) if name in os.environ},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=[lock],
                start_new_session=True,
            )
        threading.Thread(target=process.wait, daemon=True).start()

        def started() -> dict[str, str]:
            if process.returncode is not None:
                with self.log.open("rb") as log:
                    log.seek(offset)
                    raise SkyError(f"The load balancer did not start: {_alerts(log.read().decode(errors='replace'))}")
            return self.info()

        return wait_for(started, f"the load balancer to start (its log is {self.log})", _PATIENCE_SECONDS)

    def reload(self) -> None:
        """A new worker takes over the listening socket. The old one finishes the requests that it has."""
        checked = _run([find_haproxy(), "-c", "-f", CONFIG], self.folder)
        if checked.returncode:
            raise SkyError(f"The load balancer keeps its earlier settings: {_alerts(checked.stderr)}")
        before = self.info().get("Pid")
        os.kill(int(self._processes().split()[0]), signal.SIGUSR2)
        wait_for(
            # Asking the master wakes it: it can sleep through a signal that comes just as it lies down.
            lambda: self._processes() and self.info().get("Pid", before) != before,
            f"the load balancer to take its new settings (its log is {self.log})",
            _PATIENCE_SECONDS,
        )

    def _processes(self) -> str:
        """A line for each, the master first. It does not answer while it reloads."""

        def listing() -> str:
            with contextlib.suppress(OSError):
                return self.ask("show proc", MASTER_SOCKET).partition("\n")[2].strip()
            return ""

        return wait_for(listing, f"the load balancer's master process (its log is {self.log})", _PATIENCE_SECONDS)

    def left_with_old_workers(self) -> Counter[Address]:
        """The requests that began before a reload, by replica. Such workers give no statistics."""
        found: Counter[Address] = Counter()
        for pid in re.findall(r"^(\d+) ", self._processes().partition("# old workers")[2], re.MULTILINE):
            sessions = Counter(re.findall(rf" be={BACKEND} srv=(\S+)", self._ask_old(int(pid), "show sess", " be=")))
            for row in map(str.split, self._ask_old(int(pid), f"show servers state {BACKEND}", BACKEND).splitlines()):
                if row[1:2] == [BACKEND]:
                    found[Address(row[4], int(row[18]))] += sessions[row[3]]
        return found

    def _ask_old(self, pid: int, command: str, sign: str) -> str:
        """Silence from a worker that lives must not pass for "no requests"."""

        def answer() -> str | None:
            with contextlib.suppress(OSError):
                if sign in (reply := self.ask(f"@!{pid} {command}", MASTER_SOCKET)):
                    return reply
            return None if processes.identity(pid) else "\n"

        return wait_for(answer, f"the load balancer's earlier worker (its log is {self.log})", _PATIENCE_SECONDS)

    def stop(self) -> None:
        if survivors := processes.end(self._pids, grace=5):
            raise SkyError(f"The load balancer still runs. {processes.SURVIVORS}: {processes.describe(survivors)}")

    def _pids(self) -> list[int]:
        found, lock = [], str(self.folder.resolve() / "running.lock")
        for pid in processes.parents():
            with contextlib.suppress(OSError):
                if Path(f"/proc/{pid}/comm").read_bytes() == b"haproxy\n" and lock in _open_files(pid):
                    found.append(pid)
        return found


def _open_files(pid: int) -> set[str]:
    found = set()
    for descriptor in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(OSError):
            found.add(os.readlink(descriptor))
    return found
