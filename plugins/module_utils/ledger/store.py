"""The ledger of one home: a file that only grows, and beside it the latest sighting of each cluster."""

from __future__ import annotations

import codecs
import contextlib
import fcntl
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from ..cluster.identity import short_hash
from ..node.stages import write_private
from ..waiting import Say
from .sightings import NewerFormatError, Sighting, Site, decode

KNOWN_DAMAGE = ".damaged"  # ends the name of a file whose damage has been reported
_HELD_BACK = "held "


class Ledger:
    def __init__(self, home: Path) -> None:
        self.folder = home / "ledger"
        self.file = self.folder / "sightings.log"
        self._latest = self.folder / "latest"

    def note(self, sighting: Sighting) -> None:
        """One that brings no news is held back until the next that does, so that looking does not fill the file."""
        path = self._path_of(sighting.site)
        before, is_held = _read_latest(path)
        if before and sighting.subject:
            sighting = sighting._replace(subject=sighting.subject.with_facts_of(before.subject))
        is_news = before is None or bool(sighting.asked_at or sighting.ended)
        is_news |= before is not None and (before.subject, before.machines) != (sighting.subject, sighting.machines)
        if is_news:
            self.append([*([before.encode()] if before and is_held else []), sighting.encode()])
        if {machine.id for machine in sighting.machines} <= set(sighting.ended):
            path.unlink(missing_ok=True)
        else:
            write_private(path, ("" if is_news else _HELD_BACK) + sighting.encode().decode(), flush=False)

    def append(self, lines: Iterable[bytes]) -> None:
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with os.fdopen(os.open(self.file, os.O_RDWR | os.O_APPEND | os.O_CREAT, 0o600), "ab") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            size = os.fstat(file.fileno()).st_size
            # A power cut may have left half a line, which must not spoil the next one.
            is_torn = size and os.pread(file.fileno(), 1, size - 1) != b"\n"
            file.write(b"\n" * bool(is_torn) + b"".join(line + b"\n" for line in lines))
            file.flush()
            os.fsync(file.fileno())

    def since(self, offset: int, at_most: int = -1) -> tuple[list[bytes], int]:
        """The whole lines from a byte on, and where they end."""
        try:
            with self.file.open("rb") as file:
                file.seek(offset)
                lines = [line for line in file.readlines(at_most) if line.endswith(b"\n")]
        except FileNotFoundError:
            return [], offset
        return [bare for line in lines if (bare := _bare(line))], offset + sum(map(len, lines))

    def bookmark(self, key: str) -> Path:
        """How far the history of that jobs controller has been fetched."""
        return self.folder / "fetched" / f"{key}.json"

    def due_mark(self, key: str) -> Path:
        """Exists while that jobs controller has work whose end has not been fetched."""
        return self.bookmark(key).with_suffix(".due")

    def latest(self, key: str = "*") -> list[Sighting]:
        """Of each cluster that this home has not seen gone."""
        found = (_read_latest(path)[0] for path in self._latest.glob(f"{key}.*"))
        return [sighting for sighting in found if sighting]

    def read(self, warn: Say, others: Iterable[Path] = ()) -> list[Sighting]:
        """All that is readable here and in the other files, each sighting once."""
        seen: set[bytes] = set()
        found = list(_sharing(sighting for path in (self.file, *others) for sighting in _read(path, seen, warn)))
        return found + [sighting for sighting in self.latest() if sighting.encode() not in seen]

    def _path_of(self, site: Site) -> Path:
        return self._latest / f"{site.key}.{short_hash(repr(site[1:]), 10)}"


def _bare(line: bytes) -> bytes:
    """Without what an editor may have put around it."""
    return line.removeprefix(codecs.BOM_UTF8).strip()


def lines_of(path: Path) -> Iterator[bytes]:
    with contextlib.suppress(FileNotFoundError), path.open("rb") as file:
        yield from filter(None, map(_bare, file))


def _read(path: Path, seen: set[bytes], warn: Say) -> Iterator[Sighting]:
    damaged = newer = 0
    try:
        for line in lines_of(path):
            if line not in seen:
                try:
                    yield decode(line)
                    seen.add(line)
                except NewerFormatError:
                    newer += 1
                except ValueError:
                    damaged += 1
    except OSError as error:
        warn(f"The ledger's file {path} can't be read, so costs may be missing: {error.strerror}.")
    if damaged and path.suffix != KNOWN_DAMAGE:
        warn(f"{damaged} line(s) of the ledger's file {path} are damaged, and left out. All its other lines count.")
    if newer:
        warn(f"{newer} line(s) of the ledger's file {path} are from a newer Skylaunch, and left out. Upgrade this one.")


def _sharing(sightings: Iterable[Sighting]) -> Iterator[Sighting]:
    """Most say what their site's last one said, so one copy of that serves both."""
    latest: dict[Site, Sighting] = {}
    for at, site, subject, machines, asked_at, ended in sightings:
        if before := latest.get(site):
            site = before.site
            subject = before.subject if subject == before.subject else subject
            machines = before.machines if machines == before.machines else machines
        latest[site] = Sighting(at, site, subject, machines, asked_at, ended)
        yield latest[site]


def _read_latest(path: Path) -> tuple[Sighting | None, bool]:
    """Losing it only widens an estimate."""
    try:
        text = path.read_text(encoding="ascii")
        return decode(text.removeprefix(_HELD_BACK).encode()), text.startswith(_HELD_BACK)
    except (OSError, ValueError):
        return None, False
