"""Nodes on this machine: each is a folder with processes of its own and a loopback address."""

from __future__ import annotations

import contextlib
import fcntl
import hashlib
import json
import os
import sys
import time
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from ...cluster.abilities import Resizable, Stoppable
from ...cluster.failures import BadRequestError
from ...cluster.identity import KEY_PATTERN
from ...cluster.model import Access, Address, CommandAccess, Health, Leftover, Lifetime, Machine, Spec
from ...cluster.provider import Provider
from ...cluster.record import Record
from ...node.stages import write_private
from ...parallel import each
from ...plan.offer import Offer, Place
from ...task.model import Resources
from . import hardware
from .about import ABOUT

FORMAT = 1
PLACE = Place("local")
_MOST_NODES = 250
_CURE = (
    "The node counts as running, and the cluster's name, size and lifetime may be missing. "
    "Download what you need, then run down with the cluster's name."
)


class LocalProvider(Provider, Stoppable, Resizable):
    about = ABOUT
    poll_seconds = 0.2

    @property
    def _clusters(self) -> Path:
        return self.context.home / "local"

    def check(self) -> Health:
        problems = () if sys.platform == "linux" else ("Local clusters need Linux.",)
        return Health(f"user {os.getuid()} on {os.uname().nodename}", problems)

    def offers(self, wanted: Resources, num_nodes: int) -> list[Offer]:
        size = (hardware.cpus(), hardware.memory_gib(), hardware.accelerator())
        return [Offer(PLACE, None, *size, use_spot=wanted.use_spot, price=0.0, available_nodes=_MOST_NODES)]

    def machines(self, key: str | None = None, near: Place | None = None) -> list[Machine]:
        found = []
        for path in sorted(self._clusters.glob(f"{key or 'sky-*'}/*.json")):
            with contextlib.suppress(FileNotFoundError):
                if path.stem.isdecimal():
                    found.append(self._machine(path.parent.name, int(path.stem), self._facts(path)))
        return found

    def create(self, spec: Spec, slots: Sequence[int]) -> None:
        if sys.platform != "linux":
            raise BadRequestError("Local clusters need Linux.")
        now = time.time()
        facts = {"format": FORMAT, "record": spec.record.encode(), "state": "running", "created_at": now}
        facts |= {"started_at": now, "expires_at": spec.lifetime.expires_at}
        with self._locked():
            for slot in slots:
                if not self._file(spec.key, slot).exists():
                    write_private(self._file(spec.key, slot), json.dumps(facts))
                    self._root(spec.key, slot).mkdir(mode=0o700, exist_ok=True)

    def start(self, machines: Sequence[Machine], lifetime: Lifetime) -> None:
        self._update(machines, state="running", started_at=time.time(), expires_at=lifetime.expires_at)

    def stop(self, machines: Sequence[Machine]) -> None:
        from ...node import teardown

        each(lambda machine: teardown.halt(self._root(machine.key, machine.slot)), machines)
        self._update(machines, state="stopped", stopped_at=time.time())

    def delete(self, machines: Sequence[Machine]) -> None:
        from ...node import teardown

        each(lambda machine: teardown.erase(self._root(machine.key, machine.slot)), machines)
        with self._locked():
            for machine in machines:
                self._file(machine.key, machine.slot).unlink(missing_ok=True)
                with contextlib.suppress(OSError):  # other nodes are still in it
                    (self._clusters / machine.key).rmdir()

    def change_lifetime(self, machines: Sequence[Machine], lifetime: Lifetime) -> bool:
        self._update(machines, expires_at=lifetime.expires_at)
        return any(machine.expires_at != lifetime.expires_at for machine in machines)

    def rewrite_record(self, machine: Machine, record: Record) -> None:
        self._update([machine], record=record.encode())

    def leftovers(self, key: str | None = None, near: Place | None = None) -> list[Leftover]:
        folders = [path for path in self._clusters.glob(key or "sky-*") if KEY_PATTERN.fullmatch(path.name)]
        empty = [path for path in folders if not any(path.glob("*.json"))]
        return [Leftover(path.name, "folder", str(path), PLACE, path.stat().st_mtime) for path in empty]

    def remove_leftovers(self, key: str, near: Place | None = None) -> bool:
        from ...node import teardown

        folders = [Path(item.name) for item in self.leftovers(key)]
        for folder in folders:
            for root in [*folder.glob("node-*"), folder]:
                teardown.erase(root)
        return bool(folders)

    def access(self, machine: Machine, host: int = 0) -> Access:
        variables = {"ansible_connection": "local", "ansible_python_interpreter": sys.executable}
        return CommandAccess((), variables, str(self._root(machine.key, machine.slot)))

    def node_settings(self, machine: Machine) -> dict[str, Any]:
        return {}

    def _file(self, key: str, slot: int | None) -> Path:
        return self._clusters / key / f"{slot}.json"

    def _root(self, key: str, slot: int | None) -> Path:
        return self._clusters / key / f"node-{slot}"

    def _facts(self, path: Path) -> dict[str, Any]:
        """A node whose record is damaged may still run jobs. As "failed", launch and reap would erase it."""
        with contextlib.suppress(ValueError):
            match facts := json.loads(path.read_bytes()):
                case {"record": str(), "state": "running" | "stopped"}:
                    return dict(facts)
        if path not in self._damaged:
            self._damaged.add(path)
            self.context.say(f"{path} is damaged. {_CURE}")
        return {"format": FORMAT, "record": "", "state": "running"}

    @cached_property
    def _damaged(self) -> set[Path]:
        return set()

    def _machine(self, key: str, slot: int, facts: dict[str, Any]) -> Machine:
        # An address for each node lets ranks, and clusters side by side, listen on the same port.
        network = hashlib.sha256(os.fsencode(self._clusters / key)).digest()
        address = Address(f"127.{network[0] % 250 + 2}.{network[1]}.{slot + 1}")
        times: dict[str, Any] = {
            name: facts.get(name) for name in ("created_at", "started_at", "stopped_at", "expires_at")
        }
        record = Record.decode(facts["record"])
        return Machine(f"{key}-{slot}", key, slot, facts["state"], PLACE, (address,), record, **times)

    def _update(self, machines: Sequence[Machine], **facts: Any) -> None:
        with self._locked():
            for path in (self._file(machine.key, machine.slot) for machine in machines):
                if path.exists():
                    write_private(path, json.dumps(self._facts(path) | facts))

    @contextlib.contextmanager
    def _locked(self) -> Iterator[None]:
        self._clusters.mkdir(mode=0o700, parents=True, exist_ok=True)
        handle = os.open(self._clusters, os.O_RDONLY)
        try:
            fcntl.flock(handle, fcntl.LOCK_EX)
            yield
        finally:
            os.close(handle)


PROVIDER = LocalProvider
