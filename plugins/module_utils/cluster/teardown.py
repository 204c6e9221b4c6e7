"""Stops and deletes clusters, and confirms it. The playbooks, the idle rule and `reap` all come here."""

from __future__ import annotations

import time
from collections.abc import Callable

from ..errors import InputError, SkyError
from ..plan.offer import Place
from ..waiting import wait_for
from .abilities import stoppable
from .failures import BusyError
from .fleet import SETTLE_TIMEOUT, Fleet, Within, describe, is_whole, workers_of
from .model import Machine
from .provider import Provider


class StillBillingError(SkyError):
    """A stop or a deletion could not be confirmed. Lists what may be left."""


def ensure_stopped(
    provider: Provider,
    key: str,
    near: Place | None = None,
    workers_only: bool = False,
    check_mode: bool = False,
    only: Within | None = None,
) -> bool:
    """Stop the cluster's machines, keeping their disks. Returns whether something changed."""
    fleet = Fleet(provider, key, near, only)
    requested: set[str] = set()

    def awake(machines: list[Machine]) -> list[Machine]:
        chosen = workers_of(machines) if workers_only else machines
        return [machine for machine in chosen if machine.state in ("starting", "running", "stopping")]

    def stop_the_rest(machines: list[Machine]) -> bool:
        # Providers refuse to stop a machine that is still starting.
        ready = [machine for machine in awake(machines) if machine.state == "running" and machine.id not in requested]
        if ready:
            stoppable(provider).stop(ready)
            requested.update(machine.id for machine in ready)
        return not awake(machines)

    machines = awake(fleet.look())
    for machine in machines:
        if reason := provider.why_not_stop(machine):
            raise InputError(f"This cluster can't be stopped: {reason.rstrip('.')}. Use down to delete it.")
    if machines and not check_mode:
        try:
            stop_the_rest(machines)
            fleet.wait(stop_the_rest, f"{len(machines)} machine(s) to stop")
        except SkyError as error:
            raise StillBillingError(f"{error}\nStill billing: {describe(awake(fleet.last_seen))}.") from error
    return bool(machines)


def ensure_absent(
    provider: Provider,
    key: str,
    near: Place | None = None,
    workers_only: bool = False,
    check_mode: bool = False,
    only: Within | None = None,
) -> bool:
    """Delete all that the cluster owns and see it gone. Returns whether something changed.

    With `only`, just the machines in those places go: a twin elsewhere shares the rest.
    """
    fleet = Fleet(provider, key, near, only)
    try:
        if workers_only or only:
            return _delete_machines(fleet, workers_only, check_mode)
        if check_mode:
            return bool(fleet.look() or provider.leftovers(key, near))
        return _Sweep(fleet).run()
    except SkyError as error:
        raise StillBillingError(f"{error}\n{_what_is_left(fleet)}") from error


def _delete_machines(fleet: Fleet, workers_only: bool, check_mode: bool) -> bool:
    doomed = workers_of(fleet.look()) if workers_only else fleet.look()
    if doomed and not check_mode:
        fleet.delete(doomed)
    return bool(doomed)


def _what_is_left(fleet: Fleet) -> str:
    try:
        machines = fleet.look()
        others = [f"{item.kind} {item.name}" for item in fleet.provider.leftovers(fleet.key, fleet.near)]
    except SkyError:
        known = describe(fleet.last_seen) or f"whatever is labelled {fleet.key} on {fleet.provider.about.title}"
        return f"May still be billing: {known}. Run down again."
    also = f" Also left: {', '.join(others)}." if others else ""
    return f"Still billing: {describe(machines) or 'no machine'}.{also} Run down again."


class _Sweep:
    """Deletes whatever shows up until listings, however late, can have nothing more to show."""

    def __init__(self, fleet: Fleet) -> None:
        self.fleet = fleet
        self.provider = fleet.provider
        self.changed = False
        self.requested: set[str] = set()
        self.trusted_from = time.monotonic() + self.provider.listing_lag

    def run(self) -> bool:
        cancel_failure = None
        try:
            self.changed = self.provider.cancel_requests(self.fleet.key, self.fleet.near)
        except SkyError as error:  # must not keep the machines billing
            cancel_failure = error
        self._wait(self._machines_are_gone, "the cluster's machines to be gone")
        self._wait(self._leftovers_are_gone, "the cluster's other resources to be deleted")
        if cancel_failure:
            self.provider.context.say(f"A queued request could not be cancelled, but nothing is left: {cancel_failure}")
        return self.changed

    def _wait(self, done: Callable[[], bool], what: str) -> None:
        wait_for(done, what, SETTLE_TIMEOUT, self.provider.context.say, self.provider.poll_seconds)

    def _machines_are_gone(self) -> bool:
        machines = self.fleet.look()
        if is_whole(machines) and machines[0].record:
            self.trusted_from = 0  # all are in sight, so none is hidden
        fresh = [machine for machine in machines if machine.id not in self.requested and machine.state != "deleting"]
        if fresh:
            self.changed = True
            self.provider.delete(fresh)
            self.requested.update(machine.id for machine in fresh)
        return not machines and time.monotonic() >= self.trusted_from

    def _leftovers_are_gone(self) -> bool:
        try:
            self.changed |= self.provider.remove_leftovers(self.fleet.key, self.fleet.near)
        except BusyError:
            self._machines_are_gone()
            return False
        return not self.provider.leftovers(self.fleet.key, self.fleet.near)


def end_from_inside(provider: Provider, key: str, near: Place | None, delete: bool) -> None:
    """For the head, which ends the workers first and does not live to see its own end."""
    end = ensure_absent if delete else ensure_stopped
    end(provider, key, near, workers_only=True)
    if head := provider.machines(key, near):
        (provider.delete if delete else stoppable(provider).stop)(head)
