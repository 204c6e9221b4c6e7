"""Finds a cluster by its name. A provider that does not answer is never taken to say "absent"."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from ..cluster.fleet import in_rank_order, status_of
from ..cluster.model import HEAD_SLOT, Machine
from ..cluster.provider import About, Provider
from ..errors import InputError, MissingSdkError, SkyError
from ..parallel import outcomes
from ..plan.offer import Place
from ..providers import registry
from . import namesakes, remembered
from .run import Run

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


def ask(run: Run, providers: Iterable[About], question: Callable[[Provider], T]) -> Answers[T]:
    """Ask all at once. Credentials for a provider whose SDK was never installed do not enable it."""
    names = [about.name for about in providers]
    answers: Answers[T] = Answers()
    for name, outcome in zip(names, outcomes(lambda name: question(run.provider(name)), names), strict=True):
        if isinstance(outcome, MissingSdkError):
            if run.is_asked_for(name):
                raise outcome
            if (place := run.cache.place) and place.provider == name:
                answers.failures[name] = str(outcome)
            answers.without_sdk[name] = str(outcome)
        elif isinstance(outcome, SkyError):
            answers.failures[name] = str(outcome)
        elif isinstance(outcome, Exception):
            raise outcome
        else:
            answers.by_provider[name] = outcome
    return answers


def search(run: Run, providers: Iterable[About]) -> Answers[list[Machine]]:
    """The providers that hold machines of the cluster."""
    providers = list(providers)
    answers = ask(run, (about for about in providers if not about.search_is_intrusive), lambda p: p.machines(run.key))
    if not divide(run, answers.by_provider)[0]:
        intrusive = (about for about in providers if about.search_is_intrusive)
        more = ask(run, intrusive, lambda p: p.machines(run.key, run.request.named_place(p.about.name)))
        answers = Answers(answers.by_provider | more.by_provider, answers.failures | more.failures)
    holders = {name: found for name, found in answers.by_provider.items() if found}
    if (place := run.cache.place) and place.provider not in holders and (why := why_out_of_sight(run, place)):
        answers.failures[place.provider] = why
    return Answers(holders, answers.failures)


def why_out_of_sight(run: Run, place: Place) -> str | None:
    """Why an empty listing would say nothing of a cluster that is remembered there."""
    about = registry.about(place.provider)
    if not run.has_credentials(about.name):
        return f"There are no credentials for it. {about.credentials_hint}"
    if about.search_is_intrusive and place.region and not run.inventory(place.region):
        return f"The inventory has no host in the group {place.region}. Give the one of the launch with -i."
    return None


def divide(run: Run, holders: Mapping[str, list[Machine]]) -> tuple[dict[str, list[Machine]], list[Machine]]:
    """The machines where `sky_infra` points, by provider; and those elsewhere."""
    covers = run.request.covers
    named = {name: [each for each in machines if covers(each.place)] for name, machines in holders.items()}
    elsewhere = [each for machines in holders.values() for each in machines if not covers(each.place)]
    return {name: machines for name, machines in named.items() if machines}, elsewhere


def places_of(machines: Iterable[Machine]) -> str:
    return " and ".join(dict.fromkeys(str(machine.place) for machine in machines))


def is_elsewhere(run: Run, places: str) -> InputError:
    return InputError(
        f"The cluster {run.request.cluster.name!r} is on {places}, and sky_infra says {run.request.get('infra')}. "
        "Nothing was changed. If that one is meant, correct sky_infra or leave it out."
    )


def find(run: Run, to_launch: bool = False) -> list[Machine]:
    """The cluster's machines in rank order, from the cached place if they are there."""
    covers = run.request.covers
    if run.journal.cluster == run.request.cluster and all(covers(each.place) for each in run.journal.machines):
        return run.journal.machines
    place = run.cache.place
    listed = run.provider(place.provider).machines(run.key, place) if place and covers(place) else []
    machines = [each for each in listed if covers(each.place)]
    if not machines:
        providers = _worth_searching(run) if to_launch else run.usable
        if place and not covers(place):  # it was passed over above
            providers = with_provider_of(place, providers)
        answers = search(run, providers)
        machines = _choose(run, answers, to_launch)
        if answers.failures and not machines:
            note(run, machines)
            del run.journal.result["cluster"]  # it is not known to be absent
            return []
    return note(run, machines)


def with_provider_of(place: Place, others: Iterable[About]) -> list[About]:
    return [registry.about(place.provider), *(about for about in others if about.name != place.provider)]


