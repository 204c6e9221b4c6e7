"""A cluster's network, firewall and identity, apart from its machines."""

from __future__ import annotations

from dataclasses import replace

from ..cluster.failures import unreadable_as_refusal
from ..cluster.model import Spec
from ..cluster.provider import Provider
from ..cluster.teardown import ensure_absent
from ..errors import InputError, SkyError
from . import ending, failover, locate, planning
from .environment import Environment
from .model import Plan
from .request import Request


def ensure_network(env: Environment, request: Request, plan: Plan) -> Plan:
    """In the plan's first place. If that fails, the plan says so, and `ensure_machines` goes on with the next.

    A cluster that exists has its network. In check mode nobody is asked, so that a plan needs no credentials.
    """
    if plan.cluster.machines or env.check_mode:
        return plan
    plan, _spec, changed = failover.attempt(env, request, plan, plan.choices[0], _make_or_undo)
    return _with_change(env, plan, bool(changed))


def converge_network(env: Environment, request: Request, plan: Plan) -> Plan:
    """The network alone, of a cluster that exists or in the plan's first place. A failure there is an error."""
    spec, machines = planning.spec_for(env, request, plan, plan.choices[0]), plan.cluster.machines
    provider = env.provider(spec.place.provider)
    changed = provider.bootstrap(spec, env.check_mode)
    changed |= bool(machines) and provider.restrict_ssh(spec, machines, env.check_mode)
    return _with_change(env, plan, changed)


def remove_network(env: Environment, request: Request) -> bool:
    """Machines are never deleted with it."""
    cluster = locate.find(env, request)
    if cluster.machines:
        raise InputError(
            f"The cluster {cluster.id.name!r} still has {len(cluster.machines)} machine(s) on {cluster.place}, so its "
            "network stays. sky_instances with state: absent deletes both."
        )
    return ending.tear_down(env, request).changed


def _make_or_undo(provider: Provider, spec: Spec) -> bool:
    try:
        with unreadable_as_refusal(provider.about.title):
            return provider.bootstrap(spec)
    except SkyError:
        _undo(provider, spec)
        raise


def _undo(provider: Provider, spec: Spec) -> None:
    """Machines may be a racing controller's, or those of a launch that was cut off, and then they need it all."""
    try:
        if not provider.machines(spec.key, spec.place):
            ensure_absent(provider, spec.key, spec.place)
    except SkyError as error:  # nothing that bills was asked for, and `down` or `reap` removes the rest
        provider.context.say(f"Parts of the network on {spec.place} may be left: {error}")


def _with_change(env: Environment, plan: Plan, changed: bool) -> Plan:
    if changed:
        env.differs(f"+ the network, firewall or identity of {plan.cluster.id.name} on {plan.choices[0].offer.place}")
    return replace(plan, cluster=replace(plan.cluster, changed=changed))
