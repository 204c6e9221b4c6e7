"""Debian's packages of other login shells, unpacked for test machines."""

import shutil

from tests.prepare import _machine_images
from tests.testbed import store

PACKAGES = ["tcsh", "csh", "zsh", "fish"]


def _build(folder):
    scratch, lowers = folder / "scratch", store.layers("prepared")
    download = ["apt-get", "install", "--yes", "--no-install-recommends", "--download-only", *PACKAGES]
    _machine_images.on_layer(lowers, scratch, "apt-get", "update", "-o", "Acquire::Languages=none")
    _machine_images.on_layer(lowers, scratch, *download)
    for package in scratch.glob("var/cache/apt/archives/*.deb"):
        _machine_images.quietly("dpkg-deb", "--extract", package, folder / "root")
    shutil.rmtree(scratch)
    shutil.rmtree(folder / "root/usr/share")


def prepare():
    _machine_images.prepare()
    store.build("shells", [store.current("packages").name, PACKAGES], _build)
