"""The folders and files that go from the controller to every node."""

from __future__ import annotations

import hashlib
import os
import posixpath
import stat
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any
from urllib.parse import unquote, urlsplit

from ...errors import InputError
from ...node import trees, views
from ...remote.listing import list_folder
from ...task.model import FileMount, Task

WORKDIR = "~/sky_workdir"
_SENT_UNASKED = 20_000  # a list this short costs less than the round trip that would ask for it


@dataclass
class Copy:
    destination: str
    source: str  # a real path
    where: str  # for messages
    is_file: bool
    name: str  # under which a node keeps its list
    entries: trees.Entries = field(default_factory=dict)  # a single file is listed as ""

    @cached_property
    def _packed(self) -> str:
        return trees.pack(self.entries)

    def describe(self, with_list: bool) -> dict[str, Any]:
        """For `agent.files.survey`."""
        packed = self._packed if with_list or len(self._packed) < _SENT_UNASKED else None
        digest = hashlib.sha256(self._packed.encode()).hexdigest()
        place = {"name": self.name, "destination": self.destination, "is_file": self.is_file}
        return {**place, "digest": digest, "packed": packed}


def is_web(mount: FileMount) -> bool:
    return mount.source.lower().startswith(("http://", "https://"))


def real(path: str) -> str:
    return os.path.realpath(os.path.expanduser(path))


def is_file(mount: FileMount) -> bool:
    return is_web(mount) or os.path.isfile(real(mount.source))


def locate(task: Task, destination: str) -> str:
    return task.locate(f"file_mounts.{destination}")


def normal(task: Task, destination: str) -> str:
    try:
        return views.normal(destination)
    except InputError:
        raise InputError(
            f"{locate(task, destination)}: it leads out of the home folder. Give an absolute path."
        ) from None


def destination_of(task: Task, mount: FileMount) -> str:
    """A file goes into a destination that can only be a folder. A folder's content goes into it either way."""
    found = normal(task, mount.destination)
    if is_file(mount) and (mount.destination.endswith("/") or found in ("~", WORKDIR)):
        path = unquote(urlsplit(mount.source).path) if is_web(mount) else mount.source
        if (name := posixpath.basename(path)) in ("", ".", ".."):
            raise InputError(f"{locate(task, mount.destination)}: the URL names no file. Name one in the destination.")
        return posixpath.join(found, name)
    return found


def check_source(where: str, source: str) -> None:
    path = real(source)
    if not (os.path.isdir(path) or os.path.isfile(path)):
        raise InputError(f"{where}: there is no file or folder {source}. Paths start where the command is typed.")
    if not os.access(path, os.R_OK):
        raise InputError(f"{where}: {source} can't be read. Change its permissions.")


def wanted(task: Task, workdir_only: bool) -> list[Copy]:
    """Outer destinations come first. With `workdir_only`, the mounts in the workdir follow, as it must spare them."""
    copies = []
    if isinstance(task.workdir, str):
        copies.append(Copy(WORKDIR, real(task.workdir), task.locate("workdir"), False, "workdir"))
    for mount in (mount for mount in task.file_mounts if not is_web(mount)):
        source, destination = real(mount.source), destination_of(task, mount)
        if not workdir_only or (copies and f"{destination}/".startswith(f"{WORKDIR}/") and os.path.exists(source)):
            where = locate(task, mount.destination)
            copies.append(Copy(destination, source, where, os.path.isfile(source), f"to {mount.destination}"))
    return sorted(copies, key=lambda copy: copy.destination.count("/"))


def list_entries(copies: list[Copy], taken: list[str], never: Iterable[str]) -> None:
    """Where destinations nest the inner one wins, as does each that is `taken` by something else."""
    for copy in copies:
        try:
            single = trees.entry_of(copy.source) if copy.is_file else None
            copy.entries = {"": single} if single else list_folder(copy.source, set(never))
        except InputError as error:
            raise InputError(f"{copy.where}: {error}") from None
    for position, outer in enumerate(copies):
        for inner in copies[position + 1 :]:
            _give_way(outer, inner.destination, inner.entries)
        for destination in taken:
            _give_way(outer, destination, None)


def _give_way(outer: Copy, destination: str, inner: trees.Entries | None) -> None:
    if outer.is_file or not f"{destination}/".startswith(f"{outer.destination}/"):
        return
    inside = destination[len(outer.destination) + 1 :]
    above = inside
    while above:  # a link on the way would take the inner files elsewhere
        if above in outer.entries and not stat.S_ISDIR(outer.entries[above][0]):
            del outer.entries[above]
        above = posixpath.dirname(above)
    if inner is None:
        hidden = {inside} - {""}
    else:
        paths = {posixpath.join(inside, path).rstrip("/"): entry for path, entry in inner.items()}
        hidden = {
            path for path, entry in paths.items() if outer.entries.get(path, entry) != [stat.S_IFDIR] or len(entry) > 1
        }
    for path in list(outer.entries) if hidden & outer.entries.keys() else ():
        if path in hidden or posixpath.dirname(path) in hidden:
            hidden.add(path)
            del outer.entries[path]
