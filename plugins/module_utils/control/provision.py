"""Gets the planned machines: brings a cluster that exists back to size, or fails over from place to place."""

from __future__ import annotations

import contextlib
import time
from dataclasses import replace

from ..cluster.converge import converge
from ..cluster.failures import BadRequestError, DeniedError, ProviderError
from ..cluster.fleet import is_whole
from ..cluster.model import Machine, Spec
from ..cluster.provider import Provider
from ..cluster.reconcile import ensure_present, try_place
from ..errors import InputError, MissingSdkError, SkyError, WaitTimeoutError
from ..plan.blocks import Attempt, Blocks, attempts_table
from ..plan.choice import Choice
from ..plan.offer import Offer
from ..waiting import backoff
from . import locate, planning, rules
from .nodes import STARTED_AT
from .run import Run


class NowhereError(SkyError):
    """Failover has run out of places. `is_hopeless` says that trying again later would not help."""

    def __init__(self, message: str, is_hopeless: bool) -> None:
        super().__init__(message)
        self.is_hopeless = is_hopeless


def provision(run: Run) -> bool:
    """Returns whether something changed. A module that is used alone plans here."""
    if not run.journal.choices:
        planning.plan(run)
    if run.journal.machines:
        return _repair(run, run.journal.machines)
    return True if run.check_mode else _fail_over(run)


def bootstrap(run: Run) -> bool:
    """Only the network, firewall and identity of the first choice."""
    if not run.journal.choices:
        planning.plan(run)
    choice, machines = run.journal.choices[0], run.journal.machines
    spec = planning.spec_for(run, choice, planning.record_of(run, machines) if machines else None)
    provider = run.provider(spec.place.provider)
    changed = provider.bootstrap(spec, run.check_mode)
    changed |= bool(machines) and provider.restrict_ssh(spec, machines, run.check_mode)
    if changed:
        run.differences.append(f"+ the network, firewall or identity of {run.request.cluster.name} on {spec.place}")
    return changed


def _repair(run: Run, machines: list[Machine]) -> bool:
    choice = run.journal.choices[0]
    provider = run.provider(choice.offer.place.provider)
    record = replace(planning.record_of(run, machines), num_nodes=choice.num_nodes)
    spec = planning.spec_for(run, choice, record)
    if awake := [machine for machine in machines if machine.state == "running"]:
        spec = _with_standing_deadline(run, spec, awake)
    lacks_machines = not is_whole(machines) or any(machine.state in ("failed", "deleting") for machine in machines)
    if lacks_machines and provider.about.capabilities.live_offers and not run.check_mode:
        spec = replace(spec, offer=_fresh_offer(provider, spec))
    presence = ensure_present(provider, spec, run.check_mode, seen=machines)
    if presence.changed:
        run.journal.notes[STARTED_AT] = time.time()
    if spec.buckets:  # the nodes' identity may not reach them yet
        presence = replace(presence, changed=provider.bootstrap(spec, run.check_mode) or presence.changed)
    if run.check_mode:
        return _converge(run, provider, spec, machines) or presence.changed
    moved = (
        any(machine.expires_at != spec.lifetime.expires_at for machine in awake) and "max_hours" in run.request.values
    )
    if moved:
        provider.change_lifetime(awake, spec.lifetime)
    if moved or presence.changed:
        run.journal.deadline = (spec.lifetime.expires_at,)
    machines = provider.machines(spec.key, spec.place) if moved else presence.machines
    return _settle(run, provider, spec, machines) or presence.changed or moved


def _with_standing_deadline(run: Run, spec: Spec, awake: list[Machine]) -> Spec:
    """A launch on a running cluster does not wind its clock up again. Another `sky_max_hours` counts from its start."""
    expires_at = awake[0].expires_at
    if "max_hours" in run.request.values:
        hours, start = rules.max_hours(run.request), awake[0].started_at or awake[0].created_at or time.time()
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


