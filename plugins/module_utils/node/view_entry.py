"""Runs a command in a mount namespace that shows a node's folders at other paths. Run as a script.

Usage: view_entry.py SCRATCH '[[SOURCE, DESTINATION], ...]' COMMAND...

Where a destination could not be made (see view_points.py), its nearest existing parent is covered by a stand-in, which
shows all of the real one's entries and the new one. It is read-only, since whatever was written to it would be lost.
"""

from __future__ import annotations

import contextlib
import ctypes
import json
import os
import signal
import sys
from pathlib import Path

_CLONE_NEWNS, _CLONE_NEWUSER = 0x20000, 0x10000000
_MS_BIND, _MS_MOVE, _MS_REC, _MS_UNBINDABLE, _MS_PRIVATE, _MS_SLAVE = 0x1000, 0x2000, 0x4000, 0x20000, 0x40000, 0x80000
_MS_RDONLY, _MS_REMOUNT, _MNT_DETACH = 0x1, 0x20, 0x2


def _call(function: str, *arguments: Path | bytes | int | None) -> None:
    raw = [os.fsencode(argument) if isinstance(argument, Path) else argument for argument in arguments]
    if getattr(ctypes.CDLL(None, use_errno=True), function)(*raw):
        raise OSError(ctypes.get_errno(), f"{function}: {os.strerror(ctypes.get_errno())}")


def _mount(source: Path | None, target: Path, flags: int) -> None:
    _call("mount", source, target, None, flags, None)


def _enter_namespace() -> None:
    user, group = os.geteuid(), os.getegid()
    try:
        _call("unshare", _CLONE_NEWNS)
    except PermissionError:
        _call("unshare", _CLONE_NEWNS | _CLONE_NEWUSER)
        Path("/proc/self/setgroups").write_text("deny")
        Path("/proc/self/uid_map").write_text(f"{user} {user} 1")
        Path("/proc/self/gid_map").write_text(f"{group} {group} 1")
    _mount(None, Path("/"), _MS_REC | _MS_SLAVE)


def _show(source: Path, stub: Path) -> None:
    stub.parent.mkdir(parents=True, exist_ok=True)
    (stub.mkdir if source.is_dir() else stub.touch)()
    _mount(source, stub, _MS_BIND | _MS_REC)


def _cover(folder: Path, additions: dict[Path, Path], stand_in: Path) -> None:
    stand_in.mkdir(parents=True, exist_ok=True)
    _call("mount", b"tmpfs", stand_in, b"tmpfs", 0, b"mode=755")
    _mount(None, stand_in, _MS_UNBINDABLE)  # it may lie below an entry that it shows
    entries = set(os.listdir(folder)) - {destination.relative_to(folder).parts[0] for destination in additions}
    for name in entries:
        with contextlib.suppress(OSError):  # it has just gone, or is not ours to see
            if (folder / name).is_symlink():
                (stand_in / name).symlink_to(os.readlink(folder / name))
            else:
                _show(folder / name, stand_in / name)
    for destination, source in additions.items():
        _show(source, stand_in / destination.relative_to(folder))
    _mount(None, stand_in, _MS_REMOUNT | _MS_BIND | _MS_RDONLY)
    _mount(None, stand_in, _MS_PRIVATE)
    if folder != Path("/"):
        _mount(stand_in, folder, _MS_MOVE)
        return
    os.chdir(stand_in)
    try:
        _call("pivot_root", Path(), Path())
        _call("umount2", Path(), _MNT_DETACH)
    except (OSError, AttributeError):  # second best, since it bars the job from user namespaces
        os.chroot(".")


def _obstacle(destination: Path, parent: Path) -> str:
    entry = parent / destination.relative_to(parent).parts[0]
    if not os.path.lexists(entry):
        return f"{entry} could not be made. Free some space there, or choose another destination."
    kind, needed = ("folder", "file") if entry.is_dir() else ("file", "folder")
    return f"{entry} is a {kind} on this machine, and the task needs a {needed} there. Choose another destination."


def show_all(views: list[tuple[Path, Path]], scratch: Path) -> None:
    _enter_namespace()
    to_cover: dict[Path, dict[Path, Path]] = {}
    for source, destination in views:
        if destination.exists() and destination.is_dir() == source.is_dir():
            _mount(source, destination, _MS_BIND | _MS_REC)
        else:
            parent = next(folder for folder in destination.parents if folder.is_dir())
            if os.access(parent, os.W_OK):  # a stand-in would keep the job from writing there
                raise OSError(_obstacle(destination, parent))
            to_cover.setdefault(parent, {})[destination] = source
    for number, folder in enumerate(sorted(to_cover, reverse=True)):  # the deepest first
        _cover(folder, to_cover[folder], scratch / str(number))


def main() -> None:
    scratch, views, *command = sys.argv[1:]
    workdir = os.getcwd()
    try:
        show_all([(Path(source), Path(destination)) for source, destination in json.loads(views)], Path(scratch))
    except OSError as error:
        raise SystemExit(f"Could not give the job a private view of its file_mounts: {error}") from None
    os.chdir(workdir)
    for ignored_by_python in signal.SIGPIPE, signal.SIGXFSZ:
        signal.signal(ignored_by_python, signal.SIG_DFL)
    os.execvp(command[0], command)


if __name__ == "__main__":
    main()
