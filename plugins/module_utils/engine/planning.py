"""Decides where a task runs, and says what that costs, before anything is created."""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from ..cluster.fleet import wanted_count
from ..cluster.model import Spec
from ..cluster.record import Record
from ..errors import InputError, MissingSdkError
from ..plan import fit, live_cluster
from ..plan.choice import Choice
from ..plan.offer import Offer
from ..providers import registry
from ..task.model import Resources, Task, Unsupported
from ..task.overrides import require_values
from ..task.settings import review_settings
from . import budget, files, history, locate, namesakes, rules
from .environment import Environment
from .model import KEPT_CHOICES, Cluster, Nodes, Plan, Sources
from .request import Request

if TYPE_CHECKING:
    from .market import Market


def plan(env: Environment, request: Request, show: bool = True, whole: bool = False) -> Plan:
    """The cluster that exists, or the first choices for making it: with `whole`, all of them."""
    review_task(env, request)
    history.review(request)
    sources = files.preflight(env, request)
    cluster = replace(locate.find(env, request, to_launch=True), sources=sources)
    if not cluster.machines:
        return _choose(env, request, cluster, show, whole)
    namesakes.review_reuse(request, cluster.machines, env.warn)
    return _adopt(env, request, cluster)


def plan_restart(env: Environment, request: Request, found: Cluster | None = None) -> Plan:
    """For `start`: the cluster as it was made."""
    if request.get("down") and request.get("idle_minutes", 0) <= 0:
        raise InputError(
            "sky_down: start runs no job, so the cluster would be deleted as soon as it is up. Nothing was changed. "
            "Add sky_idle_minutes, set sky_down=false, or run down."
        )
    cluster = replace(locate.require(env, request, found), is_restart=True)
    return _keep(env, request, cluster, Resources(), record_of(cluster).num_nodes)


def plan_job(env: Environment, request: Request, workdir_only: bool = True) -> Nodes:
    """For `exec`: the nodes of a cluster that is up and can take the task."""
    review_task(env, request)
    task = request.task
    if not task.run:
        raise InputError(f"{task.locate('run')}: there is nothing to run. Give sky_run, or a task that has run.")
    sources = files.preflight(env, request, workdir_only)
    cluster = replace(locate.require(env, request, up=True), sources=sources)
    if cluster.status != "UP":
        raise InputError(f"Not every node of the cluster {cluster.id.name!r} runs. Run launch to repair it.")
    is_known = cluster.machines[0].record or cluster.machines[0].offer
    if is_known and (lacking := live_cluster.shortfall(task, cluster.place, record_of(cluster))):
        raise InputError(
            f"The cluster {cluster.id.name!r} is too small for {task.origin}:\n"
            + "".join(f"  {line}\n" for line in lacking)
            + "Ask for less, or launch another cluster."
        )
    namesakes.review_reuse(request, cluster.machines, env.warn)
    budget.warn_if_unarmed(env, request, cluster.machines)
    if request.get("down"):
        locate.require_named(env, request, cluster)
    return Nodes(cluster)


def review_task(env: Environment, request: Request) -> None:
    """Refuse what can't be honoured, and warn once of each hint that is passed over."""
    for task in request.tasks:
        require_values(task)
    _review(env, list(request.task_file.unsupported))
    wanted = [one for task in request.tasks for one in task.resources]
    # What an instance type brings is known once the job is submitted.
    if request.get("idle_gpu_minutes") and not any(one.accelerator or one.instance_type for one in wanted):
        env.warn(rules.NO_GPU_TO_WATCH)


def review_settings_for(env: Environment, task: Task, providers: set[str]) -> None:
    """A misspelt setting is an error anywhere. An unsupported one matters only where the task may run."""
    found = review_settings(task, lambda name: registry.about(name).settings if name in registry.names() else ())
    _review(env, [key for key in found if key.path.split(".")[1] in providers])


