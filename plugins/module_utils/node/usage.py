"""What a node uses of its processors, memory, disks and GPUs: now, and once a minute for the last hour."""

from __future__ import annotations

import contextlib
import json
import os
import shutil
import threading
import time
from pathlib import Path
from typing import Any

from ..errors import SkyError
from . import gpu_readings, reserve, stages, volumes
from .layout import Layout

FORMAT = 1
KEPT_SECONDS = 3600
_SHORTEST_PAUSE_SECONDS = 30
_MOMENT_SECONDS = 1.0
_PROC, _CGROUP = Path("/proc"), Path("/sys/fs/cgroup")
_GIB = 2**30
_recording = threading.Lock()


def _table(path: Path) -> dict[str, int]:
    rows = (line.split() for line in path.read_text().splitlines())
    return {row[0].rstrip(":"): int(row[1]) for row in rows if len(row) > 1}


def _is_container() -> bool:
    """A machine's own root group has no such file. In a pod, /proc tells of the whole host."""
    return all((_CGROUP / name).exists() for name in ("memory.current", "cpu.max"))


def _processors() -> tuple[float, float]:
    """The seconds of work since the boot, and how many processors there are."""
    count = float(os.cpu_count() or 1)
    if _is_container():
        quota, period = (_CGROUP / "cpu.max").read_text().split()
        limit = count if quota == "max" else min(int(quota) / int(period), count)
        return _table(_CGROUP / "cpu.stat")["usage_usec"] / 1e6, limit
    user, nice, system, _idle, _waiting, hard, soft = map(int, (_PROC / "stat").read_text().split()[1:8])
    return (user + nice + system + hard + soft) / os.sysconf("SC_CLK_TCK"), count


def _memory() -> tuple[int, int]:
    """The bytes in use, less the cache that the kernel would give up, and in all."""
    machine = _table(_PROC / "meminfo")
    total = machine["MemTotal"] * 1024
    if not _is_container():
        return total - machine["MemAvailable"] * 1024, total
    limit = (_CGROUP / "memory.max").read_text().strip()
    used = int((_CGROUP / "memory.current").read_text()) - _table(_CGROUP / "memory.stat")["inactive_file"]
    return max(used, 0), total if limit == "max" else min(int(limit), total)


def _disk(path: Path) -> dict[str, Any]:
    """The blocks that are kept for root count as neither used nor there, so a full disk shows as full."""
    space = shutil.disk_usage(path)
    return {"used_gib": round(space.used / _GIB, 2), "total_gib": round((space.used + space.free) / _GIB, 2)}


def _gpus() -> tuple[list[dict[str, Any]], str | None]:
    try:
        readings = gpu_readings.read() if gpu_readings.tools() else []
    except SkyError as error:
        return [], str(error)
    return [
        {
            "index": one.index,
            "name": one.name,
            "percent": one.percent,
            "memory_used_gib": one.memory_used and round(one.memory_used / 1024, 2),
            "memory_total_gib": one.memory_total and round(one.memory_total / 1024, 2),
        }
        for one in readings
    ], None


def _sample(layout: Layout) -> dict[str, Any]:
    at, (cpu_seconds, cpus), (used, total) = time.time(), _processors(), _memory()
    gpus, problem = _gpus()
    return {
        "at": at,
        "cpu_seconds": cpu_seconds,
        "cpus": cpus,
        "memory": {"used_gib": round(used / _GIB, 2), "total_gib": round(total / _GIB, 2)},
        "disk": _disk(layout.root),
        "gpus": gpus,
        "gpu_problem": problem,
    }


def _file(layout: Layout) -> Path:
    return layout.root / "usage.json"


def _kept(layout: Layout) -> list[dict[str, Any]]:
    record, now = stages.read_record(_file(layout)), time.time()
    try:
        samples = record["samples"] if record["format"] == FORMAT else []
        return [sample for sample in samples if 0 <= now - sample["at"] < KEPT_SECONDS]
    except (KeyError, TypeError):
        return []


def record(layout: Layout) -> None:
    samples = _kept(layout)
    if samples and time.time() - samples[-1]["at"] < _SHORTEST_PAUSE_SECONDS:
        return
    samples.append(_sample(layout))
    if not reserve.is_full(layout.root):  # the last of the room is for the jobs' records
        stages.replace_file(_file(layout), json.dumps({"format": FORMAT, "samples": samples}).encode(), flush=False)


def record_in_background(layout: Layout) -> None:
    """A driver that hangs must not hold up the caller, who brings the watchdog's heartbeat."""

    def work() -> None:
        if _recording.acquire(blocking=False):
            try:
                with contextlib.suppress(OSError):
                    record(layout)
            finally:
                _recording.release()

    with contextlib.suppress(RuntimeError):  # no room for one more thread
        threading.Thread(target=work, daemon=True).start()


def _cpu_percent(earlier: dict[str, Any], later: dict[str, Any]) -> float | None:
    """None across a reboot or a stop."""
    work, seconds = later["cpu_seconds"] - earlier["cpu_seconds"], later["at"] - earlier["at"]
    if work < 0 or not 0 < seconds < 600:
        return None
    return float(round(min(100 * work / seconds / later["cpus"], 100), 1))


def report(layout: Layout) -> dict[str, Any]:
    """The present figures, and under `history` the earlier ones, oldest first."""
    samples = _kept(layout)
    start = {"at": time.time(), "cpu_seconds": _processors()[0]}
    time.sleep(_MOMENT_SECONDS)
    present = _sample(layout)
    history = [
        {
            "at": round(sample["at"]),
            "cpu_percent": _cpu_percent(samples[number - 1], sample) if number else None,
            "memory_used_gib": sample["memory"]["used_gib"],
            "disk_used_gib": sample["disk"]["used_gib"],
            "gpu_percents": [gpu["percent"] for gpu in sample["gpus"]],
        }
        for number, sample in enumerate(samples)
    ]
    mounted = [path for path in volumes.recorded(layout) if path not in volumes.missing(layout)]
    return {
        **{name: present[name] for name in ("cpus", "memory", "disk", "gpus", "gpu_problem")},
        "at": round(present["at"]),
        "cpu_percent": _cpu_percent(start, present),
        "volumes": [{"path": str(path), **_disk(path)} for path in mounted],
        "history": history,
    }
