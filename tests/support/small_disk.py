"""A file system of a few megabytes, which only this test process and its children see."""

import contextlib
import errno
import os

from tests.testbed.disk import mount, unmount


@contextlib.contextmanager
def small_disk(folder, options="size=32m"):
    folder.mkdir(parents=True, exist_ok=True)
    mount("tmpfs", folder, options)
    try:
        yield folder
    finally:
        unmount(folder)


def fill(path):
    assert os.statvfs(path.parent).f_blocks * os.statvfs(path.parent).f_frsize <= 1 << 28, "not a small disk"
    with path.open("ab", buffering=0) as file:
        try:
            while True:
                file.write(bytes(1 << 20))
        except OSError as error:
            assert error.errno == errno.ENOSPC
