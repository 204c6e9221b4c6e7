"""Reads how much each GPU is used, through its maker's own tool: nvidia-smi, amd-smi or rocm-smi."""

from __future__ import annotations

import contextlib
import json
import math
import os
import select
import shutil
import subprocess
import time
from dataclasses import dataclass
from typing import Any, Callable, Generator, Sequence

from ..errors import SkyError
from . import programs
from .job_environment import SYSTEM_PATH, with_mounted_driver

NVIDIA_SMI = "nvidia-smi"
_OTHER_FOLDERS = ("/opt/rocm/bin", "/usr/lib/wsl/lib")
# The name comes last, as it may hold a comma.
_NVIDIA_FIELDS = ("index", "uuid", "utilization.gpu", "utilization.memory", "memory.used", "memory.total", "name")
# NVIDIA's figure covers the last 1/6 to 1 s, so at this pace no work falls between two readings.
_NVIDIA_PACE = "--loop-ms=150"
_AMD_PAUSE_SECONDS = 1.0
_ANSWER_SECONDS = 30.0
_MIB = 2**20
_hung: list[subprocess.Popen[bytes]] = []  # killed, and still inside the driver


@dataclass(frozen=True)
class Reading:
    """None stands for what the tool could not tell."""

    index: int
    percent: float | None  # of the time in which a kernel ran
    memory_used: float | None = None  # MiB
    memory_total: float | None = None
    name: str = ""
    uuid: str = ""  # NVIDIA's only
    traffic_percent: float | None = None  # of the time in which its memory was read or written
    work_counter: float | None = None  # grows with use


def _number(value: Any) -> float | None:
    """From `87`, `87 %` or `{"value": 87, "unit": "%"}`. The tools have many words for "unknown"."""
    text = str(value.get("value") if isinstance(value, dict) else value)
    try:
        number = float(text.split()[0])
    except (ValueError, IndexError):
        return None
    return number if math.isfinite(number) and number >= 0 else None


def from_nvidia_smi(text: str) -> list[Reading]:
    readings = []
    for line in text.splitlines():
        cells = [cell.strip() for cell in line.split(",", len(_NVIDIA_FIELDS) - 1)]
        if len(cells) == len(_NVIDIA_FIELDS) and cells[0].isdecimal():
            percent, traffic, used, total = map(_number, cells[2:6])
            readings.append(Reading(int(cells[0]), percent, used, total, cells[6], cells[1], traffic))
    return readings


def _json_in(text: str) -> Any:
    """AMD's tools may print a warning first."""
    starts = [at for at, sign in enumerate(text) if sign in "[{" and (at == 0 or text[at - 1] == "\n")]
    for start in starts:
        with contextlib.suppress(ValueError):
            return json.JSONDecoder().raw_decode(text, start)[0]
    return None


def _part(holder: Any, key: str) -> Any:
    """A whole section may be the text `N/A`."""
    return holder.get(key) if isinstance(holder, dict) else None


def from_amd_smi(text: str) -> list[Reading]:
    answer = _json_in(text)
    gpus = _part(answer, "gpu_data") or answer  # a bare list before ROCm 7
    readings = []
    for gpu in gpus if isinstance(gpus, list) else ():
        usage, memory, index = _part(gpu, "usage"), _part(gpu, "mem_usage"), _part(gpu, "gpu")
        if isinstance(index, int):
            percent, traffic = (_number(_part(usage, key)) for key in ("gfx_activity", "umc_activity"))
            used, total = (_number(_part(memory, key)) for key in ("used_vram", "total_vram"))
            readings.append(Reading(index, percent, used, total, traffic_percent=traffic))
    return readings


def from_rocm_smi(text: str) -> list[Reading]:
    answer = _json_in(text)
    readings = []
    for card, facts in answer.items() if isinstance(answer, dict) else ():
        if card.startswith("card") and card[4:].isdecimal():
            sizes = (_number(_part(facts, f"VRAM Total {what} (B)")) for what in ("Used Memory", "Memory"))
            used, total = (size and size / _MIB for size in sizes)
            percent, counter = (_number(_part(facts, key)) for key in ("GPU use (%)", "GFX Activity"))
            readings.append(Reading(int(card[4:]), percent, used, total, work_counter=counter))
    return readings


