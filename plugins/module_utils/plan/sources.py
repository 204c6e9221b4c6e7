"""One view of the three ways in which a provider's offers are known: a price list, live offers, or not at all."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import TypeAlias

from ..task.model import Accelerator, Resources
from . import fit, hosts, special_types
from .offer import Capabilities, Offer, Place
from .price_list import PriceList

Source: TypeAlias = PriceList | Sequence[Offer] | None


def fitting(source: Source, wanted: Resources, capabilities: Capabilities) -> Iterator[Offer]:
    """The offers whose hardware, region and spot choice fit. A special type fits only a task that names it."""
    if isinstance(source, PriceList):
        return source.offers(wanted)
    or_more = fit.more_will_do(capabilities)
    return (
        offer
        for offer in source or ()
        if offer.use_spot == wanted.use_spot
        and fit.region_fits(wanted, offer.place)
        and not fit.unmet(wanted, offer, or_more)
        and (wanted.instance_type or not special_types.kind_of(offer.place.provider, offer.instance_type))
    )


def as_named(provider: str, wanted: Resources) -> list[Offer]:
    """With no price list, take the user's word for the machine, if the task says enough."""
    is_tpu_vm = wanted.accelerator and wanted.accelerator.is_tpu and wanted.accelerator_args.get("tpu_vm", True)
    instance_type = wanted.instance_type or (hosts.TPU_VM if is_tpu_vm else None)
    in_zone = re.fullmatch(r"(.*\d)-?[a-z]", wanted.zone or "")
    region = wanted.region or (in_zone[1] if in_zone else None)
    if not instance_type or not region:
        return []
    accelerator = wanted.accelerator or hosts.built_in(instance_type)
    return [Offer(Place(provider, region, wanted.zone), instance_type, None, None, accelerator, wanted.use_spot)]


def accelerators(source: Source) -> set[Accelerator]:
    if isinstance(source, PriceList):
        return source.accelerators()
    return {offer.accelerator for offer in source or () if offer.accelerator}


def instance_types(source: Source) -> set[str]:
    if isinstance(source, PriceList):
        return source.instance_types()
    return {offer.instance_type for offer in source or () if offer.instance_type}
