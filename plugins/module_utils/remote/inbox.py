"""A folder on the controller that a node's files are written to. The node is not trusted with their names."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Sequence
from pathlib import Path
from typing import IO, Any

from ..errors import SkyError
from ..node.trees import entry_of
from ..waiting import retry
from .agent import Agent
from .connect import is_passing
from .progress import Meter


class Inbox:
    """It makes only folders and plain files, so no later name can lead through a link that a node chose."""

    def __init__(self, folder: Path, check_mode: bool = False) -> None:
        self.folder = folder
        self._check_mode = check_mode
        self.missed: list[Path] = []  # removed or cut short on the node after they were listed

    def path_of(self, name: str) -> Path:
        path = self.folder / name
        real = Path(os.path.realpath(path)) if "\0" not in name else Path("/")
        if os.path.isabs(name) or ".." in name.split("/") or not real.is_relative_to(os.path.realpath(self.folder)):
            raise SkyError(f"Refused to download {name!r}, which leads out of {self.folder}.")
        return path

    def fetch(self, agent: Agent, entries: Sequence[Sequence[Any]]) -> bool:
        """`entries` come from `agent.results`. Returns whether one was new, or differed."""
        paths: dict[Path, Sequence[Any]] = {}
        for entry in entries:
            first = paths.setdefault(self.path_of(entry[0]), entry)
            if first[1:2] != entry[1:2]:
                raise SkyError(
                    f"Two of the paths would both become {self.path_of(entry[0])}. Download each to its own sky_dest."
                )
        folders = [path for path, entry in paths.items() if len(entry) == 1 and not path.is_dir()]
        files = {
            path: entry
            for path, entry in paths.items()
            if len(entry) > 1 and (entry_of(str(path)) or [])[1:] != entry[3:]
        }
        changed = bool(folders or files)
        if changed and not self._check_mode:
            try:
                for folder in folders:
                    folder.mkdir(parents=True, exist_ok=True)
                retry(lambda: _receive(agent, files), is_passing, agent.channel.tries)
            except OSError as error:
                raise SkyError(
                    f"Can't write {error.filename2 or error.filename or self.folder}: {error.strerror}."
                ) from None
            self.missed += files
        return changed


def _receive(agent: Agent, files: dict[Path, Sequence[Any]]) -> None:
    """A file leaves `files` once it is whole, so a second try goes on from there."""
    todo = list(files.items())
    partial: dict[int, tuple[Path, IO[bytes]]] = {}
    meter = Meter(agent.channel.on_progress, (entry[3] for entry in files.values()))

    def on_data(number: int, piece: bytes) -> None:
        path, (_name, _source, mode, _size, modified) = todo[number]
        if number not in partial:
            path.parent.mkdir(parents=True, exist_ok=True)
            beside = path.with_name(f".skylaunch-{os.urandom(6).hex()}")
            descriptor = os.open(beside, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode & 0o777 | 0o600)
            partial[number] = beside, os.fdopen(descriptor, "wb")
        beside, file = partial[number]
        file.write(piece)
        meter.advance(len(piece))
        if not piece:
            file.close()
            os.utime(beside, ns=(modified, modified))
            os.replace(beside, path)
            del partial[number], files[path]

    try:
        agent.call_once("results.send", {"files": [entry[1] for _path, entry in todo]}, on_data)
    finally:
        meter.finish()
        for beside, file in partial.values():
            with contextlib.suppress(OSError):
                file.close()
            beside.unlink(missing_ok=True)
