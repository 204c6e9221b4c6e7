"""Changes the idle rule and the lifetime of a cluster that is up."""

from __future__ import annotations

import time
from dataclasses import replace

from ..errors import InputError
from ..task.model import Autostop
from . import locate, rules
from .nodes import Node, open_nodes
from .run import Run


def set_autostop(run: Run) -> bool:
    request = run.request
    if not any(name in request.values for name in ("idle_minutes", "down", "max_hours", "wait_for")):
        raise InputError("autostop needs sky_idle_minutes (-1 clears the rule), sky_down or sky_max_hours.")
    machines = locate.require(run, up=True)
    with open_nodes(run, machines) as nodes:
        nodes[0].reach()
        changed = "max_hours" in request.values and _move_deadline(run, nodes)
        return _set_idle_rule(run, nodes[0]) or changed


def _set_idle_rule(run: Run, head: Node) -> bool:
    request, capabilities = run.request, head.provider.about.capabilities
    stored = head.agent.call("nodes.idle_rule")
    standing = Autostop(**stored) if stored else rules.OFF
    rule = standing
    if "idle_minutes" in request.values:
        rule = Autostop(request.get("idle_minutes"), request.get("down", False), standing.wait_for)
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
                run.warn(
                    f"These machines of {title} can't end themselves. The rule holds only while reap is on a timer."
                )
        if not rule.down and (reason := head.provider.why_not_stop(head.machine)):
            raise InputError(
                f"This cluster can't stop: {reason.rstrip('.')}. Add -e sky_down=true to have it deleted when idle."
            )
    run.say(f"Idle rule: {rules.idle_rule_in_words(rule)}")
    run.journal.result["cluster"]["autostop"] = vars(rule)
    if rule != standing:
        run.differences += rules.change_in_words(standing, rule)
        if not run.check_mode:
            head.agent.call("nodes.set_idle_rule", **vars(rule))
    return rule != standing


def _when(deadline: float | None) -> str:
    return "at no set time" if deadline is None else time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime(deadline))


def _move_deadline(run: Run, nodes: list[Node]) -> bool:
    provider, head = nodes[0].provider, nodes[0].machine
    hours = rules.max_hours(run.request)
    start = head.started_at or head.created_at or time.time()
    rule = nodes[0].agent.call("nodes.idle_rule") or {}
    delete = run.request.get("down", rule.get("down", False)) or provider.why_not_stop(head) is not None
    lifetime = rules.lifetime(hours, start, provider.about.capabilities, delete)
    if lifetime.expires_at is not None and lifetime.expires_at < time.time():
        raise InputError(
            f"sky_max_hours counts from the cluster's start, and {hours:g} h have passed. Give more, or run down."
        )
    run.say(f"Lifetime: {hours:g} h from the cluster's start." if hours else "Lifetime: no limit.")
    if head.expires_at == lifetime.expires_at:
        return False
    run.differences += [f"- ends {_when(head.expires_at)}", f"+ ends {_when(lifetime.expires_at)}"]
    if run.check_mode:
        return True
    provider.change_lifetime(run.journal.machines, lifetime)
    for node in nodes:
        node.reach()
        node.agent.call(
            "nodes.set_deadline" if node.facts["has_watchdog"] else "nodes.set_expiry", expires_at=lifetime.expires_at
        )
    locate.note(run, provider.machines(run.key, head.place))
    return True
