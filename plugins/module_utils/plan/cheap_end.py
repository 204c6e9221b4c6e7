"""A broad task fits 100,000 rows, of which a launch looks at a few. This takes the cheap end of a price list."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence

from ..task.model import Resources
from . import fit
from .offer import Offer, price_or_last

# An account can't use every region, so more is taken than is needed.
_SURPLUS = 5


def take(by_price: Iterable[Offer], wanted: Resources, needed: int, counts: Callable[[Offer], bool]) -> list[Offer]:
    """Every offer up to the price by which there are enough that count."""
    taken: list[Offer] = []
    missing, highest = _SURPLUS * needed, math.inf
    for offer in by_price:
        if price_or_last(offer) > highest:
            break
        taken.append(offer)
        missing -= _is_in_zone(offer, wanted) and counts(offer)
        if missing == 0:
            highest = price_or_last(offer)
    return taken


def may_be_cut(taken: Sequence[Offer], wanted: Resources, needed: int) -> bool:
    return sum(_is_in_zone(offer, wanted) for offer in taken) >= _SURPLUS * needed


def is_enough(localized: Iterable[Offer], taken: Sequence[Offer], wanted: Resources, needed: int) -> bool:
    """Whether the account can use `needed` of what was taken."""
    highest = price_or_last(taken[-1])
    return sum(price_or_last(offer) <= highest and fit.zone_fits(wanted, offer.place) for offer in localized) >= needed


def _is_in_zone(offer: Offer, wanted: Resources) -> bool:
    return fit.zone_id_fits(wanted, offer.place) and fit.zone_fits(wanted, offer.place)
