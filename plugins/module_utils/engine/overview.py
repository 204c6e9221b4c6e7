"""`status` and `gpus`: questions to every provider at once, neither of which changes a cluster."""

from __future__ import annotations

import fnmatch
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from ..cluster.fleet import in_rank_order
from ..cluster.model import Machine
from ..errors import InputError, SkyError
from ..plan.offer import Place
from ..providers import registry
from . import head_visits, locate, remembered, ssh_file, status_table
from .describe import describe_cluster
from .environment import Environment
from .model import Part
from .request import Request


def by_cluster(machines: Iterable[Machine]) -> list[list[Machine]]:
    clusters: dict[tuple[str, str], list[Machine]] = {}
    for machine in machines:
        clusters.setdefault((machine.key, machine.place.provider), []).append(machine)
    return [in_rank_order(members) for _key, members in sorted(clusters.items())]


def all_clusters(env: Environment) -> list[list[Machine]]:
    """Of every owner. A provider that does not answer is reported, in the result too."""
    return _survey(env)[0]


def _survey(env: Environment) -> tuple[list[list[Machine]], locate.Answers[list[Machine]]]:
    """The clusters, and what each provider answered."""
    answers = locate.ask(env, env.usable, lambda provider: provider.machines())
    if answers.failures:
        env.note(Part("unreachable", dict(answers.failures)))
        env.warn(f"The clusters of these providers are not shown:\n{answers.trouble}")
    for name, why in answers.without_sdk.items():
        env.say(f"{name} has credentials, but is not asked. {why}")
    return by_cluster(each for machines in answers.by_provider.values() for each in machines), answers


def _remembered_besides(
    env: Environment,
    request: Request,
    answers: locate.Answers[list[Machine]],
    matters: Callable[[remembered.Remembered], bool],
) -> tuple[list[list[Machine]], dict[str, str]]:
    """The clusters that the listings could not show, as far as they can be asked about; and who did not answer."""
    seen = {
        (machines[0].key, machines[0].place.provider)
        for machines in by_cluster(each for found in answers.by_provider.values() for each in found)
    }
    found, unreachable = [], dict(answers.failures)
    for cluster in filter(matters, remembered.clusters(env.home)):
        place = cluster.cache.place
        if place is None or (cluster.key, place.provider) in seen:
            continue
        if "providers" in request.values and not env.is_asked_for(place.provider):
            continue
        own = env.about_cluster(cluster.key)
        try:
            if why := locate.why_out_of_sight(own, place) or answers.failures.get(place.provider):
                raise SkyError(why)
            # A listing does not cover the project or profile that a launch had in its settings.
            if place.provider not in answers.by_provider or own.context(place.provider) != env.context(place.provider):
                found += by_cluster(own.provider(place.provider).machines(cluster.key, place))
        except SkyError as error:
            unreachable.setdefault(place.provider, str(error))
            billing = " and billing" if registry.about(place.provider).capabilities.rented else ""
            env.warn(f"Can't ask about the cluster {cluster.name!r} on {place}, which may be running{billing}. {error}")
    return found, unreachable


def survey(
    env: Environment, request: Request, matters: Callable[[remembered.Remembered], bool]
) -> tuple[list[list[Machine]], list[str], dict[str, str]]:
    """Every cluster that can be found, the providers that answered, and why others did not."""
    listed, answers = _survey(env)
    besides, unreachable = _remembered_besides(env, request, answers, matters)
    return listed + besides, list(answers.by_provider), unreachable


def is_pattern(word: str) -> bool:
    return any(sign in word for sign in "*?[")


def matches(name: str, patterns: Iterable[str]) -> bool:
    return any(name == pattern or fnmatch.fnmatchcase(name, pattern) for pattern in patterns)