def _fail_over(run: Run) -> bool:
    attempts: list[Attempt] = []
    shown = run.journal.result["plan"]
    deadline = time.monotonic() + run.request.get("retry_for", 0)
    is_only_provider = (
        len({one.offer.place.provider for one in run.journal.choices} | run.journal.unsaved_providers) == 1
    )
    for pause in backoff(10, 300):
        blocks = Blocks()
        while choice := _next_choice(run, blocks):
            failure = _attempt(run, choice, is_only_provider)
            attempts.append(
                Attempt(choice, failure.outcome, str(failure), failure.scope)
                if failure
                else Attempt(choice, "launched")
            )
            shown["attempts"] = [attempt.as_result() for attempt in attempts]
            if failure is None:
                shown["chosen"] = choice.as_result()
                if len(attempts) > 1:
                    run.say(attempts_table(attempts))
                return True
            if isinstance(failure, BadRequestError):
                raise NowhereError(f"{choice.offer.place} refused the request: {failure}", is_hopeless=True)
            run.say(f"{choice.offer.place}: {failure.outcome}. {failure}")
            blocks = blocks.block(choice, failure.scope)
        if time.monotonic() + pause > deadline:
            break
        run.say(f"Every place has failed. Waiting {pause:.0f} s before the next round (sky_retry_for).")
        time.sleep(pause)
    message = f"No place could give the machines, and nothing is left running.\n{attempts_table(attempts)}"
    raise NowhereError(message, is_hopeless=all(attempt.outcome == DeniedError.outcome for attempt in attempts))


def _next_choice(run: Run, blocks: Blocks) -> Choice | None:
    choice = blocks.next(run.journal.choices)
    if choice or not run.journal.unsaved_providers:
        return choice
    with contextlib.suppress(SkyError):  # the attempts so far say more
        planning.rank(run, run.request.task, whole=True)
    return blocks.next(run.journal.choices)


def _attempt(run: Run, choice: Choice, is_only_provider: bool) -> ProviderError | None:
    """Try one choice. What it created is gone again when a failure is returned."""
    place = choice.offer.place
    provider = run.provider(place.provider)
    spec = planning.spec_for(run, choice)
    try:
        for warning in provider.validate(spec):
            run.warn(warning)
        run.say(f"Creating {choice.num_nodes} node(s) on {place}")
        run.cache.remember(place, provider.context.settings)
        presence = try_place(provider, spec)
    except (InputError, MissingSdkError) as error:
        run.cache.forget()
        if is_only_provider:
            raise
        return ProviderError(str(error), "provider")
    except (ProviderError, WaitTimeoutError) as error:
        run.cache.forget()
        return error if isinstance(error, ProviderError) else ProviderError(str(error))
    # A racing controller's cluster may have won, with its own key on the machines.
    run.journal.created = presence.changed and presence.machines[0].record in (None, spec.record)
    run.journal.choices = [choice]
    run.journal.notes[STARTED_AT] = time.time()
    _settle(run, provider, spec, presence.machines)
    return None


def _settle(run: Run, provider: Provider, spec: Spec, machines: list[Machine]) -> bool:
    """Record the running cluster, and bring its firewall and labels to what is asked for."""
    machines = locate.note(run, machines)
    run.journal.notes["lifetime"] = spec.lifetime
    changed = _converge(run, provider, spec, machines)
    if spec.resources.ports:
        run.journal.result["cluster"]["endpoints"] = endpoints = provider.endpoints(machines, spec.resources.ports)
        run.say("\n".join(f"Port {port} is at {address}" for port, address in endpoints.items()))
    return changed


def _converge(run: Run, provider: Provider, spec: Spec, machines: list[Machine]) -> bool:
    """A launch only adds ports, since an earlier job may use the others."""
    request = run.request
    has_task = "task" in request.values and request.verb != "start"
    exact_ports = request.verb is None and bool(spec.resources.ports)
    differences = converge(
        provider, spec, machines, has_task=has_task, exact_ports=exact_ports, check_mode=run.check_mode
    )
    run.differences += differences
    return bool(differences)
