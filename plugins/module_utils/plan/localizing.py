"""Has each provider fit its matching offers to the user's account."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence

from ..parallel import each
from ..task.model import Task
from . import fit
from .offer import Offer, distinct

# Gets a provider, its offers, and whether those are only the cheapest.
Localize = Callable[[str, Sequence[Offer], bool], Sequence[Offer]]
# For each alternative of a task, by provider.
Matches = list[dict[str, list[Offer]]]


def localized(task: Task, found: Matches, localize: Localize, cut: Collection[str] = ()) -> Matches:
    """Ask each provider once, all at the same time, and hand what comes back to the alternatives that it suits."""

    def for_each_alternative(provider: str) -> dict[int, list[Offer]]:
        sent = {index: offers[provider] for index, offers in enumerate(found) if provider in offers}
        if len(sent) == 1:
            return {index: list(localize(provider, offers, provider in cut)) for index, offers in sent.items()}
        back = localize(provider, distinct(offer for offers in sent.values() for offer in offers), provider in cut)
        kinds = {index: set(map(_hardware, offers)) for index, offers in sent.items()}
        known = set().union(*kinds.values())

        def belongs(offer: Offer, index: int) -> bool:
            wanted, kind = task.resources[index], _hardware(offer)
            if not fit.region_fits(wanted, offer.place) or offer.use_spot != wanted.use_spot:
                return False
            return kind in kinds[index] if kind in known else not fit.unmet(wanted, offer)

        return {index: [offer for offer in back if belongs(offer, index)] for index in sent}

    providers = sorted({provider for offers in found for provider in offers})
    answers = dict(zip(providers, each(for_each_alternative, providers), strict=True))
    return [{provider: answers[provider][index] for provider in offers} for index, offers in enumerate(found)]


def _hardware(offer: Offer) -> tuple[object, ...]:
    return (offer.instance_type, offer.cpus, offer.memory, offer.accelerator, offer.use_spot)
