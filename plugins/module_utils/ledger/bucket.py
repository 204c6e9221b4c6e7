"""A ledger that is shared: a folder in a bucket. A stored format.

Each object holds lines of one home's ledger and is named by their digest. So none ever changes, writers
need no lock and can't lose each other's rows, and a reader can tell a damaged object.
"""

from __future__ import annotations

import hashlib
import re
from collections.abc import Collection, Mapping
from pathlib import Path

from ..cluster.identity import short_hash
from ..errors import InputError
from ..node import stores
from ..node.rclone import Rclone
from ..node.stages import read_record, write_record
from ..waiting import Say
from .sightings import decode
from .store import KNOWN_DAMAGE, Ledger, lines_of

_FOLDER = "skylaunch-ledger-1"
_OBJECT = re.compile(r"[0-9a-f]{32}\.log")
_PATIENCE = ("--low-level-retries=2", "--retries=1", "--contimeout=10s", "--timeout=30s")


def location_of(url: str) -> stores.Location:
    try:
        return stores.Location.parse(url)
    except InputError as error:
        raise InputError(f"sky_ledger: {error}") from None


class SharedLedger:
    def __init__(self, own: Ledger, url: str, environ: Mapping[str, str]) -> None:
        self.own, self.location = own, location_of(url)
        self._client = Rclone(stores.Access(self.location), environ)
        folder = own.folder / "shared" / short_hash(f"{self._client.endpoint} {self.location.url}", 16)
        self.copies, self._bookmark = folder / "objects", folder / "sent.json"

    def send(self) -> None:
        """All that this home has recorded since the last time that worked."""
        sent = read_record(self._bookmark)
        offset = sent.get("offset")
        # A file that was replaced or cut has other bytes there, and is sent whole.
        is_same_file = isinstance(offset, int) and offset >= 0 and sent.get("tail") == self._tail_before(offset)
        lines, end = self.own.since(sent["offset"] if is_same_file else 0)
        if lines:
            self._put(lines)
            write_record(self._bookmark, {"offset": end, "tail": self._tail_before(end)})

    def fetch(self, into: Path) -> None:
        """Brings the objects that are not there yet. A damaged copy is set aside, in case the bucket's is whole."""
        into.mkdir(mode=0o700, parents=True, exist_ok=True)
        for path in _objects(into):
            if not _is_whole(path):
                path.replace(into / f"{_name_of(path.read_bytes())}{KNOWN_DAMAGE}")
        options = ("--ignore-existing", "--use-server-modtime", "--max-depth=1", "--include=*.log", *_PATIENCE)
        self._client.copy("copy", self.location.for_rclone(_FOLDER), str(into), *options)

    def mend(self) -> None:
        """After `fetch`: sends those of this home's lines that the bucket lacks, whatever the reason."""
        there = {line for path in _objects(self.copies) if _is_whole(path) for line in lines_of(path)}
        lines, end = self.own.since(0)
        self._put([line for line in lines if line not in there])
        write_record(self._bookmark, {"offset": end, "tail": self._tail_before(end)})

    def files(self, folder: Path, warn: Say) -> list[Path]:
        """What was fetched into the folder. The whole lines of a damaged object still count."""
        found = _objects(folder)
        for path in found:
            if not _is_whole(path):
                warn(
                    f"The shared ledger's object {self.location.url}/{_FOLDER}/{path.name} is damaged. "
                    "What is lost of it comes back when the controller that wrote it runs costs. Then delete it."
                )
        return found + sorted(folder.glob(f"*{KNOWN_DAMAGE}"))

    def _put(self, lines: Collection[bytes]) -> None:
        if content := b"".join(line + b"\n" for line in dict.fromkeys(lines) if _is_readable(line)):
            self._client.ask("rcat", self.location.for_rclone(f"{_FOLDER}/{_name_of(content)}"), content)

    def _tail_before(self, offset: int) -> str:
        try:
            with self.own.file.open("rb") as file:
                file.seek(max(0, offset - 1024))
                return _name_of(file.read(min(offset, 1024)))
        except FileNotFoundError:
            return ""


def _objects(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob("*.log") if _OBJECT.fullmatch(path.name))


def _is_whole(path: Path) -> bool:
    return _name_of(path.read_bytes()) == path.name


def _name_of(content: bytes) -> str:
    return f"{hashlib.sha256(content).hexdigest()[:32]}.log"


def _is_readable(line: bytes) -> bool:
    try:
        decode(line)
    except ValueError:
        return False
    return True
