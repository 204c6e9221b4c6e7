"""The process that looks after one step of a job. It outlives the skylet and Ray, and records the real outcome.

Its order, secrets included, comes on standard input. As a subreaper it inherits every orphan of the step, so that
none escapes a cancel. It starts once for each step, so it imports as little as it can. See steps.py for its files.
"""

from __future__ import annotations

import ctypes
import marshal
import os
import select
import signal
import sys
import time

from ..node.backlog import Backlog

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, NoReturn

FORMAT = 1
STOP, RELEASE = b"s", b"r"
GRACE_SECONDS = 10.0
_LATE_OUTPUT_SECONDS = 1.0  # for `exec > >(tee log)` and its like
_FINISH_AFTER_STOP_SECONDS = 60.0
_BYSTANDER_SECONDS = 1.0
_HEARTBEAT_SECONDS = 2.0  # output that waits for room is tried as often
_PR_SET_NAME, _PR_SET_CHILD_SUBREAPER = 15, 36
_CANNOT_RUN = 127


def _why_not(command: dict[str, Any], error: Exception) -> bytes:
    return f"Could not start {command['argv'][0]}: {error}\n".encode(errors="replace")


def _become(command: dict[str, Any], output: int) -> NoReturn:
    """Not posix_spawn, which can't start a session in a Python built for old systems, such as conda's."""
    try:
        signal.set_wakeup_fd(-1)
        for number in signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP}:
            signal.signal(number, signal.SIG_DFL)
        os.setsid()
        os.dup2(output, 1)
        os.dup2(output, 2)
        os.chdir(command["cwd"])
        os.execvpe(command["argv"][0], command["argv"], command["env"])
    except (OSError, ValueError) as error:
        os.write(output, _why_not(command, error))
    finally:
        os._exit(_CANNOT_RUN)


