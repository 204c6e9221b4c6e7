"""Changes the idle rule and the lifetime of a cluster that is up."""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import replace

from ..cluster.model import Lifetime, Machine
from ..errors import InputError
from ..parallel import outcomes
from ..task.model import Autostop
from ..waiting import Say
from . import budget, locate, rules
from .environment import Environment
from .model import Cluster, Part
from .nodes import Node, open_nodes, raise_failures
from .request import Request


def set_autostop(env: Environment, request: Request, cluster: Cluster) -> bool:
    if not any(name in request.values for name in ("idle_minutes", "down", "max_hours", "max_total_cost", "wait_for")):
        raise InputError(
            "autostop needs sky_idle_minutes (-1 clears the rule), sky_down, sky_max_hours or sky_max_total_cost."
        )
    with open_nodes(env, locate.require(env, request, cluster, up=True)) as nodes:
        nodes[0].reach()
        changed = bool(request.values.keys() & {"max_hours", "max_total_cost"}) and _move_deadline(env, request, nodes)
        if env.check_mode or not changed:
            return _set_idle_rule(env, request, nodes) or changed
    with open_nodes(env, locate.require(env, request, up=True)) as nodes:  # as listed with the new deadline
        nodes[0].reach()
        _set_idle_rule(env, request, nodes)
    return True


def _set_idle_rule(env: Environment, request: Request, nodes: list[Node]) -> bool:
    head = nodes[0]
    capabilities = head.provider.capabilities_of(head.machine)
    stored = head.agent.call("nodes.idle_rule")
    standing = Autostop(**stored) if stored else rules.OFF
    rule = standing
    if "idle_minutes" in request.values:
        rule = Autostop(request.get("idle_minutes"), request.get("down", False), standing.wait_for)
    elif request.get("down") is False and standing.down and head.provider.why_not_stop(head.machine):
        rule = rules.idle_rule(None, None, capabilities, can_stop=False)
    elif "down" in request.values:
        rule = Autostop(
            max(standing.idle_minutes, 0 if request.get("down") else -1), request.get("down"), standing.wait_for
        )
    rule = rules.OFF if rule.idle_minutes < 0 else replace(rule, wait_for=request.get("wait_for", rule.wait_for))
    if rule not in (rules.OFF, standing):
        if head.provider.node_settings(head.machine) is None:
            title = head.provider.about.title
            if not capabilities.rented:
                raise InputError(f"The machines of {title} can't end themselves when idle. Use down.")
            if head.provider.needs_reap(head.machine):
                env.warn(
                    f"These machines of {title} can't end themselves. The rule holds only while reap is on a timer."
                )
        if not rule.down and (reason := head.provider.why_not_stop(head.machine)):
            raise InputError(
                f"This cluster can't stop: {reason.rstrip('.')}. Add -e sky_down=true to have it deleted when idle."
            )
        if not rule.down and capabilities.stopped_still_bills:
            env.warn("These machines bill in full while stopped. Add -e sky_down=true to have them deleted when idle.")
    env.say(f"Idle rule: {rules.idle_rule_in_words(rule, capabilities)}")
    env.note(Part("cluster.autostop", vars(rule)))
    rearmed = ("down" in request.values or rule.down != standing.down) and _rearm_watchdogs(env, nodes, standing, rule)
    if rule != standing:
        env.differs(*rules.change_in_words(standing, rule, capabilities))
    if not env.check_mode and (rule != standing or "down" in request.values):
        head.agent.call("nodes.set_idle_rule", **vars(rule), lasting=True)
    return rearmed or rule != standing


def _rearm_watchdogs(env: Environment, nodes: list[Node], standing: Autostop, rule: Autostop) -> bool:
    """Whether the watchdog and the lifetime delete the machines follows the idle rule."""
    if not can_keep_disks(nodes[0]):
        return False

    def tell(node: Node) -> bool:
        node.reach()
        return node.agent.call("nodes.keep_disks", keep=not rule.down, check_mode=env.check_mode)

    changed = not env.check_mode and tell_provider(nodes[0], nodes[0].cluster.machines, rule.down, standing, env.warn)
    answers = outcomes(tell, nodes)
    raise_failures(answers)
    if changed := changed or any(answers):
        env.differs(f"+ the watchdog {'deletes' if rule.down else 'stops'} a forgotten machine")
    return changed


def can_keep_disks(head: Node) -> bool:
    """Whether the watchdog and the lifetime may stop the machines. If not, they always delete them."""
    can_stop = head.provider.why_not_stop(head.machine) is None
    return head.runs_boot_script and can_stop and not head.provider.capabilities_of(head.machine).stopped_still_bills


def tell_provider(head: Node, machines: Sequence[Machine], delete: bool, old_rule: Autostop | None, warn: Say) -> bool:
    """Some providers hold the choice; with the others each node does. Returns whether the provider's changed."""
    changed = head.provider.change_lifetime(machines, Lifetime(head.machine.expires_at, delete=delete))
    if delete:
        return changed
    if old_rule and old_rule.down and not changed and not head.facts["can_keep_disks"]:
        warn(
            "An earlier version of Skylaunch armed these machines. If that launch had sky_down, their watchdog and "
            "their lifetime still delete them. Copy what you need to keep, or run down and launch."
        )
    if any(machine.details.get("provider_deletes") for machine in machines):
        warn(
            f"{head.provider.about.title} itself still deletes these machines at the end of their lifetime or on "
            "preemption. That can be changed only while they are stopped: to keep their disks, run stop, then start."
        )
    return changed


def _when(deadline: float | None) -> str:
    return "at no set time" if deadline is None else time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime(deadline))


def _move_deadline(env: Environment, request: Request, nodes: list[Node]) -> bool:
    provider, head = nodes[0].provider, nodes[0].machine
    hours = rules.max_hours(request)
    start = head.started_at or head.created_at or time.time()
    rule = nodes[0].agent.call("nodes.idle_rule") or {}
    delete = request.get("down", rule.get("down", False)) or provider.why_not_stop(head) is not None
    lifetime = rules.lifetime(hours, start, provider.capabilities_of(head), delete)
    if lifetime.expires_at is not None and lifetime.expires_at < time.time():
        raise InputError(
            f"sky_max_hours counts from the cluster's start, and {hours:g} h have passed. Give more, or run down."
        )
    if budget.applies(request, nodes[0].cluster.machines):
        return budget.change(env, request, nodes[0].cluster, lifetime)
    if "max_hours" not in request.values:
        env.say("Budget: none." if provider.about.capabilities.rented else "These machines use nothing of a budget.")
        return False
    env.say(f"Lifetime: {hours:g} h from the cluster's start." if hours else "Lifetime: no limit.")
    if head.expires_at == lifetime.expires_at:
        return False
    env.differs(*[f"- ends {_when(head.expires_at)}", f"+ ends {_when(lifetime.expires_at)}"])
    if env.check_mode:
        return True
    provider.change_lifetime(nodes[0].cluster.machines, lifetime)
    for node in nodes:
        node.reach()
        node.agent.call(
            "nodes.set_deadline" if node.facts["has_watchdog"] else "nodes.set_expiry", expires_at=lifetime.expires_at
        )
    locate.with_machines(env, request, nodes[0].cluster, provider.machines(env.key, head.place))
    return True
