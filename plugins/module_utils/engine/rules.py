"""When machines end: the idle rule, the watchdog and the hard lifetime, and the same in plain words."""

from __future__ import annotations

from dataclasses import replace

from ..cluster.model import Lifetime
from ..ledger.outlook import Outlook
from ..plan.offer import Capabilities
from ..task.model import Autostop, Resources
from .request import Request

DEFAULT_IDLE_MINUTES = 30
UNSTOPPABLE_IDLE_MINUTES = 24 * 60
WATCHDOG_SECONDS = 3600
OFF = Autostop(-1)
NO_GPU_TO_WATCH = "sky_idle_gpu_minutes has no effect on this job, which asks for no GPU. Give it sky_gpus."


def wanted_idle_rule(request: Request, resources: Resources) -> Autostop | None:
    """The rule that the user asked for, if any."""
    rule = resources.autostop
    if (minutes := request.get("idle_minutes")) is not None:
        rule = replace(rule or Autostop(minutes), idle_minutes=minutes)
    if request.get("down"):
        rule = Autostop(max(minutes or 0, 0), down=True, wait_for="jobs")
    elif rule and request.get("down") is False:
        rule = replace(rule, down=False)
    return replace(rule, wait_for=request.get("wait_for", rule.wait_for)) if rule else None


def idle_rule(
    wanted: Autostop | None, standing: Autostop | None, capabilities: Capabilities, can_stop: bool
) -> Autostop:
    """The rule in force. Disks are deleted sooner than after a day only where the user said so."""
    rule = wanted or standing or (Autostop(DEFAULT_IDLE_MINUTES) if capabilities.rented else OFF)
    if rule.idle_minutes < 0:
        return OFF
    if rule.down or (can_stop and not capabilities.stopped_still_bills):
        return rule
    if not capabilities.rented:
        return OFF
    return replace(rule, idle_minutes=max(rule.idle_minutes, UNSTOPPABLE_IDLE_MINUTES), down=True)


def max_hours(request: Request, standing: float | None = None) -> float | None:
    hours = request.get("max_hours", standing)
    return hours if hours and hours > 0 else None


def watchdog_seconds(request: Request) -> int | None:
    minutes = request.get("watchdog_minutes")
    return WATCHDOG_SECONDS if minutes is None else minutes * 60 if minutes > 0 else None


def lifetime(
    hours: float | None, start: float, capabilities: Capabilities, delete: bool, patience: int | None = None
) -> Lifetime:
    return Lifetime(
        expires_at=int(start + hours * 3600) if hours else None,
        watchdog_seconds=patience if capabilities.rented else None,
        delete=delete or capabilities.stopped_still_bills,
    )


def change_in_words(old: Autostop | None, new: Autostop, capabilities: Capabilities) -> list[str]:
    signed = (("-", old), ("+", new))
    return [f"{sign} idle rule: {idle_rule_in_words(rule, capabilities)}" for sign, rule in signed if rule]


def in_words(
    rule: Autostop,
    hours: float | None,
    deletes: bool,
    capabilities: Capabilities,
    ends_itself: bool,
    patience: int | None,
    budget: Outlook | None = None,
) -> list[str]:
    """`deletes` tells whether the watchdog and the lifetime delete the machines or stop them."""
    ending = "deleted, with its disks" if deletes else "stopped"
    lines = [f"Idle rule: {idle_rule_in_words(rule, capabilities)}"]
    if hours:
        lines.append(f"Lifetime: the cluster is {ending} after {hours:g} h, even mid-job.")
    elif capabilities.shared_nodes:
        lines.append("Lifetime: the site's time limit, if it has one.")
    elif not (budget and budget.hours is not None):
        lines.append("Lifetime: no limit.")
    if budget:
        lines.append(
            budget.in_words() + (f" Then the cluster is {ending}, even mid-job." if budget.hourly_cost else "")
        )
    if capabilities.rented and ends_itself:
        period = "an hour" if patience == 3600 else f"{(patience or 0) // 60} minutes"
        forgotten = f"a machine that nothing has looked after for {period} is {ending}."
        lines.append(f"Watchdog: {forgotten if patience else 'none.'}")
    elif capabilities.rented:
        lines.append(
            "These machines can't end themselves, so the rules above hold only while reap runs on a timer: "
            "ansible-playbook skylaunch.cluster.reap -e sky_timer_minutes=15"
        )
    elif not ends_itself and (hours or rule != OFF):
        lines.append(
            "These machines can't end themselves without your own API key, which stays off them. "
            "Only down, a followed sky_down, and reap (for the lifetime) end them: put reap on a schedule."
        )
    return lines


def idle_rule_in_words(rule: Autostop, capabilities: Capabilities) -> str:
    if rule.idle_minutes < 0:
        return "none."
    path = capabilities.stop_keeps_only
    stopping = f"stops, and loses every file outside {path}," if path else "stops, and keeps its disks,"
    ending = "is deleted, with its disks," if rule.down else stopping
    hours, minutes = divmod(rule.idle_minutes, 60)
    if not rule.idle_minutes:
        return f"the cluster {ending} when its jobs end."
    return f"the cluster {ending} after " + (
        f"{hours} idle hours." if hours > 1 and not minutes else f"{rule.idle_minutes} idle minutes."
    )
