"""Podman for test machines, a registry, and two images cut from the test bed's root: a tiny one, and Debian."""

import hashlib
import os
import re
import shutil
import tarfile

from tests.prepare import _machine_images
from tests.testbed import store

PACKAGES = ["podman", "crun", "uidmap", "docker-registry"]
PROGRAMS = "bash sh cat chmod chown env find grep id ln ls mkdir rm setsid sleep stat touch true".split()  # noqa: SIM905

# What the product and the MPI example install in Debian's image.
FOR_DEBIAN = [
    "openssh-server", "ca-certificates", "rsync", "curl", "wget", "patch", "python3-pip", "python-is-python3",
    "openmpi-bin", "python3-mpi4py",
]  # fmt: skip
# Like Docker's own debian:12, it has no sudo, ssh or package lists, and starts no service.
AS_DOCKERS_DEBIAN = r"""
SUDO_FORCE_REMOVE=yes apt-get purge --yes --auto-remove sudo procps 'openssh-*'
printf '#!/bin/sh\nexit 101\n' > /usr/sbin/policy-rc.d && chmod +x /usr/sbin/policy-rc.d
rm -rf /etc/ssh /etc/apt/sources.list.d/* /var/cache/apt/*.bin /usr/share/doc /usr/share/locale /usr/share/man/*/*
tar --create --file=/layer.tar --one-file-system --exclude=./layer.tar --exclude=./etc/apt/sources.list -C / . ||
    [ $? = 1 ]
apt-get update -o Acquire::Languages=none
apt-get install --yes --no-install-recommends --download-only "$@"
"""


def _build_engine(folder):
    root, lowers = folder / "root", [store.current("packages") / "root", store.current("bare") / "root"]
    _machine_images.on_layer(lowers, root, "mkdir", "-p", "/var/cache/apt/archives", "/var/lib/apt/lists")
    _machine_images.on_layer(lowers, root, "apt-get", "update", "-o", "Acquire::Languages=none")
    _machine_images.on_layer(lowers, root, "apt-get", "install", "--yes", "--no-install-recommends", *PACKAGES)
    (root / "usr/bin/docker-registry").rename(folder / "docker-registry")
    shutil.rmtree(root / "var")


def _build_image(folder):
    root = store.current("bare") / "root"
    programs = [f"/usr/bin/{name}" for name in PROGRAMS]
    libraries = set(re.findall(r"(/\S+) \(0x", _machine_images.quietly("chroot", root, "ldd", *programs)))
    files = [*programs, *sorted(libraries), "/etc/passwd", "/etc/group"]
    real = _machine_images.quietly("chroot", root, "realpath", *files).split()
    with tarfile.open(folder / "layer.tar", "w") as tar:
        for name in "root", "tmp", "opt", "bin":
            tar.add(root / name, name, recursive=False)
        for name, source in zip(files, real, strict=True):
            tar.add(root / source[1:], name[1:])


def _build_debian(folder):
    root = folder / "root"
    _machine_images.on_layer([store.current("bare") / "root"], root, "sh", "-ec", AS_DOCKERS_DEBIAN, "sh", *FOR_DEBIAN)
    (root / "layer.tar").rename(folder / "layer.tar")
    (folder / "pool").mkdir()
    debs = sorted(root.glob("var/cache/apt/archives/*.deb"))
    pool = [package.rename(folder / "pool" / package.name.replace("%", ".")) for package in debs]
    listing = "\n".join(map(_machine_images.describe, pool)).encode()
    (folder / "Packages").write_bytes(listing)
    described = f"{hashlib.sha256(listing).hexdigest()} {len(listing)} Packages"
    (folder / "Release").write_text(f"Date: Mon, 01 Jan 2024 00:00:00 UTC\nSHA256:\n {described}\n")
    shutil.rmtree(root)


def prepare():
    if os.geteuid() != 0:
        return
    _machine_images.prepare()
    store.build("podman", [store.current("packages").name, PACKAGES], _build_engine)
    store.build("container-image", [store.current("bare").name, PROGRAMS], _build_image)
    store.build("container-debian", [store.current("bare").name, FOR_DEBIAN, AS_DOCKERS_DEBIAN], _build_debian)
