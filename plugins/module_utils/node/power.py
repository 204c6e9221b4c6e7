"""What a node does when its machine boots again or shuts down: `node.power up|ready|down ROOT`."""

from __future__ import annotations

import contextlib
import os
import sys

from ..errors import SkyError
from . import (
    boot,
    buckets,
    containers,
    holds,
    processes,
    programs,
    ray_keeper,
    ray_node,
    ray_plan,
    services,
    skylet_service,
    stages,
    volumes,
)
from .layout import Layout

_SHUTDOWN_GRACE_SECONDS = 20.0


def up(layout: Layout) -> None:
    """Without systemd, the boot script runs this."""
    if layout.skylet.exists():
        with holds.locked(layout, "service.lock"):
            services.resume(layout, skylet_service.SERVICE)
    if layout.ray.exists():
        with programs.exclusively(layout.ray / "lock"):
            services.resume(layout, ray_node.SERVICE)


def ready(layout: Layout) -> None:
    """Before Ray comes back, and with it the queued jobs: bring back what they count on."""
    os.environ.pop(ray_keeper.MARKER, None)  # what is started here must not end with Ray
    plan = stages.read_record(layout.ray / "plan.json")
    if plan["is_head"] and boot.age() < boot.BOOT_SECONDS:
        with contextlib.suppress(SkyError, OSError):  # the cluster is ending, or the disk is full
            holds.place(layout, boot.HOLD, boot.BOOT_SECONDS - boot.age())
    if volumes.missing(layout):
        volumes.await_mounts(layout, print)
    if not os.path.isdir(plan["sockets"]):  # the boot has emptied /tmp
        stages.write_record(layout.ray / "plan.json", ray_plan.make(layout, ray_plan.RayRequest(**plan["request"])))
    buckets.mount_again(layout, print)
    containers.revive(layout)  # last: it shows the mounts, and Ray comes back even if this fails


def down(layout: Layout) -> None:
    """Jobs get their signal while the network and the mounts are still there, so that they can save their work."""
    processes.end(lambda: processes.of_node(layout.root), _SHUTDOWN_GRACE_SECONDS)


if __name__ == "__main__":
    {"up": up, "ready": ready, "down": down}[sys.argv[1]](Layout(sys.argv[2]))
