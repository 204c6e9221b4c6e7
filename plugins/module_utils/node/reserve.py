"""Disk space that a node holds back, so that a full disk can still be reported and a job can be run to clear it."""

from __future__ import annotations

import contextlib
import errno
import os
import tempfile
from pathlib import Path

from .layout import Layout

# Many small files, because a disk can also run out of inodes.
_PIECES, _PIECE_BYTES = 128, 128 * 1024
_PIECES_AT_ONCE = 16  # a job that goes on writing takes whatever is freed
_ROOM_BYTES = 1024 * 1024
_SPARE_BYTES = 8 * 1024 * 1024


def is_lack_of_room(error: BaseException) -> bool:
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)


def is_full(folder: str | Path) -> bool:
    """Tried, not looked up: quotas, inodes and the blocks kept for root all count."""
    try:
        with tempfile.TemporaryFile(dir=folder) as probe:
            os.posix_fallocate(probe.fileno(), 0, _ROOM_BYTES)
    except OSError as error:
        return is_lack_of_room(error)
    return False


def _folder(layout: Layout) -> Path:
    return layout.root / "reserve"


def fill(layout: Layout) -> None:
    """Take the reserve, or take back what was given up, if the disk can spare it."""
    folder = _folder(layout)
    with contextlib.suppress(OSError):  # the next round of care tries again
        folder.mkdir(mode=0o700, exist_ok=True)
        missing = {str(number) for number in range(_PIECES)} - set(os.listdir(folder))
        disk = os.statvfs(folder)
        has_inodes = not disk.f_files or disk.f_favail > 2 * _PIECES
        if has_inodes and disk.f_bavail * disk.f_frsize > len(missing) * _PIECE_BYTES + _SPARE_BYTES:
            for name in missing:
                _take(folder / name)


def _take(piece: Path) -> None:
    try:
        with piece.open("wb") as file:
            os.posix_fallocate(file.fileno(), 0, _PIECE_BYTES)
    except OSError:
        piece.unlink()
        raise


def make_room(layout: Layout) -> bool:
    """If the node's disk is full, give up a part of the reserve. Returns whether it was full."""
    if not is_full(layout.root):
        return False
    with contextlib.suppress(OSError):  # the write that needed the room reports it
        for piece in list(_folder(layout).iterdir())[:_PIECES_AT_ONCE]:
            piece.unlink(missing_ok=True)
    return True
