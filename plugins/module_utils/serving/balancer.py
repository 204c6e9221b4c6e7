"""Keeps a service's HAProxy in step with its replicas. HAProxy holds the state, so any controller can carry on."""

from __future__ import annotations

import contextlib
import os
import shutil
import socket
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..errors import SkyError
from ..node.stages import write_private
from . import haproxy_config as config
from .front import Front, digest_of, read_tls
from .haproxy import Haproxy, find_haproxy, has_lua
from .haproxy_config import Address

__all__ = ["Backend", "Balancer", "Front", "Traffic", "digest_of", "find_haproxy", "read_tls"]

LARGEST_LOG_BYTES = 32 * 2**20
_FULL_WEIGHT = 100

Row = Mapping[str, str]


@dataclass(frozen=True)
class Backend:
    """A replica. One that takes no traffic still finishes the requests that it has."""

    id: int
    host: str
    port: int
    takes_traffic: bool = True
    capacity: float = 1.0  # its share of the requests, relative to the others'


@dataclass(frozen=True)
class Traffic:
    new_requests: int  # admitted since the last `sync`
    waiting: int  # for a replica
    in_flight: Mapping[int, int]  # by replica
    down: frozenset[int]  # replicas that accept no connection


class Balancer:
    """For one thread."""

    def __init__(self, folder: Path) -> None:
        self._haproxy = Haproxy(folder)
        self.log = self._haproxy.log
        self._addresses: dict[tuple[str, int], Address] = {}
        self._counted: tuple[str, int] | None = None  # a worker, and its total when last asked
        self._new_requests = 0

    def sync(self, front: Front, backends: Sequence[Backend]) -> Traffic:
        """Starts HAProxy, or adopts the one that runs. A replica that is not listed loses its requests."""
        try:
            return self._sync(front, backends)
        except OSError as error:
            raise SkyError(f"The load balancer could not be updated: {error}. Its log is {self.log}.") from error

    def stop(self) -> None:
        self._haproxy.stop()
        for name in (config.PEM, config.CONFIG):
            (self._haproxy.folder / name).unlink(missing_ok=True)

    def _sync(self, front: Front, backends: Sequence[Backend]) -> Traffic:
        addresses = self._resolve(backends)
        weights = _weights(backends, addresses)
        self._haproxy.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        info = self._haproxy.ensure_running(lambda: self._configure(front, weights))
        # Before any reload, so that the replicas are followed even if that fails.
        rows, is_complete = self._converge(info["Pid"], weights)
        if not is_complete or info.get("description") != config.fingerprint(front):
            self._configure(front, weights)
            self._haproxy.reload()
            rows, is_complete = self._converge(self._haproxy.info().get("Pid", ""), weights)
        self._rotate_log()
        total, used = rows.pop("BACKEND"), _in_use(rows)
        in_flight = Counter({address: int(row["scur"]) for address, row in used.items()})
        waiting = max(0, int(total["scur"]) - in_flight.total())
        in_flight += self._haproxy.left_with_old_workers()
        dead = {address for address, row in used.items() if row["status"].startswith("DOWN")}
        down = [each for each in backends if each.id not in addresses or addresses[each.id] in dead]
        for each in down:  # its name may lead elsewhere by now
            self._addresses.pop((each.host, each.port), None)
        new_requests, self._new_requests = self._new_requests, 0
        by_id = {each.id: in_flight[addresses[each.id]] if each.id in addresses else 0 for each in backends}
        return Traffic(new_requests, waiting, by_id, frozenset(each.id for each in down))

    def _resolve(self, backends: Sequence[Backend]) -> dict[int, Address]:
        """The runtime API takes no names."""
        known, self._addresses = self._addresses, {}
        for host, port in {(each.host, each.port) for each in backends}:
            with contextlib.suppress(OSError, UnicodeError):
                self._addresses[host, port] = known.get((host, port)) or _look_up(host, port)
        return {each.id: found for each in backends if (found := self._addresses.get((each.host, each.port)))}

    def _configure(self, front: Front, weights: Mapping[Address, int]) -> None:
        folder = self._haproxy.folder
        if front.tls_pem:
            write_private(folder / config.PEM, front.tls_pem)
        else:
            (folder / config.PEM).unlink(missing_ok=True)
        write_private(folder / config.HOLD, config.hold_script(front))
        write_private(folder / config.CONFIG, config.render(front, weights, config.slots_for(len(weights)), has_lua()))

    def _converge(self, worker: str, weights: Mapping[Address, int]) -> tuple[dict[str, dict[str, str]], bool]:
        """Returns the statistics after the changes, and whether there were slots enough."""
        rows = self._haproxy.statistics()
        commands, is_complete = _changes(rows, weights)
        if commands:
            replies = [self._haproxy.ask(command).strip() for command in commands]
            rows = self._haproxy.statistics()
            if is_complete and _changes(rows, weights)[0]:
                raise SkyError(f"The load balancer did not take a change of replicas: {' '.join(replies)}")
        total = int(rows["BACKEND"]["stot"])
        if self._counted:
            self._new_requests += max(0, total - self._counted[1]) if self._counted[0] == worker else total
        self._counted = (worker, total)
        return rows, is_complete

    def _rotate_log(self) -> None:
        """HAProxy keeps the file open, so it is emptied in place."""
        with contextlib.suppress(OSError):
            if self.log.stat().st_size > LARGEST_LOG_BYTES:
                with contextlib.suppress(OSError):  # on a full disk, the room matters more
                    shutil.copyfile(self.log, f"{self.log}.1")
                os.truncate(self.log, 0)


