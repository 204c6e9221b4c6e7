"""`status`, `check` and `gpus`: questions to every provider at once, none of which needs SSH or changes anything."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from ..cluster.fleet import in_rank_order
from ..cluster.model import Health, Machine
from ..errors import InputError, SkyError
from ..parallel import each
from ..plan.columns import dollars, render
from ..providers import registry
from . import locate, remembered
from .describe import describe_cluster, span
from .run import Run


def by_cluster(machines: Iterable[Machine]) -> list[list[Machine]]:
    clusters: dict[tuple[str, str], list[Machine]] = {}
    for machine in machines:
        clusters.setdefault((machine.key, machine.place.provider), []).append(machine)
    return [in_rank_order(members) for _key, members in sorted(clusters.items())]


def all_clusters(run: Run) -> list[list[Machine]]:
    """Of every owner. A provider that does not answer is reported, in the result too."""
    return _survey(run)[0]


def _survey(run: Run) -> tuple[list[list[Machine]], list[str]]:
    """The clusters, and the providers that answered."""
    answers = locate.ask(run, run.usable, lambda provider: provider.machines())
    if answers.failures:
        run.journal.result["unreachable"] = answers.failures
        run.warn(f"The clusters of these providers are not shown:\n{answers.trouble}")
    for name, why in answers.without_sdk.items():
        run.say(f"{name} has credentials, but is not asked. {why}")
    return by_cluster(each for machines in answers.by_provider.values() for each in machines), list(answers.by_provider)


def _remembered_besides(run: Run, listed: list[list[Machine]], answered: list[str]) -> list[list[Machine]]:
    """The clusters that the listings could not show, as far as they can be asked about. Warns of the others."""
    seen = {(machines[0].key, machines[0].place.provider) for machines in listed}
    found, failures = [], dict(run.journal.result.get("unreachable", {}))
    for cluster in remembered.clusters(run.request.home):
        place = cluster.cache.place
        if place is None or (cluster.key, place.provider) in seen:
            continue
        if "providers" in run.request.values and not run.is_asked_for(place.provider):
            continue
        own_run = replace(run, _providers={})
        own_run.cache = cluster.cache
        try:
            if why := locate.why_out_of_sight(own_run, place) or failures.get(place.provider):
                raise SkyError(why)
            # A listing does not cover the project or profile that a launch had in its settings.
            if place.provider not in answered or own_run.context(place.provider) != run.context(place.provider):
                found += by_cluster(own_run.provider(place.provider).machines(cluster.key, place))
        except SkyError as error:
            run.journal.result.setdefault("unreachable", {}).setdefault(place.provider, str(error))
            billing = " and billing" if registry.about(place.provider).capabilities.rented else ""
            run.warn(f"Can't ask about the cluster {cluster.name!r} on {place}, which may be running{billing}. {error}")
    return found


def status(run: Run) -> list[dict[str, Any]]:
    if run.request.names_a_cluster:
        clusters = [run.journal.result["cluster"]] if locate.find(run) else []
        none = (
            ""
            if clusters
            else f"{run.request.owner} has no cluster named {run.request.cluster.name!r}. {locate.what_exists(run)}"
        )
    else:
        listed, answered = _survey(run)
        clusters = [describe_cluster(machines) for machines in listed + _remembered_besides(run, listed, answered)]
        none = f"No clusters. Asked: {', '.join(answered)}."
        if "unreachable" in run.journal.result:
            none = f"No cluster is on {', '.join(answered)}. Not known: {', '.join(run.journal.result['unreachable'])}."
    if why := locate.why_none_was_asked(run):
        run.warn(why)
    for cluster in clusters:
        if cluster["status"] == "UP" and remembered.is_half_built(run.request.home, cluster["key"]):
            cluster["status"] = "INIT"
    run.journal.result["clusters"] = clusters
    header = ("NAME", "OWNER", "STATUS", "PLACE", "RESOURCES", "AGE", "HOURLY", "COST SO FAR", "TIME LEFT")
    run.say(render(header, map(_status_row, clusters)) if clusters else none)
    return clusters


def _status_row(cluster: dict[str, Any]) -> tuple[object, ...]:
    accelerators = [f"{name}:{count:g}" for name, count in (cluster["accelerators"] or {}).items()]
    kind = filter(None, [cluster["instance_type"] or "node", *accelerators, cluster["use_spot"] and "spot"])
    resources = f"{len(cluster['nodes'])}x {' '.join(kind)}"
    able = registry.about(cluster["infra"].partition("/")[0]).capabilities
    only_disks = cluster["status"] == "STOPPED" and able.rented and not able.stopped_still_bills
    money = ("disks" if only_disks else dollars(cluster["hourly_cost"]), dollars(cluster["cost_so_far"]))
    who = (cluster["name"], cluster["owner"], cluster["status"], cluster["infra"])
    return (*who, resources, span(cluster["age_seconds"]), *money, span(cluster["seconds_left"]))


def check(run: Run) -> list[dict[str, Any]]:
    """Those that the user named, or else all."""
    names = [name for name in registry.names() if run.is_asked_for(name)] or list(registry.names())

    def examine(name: str) -> Health:
        if not run.has_credentials(name):
            return Health(None, (f"No credentials. {registry.about(name).credentials_hint}",))
        try:
            return run.provider(name).check()
        except SkyError as error:
            return Health(None, (str(error),))

    report = []
    for name, health in zip(names, each(examine, names), strict=True):
        report.append(
            {
                "name": name,
                "enabled": not health.problems,
                "identity": health.identity,
                "problems": list(health.problems),
            }
        )
        state = "not enabled" if health.problems else "enabled"
        run.say(
            "\n  ".join([f"{name}: {state}" + (f", as {health.identity}" if health.identity else ""), *health.problems])
        )
    run.journal.result["providers"] = report
    return report


def gpus(run: Run) -> list[dict[str, Any]]:
    from ..plan import accelerator_list
    from .market import Market

    wanted = run.request.task.resources[0]
    names = [
        about.name for about in run.enabled if not about.capabilities.only_when_named or run.is_asked_for(about.name)
    ]
    names = [name for name in names if wanted.provider in (None, name)]
    if not names:
        raise InputError(
            "No provider is enabled. Name some, as in -e sky_providers=aws,gcp: prices need no credentials."
        )
    market = Market(run)
    counting = [name for name in names if run.has_credentials(name)]
    stock = market.survey(counting, lambda name: run.provider(name).stock(wanted.region))
    market.gather([name for name in names if not stock.get(name) and name not in market.left_out], run.request.task)
    accelerator = wanted.accelerator
    count = accelerator.count if accelerator and ":" in str(run.request.get("gpus")) else None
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
    run.journal.result["gpus"] = rows
    run.say(accelerator_list.table(rows))
    return rows
