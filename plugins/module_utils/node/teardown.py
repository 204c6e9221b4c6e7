"""Leaves a machine that belongs to the user as it was found. As a command: `node.teardown ROOT`."""

from __future__ import annotations

import os
import re
import sys
from pathlib import Path

from ..errors import SkyError
from . import cleanup, containers, processes, programs, services, skylet_service, views
from .layout import Layout

_GRACE_SECONDS = 2.0


def halt(root: Path) -> None:
    """End all that runs for the node, and keep its files."""
    layout = Layout(root)
    skylet_service.settings_file(layout).unlink(missing_ok=True)  # or a follower that reconnects would revive it
    services.remove_chosen(layout)
    containers.remove(layout)
    survivors = processes.end(lambda: processes.of_node(layout.root), _GRACE_SECONDS)
    if survivors:
        raise SkyError(
            f"{processes.SURVIVORS}: {processes.describe(survivors)}. They came from {root}. "
            "End them as root, and run this again."
        )
    _unmount_below(layout.root)
    views.leave(layout)
    cleanup.remove_outside(layout)


def erase(root: Path) -> None:
    if not root.exists():
        return
    halt(root)
    try:
        cleanup.remove_tree(root)
    except PermissionError:
        programs.run(["sudo", "-n", "rm", "-rf", "--", root], f"remove what a job left as another user in {root}")


def _mounts_below(root: Path) -> list[str]:
    lines = Path("/proc/self/mounts").read_bytes().splitlines()
    points = [re.sub(rb"\\([0-7]{3})", lambda code: bytes([int(code[1], 8)]), line.split()[1]) for line in lines]
    return [point for point in map(os.fsdecode, reversed(points)) if point.startswith(f"{root.resolve()}/")]


def _unmount_below(root: Path) -> None:
    """Deleting through a mount would delete what it shows, such as a bucket."""
    for point in _mounts_below(root):
        for command in (
            ["fusermount3", "-uz"],
            ["fusermount", "-uz"],
            ["umount", "-l"],
            ["sudo", "-n", "umount", "-l"],
        ):
            if programs.output_of([*command, point]) is not None:
                break
    if _mounts_below(root):
        raise SkyError(f"{_mounts_below(root)[0]} is still mounted. Unmount it and try again.")


if __name__ == "__main__":
    try:
        erase(Layout(sys.argv[1]).root)
    except (SkyError, OSError) as error:
        raise SystemExit(str(error)) from None
