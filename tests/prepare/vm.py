"""The disk of the test bed's virtual machines: Debian with its cloud kernel, systemd, cloud-init and Docker."""

import os
import shutil
import subprocess

from tests.prepare._machine_images import ARCHIVE, ENVIRONMENT, FAST_DPKG, PACKAGES, quietly
from tests.testbed import keys, store
from tests.testbed.disk import GUEST
from tests.testbed.qemu import can_run_here

SYSTEM = [
    "linux-image-cloud-amd64", "systemd-sysv", "udev", "dbus", "libpam-systemd", "cloud-init", "e2fsprogs", "ifupdown",
    "openssh-server", "sudo", "procps", "docker.io",
]  # fmt: skip
OUR_FILES = GUEST / "vm"
UNITS = {
    "enable": [f"testbed-{name}.service" for name in ("settings", "door", "logins", "boot-script")],
    "disable": ["docker.service", "containerd.service"],  # docker.socket starts both at the first use
    "mask": [
        "getty.target", "e2scrub_reap.service", "e2scrub_all.timer", "fstrim.timer", "dpkg-db-backup.timer",
        "systemd-pstore.service", "systemd-binfmt.service", "modprobe@.service", "sys-kernel-config.mount",
        "sys-kernel-debug.mount", "sys-kernel-tracing.mount", "dev-hugepages.mount", "ifupdown-pre.service",
    ],
}  # fmt: skip
# Kept from the machine that built the image, or meant to be made on each machine.
LEFT_OUT = ["etc/ssh/ssh_host_*", "etc/resolv.conf", "etc/hostname", "etc/apt/sources.list", "etc/update-motd.d/*"]


def build_root(folder):
    options = ["--variant=apt", "--architectures=amd64", *(f"--dpkgopt={line}" for line in FAST_DPKG.split())]
    packages = f"--include={','.join([*SYSTEM, *PACKAGES])}"
    quietly("unshare", "--mount", "mmdebstrap", *options, packages, store.SUITE, folder / "root", ARCHIVE)


def build_disk(folder):
    root = folder / "root"
    quietly("cp", "--archive", "--link", store.current("vm-root") / "root", root)
    quietly("cp", "--recursive", "--remove-destination", f"{OUR_FILES}/.", root)
    for pattern in LEFT_OUT:
        for path in root.glob(pattern):
            path.unlink()
    for verb, units in UNITS.items():
        quietly("chroot", root, "systemctl", "--root=/", verb, *units, env=ENVIRONMENT)
    for name in "etc", "var":
        (root / name / ".updated").touch()  # or the first boot rebuilds systemd's and the linker's caches
    key = keys.new_private_key()
    for path in folder / "key", root / "usr/lib/testbed/key":
        path.touch(mode=0o600)
        path.write_text(key)
    (root / "usr/lib/testbed/key.pub").write_text(keys.public_line(key) + "\n")
    shutil.copy(next(root.glob("boot/vmlinuz-*")), folder / "kernel")
    with (folder / "initrd").open("wb") as initrd:
        subprocess.run(["chroot", root, "/usr/lib/testbed/make-initrd"], stdout=initrd, check=True, env=ENVIRONMENT)
    quietly("mkfs.ext4", "-q", "-d", root, folder / "disk", "16G")
    shutil.rmtree(root)


def prepare():
    if os.geteuid() != 0 or not can_run_here():
        return
    store.build("vm-root", [store.SUITE, FAST_DPKG, SYSTEM, PACKAGES], build_root)
    ours = {str(path.relative_to(OUR_FILES)): path.read_text() for path in OUR_FILES.rglob("*") if path.is_file()}
    store.build("vm", [store.current("vm-root").name, sorted(ours.items()), UNITS, LEFT_OUT], build_disk)
