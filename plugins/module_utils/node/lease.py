"""A service's replica is never idle, so it lives on a lease from its controller. Without one, nothing lapses."""

from __future__ import annotations

import os
import time
from pathlib import Path

from .layout import Layout


def _file(layout: Layout) -> Path:
    return layout.root / "lease"


def renew(layout: Layout, seconds: float) -> None:
    """An empty file, dated to the lease's end, so that a full disk does not cost a replica its life."""
    until, draft = time.time() + seconds, layout.root / ".lease"
    path = _file(layout) if _file(layout).exists() else draft  # a new file's own date would be a lapsed lease
    os.close(os.open(path, os.O_WRONLY | os.O_CREAT, 0o600))
    os.utime(path, (until, until))
    if path == draft:
        draft.replace(_file(layout))


def has_lapsed(layout: Layout) -> bool:
    try:
        return _file(layout).stat().st_mtime <= time.time()
    except FileNotFoundError:
        return False
