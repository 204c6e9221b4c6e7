"""A service's folder on the jobs controller: its logs, its certificate, and its balancer's own folder."""

from __future__ import annotations

import contextlib
import os
import socket
import time
from collections.abc import Iterable
from pathlib import Path

from ..cluster.identity import short_hash, slug
from ..node.stages import read_record, write_record
from .disk import Disk

CONTROLLER, BALANCER = "controller", "balancer"
_LARGEST_LOG = 8 * 2**20  # then it begins anew, and the part before is kept beside it
_KEPT_LOGS = 20  # of replicas that are gone


def free_port(candidates: Iterable[int]) -> int | None:
    for port in candidates:
        with socket.socket() as trial, contextlib.suppress(OSError):
            trial.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            trial.bind(("", port))
            return port
    return None


def claimed_ports(controller_folder: Path) -> list[int]:
    """Those of the endpoints."""
    records = map(read_record, controller_folder.glob("services/*/port.json"))
    return sorted(record["port"] for record in records if record)


class ServiceFiles:
    def __init__(self, controller_folder: Path, name: str) -> None:
        self.folder = controller_folder / "services" / f"{slug(name, 20)}-{short_hash(name, 8)}"
        self.balancer = self.folder / BALANCER
        self._disk = Disk(controller_folder)

    @property
    def port(self) -> int | None:
        return read_record(self.folder / "port.json").get("port")

    def claim_port(self, port: int) -> None:
        write_record(self.folder / "port.json", {"port": port})

    def certificate(self, digest: str) -> Path:
        return self.folder / f"tls-{digest}.pem"

    def drop_certificates(self, but: str | None) -> None:
        for path in self.folder.glob("tls-*.pem"):
            if path != self.certificate(but or ""):
                path.unlink()

    def log(self, part: int | str) -> Path:
        """`part` is a replica's number, or `CONTROLLER`."""
        return self.folder / f"{part}.log"

    def logged_replicas(self) -> list[int]:
        return sorted(int(path.stem) for path in self.folder.glob("*.log") if path.stem.isdecimal())

    def say(self, part: int | str, message: str) -> None:
        mark = time.strftime("%Y-%m-%d %H:%M:%S", time.gmtime()) if part == CONTROLLER else "[controller]"
        self.append(part, "".join(f"{mark} {line}\n" for line in message.splitlines()).encode(errors="replace"))

    def append(self, part: int | str, data: bytes) -> None:
        """A log never costs a replica: what can't be written is lost."""
        path = self.log(part)
        with contextlib.suppress(OSError):
            self._disk.require_room_for_logs()
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            if path.exists() and path.stat().st_size > _LARGEST_LOG:
                path.replace(f"{path}.1")
            with open(os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600), "ab") as file:
                file.write(data)

    def copied_so_far(self, replica: int) -> int:
        """How much of the output of its `run` is in its log."""
        with contextlib.suppress(OSError, ValueError):
            return int((self.folder / f"{replica}.log.at").read_text())
        return 0

    def copy(self, replica: int, offset: int, data: bytes) -> None:
        self.append(replica, data)
        with contextlib.suppress(OSError):
            (self.folder / f"{replica}.log.at").write_text(str(offset))

    def drop_old_logs(self, living: Iterable[int]) -> None:
        with contextlib.suppress(OSError):
            for number in sorted(set(self.logged_replicas()) - set(living))[:-_KEPT_LOGS]:
                for path in self.folder.glob(f"{number}.log*"):
                    path.unlink()
