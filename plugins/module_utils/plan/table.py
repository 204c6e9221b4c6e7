"""The plan as people read it, and as `sky_result` holds it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from .choice import Choice
from .columns import dollars, duration, listing, render
from .offer import Capabilities
from .price_list import PriceList
from .sources import Source

# Ansible copies and templates the result several times, at a cost for each entry.
_CONSIDERED = 20


def _best_of_each(choices: Sequence[Choice], capabilities: Mapping[str, Capabilities]) -> list[Choice]:
    """One for each provider, accelerator and spot choice; where nothing is rented, for each context or group."""
    best: dict[object, Choice] = {}
    for choice in choices:
        place = choice.offer.place
        region = None if capabilities[place.provider].rented else place.region
        best.setdefault((place.provider, region, choice.resources.accelerator, choice.offer.use_spot), choice)
    return list(best.values())


def plan_table(
    choices: Sequence[Choice], capabilities: Mapping[str, Capabilities], chosen: Choice | None = None
) -> str:
    """`chosen` is by default the first choice. What its marks mean follows the table."""
    chosen = chosen or choices[0]
    shown = _best_of_each([chosen, *choices], capabilities)
    numbers = {note: index for index, note in enumerate(dict.fromkeys(n for one in shown for n in one.notes), 1)}
    rows = []
    for choice in shown:
        offer = choice.offer
        machine = (offer.instance_type, choice.num_nodes, offer.cpus, offer.memory, offer.accelerator)
        cost = dollars(choice.hourly_cost) + (" spot" if offer.use_spot else "")
        marks = ["<- chosen"] * (choice is chosen) + ["(experimental)"] * choice.experimental
        rows.append((offer.place, *machine, cost, " ".join(marks + [f"[{numbers[note]}]" for note in choice.notes])))
    lines = [render(("PLACE", "INSTANCE", "NODES", "CPUS", "MEMORY (GiB)", "ACCELERATORS", "HOURLY COST", ""), rows)]
    lines += [f"[{number}] {note}" for note, number in numbers.items()]
    if untried := sorted({choice.offer.place.provider for choice in shown if choice.experimental}):
        lines.append(
            f"Experimental: our code for {listing(untried)} was checked only against our own reading of the API. "
            "After down, make sure in the provider's console that nothing is left."
        )
    return "\n".join(lines)


def considered(choices: Sequence[Choice], limit: int = _CONSIDERED) -> list[dict[str, Any]]:
    """The first choices in the order of trial, and beyond `limit` the best of each provider and alternative."""
    shown = list(choices[:limit])
    seen = {(choice.offer.place.provider, id(choice.resources)) for choice in shown}
    for choice in choices[limit:]:
        if (kind := (choice.offer.place.provider, id(choice.resources))) not in seen:
            seen.add(kind)
            shown.append(choice)
    return [choice.as_result() for choice in shown]


def plan_notes(
    choice: Choice,
    capabilities: Mapping[str, Capabilities],
    sources: Mapping[str, Source] | None = None,
    max_hours: float | None = None,
) -> list[str]:
    """The lines under the table: the most that the cluster can cost, what that leaves out, and how old prices are."""
    notes = _cost_notes(choice, max_hours) if capabilities[choice.offer.place.provider].rented else []
    for provider, source in sorted((sources or {}).items()):
        if isinstance(source, PriceList) and source.age_seconds is not None and source.warnings:
            notes.append(f"The prices of {provider} are {duration(source.age_seconds)} old ({source.source}).")
    return notes


def _cost_notes(choice: Choice, max_hours: float | None) -> list[str]:
    cost = choice.hourly_cost
    if cost is None:
        why = "the price list is not believed" if choice.offer.why_unpriced else "no price list has a price"
        notes = [f"The cost is unknown: {why} for this machine."]
    elif max_hours is not None and max_hours > 0:
        notes = [f"These machines cost at most {dollars(cost * max_hours)}: {max_hours:g} h at {dollars(cost)}."]
    else:
        notes = [f"These machines cost {dollars(cost * 24)} a day, with no limit while a job runs. See sky_max_hours."]
    notes.append("The price leaves out disks, addresses and egress. Disks bill while a cluster is stopped, too.")
    if choice.offer.use_spot:
        notes.append("Spot prices change, and the provider may take the machines back at any time.")
    if choice.resources.disk_tier in ("ultra", "best"):
        notes.append(f"Warning: a disk with disk_tier: {choice.resources.disk_tier} can cost more than its machine.")
    return notes
