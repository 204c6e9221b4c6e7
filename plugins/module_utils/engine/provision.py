"""Gets the planned machines: brings a cluster that exists to its size, or makes it where that works."""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import replace

from ..cluster.converge import converge
from ..cluster.fleet import is_whole, wanted_count
from ..cluster.model import Machine, Spec
from ..cluster.provider import Provider
from ..cluster.reconcile import Presence, ensure_present, try_place
from ..errors import InputError
from ..plan.offer import Offer
from . import budget, failover, history, locate, planning, remembered, resizing, rules
from .environment import Environment
from .model import Cluster, Deadline, Plan
from .request import Request


def ensure_machines(
    env: Environment, request: Request, plan: Plan, exact_ports: bool = False, wait: bool = True
) -> Cluster:
    """A launch only adds ports, since an earlier job may use the others. Without `wait`, machines may be starting."""
    if plan.cluster.machines:
        cluster, spec = _repair(env, request, plan, wait)
    elif env.check_mode:
        choice = plan.choices[0]
        env.differs(f"+ {choice.num_nodes} machine(s) on {choice.offer.place}")
        return replace(plan.cluster, choice=choice, changed=True)
    else:
        cluster, spec = _create(env, request, plan, wait)
    # So that an idle rule which only this step was given reaches the step that sets it.
    resources = replace(spec.resources, autostop=rules.wanted_idle_rule(request, spec.resources))
    choice = replace(cluster.choice or plan.choices[0], resources=resources)
    cluster = replace(cluster, choice=choice, watchdog_deletes=spec.lifetime.delete)
    env.note(cluster)
    if plan.manages_clusters:
        history.expect_news(env)
    if cluster.changed:
        history.share(env, request)
    if cluster.status != "UP" and not (wait or env.check_mode):
        return cluster
    provider = env.provider(cluster.place.provider)
    has_task = "labels" in request.resources or ("task" in request.values and not cluster.is_restart)
    differences = converge(
        provider, spec, cluster.machines, has_task=has_task, exact_ports=exact_ports, check_mode=env.check_mode
    )
    env.differs(*differences)
    cluster = replace(cluster, changed=cluster.changed or bool(differences))
    if spec.resources.ports and not env.check_mode:
        cluster = replace(cluster, endpoints=provider.endpoints(cluster.machines, spec.resources.ports))
        env.say("; ".join(f"Port {port} is at {address}" for port, address in cluster.endpoints.items()))
    if not env.check_mode:
        remembered.keep_ports(env.cache, cluster.endpoints, exact_ports)
    env.note(cluster)
    return cluster


def _create(env: Environment, request: Request, plan: Plan, wait: bool) -> tuple[Cluster, Spec]:
    def create(provider: Provider, spec: Spec) -> Presence:
        env.say(f"Creating {spec.record.num_nodes} node(s) on {spec.place}")
        asked_at, presence = time.time(), try_place(provider, spec, wait)
        history.saw(env, request, presence.machines, asked_at=asked_at, labels=spec.resources.labels)
        return presence

    plan, spec, presence = failover.fail_over(env, request, plan, create)
    env.differs(f"+ {spec.record.num_nodes} machine(s) on {spec.place}")
    # A racing controller's cluster may have won, with its own key on the machines.
    created = presence.changed and all(machine.record in (None, spec.record) for machine in presence.machines[:1])
    cluster = replace(plan.cluster, choice=plan.choices[0], created=created, started_at=time.time(), changed=True)
    return locate.with_machines(env, request, cluster, presence.machines), spec


