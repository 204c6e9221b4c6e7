"""Runs a node's commands in the one job step that lasts as long as the allocation.

Slurm ends all that a step has started when the step ends, and Ray, the skylet and mounts must outlast the `srun` that
started them. So that `srun` only calls: it hands its streams to the resident, whose child does the work.

This file is sent alone, and runs in the node's folder as `resident.py serve SECONDS` or `resident.py call WORDS...`.
Standard library only, Python 3.8 or later.
"""

from __future__ import annotations

import array
import contextlib
import os
import select
import signal
import socket
import sys
import time

DOOR = "door"  # the socket. Removing it tells the resident to leave.
STATUS_MARK = "skylaunch-status"
_SKYLET = "services/skylet.sh"
_STREAMS = 3
_REQUEST_SECONDS = 30
_CANNOT_RUN = 127
_PR_SET_CHILD_SUBREAPER = 36


def _read_all(connection: socket.socket) -> bytes:
    return b"".join(iter(lambda: connection.recv(1 << 16), b""))


def _write_all(handle: int, data: bytes) -> None:
    while data:
        data = data[os.write(handle, data) :]


def _become(connection: socket.socket) -> None:
    try:
        signal.set_wakeup_fd(-1)
        for ignored in (signal.SIGPIPE, signal.SIGXFSZ, signal.SIGINT, signal.SIGQUIT):
            signal.signal(ignored, signal.SIG_DFL)
        os.setsid()
        connection.settimeout(_REQUEST_SECONDS)
        streams = array.array("i")
        streams.frombytes(connection.recvmsg(1, socket.CMSG_LEN(_STREAMS * streams.itemsize))[1][0][2])
        for number, stream in enumerate(streams):
            os.dup2(stream, number)
            os.close(stream)
        words = _read_all(connection).split(b"\0")
        os.chdir("/")
        with contextlib.suppress(OSError):
            os.chdir(os.path.expanduser("~"))
        os.execvp(words[0], words)
    except OSError as error:
        os.write(2, f"Could not start the command: {error}\n".encode(errors="replace"))
    finally:
        os._exit(_CANNOT_RUN)


def _reap(callers: dict[int, socket.socket]) -> None:
    with contextlib.suppress(ChildProcessError):
        for pid, status in iter(lambda: os.waitpid(-1, os.WNOHANG), (0, 0)):
            if pid in callers:
                code = 128 + os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status)
                with callers.pop(pid) as caller, contextlib.suppress(OSError):
                    caller.send(bytes([code]))


def _listen() -> socket.socket:
    listener = socket.socket(socket.AF_UNIX)
    name = f"{DOOR}.{os.getpid()}"
    listener.bind(name)
    listener.listen(socket.SOMAXCONN)
    os.rename(name, DOOR)
    return listener


def serve(patience: float) -> None:
    """Returns when it is told to, or when nothing has called for `patience` seconds and there is no skylet."""
    import ctypes

    # Slurm without cgroups finds a step's processes by their ancestors, so orphans must stay in the family.
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    woken, wake = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
    signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
    signal.signal(signal.SIGCHLD, lambda number, frame: None)
    listener, used_at = _listen(), time.monotonic()
    callers: dict[int, socket.socket] = {}
    while os.path.exists(DOOR):
        if callers or not patience or os.path.exists(_SKYLET):
            used_at = time.monotonic()
        elif time.monotonic() > used_at + patience:
            return
        ready = select.select([listener.fileno(), woken], [], [], 1)[0]
        if listener.fileno() in ready:
            connection = listener.accept()[0]
            pid = os.fork()
            if not pid:
                _become(connection)
            callers[pid] = connection
        if woken in ready:
            os.read(woken, 1 << 16)
            _reap(callers)


def call(words: list[str]) -> None:
    """The status is the last line of the errors, since srun's own does not tell a failed command from a lost node."""
    output, output_in = os.pipe()  # `srun --unbuffered` gives a terminal, which changes what programs print
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(DOOR)
        connection.sendmsg([b"."], [(socket.SOL_SOCKET, socket.SCM_RIGHTS, array.array("i", [0, output_in, 2]))])
        os.close(output_in)
        connection.sendall(b"\0".join(map(os.fsencode, words)))
        connection.shutdown(socket.SHUT_WR)
        for data in iter(lambda: os.read(output, 1 << 16), b""):
            _write_all(1, data)
        status = _read_all(connection)
    if status:
        os.write(2, f"{STATUS_MARK} {status[0]}\n".encode())


if __name__ == "__main__":
    os.chdir(os.path.dirname(sys.argv[0]))  # the whole path may be too long for a socket's address
    try:
        if sys.argv[1] == "serve":
            serve(float(sys.argv[2]))
        else:
            call(sys.argv[2:])
    except OSError as failure:
        raise SystemExit(f"Skylaunch's process on {os.uname().nodename} failed: {failure}") from None
