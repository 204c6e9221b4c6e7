"""Compares a folder on a node with the list of what the controller has."""

from __future__ import annotations

import base64
import json
import os
import stat
import zlib
from pathlib import Path
from typing import Any, Dict, List

# By relative path: [mode, size, nanoseconds] for a file, [mode, target] for a link, [mode] for a folder.
Entries = Dict[str, List[Any]]
_SECOND = 10**9


def entry_of(path: str) -> list[Any] | None:
    """None for what is missing, and for sockets, pipes and devices."""
    try:
        found = os.lstat(path)
        if stat.S_ISREG(found.st_mode):
            return [stat.S_IFREG | found.st_mode & 0o777, found.st_size, found.st_mtime_ns]
        if stat.S_ISLNK(found.st_mode):
            return [stat.S_IFLNK, os.readlink(path)]
    except (FileNotFoundError, NotADirectoryError):
        return None
    return [stat.S_IFDIR] if stat.S_ISDIR(found.st_mode) else None


def pack(entries: Entries) -> str:
    return base64.b64encode(zlib.compress(json.dumps(entries).encode(), 1)).decode()


def same(wanted: list[Any], found: list[Any] | None) -> bool:
    # Some file systems, and rsync before 3.1, keep whole seconds only.
    return wanted == found or (len(wanted) == 3 and [*wanted[:2], wanted[2] - wanted[2] % _SECOND] == found)


def differing(folder: Path, entries: Entries) -> list[str]:
    stale = []
    absent: set[str] = set()  # a link in a folder's place may lead to files of the same names
    for path, wanted in entries.items():
        if (absent and path.rpartition("/")[0] in absent) or not same(wanted, entry_of(f"{folder}/{path}")):
            stale.append(path)
            if stat.S_ISDIR(wanted[0]):
                absent.add(path)
    return stale


def unpack(packed: str) -> Entries:
    return dict(json.loads(zlib.decompress(base64.b64decode(packed))))


def is_by_product(path: str) -> bool:
    """Python and git rewrite these when they merely read."""
    return "/__pycache__/" in f"/{path}/" or f"/{path}".endswith(("/.git/index", "/.git/FETCH_HEAD"))
