"""Keeps a job from starting without its volumes and buckets: its results would land on the boot disk."""

from __future__ import annotations

import contextlib
import os
import re
from pathlib import Path
from typing import Sequence

from ..errors import SkyError
from ..waiting import Say
from . import boot, stages
from .layout import Layout
from .profile import Profile

_BOOT_LOG = "The boot script's output says why: see /var/log/cloud-init-output.log, or `sudo journalctl -b`."


def _record(layout: Layout) -> Path:
    return layout.root / "volumes.json"


def recorded(layout: Layout) -> list[Path]:
    """Those of the task that was launched last, and those that the provider's settings give to every job."""
    paths = stages.read_record(_record(layout)).get("paths", [])
    if not Profile.load(layout).own_machine:
        with contextlib.suppress(OSError):
            paths += boot.VOLUMES_FILE.read_text(encoding="utf-8").splitlines()
    return [Path.home() / (path[2:] if path.startswith("~/") else path) for path in paths]


def remember(layout: Layout, paths: Sequence[str]) -> None:
    if stages.read_record(_record(layout)).get("paths", []) != list(paths):
        stages.write_record(_record(layout), {"paths": list(paths)})


def _mount_points() -> set[str]:
    points = (line.split()[1] for line in Path("/proc/self/mounts").read_bytes().splitlines())
    return {os.fsdecode(re.sub(rb"\\([0-7]{3})", lambda code: bytes([int(code[1], 8)]), point)) for point in points}


def missing(layout: Layout) -> list[Path]:
    wanted = recorded(layout)
    mounted = _mount_points() if wanted else set()
    return [path for path in wanted if os.path.realpath(path) not in mounted]


def await_mounts(layout: Layout, say: Say) -> None:
    """Only a boot script that has not reported its end can still mount something."""

    def is_settled() -> bool:
        return not missing(layout) or (boot.BOOTED_LINK.is_symlink() and boot.script_has_finished())

    boot.await_while_booting(is_settled, "the volumes to be mounted", say)


def require_volumes(layout: Layout) -> None:
    if paths := missing(layout):
        raise SkyError(
            f"no volume is mounted at {', '.join(map(str, paths))}, so what a job wrote there would land on the boot "
            f"disk. Volumes are attached when a cluster is created: for a new one, run down and launch. {_BOOT_LOG}"
        )


def require_mounted(layout: Layout) -> None:
    """Before each step of a job."""
    require_volumes(layout)
    if (layout.root / "buckets").exists():
        from . import bucket_mounts

        mounted = bucket_mounts.mount_points()
        for mount in bucket_mounts.known(layout):
            if "device" in mount.record and not mount.record.get("replaced") and mount.path not in mounted:
                raise SkyError(
                    f"{mount.record['url']} is no longer mounted at {mount.path}, as after a restart, so what a job "
                    "wrote there would not reach the bucket. Launch the task again to mount it."
                )
