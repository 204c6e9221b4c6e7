"""Which buckets we made. rclone can't label a bucket, so an object in it says so, and which clusters were given it.

A temporary bucket's object holds its cluster's key: see temporary_buckets.py. A lasting one's holds JSON, in `FORMAT`.
"""

from __future__ import annotations

import contextlib
import json
import time
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from ...cluster.identity import KEY_PATTERN
from ...errors import SkyError
from ...node import stores
from ...node.rclone import MARK_FILE, NoBucketError, Rclone
from ...node.stages import digest_of, read_record, write_record
from ...node.stores import Access

FORMAT = 1
_MOST_CLUSTERS = 200


@dataclass(frozen=True)
class Mark:
    bucket: str  # so that a copy in another bucket proves nothing
    owner: str | None = None  # None for a temporary bucket, whose cluster's key tells it
    created_at: float | None = None
    used_at: float | None = None
    clusters: Mapping[str, str] = field(default_factory=dict)  # the provider of each, by key; the latest is last


def _target(client: Rclone) -> str:
    return replace(client.location, path=MARK_FILE).for_rclone()


def read(client: Rclone) -> Mark | None:
    """None for a bucket that is not ours, or not there."""
    with contextlib.suppress(NoBucketError, ValueError, KeyError, TypeError):
        text, name = client.ask("cat", _target(client)), client.location.bucket
        if KEY_PATTERN.fullmatch(text):
            return Mark(name, clusters={text: ""})
        stored = json.loads(text)
        if stored["format"] > FORMAT:
            raise SkyError(f"{client.location.url} was marked by a newer Skylaunch. Upgrade this one.")
        if stored["bucket"] == name:
            times = (float(stored[key]) for key in ("created_at", "used_at"))
            return Mark(name, str(stored["owner"]), next(times), next(times), dict(stored["clusters"]))
    return None


def _write(client: Rclone, mark: Mark) -> None:
    client.ask("rcat", _target(client), json.dumps({"format": FORMAT, **asdict(mark)}).encode())


def mark_new(client: Rclone, owner: str, key: str, provider: str) -> None:
    now = int(time.time())
    _write(client, Mark(client.location.bucket, owner, now, now, {key: provider}))


def note_use(client: Rclone, key: str, provider: str) -> None:
    """In a lasting bucket of ours. Credentials that may only read stop no launch."""
    with contextlib.suppress(SkyError):
        mark = read(client)
        if mark and mark.owner and mark.clusters.get(key) != provider:
            clusters = [*(pair for pair in mark.clusters.items() if pair[0] != key), (key, provider)]
            _write(client, replace(mark, used_at=int(time.time()), clusters=dict(clusters[-_MOST_CLUSTERS:])))


def address_of(access: Access, environ: Mapping[str, str]) -> Access:
    """Where the whole bucket is, without any credential."""
    return Access(replace(access.location, path=""), stores.address(access.location.store, access.variables(environ)))


def _note_of(home: Path, address: Access) -> Path:
    endpoint = stores.endpoint(address.location.store, address.given)
    return home / "buckets" / "made" / f"{digest_of([address.location.url, endpoint])}.json"


def remember(home: Path, address: Access) -> None:
    """A cache, for stores whose address only a task gave."""
    write_record(_note_of(home, address), {"buckets": [asdict(address)]})


def forget(home: Path, address: Access) -> None:
    _note_of(home, address).unlink(missing_ok=True)


def is_remembered(home: Path, address: Access) -> bool:
    return _note_of(home, address).exists()


def remembered(home: Path) -> list[Access]:
    """The temporary ones too."""
    found = []
    for path in sorted(home.glob("buckets/**/*.json")):
        with contextlib.suppress(KeyError, TypeError):
            found += [Access.from_json(entry) for entry in read_record(path).get("buckets", ())]
    return found
