"""What the failures of one round of failover rule out, and the account of them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from operator import attrgetter
from typing import Any

from .choice import Choice
from .columns import dollars, render
from .offer import Offer, Place, Scope, identity

FamilyOf = Callable[[Offer], object]


def _request(choice: Choice) -> tuple[object, ...]:
    """A lack of A100s, or of spot quota, proves nothing about another alternative of the task."""
    wanted = choice.resources
    return (wanted.accelerator, wanted.instance_type, wanted.use_spot)


def _ruled_out(choice: Choice, scope: Scope) -> tuple[object, ...]:
    offer, place = choice.offer, choice.offer.place
    if scope == "provider":
        return (scope, place.provider)
    if scope == "host" and "host" in offer.details:
        return (scope, place.provider, offer.details["host"])
    if scope in ("offer", "host"):
        return ("offer", identity(offer))
    if scope == "family":
        return (scope, place.provider, place.region, offer.use_spot)
    return (scope, place if scope == "zone" else Place(place.provider, place.region), _request(choice))


@dataclass(frozen=True)
class Blocks:
    """Each round starts with an empty one. `family_of` may ask a provider, so it is called only where it matters."""

    family_of: FamilyOf = attrgetter("instance_type")
    entries: frozenset[tuple[object, ...]] = frozenset()

    def block(self, choice: Choice, scope: Scope, only_this_request: bool = False) -> Blocks:
        """Rule out the choice that failed, and all that shares its host, zone, family, region or provider."""
        entry = _ruled_out(choice, scope)
        if scope == "family":
            added = {entry, (*entry, self.family_of(choice.offer)), _ruled_out(choice, "offer")}
        else:
            added = {(*entry, _request(choice)) if scope == "provider" and only_this_request else entry}
        return replace(self, entries=self.entries | added)

    def allows(self, choice: Choice) -> bool:
        scopes: tuple[Scope, ...] = ("provider", "region", "zone", "host", "offer")
        if any(_ruled_out(choice, scope) in self.entries for scope in scopes):
            return False
        if (*_ruled_out(choice, "provider"), _request(choice)) in self.entries:
            return False
        region = _ruled_out(choice, "family")
        return region not in self.entries or (*region, self.family_of(choice.offer)) not in self.entries

    def next(self, choices: Iterable[Choice]) -> Choice | None:
        return next(filter(self.allows, choices), None)


@dataclass(frozen=True)
class Attempt:
    choice: Choice
    outcome: str  # "no capacity", "quota", ...
    detail: str = ""  # the provider's own words
    scope: Scope | None = None  # what it ruled out; None when it worked

    def is_like(self, other: Attempt) -> bool:
        """Whether one provider gave both the same kind of answer to the same request."""
        mine, theirs = self.choice, other.choice
        same_provider = mine.offer.place.provider == theirs.offer.place.provider
        return same_provider and self.outcome == other.outcome and _request(mine) == _request(theirs)

    def as_result(self) -> dict[str, Any]:
        blocked = {"blocked": self.scope} if self.scope else {}
        return {**self.choice.as_result(), "outcome": self.outcome, "detail": self.detail, **blocked}


def attempts_table(attempts: Sequence[Attempt]) -> str:
    header = ("PLACE", "INSTANCE", "ACCELERATORS", "HOURLY", "OUTCOME", "RULES OUT", "DETAIL")
    rows = []
    for attempt in attempts:
        offer = attempt.choice.offer
        cost = dollars(attempt.choice.hourly_cost) + (" spot" if offer.use_spot else "")
        words = attempt.detail or None
        rows.append((offer.place, offer.instance_type, offer.accelerator, cost, attempt.outcome, attempt.scope, words))
    return render(header, rows)
