"""The user's own hosts. Ansible reads them, and its answer is kept for as long as its files are unchanged."""

from __future__ import annotations

import json
import os
import re
import subprocess
import sys
import threading
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from ansible_collections.skylaunch.cluster.plugins.module_utils.engine import inventories
from ansible_collections.skylaunch.cluster.plugins.module_utils.engine.cache import ClusterCache
from ansible_collections.skylaunch.cluster.plugins.module_utils.engine.environment import Inventory
from ansible_collections.skylaunch.cluster.plugins.module_utils.engine.inventories import Origin
from ansible_collections.skylaunch.cluster.plugins.module_utils.engine.request import Request
from ansible_collections.skylaunch.cluster.plugins.module_utils.errors import InputError
from ansible_collections.skylaunch.cluster.plugins.module_utils.masking import Masker
from ansible_collections.skylaunch.cluster.plugins.module_utils.node.stages import digest_of, read_record, write_record
from ansible_collections.skylaunch.cluster.plugins.module_utils.version import VERSION

_PASSWORDS = re.compile(r"ansible_\w*pass")
_SHORTEST_MASKED = 8  # a password such as `ubuntu` would blank out the user's name in every message
# What can give another answer from the same files, or hold a secret.
_MAY_VARY = re.compile(rb"lookup|query|\bq\(|now\(|random|plugin[\"']?\s*:|\$ANSIBLE_VAULT")
_MOST_FILES = 2000
_PATIENCE_SECONDS = 600


class Inventories:
    def __init__(self, given: Sequence[str], masker: Masker) -> None:
        self.given = given
        self.in_use: dict[str, Origin] = {}  # by cluster
        self._masker = masker
        self._answers: dict[Origin, dict[str, Any]] = {}
        self._turn = threading.Lock()

    def for_request(self, request: Request) -> Inventory:
        """Nothing is read until a provider asks for a group."""
        origins = self._origins(request)
        if len(origins) == 1:
            self.in_use[request.cluster.key] = origins[0]

        def hosts(group: str) -> Mapping[str, Mapping[str, Any]]:
            found: dict[str, Mapping[str, Any]] = {}
            for answer in (self._read(origin, request.home) for origin in origins):
                for name in answer["groups"].get(group, ()):
                    if name in answer["failures"]:
                        raise InputError(answer["failures"][name])
                    found.setdefault(name, answer["hosts"][name])
            return found

        return hosts

    def _origins(self, request: Request) -> list[Origin]:
        for source in self.given:
            if "," not in source and not os.path.exists(source):
                raise InputError(f"There is no inventory {source}. Give an Ansible inventory's file or folder.")
        if self.given:
            return [inventories.here(self.given)]
        if request.names_a_cluster and (own := inventories.of_cluster(ClusterCache(request.home, request.cluster.key))):
            return [own]
        if {"inventory", "slurm"} & {*request.named_providers, *request.get("providers", ())}:
            return [inventories.here(())]
        is_about_all = not (request.names_a_cluster or "run" in request.values)
        return inventories.of_all(request.home) if is_about_all else []

    def _read(self, origin: Origin, home: Path) -> dict[str, Any]:
        with self._turn:
            if origin not in self._answers:
                self._answers[origin] = answer = _kept_or_asked(origin, home)
                self._masker.add(each for each in _passwords(answer) if len(each) >= _SHORTEST_MASKED)
            return self._answers[origin]


def _passwords(answer: Mapping[str, Any]) -> list[str]:
    return [str(host[key]) for host in answer["hosts"].values() for key in host if _PASSWORDS.match(key)]


def _kept_or_asked(origin: Origin, home: Path) -> dict[str, Any]:
    file = home / "inventories" / f"{digest_of([origin.folder, origin.sources])[:20]}.json"
    kept = read_record(file)
    if kept.get("format") == 1 and kept.get("stamp") == _stamp(origin, kept.get("sources", ())):
        return kept
    before = _stamp(origin, origin.sources or kept.get("sources", ()))
    answer = _ask_ansible(origin)
    stamp, files = _stamp(origin, answer["sources"]), list(_files(answer["sources"]))
    is_steady = (stamp == before or not origin.sources) and len(files) < _MOST_FILES and not any(map(_may_vary, files))
    if is_steady and not answer["failures"] and not _passwords(answer):
        write_record(file, {**answer, "format": 1, "stamp": stamp})
    else:
        file.unlink(missing_ok=True)
    return answer


def _ask_ansible(origin: Origin) -> dict[str, Any]:
    command = [sys.executable, "-P", str(Path(__file__).with_name("read_inventory.py")), *origin.sources]
    env = {**os.environ, "ANSIBLE_INVENTORY_ANY_UNPARSED_IS_FAILED": "true"} if origin.sources else None
    named = ", ".join(origin.sources) or "of ansible.cfg"
    try:
        done = subprocess.run(
            command, cwd=origin.folder, env=env, stdin=subprocess.DEVNULL, capture_output=True, check=False,
            timeout=_PATIENCE_SECONDS,
        )  # fmt: skip
    except subprocess.TimeoutExpired:
        raise InputError(f"Ansible did not read the inventory {named} within {_PATIENCE_SECONDS} s.") from None
    if done.returncode:
        said = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise InputError(f"Ansible can't read the inventory {named}: {said} `ansible-inventory --list` says more.")
    return json.loads(done.stdout.splitlines()[-1])


def _files(sources: Sequence[str]) -> Iterator[str]:
    for source in filter(os.path.isabs, sources):
        beside = [os.path.join(os.path.dirname(source), name) for name in ("group_vars", "host_vars")]
        yield source
        for folder in [source] if os.path.isdir(source) else beside:
            for parent, _folders, names in os.walk(folder, followlinks=True):
                yield from (os.path.join(parent, name) for name in sorted(names))


def _may_vary(path: str) -> bool:
    try:
        return os.path.isfile(path) and (os.access(path, os.X_OK) or bool(_MAY_VARY.search(Path(path).read_bytes())))
    except OSError:
        return True


def _stamp(origin: Origin, sources: Sequence[str]) -> str:
    """Of all that Ansible's answer depends on."""
    settings = {name: value for name, value in os.environ.items() if name.startswith("ANSIBLE_")}
    named = settings.get("ANSIBLE_CONFIG", "")
    configs = [named, f"{named}/ansible.cfg", "ansible.cfg", "~/.ansible.cfg", "/etc/ansible/ansible.cfg"]
    paths = [*(os.path.join(origin.folder, os.path.expanduser(path)) for path in configs), *_files(sources)]
    seen = [(path, os.stat(path).st_ctime_ns, os.stat(path).st_size) for path in paths if os.path.isfile(path)]
    return digest_of([VERSION, sorted(settings.items()), seen])
