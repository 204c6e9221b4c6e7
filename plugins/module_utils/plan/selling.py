"""Where GCP's price list promises more than GCP sells: rates of its queue (DWS), and types that need the queue."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from ..task.model import Accelerator
from ..task.values import as_boolean
from .columns import dollars
from .offer import Offer
from .price_file import Rows

# https://cloud.google.com/compute/docs/accelerator-optimized-machines, as gpuhunt reads it.
_NOT_ON_DEMAND = re.compile(r"a3-highgpu-[124]g|a3-ultragpu-|a4x?-")
OTHER_WAYS = "queue for it with config.gcp.managed_instance_group, or name a reservation in config.gcp"
ONLY_RESERVED = "GCP does not sell this type on demand, so it needs room in one of your reservations."

# In the published list, one GPU's regular prices differ by up to 1.61 times, and its queued rates lie 1.71 times or
# more under the lowest of them.
_GAP = 1.65
# Lists hold huge prices for what they could not look up.
_PLACEHOLDER = 4

# By region and zone, why a price is not believed.
Doubts = Mapping[tuple[str, str], str]


@dataclass(frozen=True)
class Terms:
    """How the user buys, besides on demand and as spot."""

    queued: bool = False
    reserved: bool = False

    @classmethod
    def of(cls, settings: Mapping[str, Any]) -> Terms:
        reserved = settings.get("specific_reservations") or as_boolean(settings.get("prioritize_reservations"))
        return cls(bool(settings.get("managed_instance_group")), bool(reserved))


def is_on_demand(provider: str, instance_type: str | None) -> bool:
    return provider != "gcp" or not _NOT_ON_DEMAND.match(instance_type or "")


def without_unreserved(localized: Iterable[Offer]) -> list[Offer]:
    """Room in a reservation has been given the price 0."""
    return [offer for offer in localized if offer.price is not None or offer.why_unpriced != ONLY_RESERVED]


def queued_rates(apart: Mapping[Accelerator, Rows], number: Callable[[str], float | None]) -> dict[Accelerator, Doubts]:
    """The on-demand prices of GPUs that lie far under the same GPU's elsewhere, or under its spot price."""
    priced = [
        (gpus, (region, zone), price, number(spot) or 0.0)
        for gpus, rows in apart.items()
        if not gpus.is_tpu
        for region, zone, regular, spot in rows
        if (price := number(regular))
    ]
    prices_of_one = defaultdict(set)
    for gpus, (region, _zone), price, _spot_price in priced:
        prices_of_one[gpus.name].add((region, price / gpus.count))
    usual = {name: _above_the_gap(price for _region, price in prices) for name, prices in prices_of_one.items()}
    found: defaultdict[Accelerator, dict[tuple[str, str], str]] = defaultdict(dict)
    for gpus, place, price, spot_price in priced:
        if price / gpus.count < usual[gpus.name]:
            sign = f"elsewhere it costs {dollars(usual[gpus.name] * gpus.count)} or more"
        elif price < spot_price:
            sign = f"as spot it costs {dollars(spot_price)}"
        else:
            continue
        found[gpus][place] = (
            f"The listed {dollars(price)} an hour for {gpus} in {place[0].strip()} "
            f"looks like the rate of GCP's queue (DWS): {sign}."
        )
    return dict(found)


def _above_the_gap(prices: Iterable[float]) -> float:
    """The lowest regular price, or 0 if all are alike. A median would not do, as most regions may be wrong."""
    rising = sorted(prices)
    real = [price for price in rising if price <= _PLACEHOLDER * rising[len(rising) // 2]]
    return max((high for low, high in pairwise(real) if high > _GAP * low), default=0.0)
