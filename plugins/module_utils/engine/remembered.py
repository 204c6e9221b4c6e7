"""What this controller knows of its clusters besides their place: whose they are, and which are half built."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from ..cluster.identity import ClusterId
from ..node.stages import read_record, write_record
from .cache import ClusterCache
from .environment import Environment

_IDENTITY, _LOGIN, _PORTS = "identity.json", "login.json", "ports.json"


@dataclass(frozen=True)
class Remembered:
    key: str
    name: str  # the key, if the name was never written down
    cache: ClusterCache


def keep_identity(cache: ClusterCache, cluster: ClusterId, made_from: str | None = None) -> None:
    """`made_from` is the task's folder, given by the launch that created the cluster."""
    if made_from or not (cache.folder / _IDENTITY).exists():
        write_record(cache.folder / _IDENTITY, {"owner": cluster.owner, "name": cluster.name, "folder": made_from})


def folder_of(cache: ClusterCache) -> str | None:
    return read_record(cache.folder / _IDENTITY).get("folder")


def note_login(cache: ClusterCache) -> None:
    if not (cache.folder / _LOGIN).exists():
        write_record(cache.folder / _LOGIN, {})


def has_logged_in(cache: ClusterCache) -> bool:
    """Earlier versions left only the cluster's SSH settings."""
    return (cache.folder / _LOGIN).exists() or cache.ssh_config.exists()


def keep_ports(cache: ClusterCache, ports: Iterable[str], only_those: bool) -> None:
    before = ports_of(cache)
    if (now := sorted({*ports, *([] if only_those else before)})) != before:
        write_record(cache.folder / _PORTS, {"ports": now})


def ports_of(cache: ClusterCache) -> list[str]:
    return read_record(cache.folder / _PORTS).get("ports", [])


def clusters(home: Path) -> list[Remembered]:
    """Those that have a place."""
    found = []
    for key in sorted(folder.name for folder in (home / "clusters").glob("sky-*")):
        if (cache := ClusterCache(home, key)).place:
            found.append(Remembered(key, read_record(cache.folder / _IDENTITY).get("name") or key, cache))
    return found


def _unfinished(home: Path, key: str) -> Path:
    """Not in the cluster's cache, which failover erases between places."""
    return home / "unfinished" / key


def begin_building(home: Path, key: str) -> None:
    write_record(_unfinished(home, key), {})


@contextlib.contextmanager
def building(env: Environment, is_needed: bool) -> Iterator[None]:
    """Machines that a launch makes or starts in this block are half built until its job's step begins."""
    if env.check_mode or not is_needed:
        yield
        return
    begin_building(env.home, env.key)
    try:
        yield
    finally:
        if env.cache.place is None:
            end_building(env.home, env.key)


def end_building(home: Path, key: str) -> None:
    _unfinished(home, key).unlink(missing_ok=True)


def is_half_built(home: Path, key: str) -> bool:
    """A provider says only that the machines run."""
    return _unfinished(home, key).exists()
