"""`sky_max_total_cost`: dollars, turned into the deadline that the machines keep by themselves.

The machines' record holds what was spent up to the latest start or change of size. Where a provider does not tell when
a machine stopped, the doubt counts as spent.
"""

from __future__ import annotations

import math
import time
from collections.abc import Sequence
from dataclasses import replace

from ..cluster.abilities import Resizable
from ..cluster.failures import BadRequestError
from ..cluster.fleet import Fleet, wanted_count
from ..cluster.model import Lifetime, Machine, Spec
from ..cluster.provider import Provider
from ..cluster.record import Budget
from ..errors import InputError, SkyError
from ..ledger.observing import SHUTDOWN_SECONDS
from ..ledger.outlook import Outlook, seconds_bought
from ..parallel import each
from ..plan.choice import Choice
from ..plan.columns import dollars
from ..providers import registry
from .environment import Environment
from .model import Cluster, Part
from .request import Request

LEAST_SECONDS = 300  # in less, no machine is set up
_SAME_SECONDS = 5
_MADE_WITHIN_SECONDS = 300  # from the plan to what the provider calls the creation
_LISTED_WITHIN_SECONDS = 60


def wanted(request: Request, standing: Budget | None = None) -> float | None:
    limit = request.get("max_total_cost", standing and standing.limit)
    return limit if limit and limit > 0 else None


def standing_budget(machines: Sequence[Machine]) -> Budget | None:
    """The latest: a run that was cut off may have rewritten only some of the records."""
    found = [machine.record.budget for machine in machines if machine.record and machine.record.budget]
    return max(found, key=lambda budget: budget.revision, default=None)


def applies(request: Request, machines: Sequence[Machine]) -> bool:
    is_rented = bool(machines) and registry.about(machines[0].place.provider).capabilities.rented
    return is_rented and bool(wanted(request) or standing_budget(machines))


def warn_if_unarmed(env: Environment, request: Request, machines: Sequence[Machine]) -> None:
    """For `exec`, which moves no deadline. It often gets the variables of the launch, and those are in force."""
    head, limit, standing = machines[0], wanted(request), standing_budget(machines)
    is_kept = standing.limit == limit if standing else head.expires_at is not None and not head.record
    unarmed = {
        "sky_max_total_cost": limit and not is_kept and registry.about(head.place.provider).capabilities.rented,
        "sky_max_hours": (request.get("max_hours") or 0) > 0 and head.expires_at is None,
    }
    for name in filter(unarmed.get, unarmed):
        env.warn(f"{name} does not bound this job, as it is a rule of the cluster. Set it with autostop or launch.")


def affordable(request: Request, choices: list[Choice]) -> list[Choice]:
    """Those on which the budget can be kept, so that no failover leaves it either."""
    if (limit := wanted(request)) is None:
        return choices
    costs = [(choice, _hourly_cost(choice)) for choice in choices]
    if kept := [choice for choice, cost in costs if cost is not None and seconds_bought(limit, cost) >= LEAST_SECONDS]:
        return kept
    known = [cost for _choice, cost in costs if cost is not None]
    if not known:
        raise _unknown_price(f"on {choices[0].offer.place}", "Choose machines that have a price")
    raise InputError(
        f"sky_max_total_cost: {dollars(limit)} buys less than {LEAST_SECONDS // 60} minutes of the cheapest machines "
        f"that fit, at {dollars(min(known))} an hour. Nothing was created. Give more, or ask for less."
    )


def for_new_cluster(request: Request, spec: Spec) -> Spec:
    """The record that a budget is kept in. It comes first, as on some providers a deadline rules out a stop."""
    limit = wanted(request)
    if limit is None or not registry.about(spec.place.provider).capabilities.rented:
        return spec
    if spec.record.price is None:
        raise _unknown_price(f"on {spec.place}", "Choose machines that have a price")
    return replace(spec, record=replace(spec.record, budget=Budget(limit, 0, spec.record.created_at)))


def armed_at_creation(spec: Spec) -> Spec:
    record, by_hours = spec.record, spec.lifetime.expires_at
    if record.budget is None:
        return spec
    seconds = seconds_bought(record.budget.limit, (record.price or 0) * record.num_nodes)
    return replace(
        spec,
        record=replace(record, budget=replace(record.budget, other_deadline=by_hours)),
        lifetime=replace(spec.lifetime, expires_at=_soonest(by_hours, record.created_at + seconds)),
    )


