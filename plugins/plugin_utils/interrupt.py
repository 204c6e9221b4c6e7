"""Ctrl-C in Ansible's own process: says what goes on, and sees to it that the playbook ends.

Ansible kills its workers wherever they are. One that dies while it hands over a printed line keeps the lock of their
queue, or leaves half a message in it, and Ansible then waits for that queue for ever.
"""

from __future__ import annotations

import atexit
import contextlib
import multiprocessing
import os
import shutil
import signal
import sys
import threading
from dataclasses import asdict
from pathlib import Path
from types import FrameType
from typing import TYPE_CHECKING, NoReturn

from . import internals

if TYPE_CHECKING:
    from ..module_utils.engine.interruption import Farewell

_GRACE_SECONDS = 3.0
_INTERRUPTED = 99  # Ansible's own status


def _folder() -> Path:
    return internals.temporary_folder() / "skylaunch-farewells"


def leave(subject: str, farewell: Farewell | None) -> None:
    """From a worker: what to say of `subject` if the run is interrupted from now on."""
    import json

    if farewell is None:
        (_folder() / subject).unlink(missing_ok=True)
        return
    _folder().mkdir(mode=0o700, exist_ok=True)
    draft = _folder() / f".{os.getpid()}"
    draft.write_text(json.dumps(asdict(farewell)))
    os.replace(draft, _folder() / subject)


def _last_words() -> str:
    import json

    from ..module_utils.engine.interruption import Farewell

    said = []
    for path in sorted(_folder().glob("[!.]*")):
        with contextlib.suppress(FileNotFoundError):  # its worker has just ended the cluster
            said.append(Farewell(**json.loads(path.read_text())).in_words())
    return "".join(f"\nInterrupted. {words}\n" for words in said if words)


class _Listener:
    def __init__(self) -> None:
        self._pid = os.getpid()
        self._ansibles = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
        self._spoken = threading.Lock()
        for number, handler in self._ansibles.items():
            if callable(handler):
                signal.signal(number, self._hear)

    def _hear(self, number: int, frame: FrameType | None) -> None:
        is_ours = os.getpid() == self._pid  # a fork keeps this handler until it sets its own
        if is_ours and number == signal.SIGTERM:
            self._speak()
        elif is_ours:
            # At the very end, so that no line of a job scrolls it away.
            atexit.register(self._speak)
            timer = threading.Timer(_GRACE_SECONDS, self._give_up)
            timer.daemon = True
            timer.start()
        try:
            self._ansibles[number](number, frame)  # type: ignore[index, operator, misc]
        finally:
            if is_ours:
                signal.signal(signal.SIGINT, lambda *_: self._give_up())

    def _speak(self) -> None:
        if self._spoken.acquire(blocking=False):
            with contextlib.suppress(OSError):  # the terminal is gone
                os.write(2, _last_words().encode(errors="replace"))

    def _give_up(self) -> NoReturn:
        try:
            self._speak()
            shutil.rmtree(internals.temporary_folder(), ignore_errors=True)
        finally:
            os._exit(_INTERRUPTED)


def listen() -> None:
    """For Ansible's own process, which imports action plugins before it forks. Its console outlives an interrupt."""
    is_main = multiprocessing.parent_process() is None and threading.current_thread() is threading.main_thread()
    if is_main and os.path.basename(sys.argv[0]) in ("ansible", "ansible-playbook"):
        _Listener()
