"""Which clusters and leftovers nobody came back for, as far as a provider's listings tell (pure)."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from ..plan.offer import Place
from .fleet import status_of
from .identity import ClusterId, is_owned_by
from .model import Leftover, Machine
from .provider import Provider

# A launch makes its network before its machines, and must not have it reaped in between.
ORPHAN_SECONDS = 3600
Action = Literal["delete", "stop", "cancel"]


@dataclass(frozen=True)
class Scope:
    """What `reap` may touch. None is any."""

    name: str | None = None
    owner: str | None = None
    region: str | None = None
    zone: str | None = None

    def has_key(self, key: str) -> bool:
        has_name = self.name is None or ClusterId("", self.name).shares_name_with(key)
        return has_name and (self.owner is None or is_owned_by(key, self.owner))

    def has_place(self, place: Place) -> bool:
        pairs = ((self.region, place.region), (self.zone, place.zone))
        return all(asked is None or asked.lower() == (found or "").lower() for asked, found in pairs)

    def in_words(self, providers: Sequence[str]) -> str:
        which = "clusters" if self.name is None else f"clusters named {self.name!r}"
        within = f", in {self.zone or self.region}" if self.zone or self.region else ""
        return f"{which} of {self.owner or 'every owner'}, on {', '.join(providers)}{within}"


def ruling(
    provider: Provider, machines: Sequence[Machine], now: float, stopped_age: float | None
) -> tuple[Action, str] | None:
    """What to do with one cluster, and why."""
    if status_of(machines) == "STOPPED" and not bill_while_stopped(provider, machines):
        since = max(each.stopped_at or now for each in machines)  # not knowing since when must not cost a disk
        is_old = stopped_age is not None and now - since >= stopped_age
        return ("delete", "stopped for longer than sky_stopped_age") if is_old else None
    awake = [each for each in machines if each.state != "stopped"] or machines
    if any(each.expires_at and each.expires_at <= now for each in awake):
        has_disks = any(each.state != "failed" for each in awake)
        return gentlest_end(provider, machines) if has_disks else "delete", "its lifetime is over"
    if all(each.state == "failed" for each in machines):
        return "delete", "none of its machines can run again"
    return None


def gentlest_end(provider: Provider, machines: Sequence[Machine]) -> Action:
    can_stop = all(provider.why_not_stop(each) is None for each in machines)
    return "stop" if can_stop and not bill_while_stopped(provider, machines) else "delete"


def bill_while_stopped(provider: Provider, machines: Sequence[Machine]) -> bool:
    return any(provider.capabilities_of(each).stopped_still_bills for each in machines)


def are_abandoned(items: Sequence[Leftover], now: float) -> bool:
    if deadlines := [item.expires_at for item in items if item.expires_at]:
        return max(deadlines) <= now
    return now - max(item.created_at or 0 for item in items) >= ORPHAN_SECONDS
