"""Turns a task and the providers' offers into the list of choices, in the order in which to try them."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from operator import attrgetter

from ..errors import InputError
from ..task.model import Resources, Task
from . import cheap_end, default_size, fit
from .choice import Choice
from .localizing import Localize, Matches, localized
from .offer import Capabilities, Offer, distinct, identity, price_or_last
from .price_list import PriceList
from .sources import Source, as_named, fitting


def candidates(task: Task, capabilities: Mapping[str, Capabilities]) -> list[str]:
    """The providers that are worth asking: the task allows them, and they can do what it needs."""
    return [
        name for name, able in capabilities.items() if any(fit.suits(task, one, name, able) for one in task.resources)
    ]


def rank(
    task: Task,
    sources: Mapping[str, Source],
    capabilities: Mapping[str, Capabilities],
    *,
    max_hourly_cost: float | None = None,
    localize: Localize | None = None,
    left_out: Mapping[str, str] | None = None,
    needed: Mapping[str, int] | None = None,
) -> list[Choice]:
    """Every way to run the task, best first. When there is none, the error says why and what would work.

    `sources` has an entry for each enabled provider; `left_out` says why the others have none.
    For a provider in `needed`, that many of its first choices are all there, and later ones may be missing.
    Its `localize` must then lower no price.
    """
    matcher = _Matcher(task, sources, capabilities, max_hourly_cost, needed or {})
    found = matcher.local_matches(localize) if localize else matcher.matches()
    choices = matcher.choices(found)
    if not choices and localize and any(len(default_size.steps(wanted)) > 1 for wanted in task.resources):
        # The account may be unable to use any machine of the default size.
        found = replace(matcher, any_size=True).local_matches(localize)
        choices = matcher.choices(found)
    if not choices:
        from .hints import explain

        raise InputError(explain(task, sources, capabilities, max_hourly_cost, left_out or {}, found))
    if len(task.resources) == 1:
        return choices
    first: dict[object, Choice] = {}
    for choice in choices:
        first.setdefault(identity(choice.offer), choice)
    return list(first.values()) if task.ordered else sorted(first.values(), key=_by_price)


def _by_price(choice: Choice) -> float:
    return price_or_last(choice.offer)


def _by_name(offer: Offer) -> tuple[str, str, str]:
    return (offer.place.region or "", offer.place.zone or "", offer.instance_type or "")


def _usable(offers: list[Offer], wanted: Resources, num_nodes: int, cap: float | None) -> list[Offer]:
    if wanted.zone:
        offers = [offer for offer in offers if fit.zone_fits(wanted, offer.place)]
    if cap is not None or wanted.max_hourly_cost is not None:
        offers = [offer for offer in offers if fit.within_caps(offer.price, wanted, num_nodes, cap)]
    return [offer for offer in offers if offer.available_nodes is None or offer.available_nodes >= num_nodes]


@dataclass(frozen=True)
class _Matcher:
    task: Task
    sources: Mapping[str, Source]
    capabilities: Mapping[str, Capabilities]
    cap: float | None
    needed: Mapping[str, int]
    any_size: bool = False

    def choices(self, found: Matches) -> list[Choice]:
        """By alternative, then by price."""
        nodes = self.task.num_nodes
        rented = {name for name in self.sources if not fit.more_will_do(self.capabilities[name])}
        choices: list[Choice] = []
        for wanted, by_provider in zip(self.task.resources, found, strict=True):
            offers = [offer for provider in sorted(by_provider) for offer in by_provider[provider]]
            offers = _usable(offers, wanted, nodes, self.cap)
            priced = sorted((offer for offer in offers if offer.price is not None), key=attrgetter("price"))
            unpriced = [offer for offer in offers if offer.price is None]
            choices += [Choice(offer, wanted, nodes, offer.place.provider in rented) for offer in priced + unpriced]
        return choices

    def matches(self) -> Matches:
        """Zone names, stock and price are judged once the offers are localized."""
        return [self._for_alternative(wanted) for wanted in self.task.resources]

    def local_matches(self, localize: Localize) -> Matches:
        """A provider whose account can use too little of its cheap end is asked again, about its whole list."""
        alternatives, listed = self.task.resources, self.matches()
        cut = [
            (index, name)
            for index, offers in enumerate(listed)
            for name in offers.keys() & self.needed
            if cheap_end.may_be_cut(offers[name], alternatives[index], self.needed[name])
        ]
        found = localized(self.task, listed, localize, {name for index, name in cut})
        short = {
            name
            for index, name in cut
            if not cheap_end.is_enough(found[index][name], listed[index][name], alternatives[index], self.needed[name])
        }
        if not short:
            return found
        listed = replace(self, needed={name: self.needed[name] for name in self.needed.keys() - short}).matches()
        again = localized(self.task, [{name: one[name] for name in short & one.keys()} for one in listed], localize)
        return [first | second for first, second in zip(found, again, strict=True)]

    def _for_alternative(self, wanted: Resources) -> dict[str, list[Offer]]:
        sources, capabilities = self.sources, self.capabilities
        providers = [name for name in sources if fit.suits(self.task, wanted, name, capabilities[name])]
        rented = [name for name in providers if not fit.more_will_do(capabilities[name])]

        found = {name: self._fitting(name, wanted) for name in providers if name not in rented}
        found |= self._modest(wanted, rented) if default_size.is_all_open(wanted) else self._sized(wanted, rented)
        # An instance type belongs to one provider, so it is not tried blindly on several.
        if len(rented) == 1 and sources[rented[0]] is None and not capabilities[rented[0]].live_offers:
            found[rented[0]] = as_named(rented[0], wanted)
        for name, offers in found.items():
            if wanted.zone:
                offers = [offer for offer in offers if fit.zone_id_fits(wanted, offer.place)]
            if isinstance(sources[name], Sequence):
                # Equal prices go by name, as in a price list. Of machines that cost nothing, their provider knows best.
                offers = distinct(sorted(offers, key=_by_name) if name in rented else offers)
            found[name] = offers
        return {name: offers for name, offers in found.items() if offers}

    def _fitting(
        self, name: str, wanted: Resources, counts: Callable[[Offer], bool] = lambda offer: True
    ) -> list[Offer]:
        source = self.sources[name]
        if isinstance(source, PriceList) and name in self.needed:
            return cheap_end.take(source.by_price(wanted), wanted, self.needed[name], counts)
        return list(fitting(source, wanted, self.capabilities[name]))

    def _sized(self, wanted: Resources, rented: Sequence[str]) -> dict[str, list[Offer]]:
        """Machines of the default size, and smaller ones only if none of those can be had."""
        *preferred, whatever_fits = default_size.steps(wanted)
        for size in () if self.any_size else preferred:
            found = {name: self._fitting(name, size) for name in rented}
            if any(_usable(offers, wanted, self.task.num_nodes, self.cap) for offers in found.values()):
                return found
        return {name: self._fitting(name, whatever_fits) for name in rented}

    def _modest(self, wanted: Resources, rented: Sequence[str]) -> dict[str, list[Offer]]:
        """For a task that gives no size. Failover must not carry it to a large machine, or to one with GPUs."""
        for cpus, size in default_size.modest_sizes(wanted):
            is_modest = partial(_is_modest, cpus)
            found = {name: self._fitting(name, size, is_modest) for name in rented}
            modest = [offer for offers in found.values() for offer in offers if is_modest(offer)]
            if usable := _usable(modest, wanted, self.task.num_nodes, self.cap):
                cheapest = min(map(price_or_last, usable))
                return {
                    name: [offer for offer in offers if is_modest(offer) or price_or_last(offer) < cheapest]
                    for name, offers in found.items()
                }
        return {name: self._fitting(name, wanted) for name in rented}


def _is_modest(cpus: int, offer: Offer) -> bool:
    return not offer.accelerator and (offer.cpus or 0) <= 2 * cpus
