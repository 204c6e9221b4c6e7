"""Moves this process into a network of its own. Ray and the cloud SDKs probe metadata addresses otherwise.

As a command, runs another one there: python -m tests.support.isolation COMMAND...
"""

import ctypes
import fcntl
import os
import runpy
import socket
import struct
import sys
from pathlib import Path

CLONE_NEWNS, CLONE_NEWUSER, CLONE_NEWNET = 0x20000, 0x10000000, 0x40000000
MS_REC_PRIVATE = 0x4000 | 0x40000
SIOCSIFFLAGS, IFF_UP = 0x8914, 1
FENCE = Path(__file__).with_name("fence")
OUR_NETWORK = "SKYLAUNCH_TEST_NETWORK"


def _enter_namespaces():
    libc = ctypes.CDLL(None, use_errno=True)
    user, group = os.geteuid(), os.getegid()
    if libc.unshare(CLONE_NEWNET | CLONE_NEWNS | (CLONE_NEWUSER if user else 0)):
        raise OSError(ctypes.get_errno(), "unshare")
    if user:
        Path("/proc/self/setgroups").write_text("deny")
        Path("/proc/self/uid_map").write_text(f"{user} {user} 1")
        Path("/proc/self/gid_map").write_text(f"{group} {group} 1")
    libc.mount(None, b"/", None, MS_REC_PRIVATE, None)
    with socket.socket() as handle:
        fcntl.ioctl(handle, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))


def isolate():
    """Returns False where the system allows no namespaces."""
    if os.geteuid() and len(os.listdir("/proc/self/task")) > 1:
        # Only root can move a process with threads, such as an xdist worker. It shares the network of its parent.
        return os.environ.get(OUR_NETWORK) == os.readlink("/proc/self/ns/net")
    # A child tries first: Ubuntu lets a user into a namespace and then denies its set-up, and there is no way back.
    if not (child := os.fork()):
        try:
            _enter_namespaces()
            os._exit(0)
        finally:
            os._exit(1)
    if os.waitpid(child, 0)[1]:
        return False
    _enter_namespaces()
    os.environ[OUR_NETWORK] = os.readlink("/proc/thread-self/ns/net")
    return True


def fence_in():
    """Second best to `isolate`: this process and its Python children can reach loopback alone."""
    runpy.run_path(str(FENCE / "sitecustomize.py"))
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [str(FENCE), os.environ.get("PYTHONPATH")]))


if __name__ == "__main__":
    if not isolate():
        sys.exit("This system allows no network namespace.")
    os.execvp(sys.argv[1], sys.argv[1:])
