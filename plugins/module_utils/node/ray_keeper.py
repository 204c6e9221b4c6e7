"""Starts a node's Ray, and starts it again whenever it dies. It never imports Ray, so it stays small.

A job's `ray stop` ends every Ray of its user, this one too, and may do so again while it is starting.
A worker's raylet ends itself when it meets a head that was restarted, so starting it again is how it rejoins.
"""

from __future__ import annotations

import contextlib
import os
import resource
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

from . import cleanup, processes
from .layout import Layout
from .stages import finished, read_record, write_record

# Ray's processes have the node's folder in this variable; the skylet and jobs do not.
MARKER = "SKYLAUNCH_RAY"
STAGE = "ray"
FIRST_START_TRIES = 3
_GIVE_UP = 3  # see units.py, which is not copied along with this file
OPEN_FILES = 1048576
_LINES_OF_CAUSE = 4  # a stack trace follows


def _is_marked(pid: int, layout: Layout) -> bool:
    with contextlib.suppress(OSError):
        return os.fsencode(f"{MARKER}={layout.root}") in Path(f"/proc/{pid}/environ").read_bytes().split(b"\0")
    return False


def ray_processes(layout: Layout) -> set[int]:
    marked = {pid for pid in processes.parents() if _is_marked(pid, layout)}
    return marked | processes.descendants(marked, lambda pid: processes.marker_of(pid) in (None, str(layout.root)))


def keeper_lives(layout: Layout) -> bool:
    return processes.is_alive(read_record(layout.ray / "keeper.json").get("process"))


def servers_live(layout: Layout) -> bool:
    servers = read_record(layout.ray / "servers.json").get("servers", {})
    return bool(servers) and all(processes.is_alive(server) for server in servers.values())


def end_ray(layout: Layout) -> set[int]:
    """Ray holds nothing worth saving, and a raylet that is asked politely drains for a long time."""
    (layout.ray / "servers.json").unlink(missing_ok=True)
    return processes.end(lambda: ray_processes(layout) - {os.getppid()}, grace=0)  # the parent restarts a keeper


def _servers(layout: Layout, names: set[str]) -> dict[str, str | None]:
    programs = {}
    for pid in ray_processes(layout):
        with contextlib.suppress(OSError):
            programs[pid] = os.path.basename(os.fsdecode(Path(f"/proc/{pid}/cmdline").read_bytes().partition(b"\0")[0]))
    parents = processes.parents()  # a server's child looks like it for a moment
    return {
        name: processes.identity(pid)
        for pid, name in programs.items()
        if name in names and pid in parents and programs.get(parents[pid]) != name
    }


def _session_folders(layout: Layout) -> list[Path]:
    outside = [cleanup.short_folder(layout, "ray") / "t"] if (layout.outside / "ray").exists() else []
    return [layout.ray / "tmp", *outside]


def _note_ended(layout: Layout, names: list[str]) -> None:
    """A server says why it ends only in its own log, and the machine may be deleted before anyone reads that."""
    with contextlib.suppress(OSError), (layout.ray / "start.log").open("ab") as log:
        for name in names:
            for folder in _session_folders(layout):
                for said in folder.glob(f"session_latest/logs/{name}.err"):
                    log.write(f"Ray's {name} ended while it started.\n".encode())
                    log.writelines(said.read_bytes().splitlines(keepends=True)[:_LINES_OF_CAUSE])


def _start(layout: Layout) -> bool:
    end_ray(layout)
    for folder in _session_folders(layout):
        for session in sorted(folder.glob("session_2*"))[:-1]:  # the last one's logs say why it ended
            shutil.rmtree(session, ignore_errors=True)
    names = {"raylet", "gcs_server"} if read_record(layout.ray / "plan.json").get("is_head") else {"raylet"}
    with (layout.ray / "start.log").open("wb") as log:
        argv = [sys.executable, "-m", f"{__package__}.ray_starter", str(layout.root)]
        starter = subprocess.Popen(argv, stdout=log, stderr=log)
    servers: dict[str, str | None] = {}
    # Ray would wait minutes for a server that was ended meanwhile.
    while starter.returncode is None and keeper_lives(layout) and all(map(processes.is_alive, servers.values())):
        with contextlib.suppress(subprocess.TimeoutExpired):
            starter.wait(1)
        servers = {**_servers(layout, names), **servers}
    if starter.returncode is None:
        starter.kill()
    if starter.wait() != 0 or set(servers) != names:
        _note_ended(layout, [name for name in sorted(names) if not processes.is_alive(servers.get(name))])
        return False
    write_record(layout.ray / "servers.json", {"servers": servers})
    return True


def _get_ready(layout: Layout) -> None:
    code = layout.bundles / "current"
    if code.exists():
        with (layout.ray / "boot.log").open("wb") as log:
            argv = [sys.executable, "-I", str(code), "node.power", "ready", str(layout.root)]
            subprocess.call(argv, stdout=log, stderr=log)


def keep(layout: Layout) -> None:
    """Ends when the first start has failed for good, or the node's folder is gone."""
    if STAGE in finished(layout):  # Ray has run here before: the machine has booted again, or a keeper was killed
        _get_ready(layout)
        _start(layout)
    elif not any(keeper_lives(layout) and _start(layout) for _try in range(FIRST_START_TRIES)):
        return
    pause = 0.0
    while keeper_lives(layout):
        time.sleep(0.5 + pause)
        if keeper_lives(layout) and not servers_live(layout):
            pause = 0 if _start(layout) else min(pause * 2 + 1, 30)


def _leave(number: int, _frame: object) -> None:
    raise SystemExit(128 + number)


def main() -> None:
    layout = Layout(sys.argv[1])
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    for limits in (min(hard, OPEN_FILES), hard), (OPEN_FILES, max(hard, OPEN_FILES)):
        with contextlib.suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    write_record(layout.ray / "keeper.json", {"process": processes.identity(os.getpid())})
    signal.signal(signal.SIGTERM, _leave)
    try:
        keep(layout)
    finally:
        end_ray(layout)
    raise SystemExit(_GIVE_UP)


if __name__ == "__main__":
    main()
