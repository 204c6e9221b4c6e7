"""Which Ansible inventory a cluster's hosts came from, so that the command need not be told again."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ..node.stages import read_record, write_record
from ..providers import registry
from . import remembered
from .cache import ClusterCache
from .environment import Environment
from .model import Cluster

_FILE = "inventory.json"


@dataclass(frozen=True)
class Origin:
    folder: str  # where Ansible ran, which decides its ansible.cfg and what relative paths mean
    sources: tuple[str, ...]  # as after -i; none for Ansible's default


def here(sources: Sequence[str]) -> Origin:
    return Origin(os.getcwd(), tuple(os.path.abspath(each) if os.path.exists(each) else each for each in sources))


def remember(env: Environment, origin: Origin, reported: Sequence[object]) -> None:
    """If the operations that have `reported` found the cluster on the user's own hosts."""
    found = [each for each in reported if isinstance(each, Cluster) and each.machines and each.id.key == env.key]
    if env.check_mode or not found or (provider := found[-1].place.provider) == "local":
        return
    if registry.about(provider).capabilities.own_machines and env.cache.place and _stored(env.cache) != origin:
        write_record(env.cache.folder / _FILE, {"format": 1, "folder": origin.folder, "sources": origin.sources})


def of_cluster(cache: ClusterCache) -> Origin | None:
    """None too where a file has gone since."""
    origin = _stored(cache)
    paths = [origin.folder, *filter(os.path.isabs, origin.sources)] if origin else []
    return origin if all(map(os.path.exists, paths)) else None


def of_all(home: Path) -> list[Origin]:
    return list(dict.fromkeys(filter(None, (of_cluster(each.cache) for each in remembered.clusters(home)))))


def _stored(cache: ClusterCache) -> Origin | None:
    match read_record(cache.folder / _FILE):
        case {"format": 1, "folder": str(folder), "sources": list(sources)}:
            return Origin(folder, tuple(map(str, sources)))
    return None
