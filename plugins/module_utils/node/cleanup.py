"""The little that a node must keep outside its folder, recorded so that `down` can remove it."""

from __future__ import annotations

import os
import shutil
import stat
import tempfile
from pathlib import Path

from .layout import Layout

_PREFIX = "skylaunch-"


def _is_ours(folder: Path) -> bool:
    """After a reboot has emptied /tmp, anybody may have taken the name."""
    try:
        found = folder.lstat()
    except OSError:
        return False
    private = stat.S_ISDIR(found.st_mode) and found.st_uid == os.geteuid() and not found.st_mode & 0o077
    return private and folder.name.startswith(_PREFIX)


def short_folder(layout: Layout, name: str) -> Path:
    """A private folder whose path is short enough for Unix sockets. The same name gives the same folder."""
    link = layout.outside / name
    if link.is_symlink() and _is_ours(Path(os.readlink(link))):
        return Path(os.readlink(link))
    layout.make_root()
    layout.outside.mkdir(exist_ok=True)
    folder = Path(tempfile.mkdtemp(prefix=_PREFIX, dir="/tmp"))
    link.unlink(missing_ok=True)
    link.symlink_to(folder)
    return folder


def remove_tree(folder: Path) -> None:
    """All of it, or an error. Jobs leave read-only folders, such as Go's module cache."""
    shutil.rmtree(folder, ignore_errors=True)
    if not folder.exists():
        return
    folder.chmod(stat.S_IRWXU)
    for parent, children, _files in os.walk(folder):
        for child in (Path(parent, name) for name in children):
            if not child.is_symlink():
                child.chmod(stat.S_IRWXU)
    shutil.rmtree(folder)


def remove_outside(layout: Layout, only: str = "*") -> None:
    for link in layout.outside.glob(only):
        if link.is_symlink():
            folder = Path(os.readlink(link))
            if _is_ours(folder):
                remove_tree(folder)
            link.unlink()
