"""Says why nothing fits a task, and what would."""

from __future__ import annotations

import difflib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from ..task.model import Amount, Resources, Task
from . import default_size, fit, selling, special_types
from . import sources as offered
from .columns import dollars, listing
from .offer import Capabilities, Offer, price_or_last
from .price_list import PriceList

# The key of the task file that ruled out the last offers, and the explanation.
_Reason = tuple[str, str]


def describe(wanted: Resources, num_nodes: int = 1) -> str:
    """`2x A100:3, cpus 8+, spot`."""
    parts = [
        wanted.instance_type,
        wanted.accelerator and str(wanted.accelerator),
        wanted.cpus and f"cpus {wanted.cpus}",
        wanted.memory and f"memory {wanted.memory}",
        wanted.use_spot and "spot",
    ]
    place = "/".join(part or "*" for part in (wanted.provider, wanted.region, wanted.zone)).rstrip("/*")
    hardware = ", ".join(part for part in parts if isinstance(part, str)) or "any machine"
    return f"{num_nodes}x {hardware}" + (f" on {place}" if place else "")


def explain(
    task: Task,
    sources: Mapping[str, offered.Source],
    capabilities: Mapping[str, Capabilities],
    max_hourly_cost: float | None,
    left_out: Mapping[str, str],
    matches: Sequence[Mapping[str, Sequence[Offer]]],
) -> str:
    """`matches` holds, for each alternative, the localized offers whose hardware and region did fit."""
    lines = []
    for wanted, matched in zip(task.resources, matches, strict=True):
        search = _Search(task, wanted, sources, capabilities, max_hourly_cost, left_out)
        key, reason = search.reason(matched)
        start = key if key.startswith("sky_") else task.locate(key)
        lines.append(f"{start}: nothing fits {describe(wanted, task.num_nodes)}. {reason}{search.special_type()}")
    named = {wanted.provider for wanted in task.resources}
    lines += [f"{name} is not in use: {left_out[name]}" for name in sorted(left_out) if name in named]
    if None in named:
        absent = [name for name in sorted(left_out) if name not in named and name not in sources]
        absent = [name for name in absent if not (name in capabilities and capabilities[name].only_when_named)]
        if len(absent) > 3:
            lines.append(f"Not in use: {listing(absent, limit=20)}. The check playbook says how to enable them.")
        else:
            lines += [f"{name} is not in use: {left_out[name]}" for name in absent]
    return "\n".join(dict.fromkeys(lines))


def _similar(name: str, known: Iterable[str]) -> list[str]:
    spelling = {one.lower(): one for one in sorted(known)}
    close = difflib.get_close_matches(name.lower(), spelling, n=4)
    related = [one for one in spelling if one.startswith(name.lower()) or name.lower().startswith(one)]
    return [spelling[one] for one in dict.fromkeys([*related[:3], *close])][:4]


def _instead(name: str, known: set[str]) -> str:
    if similar := _similar(name, known):
        return f" Did you mean {listing(similar, 'or')}?"
    return f" On offer: {listing(sorted(known))}." if known else ""


