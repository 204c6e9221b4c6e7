"""Disks that outlive test machines: sparse files behind loop devices, which end with the test process."""

import os
import subprocess
import tempfile

BYTES_PER_GIB = 2**30
HAS_LOOP_DEVICES = os.path.exists("/dev/loop-control")


class BlockDisks:
    def __init__(self):
        self.appear = HAS_LOOP_DEVICES  # otherwise a machine never sees the disks that are attached to it
        self._disks = {}  # by id: the file, and the open loop device

    def plug(self, machine, disk_id, gib, link):
        """As udev would, names the device by `link` in a machine that runs. A grown disk has its new size."""
        if not self.appear:
            return
        if disk_id not in self._disks:
            self._disks[disk_id] = self._make(gib)
        file, device = self._disks[disk_id]
        if os.fstat(file.fileno()).st_size != gib * BYTES_PER_GIB:
            file.truncate(gib * BYTES_PER_GIB)
            subprocess.run(["losetup", "--set-capacity", device.name], check=True)
        number = os.fstat(device.fileno()).st_rdev
        script = '[ -e "$1" ] || mknod "$1" b "$2" "$3"; mkdir -p "${4%/*}"; ln -sfn "$1" "$4"'
        machine.run(["sh", "-c", script, "sh", device.name, str(os.major(number)), str(os.minor(number)), link])

    @staticmethod
    def _make(gib):
        file = tempfile.NamedTemporaryFile(prefix="disk-")  # noqa: SIM115
        file.truncate(gib * BYTES_PER_GIB)
        found = subprocess.run(["losetup", "--find", "--show", file.name], capture_output=True, text=True, check=True)
        device = open(found.stdout.strip(), "rb")  # noqa: SIM115
        subprocess.run(["losetup", "--detach", device.name], check=True)  # which waits for its last user
        return file, device

    def close(self):
        for file, device in self._disks.values():
            device.close()
            file.close()
        self._disks = {}