def status(env: Environment, request: Request) -> list[dict[str, Any]]:
    if request.names_a_cluster:
        found = locate.find(env, request)
        pairs = [(describe_cluster(found.machines, found.id), found.machines)] if found.machines else []
        what_exists = "" if pairs else locate.what_exists(env, request)
        none = f"{request.owner} has no cluster named {request.cluster.name!r}. {what_exists}"
        if found.is_certain and (place := env.cache.place) and request.covers(place):
            _withdraw_names(env, {env.key: place}, [found.machines])
    else:
        pairs, none = _matching(env, request)
    if why := locate.why_none_was_asked(env, request):
        env.warn(why)
    clusters = [cluster for cluster, _machines in pairs]
    for cluster in clusters:
        if cluster["status"] == "UP" and remembered.is_half_built(env.home, cluster["key"]):
            cluster["status"] = "INIT"
            if request.names_a_cluster:
                env.note(Part("cluster.status", "INIT"))
    head_visits.visit_each(env, pairs)
    env.note(Part("clusters", clusters))
    env.say(status_table.table(env, pairs) if pairs else none)
    return clusters


def _matching(env: Environment, request: Request) -> tuple[list[tuple[dict[str, Any], tuple[Machine, ...]]], str]:
    """The clusters, and what to say if there are none."""
    patterns = request.get("matching", ["*"])
    found, answered, unreachable = survey(env, request, lambda cluster: matches(cluster.name, patterns))
    places = {each.key: each.cache.place for each in remembered.clusters(env.home) if matches(each.name, patterns)}
    certain = set(answered) - unreachable.keys()
    _withdraw_names(env, {key: place for key, place in places.items() if place and place.provider in certain}, found)
    pairs = [(describe_cluster(machines), tuple(machines)) for machines in found]
    which = f" that matches {' or '.join(patterns)}" if "matching" in request.values else ""
    none = f"No cluster{which or 's'}. Asked: {', '.join(answered)}."
    if unreachable:
        env.note(Part("unreachable", unreachable))
        none = f"No cluster{which} is on {', '.join(answered)}. Not known: {', '.join(unreachable)}."
    return [pair for pair in pairs if matches(pair[0]["name"], patterns)], none


def _withdraw_names(env: Environment, places: Mapping[str, Place], found: Iterable[Sequence[Machine]]) -> None:
    """The address of a cluster that has stopped or ended by itself may soon be a stranger's."""
    running = {(each.key, each.place.provider) for machines in found for each in machines if each.state == "running"}
    for key, place in places.items():
        if (key, place.provider) not in running and not env.check_mode:
            ssh_file.drop(env.home, key)


def gpus(env: Environment, request: Request) -> list[dict[str, Any]]:
    from ..plan import accelerator_list
    from .market import Market

    wanted = request.task.resources[0]
    names = [
        about.name for about in env.enabled if not about.capabilities.only_when_named or env.is_asked_for(about.name)
    ]
    names = [name for name in names if wanted.provider in (None, name)]
    if not names:
        raise InputError(
            "No provider is enabled. Name some, as in -e sky_providers=aws,gcp: prices need no credentials."
        )
    market = Market(env, request, prices_only=True)
    counting = [name for name in names if env.has_credentials(name)]
    stock = market.survey(counting, lambda name: env.provider(name).stock(wanted.region))
    market.gather([name for name in names if not stock.get(name) and name not in market.left_out], request.task)
    accelerator = wanted.accelerator
    count = accelerator.count if accelerator and ":" in str(request.get("gpus")) else None
    counted = [row for rows in stock.values() for row in rows]
    rows = accelerator_list.rows(
        market.sources,
        counted,
        accelerator.name if accelerator else None,
        count,
        wanted.provider,
        wanted.region,
        wanted.zone,
    )
    env.note(Part("gpus", rows))
    unknown = [name for name in names if not stock.get(name) and market.sources.get(name) is None]
    lack = f"No accelerator is known. The offers of {', '.join(unknown)} could not be read."
    env.say(lack if unknown and not rows else accelerator_list.table(rows))
    return rows
