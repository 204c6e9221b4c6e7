"""Tells how far a transfer has got."""

from __future__ import annotations

import contextlib
import os
import re
import stat
import subprocess
import tempfile
from collections.abc import Callable, Iterable, Mapping, Sequence

OnProgress = Callable[[int, int], None]  # bytes done, and bytes in all

# A line of rsync's --info=progress2. Its digits are grouped as the locale has it.
_PROGRESS = re.compile(rb"\s*(\d[\d,.]*)\s+\d+%")


class Meter:
    def __init__(self, tell: OnProgress | None, sizes: Iterable[int]) -> None:
        """Without anyone to `tell`, `sizes` is not read."""
        self._tell, self._done, self._total = tell, 0, sum(sizes) if tell else 0
        self.advance(0)

    def advance(self, size: int) -> None:
        self.reach(self._done + size)

    def reach(self, done: int) -> None:
        self._done = min(done, self._total)
        if self._tell and self._total:
            self._tell(self._done, self._total)

    def finish(self) -> None:
        self.reach(self._total)


def size_of(path: str, follow: bool = False) -> int:
    with contextlib.suppress(OSError):  # the transfer deals with a file that is gone
        found = os.stat(path, follow_symlinks=follow)
        return found.st_size if stat.S_ISREG(found.st_mode) else 0
    return 0


def run_rsync(
    command: Sequence[str], names: bytes, source: str, env: Mapping[str, str], tell: OnProgress | None
) -> subprocess.CompletedProcess[bytes]:
    """`names` are those for --files-from. The output that is returned holds no line of progress."""
    if tell is None:
        return subprocess.run(command, input=names, capture_output=True, cwd=source, env=env, check=False)
    paths = (os.path.join(source, os.fsdecode(name)) for name in names.split(b"\0"))
    meter, said = Meter(tell, (size_of(path, "--copy-links" in command) for path in paths)), []
    with tempfile.TemporaryFile() as listed, tempfile.TemporaryFile() as errors:
        listed.write(names)
        listed.seek(0)
        words = [command[0], "--info=progress2", *command[1:]]
        with subprocess.Popen(words, stdin=listed, stdout=subprocess.PIPE, stderr=errors, cwd=source, env=env) as rsync:
            unfinished = b""
            while rsync.stdout and (piece := os.read(rsync.stdout.fileno(), 65536)):
                *lines, unfinished = re.split(rb"[\r\n]", unfinished + piece)
                said += [line for line in lines if line and not _PROGRESS.match(line)]
                if told := [found[1] for line in (*lines, unfinished) if (found := _PROGRESS.match(line))]:
                    meter.reach(int(re.sub(rb"\D", b"", told[-1])))
        meter.finish()
        errors.seek(0)
        return subprocess.CompletedProcess(words, rsync.returncode, b"\n".join(said), errors.read())
