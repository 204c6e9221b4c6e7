"""Holds a job's end until what it wrote to mounted buckets is uploaded. As a command: `node.bucket_flush ROOT`."""

from __future__ import annotations

import contextlib
import glob
import os
import sys
import time
from pathlib import Path

from ..errors import SkyError
from ..waiting import NOTICE_EVERY_SECONDS, Say
from .bucket_mounts import Mount, known
from .layout import Layout
from .stages import read_record

_REFUSED = "failed to upload"


def _is_dirty(note: Path) -> bool:
    """rclone keeps a note on each cached file, and rewrites it in place."""
    return bool(read_record(note).get("Dirty", note.exists()))


def _unsent(mount: Mount) -> list[Path]:
    notes = (Path(folder, name) for folder, _folders, names in os.walk(mount.cache / "vfsMeta") for name in names)
    return list(filter(_is_dirty, notes))


def _still_open(mount: Mount, notes: list[Path]) -> set[Path]:
    """Another job's, or those of a process left in the background. They are uploaded only once closed."""
    names = {note.name for note in notes}
    opened = set()
    for link in glob.glob("/proc/[0-9]*/fd/*"):
        with contextlib.suppress(OSError):
            if os.path.basename(os.readlink(link)) in names and os.stat(link).st_dev == mount.record.get("device"):
                opened.add(os.path.basename(os.readlink(link)))
    return {note for note in notes if note.name in opened}


def _last_refusal(mount: Mount, since: int) -> str | None:
    with mount.log.open("rb") as log:
        log.seek(since)
        lines = log.read().decode(errors="replace").splitlines()
    return next((line.partition(" : ")[2][:400] for line in reversed(lines) if _REFUSED in line), None)


def _await_uploads(mount: Mount, say: Say, patience: float) -> None:
    """A slow upload may take any time. One that the store keeps refusing has `patience` seconds."""
    url, waiting = mount.record["url"], _unsent(mount)
    progress_at = noticed_at = time.monotonic()
    log_size = 0
    while waiting:
        time.sleep(min(0.05 + (time.monotonic() - progress_at) / 5, 2.0))
        left = list(filter(_is_dirty, waiting))
        if any(not note.exists() for note in waiting):  # renamed meanwhile
            left = _unsent(mount)
        if len(left) < len(waiting):
            progress_at, log_size = time.monotonic(), mount.log.stat().st_size
        waiting = sorted(set(left) - _still_open(mount, left)) if left else []
        refusal = _last_refusal(mount, log_size) if time.monotonic() > progress_at + patience else None
        if time.monotonic() > progress_at + patience and waiting and not any(map(read_record, waiting)):
            refusal = refusal or "rclone's notes on them can't be read, as after a full disk."
        if waiting and (refusal or not mount.is_served):
            raise SkyError(
                f"{len(waiting)} file(s) did not reach {url}: {refusal or 'rclone has ended.'} "
                "They stay on this node, and the next launch tries again."
            )
        if waiting and time.monotonic() > noticed_at + NOTICE_EVERY_SECONDS:
            noticed_at = time.monotonic()
            say(f"Waiting for {len(waiting)} file(s) to reach {url}")


def _report_absence(mount: Mount, say: Say) -> None:
    absence = f"{mount.record['url']} is not mounted any more, as after a stop. Run launch to mount it again."
    try:
        untouched = os.stat(mount.path).st_mtime_ns == mount.record["covered"]
    except OSError:
        untouched = False
    if not untouched or _unsent(mount):
        raise SkyError(f"{absence} What was written to {mount.path} did not reach it.")
    say(absence)


def flush(layout: Layout, say: Say, patience: float = 60.0) -> None:
    """One bucket's failure must not cut short the uploads to another."""
    failures = []
    for mount in sorted(known(layout), key=lambda mount: not mount.is_served):
        try:
            if mount.is_served:
                _await_uploads(mount, say, patience)
            elif not mount.record["replaced"]:
                _report_absence(mount, say)
        except SkyError as error:
            failures.append(str(error))
    if failures:
        raise SkyError("\n".join(failures))


def _tell(message: str) -> None:
    sys.stdout.write(message + "\n")
    sys.stdout.flush()


if __name__ == "__main__":
    try:
        flush(Layout(sys.argv[1]), _tell)
    except SkyError as error:
        raise SystemExit(str(error)) from None
