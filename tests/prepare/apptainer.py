"""A real Apptainer from conda-forge, which Debian 12 does not have. Slurm's test machines mount it."""

import subprocess

from tests.support.paths import CACHE

VERSION = "1.4.5"
HOME = CACHE / f"apptainer-{VERSION}"


def prepare():
    if (HOME / "ready").exists():
        return
    options = ["--quiet", "--yes", "--prefix", HOME, "--override-channels", "--channel", "conda-forge"]
    subprocess.run(["micromamba", "create", *options, f"apptainer={VERSION}"], check=True)
    (HOME / "ready").touch()