def record_of(cluster: Cluster) -> Record:
    """The cluster's record or, on a provider that has no room for one, what its machines tell."""
    head = cluster.machines[0]
    stored = next((machine.record for machine in cluster.machines if machine.record), None)
    offer = head.offer or Offer(head.place)
    size = (offer.instance_type, offer.cpus, offer.memory, offer.accelerator, offer.use_spot, None, offer.price)
    record = stored or Record(cluster.id, 1, int(head.created_at or 0), *size)
    return replace(record, num_nodes=wanted_count(cluster.machines))


def spec_for(env: Environment, request: Request, plan: Plan, choice: Choice) -> Spec:
    offer, resources, now = choice.offer, choice.resources, time.time()
    if plan.cluster.machines:
        record = replace(record_of(plan.cluster), num_nodes=choice.num_nodes)
    else:
        size = (offer.instance_type, offer.cpus, offer.memory, offer.accelerator, offer.use_spot, resources.disk_size)
        source = (request.origin, namesakes.mark_of(request.folder))
        hours = rules.max_hours(request)
        record = Record(request.cluster, choice.num_nodes, int(now), *size, offer.price, hours, *source)
    capabilities = registry.about(offer.place.provider).capabilities
    wanted_rule = rules.wanted_idle_rule(request, resources)
    spec = Spec(
        record,
        offer,
        resources,
        volumes=request.task.volumes,
        buckets=(*files.bucket_urls(request), *history.bucket_of_controller(request)),
        public_key=env.login_key.public if not (capabilities.own_machines or env.check_mode) else "",
        manages_clusters=plan.manages_clusters,
        queue_seconds=request.get("retry_for", 0),
    )
    spec = spec if plan.cluster.machines else budget.for_new_cluster(request, spec)
    provider = env.provider(offer.place.provider)
    delete = bool(wanted_rule and wanted_rule.down) or not provider.can_stop(spec)
    capabilities = provider.capabilities_of(spec)
    hours = rules.max_hours(request, record.max_hours)
    spec = replace(spec, lifetime=rules.lifetime(hours, now, capabilities, delete, rules.watchdog_seconds(request)))
    return spec if plan.cluster.machines else budget.armed_at_creation(spec)


def rank(env: Environment, request: Request, sources: Sources, whole: bool) -> tuple[list[Choice], Market]:
    """The choices in the order of trial. See `Market.rank` for `whole`."""
    from ..plan import optimizer
    from .market import Market

    task, market, remembered = request.task, Market(env, request), env.cache.place
    ranked = market.rank(task, whole or remembered is not None or bool(task.volumes))
    solution = optimizer.optimize([task], [ranked], minimize=request.get("minimize", "cost"))
    choices = budget.affordable(request, files.with_access(env, sources, solution.choices[0]))
    if task.volumes:
        from . import volume_placement

        choices = volume_placement.where_attachable(env, task, choices)
    if remembered:
        # A launch that was cut off may have left machines there that listings do not show yet.
        choices.sort(key=lambda choice: choice.offer.place != remembered)
    review_settings_for(env, task, _providers_of(choices))
    return choices, market


def _providers_of(choices: Sequence[Choice]) -> set[str]:
    return {choice.offer.place.provider for choice in choices}


def _review(env: Environment, unsupported: list[Unsupported]) -> None:
    if refused := [key.message for key in unsupported if not key.is_hint]:
        raise InputError("\n".join(refused))
    for message in dict.fromkeys(key.message for key in unsupported):
        env.warn(message)


def _adopt(env: Environment, request: Request, cluster: Cluster) -> Plan:
    task, place, record = request.task, cluster.place, record_of(cluster)
    own_machines = fit.more_will_do(registry.about(place.provider).capabilities)
    review_settings_for(env, task, {place.provider})
    if not request.gives_node_count:
        task = replace(task, num_nodes=record.num_nodes)
    if not any(each.record or each.offer for each in cluster.machines):  # nothing is known that could differ
        known = next((one for one in task.resources if one.provider in (None, place.provider)), task.resources[0])
        record = replace(
            record, instance_type=known.instance_type, accelerator=known.accelerator, use_spot=known.use_spot
        )
    elif "task" not in request.values and "use_spot" not in request.values:
        task = replace(task, resources=tuple(replace(one, use_spot=record.use_spot) for one in task.resources))
    resized = replace(record, num_nodes=task.num_nodes) if request.states_node_count else record
    if differences := live_cluster.mismatch(task, place, resized, own_machines):
        raise InputError(
            f"The cluster {record.id.name!r} exists, with other resources than {task.origin} asks for:\n"
            + "".join(f"  {difference}\n" for difference in differences)
            + "Nothing was changed. Ask for what it has, choose another sky_cluster, or run down first."
        )
    resources = live_cluster.fitting(task, place, resized, own_machines) or Resources()
    if resized.num_nodes > record.num_nodes:
        _review_growth(task, cluster, record, resources)
    return _keep(env, request, cluster, resources, resized.num_nodes)