def note(run: Run, machines: Iterable[Machine]) -> list[Machine]:
    """Record the cluster's machines for the later steps and the result."""
    from .describe import describe_cluster

    journal = run.journal
    journal.cluster, journal.machines = run.request.cluster, in_rank_order(machines)
    # The cache has room for one place, and a twin that sky_infra picks out does not take it from the other.
    if journal.machines and not run.check_mode and (not run.cache.place or run.request.covers(run.cache.place)):
        place = journal.machines[0].place
        run.cache.remember(place, run.context(place.provider).settings)
        remembered.keep_identity(run.cache, run.request.cluster, run.request.folder if journal.created else None)
    journal.first_status = journal.first_status or status_of(journal.machines)
    journal.result["cluster"] = describe_cluster(journal.machines, run.request.cluster)
    return journal.machines


def require(run: Run, up: bool = False) -> list[Machine]:
    """The machines of a cluster that must exist and, with `up`, have a head that runs."""
    machines = find(run)
    name = run.request.cluster.name
    if not machines:
        raise InputError(f"{run.request.owner} has no cluster named {name!r}. {what_exists(run)}")
    if up and (machines[0].slot != 0 or machines[0].state != "running"):
        cure = "start" if status_of(machines) == "STOPPED" else "launch"
        refusal = f"The cluster {name!r} is {status_of(machines)}, and its head does not run. Run {cure} first."
        raise InputError("\n".join([refusal, *_reasons(machines)]))
    return machines


def require_named(run: Run) -> list[Machine]:
    """As `require`, for a verb that ends something: no cluster stands in for the one that was named."""
    machines = require(run)
    if not run.request.covers(machines[0].place):
        raise is_elsewhere(run, places_of(machines))
    namesakes.refuse_anothers(run.request, machines)
    return machines


def losses(run: Run, slot: int | None = None) -> list[str]:
    """Why the provider says that machines (or that of one slot) are lost: out of memory, evicted, preempted."""
    if not run.journal.machines:
        return []
    place = run.journal.machines[0].place
    try:
        machines = run.provider(place.provider).machines(run.key, place)
    except SkyError:  # this only adds to another failure
        return []
    return _reasons(machine for machine in machines if slot in (None, machine.slot))


def _reasons(machines: Iterable[Machine]) -> list[str]:
    lost = (machine for machine in in_rank_order(machines) if machine.state in ("failed", "deleting"))
    return [f"{machine.id} is lost: {machine.reason}" for machine in lost if machine.reason]


def what_exists(run: Run) -> str:
    """For a cluster that was not found: who was asked, which names they hold, and who else has this one."""
    from .describe import describe_cluster

    cluster = run.request.cluster
    answers = ask(run, run.usable, lambda provider: provider.machines())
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


def why_none_was_asked(run: Run) -> str | None:
    """An AWX job has no clusters of its own on `local`, so without credentials it sees nothing, whatever exists."""
    if run.request.awx and [about.name for about in run.usable] == ["local"] and not run.is_asked_for("local"):
        return "This AWX job has no provider to ask. Attach the provider's credential to the job template."
    return None


def _worth_searching(run: Run) -> list[About]:
    """A launch on the user's own machines needs no network, and any other leaves their hosts alone."""
    named = run.request.named_providers
    own_only = named and all(about.capabilities.only_when_named for about in run.enabled if about.name in named)
    wanted = [about for about in run.enabled if not about.search_is_intrusive or about.name in named]
    wanted = [about for about in wanted if about.capabilities.own_machines or not own_only]
    return [about for about in wanted if run.has_credentials(about.name)]


def _refuse_twins(name: str, machines: list[Machine], to_launch: bool) -> None:
    """A launch settles a race by deleting the younger head's machines. Heads of different ages did not race."""
    heads = [each for each in machines if each.slot == HEAD_SLOT and each.state not in ("failed", "deleting")]
    births = [each.created_at or 0 for each in heads]
    if len({each.place.region for each in heads}) > 1 and not (to_launch and max(births) - min(births) < _RACE_SECONDS):
        raise InputError(f"There is a cluster named {name!r} on {places_of(heads)}. Say which with sky_infra.")


def _choose(run: Run, answers: Answers[list[Machine]], to_launch: bool) -> list[Machine]:
    name = run.request.cluster.name
    found = divide(run, answers.by_provider)[0] or answers.by_provider
    holders = [each for each in found if each in run.request.named_providers] or list(found)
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
        run.warn(
            f"Can't look for {name!r} on {provider}. If it exists there, a launch elsewhere makes a twin. {failure}"
        )
    return []
