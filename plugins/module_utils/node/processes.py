"""Finds and ends the processes that belong to a node, and no others."""

from __future__ import annotations

import contextlib
import os
import pwd
import shutil
import signal
import subprocess
import time
from pathlib import Path
from typing import Callable, Iterable

# Every process that we start on a node has the node's folder in this variable.
MARKER = "SKYLAUNCH_NODE"
SURVIVORS = "These processes would not end"
_MOST_NAMED = 10
_SUDO_SECONDS = 5.0
_AFTER_SUDO_SECONDS = 1.0
_PF_EXITING = 0x4


def _stat(pid: int) -> list[str] | None:
    """The fields of /proc/PID/stat after the name, or None for a process that has ended."""
    try:
        fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].decode().split()
    except OSError:
        return None
    return fields if fields and fields[0] != "Z" else None


def identity(pid: int) -> str | None:
    """Names a live process in a way that survives the reuse of its id and a reboot."""
    fields = _stat(pid)
    boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    return f"{pid}:{fields[19]}:{boot}" if fields else None


def is_alive(process: str | None) -> bool:
    """Whether the process that `identity` named still runs."""
    return process is not None and identity(int(process.partition(":")[0])) == process


def parents() -> dict[int, int]:
    """The parent of every live process."""
    stats = ((int(name), _stat(int(name))) for name in os.listdir("/proc") if name.isdigit())
    return {pid: int(fields[1]) for pid, fields in stats if fields}


def marker_of(pid: int) -> str | None:
    prefix = MARKER.encode() + b"="
    with contextlib.suppress(OSError):
        for entry in Path(f"/proc/{pid}/environ").read_bytes().split(b"\0"):
            if entry.startswith(prefix):
                return os.fsdecode(entry[len(prefix) :])
    return None


def descendants(roots: Iterable[int], belongs: Callable[[int], bool] = lambda pid: True) -> set[int]:
    """All below `roots`, leaving out any branch that starts with a process that does not belong."""
    children: dict[int, list[int]] = {}
    for pid, parent in parents().items():
        children.setdefault(parent, []).append(pid)
    found: set[int] = set()
    todo = list(roots)
    while todo:
        fresh = [pid for pid in children.get(todo.pop(), ()) if pid not in found and belongs(pid)]
        found.update(fresh)
        todo += fresh
    return found


def of_node(root: Path) -> set[int]:
    """Descendants count too, because a process can clear its environment or overwrite it with its title."""
    markers = {pid: marker_of(pid) for pid in parents()}
    marked = {pid for pid, marker in markers.items() if marker == str(root)}
    return marked | descendants(marked, lambda pid: markers.get(pid) in (None, str(root)))


def end(find: Callable[[], Iterable[int]], grace: float, limit: float = 10.0) -> set[int]:
    """TERM, a grace period, then KILL, until `find` finds no more. Returns those that would not end."""
    known: dict[int, str | None] = {}
    killed_by_sudo: dict[str | None, float] = {}
    started = time.monotonic()

    def is_out_of_reach(pid: int) -> bool:
        asked_at = killed_by_sudo.get(known[pid])
        return asked_at is not None and time.monotonic() > asked_at + _AFTER_SUDO_SECONDS and not _is_exiting(pid)

    while True:
        waited = time.monotonic() - started
        fresh = {pid: identity(pid) for pid in find() if pid != os.getpid() and not is_alive(known.get(pid))}
        # Remembered, since a child leaves the family tree when its parent ends first.
        known = {pid: process for pid, process in {**known, **fresh}.items() if is_alive(process)}
        if all(map(is_out_of_reach, known)) or waited > grace + limit:
            return set(known)
        if waited < grace:
            _send(signal.SIGTERM, _parents_first(list(fresh)))
        else:
            by_sudo = _send(signal.SIGKILL, [pid for pid in known if known[pid] not in killed_by_sudo])
            killed_by_sudo.update({known[pid]: time.monotonic() for pid in by_sudo})
        time.sleep(0.03)


def _parents_first(pids: list[int]) -> list[int]:
    """A script whose children end before its own signal comes would go on, or end, without running its trap."""
    parent_of = parents() if len(pids) > 1 else {}

    def depth(pid: int) -> int:
        line = [pid]
        while line[-1] in parent_of and parent_of[line[-1]] not in line:
            line.append(parent_of[line[-1]])
        return len(line)

    return sorted(pids, key=depth)


def _is_exiting(pid: int) -> bool:
    """Giving back much memory takes seconds."""
    fields = _stat(pid)
    return not fields or bool(int(fields[6]) & _PF_EXITING)


def _send(number: signal.Signals, pids: Iterable[int]) -> list[int]:
    """Returns those of another user, which were left to sudo. Whether that worked shows in whether they end."""
    foreign = []
    for pid in pids:
        try:
            os.kill(pid, number)
        except PermissionError:
            foreign.append(pid)
        except ProcessLookupError:
            continue
    if foreign:
        kill = ["kill"] if shutil.which("kill") else ["sh", "-c", 'kill "$@"', "kill"]
        command = ["sudo", "-n", *kill, "-s", number.name[len("SIG") :], *map(str, foreign)]
        with contextlib.suppress(OSError, subprocess.TimeoutExpired):
            subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=_SUDO_SECONDS, check=False)
    return foreign


def describe(pids: Iterable[int]) -> str:
    """Those that still run, by id, name and user. A command line may hold a secret."""
    named = []
    for pid in sorted(pids):
        with contextlib.suppress(OSError):
            status = Path(f"/proc/{pid}/status").read_text(errors="replace")
            facts = {name: value.strip() for name, _colon, value in (row.partition(":") for row in status.split("\n"))}
            named.append(f"{pid} ({facts['Name']}, of {_user(int(facts['Uid'].split()[1]))})")
    more = f" and {len(named) - _MOST_NAMED} more" if len(named) > _MOST_NAMED else ""
    return ", ".join(named[:_MOST_NAMED]) + more


def _user(number: int) -> str:
    try:
        return pwd.getpwuid(number).pw_name
    except KeyError:
        return f"user {number}"