@dataclass
class _Search:
    """Applies one alternative's conditions one by one, to find the one that leaves nothing."""

    task: Task
    wanted: Resources
    sources: Mapping[str, offered.Source]
    capabilities: Mapping[str, Capabilities]
    cap: float | None
    left_out: Mapping[str, str]

    def reason(self, matched: Mapping[str, Sequence[Offer]]) -> _Reason:
        if not any(matched.values()) and (unsold := self._not_on_demand()):
            return unsold
        if matched:
            return self._after_matching(matched)
        task, wanted = self.task, self.wanted
        addressed = [
            name
            for name, able in sorted(self.capabilities.items())
            if fit.is_addressed(wanted, name, able)
            # A provider that can't run the task may never have been asked for offers.
            and (name in self.sources or (name not in self.left_out and fit.inability(task, wanted, able)))
        ]
        if not addressed:
            return "resources.infra", self._no_provider()
        unable = {name: lack for name in addressed if (lack := fit.inability(task, wanted, self.capabilities[name]))}
        skipped = " ".join(
            f"{listing(name for name in unable if unable[name] == lack)} can't {lack[1]}."
            for lack in dict.fromkeys(unable.values())
        )
        providers = [name for name in addressed if name not in unable]
        if not providers:
            key = unable[addressed[0]][0]
            able = [name for name, can in sorted(self.capabilities.items()) if not fit.inability(task, wanted, can)]
            return key, f"{skipped} Change {key}" + (f", or use {listing(able, 'or')}." if able else ".")
        unlisted = [name for name in providers if self.sources[name] is None and self.capabilities[name].rented]
        providers = [name for name in providers if name not in unlisted]
        no_list = (
            f"There is no price list for {listing(unlisted)}: "
            "set sky_catalog_dir, or name the provider, a region and an instance_type."
        )
        key, reason = self._among(providers) if providers else ("resources", "")
        return key, " ".join(filter(None, [reason, skipped, no_list if unlisted else ""]))

    def special_type(self) -> str:
        """The cheapest machine that would fit if the task named it."""
        wanted, nodes = self.wanted, self.task.num_nodes
        offers = [
            offer
            for provider in (() if wanted.instance_type else self._able())
            for name in offered.instance_types(self.sources[provider])
            if special_types.kind_of(provider, name) not in (None, special_types.INTERNAL)
            for offer in self._offers([provider], replace(wanted, instance_type=name))
            if fit.zone_fits(wanted, offer.place) and fit.within_caps(offer.price, wanted, nodes, self.cap)
        ]
        if not offers:
            return ""
        best = min(offers, key=lambda offer: (price_or_last(offer), offer.instance_type))
        kind = special_types.kind_of(best.place.provider, best.instance_type)
        return f" A {kind} type fits, but is chosen only by name: set instance_type: {best.instance_type}."

    def _able(self) -> list[str]:
        return [name for name in self.sources if fit.suits(self.task, self.wanted, name, self.capabilities[name])]

    def _not_on_demand(self) -> _Reason | None:
        """Looks at what GCP would offer to someone who queues."""
        prices, wanted = self.sources.get("gcp"), self.wanted
        if not (isinstance(prices, PriceList) and "gcp" in self._able()) or prices.terms.queued or wanted.use_spot:
            return None
        queued = replace(prices, terms=selling.Terms(queued=True)).offers(wanted)
        types = {offer.instance_type for offer in queued}
        if not types or any(selling.is_on_demand("gcp", name) for name in types):
            return None
        names = listing(sorted(map(str, types)), "or")
        return "resources.use_spot", f"GCP does not sell {names} on demand. Set use_spot: true, {selling.OTHER_WAYS}."

    def _no_provider(self) -> str:
        if self.wanted.provider:
            enabled = f" Enabled: {listing(sorted(self.sources))}." if self.sources else ""
            return f"{self.wanted.provider} is not enabled. The check playbook says what it needs.{enabled}"
        by_name = [name for name, able in sorted(self.capabilities.items()) if able.only_when_named]
        cure = f", or name one: {listing((f'-e sky_infra={name}' for name in by_name), 'or')}" if by_name else ""
        return f"No provider is enabled. Add credentials for one (the check playbook says how){cure}."

    def _offers(self, providers: Sequence[str], wanted: Resources) -> list[Offer]:
        return [
            one for name in providers for one in offered.fitting(self.sources[name], wanted, self.capabilities[name])
        ]

    def _among(self, providers: Sequence[str]) -> _Reason:
        wanted = self.wanted
        if wanted.instance_type:
            types = {name for provider in providers for name in offered.instance_types(self.sources[provider])}
            if not any(fit.same_name(wanted.instance_type, name) for name in types):
                absent = f"There is no {wanted.instance_type} on {listing(providers, 'or')}."
                return "resources.instance_type", absent + _instead(wanted.instance_type, types)
        if reason := self._accelerator(providers):
            return "resources.accelerators", reason
        loose = replace(wanted, region=None, images={}, memory=None, cpus=None)
        # Any size at all, which also brings in the hosts that are too small to be a default.
        pool = self._offers(providers, replace(loose, cpus=default_size.ANY))
        if not pool:
            if self._offers(providers, replace(loose, use_spot=not wanted.use_spot)):
                how = "on demand" if wanted.use_spot else "as spot"
                return "resources.use_spot", f"It is sold only {how}. Set use_spot: {str(not wanted.use_spot).lower()}."
            if wanted.instance_type and wanted.accelerator:
                hosts = {offer.instance_type for offer in self._offers(providers, replace(loose, instance_type=None))}
                cure = f" {listing(sorted(filter(None, hosts)))} can." if any(hosts) else ""
                return "resources.instance_type", f"{wanted.instance_type} can't have {wanted.accelerator}.{cure}"
            return "resources", f"Nothing is in stock on {listing(providers, 'or')}."
        for key in ("cpus", "memory"):
            left = [offer for offer in pool if key not in self._unmet(offer)]
            if not left:
                return f"resources.{key}", self._size(key, pool)
            pool = left
        return self._place(pool)

    def _unmet(self, offer: Offer) -> list[str]:
        return fit.unmet(self.wanted, offer, fit.more_will_do(self.capabilities[offer.place.provider]))

    def _accelerator(self, providers: Sequence[str]) -> str | None:
        asked = self.wanted.accelerator
        if asked is None:
            return None
        stock = {name: offered.accelerators(self.sources[name]) for name in providers}
        for name, kinds in stock.items():
            if any(fit.accelerator_fits(asked, kind, fit.more_will_do(self.capabilities[name])) for kind in kinds):
                return None
        counts = {
            name: {kind.count for kind in kinds if fit.same_name(kind.name, asked.name)}
            for name, kinds in stock.items()
        }
        if having := [name for name in providers if counts[name]]:
            sizes = listing(sorted(map(float, set().union(*counts.values()))))
            return f"{listing(having)} {'offer' if having[1:] else 'offers'} {asked.name} in counts of {sizes}."
        absent = f"There is no {asked.name} on {listing(providers, 'or', limit=20)}."
        elsewhere = [
            name
            for name in sorted(set(self.sources) - set(providers))
            if any(fit.same_name(kind.name, asked.name) for kind in offered.accelerators(self.sources[name]))
        ]
        if elsewhere:
            return f"{absent} It is on offer on {listing(elsewhere)}."
        return absent + _instead(asked.name, {kind.name for kinds in stock.values() for kind in kinds})

    def _size(self, key: str, pool: Sequence[Offer]) -> str:
        asked: Amount = getattr(self.wanted, key)
        unit = "CPUs" if key == "cpus" else "GiB for each CPU" if asked.per_cpu else "GiB"
        sizes = {
            round(size / ((offer.cpus or 1) if asked.per_cpu else 1), 2)
            for offer in pool
            if (size := getattr(offer, key)) is not None
        }
        if not sizes:
            return f"The size of these machines is not known. Leave out {key}."
        if max(sizes) < asked.value or asked.at_least or asked.per_cpu:
            return f"The most on offer is {max(sizes):g} {unit}."
        nearest = min(size for size in sizes if size >= asked.value)
        return f"No machine has exactly {asked} {unit}. Write {key}: {asked}+ to allow {nearest:g}."

    def _place(self, pool: Sequence[Offer]) -> _Reason:
        wanted = self.wanted
        local = [offer for offer in pool if fit.region_fits(wanted, offer.place)]
        if local and wanted.zone:
            zones = {offer.place.zone for offer in local if offer.place.zone}
            cure = f" It is in {listing(sorted(zones))}." if zones else " Leave out the zone."
            return "resources.infra", f"It is not on offer in the zone {wanted.zone}.{cure}"
        regions = {offer.place.region for offer in pool if offer.place.region}
        if wanted.region and not any(fit.same_name(wanted.region, region) for region in regions):
            return "resources.infra", f"It is not on offer in {wanted.region}.{_instead(wanted.region, regions)}"
        if not local:
            return "resources.image_id", f"It is on offer in {listing(sorted(regions))}. Give an image for one of them."
        return "resources", "Name an instance_type, or ask for other resources."

    def _after_matching(self, matched: Mapping[str, Sequence[Offer]]) -> _Reason:
        wanted, nodes = self.wanted, self.task.num_nodes
        pool = [offer for offers in matched.values() for offer in offers]
        if not pool:
            return "resources.infra", f"Your account on {listing(sorted(matched))} can use no place that offers it."
        if not (in_zone := [offer for offer in pool if fit.zone_fits(wanted, offer.place)]):
            return self._place(pool)
        enough = [offer for offer in in_zone if offer.available_nodes is None or offer.available_nodes >= nodes]
        if not enough:
            best = max(in_zone, key=lambda offer: offer.available_nodes or 0)
            return (
                "num_nodes",
                f"{best.place} has room for {best.available_nodes} such nodes. Free some, or ask for less.",
            )
        cheapest = min(enough, key=lambda offer: (offer.price is None, offer.price or 0, str(offer.place)))
        by_task = fit.within_caps(cheapest.price, Resources(), nodes, self.cap)
        key = "resources.max_hourly_cost" if by_task else "sky_max_hourly_cost"
        cap = dollars(wanted.max_hourly_cost if by_task else self.cap)
        if cheapest.price is None:
            why = f" {cheapest.why_unpriced}" if cheapest.why_unpriced else ""
            cure = "Set sky_catalog_dir, or drop the cap."
            return key, f"Its price is unknown, so the cap of {cap} can't be kept.{why} {cure}"
        cost, whom = (cheapest.price, "one node") if by_task else (cheapest.price * nodes, "all nodes")
        machine = f"{cheapest.instance_type or 'a node'} in {cheapest.place}"
        return key, f"The cheapest, {machine}, costs {dollars(cost)} an hour for {whom}. The cap is {cap}."
