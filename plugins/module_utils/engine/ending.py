"""`stop` and `down`."""

from __future__ import annotations

import contextlib
from collections.abc import Collection
from dataclasses import replace

from ..cluster.fleet import workers_of
from ..cluster.model import Machine
from ..cluster.provider import About, Provider
from ..cluster.reaping import bill_while_stopped
from ..cluster.teardown import StillBillingError, ensure_absent, ensure_stopped
from ..errors import InputError, SkyError
from ..plan.offer import Place
from ..providers import registry
from . import budget, files, history, locate, namesakes, remembered, ssh_names
from .environment import Environment
from .model import Cluster
from .request import Request
from .task_environment import chooses_account


def stop(env: Environment, request: Request, workers_only: bool = False) -> Cluster:
    cluster = locate.require_named(env, request)
    place, covers = cluster.place, request.covers
    provider = env.provider(place.provider)
    changed = ensure_stopped(provider, env.key, place, workers_only, env.check_mode, covers)
    if changed and not env.check_mode:
        env.cache.hang_up()
        history.stopped(env, request, cluster.machines, workers_only)
        listed = [each for each in provider.machines(env.key, place) if covers(each.place)]
        cluster = budget.settle(env, locate.with_machines(env, request, cluster, listed), is_stopped=True)
        history.share(env, request)
    if not env.check_mode:
        ssh_names.refresh(env, cluster)
    what = f"{_title(request, workers_only)} on {place}"
    if changed:
        disks = "The disks stay" + (", and are billed until down." if provider.about.capabilities.rented else ".")
        if path := provider.about.capabilities.stop_keeps_only:
            disks = f"Only {path} stays, and is billed until down."
        env.say(f"{'Would stop' if env.check_mode else 'Stopped'} {what}. {disks}")
    else:
        env.say(
            f"Nothing was stopped: no machine runs among {what}."
            if workers_only
            else f"Nothing was stopped: {what} is not running."
        )
    if bill_while_stopped(provider, cluster.machines):
        env.warn(f"{provider.about.title} bills a stopped machine in full. Only down ends the bill.")
    return replace(cluster, changed=changed)


def tear_down(
    env: Environment,
    request: Request,
    known: Cluster | None = None,
    workers_only: bool = False,
    refuse_unknown: bool = False,
    agreed: Collection[Place] | None = None,
) -> Cluster:
    """Delete whatever carries the cluster's labels, whatever the launch's settings. Only `sky_infra` narrows it.

    With `refuse_unknown`, a name that nothing carries and that this controller does not remember is an error.
    `agreed` are the places that a question has shown. Machines in another region are an error too.
    """
    cached, cluster = env.cache.place, Cluster(request.cluster)
    near = next((each.place for each in (known or cluster).machines if request.covers(each.place)), None)
    suspects = _suspects(env, request, near)
    answers = locate.search(env, request, suspects)
    found, twins = locate.divide(request, answers.by_provider)
    doomed = [machine for machines in found.values() for machine in machines]
    if twins and not found and request.infra.provider not in answers.failures:
        raise locate.is_elsewhere(request, locate.places_of(twins))
    namesakes.refuse_anothers(request, doomed)
    if agreed is not None:
        _refuse_unseen(request, doomed, agreed)
    if found:
        cluster = locate.with_machines(env, request, cluster, next(iter(found.values())))
    if not env.check_mode:
        files.before_down(env, cluster)
        env.cache.hang_up()
    # With no machine in sight, any provider may hold late ones, a queued request or a firewall rule.
    quiet = [about for about in suspects if about.name not in answers.failures and not about.search_is_intrusive]
    quiet = [about for about in quiet if request.covers(Place(about.name))]
    swept = [about for about in suspects if about.name in found] or quiet
    deleted = locate.ask(env, swept, lambda each: _sweep(env, request, each, near, doomed, twins, workers_only))
    left = [machine for name in found if name in deleted.failures or env.check_mode for machine in found[name]]
    gone = [machine for machine in (workers_of(doomed) if workers_only else doomed) if machine not in left]
    history.saw(env, request, doomed, ended=gone)
    if cached and not found and cached.provider in deleted.by_provider and request.covers(cached):
        history.missed(env, cached)
    history.share(env, request)
    _raise_unless_certain(env, request, answers.failures, deleted.failures, bool(found), left)
    changed = any(deleted.by_provider.values())
    # The cache and the temporary buckets go by the name alone, so they stay for a twin that may need them.
    has_twin = bool(twins) or bool(cached and _may_have_missed(request, cached, answers.failures, changed))
    if workers_only:
        left = [each for name in found for each in env.provider(name).machines(env.key) if request.covers(each.place)]
    elif not env.check_mode and not (has_twin and cached and cached not in [each.place for each in doomed]):
        env.cache.forget()
        remembered.end_building(request.home, env.key)
    cluster = locate.with_machines(env, request, cluster, left)
    if workers_only and not env.check_mode:
        ssh_names.refresh(env, cluster)
    if changed:
        _say_deleted(env, request, doomed, [name for name, did in deleted.by_provider.items() if did], workers_only)
    if twins:
        env.say(f"The cluster of that name on {locate.places_of(twins)} is left as it is, with what the two share.")
    if not (workers_only or env.check_mode or has_twin):
        changed |= files.after_down(env, request)
    if not changed:
        why = _why_nothing_was_deleted(env, request, cached, bool(found))
        if refuse_unknown and not (found or cached):
            raise InputError(why)
        env.say(why)
    return replace(cluster, changed=changed)


