"""The controller's copy of a job's log."""

from __future__ import annotations

import contextlib
import os
from pathlib import Path

from ..errors import SkyError
from ..waiting import Say


class LogCopyError(SkyError):
    """The log is whole only on the cluster."""


class LogCopy:
    """A failure to write is remembered and not raised, so that the job is still followed to its end."""

    def __init__(self, path: Path, afresh: bool, say: Say) -> None:
        self.path = path
        self.failure: str | None = None
        self._say = say
        self._descriptor: int | None = None
        self._size_before = 0
        try:
            for folder in (path.parent.parent, path.parent):
                folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            # Not truncated: a second follower writes the same bytes to the same places.
            self._descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | (os.O_TRUNC if afresh else 0), 0o600)
            self._size_before = os.fstat(self._descriptor).st_size
        except OSError as error:
            self._give_up(error)

    def write(self, data: bytes) -> None:
        try:
            while data and self._descriptor is not None:
                data = data[os.write(self._descriptor, data) :]
        except OSError as error:
            self._give_up(error)

    def close(self, flush: bool = False) -> None:
        """`flush` is for a copy that is about to be the only one. Some file systems find no room until then."""
        try:
            if self._descriptor is not None:
                if flush:
                    os.fsync(self._descriptor)
                descriptor, self._descriptor = self._descriptor, None
                os.close(descriptor)
        except OSError as error:
            self._give_up(error)

    def _give_up(self, error: OSError) -> None:
        """What was written goes: it could be taken for the whole, and Ansible needs some room to report."""
        self.failure = f"Can't write the log's copy {self.path}: {error.strerror}."
        if self._descriptor is not None:
            descriptor, self._descriptor = self._descriptor, None
            with contextlib.suppress(OSError), os.fdopen(descriptor, "wb", 0) as file:
                if self._size_before:
                    file.truncate(self._size_before)
                else:
                    self.path.unlink()
        self._say(f"{self.failure} The job is still followed.")
