"""Tries a plan's choices in turn, until one place gives the machines."""

from __future__ import annotations

import contextlib
import functools
import time
from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

from ..cluster.abilities import KeepsBetweenPlaces
from ..cluster.failures import ProviderError
from ..cluster.model import Spec
from ..cluster.provider import Provider
from ..errors import InputError, MissingSdkError, SkyError, WaitTimeoutError
from ..plan.blocks import Attempt, Blocks, attempts_table
from ..plan.choice import Choice
from ..waiting import backoff
from . import failover_rules, planning
from .environment import Environment
from .model import Plan
from .request import Request

T = TypeVar("T")
# Works in one place. What it created is gone again when it raises a `ProviderError`.
Work = Callable[[Provider, Spec], T]


class NowhereError(SkyError):
    """Failover has run out of places. `is_hopeless` says that trying again later would not help."""

    def __init__(self, message: str, is_hopeless: bool) -> None:
        super().__init__(message)
        self.is_hopeless = is_hopeless


def fail_over(env: Environment, request: Request, plan: Plan, work: Work[T]) -> tuple[Plan, Spec, T]:
    """The plan comes back with its attempts, and with the choice that worked as its only one."""
    keepers: dict[KeepsBetweenPlaces, str] = {}

    def work_and_keep(provider: Provider, spec: Spec) -> T:
        if isinstance(provider, KeepsBetweenPlaces):
            keepers[provider] = spec.key
            provider.keep_between_places(spec.key)
        return work(provider, spec)

    try:
        return _try_in_rounds(env, request, plan, work_and_keep)
    finally:
        for keeper, key in keepers.items():
            try:
                keeper.release_kept(key)
            except SkyError as error:
                env.say(f"A part of a failed attempt that costs nothing is left for down or reap: {error}")


def _try_in_rounds(env: Environment, request: Request, plan: Plan, work: Work[T]) -> tuple[Plan, Spec, T]:
    deadline = time.monotonic() + request.get("retry_for", 0)
    no_blocks = Blocks(lambda offer: env.provider(offer.place.provider).family_of(offer))
    blocks, round_start = functools.reduce(failover_rules.blocks_after, plan.attempts, no_blocks), 0
    for pause in backoff(10, 300):
        while choice := blocks.next((plan := _ranked_further(env, request, plan, blocks)).choices):
            plan, spec, done = attempt(env, request, plan, choice, work, round_start)
            if done is not None:
                plan = replace(plan, choices=(choice,), attempts=(*plan.attempts, Attempt(choice, "launched")))
                env.note(plan)
                if len(plan.attempts) > 1:
                    env.say(attempts_table(plan.attempts))
                return plan, spec, done
            blocks = failover_rules.blocks_after(blocks, plan.attempts[-1])
        if time.monotonic() + pause > deadline or failover_rules.needs_other_input(plan.attempts):
            break
        env.say(f"Every place has failed. Waiting {pause:.0f} s before the next round (sky_retry_for).")
        time.sleep(pause)
        blocks, round_start = no_blocks, len(plan.attempts)
    message = f"No place could give the machines, and nothing is left running.\n{attempts_table(plan.attempts)}"
    raise NowhereError(message, failover_rules.is_hopeless(plan.attempts))


def attempt(
    env: Environment, request: Request, plan: Plan, choice: Choice, work: Work[T], round_start: int = 0
) -> tuple[Plan, Spec, T | None]:
    """Try one choice. After a failure that leaves others worth trying, the plan comes back with one more attempt."""
    place = choice.offer.place
    provider, spec = env.provider(place.provider), planning.spec_for(env, request, plan, choice)
    try:
        for warning in provider.validate(spec):
            env.warn(warning)
        env.cache.remember(place, provider.context.settings)
        return plan, spec, work(provider, spec)
    except (InputError, MissingSdkError) as error:
        env.cache.forget()
        if {one.offer.place.provider for one in plan.choices} | {*plan.unranked_providers} == {place.provider}:
            raise
        failure = ProviderError(str(error), "provider")
    except (ProviderError, WaitTimeoutError) as error:
        env.cache.forget()
        failure = error if isinstance(error, ProviderError) else ProviderError(str(error))
    failed = Attempt(choice, failure.outcome, str(failure), failure.scope)
    plan = replace(plan, attempts=(*plan.attempts, failover_rules.widened(failed, plan.attempts[round_start:])))
    env.note(plan)
    env.say(f"{place}: {failure.outcome}. {failure}")
    return plan, spec, None


def _ranked_further(env: Environment, request: Request, plan: Plan, blocks: Blocks) -> Plan:
    if plan.unranked_providers and not blocks.next(plan.choices):
        with contextlib.suppress(SkyError):  # the attempts so far say more
            choices = planning.rank(env, request, plan.cluster.sources, whole=True)[0]
            return replace(plan, choices=tuple(choices), unranked_providers=())
    return plan
