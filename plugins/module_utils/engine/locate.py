"""Finds a cluster by its name. A provider that does not answer is never taken to say "absent"."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Generic, TypeVar

from ..cluster.fleet import in_rank_order
from ..cluster.model import HEAD_SLOT, Machine
from ..cluster.provider import About, Provider
from ..errors import InputError, MissingSdkError, SkyError
from ..parallel import outcomes
from ..plan.offer import Place
from ..providers import registry
from . import history, namesakes, remembered
from .describe import describe_cluster
from .environment import Environment
from .model import Cluster
from .request import Request

T = TypeVar("T")

_MOST_NAMES = 20
_RACE_SECONDS = 300


@dataclass
class Answers(Generic[T]):
    by_provider: dict[str, T] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)
    without_sdk: dict[str, str] = field(default_factory=dict)  # they have credentials, and were not asked

    @property
    def trouble(self) -> str:
        return "\n".join(f"{name}: {failure}" for name, failure in self.failures.items())


def ask(env: Environment, providers: Iterable[About], question: Callable[[Provider], T]) -> Answers[T]:
    """Ask all at once. Credentials for a provider whose SDK was never installed do not enable it."""
    names = [about.name for about in providers]
    answers: Answers[T] = Answers()
    for name, outcome in zip(names, outcomes(lambda name: question(env.provider(name)), names), strict=True):
        if isinstance(outcome, MissingSdkError):
            if env.is_asked_for(name):
                raise outcome
            if (place := env.cache.place) and place.provider == name:
                answers.failures[name] = str(outcome)
            answers.without_sdk[name] = str(outcome)
        elif isinstance(outcome, SkyError):
            answers.failures[name] = str(outcome)
        elif isinstance(outcome, Exception):
            raise outcome
        else:
            answers.by_provider[name] = outcome
    return answers


def search(env: Environment, request: Request, providers: Iterable[About]) -> Answers[list[Machine]]:
    """The providers that hold machines of the cluster."""
    providers = list(providers)
    answers = ask(env, (about for about in providers if not about.search_is_intrusive), lambda p: p.machines(env.key))
    if not divide(request, answers.by_provider)[0]:
        intrusive = (about for about in providers if about.search_is_intrusive)
        more = ask(env, intrusive, lambda p: p.machines(env.key, request.named_place(p.about.name)))
        answers = Answers(answers.by_provider | more.by_provider, answers.failures | more.failures)
    holders = {name: found for name, found in answers.by_provider.items() if found}
    if (place := env.cache.place) and place.provider not in holders and (why := why_out_of_sight(env, place)):
        answers.failures[place.provider] = why
    return Answers(holders, answers.failures)


def why_out_of_sight(env: Environment, place: Place) -> str | None:
    """Why an empty listing would say nothing of a cluster that is remembered there."""
    about = registry.about(place.provider)
    if not env.has_credentials(about.name):
        return f"There are no credentials for it. {about.credentials_hint}"
    if about.search_is_intrusive and place.region and not env.inventory(place.region):
        return f"The inventory has no host in the group {place.region}. Give the one of the launch with -i."
    return None


def divide(request: Request, holders: Mapping[str, list[Machine]]) -> tuple[dict[str, list[Machine]], list[Machine]]:
    """The machines where `sky_infra` points, by provider; and those elsewhere."""
    covers = request.covers
    named = {name: [each for each in machines if covers(each.place)] for name, machines in holders.items()}
    elsewhere = [each for machines in holders.values() for each in machines if not covers(each.place)]
    return {name: machines for name, machines in named.items() if machines}, elsewhere


def places_of(machines: Iterable[Machine]) -> str:
    return " and ".join(dict.fromkeys(str(machine.place) for machine in machines))


def is_elsewhere(request: Request, places: str) -> InputError:
    return InputError(
        f"The cluster {request.cluster.name!r} is on {places}, and sky_infra says {request.get('infra')}. "
        "Nothing was changed. If that one is meant, correct sky_infra or leave it out."
    )


def find(env: Environment, request: Request, to_launch: bool = False) -> Cluster:
    """From the cached place, if its machines are there."""
    place, covers = env.cache.place, request.covers
    listed = env.provider(place.provider).machines(env.key, place) if place and covers(place) else []
    machines = [each for each in listed if covers(each.place)]
    is_certain = True
    if place and covers(place) and not listed:
        history.missed(env, place)
    if not machines:
        providers = _worth_searching(env, request) if to_launch else env.usable
        if place and not covers(place):  # it was passed over above
            providers = with_provider_of(place, providers)
        answers = search(env, request, providers)
        machines = _choose(env, request, answers, to_launch)
        is_certain = bool(machines) or not answers.failures
    return with_machines(env, request, Cluster(request.cluster, is_certain=is_certain), machines)


def with_provider_of(place: Place, others: Iterable[About]) -> list[About]:
    return [registry.about(place.provider), *(about for about in others if about.name != place.provider)]


def with_machines(env: Environment, request: Request, cluster: Cluster, machines: Iterable[Machine]) -> Cluster:
    """The cluster as a new listing shows it. That is reported, and its place is remembered."""
    ranked = tuple(in_rank_order(machines))
    cluster = replace(cluster, machines=ranked, is_certain=cluster.is_certain or bool(ranked))
    # The cache has room for one place, and a twin that sky_infra picks out does not take it from the other.
    if ranked and not env.check_mode and (not env.cache.place or request.covers(env.cache.place)):
        env.cache.remember(cluster.place, env.context(cluster.place.provider).settings)
        remembered.keep_identity(env.cache, cluster.id, request.folder if cluster.created else None)
    history.saw(env, request, ranked)
    env.note(cluster)
    return cluster


def require(env: Environment, request: Request, found: Cluster | None = None, up: bool = False) -> Cluster:
    """A cluster that must exist and, with `up`, have a head that runs. Without `found` it is looked up."""
    cluster, name = found or find(env, request), request.cluster.name
    machines = cluster.machines
    if not machines:
        raise InputError(f"{request.owner} has no cluster named {name!r}. {what_exists(env, request)}")
    if up and (machines[0].slot != 0 or machines[0].state != "running"):
        cure = "start" if cluster.status == "STOPPED" else "launch"
        refusal = f"The cluster {name!r} is {cluster.status}, and its head does not run. Run {cure} first."
        raise InputError("\n".join([refusal, *_reasons(machines)]))
    return cluster


def require_named(env: Environment, request: Request, found: Cluster | None = None) -> Cluster:
    """As `require`, for what ends something: no cluster stands in for the one that was named."""
    cluster = require(env, request, found)
    if not request.covers(cluster.place):
        raise is_elsewhere(request, places_of(cluster.machines))
    namesakes.refuse_anothers(request, cluster.machines)
    return cluster


def losses(env: Environment, place: Place, slot: int | None = None) -> list[str]:
    """Why the provider says that machines (or that of one slot) are lost: out of memory, evicted, preempted."""
    try:
        machines = env.provider(place.provider).machines(env.key, place)
    except SkyError:  # this only adds to another failure
        return []
    return _reasons(machine for machine in machines if slot in (None, machine.slot))


def _reasons(machines: Iterable[Machine]) -> list[str]:
    lost = (machine for machine in in_rank_order(machines) if machine.state in ("failed", "deleting"))
    return [f"{machine.id} is lost: {machine.reason}" for machine in lost if machine.reason]


def what_exists(env: Environment, request: Request) -> str:
    """For a cluster that was not found: who was asked, which names they hold, and who else has this one."""
    cluster = request.cluster
    answers = ask(env, env.usable, lambda provider: provider.machines())
    heads = {each.key: each for machines in answers.by_provider.values() for each in machines}
    shown = [describe_cluster([machine]) for machine in heads.values()]
    names = sorted(
        each["name"] + ("" if each["owner"] in (None, cluster.owner) else f" (of {each['owner']})") for each in shown
    )
    more = f" and {len(names) - _MOST_NAMES} more" if len(names) > _MOST_NAMES else ""
    sentences = [f"Asked: {', '.join(answers.by_provider)}."]
    sentences += [f"No answer from: {', '.join(answers.failures)}."] if answers.failures else []
    sentences += [f"Not asked: {name}. {why}." for name, why in answers.without_sdk.items()]
    sentences.append(f"Clusters there: {', '.join(names[:_MOST_NAMES]) or 'none'}{more}.")
    if others := [each for key, each in heads.items() if cluster.shares_name_with(key) and key != cluster.key]:
        owners = sorted({each.record.id.owner for each in others if each.record})
        who, example = (", ".join(owners), owners[0]) if owners else ("Another owner", "OWNER")
        sentences.append(f"{who} has a cluster named {cluster.name!r}: add -e sky_owner={example} to act on it.")
    return " ".join(sentences)


def why_none_was_asked(env: Environment, request: Request) -> str | None:
    """An AWX job has no clusters of its own on `local`, so without credentials it sees nothing, whatever exists."""
    if request.awx and [about.name for about in env.usable] == ["local"] and not env.is_asked_for("local"):
        return "This AWX job has no provider to ask. Attach the provider's credential to the job template."
    return None


def _worth_searching(env: Environment, request: Request) -> list[About]:
    """A launch on the user's own machines needs no network, and any other leaves their hosts alone."""
    named = request.named_providers
    own_only = named and all(about.capabilities.only_when_named for about in env.enabled if about.name in named)
    wanted = [about for about in env.enabled if not about.search_is_intrusive or about.name in named]
    wanted = [about for about in wanted if about.capabilities.own_machines or not own_only]
    return [about for about in wanted if env.has_credentials(about.name)]