def outlook(env: Environment, request: Request, machines: Sequence[Machine], choice: Choice | None) -> Outlook | None:
    """For the plan and the result: of the cluster that exists, or else of the choice, which it may refuse."""
    found = None
    if not machines and choice and (limit := wanted(request)):
        found = Outlook(limit, 0, _hourly_cost(choice) or 0)
    elif applies(request, machines):
        account = _Account(env, request, machines, choice.num_nodes if choice else wanted_count(machines))
        if choice:
            account.review()
        found = account.outlook
    if found:
        env.note(Part("budget", {"limit": found.limit, "spent": round(found.spent, 4), "hours_left": found.hours}))
    return found


def without_its_deadline(env: Environment, machines: Sequence[Machine]) -> list[Machine]:
    """The machines as `sky_max_hours` alone would have armed them."""
    budget = standing_budget(machines)
    if budget is None or not _can_rewrite(env.provider(machines[0].place.provider), machines):
        return list(machines)
    return [replace(machine, expires_at=budget.other_deadline) for machine in machines]


def kept_without_record(cluster: Cluster, lifetime: Lifetime) -> Lifetime:
    """For a start. Where a provider had no room for the record, the old deadline is all that is left of a budget."""
    head = cluster.machines[0]
    if head.record or head.state != "stopped" or head.expires_at is None:
        return lifetime
    if head.expires_at < time.time() + LEAST_SECONDS:
        raise InputError(
            f"The lifetime or the budget of the cluster {cluster.id.name!r} is used up. Nothing was changed. "
            "Give it a new lifetime with sky_max_hours, or run down."
        )
    return replace(lifetime, expires_at=head.expires_at)


def settle(env: Environment, cluster: Cluster, is_stopped: bool = False) -> Cluster:
    """Write down what was spent, before it can no longer be told from the machines."""
    budget, machines = standing_budget(cluster.machines), cluster.machines
    if budget is None or env.check_mode:
        return cluster
    provider, now = env.provider(cluster.place.provider), time.time()
    if not _can_rewrite(provider, machines) or (is_stopped and all(machine.stopped_at for machine in machines)):
        return cluster
    is_paused = (is_stopped or budget.is_paused) and all(machine.state == "stopped" for machine in machines)
    spent = _spent(provider, machines, budget, now)
    settled = replace(budget, spent=spent, counted_at=int(now), is_paused=is_paused, revision=budget.revision + 1)
    try:
        return replace(cluster, machines=_write(provider, machines, settled))
    except SkyError as error:
        if not is_stopped:
            raise
        env.warn(f"The budget could not be paused, so the time until the next start counts as spent. {error}")
        return cluster


def rearm(
    env: Environment, request: Request, cluster: Cluster, lifetime: Lifetime, size: int, counted: Sequence[Machine] = ()
) -> tuple[Cluster, Lifetime]:
    """Call before machines are added or started, so that a controller that dies leaves the budget kept.

    `lifetime` is what `sky_max_hours` alone asks for, and what comes back holds for both. `counted` are the machines
    before some were deleted.
    """
    account = _Account(env, request, counted or cluster.machines, size)
    account.review()
    provider, old, by_hours = account.provider, account.old, lifetime.expires_at
    awake = [machine for machine in cluster.machines if machine.state in ("starting", "running")]
    standing = _soonest(*(machine.expires_at for machine in awake))
    is_news = account.can_rewrite and (account.is_news or (old is not None and by_hours != old.other_deadline))
    deadline = _soonest(by_hours, account.now + account.outlook.seconds if account.outlook else None)
    may_be_later = is_news or "max_hours" in request.values or (account.can_rewrite and wanted(request) is not None)
    slack = _SAME_SECONDS if account.can_rewrite else _MADE_WITHIN_SECONDS
    if standing and (_is_same(standing, deadline, slack) or not (may_be_later or _is_sooner(deadline, standing))):
        deadline = standing
    moves = any(not _is_same(machine.expires_at, deadline, _SAME_SECONDS) for machine in awake)
    if account.limit != (old and old.limit) and account.can_rewrite:
        limits = (("-", old and old.limit), ("+", account.limit))
        env.differs(*(f"{sign} budget: {dollars(limit)}" for sign, limit in limits if limit))
    lifetime = replace(lifetime, expires_at=deadline)
    if env.check_mode or not (moves or is_news):
        return replace(cluster, changed=cluster.changed or moves or is_news), lifetime
    must = account.is_raised or (old is not None and by_hours != old.other_deadline)
    if moves and not _move(env, cluster, awake, lifetime, standing, must):
        moves, lifetime = False, replace(lifetime, expires_at=standing)
    machines = tuple(each for each in Fleet(provider, env.key, cluster.place).look() if request.covers(each.place))
    if is_news:
        revision, now = old.revision + 1 if old else 0, int(account.now)
        budget = Budget(account.limit, account.spent, now, False, by_hours, revision) if account.limit else None
        machines = _write(provider, machines, budget)
    return replace(cluster, machines=machines, changed=cluster.changed or moves or is_news), lifetime


