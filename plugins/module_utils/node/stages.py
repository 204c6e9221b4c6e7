"""A stage is done when the digest of its inputs is on the node, and that is written only after it succeeded."""

from __future__ import annotations

import contextlib
import errno
import hashlib
import json
import os
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .layout import Layout

RECORD_FORMAT = 1


@dataclass(frozen=True)
class Outcome:
    changed: bool
    notes: tuple[str, ...] = ()  # warnings for the user


def digest_of(inputs: Any) -> str:
    return hashlib.sha256(json.dumps(inputs, sort_keys=True).encode()).hexdigest()[:24]


def replace_file(path: Path, content: bytes, mode: int = 0o600, flush: bool = True) -> None:
    """A kill, a full disk or a power cut leaves the old file or the new one; without `flush`, perhaps an empty one."""
    try:
        handle, draft = tempfile.mkstemp(dir=path.parent, prefix=".")
        try:
            with os.fdopen(handle, "wb") as file:
                os.fchmod(handle, mode)
                file.write(content)
                file.flush()
                if flush:
                    os.fsync(handle)
            os.replace(draft, path)
        except BaseException:
            with contextlib.suppress(OSError):
                os.unlink(draft)
            raise
        if flush:
            flush_folder(path.parent)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None


def flush_folder(folder: Path) -> None:
    """Make a new, renamed or removed entry last."""
    handle = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(handle)
    except OSError as error:
        if error.errno not in (errno.EINVAL, errno.ENOTSUP):  # some network file systems can't
            raise
    finally:
        os.close(handle)


def write_private(path: Path, text: str, flush: bool = True) -> None:
    """Replace a file in one step, readable by its owner alone."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    replace_file(path, text.encode(), flush=flush)


def read_record(path: Path) -> dict[str, Any]:
    """A JSON file of ours. One that is missing or was cut short by a power cut is empty."""
    try:
        return dict(json.loads(path.read_text(encoding="utf-8")))
    except (OSError, ValueError, TypeError):
        return {}


def write_record(path: Path, record: dict[str, Any]) -> None:
    write_private(path, json.dumps({"format": RECORD_FORMAT, **record}))


def finished(layout: Layout) -> dict[str, str]:
    return {path.name: path.read_text(errors="replace") for path in layout.stages.glob("[!.]*")}


def is_done(layout: Layout, stage: str, digest: str) -> bool:
    return finished(layout).get(stage) == digest


def forget(layout: Layout, stage: str) -> None:
    """Call before a stage starts, so that half of a new run is not taken for the whole of an old one."""
    (layout.stages / stage).unlink(missing_ok=True)


def mark_done(layout: Layout, stage: str, digest: str) -> None:
    """Not flushed: the mark must not reach the disk ahead of what it vouches for, and a lost one only costs time."""
    write_private(layout.stages / stage, digest, flush=False)
