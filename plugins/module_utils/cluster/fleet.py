"""One cluster's machines on one provider: looking at them and waiting for them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Literal

from ..plan.offer import Place
from ..waiting import wait_for
from .model import HEAD_SLOT, Machine
from .provider import Provider

Status = Literal["INIT", "UP", "STOPPED", "ABSENT"]
Within = Callable[[Place], bool]

# Stopping a GPU machine can take eight minutes.
SETTLE_TIMEOUT = 900.0


def in_rank_order(machines: Iterable[Machine]) -> list[Machine]:
    """By slot and, within one slot, the oldest first. Every controller arrives at the same order."""
    return sorted(
        machines, key=lambda machine: (machine.slot is None, machine.slot or 0, machine.created_at or 0, machine.id)
    )


def workers_of(machines: Iterable[Machine]) -> list[Machine]:
    return [machine for machine in machines if machine.slot != HEAD_SLOT]


def wanted_count(machines: Sequence[Machine]) -> int:
    """How many machines the cluster should have, as far as those that are left can tell."""
    recorded = [machine.record.num_nodes for machine in machines if machine.record]
    return max(recorded, default=0) or max((machine.slot or 0 for machine in machines), default=-1) + 1


def is_whole(machines: Sequence[Machine]) -> bool:
    return bool(machines) and [machine.slot for machine in in_rank_order(machines)] == list(
        range(wanted_count(machines))
    )


def status_of(machines: Sequence[Machine]) -> Status:
    states = {machine.state for machine in machines}
    if not states:
        return "ABSENT"
    if states == {"stopped"}:
        return "STOPPED"
    return "UP" if states == {"running"} and is_whole(machines) else "INIT"


def describe(machines: Iterable[Machine]) -> str:
    return ", ".join(f"{machine.id} ({machine.state} in {machine.place})" for machine in machines)


class Fleet:
    def __init__(self, provider: Provider, key: str, near: Place | None = None, only: Within | None = None) -> None:
        """`near` is a hint, which a provider may ignore. What `only` leaves out is never seen."""
        self.provider = provider
        self.key = key
        self.near = near
        self.only = only
        self.last_seen: list[Machine] = []

    def look(self) -> list[Machine]:
        listed = self.provider.machines(self.key, self.near)
        self.last_seen = in_rank_order(each for each in listed if self.only is None or self.only(each.place))
        return self.last_seen

    def wait(self, done: Callable[[list[Machine]], bool], what: str, timeout: float = SETTLE_TIMEOUT) -> list[Machine]:
        wait_for(lambda: done(self.look()), what, timeout, self.provider.context.say, self.provider.poll_seconds)
        return self.last_seen

    def settled(self, machines: list[Machine]) -> list[Machine]:
        """The machines, once none is on its way to being stopped or gone."""

        def is_settled(seen: list[Machine]) -> bool:
            return not any(machine.state in ("stopping", "deleting") for machine in seen)

        return (
            machines if is_settled(machines) else self.wait(is_settled, "machines that are stopping or being deleted")
        )

    def delete(self, doomed: Sequence[Machine]) -> list[Machine]:
        """Delete some of the machines and see them gone. Returns the rest."""
        ids = {machine.id for machine in doomed}
        self.provider.delete(doomed)
        return self.wait(
            lambda seen: not any(machine.id in ids for machine in seen), f"{len(ids)} machine(s) to be deleted"
        )
