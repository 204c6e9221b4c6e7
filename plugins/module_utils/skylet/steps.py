"""What the skylet does on a node: directly on the head, through Ray on a worker. Each call is safe to repeat.

A step is a job's `setup` or `run` on one host. Its folder exists from its start until the head has recorded its end:

    control   a FIFO that the runner reads for as long as it lives
    bell      a FIFO that the runner writes to when there is news
    output    what it printed, with secrets masked (on the head, this goes straight to the job's log folder)
    runner, pid, exit, survivors   links whose targets are the record
"""

from __future__ import annotations

import contextlib
import errno
import marshal
import os
import select
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from ..node import gpu_gauge, job_shell, processes, reserve, stages, usage, volumes
from ..node.layout import END_NOW_FILE, HEARTBEAT_FILE, Layout
from . import programs, runner
from .job_spec import SETUP_STAGE

# Ray sends a reply under 100 KB directly. A larger one would map its object store into the driver's memory.
LARGEST_READ = 96_000
STEP_MARKER = "SKYLAUNCH_STEP"  # finds a step's processes should its runner be killed
_ORPHAN_GRACE_SECONDS = 3.0
# The module's name stays off the command line, so that ending everything called "skylet" ends no job.
_RUNNER = ("-P", "-S", "-c", "import os; __import__(os.environ['RUNNER'], fromlist=['main']).main()", "skylaunch-job")


def _all(layout: Layout) -> Path:
    return layout.jobs / "steps"


def start(layout: Layout, key: str, order: dict[str, Any]) -> bool:
    """Start a step unless it has been started. False for a `setup` that this node has been through already."""
    folder = _all(layout) / key
    if folder.exists():
        return True
    digest = order["setup_digest"]
    if digest and stages.is_done(layout, SETUP_STAGE, digest):
        return False
    volumes.require_mounted(layout)
    if not reserve.make_room(layout):
        reserve.fill(layout)
    layout.jobs.mkdir(mode=0o700, exist_ok=True)
    _all(layout).mkdir(mode=0o700, exist_ok=True)
    staging = Path(tempfile.mkdtemp(dir=_all(layout), prefix="."))
    (staging / "script").write_bytes(os.fsencode(order["script"]))
    for name in ("control", "bell"):
        os.mkfifo(staging / name, 0o600)
    control = os.open(staging / "control", os.O_RDWR)
    try:
        try:
            staging.rename(folder)
        except OSError:  # the same call, repeated, was quicker
            shutil.rmtree(staging)
            return True
        if order["is_setup"]:
            stages.forget(layout, SETUP_STAGE)
        _start_runner(layout, folder, control, order)
    finally:
        os.close(control)
    return True


def _start_runner(layout: Layout, folder: Path, control: int, order: dict[str, Any]) -> None:
    command = job_shell.command(layout, folder / "script", {**order["env"], STEP_MARKER: folder.name})
    finish = order["finish_command"] and {
        "argv": programs.expand(order["finish_command"], layout),
        "env": programs.helper_environment(layout, order["env"]),
        "cwd": "/",
    }
    for_runner = {
        "root": str(layout.root),
        "folder": str(folder),
        "control": control,
        "output": order["output"] or str(folder / "output"),
        "command": {"argv": list(command.argv), "env": dict(command.env), "cwd": str(command.cwd)},
        "finish": finish,
        "secrets": order["secrets"],
        "stage": order["setup_digest"] and (SETUP_STAGE, order["setup_digest"]),
        "heartbeat": order["has_watchdog"] and str(HEARTBEAT_FILE),
    }
    with (folder / "errors").open("wb") as errors:
        subprocess.run(
            [sys.executable, *_RUNNER],
            input=marshal.dumps(for_runner),
            stdout=errors,
            stderr=errors,
            env={**programs.own_environment(layout), "RUNNER": runner.__name__},
            cwd="/",
            pass_fds=[control],
            start_new_session=True,
            check=False,  # `read` reports a runner that is missing, with what it said
        )


def _tell(folder: Path, word: bytes = b"") -> bool:
    """Whether the runner lives."""
    try:
        control = os.open(folder / "control", os.O_WRONLY | os.O_NONBLOCK)
    except (FileNotFoundError, NotADirectoryError):
        return False
    except OSError as error:
        if error.errno == errno.ENXIO:
            return False
        raise
    with contextlib.suppress(BrokenPipeError, BlockingIOError):
        os.write(control, word)
    os.close(control)
    return True