class Runner:
    def __init__(self, order: dict[str, Any]) -> None:
        self.order = order
        self.control: int = order["control"]
        os.set_inheritable(self.control, False)
        self.bell = os.open(self.path("bell"), os.O_RDWR | os.O_NONBLOCK)
        self.output: int | None = os.open(order["output"], os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
        self.backlog = Backlog(lambda data: os.write(self.output, data) if self.output else len(data))
        self.masker = None
        if order["secrets"]:
            from .stream_mask import StreamMasker

            self.masker = StreamMasker(order["secrets"])
        self.pipes: list[int] = []
        self.child: int | None = None
        self.code = -1
        self.has_children = False
        self.survivors: set[int] = set()
        self.stopped_by: str | None = None
        self.next_heartbeat = 0.0
        self.signals, signals_in = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        signal.set_wakeup_fd(signals_in, warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *ignored: None)
        for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGINT):
            signal.signal(number, self.interrupt)
        signal.pthread_sigmask(signal.SIG_SETMASK, ())

    def path(self, name: str) -> str:
        return os.path.join(self.order["folder"], name)

    def interrupt(self, *ignored: object) -> None:
        self.stopped_by = self.stopped_by or "interrupted"

    def live(self) -> None:
        self.store("runner", str(os.getpid()))
        self.start(self.order["command"])
        self.store("pid", str(self.child or ""))
        self.await_child()
        how = "stopped" if self.child else "exited"
        if self.code in (128 + signal.SIGTERM, 128 + signal.SIGKILL):
            # When the machine shuts down, our own signal is about to come.
            self.serve(lambda: bool(self.stopped_by), _BYSTANDER_SECONDS)
        if self.stopped_by:
            self.end_descendants()
        code = self.code
        if self.stopped_by == "interrupted" and (code or how == "stopped"):
            how = "interrupted"
        elif self.order["finish"] and (failure := self.finish()) and not code and not self.stopped_by:
            code, how = failure, "unfinished"
        self.serve(lambda: not self.pipes, _LATE_OUTPUT_SECONDS)
        self.flush()
        disk_is_full = bool(code or self.backlog.is_waiting) and self.make_room()
        self.write(b"")
        if self.order["stage"] and (code, how) == (0, "exited") and not self.stopped_by:
            self.mark_stage()
        size = os.fstat(self.output).st_size if self.output else 0
        self.store("exit", f"{FORMAT} {code} {how} {size} {disk_is_full:d} {self.backlog.missing}")
        # What the step left in the background may serve other ranks, so it stays until the job is cancelled or fails.
        self.serve(lambda: not self.has_children or bool(self.stopped_by))
        self.end_descendants()
        self.flush()

    def finish(self) -> int:
        if not self.stopped_by:
            self.start(self.order["finish"])
            self.await_child()
        if self.stopped_by:
            self.end_descendants()
            self.start(self.order["finish"])
            self.serve(lambda: not self.child, _FINISH_AFTER_STOP_SECONDS)
            self.end_descendants()
        return self.code

    def await_child(self) -> None:
        self.serve(lambda: not self.child or bool(self.stopped_by))

    def start(self, command: dict[str, Any]) -> None:
        reader, writer = os.pipe()
        self.pipes.append(reader)
        try:
            self.child = os.fork()
            if not self.child:
                _become(command, writer)
            self.has_children = True
        except OSError as error:
            self.code = _CANNOT_RUN
            self.take(_why_not(command, error))
        finally:
            os.close(writer)

    def serve(self, done: Callable[[], bool], limit: float = float("inf")) -> None:
        """Copy output, reap and take orders until `done`."""
        deadline = time.monotonic() + limit
        poller = select.poll()
        for handle in (self.signals, self.control, *self.pipes):
            poller.register(handle, select.POLLIN)
        while not done() and (left := deadline - time.monotonic()) > 0:
            self.beat()
            if self.backlog.is_waiting:
                self.write(b"")
            for handle, _events in poller.poll(min(left, _HEARTBEAT_SECONDS) * 1000):
                data = os.read(handle, 1 << 16)
                if handle == self.signals:
                    self.reap()
                elif handle == self.control:
                    self.obey(data)
                elif data:
                    self.take(data)
                else:
                    poller.unregister(handle)
                    self.pipes.remove(handle)
                    os.close(handle)

    def obey(self, words: bytes) -> None:
        if STOP in words:
            self.stopped_by = self.stopped_by or "stopped"
        if RELEASE in words and self.output:
            os.close(self.output)
            self.output = None

    def reap(self) -> None:
        try:
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                if ended[0] == self.child:
                    code = os.waitstatus_to_exitcode(ended[1])
                    self.child, self.code = None, code if code >= 0 else 128 - code
        except ChildProcessError:
            self.has_children = False

    def end_descendants(self) -> None:
        if not self.has_children:
            return
        import threading

        from ..node import processes

        def family() -> list[int]:
            """The script comes before its orphans too, which it may be waiting for."""
            found = processes.descendants([os.getpid()]) - self.survivors
            return sorted(found, key=lambda pid: (pid != self.child, pid))

        # In a thread, because a process that says goodbye must not block on a full pipe.
        ender = threading.Thread(
            target=lambda: self.survivors.update(processes.end(family, GRACE_SECONDS)), daemon=True
        )
        ender.start()
        while ender.is_alive():
            self.serve(lambda: False, 0.02)
        self.reap()
        if named := processes.describe(self.survivors):
            self.store("survivors", named)

    def outwait_survivors(self) -> None:
        """As our descendants, `down` still finds them."""
        if self.survivors:
            self.control = os.pipe()[0]  # takes no more orders
            self.serve(lambda: not self.has_children)

    def take(self, data: bytes) -> None:
        self.write(self.masker.feed(data) if self.masker else data)

    def flush(self) -> None:
        self.write(self.masker.flush() if self.masker else b"")

    def write(self, data: bytes) -> None:
        self.backlog.add(data)
        if not self.backlog.is_waiting:
            self.ring()

    def make_room(self) -> bool:
        """Whether the step has met a full disk."""
        from ..node import reserve
        from ..node.layout import Layout

        return reserve.make_room(Layout(self.order["root"])) or reserve.is_full(self.order["command"]["cwd"])

    def ring(self) -> None:
        try:
            os.write(self.bell, b".")
        except BlockingIOError:
            return  # Nobody has listened for a while.

    def store(self, name: str, text: str) -> None:
        """As a link's target: that appears in one step, and needs no free block on the disk."""
        for is_last_try in (False, True):
            try:
                os.symlink(text or "-", self.path(name))
                break
            except (FileExistsError, FileNotFoundError):  # said already, or the step has been closed
                return
            except OSError:
                if is_last_try or not self.make_room():
                    return
        self.ring()

    def mark_stage(self) -> None:
        from ..node import stages
        from ..node.layout import Layout

        self.make_room()
        try:
            stages.mark_done(Layout(self.order["root"]), *self.order["stage"])
        except OSError as error:
            self.write(f"[skylaunch] The next launch runs setup again, as this could not be noted: {error}\n".encode())

    def beat(self) -> None:
        """The watchdog must not end a running job just because the skylet has died."""
        if self.order["heartbeat"] and self.child and time.monotonic() >= self.next_heartbeat:
            self.next_heartbeat = time.monotonic() + _HEARTBEAT_SECONDS
            try:
                with open(self.order["heartbeat"], "w"):
                    return
            except OSError:
                return


def main() -> None:
    order = marshal.loads(sys.stdin.buffer.read())
    if os.fork():
        os._exit(0)
    os.setsid()
    nothing = os.open(os.devnull, os.O_RDWR)
    os.dup2(nothing, 0)
    prctl = ctypes.CDLL(None).prctl
    prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    prctl(_PR_SET_NAME, b"skylaunch-job", 0, 0, 0)  # out of the way of a job that ends every "python"
    runner = Runner(order)
    runner.live()
    os.close(runner.control)
    runner.ring()
    runner.outwait_survivors()
    os._exit(0)
