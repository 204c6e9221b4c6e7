"""Keeps a copy of each file on a node that is about to be replaced, unless it is one that we sent."""

from __future__ import annotations

import os
import shutil
import stat
import time
from functools import cached_property
from pathlib import Path

from ..errors import SkyError
from . import sent_lists, trees
from .layout import Layout
from .profile import Profile

FOLDER = "sky_replaced"  # in the job's home, so that `download` reaches it


class Keepsakes:
    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self.kept: list[str] = []  # below FOLDER

    @cached_property
    def _sent(self) -> list[sent_lists.SentList]:
        return sent_lists.every(self._layout)

    def make_way(self, path: str, in_place: bool = False) -> None:
        """For a file or a link. `in_place` says that it will be written into, and not replaced."""
        found = trees.entry_of(path)
        if found is None or trees.is_by_product(path) or found[1:2] == [0]:
            return
        if stat.S_ISDIR(found[0]):
            if os.listdir(path):  # it may be a mount, or in use, so it is not moved
                raise SkyError(
                    f"{path} is a folder that holds files, and a file or link of that name is to be sent. "
                    "Rename one of the two."
                )
        elif not any(sent.holds(path, found) for sent in self._sent):
            try:
                self._keep(path, found, in_place)
            except OSError as error:
                raise SkyError(
                    f"{path} was written on this node, and no copy can be kept before it is replaced: "
                    f"{error.strerror}. Remove it there, or do not send it."
                ) from None

    def _keep(self, path: str, found: list[object], in_place: bool) -> None:
        home = Profile.load(self._layout).home(self._layout)
        top = next(top for top in (home, self._layout.mounts, "") if path.startswith(f"{top}/"))
        stamp = time.strftime("%Y%m%d-%H%M%S", time.gmtime(os.lstat(path).st_mtime))
        name = first = f"{stamp}/{path[len(str(top)) + 1 :]}"
        count = 1
        while (there := trees.entry_of(f"{home}/{FOLDER}/{name}")) not in (None, found):
            count += 1
            name = f"{stamp}-{count}{first[len(stamp) :]}"
        if there is None:
            copy = home / FOLDER / name
            (home / FOLDER).mkdir(mode=0o700, exist_ok=True)
            copy.parent.mkdir(parents=True, exist_ok=True)
            if in_place or not _linked(path, copy):
                _copy_whole(path, copy)
        self.kept.append(name)


def _linked(path: str, copy: Path) -> bool:
    """A second name takes no room, but works only on one file system and for our own files."""
    try:
        os.link(path, copy, follow_symlinks=False)
    except OSError:
        return False
    return True


def _copy_whole(path: str, copy: Path) -> None:
    try:
        shutil.copy2(path, copy, follow_symlinks=False)
    except OSError:
        copy.unlink(missing_ok=True)
        raise
