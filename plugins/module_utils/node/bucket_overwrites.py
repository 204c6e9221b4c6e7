"""Finds the files that a job wrote and that a bucket's copy is about to overwrite."""

from __future__ import annotations

import contextlib
import os
import time
from pathlib import Path
from typing import Iterator

from .keepsakes import Keepsakes
from .layout import Layout
from .rclone import Rclone
from .stages import digest_of, read_record, write_record


def _files(place: Path) -> Iterator[tuple[str, os.stat_result]]:
    """A single file is named ""."""
    below = (os.path.join(folder, name) for folder, _folders, names in os.walk(place) for name in names)
    for path in [str(place)] if place.is_file() else below:
        with contextlib.suppress(FileNotFoundError):
            yield path[len(str(place)) + 1 :], os.lstat(path)


@contextlib.contextmanager
def guarded(layout: Layout, rclone: Rclone, place: Path, keepsakes: Keepsakes) -> Iterator[None]:
    """Around a copy to `place`. What has changed there since the last copy ended is a job's."""
    record = layout.root / "bucket-copies" / digest_of(str(place))
    known = read_record(record)
    copied_at, earlier = record.stat().st_mtime_ns if known else 0, set(known.get("written", ()))
    written = {name: facts for name, facts in _files(place) if name in earlier or facts.st_ctime_ns > copied_at}
    for key, size, uploaded in rclone.objects() if written else ():
        name = "" if "" in written else key
        facts = written.pop(name, None)
        if facts and (facts.st_size, time.strftime("%Y-%m-%d %H:%M:%S", time.gmtime(facts.st_mtime))) != (
            size,
            uploaded,
        ):
            # Older versions of rclone write into the file.
            keepsakes.make_way(str(place / name), in_place=True)
    try:
        yield
    finally:
        write_record(record, {"written": sorted(written)})
