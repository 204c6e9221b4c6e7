"""N machines, one head, stopped ones first, and no partial result left behind."""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import dataclass

from ..errors import InputError, SkyError, WaitTimeoutError
from .abilities import stoppable
from .failures import (
    BadHostError,
    NoCapacityError,
    ProviderError,
    UnreachableError,
    UnreadableReplyError,
    unreadable_as_refusal,
)
from .fleet import Fleet, describe, in_rank_order
from .model import Machine, Spec, State
from .provider import Provider
from .resize import record_size, with_another_size
from .teardown import StillBillingError, ensure_absent, ensure_stopped

# How much longer than the provider's own lag a new machine may stay out of sight before it counts as lost.
_VANISHED_AFTER_SECONDS = 60.0
_States = tuple[State, ...]


@dataclass(frozen=True)
class Presence:
    changed: bool
    machines: list[Machine]  # in rank order


def ensure_present(
    provider: Provider, spec: Spec, check_mode: bool = False, seen: Sequence[Machine] | None = None, wait: bool = True
) -> Presence:
    """Bring the cluster to `spec`. `seen` is a listing that the caller has just made.

    Without `wait` it returns once every machine is listed, though some may still be starting.
    When it fails, what this call created is gone again, or the error is a `StillBillingError`.
    """
    fleet = Fleet(provider, spec.key, spec.place)
    machines = fleet.look() if seen is None else in_rank_order(seen)
    fleet.last_seen = machines
    wanted = list(range(spec.record.num_nodes))
    _refuse_surplus(machines, len(wanted))
    enough: _States = ("running",) if wait else ("starting", "running")
    is_up = [machine.slot for machine in machines if machine.state in enough] == wanted and len(machines) == len(wanted)
    changed = not is_up or bool(with_another_size(provider, machines, len(wanted)))
    if check_mode or not changed:
        return Presence(changed, machines)

    if not is_up:
        _bring_up(fleet, spec, machines, enough)
    try:
        if twins := _twins(fleet.last_seen):
            fleet.delete(twins)
            _await_running(fleet, wanted, enough)
        record_size(fleet, len(wanted))  # last, so that a growth that fails leaves the cluster whole
    except SkyError as error:
        raise _still_billing(error, fleet.last_seen) from error
    return Presence(True, fleet.last_seen)


def _bring_up(fleet: Fleet, spec: Spec, machines: list[Machine], enough: _States) -> None:
    wanted = list(range(spec.record.num_nodes))
    machines = _without_useless(fleet, fleet.settled(machines))
    _restart(fleet, spec, [machine for machine in machines if machine.state == "stopped"])
    missing = [slot for slot in wanted if slot not in {machine.slot for machine in machines}]
    if missing:
        _create(fleet, spec, missing, {machine.id for machine in machines if machine.slot is not None}, enough)
    else:
        _await_running(fleet, wanted, enough)
    if not machines:
        _look_everywhere(fleet)


def try_place(provider: Provider, spec: Spec, wait: bool = True) -> Presence:
    """For failover: after a `ProviderError` or a timeout nothing is left there, so the next place makes no twin."""
    seen = provider.machines(spec.key, spec.place)
    try:
        return ensure_present(provider, spec, seen=seen, wait=wait)
    except (ProviderError, WaitTimeoutError) as error:
        if earlier := [machine for machine in seen if machine.state not in ("failed", "deleting")]:
            raise _still_billing(error, earlier) from error
        raise


def _still_billing(error: SkyError, machines: Sequence[Machine]) -> StillBillingError:
    return StillBillingError(f"{error}\nMay still be billing: {describe(machines)}. Run launch again, or down.")


def _look_everywhere(fleet: Fleet) -> None:
    """A racing controller may have chosen another region. One that does not answer is no failure of ours."""
    near, fleet.near = fleet.near, None
    try:
        fleet.look()
    except SkyError as error:
        fleet.near = near
        fleet.provider.context.say(f"The machines run, but not every region could be searched for a twin: {error}")


def _refuse_surplus(machines: Sequence[Machine], count: int) -> None:
    live = [machine for machine in machines if machine.state not in ("deleting", "failed")]
    slots = {machine.slot for machine in live if machine.slot is not None}
    if max(slots, default=0) >= count or len(slots) + sum(machine.slot is None for machine in live) > count:
        raise InputError(
            f"The cluster has more machines than the {count} asked for: {describe(live)}. None was deleted. "
            "Ask for as many nodes as it has, or run down first."
        )


