"""Decides where a task runs, and says what that costs, before anything is created."""

from __future__ import annotations

import time
from dataclasses import replace
from typing import TYPE_CHECKING

from ..cluster.fleet import wanted_count
from ..cluster.model import Machine, Spec
from ..cluster.record import Record
from ..errors import InputError, MissingSdkError
from ..plan import fit, live_cluster
from ..plan.choice import Choice
from ..plan.offer import Offer
from ..providers import registry
from ..task.model import Resources, Task, Unsupported
from ..task.overrides import require_values
from ..task.settings import review_settings
from . import files, locate, namesakes, rules
from .keys import controller_key
from .run import Run

if TYPE_CHECKING:
    from .market import Market

CONTROLLER_VERB = "controller"  # the launch of a jobs controller


def review_task(run: Run) -> None:
    """Refuse what can't be honoured, and warn once of each hint that is passed over."""
    request = run.request
    for task in request.tasks:
        require_values(task)
    _review(run, list(request.task_file.unsupported))


def plan(run: Run, show: bool = True, whole: bool = False) -> None:
    """Leaves in the journal the cluster that exists, or the first choices for making it: with `whole`, all of them."""
    review_task(run)
    task = run.request.task
    files.preflight(run, task)
    machines = locate.find(run, to_launch=True)
    if machines:
        namesakes.review_reuse(run.request, machines, run.warn)
        _adopt(run, task, machines)
    else:
        _choose(run, task, show, whole)


def plan_restart(run: Run) -> None:
    """For `start`: the cluster as it was made."""
    if run.request.get("down") and run.request.get("idle_minutes", 0) <= 0:
        raise InputError(
            "sky_down: start runs no job, so the cluster would be deleted as soon as it is up. Nothing was changed. "
            "Add sky_idle_minutes, set sky_down=false, or run down."
        )
    machines = locate.require(run)
    _keep(run, machines, Resources())


def record_of(run: Run, machines: list[Machine]) -> Record:
    """The cluster's record or, on a provider that has no room for one, what its machines tell."""
    stored = next((machine.record for machine in machines if machine.record), None)
    offer = machines[0].offer or Offer(machines[0].place)
    size = (offer.instance_type, offer.cpus, offer.memory, offer.accelerator, offer.use_spot, None, offer.price)
    return stored or Record(run.request.cluster, wanted_count(machines), int(machines[0].created_at or 0), *size)


def spec_for(run: Run, choice: Choice, record: Record | None = None) -> Spec:
    """Without `record`, for a new cluster."""
    request, offer, resources = run.request, choice.offer, choice.resources
    hours = rules.max_hours(request, record.max_hours if record else None)
    now = time.time()
    size = (offer.instance_type, offer.cpus, offer.memory, offer.accelerator, offer.use_spot, resources.disk_size)
    source = (request.origin, namesakes.mark_of(request.folder))
    record = record or Record(request.cluster, choice.num_nodes, int(now), *size, offer.price, hours, *source)
    capabilities = registry.about(offer.place.provider).capabilities
    wanted_rule = rules.wanted_idle_rule(request, resources)
    spec = Spec(
        record,
        offer,
        resources,
        volumes=request.task.volumes,
        buckets=files.bucket_urls(run),
        public_key=controller_key(request).public if not (capabilities.own_machines or run.check_mode) else "",
        manages_clusters=request.verb == CONTROLLER_VERB,
    )
    delete = bool(wanted_rule and wanted_rule.down) or not run.provider(offer.place.provider).can_stop(spec)
    return replace(spec, lifetime=rules.lifetime(hours, now, capabilities, delete))


def _review(run: Run, unsupported: list[Unsupported]) -> None:
    if refused := [key.message for key in unsupported if not key.is_hint]:
        raise InputError("\n".join(refused))
    for message in dict.fromkeys(key.message for key in unsupported):
        run.warn(message)


def review_settings_for(run: Run, task: Task, providers: set[str]) -> None:
    """A misspelt setting is an error anywhere. An unsupported one matters only where the task may run."""
    found = review_settings(task, lambda name: registry.about(name).settings if name in registry.names() else ())
    _review(run, [key for key in found if key.path.split(".")[1] in providers])