def _look_up(host: str, port: int) -> Address:
    answers = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
    # Most servers listen on IPv4 alone.
    return Address(min((family != socket.AF_INET, str(place[0])) for family, *_kind, place in answers)[1], port)


def _weights(backends: Sequence[Backend], addresses: Mapping[int, Address]) -> dict[Address, int]:
    """A weight of 0 drains."""
    largest = max((each.capacity for each in backends), default=1.0)
    weights: dict[Address, int] = {}
    for each in backends:
        if address := addresses.get(each.id):
            weight = max(1, round(_FULL_WEIGHT * each.capacity / largest)) if each.takes_traffic else 0
            weights[address] = max(weight, weights.get(address, 0))
    return weights


def _in_use(rows: Mapping[str, Row]) -> dict[Address, Row]:
    used = {}
    for name, row in rows.items():
        if name != "BACKEND" and not row["status"].startswith("MAINT"):
            ip, _colon, port = row["addr"].rpartition(":")
            used[Address(ip.strip("[]"), int(port))] = row
    return used


def _changes(rows: Mapping[str, Row], weights: Mapping[Address, int]) -> tuple[list[str], bool]:
    """What brings traffic comes before what takes it away, so that there is no moment with no replica."""
    used = _in_use(rows)
    free = [row for row in rows.values() if row["status"].startswith("MAINT")]
    free.sort(key=lambda row: int(row["lastchg"]))
    first: list[str] = []
    last: list[str] = []
    is_complete = True
    for address, weight in weights.items():
        if address in used:
            if int(used[address]["uweight"]) != weight:
                (first if weight else last).append(_set(used[address], f"weight {weight}"))
        elif weight and free:
            place = f"addr {address.ip} port {address.port}"
            first.append(_set(free.pop(), place, f"weight {weight}", "state ready", "health up"))
        elif weight:
            is_complete = False
    for address, row in used.items():
        if address not in weights:
            last.append(f"{_set(row, 'state maint')}; shutdown sessions server {config.BACKEND}/{row['svname']}")
    return first + last, is_complete


def _set(row: Row, *settings: str) -> str:
    return "; ".join(f"set server {config.BACKEND}/{row['svname']} {setting}" for setting in settings)
