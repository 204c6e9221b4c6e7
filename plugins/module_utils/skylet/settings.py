"""What the skylet knows about its cluster. A change restarts it."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field, fields
from typing import Any

from ..errors import InputError

FORMAT = 1


@dataclass(frozen=True)
class Host:
    index: int  # 0 is the head; its Ray node has the resource skylaunch-node-<index>
    ip: str
    root: str  # its folder; `~` expands on that host
    node: int | None = None  # hosts that share this number are one node of a task (a TPU slice)


@dataclass(frozen=True)
class Settings:
    cluster_name: str = "sky"
    cloud: str | None = None
    region: str | None = None
    zone: str | None = None
    nodes: list[Host] = field(default_factory=list)  # empty: the head alone
    tcp_port: int | None = None  # also listen on loopback, where every user of the machine can reach it
    end_command: list[str] | None = None  # ends the cluster, given `stop` or `down` as one more word
    has_watchdog: bool = False
    ended_from_outside: bool = False  # nothing here can end the bill, so `reap` applies the rules
    watch_logins: bool = True  # False where a login says nothing about the cluster, as on the user's own machine
    expires_at: float | None = None  # seconds since the epoch
    down_on_expiry: bool = False

    def __post_init__(self) -> None:
        if not isinstance(self.expires_at, (int, float, type(None))):
            raise InputError(f"settings.expires_at: must be a number of seconds, not {self.expires_at!r}.")
        if not 0 <= (self.tcp_port or 0) < 65536:
            raise InputError(f"settings.tcp_port: must be from 1 to 65535, not {self.tcp_port}.")
        indexes = [host.index for host in self.nodes]
        if indexes and (0 not in indexes or len(set(indexes)) != len(indexes)):
            raise InputError(f"settings.nodes: each needs an index of its own, and the head has 0. Got {indexes}.")

    def to_json(self) -> dict[str, Any]:
        return {"format": FORMAT, **asdict(self)}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Settings:
        if stored.get("format", FORMAT) > FORMAT:
            raise InputError("These settings come from a newer Skylaunch than the skylet's.")
        given = {known.name: stored[known.name] for known in fields(cls) if stored.get(known.name) is not None}
        return cls(**{**given, "nodes": [Host(**host) for host in given.get("nodes", ())]})
