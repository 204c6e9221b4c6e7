"""How qemu is called, and the disks that it is given."""

import io
import os
import platform
import re
import shutil
import subprocess
import tarfile
from pathlib import Path
from typing import NamedTuple

from tests.testbed.network import mac_of

QEMU = "qemu-system-x86_64"
PROGRAMS = (QEMU, "qemu-img", "mmdebstrap", "mkfs.ext4", "mkfs.vfat", "mcopy")
PACKAGES = ("qemu-system-x86", "qemu-utils", "mmdebstrap", "e2fsprogs", "dosfstools", "mtools")
KERNEL_OPTIONS = [
    "root=/dev/vda", "rw", "console=ttyS0", "quiet", "net.ifnames=0", "panic=-1", "systemd.show_status=error",
    # A loaded host makes the kernel's checks of its timers fail.
    "no_timer_check", "tsc=reliable", "nowatchdog",
    # With fixed addresses, the emulator translates a program once, not at each start.
    "norandmaps", "mitigations=off", "cryptomgr.notests", "init_on_alloc=0", "audit=0", "apparmor=0",
]  # fmt: skip
# A guest's time limits run by the wall clock, so it gets its one core before other tests do. Linux may share the
# processor among sessions first, and each has a nice value of its own.
FIRST_IN_LINE = ["sh", "-c", '{ echo -15 >/proc/self/autogroup; } 2>/dev/null; exec nice -n -15 "$@"', "sh"]


class Drive(NamedTuple):
    path: Path
    form: str = "raw"
    serial: str = ""  # of up to 20 characters


def can_run_here():
    """The image is built with the host's own processor."""
    return platform.machine() == "x86_64" and all(map(shutil.which, PROGRAMS))


def has_kvm():
    """Some hosts offer /dev/kvm without the processor's support, for guests with a special kernel."""
    return os.access("/dev/kvm", os.R_OK | os.W_OK) and bool(
        re.search(r"\b(vmx|svm)\b", Path("/proc/cpuinfo").read_text())
    )


def _quietly(*argv):
    subprocess.run(argv, check=True, stdout=subprocess.DEVNULL)


def make_overlay(path, base):
    _quietly("qemu-img", "create", "-f", "qcow2", "-F", "raw", "-b", base, path)


def make_blank(path):
    _quietly("qemu-img", "create", "-f", "raw", path, "1G")


def make_seed(path, name, user_data):
    """The disk that cloud-init's NoCloud source looks for."""
    _quietly("mkfs.vfat", "-n", "CIDATA", "-C", path, "1024")
    for file, content in {"user-data": user_data, "meta-data": f"instance-id: {name}\n".encode()}.items():
        subprocess.run(["mcopy", "-i", path, "-", f"::{file}"], input=content, check=True)


def make_archive(path, files):
    """A disk that is a plain tar file. `files` maps paths to a text and a mode."""
    with tarfile.open(path, "w") as archive:
        for name, (text, mode) in files.items():
            member = tarfile.TarInfo(name.lstrip("/"))
            member.size, member.mode = len(text.encode()), mode
            archive.addfile(member, io.BytesIO(text.encode()))


def command(image, disks, console, tap, address, kernel_options):
    """The `disks` become /dev/vda, /dev/vdb and so on. qemu's monitor reads the standard input."""
    # Emulated AVX is slower than the code that libraries use without it.
    processor = ["-accel", "kvm", "-cpu", "host"] if has_kvm() else ["-accel", "tcg", "-cpu", "Nehalem"]
    drives = []
    for number, disk in enumerate(disks):
        drives += ["-drive", f"if=none,id=disk{number},file={disk.path},format={disk.form},cache=unsafe"]
        drives += ["-device", f"virtio-blk-pci,drive=disk{number},serial={disk.serial}"]
    return [
        QEMU, *processor, "-m", "4G", "-nodefaults", "-display", "none", "-monitor", "stdio",
        "-kernel", image / "kernel", "-initrd", image / "initrd",
        "-append", " ".join([*KERNEL_OPTIONS, *kernel_options]),
        *drives,
        "-netdev", f"tap,id=net,ifname={tap},script=no,downscript=no",
        "-device", f"virtio-net-pci,netdev=net,mac={mac_of(address)},romfile=",
        "-device", "virtio-rng-pci",
        "-serial", f"file:{console}",
    ]  # fmt: skip
