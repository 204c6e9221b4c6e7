"""A layer for test machines with Debian's Slurm and munge, and the database that Slurm keeps its accounts in."""

import os
import shutil

from tests.prepare import _machine_images
from tests.testbed import store

PACKAGES = ["slurmctld", "slurmd", "slurmdbd", "slurm-client", "munge", "mariadb-server-core"]
INSTALL = """
mkdir -p /var/cache/apt/archives /var/lib/apt/lists
apt-get update -o Acquire::Languages=none
apt-get install --yes --no-install-recommends "$@"
"""


def _build(folder):
    root = folder / "root"
    _machine_images.on_layer(store.layers("prepared"), root, "sh", "-ec", INSTALL, "sh", *PACKAGES)
    for downloads in ("var/cache/apt", "var/lib/apt/lists"):
        shutil.rmtree(root / downloads)


def prepare():
    if os.geteuid() != 0:
        return
    _machine_images.prepare()
    store.build("slurm", [store.current("packages").name, PACKAGES, INSTALL], _build)
