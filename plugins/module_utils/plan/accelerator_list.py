"""The accelerators on offer, for the `gpus` playbook."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from ..task.model import Resources
from . import fit
from .choice import whole
from .columns import dollars, render
from .offer import Offer, Place, Stock
from .price_list import PriceList
from .sources import Source

Row = dict[str, Any]
_COMMON = ("A10", "A100", "A100-80GB", "A10G", "B200", "H100", "H200", "L4", "L40S", "T4", "V100")


def rows(
    sources: Mapping[str, Source],
    stock: Iterable[Stock] = (),
    name: str | None = None,
    count: float | None = None,
    provider: str | None = None,
    region: str | None = None,
    zone: str | None = None,
) -> list[Row]:
    """The cheapest machine for each accelerator, count and provider, common GPUs first; then the rows of `stock`.

    With a `name`, which may be the start of one, there is a row for each region. Rows of `stock` have the keys
    `requestable`, `total`, `free` and `node`; the others have `count`, `hourly_cost` and `spot_hourly_cost`.
    """
    where = Resources(region=region, zone=zone)

    def is_wanted(accelerator: str) -> bool:
        return accelerator.lower().startswith((name or "").lower())

    def is_there(place: Place) -> bool:
        return provider in (None, place.provider) and fit.region_fits(where, place) and fit.zone_fits(where, place)

    counted = [one for one in stock if is_wanted(one.accelerator) and is_there(one.place)]
    counted_places = {(one.place.provider, one.place.region) for one in counted}
    groups: dict[tuple[str, float, str, str], list[Offer]] = {}
    for source in (source for owner, source in sources.items() if provider in (None, owner)):
        for offer in _accelerated(source, name or ""):
            kind, place = offer.accelerator, offer.place
            if not kind or not is_wanted(kind.name) or count not in (None, kind.count):
                continue
            if is_there(place) and (place.provider, place.region) not in counted_places:
                key = (kind.name, kind.count, place.provider, (place.region or "") if name else "")
                groups.setdefault(key, []).append(offer)
    priced = [_priced_row(key[0], key[1], offers) for key, offers in sorted(groups.items())]
    priced.sort(key=lambda row: (row["accelerator"].lower(), row["count"], _or_last(row["hourly_cost"])))
    if not name:
        priced.sort(key=lambda row: row["accelerator"] not in _COMMON)
    if count is not None:
        counted = [one for one in counted if max(one.requestable, default=one.total or math.inf) >= count]
    counted.sort(key=lambda one: (one.node is not None, str(one.place), one.accelerator, one.node or ""))
    return priced + [_stock_row(one) for one in counted]


def _accelerated(source: Source, name: str) -> Iterator[Offer]:
    """From a price list, what a task that asks for the accelerator and nothing else would be offered."""
    if not isinstance(source, PriceList):
        yield from source or ()
        return
    for accelerator in source.accelerators():
        if accelerator.name.lower().startswith(name.lower()):
            wanted = Resources(accelerator=accelerator)
            yield from source.offers(wanted)
            yield from source.offers(replace(wanted, use_spot=True))


def _or_last(price: float | None) -> float:
    return math.inf if price is None else price


def _priced_row(name: str, count: float, offers: Sequence[Offer]) -> Row:
    ranked = sorted(offers, key=lambda offer: (_or_last(offer.price), str(offer.place), offer.instance_type or ""))
    regular = next((offer for offer in ranked if not offer.use_spot), None)
    spot = next((offer for offer in ranked if offer.use_spot), None)
    shown = regular or ranked[0]
    return {
        "accelerator": name,
        "count": whole(count),
        "infra": str(Place(shown.place.provider, shown.place.region)),
        "instance_type": shown.instance_type,
        "cpus": whole(shown.cpus),
        "memory": whole(shown.memory),
        "hourly_cost": regular and regular.price,
        "spot_hourly_cost": spot and spot.price,
        "spot_infra": spot and str(Place(spot.place.provider, spot.place.region)),
    }


def _stock_row(stock: Stock) -> Row:
    return {
        "accelerator": stock.accelerator,
        "infra": str(stock.place),
        "requestable": [whole(count) for count in stock.requestable],
        "total": whole(stock.total),
        "free": whole(stock.free),
        "node": stock.node,
    }


def table(found: Sequence[Row]) -> str:
    """Up to three tables: what can be rented, what each cluster or group holds, and what each of its nodes does."""
    priced, places, nodes = [], [], []
    for row in found:
        if "count" in row:
            costs = [None if row[key] is None else dollars(row[key]) for key in ("hourly_cost", "spot_hourly_cost")]
            machine = [row[key] for key in ("accelerator", "count", "infra", "instance_type", "cpus", "memory")]
            priced.append([*machine, *costs, row["spot_infra"]])
            continue
        counts = ["unknown" if row[key] is None else row[key] for key in ("total", "free")]
        if row["node"]:
            nodes.append([row["infra"], row["node"], row["accelerator"], *counts])
        else:
            places.append([row["accelerator"], row["infra"], ", ".join(map(str, row["requestable"])) or None, *counts])
    tables = (
        (("ACCELERATOR", "COUNT", "PLACE", "INSTANCE", "CPUS", "MEMORY (GiB)", "HOURLY", "SPOT", "SPOT PLACE"), priced),
        (("ACCELERATOR", "PLACE", "COUNTS FOR ONE NODE", "TOTAL", "FREE"), places),
        (("PLACE", "NODE", "ACCELERATOR", "TOTAL", "FREE"), nodes),
    )
    return "\n\n".join(render(header, lines) for header, lines in tables if lines) or "No accelerator matches."
