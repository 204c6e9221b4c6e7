"""Where things are on a node. All that a cluster keeps there is under one private folder."""

from __future__ import annotations

from pathlib import Path

# Shared with the watchdog, on machines that have one.
WATCHDOG_DIR = Path("/var/lib/skylaunch")
HEARTBEAT_FILE = WATCHDOG_DIR / "heartbeat"  # touched by whoever looks after the machine
DEADLINE_FILE = WATCHDOG_DIR / "deadline"  # seconds since the epoch, or "none"; overrides the create call's
PATIENCE_FILE = WATCHDOG_DIR / "patience"  # seconds without a heartbeat, or "none"; overrides the create call's
ON_BOOT_FILE = WATCHDOG_DIR / "on-boot"  # a script that every boot runs as the login user
END_NOW_FILE = WATCHDOG_DIR / "end-now"  # asks the watchdog to end the machine


def default_root(key: str) -> str:
    return f"~/.skylaunch-node/{key}"


class Layout:
    def __init__(self, root: str | Path) -> None:
        self.root = Path(root).expanduser().absolute()
        self.stages = self.root / "stages"  # one file for each finished stage, holding the digest of its inputs
        self.bundles = self.root / "bundles"  # the controller's code, by digest
        self.runtime = self.root / "runtime"  # the private environment: Ray, grpcio, a provider's SDK
        self.python = self.runtime / "bin" / "python"
        self.job_env = self.root / "job-env"  # the job's own `python` and `pip`
        self.bin = self.root / "bin"  # programs for jobs: uv, rclone
        self.conda = self.root / "conda"
        self.ray = self.root / "ray"
        self.ray_token = self.ray / "token"
        self.skylet = self.root / "skylet"
        self.jobs = self.root / "jobs"
        self.mounts = self.root / "mounts"  # what a job's private view shows at other paths
        self.destinations = self.root / "destinations"  # see views.py
        self.container = self.root / "container.json"  # see containers.py
        self.unpacked_image = self.root / "unpacked-image.json"  # see unpacked_image.py
        self.outside = self.root / "outside"  # links to what had to go elsewhere; see cleanup.py
        # The job's HOME on a machine that belongs to the user. On a created machine it is the account's own.
        self.private_home = self.root / "home"
        self.profile = self.root / "profile.json"  # see profile.py

    def make_root(self) -> None:
        self.root.mkdir(mode=0o700, parents=True, exist_ok=True)