def _repair(env: Environment, request: Request, plan: Plan, wait: bool) -> tuple[Cluster, Spec]:
    cluster, choice = replace(plan.cluster, changed=False), plan.choices[0]
    provider, spec = env.provider(cluster.place.provider), planning.spec_for(env, request, plan, choice)
    if awake := [machine for machine in cluster.machines if machine.state == "running"]:
        spec = _with_standing_deadline(request, spec, budget.without_its_deadline(env, awake))
    elif "max_hours" not in request.values:
        spec = replace(spec, lifetime=budget.kept_without_record(cluster, spec.lifetime))
    counted, has_budget = cluster.machines, budget.applies(request, cluster.machines)
    if choice.num_nodes < (size := wanted_count(cluster.machines)):
        counted = (cluster := budget.settle(env, cluster)).machines
        cluster = resizing.shrink(env, request, cluster, spec)
        history.saw(env, request, counted, ended=(each for each in counted if each.slot not in range(choice.num_nodes)))
    elif choice.num_nodes > size:
        env.differs(f"+ {choice.num_nodes - size} machine(s) on {cluster.place}")
    if has_budget:
        cluster, lifetime = budget.rearm(env, request, cluster, spec.lifetime, choice.num_nodes, counted)
        record = replace(spec.record, budget=budget.standing_budget(cluster.machines))
        spec, awake = replace(spec, record=record, lifetime=lifetime), []  # their deadline is seen to
    machines = cluster.machines
    lacks_machines = choice.num_nodes > size or not is_whole(machines)
    lacks_machines |= any(machine.state in ("failed", "deleting") for machine in machines)
    if lacks_machines and provider.about.capabilities.live_offers and not env.check_mode:
        spec = replace(spec, offer=_fresh_offer(provider, spec))
    asked_at, presence = time.time(), ensure_present(provider, spec, env.check_mode, seen=machines, wait=wait)
    if changed := presence.changed:
        history.saw(env, request, presence.machines, asked_at=asked_at)
    if spec.buckets:  # the nodes' identity may not reach them yet
        changed |= provider.bootstrap(spec, env.check_mode)
    moved = "max_hours" in request.values and any(each.expires_at != spec.lifetime.expires_at for each in awake)
    cluster = replace(cluster, changed=cluster.changed or changed or moved)
    if env.check_mode:
        return cluster, spec
    machines = tuple(presence.machines)
    if moved:
        provider.change_lifetime([machine for machine in machines if machine.state == "running"], spec.lifetime)
        machines = tuple(each for each in provider.machines(spec.key, spec.place) if request.covers(each.place))
    earlier = {machine.id for machine in plan.cluster.machines if machine.state not in ("failed", "deleting")}
    cluster = replace(
        cluster,
        added=tuple(machine.id for machine in machines if machine.id not in earlier),
        started_at=time.time() if presence.changed else 0,
        new_deadline=Deadline(spec.lifetime.expires_at) if moved or changed or has_budget else None,
    )
    return locate.with_machines(env, request, cluster, machines), spec


def _with_standing_deadline(request: Request, spec: Spec, awake: Sequence[Machine]) -> Spec:
    """A launch on a running cluster does not wind its clock up again. Another `sky_max_hours` counts from its start."""
    expires_at = awake[0].expires_at
    if "max_hours" in request.values:
        hours, start = rules.max_hours(request), awake[0].started_at or awake[0].created_at or time.time()
        asked = int(start + hours * 3600) if hours else None
        if hours != spec.record.max_hours or expires_at is None:
            expires_at = asked
        if expires_at is not None and expires_at < time.time():
            raise InputError(f"sky_max_hours: the cluster has run for more than {hours:g} h already. Give more, or -1.")
    return replace(spec, lifetime=replace(spec.lifetime, expires_at=expires_at))


def _fresh_offer(provider: Provider, spec: Spec) -> Offer:
    """A market's offers come and go, so a replacement needs one of today's, of the same kind and no dearer."""
    like = spec.offer
    wanted = replace(spec.resources, provider=like.place.provider, region=like.place.region, use_spot=like.use_spot)
    for offer in provider.offers(wanted, 1):
        same = (offer.place, offer.instance_type, offer.accelerator) == (
            like.place,
            like.instance_type,
            like.accelerator,
        )
        if same and (offer.price or 0) <= (like.price or 0):
            return replace(like, details=offer.details)
    return like
