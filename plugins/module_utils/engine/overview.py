"""`status` and `gpus`: questions to every provider at once, neither of which needs SSH or changes anything."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from ..cluster.fleet import in_rank_order
from ..cluster.model import Machine
from ..errors import InputError, SkyError
from ..plan.columns import dollars, render
from ..providers import registry
from . import locate, remembered
from .describe import describe_cluster, span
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
    env: Environment, request: Request, answers: locate.Answers[list[Machine]]
) -> tuple[list[list[Machine]], dict[str, str]]:
    """The clusters that the listings could not show, as far as they can be asked about; and who did not answer."""
    seen = {
        (machines[0].key, machines[0].place.provider)
        for machines in by_cluster(each for found in answers.by_provider.values() for each in found)
    }
    found, unreachable = [], dict(answers.failures)
    for cluster in remembered.clusters(env.home):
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


def status(env: Environment, request: Request) -> list[dict[str, Any]]:
    if request.names_a_cluster:
        found = locate.find(env, request)
        clusters = [describe_cluster(found.machines, found.id)] if found.machines else []
        heads = list(found.machines[:1])
        none = (
            ""
            if clusters
            else f"{request.owner} has no cluster named {request.cluster.name!r}. {locate.what_exists(env, request)}"
        )
    else:
        listed, answers = _survey(env)
        besides, unreachable = _remembered_besides(env, request, answers)
        clusters, answered = [describe_cluster(machines) for machines in listed + besides], answers.by_provider
        heads = [machines[0] for machines in listed + besides]
        none = f"No clusters. Asked: {', '.join(answered)}."
        if unreachable:
            env.note(Part("unreachable", unreachable))
            none = f"No cluster is on {', '.join(answered)}. Not known: {', '.join(unreachable)}."
    if why := locate.why_none_was_asked(env, request):
        env.warn(why)
    for cluster in clusters:
        if cluster["status"] == "UP" and remembered.is_half_built(env.home, cluster["key"]):
            cluster["status"] = "INIT"
            if request.names_a_cluster:
                env.note(Part("cluster.status", "INIT"))
    env.note(Part("clusters", clusters))
    header = ("NAME", "OWNER", "STATUS", "PLACE", "RESOURCES", "AGE", "HOURLY", "COST SO FAR", "TIME LEFT")
    rows = [_status_row(env, cluster, head) for cluster, head in zip(clusters, heads, strict=True)]
    env.say(render(header, rows) if clusters else none)
    return clusters


def _status_row(env: Environment, cluster: dict[str, Any], head: Machine) -> tuple[object, ...]:
    accelerators = [f"{name}:{count:g}" for name, count in (cluster["accelerators"] or {}).items()]
    kind = filter(None, [cluster["instance_type"] or "node", *accelerators, cluster["use_spot"] and "spot"])
    resources = f"{len(cluster['nodes'])}x {' '.join(kind)}"
    able = env.provider(head.place.provider).capabilities_of(head) if cluster["status"] == "STOPPED" else None
    only_disks = able and able.rented and not able.stopped_still_bills
    money = ("disks" if only_disks else dollars(cluster["hourly_cost"]), dollars(cluster["cost_so_far"]))
    who = (cluster["name"], cluster["owner"], cluster["status"], cluster["infra"])
    return (*who, resources, span(cluster["age_seconds"]), *money, span(cluster["seconds_left"]))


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
    env.say(accelerator_list.table(rows))
    return rows
