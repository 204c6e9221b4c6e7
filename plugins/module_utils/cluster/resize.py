"""Changes a cluster's size. That is the largest `num_nodes` in its machines' records, so they change with it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from ..errors import InputError, SkyError
from ..parallel import each
from .abilities import Resizable
from .fleet import Fleet, describe, in_rank_order
from .model import Machine, Spec
from .provider import Provider
from .teardown import StillBillingError

_LISTED_WITHIN_SECONDS = 60.0


def require_shrinkable(provider: Provider, machines: Sequence[Machine]) -> None:
    if not isinstance(provider, Resizable) and any(machine.record for machine in machines):
        raise InputError(
            f"num_nodes: a cluster can't shrink on {provider.about.title}, where the size that its machines were "
            "labelled with can't be changed. Nothing was changed. Ask for as many nodes as it has, or run down first."
        )


def shrink(provider: Provider, spec: Spec, machines: Sequence[Machine]) -> list[Machine]:
    """Delete the machines beyond the size in `spec`, and return the rest in rank order.

    Those that leave go last. They bear the old size, so a run that is cut off leaves a cluster that is still too large.
    """
    require_shrinkable(provider, machines)
    size = spec.record.num_nodes
    fleet = Fleet(provider, spec.key, spec.place)
    fleet.last_seen = in_rank_order(machines)
    try:
        record_size(fleet, size)
        provider.cancel_requests(spec.key, spec.place)
        leaving = _beyond(size, fleet.look())
        return fleet.delete(leaving) if leaving else fleet.last_seen
    except SkyError as error:
        if leaving := _beyond(size, fleet.last_seen):
            raise StillBillingError(f"{error}\nMay still be billing: {describe(leaving)}. Run this again.") from error
        raise


def with_another_size(provider: Provider, machines: Sequence[Machine], size: int) -> list[Machine]:
    """The machines of a cluster of `size` whose records say otherwise, and can be put right."""
    return [
        machine
        for machine in machines
        if isinstance(provider, Resizable) and machine.state not in ("failed", "deleting")
        if machine.slot is not None and machine.slot < size and machine.record and machine.record.num_nodes != size
    ]


def record_size(fleet: Fleet, size: int) -> None:
    """Write `size` on the machines last seen, and see it listed."""
    provider = fleet.provider

    def rewrite(machine: Machine) -> None:
        if isinstance(provider, Resizable) and machine.record:
            provider.rewrite_record(machine, replace(machine.record, num_nodes=size))

    if each(rewrite, with_another_size(provider, fleet.last_seen, size), limit=8):
        fleet.wait(
            lambda seen: not with_another_size(provider, seen, size),
            "the cluster's new size to be listed",
            provider.listing_lag + _LISTED_WITHIN_SECONDS,
        )


def _beyond(size: int, machines: Sequence[Machine]) -> list[Machine]:
    return [machine for machine in machines if machine.slot is None or machine.slot >= size]
