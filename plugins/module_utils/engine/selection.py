"""`down` and `stop` for several clusters: those that `sky_matching` or `sky_all_clusters` picks among the owner's."""

from __future__ import annotations

import threading
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from ..cluster.identity import ClusterId, is_owned_by
from ..cluster.model import Machine
from ..errors import InputError, SkyError
from ..parallel import outcomes
from ..plan.offer import Place
from . import locate, overview, remembered
from .environment import Environment
from .model import Cluster, Part
from .request import CONTROLLERS, JOBS_CONTROLLER, Request
from .result import sky_result

_AT_ONCE = 8


class Selection(list[Request]):
    """One request for each cluster."""

    def __init__(self, *requests: Request) -> None:
        super().__init__(requests)
        self.doubts: list[str] = []  # why there may be more


def is_several(request: Request) -> bool:
    return "matching" in request.values or bool(request.get("all_clusters"))


def clusters(env: Environment, request: Request) -> Selection:
    """A plain name stands as it is. A pattern takes no other owner's cluster, and none that managed jobs need."""
    if not is_several(request):
        return Selection(request)
    if request.names_a_cluster:
        raise InputError(
            "sky_cluster or sky_task names one cluster, and sky_matching or sky_all_clusters picks several. "
            "Nothing was changed. Give only one of them."
        )
    if "matching" in request.values and request.get("all_clusters"):
        raise InputError("Give names or sky_all_clusters, not both. Nothing was changed.")
    words = request.get("matching", ["*"])
    names = [word for word in words if not overview.is_pattern(word)]
    selection = Selection(*(_for_one(request, name) for name in dict.fromkeys(names)))
    if patterns := [word for word in words if overview.is_pattern(word)]:
        _add_matches(env, request, patterns, names, selection)
    if selection.doubts and not selection:
        raise SkyError("\n".join(["No matching cluster was found, but there may be some.", *selection.doubts]))
    return selection


def _add_matches(
    env: Environment, request: Request, patterns: list[str], taken: list[str], selection: Selection
) -> None:
    def matters(cluster: remembered.Remembered) -> bool:
        is_there = cluster.cache.place is not None and request.covers(cluster.cache.place)
        return is_there and is_owned_by(cluster.key, request.owner) and overview.matches(cluster.name, patterns)

    found, asked, unreachable = overview.survey(env, request, matters)
    selection.doubts += [f"{name}: {why}" for name, why in unreachable.items() if request.covers(Place(name))]
    selection.doubts += filter(None, [locate.why_none_was_asked(env, request)])
    places: dict[str, list[Place]] = {}
    spared = []
    for machines in found:
        covered = [each for each in machines if request.covers(each.place)]
        if not covered or not is_owned_by(covered[0].key, request.owner):
            continue
        name = _name_of(env, request.owner, covered)
        if name is None:
            selection.doubts.append(f"{covered[0].key} on {covered[0].place} does not tell its name. Give that name.")
        elif name in CONTROLLERS or any(each.record and each.record.origin == JOBS_CONTROLLER for each in covered):
            spared += [name] if name not in taken and overview.matches(name, patterns) else []
        else:
            places.setdefault(name, []).extend(Place(each.place.provider, each.place.region) for each in covered)
    # A cluster may really be called `run[1]`, and then `run1` is not meant.
    exact, patterns = places.keys() & patterns, [each for each in patterns if each not in places]
    for name in sorted(places.keys() - taken):
        if name in exact or overview.matches(name, patterns):
            twins = list(dict.fromkeys(places[name]))
            selection += [_for_one(request, name, place if len(twins) > 1 else None) for place in twins]
    if spared:
        env.say(f"Left alone, as managed jobs use them: {', '.join(spared)}. A pattern never takes those.")
    for pattern in patterns:
        if not any(overview.matches(name, [pattern]) for name in places):
            what = "no cluster" if pattern == "*" else f"no cluster that matches {pattern!r}"
            env.say(f"{request.owner} has {what}{' besides' if spared else ''}. Asked: {', '.join(asked)}.")


def _name_of(env: Environment, owner: str, machines: list[Machine]) -> str | None:
    """Where a provider has no room for a record, the key confirms a guess."""
    key = machines[0].key
    guesses = [each.record.id.name for each in machines if each.record]
    guesses = guesses or [key.removeprefix("sky-").rpartition("-")[0], *(e.name for e in remembered.clusters(env.home))]
    return next((name for name in guesses if ClusterId(owner, name).key == key), None)


def _for_one(request: Request, name: str, place: Place | None = None) -> Request:
    narrower = {"infra": str(place)} if place and not request.infra.zone else {}
    return request.with_variables(cluster=name, matching=None, all_clusters=None, **narrower)


def end_each(
    env: Environment, selection: Selection, operation: Callable[[Environment, Request], Cluster]
) -> list[Cluster]:
    """Side by side. A failure stops none of the others, and one error names all that failed."""
    turn = threading.Lock()
    reported: list[list[object]] = [[] for _request in selection]
    # Twins share what is remembered of them, so they take turns.
    turns = {request.cluster.key: threading.Lock() for request in selection}

    def inventory(group: str) -> Mapping[str, Mapping[str, Any]]:
        with turn:
            return env.inventory(group)

    def end(position: int) -> Cluster:
        request = selection[position]
        own = replace(env.about_cluster(request.cluster.key), inventory=inventory)
        own = replace(own, reporter=replace(env.reporter, note=reported[position].append))
        with turns[request.cluster.key]:
            return operation(own, request)

    ended = outcomes(end, range(len(selection)), _AT_ONCE)
    if len(selection) == 1:
        for value in reported[0]:
            env.note(value)
    env.note(Part("clusters", [result["cluster"] for result in map(sky_result, reported) if "cluster" in result]))
    _raise_failures(selection, ended)
    return [each for each in ended if isinstance(each, Cluster)]


def _raise_failures(selection: Selection, ended: list[Cluster | Exception]) -> None:
    pairs = zip(selection, ended, strict=True)
    failures = [(request.cluster.name, each) for request, each in pairs if isinstance(each, Exception)]
    for _name, failure in failures:
        if not isinstance(failure, SkyError | OSError) or (len(selection) == 1 and not selection.doubts):
            raise failure
    lines = [f"{len(failures)} of {len(selection)} clusters failed."] if failures else []
    lines += [f"{name}: {failure}" for name, failure in failures]
    if selection.doubts:
        lines += ["There may be more clusters that match, and they may still be billing.", *selection.doubts]
    if lines:
        raise SkyError("\n".join(lines))
