"""Asks the driver how many accelerators a job would get, in the very shell that a job gets."""

from __future__ import annotations

import contextlib
import glob
import os
import re
import shlex
import signal
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Mapping

from ..errors import WaitTimeoutError
from ..waiting import Say, wait_for
from . import job_shell, programs
from .job_environment import MOUNTED_LIBRARIES
from .layout import Layout

NVIDIA, AMD, NEURON = "nvidia", "amd", "neuron"
_DEVICE_FILES = {AMD: "/dev/kfd", NEURON: "/dev/neuron0"}
_ANSWER_SECONDS = 180  # the first use of eight large GPUs can take most of a minute
_STARTING_SECONDS = 300
_YOUNG_SECONDS = 900
_SYSTEM_NOT_READY = 802  # CUDA's code while the fabric manager starts
_LIBRARY_FOLDERS = (MOUNTED_LIBRARIES, "/usr/lib/*-linux-gnu", "/usr/lib64", "/usr/lib")

# What CUDA programs do first. nvidia-smi uses another library, and may work where they don't.
_ASK_CUDA = """
import ctypes
try:
    cuda = ctypes.CDLL("libcuda.so.1")
except OSError as error:
    print("@no-library %s" % error)
else:
    count, text = ctypes.c_int(0), ctypes.c_char_p()
    code = cuda.cuInit(0) or cuda.cuDeviceGetCount(ctypes.byref(count))
    if code:
        cuda.cuGetErrorString(code, ctypes.byref(text))
        print("@cuda-error %d (%s)" % (code, (text.value or b"no description").decode()))
    else:
        print("@count %d" % count.value)
"""
# The skylet sets CUDA_VISIBLE_DEVICES anew for each job.
_ASK_NVIDIA = f"""
cd /; unset CUDA_VISIBLE_DEVICES; echo; echo @began
for python in python3 python; do
    "$python" -c {shlex.quote(_ASK_CUDA)} 2>/dev/null && exit
done
if type nvidia-smi >/dev/null 2>&1; then
    said=$(nvidia-smi -L 2>&1) || {{ echo @smi-error $said; exit; }}
    count=0
    while read -r first rest; do [ "$first" != GPU ] || count=$((count + 1)); done <<<"$said"
    echo "@count $count"
elif [ ! -e /dev/nvidiactl ]; then
    echo @no-device /dev/nvidiactl
fi
"""


@dataclass(frozen=True)
class Sight:
    count: int | None  # None where the question could not be put
    cause: str = ""
    may_pass: bool = False  # the driver may still be starting


def look(layout: Layout, maker: str, wanted: int, env: Mapping[str, str], on_host: bool = False) -> Sight:
    """`env` is added to the job's. With `on_host`, it is the machine that is asked, and not the job's container."""
    device = _DEVICE_FILES.get(maker)
    script = f"echo; [ -e {device} ] && echo @count {wanted} || echo @no-device {device}" if device else _ASK_NVIDIA
    output, has_ended = _run(layout, script, env, on_host)
    answers = dict(re.findall(r"^@([a-z-]+) ?(.*)$", output, re.MULTILINE))
    in_container = layout.container.exists() and not on_host
    if "count" in answers:
        count = int(answers["count"])
        return Sight(count, "" if count >= wanted else "The driver lists no more than that.")
    if "cuda-error" in answers:
        is_starting = answers["cuda-error"].startswith(f"{_SYSTEM_NOT_READY} ")
        cure = " A machine with NVSwitches needs NVIDIA's fabric manager." if is_starting else ""
        return Sight(0, f"CUDA does not start: error {answers['cuda-error']}.{cure}", is_starting or _awaits_driver())
    if "smi-error" in answers:
        return Sight(0, f"nvidia-smi says: {answers['smi-error']}", _awaits_driver())
    if "no-device" in answers:
        return Sight(0, f"There is no {answers['no-device']}: no driver is loaded, or the device was not passed in.")
    if "no-library" in answers:
        where = "The container was given no driver." if in_container else _where_the_library_is()
        return Sight(0, f"The driver's library does not load ({answers['no-library']}). {where}", _awaits_driver())
    if "began" not in answers:
        return Sight(None, f"The job's shell did not start: {programs.last_lines(output, 3) or 'it said nothing'}")
    if not has_ended:
        return Sight(0, f"The driver did not answer within {_ANSWER_SECONDS} s.")
    return Sight(None, "There is neither Python nor nvidia-smi to ask the driver with.")


def look_patiently(layout: Layout, maker: str, wanted: int, env: Mapping[str, str], on_host: bool, say: Say) -> Sight:
    sights = []

    def is_settled() -> bool:
        sights.append(look(layout, maker, wanted, env, on_host))
        return not sights[-1].may_pass

    with contextlib.suppress(WaitTimeoutError):
        wait_for(is_settled, "the GPU driver to start", _STARTING_SECONDS, say, longest_pause=10)
    return sights[-1]


def _run(layout: Layout, script: str, env: Mapping[str, str], on_host: bool) -> tuple[str, bool]:
    """What it printed, and whether it ended in time. A process that hangs in the driver can't be waited for."""
    layout.jobs.mkdir(mode=0o700, exist_ok=True)  # a container sees this folder
    with tempfile.TemporaryDirectory(dir=layout.jobs, prefix=".gpus-") as folder:
        path, printed = Path(folder, "ask.sh"), Path(folder, "output")
        path.write_text(script)
        command = job_shell.command(layout, path, env, on_host)
        with printed.open("wb") as output:
            process = subprocess.Popen(
                command.argv, env=command.env, cwd=command.cwd, stdin=subprocess.DEVNULL, stdout=output, stderr=output,
                start_new_session=True,
            )  # fmt: skip
        try:
            process.wait(_ANSWER_SECONDS)
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
        return printed.read_text(errors="replace"), process.returncode is not None


def _where_the_library_is() -> str:
    found = [path for folder in _LIBRARY_FOLDERS for path in glob.glob(f"{folder}/libcuda.so.1")]
    if found:
        return f"It is in {os.path.dirname(found[0])}: add that folder to the job's LD_LIBRARY_PATH."
    return "Choose an image that has NVIDIA's driver or, for a pod, a runtime class that lends it."


def _awaits_driver() -> bool:
    """Some images build or load the driver during their first minutes."""
    with contextlib.suppress(OSError):
        is_young = float(Path("/proc/uptime").read_text().split()[0]) < _YOUNG_SECONDS
        vendors = (path.read_text().strip() for path in Path("/sys/bus/pci/devices").glob("*/vendor"))
        return is_young and not os.path.exists("/proc/driver/nvidia/version") and "0x10de" in vendors
    return False
