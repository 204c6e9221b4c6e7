"""Fits offers to the project: zones for an offer that has only a region, and reservations."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache

from ...plan.offer import Offer
from . import hardware, marks
from .api import Api
from .failures import Json
from .settings import Settings

BOUND = "reservation_bound"  # in the details of an offer from a dense reservation
_TYPE_NAME = re.compile(r"[a-z][-a-z0-9]*")


def in_zones(api: Api, offers: Sequence[Offer]) -> list[Offer]:
    """Each offer without a zone becomes one for every zone that has its hardware. Without any, it stays as it is."""

    @cache
    def by_zone(collection: str, name: str) -> dict[str, Json]:
        listed = api.everywhere(collection, filter=f'name = "{name}"') if _TYPE_NAME.fullmatch(name) else []
        return {marks.last(item["zone"]): item for item in listed}

    def placed(offer: Offer) -> Iterator[Offer]:
        if offer.place.zone or not offer.instance_type or hardware.is_tpu(offer):
            return
        gpu = hardware.attached_gpu(offer.instance_type, offer.accelerator)
        for zone, kind in sorted(by_zone("machineTypes", offer.instance_type).items()):
            if offer.place.region in (None, marks.region_of(zone)) and (
                not gpu or zone in by_zone("acceleratorTypes", gpu[0])
            ):
                built_in = (kind.get("accelerators") or [{}])[0]
                yield replace(
                    offer,
                    place=marks.place_of(zone),
                    cpus=offer.cpus or kind.get("guestCpus"),
                    memory=offer.memory or kind.get("memoryMb", 0) / 1024,
                    accelerator=offer.accelerator
                    or hardware.gpu_named(
                        built_in.get("guestAcceleratorType", ""), built_in.get("guestAcceleratorCount", 0)
                    ),
                )

    return [result for offer in offers for result in list(placed(offer)) or [offer]]


def reserved(api: Api, settings: Settings, offers: Sequence[Offer]) -> list[Offer]:
    """Free room in the reservations that may be used. It is paid for already, so its price is 0."""
    if not settings.uses_reservations:
        return []
    named = {name if "/" in name else f"projects/{api.project}/reservations/{name}" for name in settings.reservations}
    found = []
    for project in sorted({api.project, *(marks.project_in(name) for name in named)}):
        for reservation in api.everywhere("reservations", project=project):
            path = f"projects/{project}/reservations/{reservation['name']}"
            is_dense = reservation.get("deploymentType") == "DENSE"
            must_be_named = is_dense or reservation.get("specificReservationRequired", False)
            room = reservation.get("specificReservation", {})
            free = int(room.get("count", 0)) - int(room.get("inUseCount", 0))
            usable = path in named or (settings.prioritize_reservations and not must_be_named)
            if usable and free > 0 and reservation.get("status") == "READY":
                details = (
                    {"reservation": reservation["name"] if project == api.project else path} if must_be_named else {}
                )
                if is_dense:
                    details[BOUND] = "yes"
                found += [
                    replace(offer, price=0.0, available_nodes=free, details={**offer.details, **details})
                    for offer in offers
                    if offer.place.zone == marks.last(reservation["zone"])
                    and _fits(offer, room.get("instanceProperties", {}))
                ]
    return found


def _fits(offer: Offer, held: Json) -> bool:
    if offer.use_spot or not offer.instance_type or offer.instance_type != held.get("machineType"):
        return False
    gpus = [(marks.last(gpu["acceleratorType"]), gpu["acceleratorCount"]) for gpu in held.get("guestAccelerators", ())]
    attached = hardware.attached_gpu(offer.instance_type, offer.accelerator)
    return gpus == [attached] if attached else not gpus or hardware.has_gpus(offer.instance_type, None)