def change(env: Environment, request: Request, cluster: Cluster, by_hours: Lifetime) -> bool:
    """For `autostop`."""
    if "max_hours" not in request.values:
        by_hours = replace(by_hours, expires_at=without_its_deadline(env, cluster.machines)[0].expires_at)
    cluster = rearm(env, request, replace(cluster, changed=False), by_hours, wanted_count(cluster.machines))[0]
    env.note(cluster)
    found = outlook(env, request, cluster.machines, None)
    env.say(found.in_words() if found else "Budget: none.")
    return cluster.changed


class _Account:
    """An existing cluster's budget, as it stands and as the request wants it."""

    def __init__(self, env: Environment, request: Request, machines: Sequence[Machine], size: int) -> None:
        head = machines[0]
        self.name, self.machines, self.size, self.now = request.cluster.name, machines, size, time.time()
        self.provider, self.old = env.provider(head.place.provider), standing_budget(machines)
        self.limit, self.price = wanted(request, self.old), _price(machines)
        self.can_rewrite = _can_rewrite(self.provider, machines)
        self.is_starting = any(machine.state in ("stopping", "stopped") for machine in machines)
        self.grows = size > wanted_count(machines)
        self.is_changed = self.limit != (self.old and self.old.limit)
        self.is_raised = self.old is not None and (self.limit or math.inf) > self.old.limit
        self.is_news = self.is_changed or self.is_starting or size != wanted_count(machines)
        # A first budget counts from the cluster's latest start, as sky_max_hours does.
        began = min((machine.started_at or machine.created_at or self.now) for machine in machines)
        self.spent = _spent(self.provider, machines, self.old or Budget(0, 0, int(began)), self.now)

    @property
    def outlook(self) -> Outlook | None:
        return Outlook(self.limit, self.spent, (self.price or 0) * self.size) if self.limit else None

    def review(self) -> None:
        from ..providers.common.boot import RESTART_GRACE_SECONDS

        outlook = self.outlook
        if outlook and self.price is None:
            raise _unknown_price(f"of the cluster {self.name!r}", "Use sky_max_hours")
        if not self.can_rewrite and (self.size != wanted_count(self.machines) or not self._is_as_created()):
            raise InputError(
                f"sky_max_total_cost: on {self.provider.about.title}, a cluster keeps the budget and with it the size "
                "that it was created with. Nothing was changed. Leave them as they were, or run down and launch again."
            )
        # A machine that starts after its old deadline waits that long for a controller to give it a new one.
        least = RESTART_GRACE_SECONDS if self.is_starting else LEAST_SECONDS
        is_asking = self.is_starting or self.grows or (self.is_changed and self.can_rewrite)
        if outlook and is_asking and outlook.seconds < least:
            cure = "Give a higher one, or -1 for none." if self.can_rewrite else "Run down, and launch again."
            raise InputError(
                f"sky_max_total_cost: the cluster {self.name!r} has spent {dollars(self.spent)} of "
                f"{dollars(outlook.limit)}, and the rest buys less than {least // 60} minutes at "
                f"{dollars(outlook.hourly_cost)} an hour. Nothing was changed. {cure}"
            )

    def _is_as_created(self) -> bool:
        head, outlook = self.machines[0], self.outlook
        if head.record or outlook is None:
            return not self.is_changed
        # With no room for a record, the deadline is all that tells.
        return (head.expires_at or math.inf) <= self.now + outlook.seconds + _MADE_WITHIN_SECONDS