def _twins(machines: Sequence[Machine]) -> list[Machine]:
    """What a race made twice. The oldest head's place wins and, in it, the oldest machine of each slot."""
    winners: dict[int, Machine] = {}
    placed = [machine for machine in machines if machine.slot is not None and machine.state != "deleting"]
    for machine in placed:
        if machine.slot is not None and machine.place == placed[0].place:
            winners.setdefault(machine.slot, machine)
    return [machine for machine in placed if machine not in winners.values()]


def _without_useless(fleet: Fleet, machines: list[Machine]) -> list[Machine]:
    failed = [machine for machine in machines if machine.state == "failed"]
    useless = failed + _twins([machine for machine in machines if machine.state != "failed"])
    return fleet.delete(useless) if useless else machines


def _restart(fleet: Fleet, spec: Spec, stopped: Sequence[Machine]) -> None:
    if not stopped:
        return
    was_asleep = len(stopped) == len(fleet.last_seen)
    ids = {machine.id for machine in stopped}
    try:
        stoppable(fleet.provider).start(stopped, spec.lifetime)
        fleet.wait(
            lambda seen: not any(machine.id in ids and machine.state == "stopped" for machine in seen),
            f"{len(ids)} stopped machine(s) to begin starting",
            _VANISHED_AFTER_SECONDS,
        )
    except (ProviderError, WaitTimeoutError) as error:
        if was_asleep:
            ensure_stopped(fleet.provider, fleet.key, fleet.near)
        kind = type(error) if isinstance(error, ProviderError) else NoCapacityError
        raise kind(f"{error}\nThe machines stay stopped, with their disks. Try again later.") from error


def _await_running(fleet: Fleet, wanted: list[int], enough: _States) -> None:
    vanished_at = time.monotonic() + fleet.provider.listing_lag + _VANISHED_AFTER_SECONDS
    told: set[str] = set()

    def all_run(machines: list[Machine]) -> bool:
        for machine in machines:
            if machine.state == "failed":
                raise NoCapacityError(f"{machine.id} did not start: {machine.reason or 'the provider gave no reason'}")
            if machine.state == "starting" and machine.reason and machine.reason not in told:
                told.add(machine.reason)
                fleet.provider.context.say(f"{machine.id}: {machine.reason}")
        listed = {machine.slot for machine in machines if machine.state in ("starting", "running")}
        if time.monotonic() > vanished_at and None not in listed and not listed.issuperset(wanted):
            raise NoCapacityError(f"The provider took back {len(set(wanted) - listed)} machine(s) as they started.")
        twins = _twins(machines)
        running = [machine for machine in machines if machine.state in enough and machine not in twins]
        return [machine.slot for machine in running] == wanted

    fleet.wait(
        all_run, f"{len(wanted)} machine(s) to run in {fleet.near or 'their place'}", fleet.provider.boot_timeout
    )


def _create(fleet: Fleet, spec: Spec, slots: list[int], kept: set[str], enough: _States) -> None:
    may_bill = False
    try:
        with unreadable_as_refusal(fleet.provider.about.title):
            fleet.provider.bootstrap(spec)
            may_bill = True
            fleet.provider.create(spec, slots)
            _await_new(fleet, spec, enough)
    except SkyError as cause:
        try:
            _roll_back(fleet, spec, kept, cause)
        except SkyError as error:
            if may_bill:
                raise StillBillingError(f"{cause}\nUndoing the attempt failed too: {error}") from error
        raise


def _await_new(fleet: Fleet, spec: Spec, enough: _States) -> None:
    try:
        _await_running(fleet, list(range(spec.record.num_nodes)), enough)
    except (NoCapacityError, WaitTimeoutError) as error:
        if "host" in spec.offer.details:
            raise BadHostError(str(error)) from error
        raise


def _roll_back(fleet: Fleet, spec: Spec, kept: set[str], cause: SkyError) -> None:
    """Delete what this attempt made, leaving older machines and a racing controller's in another zone."""

    def is_ours(machine: Machine) -> bool:
        return machine.id not in kept and spec.place.zone in (None, machine.place.zone)

    if not kept and all(map(is_ours, fleet.look())):
        ensure_absent(fleet.provider, fleet.key, fleet.near)
        return
    fleet.provider.cancel_requests(fleet.key, fleet.near)
    if isinstance(cause, UnreachableError | UnreadableReplyError):  # the call may have worked, and listings may be late
        time.sleep(fleet.provider.listing_lag)
    if made := [machine for machine in fleet.look() if is_ours(machine)]:
        fleet.delete(made)
