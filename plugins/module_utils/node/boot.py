"""What a node can tell of its machine's boot, and of the script that the create call left for it."""

from __future__ import annotations

import contextlib
import os
import time
from typing import Callable

from ..errors import WaitTimeoutError
from ..waiting import Say, wait_for
from . import processes, stages
from .layout import HEARTBEAT_FILE, PATIENCE_FILE, WATCHDOG_DIR

BOOT_SECONDS = 600  # for this long a machine may still be booting
# A link whose target names the boot on which the script last finished. A link needs no free block on the disk.
BOOTED_LINK = WATCHDOG_DIR / "booted"
EVERY_BOOT = "always"  # its target where the provider runs the script only once
DELETES_FILE = WATCHDOG_DIR / "deletes"  # the watchdog was armed to delete the machine
KEEP_DISKS_FILE = WATCHDOG_DIR / "keep-disks"  # it is to stop the machine all the same
VOLUMES_FILE = WATCHDOG_DIR / "volumes"  # the paths that the script mounts for every job, one on each line
HOLD = "boot"  # on a head that has booted again, until its cluster is whole
_PATIENCE_OF_0_1 = 3600  # that version's watchdog has no file for it
_WATCHDOG_STARTED = "/run/skylaunch-watchdog.reset"


def age() -> float:
    """Seconds since process 1 began, which also tells when a container was started."""
    first = processes.identity(1)
    began = int(first.split(":")[1]) / os.sysconf("SC_CLK_TCK") if first else 0
    return time.clock_gettime(time.CLOCK_BOOTTIME) - began


def script_has_finished() -> bool:
    try:
        finished_on = os.readlink(BOOTED_LINK)
    except PermissionError:  # the script has given the folder to another login
        return True
    except FileNotFoundError:  # the script of version 0.1 does not report
        return os.path.exists(_WATCHDOG_STARTED) and os.access(HEARTBEAT_FILE, os.W_OK)
    if finished_on == EVERY_BOOT:
        return True
    if first := processes.identity(1):
        return finished_on == first
    # With /proc hiding other users' processes, the kernel's part of the name must do.
    return finished_on.rpartition(":")[2] == str(processes.identity(os.getpid())).rpartition(":")[2]


def await_while_booting(is_done: Callable[[], bool], what: str, say: Say) -> bool:
    """The limit counts from the boot, so a machine on which it never happens is waited for only once."""
    with contextlib.suppress(WaitTimeoutError):
        return wait_for(is_done, what, max(BOOT_SECONDS - age(), 0), say, longest_pause=0.5)
    return False


def await_script(say: Say) -> bool:
    return await_while_booting(script_has_finished, "the boot script to finish", say)


def feed_watchdog() -> bool:
    """Whether the machine has one."""
    try:
        os.utime(HEARTBEAT_FILE)
    except OSError:
        return False
    return True


def patience() -> int | None:
    """For how many seconds the watchdog lets the machine go without being looked after. None is for ever."""
    try:
        written = PATIENCE_FILE.read_bytes().strip()
    except OSError:
        return _PATIENCE_OF_0_1
    return None if written == b"none" else int(written) if written.isdigit() else _PATIENCE_OF_0_1


def set_patience(seconds: int | None) -> bool:
    """Returns whether the machine has a watchdog that heeds it."""
    if not (feed_watchdog() and os.path.exists(PATIENCE_FILE)):  # fed first: the new time may be over already
        return False
    stages.write_private(PATIENCE_FILE, "none\n" if seconds is None else f"{int(seconds)}\n")
    return True


def keep_disks(keep: bool, check_mode: bool = False) -> bool:
    """Have a watchdog that was armed to delete stop the machine, or delete after all. Returns whether that changed."""
    if not os.path.exists(DELETES_FILE) or os.path.exists(KEEP_DISKS_FILE) == keep:
        return False
    if not check_mode:
        if keep:
            KEEP_DISKS_FILE.touch()
        else:
            KEEP_DISKS_FILE.unlink(missing_ok=True)
    return True


def watchdog_can_keep_disks() -> bool:
    return os.path.islink(BOOTED_LINK)
