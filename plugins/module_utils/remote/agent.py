"""The controller's end of a conversation with a node's agent. It ships the code when the node lacks it."""

from __future__ import annotations

import contextlib
import json
import subprocess
import tempfile
import threading
from collections.abc import Callable
from typing import IO, Any

from ..errors import SkyError
from ..node.processes import MARKER
from ..protocol.agent import ERROR_KINDS, MARK
from ..waiting import Say, retry, say_nothing
from . import bundle
from .channel import ConnectionLostError
from .connect import Channel, is_passing

RUNTIME_PYTHON = "runtime"
_NO_PYTHON, _NO_BUNDLE = 97, 98
# Both scripts take the node's folder, a Python and the bundle's digest.
_PREAMBLE = f"""
case $1 in "~/"*) root=$HOME/${{1#"~/"}} ;; *) root=$1 ;; esac
if [ "$2" = {RUNTIME_PYTHON} ]; then python=$root/runtime/bin/python; else python=$2; fi
command -v "$python" >/dev/null || exit {_NO_PYTHON}
"""
_SERVE = f"""{_PREAMBLE}
[ -d "$root/bundles/$3" ] || exit {_NO_BUNDLE}
export {MARKER}="$root"
exec "$python" -I "$root/bundles/$3" agent.main "$root"
"""
_INSTALL = f"""{_PREAMBLE}
set -e
umask 077
mkdir -p "$root/bundles"
staging=$(mktemp -d "$root/bundles/.XXXXXX")
trap 'rm -rf "$staging"' EXIT
cat > "$staging/archive"
"$python" -I -m tarfile -e "$staging/archive" "$staging/$3"
sync -f "$staging" 2>/dev/null || :  # or a power cut could leave empty files under the right name
mv "$staging/$3" "$root/bundles/" || [ -d "$root/bundles/$3" ]
"""

OnData = Callable[[int, bytes], None]


class NoPythonError(SkyError):
    """The node lacks the Python that the agent was to run on."""


class Agent:
    """Every call must be safe to repeat, since it is made again when the connection drops."""

    def __init__(self, channel: Channel, root: str, python: str, say: Say = say_nothing) -> None:
        self.channel = channel
        self.python = python
        self._root = root
        self._arguments = ["sh", root, python, bundle.digest()]
        self._say = say
        self._turn = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None
        self._errors: IO[bytes] | None = None

    def call(self, function: str, **arguments: Any) -> Any:
        return retry(lambda: self.call_once(function, arguments), is_passing, self.channel.tries)

    def call_once(self, function: str, arguments: dict[str, Any], on_data: OnData | None = None) -> Any:
        with self._turn:  # or two threads would get each other's answers
            return self._converse(function, arguments, on_data)

    def _converse(self, function: str, arguments: dict[str, Any], on_data: OnData | None) -> Any:
        process = self.connect()
        with contextlib.suppress(BrokenPipeError):  # the read below tells why
            _pipe(process.stdin).write(json.dumps({"call": function, "arguments": arguments}).encode() + b"\n")
            _pipe(process.stdin).flush()
        while received := self._receive(process):
            frame, payload = received
            if "say" in frame:
                self._say(frame["say"])
            elif "error" in frame:
                raise ERROR_KINDS.get(frame.get("kind", ""), SkyError)(f"{self.channel.name}: {frame['error']}")
            elif "result" in frame:
                return frame["result"]
            elif on_data:
                on_data(frame["offset"], payload)
        status, said = self._reap(process)
        raise ConnectionLostError(f"Lost {self.channel.name}: its agent ended with status {status}. {said}".strip())

    def connect(self) -> subprocess.Popen[bytes]:
        is_installed = False
        while self._process is None:
            self._errors = tempfile.TemporaryFile()  # noqa: SIM115 - it lives as long as the process
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": self._errors.fileno()}
            process = subprocess.Popen(self.command, env=self.channel.env, **pipes)  # type: ignore[call-overload]
            if self._receive(process):
                self._process = process
            else:
                self._repair(*self._reap(process), is_installed)
                is_installed = True
        return self._process

    @property
    def command(self) -> list[str]:
        return self.channel.command(["sh", "-c", _SERVE, *self._arguments])

    def adopt(self, process: subprocess.Popen[bytes], errors: IO[bytes]) -> None:
        """A process of `command` that was given one call. If it did not get that far, `connect` finds out why."""
        self._process, self._errors = process, errors
        if not (self._receive(process) and self._receive(process)):
            self.close()

    def abort(self) -> None:
        """From another thread: make the call that is under way fail."""
        if process := self._process:
            process.kill()

    def close(self) -> None:
        process, self._process = self._process, None
        if process:
            with contextlib.suppress(BrokenPipeError):
                _pipe(process.stdin).close()
            _pipe(process.stdout).close()

    def _repair(self, status: int, said: str, is_installed: bool) -> None:
        if status == _NO_PYTHON:
            raise NoPythonError(f"{self.channel.name} is not set up. Run launch to repair the cluster.")
        if status != _NO_BUNDLE:
            raise SkyError(f"{self.channel.name}: the agent did not start (status {status}): {said}")
        if is_installed:
            raise SkyError(
                f"{self.channel.name}: our code was stored in {self._root}, and the next login did not find it. "
                "Check that every login reaches the same machine, and that nothing clears that folder."
            )
        installed = self.channel.run_once(["sh", "-c", _INSTALL, *self._arguments], bundle.archive())
        if installed.status:
            raise SkyError(f"{self.channel.name}: can't store our code: {installed.complaint}")

    @staticmethod
    def _receive(process: subprocess.Popen[bytes]) -> tuple[dict[str, Any], bytes] | None:
        """The next whole frame, or None at the end of the stream."""
        for line in _pipe(process.stdout):
            if MARK in line and line.endswith(b"\n"):
                frame = json.loads(line.rpartition(MARK)[2])
                payload = _pipe(process.stdout).read(frame["size"])
                return (frame, payload) if len(payload) == frame["size"] else None
        return None

    def _reap(self, process: subprocess.Popen[bytes]) -> tuple[int, str]:
        self._process = process
        self.close()
        status = process.wait()
        with _pipe(self._errors) as errors:
            errors.seek(0)
            said = errors.read()
        self.channel.raise_if_lost(status, said)
        return status, said.decode(errors="replace").strip()[-2000:]


def _pipe(stream: IO[bytes] | None) -> IO[bytes]:
    if stream is None:
        raise ValueError("the stream is not open")
    return stream
