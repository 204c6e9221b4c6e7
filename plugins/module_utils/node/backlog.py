"""Output on its way to a log that may have no room. The newest waits in memory, and what is dropped leaves a mark."""

from __future__ import annotations

TYPE_CHECKING = False  # a job's runner imports this, and starts faster without `typing`
if TYPE_CHECKING:
    from collections.abc import Callable

KEPT_BYTES = 64 * 1024


def gap_mark(size: int, cause: str | None) -> bytes:
    return f"\n[skylaunch] {size} bytes of output were lost here: {cause}.\n".encode()


class Backlog:
    def __init__(self, write: Callable[[bytes], int]) -> None:
        """`write` returns how much it took, as `os.write` does."""
        self._write = write
        self._mark = self._kept = b""
        self._gap = self._dropped = 0
        self.cause: str | None = None

    @property
    def is_waiting(self) -> bool:
        return bool(self._mark or self._gap or self._kept)

    @property
    def missing(self) -> int:
        """How many bytes of output the log lacks."""
        return self._dropped + len(self._kept)

    def add(self, data: bytes = b"") -> None:
        """Write what has waited, and then `data`."""
        self._kept += data
        try:
            while self.is_waiting:
                if self._mark:
                    self._mark = self._mark[self._write(self._mark) :]
                elif self._gap:
                    mark = gap_mark(self._gap, self.cause)
                    self._mark, self._gap = mark[self._write(mark) :], 0
                else:
                    self._kept = self._kept[self._write(self._kept) :]
        except OSError as error:
            excess = max(len(self._kept) - KEPT_BYTES, 0)
            self._kept, self.cause = self._kept[excess:], error.strerror
            self._gap += excess
            self._dropped += excess