# In the order of preference: rocm-smi has a counter, which also shows the work between two readings.
_TOOLS: dict[str, tuple[tuple[str, ...], Callable[[str], list[Reading]]]] = {
    NVIDIA_SMI: ((f"--query-gpu={','.join(_NVIDIA_FIELDS)}", "--format=csv,noheader,nounits"), from_nvidia_smi),
    "rocm-smi": (("--showuse", "--showmeminfo", "vram", "--json"), from_rocm_smi),
    "amd-smi": (("metric", "--usage", "--mem-usage", "--json"), from_amd_smi),
}


def _environment() -> dict[str, str]:
    path = ":".join(filter(None, [os.environ.get("PATH"), *SYSTEM_PATH, *_OTHER_FOLDERS]))
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}
    return with_mounted_driver({**inherited, "PATH": path, "LC_ALL": "C"})


def tools() -> list[str]:
    path = _environment()["PATH"]
    return [tool for tool in _TOOLS if shutil.which(tool, path=path)]


def _lines(tool: str, more: Sequence[str] = ()) -> Generator[str, None, None]:
    """What the tool prints, as it comes, in whole lines. One that hangs in the driver can't be waited for."""
    _hung[:] = [process for process in _hung if process.poll() is None]
    if _hung:
        raise SkyError(f"{tool} hangs in the driver.")
    reader, writer = os.pipe()
    with os.fdopen(reader, "rb", buffering=0) as output:
        try:
            process = subprocess.Popen(
                [tool, *_TOOLS[tool][0], *more],
                env=_environment(), cwd="/", stdin=subprocess.DEVNULL, stdout=writer, stderr=writer,
            )  # fmt: skip
        except OSError as error:
            raise SkyError(f"{tool} does not start: {error.strerror}.") from None
        finally:
            os.close(writer)
        poller, rest = select.poll(), b""
        poller.register(output, select.POLLIN)
        try:
            while poller.poll(_ANSWER_SECONDS * 1000):
                data = output.read(1 << 16)
                if not data:
                    yield rest.decode(errors="replace")
                    return
                whole, end, rest = (rest + data).rpartition(b"\n")
                yield (whole + end).decode(errors="replace")
            raise SkyError(f"{tool} did not answer within {_ANSWER_SECONDS:.0f} s.")
        finally:
            process.kill()
            try:
                process.wait(5)
            except subprocess.TimeoutExpired:
                _hung.append(process)


def _ask(tool: str) -> list[Reading]:
    text = "".join(_lines(tool))
    readings = _TOOLS[tool][1](text)
    if not readings:
        raise SkyError(f"{tool} lists no GPU: {programs.last_lines(text, 2)[:300] or 'it printed nothing'}")
    return readings


def _first_answer() -> tuple[str, list[Reading]]:
    problems = []
    for tool in tools():
        try:
            return tool, _ask(tool)
        except SkyError as error:
            problems.append(str(error))
    raise SkyError(" ".join(problems) or f"None of {', '.join(_TOOLS)} is installed.")


def read() -> list[Reading]:
    """Every GPU, now. Raises `SkyError` with the reason if none can be read."""
    return _first_answer()[1]


def follow() -> Generator[list[Reading], None, None]:
    """Readings of some or all of the GPUs, until that fails with a `SkyError`."""
    tool, readings = _first_answer()
    yield readings
    if tool == NVIDIA_SMI:
        with contextlib.closing(_lines(tool, [_NVIDIA_PACE])) as stream:
            yield from map(from_nvidia_smi, stream)
        raise SkyError(f"{tool} has ended.")
    while True:
        time.sleep(_AMD_PAUSE_SECONDS)
        yield _ask(tool)
