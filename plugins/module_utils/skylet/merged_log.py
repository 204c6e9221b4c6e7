"""Builds a job's run.log from the logs of its ranks: whole lines, each marked with where it came from."""

from __future__ import annotations

import contextlib
import json
import os
import re
import threading
from pathlib import Path

from ..node.backlog import KEPT_BYTES

FORMAT = 1
NAME = "run.log"
CHUNK = 256 * 1024
_PROGRESS = ".merged"
_CR_BEFORE_TEXT = re.compile(rb"\r(?=[^\r\n])")


def source_file(folder: Path, source: str) -> Path:
    """`source` is a mark, such as "rank 0"."""
    return folder / f"{source.replace(' ', '-')}.log"


def whole_lines(data: bytes) -> int:
    """The length up to the last line end. A CR is one too, or a progress bar would never show."""
    return max(data.rfind(b"\n"), data.rfind(b"\r")) + 1


def write_at(handle: int, data: bytes, offset: int) -> None:
    """All of it, or an error."""
    while data:
        written = os.pwrite(handle, data, offset)
        data, offset = data[written:], offset + written


class MergedLog:
    """Bytes up to `size` never change, even if the skylet is killed, so an offset into them stays good."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._lock = threading.Lock()
        self._log = os.open(folder / NAME, os.O_RDWR | os.O_CREAT, 0o600)
        self._progress = os.open(folder / _PROGRESS, os.O_RDWR | os.O_CREAT, 0o600)
        self.size = 0
        self._is_closed = False
        self._taken: dict[str, int] = {}
        self._open: list[str] | None = None  # the source of an unfinished last line, and "cr" or "text"
        # After a power loss the note may be damaged or ahead of the log. The ranks' logs are the truth.
        with contextlib.suppress(ValueError, TypeError, KeyError):
            stored = json.loads((folder / _PROGRESS).read_bytes().partition(b"\n")[0])
            if stored["size"] <= os.fstat(self._log).st_size:
                self.size, self._taken, self._open = stored["size"], stored["taken"], stored["open"]
        os.ftruncate(self._log, self.size)

    def absorb(self, source: str, to_the_end: bool = False) -> None:
        """Take what that source's file held when the call began."""
        try:
            file = source_file(self._folder, source).open("rb", buffering=0)
        except FileNotFoundError:
            return
        with file:
            end = os.fstat(file.fileno()).st_size
            while self._absorb_chunk(source, file.fileno(), end, to_the_end):
                pass

    def skip_to_tail(self, source: str) -> None:
        """For a disk that has no room for a second copy of all of that source."""
        path = source_file(self._folder, source)
        with self._lock:
            taken, tail = self._taken.get(source, 0), path.stat().st_size - KEPT_BYTES
            if tail > taken:
                note = f"[skylaunch] The disk had no room for {tail - taken} bytes of output here. See {path}\n"
                lead = b"\n" if self._open else b""
                self._append(lead + os.fsencode(note), {**self._taken, source: tail}, None)

    def note(self, text: str) -> None:
        with self._lock:
            if not self._is_closed:
                self._append((b"\n" if self._open else b"") + f"[skylaunch] {text}\n".encode(), self._taken, None)

    def _absorb_chunk(self, source: str, handle: int, end: int, to_the_end: bool) -> bool:
        with self._lock:
            taken = self._taken.get(source, 0)
            data = os.pread(handle, max(min(CHUNK, end - taken), 0), taken)
            data = data[: whole_lines(data) or (len(data) if to_the_end or len(data) == CHUNK else 0)]
            if data:
                ending = {b"\n": None, b"\r": [source, "cr"]}.get(data[-1:], [source, "text"])
                self._append(self._marked(source, data), {**self._taken, source: taken + len(data)}, ending)
            elif to_the_end and self._open and self._open[0] == source:
                self._append(b"\n", self._taken, None)
            return bool(data)

    def _marked(self, source: str, data: bytes) -> bytes:
        mark = f"[{source}] ".encode()
        lead = mark
        if self._open and self._open[0] != source:
            lead = b"\n" + mark
        elif self._open and (self._open[1] == "text" or data[:1] in b"\r\n"):
            lead = b""
        if b"\r" in data:
            data = _CR_BEFORE_TEXT.sub(b"\r" + mark, data)
        return lead + data[:-1].replace(b"\n", b"\n" + mark) + data[-1:]

    def _append(self, data: bytes, taken: dict[str, int], ending: list[str] | None) -> None:
        size = self.size + len(data)
        progress = {"format": FORMAT, "size": size, "taken": taken, "open": ending}
        try:
            write_at(self._log, data, self.size)
            write_at(self._progress, json.dumps(progress).encode() + b"\n", 0)
        except OSError:
            os.ftruncate(self._log, self.size)
            raise
        self.size, self._taken, self._open = size, taken, ending

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
        os.close(self._log)
        os.close(self._progress)
        (self._folder / _PROGRESS).unlink(missing_ok=True)