def _adopt(run: Run, task: Task, machines: list[Machine]) -> None:
    place, record = machines[0].place, record_of(run, machines)
    own_machines = fit.more_will_do(registry.about(place.provider).capabilities)
    review_settings_for(run, task, {place.provider})
    if not run.request.gives_node_count:
        task = replace(task, num_nodes=record.num_nodes)
    if not any(each.record or each.offer for each in machines):  # nothing is known that the task could differ from
        known = next((one for one in task.resources if one.provider in (None, place.provider)), task.resources[0])
        record = replace(
            record, instance_type=known.instance_type, accelerator=known.accelerator, use_spot=known.use_spot
        )
        record = replace(record, num_nodes=max(record.num_nodes, task.num_nodes))
    elif "task" not in run.request.values and "use_spot" not in run.request.values:
        task = replace(task, resources=tuple(replace(one, use_spot=record.use_spot) for one in task.resources))
    if differences := live_cluster.mismatch(task, place, record, own_machines):
        raise InputError(
            f"The cluster {record.id.name!r} exists, with other resources than {task.origin} asks for:\n"
            + "".join(f"  {difference}\n" for difference in differences)
            + "Nothing was changed. Ask for what it has, choose another sky_cluster, or run down first."
        )
    _keep(run, machines, live_cluster.fitting(task, place, record, own_machines) or Resources(), record.num_nodes)


def _keep(run: Run, machines: list[Machine], resources: Resources, num_nodes: int | None = None) -> None:
    record = record_of(run, machines)
    size = (record.instance_type, record.cpus, record.memory, record.accelerator, record.use_spot, record.price)
    choice = Choice(Offer(machines[0].place, *size), resources, num_nodes or record.num_nodes)
    run.journal.choices = [choice]
    run.journal.result["plan"] = {"chosen": choice.as_result(), "considered": [choice.as_result()], "attempts": []}
    if run.check_mode:
        _show(run, [choice], [f"The cluster {record.id.name!r} exists and would be used."])


def rank(run: Run, task: Task, whole: bool) -> Market:
    """Leaves the choices in the journal, in the order of trial. See `Market.rank` for `whole`."""
    from ..plan import optimizer
    from .market import Market

    market, remembered = Market(run), run.cache.place
    ranked = market.rank(task, whole or remembered is not None)
    solution = optimizer.optimize([task], [ranked], minimize=run.request.get("minimize", "cost"))
    choices = files.with_access(run, solution.choices[0])
    if remembered:
        # A launch that was cut off may have left machines there that listings do not show yet.
        choices.sort(key=lambda choice: choice.offer.place != remembered)
    review_settings_for(run, task, {choice.offer.place.provider for choice in choices})
    run.journal.choices, run.journal.unsaved_providers = choices, set()
    return market


def _choose(run: Run, task: Task, show: bool, whole: bool) -> None:
    from ..plan import table

    market = rank(run, task, whole)
    choices = run.journal.choices
    if not whole:
        run.journal.cut_choices()
    shown = {"chosen": choices[0].as_result(), "considered": table.considered(choices), "attempts": []}
    run.journal.result.setdefault("plan", {}).update(shown)
    if show:
        _show(
            run,
            choices,
            table.plan_notes(choices[0], market.capabilities, market.sources, rules.max_hours(run.request)),
        )


def _show(run: Run, choices: list[Choice], notes: list[str]) -> None:
    from ..plan import table

    providers = {choice.offer.place.provider for choice in choices}
    capabilities = {name: registry.about(name).capabilities for name in providers}
    # A real launch prints the rules once they are in force.
    rules_in_words = _foreseen_rules(run, choices[0]) if run.check_mode else []
    run.say("\n".join([table.plan_table(choices, capabilities), *rules_in_words, *notes]))


def _foreseen_rules(run: Run, choice: Choice) -> list[str]:
    provider = run.provider(choice.offer.place.provider)
    spec = spec_for(run, choice)
    try:
        for warning in provider.validate(spec):
            run.warn(warning)
    except MissingSdkError as error:
        run.warn(str(error))
    capabilities = provider.about.capabilities
    rule = rules.idle_rule(
        rules.wanted_idle_rule(run.request, choice.resources), None, capabilities, provider.can_stop(spec)
    )
    return rules.in_words(
        rule, spec.record.max_hours, spec.lifetime.delete, capabilities, provider.can_end_itself(spec)
    )
