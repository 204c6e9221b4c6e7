"""Ends what nobody came back for: clusters that are overdue, and resources that have lost their cluster."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

from ..cluster.model import Machine
from ..cluster.provider import About, Provider
from ..cluster.reaping import Action, Scope, are_abandoned, gentlest_end, ruling
from ..cluster.teardown import StillBillingError, ensure_absent, ensure_stopped
from ..errors import SkyError
from ..parallel import outcomes
from ..plan.columns import render
from ..plan.offer import Place
from ..task.infra import parse_infra
from . import history, locate, reap_visit
from .cache import ClusterCache
from .describe import describe_cluster
from .environment import Environment
from .model import Part
from .overview import by_cluster
from .request import Request

_AT_ONCE = 8


@dataclass(frozen=True)
class Case:
    provider: Provider
    key: str
    name: str
    near: Place | None
    action: Action | None  # None until a visit has decided
    reason: str = ""
    machines: list[Machine] = field(default_factory=list)

    @property
    def owner(self) -> str | None:
        """Only a cluster's record tells."""
        return describe_cluster(self.machines)["owner"] if self.machines else None


class _UnvisitedError(SkyError):
    """A cluster whose state is unknown may be at work, so it stays."""


def reap(env: Environment, request: Request, may_end: Callable[[Case], bool] | None = None) -> list[dict[str, Any]]:
    """`may_end` is asked about each case that is due, in check mode too."""
    scope, providers = scope_of(env, request)
    env.say(f"Reaping {scope.in_words([about.name for about in providers])}.")
    answers = locate.ask(env, providers, lambda provider: _cases(env, provider, scope, request.get("stopped_age")))
    cases = [case for found in answers.by_provider.values() for case in found]
    results = list(zip(cases, outcomes(lambda case: _settle(env, case, may_end), cases, _AT_ONCE), strict=True))
    history.share(env, request)
    settled = [done for _case, done in results if isinstance(done, Case)]
    reaped = [
        {"name": done.name, "provider": done.provider.about.name, "action": done.action, "reason": done.reason}
        for done in settled
    ]
    unchecked = {case.name: str(error) for case, error in results if isinstance(error, _UnvisitedError)}
    env.note(Part("reaped", reaped))
    env.note(Part("unchecked", unchecked))
    env.differs(*["- {name} on {provider} ({action})".format(**row) for row in reaped])
    rows = [(done.name, done.owner, done.provider.about.name, done.action, done.reason) for done in settled]
    table = render(("NAME", "OWNER", "PROVIDER", "ACTION", "REASON"), rows)
    env.say(table if reaped else "Nothing was reaped." if unchecked or answers.failures else "Nothing to reap.")
    for name, why in unchecked.items():
        env.warn(
            f"{name} may be unable to end itself, and goes on billing: reap could not see whether it is idle. "
            f"Give reap the key that launched it, with sky_ssh_key. {why}"
        )
    failures = [
        f"{case.name}: {error}"
        for case, error in results
        if isinstance(error, Exception) and not isinstance(error, _UnvisitedError)
    ]
    if failures or answers.failures:
        lines = ["Not everything could be reaped.", *failures, answers.trouble]
        raise StillBillingError("\n".join(filter(None, lines)))
    return reaped


def scope_of(env: Environment, request: Request) -> tuple[Scope, list[About]]:
    """Only a `sky_owner` that is given narrows it: without one, `reap` is for every owner."""
    infra = parse_infra(request.get("infra", "*"), "sky_infra")
    name = request.cluster.name if request.names_a_cluster else None
    providers = [about for about in env.usable if infra.provider in (None, about.name)]
    return Scope(name, request.get("owner"), infra.region, infra.zone), providers


def _cases(env: Environment, provider: Provider, scope: Scope, stopped_age: float | None) -> list[Case]:
    now = time.time()
    # Leftovers first: a launch that is under way then shows its machines in the later listing.
    leftovers = [item for item in provider.leftovers() if scope.has_key(item.key)]
    history.saw_all(env, provider.about.name, listed := provider.machines())
    listed = [machine for machine in listed if scope.has_key(machine.key)]
    overdue = {item.key for item in leftovers if item.expires_at and item.expires_at <= now}
    cases = []
    for machines in by_cluster(machine for machine in listed if scope.has_place(machine.place)):
        first = machines[0]
        case = Case(
            provider,
            first.key,
            describe_cluster(machines)["name"],
            first.place if scope.region or scope.zone else None,
            None,
        )
        if found := ruling(provider, machines, now, stopped_age):
            cases.append(replace(case, action=found[0], reason=found[1], machines=machines))
        elif first.key in overdue:
            cases.append(
                replace(case, action="cancel", reason="its request for more machines is overdue", machines=machines)
            )
        elif any(machine.state == "running" and provider.needs_reap(machine) for machine in machines):
            cases.append(replace(case, machines=machines))
    for key in sorted({item.key for item in leftovers} - {machine.key for machine in listed}):
        items = [item for item in leftovers if item.key == key]
        here = [item for item in items if scope.has_place(item.place)]
        if here and are_abandoned(items, now):
            reason = "left without a cluster: " + ", ".join(sorted({item.kind for item in here}))
            cases.append(Case(provider, key, key, here[0].place if scope.region else None, "delete", reason))
    return cases


def _settle(env: Environment, case: Case, may_end: Callable[[Case], bool] | None) -> Case | None:
    """Returns what was done, or would be."""
    if case.action:
        return _carry_out(env, case, may_end)
    with contextlib.ExitStack() as stack:
        running = [machine for machine in case.machines if machine.state == "running"]
        try:
            found = stack.enter_context(reap_visit.overdue(env, running))
        except SkyError as error:
            raise _UnvisitedError(str(error)) from error
        if not found:
            return None
        action = "delete" if found == "down" else gentlest_end(case.provider, case.machines)
        reason = "nothing has looked after it for an hour" if found == "forgotten" else "its idle rule is due"
        return _carry_out(env, replace(case, action=action, reason=reason), may_end)


def _carry_out(env: Environment, case: Case, may_end: Callable[[Case], bool] | None) -> Case | None:
    if may_end and not may_end(case):
        return None
    if env.check_mode:
        return case
    cache = ClusterCache(env.home, case.key)
    if case.action == "cancel":
        case.provider.cancel_requests(case.key, case.near)
    elif case.action == "stop":
        ensure_stopped(case.provider, case.key, case.near)
        history.stopped(env, None, case.machines)
    else:
        ensure_absent(case.provider, case.key, case.near)
        history.saw(env, None, case.machines, ended=case.machines)
        # What is remembered may be a cluster of the same name in another place.
        place = cache.place
        if not place or (place.provider == case.provider.about.name and (case.near or place).region == place.region):
            cache.forget()
    return case
