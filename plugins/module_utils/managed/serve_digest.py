"""Tells whether a service's replicas would be the same as before. Files count by what they hold, not by their dates."""

from __future__ import annotations

import hashlib
import os
import stat
from dataclasses import asdict
from typing import Any

from ..errors import InputError
from ..node.stages import digest_of
from ..task.service_model import Probe
from .handing_over import Parcel

_LARGEST_READ = 64 * 2**20  # weights are not read at every run
_BESIDE_THE_TASK = ("max_hours", "log_bucket", "ray_options")


def replica_digest(parcel: Parcel, probe: Probe, port: int) -> str:
    request = parcel.request
    # Its meaning counts, so that a change of `replicas` alone replaces none.
    task_file = request.task_path and os.path.realpath(request.task_path)
    files = [
        [(name, _holding(path)) for name, path in parcel.files_of(source) if path != task_file and not _is_gits(name)]
        for source in parcel.local_sources
    ]
    return digest_of([parcel.digest(files), asdict(probe), port, [request.get(name) for name in _BESIDE_THE_TASK]])


def _is_gits(name: str) -> bool:
    """Even `git status` writes there."""
    return ".git" in name.split("/")


def _holding(path: str) -> list[Any]:
    try:
        found = os.lstat(path)
        if not stat.S_ISREG(found.st_mode):
            return [os.readlink(path)] if stat.S_ISLNK(found.st_mode) else []
        is_program = bool(found.st_mode & stat.S_IXUSR)
        if found.st_size > _LARGEST_READ:
            return [is_program, found.st_size, found.st_mtime_ns]
        with open(path, "rb") as file:
            return [is_program, hashlib.sha256(file.read()).hexdigest()]
    except OSError as error:
        raise InputError(f"can't read {path}: {error.strerror}. Allow that, or list it in .skyignore.") from None