def _refuse_twins(name: str, machines: list[Machine], to_launch: bool) -> None:
    """A launch settles a race by deleting the younger head's machines. Heads of different ages did not race."""
    heads = [each for each in machines if each.slot == HEAD_SLOT and each.state not in ("failed", "deleting")]
    births = [each.created_at or 0 for each in heads]
    if len({each.place.region for each in heads}) > 1 and not (to_launch and max(births) - min(births) < _RACE_SECONDS):
        raise InputError(f"There is a cluster named {name!r} on {places_of(heads)}. Say which with sky_infra.")


def _choose(env: Environment, request: Request, answers: Answers[list[Machine]], to_launch: bool) -> list[Machine]:
    name = request.cluster.name
    found = divide(request, answers.by_provider)[0] or answers.by_provider
    holders = [each for each in found if each in request.named_providers] or list(found)
    if len(holders) > 1:
        raise InputError(f"There is a cluster named {name!r} on {' and on '.join(holders)}. Say which with sky_infra.")
    if holders:
        _refuse_twins(name, found[holders[0]], to_launch)
        return found[holders[0]]
    if answers.failures and not to_launch:
        raise SkyError(
            f"Can't tell whether the cluster {name!r} exists, as not every provider answered.\n{answers.trouble}"
        )
    for provider, failure in answers.failures.items():
        env.warn(
            f"Can't look for {name!r} on {provider}. If it exists there, a launch elsewhere makes a twin. {failure}"
        )
    return []
