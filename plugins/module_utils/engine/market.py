"""Asks every enabled provider what it has, all at once. One that is slow or broken is reported and left out."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar

from ..cluster.failures import DeniedError, NoCapacityError
from ..cluster.provider import Provider
from ..errors import InputError, MissingSdkError, SkyError
from ..plan import matching, selling
from ..plan.choice import Choice
from ..plan.offer import Capabilities, Offer
from ..plan.sources import Source
from ..providers import registry
from ..task.model import Resources, Task
from .environment import Environment
from .model import KEPT_CHOICES, Part
from .request import Request

T = TypeVar("T")

_PATIENCE_SECONDS = 90.0


@dataclass
class Market:
    env: Environment
    request: Request
    prices_only: bool = False  # nothing will be rented, so no credentials are needed
    sources: dict[str, Source] = field(default_factory=dict)
    left_out: dict[str, str] = field(default_factory=dict)  # why
    _price_lists: dict[str, Source] = field(default_factory=dict)
    _failed: set[str] = field(default_factory=set)  # not to be asked twice about one task

    @property
    def capabilities(self) -> dict[str, Capabilities]:
        return {name: self._capabilities_of(name) for name in registry.names()}

    def _capabilities_of(self, name: str) -> Capabilities:
        about = registry.about(name)
        if about.why_only_when_named and name not in self.env.listed:
            return replace(about.capabilities, only_when_named=True)
        return about.capabilities

    def rank(self, task: Task, whole: bool = False) -> list[Choice]:
        """The ways to run the task, best first. Unless `whole`, some may be missing after each provider's first."""
        enabled = {about.name: self._capabilities_of(about.name) for about in self.env.enabled}
        candidates = matching.candidates(task, enabled)
        passed_over = self._review_naming(candidates)
        self.gather(candidates, task)
        if not self.request.named_providers and all(able.only_when_named for able in enabled.values()):
            raise InputError(
                "No provider is enabled. To run on this machine, add -e sky_infra=local; on your own hosts, "
                "-e sky_infra=inventory/GROUP. The check playbook says how to enable a cloud."
                + "".join(f"\n{line}" for line in passed_over)
            )
        for line in passed_over:
            self.env.say(line)
        for name in set(registry.names()) - set(enabled):
            self.left_out[name] = f"It is not enabled. {registry.about(name).credentials_hint}"
        cap = self.request.get("max_hourly_cost")
        # One more than a plan keeps, so that it sees that there are more.
        needed = {name: KEPT_CHOICES + 1 for name in self.sources if not (whole or self._uses_reservations(name))}
        self._failed.clear()
        choices = matching.rank(
            task,
            self.sources,
            self.capabilities,
            max_hourly_cost=cap and float(cap),
            localize=self._localize,
            left_out=self.left_out,
            needed=needed,
        )
        if experimental := {name for name in self.sources if registry.about(name).experimental}:
            for choice in choices:
                choice.experimental = choice.offer.place.provider in experimental
        return choices

    def _review_naming(self, candidates: Sequence[str]) -> list[str]:
        """Warns of a provider that is planned only because it was named. Returns a line for each that was not."""
        lines = []
        for about in (about for about in self.env.enabled if about.why_only_when_named):
            if about.name in candidates:
                self.env.warn(f"{about.title} is planned only because you named it. {about.why_only_when_named}")
            elif not self.request.named_providers and about.name not in self.env.listed:
                reason = f"It is planned only when named, as in -e sky_infra={about.name}. {about.why_only_when_named}"
                self.env.note(Part(f"plan.left_out.{about.name}", reason))
                lines.append(f"{about.name} is left out: {reason}")
        return lines

    def gather(self, names: Iterable[str], task: Task) -> None:
        names = [name for name in names if self.env.is_asked_for(name) or not registry.about(name).why_only_when_named]
        self.sources = self.survey(names, lambda name: self._source(name, task))

    def survey(self, names: Iterable[str], question: Callable[[str], T]) -> dict[str, T]:
        names = list(names)
        answers: dict[str, T | Exception] = {}

        def work(name: str) -> None:
            try:
                answers[name] = question(name)
            except Exception as error:
                answers[name] = error

        # Daemon threads, so that a provider which hangs can be left behind.
        threads = [threading.Thread(target=work, args=(name,), daemon=True) for name in names]
        deadline = time.monotonic() + _PATIENCE_SECONDS
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join(max(0.0, deadline - time.monotonic()) if len(names) > 1 else None)
        found: dict[str, T] = {}
        for name in names:
            answer = answers.get(name, SkyError(f"It did not answer within {_PATIENCE_SECONDS:.0f} s."))
            if not isinstance(answer, Exception):
                found[name] = answer
            elif len(names) == 1 or isinstance(answer, InputError) or not isinstance(answer, SkyError):
                raise answer
            else:
                self._leave_out(name, answer)
        return found

    def _leave_out(self, name: str, error: SkyError) -> None:
        self.left_out[name] = str(error)
        self.env.note(Part(f"plan.left_out.{name}", str(error)))
        self.env.warn(f"{name} is left out: {error}")

    def _source(self, name: str, task: Task) -> Source:
        env, about = self.env, registry.about(name)
        has_credentials = env.has_credentials(name)
        if not has_credentials and not (env.check_mode or self.prices_only):
            raise SkyError(f"{about.title} has no credentials. {about.credentials_hint}")
        if about.capabilities.live_offers and (has_credentials or not about.capabilities.rented):
            wanted = [one for one in task.resources if one.provider in (None, name)]
            return _live_offers(env.provider(name), wanted, task.num_nodes)
        if name not in self._price_lists:
            from ..plan import catalog

            request = self.request
            where = (env.home / "catalogs", request.get("catalog_dir"), request.get("catalog_mirror"))
            prices = catalog.load(name, *where, say=env.say)
            self._price_lists[name] = prices and replace(prices, terms=selling.Terms.of(env.context(name).settings))
        return self._price_lists[name]

    def _uses_reservations(self, name: str) -> bool:
        try:
            return self.env.has_credentials(name) and self.env.provider(name).uses_reservations()
        except SkyError:  # `_localize` meets it too, and reports it
            return True

    def _localize(self, name: str, offers: Sequence[Offer], only_cheapest: bool) -> Sequence[Offer]:
        if name in self._failed:
            return []
        if not self.env.has_credentials(name):
            return offers
        try:
            return selling.without_unreserved(self.env.provider(name).localize(offers))
        except SkyError as error:
            if only_cheapest and isinstance(error, DeniedError) and error.scope == "region":
                return []  # dearer offers may be in other regions
            if self.env.check_mode:
                if not isinstance(error, MissingSdkError):
                    self.env.warn(f"The offers of {name} are shown as its price list has them: {error}")
                return offers
            if list(self.sources) == [name]:
                raise
            self._leave_out(name, error)
            self._failed.add(name)
            return []


def _live_offers(provider: Provider, alternatives: Sequence[Resources], num_nodes: int) -> list[Offer]:
    """A provider may say why it can't meet an alternative. That matters only if it can meet none."""
    offers: list[Offer] = []
    reasons = []
    for wanted in alternatives:
        try:
            offers += provider.offers(wanted, num_nodes)
        except NoCapacityError as error:
            reasons.append(str(error))
    if reasons and not offers:
        raise NoCapacityError("\n".join(dict.fromkeys(reasons)))
    return offers
