"""Fits the price list's offers to one account: its regions, its names for zones, and its reservations."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from ...cluster.failures import DeniedError
from ...plan.offer import Offer, Place
from .api import Api, Json, filters

RESERVATION = "reservation"
RESERVATION_TYPE = "reservation_type"


def localize(api: Api, offers: Sequence[Offer]) -> list[Offer]:
    enabled = api.regions()
    asked = {offer.place.region for offer in offers}
    regions = [region for region in enabled if region in asked or None in asked]
    if offers and not regions:
        raise DeniedError(
            f"This AWS account can't use {', '.join(sorted(map(str, asked)))}. Check the name, enable the region "
            f"in the account's settings, or choose one of: {', '.join(enabled)}.",
            "region",
        )
    return api.in_regions(
        lambda region: _in_region(api, region, [offer for offer in offers if offer.place.region in (region, None)]),
        regions,
    )


def _in_region(api: Api, region: str, offers: Sequence[Offer]) -> list[Offer]:
    listed = api.items("ec2:DescribeAvailabilityZones", region, "AvailabilityZones")
    zones = [zone for zone in listed if zone["State"] == "available"]
    local = [
        replace(offer, place=Place("aws", region, zone["ZoneName"]))
        for offer in offers
        for zone in zones
        if offer.place.zone in (zone["ZoneName"], zone["ZoneId"])
        # Local Zones and Wavelength are used only by name.
        or (offer.place.zone is None and zone.get("ZoneType", "availability-zone") == "availability-zone")
    ]
    reserved = [
        replace(
            offer,
            price=0.0,
            available_nodes=reservation["AvailableInstanceCount"],
            details={
                **offer.details,
                RESERVATION: reservation["CapacityReservationId"],
                RESERVATION_TYPE: reservation.get("ReservationType", "default"),
            },
        )
        for reservation in _reservations(api, region)
        for offer in local
        if not offer.use_spot
        and (offer.instance_type, offer.place.zone) == (reservation["InstanceType"], reservation["AvailabilityZone"])
    ]
    return reserved + local


def _reservations(api: Api, region: str) -> list[Json]:
    settings = api.settings
    if not settings.uses_reservations:
        return []
    wanted = filters(state="active", instance_platform="Linux/UNIX")
    return [
        one
        for one in api.items("ec2:DescribeCapacityReservations", region, "CapacityReservations", Filters=wanted)
        if one["AvailableInstanceCount"]
        and (one["InstanceMatchCriteria"] == "open" or one["CapacityReservationId"] in settings.specific_reservations)
    ]
