"""What a node remembers of each folder or file that was sent to it.

So a launch with nothing new sends only a digest, and a file that we sent can be told from one that a job wrote.
"""

from __future__ import annotations

import hashlib
import os
import stat
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Iterator

from . import stages, trees
from .layout import Layout

STAGE = "sent"  # holds the fingerprint, for as long as nothing new has been sent
_FETCHED_STAGE = "fetched"
_LARGEST_READ = 64 * 2**20


@dataclass
class SentList:
    digest: str = ""
    packed: str = ""
    place: str = ""  # the folder, or the file if it is a single one
    # The files of earlier lists that were still there, as a transfer may fail before it replaces them.
    earlier: trees.Entries = field(default_factory=dict)

    @cached_property
    def entries(self) -> trees.Entries:
        return trees.unpack(self.packed) if self.packed else {}

    def path_of(self, name: str) -> str:
        return f"{self.place}/{name}" if name else self.place

    def holds(self, path: str, found: list[Any]) -> bool:
        """Whether that is a file as it was sent. Its mode does not count."""
        if not (self.place and f"{path}/".startswith(f"{self.place}/")):
            return False
        name = path[len(self.place) + 1 :]
        return any(
            name in each and trees.same([found[0], *each[name][1:]], found) for each in (self.entries, self.earlier)
        )


def _file(layout: Layout, name: str) -> Path:
    return layout.root / "listings" / stages.digest_of(name)


def _read(file: Path) -> SentList:
    stored = stages.read_record(file)
    return SentList(**{key: stored[key] for key in ("digest", "packed", "place", "earlier") if key in stored})


def last(layout: Layout, name: str) -> SentList:
    return _read(_file(layout, name))


def kept_at(layout: Layout, name: str) -> int:
    return _file(layout, name).stat().st_mtime_ns


def every(layout: Layout) -> list[SentList]:
    return [_read(file) for file in sorted(layout.root.glob("listings/[!.]*"))]


def keep(layout: Layout, name: str, sent: SentList) -> None:
    stages.forget(layout, STAGE)
    record = {"digest": sent.digest, "packed": sent.packed, "place": sent.place, "earlier": sent.earlier}
    stages.write_record(_file(layout, name), record)


def note_fetch(layout: Layout) -> None:
    """A URL or a bucket has brought something new."""
    stages.forget(layout, STAGE)
    stages.mark_done(layout, _FETCHED_STAGE, os.urandom(12).hex())


def fingerprint(layout: Layout) -> str:
    """Of the content of all that was sent. Times do not count, as a fresh checkout gives every file a new one."""
    known = stages.finished(layout)
    file = layout.root / "sent-contents.json"
    before = stages.read_record(file).get("contents", {})
    contents: dict[str, list[Any]] = {}
    for path, entry in _sent_entries(layout):
        is_known = path in before and before[path][0] == entry
        contents[path] = before[path] if is_known else [entry, _content(path, entry)]
    found = stages.digest_of(
        [known.get(_FETCHED_STAGE), {path: [entry[0], content or entry] for path, (entry, content) in contents.items()}]
    )
    if contents:
        stages.write_record(file, {"contents": {path: each for path, each in contents.items() if each[1]}})
    stages.mark_done(layout, STAGE, found)
    return found


def _sent_entries(layout: Layout) -> Iterator[tuple[str, list[Any]]]:
    for sent in every(layout):
        for name, entry in sent.entries.items():
            if not trees.is_by_product(name):
                yield sent.path_of(name), entry


def _content(path: str, entry: list[Any]) -> str | None:
    """None where the entry must stand for it: the file is very large, or no longer as it was sent."""
    if not stat.S_ISREG(entry[0]) or entry[1] > _LARGEST_READ:
        return None
    try:
        if not trees.same(entry, trees.entry_of(path)):
            return None
        with open(path, "rb") as file:
            return hashlib.sha256(file.read()).hexdigest()[:24]
    except OSError:
        return None
