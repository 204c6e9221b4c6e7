"""Turns a provider's listing into a sighting."""

from __future__ import annotations

import time
from collections.abc import Collection, Sequence

from ..cluster.fleet import in_rank_order
from ..cluster.identity import ClusterId
from ..cluster.model import Machine
from ..cluster.provider import Provider
from .sightings import Seen, Sighting, Site, Subject

# From a machine's deadline until its watchdog has ended the bill.
SHUTDOWN_SECONDS = 60


def site_of(machine: Machine) -> Site:
    return Site(machine.key, machine.place.provider, machine.place.region)


def sighting_of(
    provider: Provider, machines: Sequence[Machine], ended: Collection[str] = (), identity: ClusterId | None = None
) -> Sighting:
    """`machines` are all those of one site. `identity` names a cluster that has no record."""
    ranked = in_rank_order(machines)
    seen = tuple(_seen(provider, machine) for machine in ranked)
    own_ended = tuple(machine.id for machine in ranked if machine.id in ended)
    return Sighting(time.time(), site_of(ranked[0]), _subject(provider, ranked, identity), seen, ended=own_ended)


def _seen(provider: Provider, machine: Machine) -> Seen:
    is_stopped = machine.state == "stopped"
    bills_anyway = is_stopped and provider.capabilities_of(machine).stopped_still_bills
    is_off = machine.state in ("stopped", "deleting", "failed") and not bills_anyway
    keeps_deadline = provider.about.capabilities.rented and not (bills_anyway or provider.needs_reap(machine))
    return Seen(
        machine.id,
        "off" if is_off else "starting" if machine.state == "starting" else "billing",
        machine.created_at,
        machine.started_at,
        machine.stopped_at if is_off else None,
        machine.expires_at + SHUTDOWN_SECONDS if machine.expires_at and keeps_deadline else None,
    )


def _subject(provider: Provider, machines: Sequence[Machine], identity: ClusterId | None) -> Subject:
    head = machines[0]
    record = next((machine.record for machine in machines if machine.record), None)
    identity, size = record.id if record else identity, record or head.offer
    return Subject(
        cluster=identity.name if identity else head.key,
        owner=identity.owner if identity else None,
        infra=str(head.place),
        created_at=record.created_at if record else head.created_at,
        price=(size.price if size else None) if provider.about.capabilities.rented else 0,
        instance_type=size.instance_type if size else None,
        accelerators=f"{size.accelerator.name}:{size.accelerator.count:g}" if size and size.accelerator else None,
        use_spot=bool(size and size.use_spot),
        labels={
            name: value
            for name, value in head.labels.items()
            if not name.startswith(("skylaunch-", "aws:", "goog-")) and value != head.key
        },
    )