def _review_growth(task: Task, cluster: Cluster, record: Record, resources: Resources) -> None:
    about, where = registry.about(cluster.place.provider), task.locate("num_nodes")
    if not about.capabilities.multi_node:
        raise InputError(f"{where}: a cluster on {about.title} has one node. Nothing was changed.")
    cap = resources.max_hourly_cost
    if cap is not None and about.capabilities.rented and (record.price is None or record.price > cap):
        cost = "an unknown price" if record.price is None else f"${record.price * task.num_nodes:.2f} an hour"
        raise InputError(
            f"{where}: {task.num_nodes} nodes would cost {cost}, and the cap is ${cap * task.num_nodes:.2f}. "
            "Nothing was changed. Raise max_hourly_cost, or ask for fewer."
        )


def _keep(env: Environment, request: Request, cluster: Cluster, resources: Resources, num_nodes: int) -> Plan:
    record = record_of(cluster)
    size = (record.instance_type, record.cpus, record.memory, record.accelerator, record.use_spot, record.price)
    experimental = registry.about(cluster.place.provider).experimental
    choice = Choice(Offer(cluster.place, *size), resources, num_nodes, experimental=experimental)
    budget.outlook(env, request, cluster.machines, choice)  # refuses what the budget can't pay for
    env.note(made := Plan(cluster, (choice,), (choice.as_result(),)))
    if env.check_mode:
        _show(env, request, made, [choice], [f"The cluster {record.id.name!r} exists and would be used."])
    return made


def _choose(env: Environment, request: Request, cluster: Cluster, show: bool, whole: bool) -> Plan:
    from ..plan import table

    choices, market = rank(env, request, cluster.sources, whole)
    kept = len(choices) if whole else KEPT_CHOICES
    unranked = tuple(sorted(_providers_of(choices[kept:])))
    env.note(made := Plan(cluster, tuple(choices[:kept]), tuple(table.considered(choices)), unranked))
    if show:
        outlook = budget.outlook(env, request, (), choices[0])
        hours = min(filter(None, [rules.max_hours(request), outlook.hours if outlook else None]), default=None)
        notes = table.plan_notes(choices[0], market.capabilities, market.sources, hours)
        _show(env, request, made, choices, notes)
    return made


def _show(env: Environment, request: Request, made: Plan, choices: list[Choice], notes: list[str]) -> None:
    from ..plan import table

    capabilities = {name: registry.about(name).capabilities for name in _providers_of(choices)}
    # A real launch prints the rules once they are in force.
    rules_in_words = _foreseen_rules(env, request, made) if env.check_mode else []
    env.say("\n".join([table.plan_table(choices, capabilities), *rules_in_words, *notes]))


def _foreseen_rules(env: Environment, request: Request, made: Plan) -> list[str]:
    choice = made.choices[0]
    provider = env.provider(choice.offer.place.provider)
    spec = spec_for(env, request, made, choice)
    try:
        for warning in provider.validate(spec):
            env.warn(warning)
    except MissingSdkError as error:
        env.warn(str(error))
    able, lifetime = provider.capabilities_of(spec), spec.lifetime
    rule = rules.idle_rule(rules.wanted_idle_rule(request, choice.resources), None, able, provider.can_stop(spec))
    hours, ends_itself = rules.max_hours(request, spec.record.max_hours), provider.can_end_itself(spec)
    outlook = budget.outlook(env, request, made.cluster.machines, choice)
    return rules.in_words(rule, hours, lifetime.delete, able, ends_itself, lifetime.watchdog_seconds, outlook)