def _spent(provider: Provider, machines: Sequence[Machine], budget: Budget, now: float) -> float:
    can_pause = _can_rewrite(provider, machines)

    def seconds(machine: Machine) -> float:
        start, end = float(budget.counted_at), now
        if machine.state == "stopped" and can_pause and not provider.capabilities_of(machine).stopped_still_bills:
            deadline = None if provider.needs_reap(machine) else machine.expires_at
            latest = start if budget.is_paused else deadline + SHUTDOWN_SECONDS if deadline else now
            end = min(now, machine.stopped_at or latest)
        return max(0, end - start)

    each_one = [seconds(machine) for machine in machines]
    lost = max(0, wanted_count(machines) - len(machines))  # nobody knows since when
    return round(budget.spent + (_price(machines) or 0) * (sum(each_one) + lost * max(each_one)) / 3600, 6)


def _move(
    env: Environment, cluster: Cluster, awake: list[Machine], lifetime: Lifetime, standing: float | None, must: bool
) -> bool:
    """Unless it `must`, a provider that can't put its deadline off leaves the cluster with the sooner one."""
    from . import watchdog

    provider = env.provider(cluster.place.provider)
    if _is_sooner(lifetime.expires_at, standing):
        watchdog.set_deadline(env, cluster, lifetime.expires_at)
        provider.change_lifetime(awake, lifetime)
        return True
    try:
        provider.change_lifetime(awake, lifetime)
    except BadRequestError as error:
        if must:
            raise BadRequestError(f"{error} The same goes for a higher sky_max_total_cost.") from error
        env.say(f"{provider.about.title} can't put the cluster's end off, so it ends before its budget is spent.")
        return False
    watchdog.set_deadline(env, cluster, lifetime.expires_at)
    return True


def _write(provider: Provider, machines: Sequence[Machine], budget: Budget | None) -> tuple[Machine, ...]:
    def lacks_it(machine: Machine) -> bool:
        return machine.state not in ("failed", "deleting") and bool(machine.record and machine.record.budget != budget)

    def rewrite(machine: Machine) -> None:
        if isinstance(provider, Resizable) and machine.record:
            provider.rewrite_record(machine, replace(machine.record, budget=budget))

    each(rewrite, filter(lacks_it, machines), limit=8)
    places = {machine.place for machine in machines}
    fleet = Fleet(provider, machines[0].key, machines[0].place, places.__contains__)
    patience = provider.listing_lag + _LISTED_WITHIN_SECONDS
    return tuple(fleet.wait(lambda seen: not any(map(lacks_it, seen)), "the cluster's budget to be listed", patience))


def _can_rewrite(provider: Provider, machines: Sequence[Machine]) -> bool:
    return isinstance(provider, Resizable) and provider.rewrites_all and any(machine.record for machine in machines)


def _price(machines: Sequence[Machine]) -> float | None:
    size = next((machine.record for machine in machines if machine.record), machines[0].offer)
    return size.price if size else None


def _hourly_cost(choice: Choice) -> float | None:
    return choice.hourly_cost if registry.about(choice.offer.place.provider).capabilities.rented else 0


def _unknown_price(which: str, cure: str) -> InputError:
    return InputError(
        f"sky_max_total_cost: the price of the machines {which} is unknown, so no budget can be kept. "
        f"Nothing was changed. {cure}, or leave the budget out."
    )


def _soonest(*deadlines: float | None) -> int | None:
    known = [deadline for deadline in deadlines if deadline is not None and deadline < 2**32]
    return int(min(known)) if known else None


def _is_sooner(one: float | None, other: float | None) -> bool:
    return (one or math.inf) < (other or math.inf)


def _is_same(one: float | None, other: float | None, slack: float) -> bool:
    return one == other or (one is not None and other is not None and abs(one - other) <= slack)
