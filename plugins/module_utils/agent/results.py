"""Lists and sends the files that a controller downloads."""

from __future__ import annotations

import contextlib
import glob
import os
import stat
from pathlib import Path
from typing import Any, Iterator

from ..node import places, views
from ..node.layout import Layout
from .reply import Reply

_PIECE = 2**20


def _base_and_rest(layout: Layout, wanted: str) -> tuple[Path, str]:
    """The folder that names start from, and the path below it."""
    path = views.normal(wanted)
    if path.startswith("~"):
        start = "~" if wanted.startswith("~") or not f"{path}/".startswith("~/sky_workdir/") else "~/sky_workdir"
        return places.find(layout, start), path[len(start) + 1 :]
    is_mount = any(f"{path}/".startswith(f"{known}/") for known in views.recorded(layout))
    real = str(places.find(layout, path)) if is_mount else path
    return (Path(real[: -len(path)] or "/"), path[1:]) if real.endswith(path) else (Path("/"), real[1:])


def _below(top: str) -> Iterator[str]:
    yield top
    for folder, folders, files in os.walk(top):
        yield from (os.path.join(folder, name) for name in (*folders, *files))


def listing(layout: Layout, reply: Reply, paths: list[str]) -> list[dict[str, Any]]:
    """For each path or pattern, its matches and all that is in them. A link to a file counts as that file."""
    answers = []
    for wanted in paths:
        base, rest = _base_and_rest(layout, wanted)
        is_literal = os.path.exists(base / rest)
        tops = (
            [str(base / rest)] if is_literal else sorted(glob.glob(f"{glob.escape(str(base))}/{rest}", recursive=True))
        )
        entries, skipped = [], []
        for top in tops:
            for path in _below(top):
                name, found = os.path.relpath(path, base), None
                with contextlib.suppress(OSError):
                    found = os.stat(path)
                if found and stat.S_ISREG(found.st_mode) and os.access(path, os.R_OK):
                    entries.append([name, path, found.st_mode & 0o777, found.st_size, found.st_mtime_ns])
                elif (
                    found
                    and stat.S_ISDIR(found.st_mode)
                    and (path == top or not os.path.islink(path))
                    and os.access(path, os.R_OK)
                ):
                    entries.append([name])
                else:
                    skipped.append(name)
        answers.append({"tops": [os.path.relpath(top, base) for top in tops], "entries": entries, "skipped": skipped})
    return answers


def logs(layout: Layout, reply: Reply, folder: str) -> list[list[Any]]:
    found = {path: path.stat() for path in sorted(Path(folder).expanduser().glob("*.log"))}
    return [[path.name, str(path), 0o600, facts.st_size, facts.st_mtime_ns] for path, facts in found.items()]


def send(layout: Layout, reply: Reply, files: list[str]) -> None:
    """An empty piece ends each file. One that has gone, or was cut short while it was read, gets none."""
    for number, path in enumerate(files):
        with contextlib.suppress(FileNotFoundError), open(path, "rb") as file:
            size = os.fstat(file.fileno()).st_size  # it may be another file than was listed, and may go on growing
            while file.tell() < size and not reply.is_unheard():
                piece = file.read(min(_PIECE, size - file.tell()))
                if not piece:
                    break
                reply.send(piece, offset=number)
            if file.tell() == size:
                reply.send(offset=number)