def _record(folder: Path, name: str) -> list[str]:
    try:
        return os.readlink(folder / name).split()
    except FileNotFoundError:
        return []


def _look(folder: Path, offset: int, output: str | None) -> dict[str, Any]:
    # In this order: a runner records its exit after its last output and before it goes.
    news: dict[str, Any] = {"alive": _tell(folder), "exit": None, "size": 0, "data": b"", "errors": ""}
    if record := _record(folder, "exit"):
        news["exit"] = (int(record[1]), record[2], int(record[3]))
    # The runner of an earlier release notes neither.
    news["disk_full"], news["lost_bytes"] = map(int, record[4:6] or (0, 0))
    news["survivors"] = " ".join(_record(folder, "survivors"))
    news["pid"] = next((int(word) for word in _record(folder, "pid") if word.isdigit()), None)
    with contextlib.suppress(FileNotFoundError), open(output or folder / "output", "rb") as file:
        news["size"] = os.fstat(file.fileno()).st_size
        if not output:
            news["data"] = os.pread(file.fileno(), LARGEST_READ, offset)
    if not news["alive"] and not record:
        with contextlib.suppress(FileNotFoundError):
            news["errors"] = (folder / "errors").read_text(errors="replace")[-1000:]
    return news


def read(layout: Layout, key: str, offset: int, output: str | None, wait: float, until_gone: bool) -> dict[str, Any]:
    """The step's state and its output from `offset`. With nothing new, waits for the bell."""
    folder = _all(layout) / key
    try:
        bell = os.open(folder / "bell", os.O_RDWR | os.O_NONBLOCK)
    except FileNotFoundError:
        return _look(folder, offset, output)
    try:
        with contextlib.suppress(BlockingIOError):
            os.read(bell, 1 << 16)
        news = _look(folder, offset, output)
        if news["size"] > offset or not news["alive"] or (news["exit"] and not until_gone):
            return news
        poller = select.poll()
        poller.register(bell, select.POLLIN)
        if not poller.poll(wait * 1000):
            _wake_runner(folder)
        return _look(folder, offset, output)
    finally:
        os.close(bell)


def _wake_runner(folder: Path) -> None:
    """One that was sent STOP would never tell of the step's end."""
    for pid in _record(folder, "runner"):
        with contextlib.suppress(OSError):
            if _tell(folder):
                os.kill(int(pid), signal.SIGCONT)


def stop(layout: Layout, key: str) -> None:
    """Ask for the end of every process of the step."""
    _tell(_all(layout) / key, runner.STOP)


def close(layout: Layout, key: str) -> None:
    """Forget a step. What it left in the background goes on, with its output discarded."""
    _tell(_all(layout) / key, runner.RELEASE)
    shutil.rmtree(_all(layout) / key, ignore_errors=True)


def discard(layout: Layout, key: str, keep_leftovers: bool) -> None:
    """End and forget a step that has lost its runner, or whose job ended while this node was out of reach."""
    folder = _all(layout) / key
    if not (keep_leftovers and _record(folder, "exit")) and not _tell(folder, runner.STOP):
        processes.end(lambda: _orphans(layout, key), _ORPHAN_GRACE_SECONDS)
    close(layout, key)


def _orphans(layout: Layout, key: str) -> set[int]:
    marks = {f"{STEP_MARKER}={key}".encode(), os.fsencode(f"{processes.MARKER}={layout.root}")}
    found = set()
    for pid in processes.parents():
        with contextlib.suppress(OSError):
            if marks.issubset(Path(f"/proc/{pid}/environ").read_bytes().split(b"\0")):
                found.add(pid)
    return found | processes.descendants(found)


def look_after(layout: Layout, heartbeat: bool) -> list[str]:
    """Tell the watchdog that the machine is in use. Returns the steps that it has."""
    reserve.fill(layout)
    usage.record_in_background(layout)
    if heartbeat:
        with contextlib.suppress(OSError):  # the boot script may not have armed the watchdog yet
            HEARTBEAT_FILE.touch()
    return [path.name for path in _all(layout).glob("[!.]*")]


def look_at_gpus(layout: Layout, key: str) -> dict[str, Any]:
    """How long each has been unused, and whether the step's own command runs."""
    pids = [word for word in _record(_all(layout) / key, "pid") if word.isdigit()]
    return {**gpu_gauge.GAUGE.look(), "is_running": any(os.path.exists(f"/proc/{pid}") for pid in pids)}


def end_now(layout: Layout) -> None:
    reserve.make_room(layout)
    END_NOW_FILE.touch()
