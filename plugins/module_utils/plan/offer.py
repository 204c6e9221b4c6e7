"""What a provider can rent or lend, and what it is able to do."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Literal

from ..task.model import Accelerator

# How much a failure proves to be unusable.
Scope = Literal["offer", "host", "zone", "family", "region", "provider"]


@dataclass(frozen=True)
class Place:
    provider: str
    region: str | None = None  # also a Kubernetes context or an inventory group
    zone: str | None = None

    def __str__(self) -> str:
        return "/".join(part for part in (self.provider, self.region, self.zone) if part)


# Never changed in place, but not frozen either: a plan may make 100,000, and frozen ones take four times as long.
@dataclass(slots=True)
class Offer:
    """One kind of node in one place, sold one way."""

    place: Place
    instance_type: str | None = None
    cpus: float | None = None
    memory: float | None = None  # GiB
    accelerator: Accelerator | None = None
    use_spot: bool = False
    price: float | None = None  # US dollars an hour for one node; None is unknown
    available_nodes: int | None = None  # None is unknown
    details: Mapping[str, str] = field(default_factory=dict)  # for the provider's own use: a reservation, an offer id
    why_unpriced: str | None = None  # a sentence, where a listed price is not believed


@dataclass(frozen=True)
class Stock:
    """One row of `gpus` from a provider that can count its accelerators. None is unknown."""

    place: Place
    accelerator: str
    requestable: tuple[float, ...] = ()
    total: float | None = None
    free: float | None = None
    node: str | None = None  # set on the rows that describe a single machine


@dataclass(frozen=True)
class Capabilities:
    """Declared, never probed. The planner skips a provider that lacks what a task needs."""

    stop: bool = False
    spot: bool = False
    multi_node: bool = True
    ports: bool = False
    narrows_ports: bool = False  # `open_ports` honours `Spec.port_sources`
    images: bool = False  # a cloud image of the user's choice
    docker: bool = True  # `docker:` images, one way or the other
    node_is_container: bool = False  # a `docker:` image becomes the node itself
    disk_size: bool = False
    disk_tiers: bool = False
    volumes: bool = False
    self_stop: bool = False  # a machine can stop billing without the user's own API key
    launches_others: bool = False  # a machine can be given an identity that launches clusters
    stopped_still_bills: bool = False
    authorize: bool = False  # a second controller can add its key through the provider
    boot_script: bool = True  # the machines that it creates run `providers/common/boot.py`
    rented: bool = True  # billed by the hour, so the default idle rule and the watchdog apply
    own_machines: bool = False  # the user's own: never tuned, never powered off
    shared_nodes: bool = False  # other users work on them, so there is no root, and no port is ours
    only_when_named: bool = False  # never a fallback
    live_offers: bool = False  # `Provider.offers` replaces the price list
    stop_keeps_only: str | None = None  # a path, where a stop erases all other files


def identity(offer: Offer) -> tuple[object, ...]:
    """Equal for equal offers, and usable in a set."""
    hardware = (offer.instance_type, offer.cpus, offer.memory, offer.accelerator)
    return (offer.place, *hardware, offer.use_spot, offer.price, *sorted(offer.details.items()))


def distinct(offers: Iterable[Offer]) -> list[Offer]:
    return list({identity(offer): offer for offer in offers}.values())


def price_or_last(offer: Offer) -> float:
    return math.inf if offer.price is None else offer.price
