"""The empty files and folders that a user's own machine needs so that a job's private view can be mounted on them.

They are in the real folder, so all that a job writes beside a mount is real too. Each has the sticky bit, by which
clusters that share a machine know it from the user's own, and is removed only while it is still empty.
"""

from __future__ import annotations

import contextlib
import hashlib
import os
import re
import shutil
import stat
from pathlib import Path
from typing import Iterable

from . import programs
from .layout import Layout
from .stages import digest_of, read_record, write_record

_RECORDS = "mount-points"
_FOLDER_MODE, _FILE_MODE = 0o1755, 0o1644
# No results go here, and the machine's own programs would take an empty file for their settings.
_SYSTEM_FOLDERS = {"bin", "boot", "dev", "etc", "lib", "lib64", "proc", "run", "sbin", "sys", "usr"}
_OLD_STAND_INS, _OLD_STUB_MODE = "stand-ins", 0o1500


def _is_marked(path: Path) -> bool:
    try:
        found = path.lstat()
    except OSError:
        return False
    return found.st_uid == os.geteuid() and found.st_mode & 0o1022 == stat.S_ISVTX


def _try_as_root(*argv: str | Path) -> None:
    """With -k, sudo neither uses a password that the user has typed elsewhere, nor leaves a record of asking."""
    programs.output_of(["sudo", "-n", "-k", *argv])


def _create(path: Path, is_folder: bool, is_on_the_way: bool) -> None:
    try:
        if is_folder:
            path.mkdir(mode=_FOLDER_MODE)
        else:
            path.touch(mode=_FILE_MODE, exist_ok=False)
    except PermissionError:
        # Where the account can't write, a job can't either. Only a new folder around the mount could take its results.
        if is_on_the_way and path.parts[1] not in _SYSTEM_FOLDERS:
            owner = [f"--owner={os.geteuid()}", f"--group={os.getegid()}", f"--mode={_FOLDER_MODE:o}"]
            _try_as_root("install", "--directory", *owner, path)


def make(layout: Layout, destination: Path, is_folder: bool) -> None:
    """What can't be made is left to `view_entry`, which shows it in a read-only stand-in."""
    for path in [*reversed(destination.parents), destination]:
        is_missing, record = not os.path.lexists(path), layout.root / _RECORDS / digest_of(str(path))
        with contextlib.suppress(OSError):
            if (is_missing or _is_marked(path)) and not record.exists():
                write_record(record, {"path": str(path)})
            if is_missing:
                _create(path, is_folder or path != destination, path != destination)


def _mounted_on() -> set[str]:
    """By any process. Removing such a path would take the mount away from another cluster's job."""
    points: set[bytes] = set()
    for table in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            points.update(line.split(b" ")[4] for line in (table / "mountinfo").read_bytes().splitlines())
    return {os.fsdecode(re.sub(rb"\\([0-7]{3})", lambda code: bytes([int(code[1], 8)]), point)) for point in points}


def _remove_or_hand_over(path: Path) -> None:
    entries = list(path.iterdir()) if path.is_dir() else []
    if any(map(_is_marked, entries)):
        return  # another cluster's, which will come here too
    if entries or (not path.is_dir() and path.stat().st_size):
        path.chmod(stat.S_IMODE(path.stat().st_mode) & ~stat.S_ISVTX)
    elif not path.is_dir():
        path.unlink()
    elif os.access(path.parent, os.W_OK):
        path.rmdir()
    else:
        _try_as_root("rmdir", path)


def remove(layout: Layout) -> None:
    """Call when the node's jobs have ended."""
    paths = {record["path"] for record in map(read_record, layout.root.glob(f"{_RECORDS}/[!.]*")) if record}
    for path in sorted(paths and paths - _mounted_on(), reverse=True):  # the deepest first
        if _is_marked(Path(path)):
            with contextlib.suppress(OSError):  # an empty entry is no reason to keep a cluster
                _remove_or_hand_over(Path(path))


def _move_out(entry: Path, real: Path) -> None:
    is_stub = stat.S_IMODE(entry.lstat().st_mode) == _OLD_STUB_MODE
    if is_stub or (entry.is_symlink() and real.is_symlink()):
        return
    if entry.is_dir() and not entry.is_symlink() and (real.is_dir() or not os.path.lexists(real)):
        for inner in list(entry.iterdir()):
            _move_out(inner, real / inner.name)
        return
    while os.path.lexists(real):
        real = real.with_name(f"{real.name}.from-skylaunch")
    with contextlib.suppress(PermissionError):  # the real folder was never the account's to write in
        real.parent.mkdir(parents=True, exist_ok=True)
        shutil.move(str(entry), str(real))


def empty_old_stand_ins(layout: Layout, destinations: Iterable[Path]) -> None:
    """Version 1 of the view kept what jobs wrote beside a mount in the node's folder, named by the real folder."""
    if not (layout.root / _OLD_STAND_INS).is_dir():
        return
    for folder in {parent for destination in destinations for parent in destination.parents}:
        stand_in = layout.root / _OLD_STAND_INS / hashlib.sha256(os.fsencode(folder)).hexdigest()[:16]
        if stand_in.is_dir():
            _move_out(stand_in, folder)
