"""One look at a Slurm cluster, and what it tells of a request before anything is submitted (pure)."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping, Sequence

from ...errors import InputError
from ...task.values import did_you_mean
from . import capacity
from .settings import Settings

OLDEST_VERSION = (22, 5)  # before it, `srun --overlap` shared neither memory nor GPUs


class Survey:
    def __init__(self, cluster: str, lines: Mapping[str, Sequence[str]]) -> None:
        self.cluster = cluster
        self.user = "".join(lines.get("user", ()))
        self.version = "".join(lines.get("version", ())).rpartition(" ")[2]
        self.runs_images = "images" in lines
        nodes = filter(None, map(capacity.Node.parse, lines.get("node", ())))
        self.nodes = sorted(nodes, key=lambda node: node.partition)  # sinfo's order of a node's partitions varies
        self.partitions = list(dict.fromkeys(node.partition for node in self.nodes))
        self._rules = _by_name(lines.get("partition", ()), "PartitionName")
        self._reservations = _by_name(lines.get("reservation", ()), "ReservationName")
        self._qos: dict[str, set[str]] = {}  # of each account; empty where the site keeps none
        for line in lines.get("association", ()):
            account, _bar, qos = line.partition("|")
            self._qos.setdefault(account, set()).update(filter(None, qos.split(",")))

    @property
    def is_too_old(self) -> bool:
        found = re.match(r"(\d+)\.(\d+)", self.version)
        return found is not None and (int(found[1]), int(found[2])) < OLDEST_VERSION

    def partition_named(self, name: str, where: str) -> str:
        alike = [each for each in self.partitions if each.lower() == name.lower()]
        if not alike:
            raise self._unknown(where, "partition", name, self.partitions)
        return name if name in alike else alike[0]

    def check(self, settings: Settings) -> None:
        account, qos, reservations = (settings.options.get(name) for name in ("account", "qos", "reservation"))
        if account and self._qos and account.lower() not in self._qos:
            raise self._unknown("config.slurm", "account", account, self._qos)
        offered = self._qos.get((account or "").lower()) or set().union(*self._qos.values())
        if qos and offered and qos.lower() not in offered:
            raise self._unknown("config.slurm", "QOS", qos, offered)
        for reservation in reservations.split(",") if reservations else ():
            if reservation not in self._reservations:
                raise self._unknown("config.slurm", "reservation", reservation, self._reservations)

    def longest_minutes(self, partition: str) -> int | None:
        found = re.fullmatch(r"(?:(\d+)-)?(\d+):(\d+):\d+", self._rules.get(partition, {}).get("MaxTime", ""))
        return (int(found[1] or 0) * 24 + int(found[2])) * 60 + int(found[3]) if found else None

    def _unknown(self, where: str, what: str, name: str, valid: Collection[str]) -> InputError:
        return InputError(
            f"{where}: {self.user} has no {what} {name!r} on the Slurm cluster {self.cluster}."
            f"{did_you_mean(name, sorted(valid))} The valid ones are: {', '.join(sorted(valid)) or 'none'}."
        )


def _by_name(lines: Sequence[str], key: str) -> dict[str, dict[str, str]]:
    rows = (dict(re.findall(r"(\w+)=(\S*)", line)) for line in lines)
    return {row[key]: row for row in rows if key in row}