def _refuse_unseen(request: Request, doomed: list[Machine], agreed: Collection[Place]) -> None:
    regions = {(place.provider, place.region) for place in agreed}
    if unseen := [each for each in doomed if (each.place.provider, each.place.region) not in regions]:
        raise InputError(
            f"A cluster named {request.cluster.name!r} has turned up on {locate.places_of(unseen)} since the question, "
            "so none of that name was deleted. Run down again."
        )


def _suspects(env: Environment, request: Request, near: Place | None) -> list[About]:
    """The providers to look at. One is enough where the place is certain, or nothing there could be billing."""
    if near:
        return [registry.about(near.provider)]
    if (cached := env.cache.place) is None:
        return env.usable
    about = registry.about(cached.provider)
    if about.capabilities.own_machines and request.covers(cached):
        with contextlib.suppress(SkyError):  # the search reports it
            if env.provider(about.name).machines(env.key, cached):
                return [about]
    return locate.with_provider_of(cached, env.usable)


def _sweep(
    env: Environment,
    request: Request,
    provider: Provider,
    near: Place | None,
    doomed: list[Machine],
    twins: list[Machine],
    workers_only: bool,
) -> bool:
    if not doomed and (request.infra.region or request.infra.zone):
        others = {str(item.place) for item in provider.leftovers(env.key) if not request.covers(item.place)}
        if others:  # such as a queued request, which would become a cluster
            raise locate.is_elsewhere(request, " and ".join(sorted(others)))
    if any(twin.place.provider == provider.about.name for twin in twins):
        return ensure_absent(provider, env.key, None, workers_only, env.check_mode, request.covers)
    return ensure_absent(provider, env.key, near, workers_only, env.check_mode)


def _may_have_missed(request: Request, cached: Place, unanswered: dict[str, str], deleted: bool) -> bool:
    """Whether the remembered cluster may live on: where no answer came from, or in the shell's own account."""
    in_another_account = chooses_account(request.environ, registry.about(cached.provider))
    return cached.provider in unanswered or (in_another_account and not deleted)


def _title(request: Request, workers_only: bool) -> str:
    return f"{'the workers of ' if workers_only else ''}the cluster {request.cluster.name!r}"


def _say_deleted(
    env: Environment, request: Request, doomed: list[Machine], providers: list[str], workers_only: bool
) -> None:
    verb, what = "Would delete" if env.check_mode else "Deleted", _title(request, workers_only)
    if not doomed:
        env.say(f"{verb} what was left of {what} on {' and '.join(providers)}. No machine was listed.")
        return
    count = len(workers_of(doomed) if workers_only else doomed)
    env.say(f"{verb} {what} on {locate.places_of(doomed)}: {count} machine(s).")


def _why_nothing_was_deleted(env: Environment, request: Request, cached: Place | None, exists: bool) -> str:
    name = request.cluster.name
    if exists:
        return f"Nothing was deleted: the cluster {name!r} has no workers."
    if why := locate.why_none_was_asked(env, request):
        raise InputError(f"Can't tell whether the cluster {name!r} exists, so nothing was deleted. {why}")
    seen = (
        f" It was last seen on {cached}: it has ended since, or these credentials are another account's."
        if cached
        else ""
    )
    return (
        f"Nothing was deleted: {request.owner} has no cluster named {name!r}. {locate.what_exists(env, request)}{seen}"
    )


def _raise_unless_certain(
    env: Environment,
    request: Request,
    unanswered: dict[str, str],
    failed: dict[str, str],
    found: bool,
    left: list[Machine],
) -> None:
    name, cached = request.cluster.name, env.cache.place

    def matters(provider: str) -> bool:
        if cached and cached.provider == provider:
            return not found or request.covers(cached)
        return not found and request.covers(Place(provider))

    doubtful = {provider: why for provider, why in unanswered.items() if matters(provider)}
    for provider in unanswered.keys() - doubtful.keys():
        env.warn(f"Can't look for another cluster named {name!r} on {provider}: {unanswered[provider]}")
    if failed or doubtful:
        if left:
            locate.with_machines(env, request, Cluster(request.cluster), left)
        lines = [f"{provider}: {why}" for provider, why in failed.items()]
        for provider, why in doubtful.items():
            place = cached if cached and cached.provider == provider else provider
            lines.append(
                f"{provider}: {why}\nMay still be billing: whatever is labelled {env.key} on {place}. Run down again."
            )
        if cached and cached.provider in doubtful:
            lines.append(f"If you know it to be gone, make this controller forget it: remove {env.cache.folder}")
        raise StillBillingError(f"The cluster {name!r} is not confirmed gone.\n" + "\n".join(lines))
