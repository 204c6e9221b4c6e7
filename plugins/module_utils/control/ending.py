"""`stop` and `down`, and what follows the end of a launch."""

from __future__ import annotations

import contextlib

from ..cluster.fleet import status_of, workers_of
from ..cluster.model import Machine
from ..cluster.provider import About, Provider
from ..cluster.teardown import StillBillingError, ensure_absent, ensure_stopped
from ..errors import InputError, SkyError
from ..plan.offer import Place
from ..providers import registry
from . import files, locate, namesakes, remembered
from .environment import chooses_account
from .nodes import open_nodes
from .run import Run


def stop(run: Run, workers_only: bool = False) -> bool:
    place, covers = locate.require_named(run)[0].place, run.request.covers
    provider = run.provider(place.provider)
    changed = ensure_stopped(provider, run.key, place, workers_only, run.check_mode, covers)
    if changed and not run.check_mode:
        run.cache.hang_up()
        locate.note(run, [each for each in provider.machines(run.key, place) if covers(each.place)])
    what = f"{_title(run, workers_only)} on {place}"
    if changed:
        disks = "The disks stay" + (", and are billed until down." if provider.about.capabilities.rented else ".")
        run.say(f"{'Would stop' if run.check_mode else 'Stopped'} {what}. {disks}")
    else:
        run.say(
            f"Nothing was stopped: no machine runs among {what}."
            if workers_only
            else f"Nothing was stopped: {what} is not running."
        )
    if provider.about.capabilities.stopped_still_bills:
        run.warn(f"{provider.about.title} bills a stopped machine in full. Only down ends the bill.")
    return changed


def down(run: Run, workers_only: bool = False) -> bool:
    """Delete whatever carries the cluster's labels, whatever the launch's settings. Only `sky_infra` narrows it."""
    request, cached = run.request, run.cache.place
    near = next((each.place for each in run.journal.machines if request.covers(each.place)), None)
    suspects = _suspects(run, near)
    answers = locate.search(run, suspects)
    found, twins = locate.divide(run, answers.by_provider)
    doomed = [machine for machines in found.values() for machine in machines]
    if twins and not found and request.infra.provider not in answers.failures:
        raise locate.is_elsewhere(run, locate.places_of(twins))
    namesakes.refuse_anothers(request, doomed)
    if found:
        locate.note(run, next(iter(found.values())))
    if not run.check_mode:
        files.before_down(run)
        run.cache.hang_up()
    # With no machine in sight, any provider may hold late ones, a queued request or a firewall rule.
    quiet = [about for about in suspects if about.name not in answers.failures and not about.search_is_intrusive]
    quiet = [about for about in quiet if request.covers(Place(about.name))]
    swept = [about for about in suspects if about.name in found] or quiet
    deleted = locate.ask(run, swept, lambda each: _sweep(run, each, near, doomed, twins, workers_only))
    left = [machine for name in found if name in deleted.failures or run.check_mode for machine in found[name]]
    _raise_unless_certain(run, answers.failures, deleted.failures, bool(found), left)
    changed = any(deleted.by_provider.values())
    # The cache and the temporary buckets go by the name alone, so they stay for a twin that may need them.
    has_twin = bool(twins) or bool(cached and _may_have_missed(run, cached, answers.failures, changed))
    if workers_only:
        left = [each for name in found for each in run.provider(name).machines(run.key) if request.covers(each.place)]
    elif not run.check_mode and not (has_twin and cached and cached not in [each.place for each in doomed]):
        run.cache.forget()
        remembered.end_building(request.home, run.key)
    locate.note(run, left)
    if changed:
        _say_deleted(run, doomed, [name for name, did in deleted.by_provider.items() if did], workers_only)
    if twins:
        run.say(f"The cluster of that name on {locate.places_of(twins)} is left as it is, with what the two share.")
    if not (workers_only or run.check_mode or has_twin):
        changed |= files.after_down(run)
    if not changed:
        _say_nothing_was_there(run, cached, bool(found))
    return changed


def _suspects(run: Run, near: Place | None) -> list[About]:
    """The providers to look at. One is enough where the place is certain, or nothing there could be billing."""
    if near:
        return [registry.about(near.provider)]
    if (cached := run.cache.place) is None:
        return run.usable
    about = registry.about(cached.provider)
    if about.capabilities.own_machines and run.request.covers(cached):
        with contextlib.suppress(SkyError):  # the search reports it
            if run.provider(about.name).machines(run.key, cached):
                return [about]
    return locate.with_provider_of(cached, run.usable)


def _sweep(
    run: Run, provider: Provider, near: Place | None, doomed: list[Machine], twins: list[Machine], workers_only: bool
) -> bool:
    request = run.request
    if not doomed and (request.infra.region or request.infra.zone):
        others = {str(item.place) for item in provider.leftovers(run.key) if not request.covers(item.place)}
        if others:  # such as a queued request, which would become a cluster
            raise locate.is_elsewhere(run, " and ".join(sorted(others)))
    if any(twin.place.provider == provider.about.name for twin in twins):
        return ensure_absent(provider, run.key, None, workers_only, run.check_mode, request.covers)
    return ensure_absent(provider, run.key, near, workers_only, run.check_mode)


def _may_have_missed(run: Run, cached: Place, unanswered: dict[str, str], deleted: bool) -> bool:
    """Whether the remembered cluster may live on: where no answer came from, or in the shell's own account."""
    in_another_account = chooses_account(run.request.environ, registry.about(cached.provider))
    return cached.provider in unanswered or (in_another_account and not deleted)


def _title(run: Run, workers_only: bool) -> str:
    return f"{'the workers of ' if workers_only else ''}the cluster {run.request.cluster.name!r}"


def _say_deleted(run: Run, doomed: list[Machine], providers: list[str], workers_only: bool) -> None:
    verb, what = "Would delete" if run.check_mode else "Deleted", _title(run, workers_only)
    if not doomed:
        run.say(f"{verb} what was left of {what} on {' and '.join(providers)}. No machine was listed.")
        return
    count = len(workers_of(doomed) if workers_only else doomed)
    run.say(f"{verb} {what} on {locate.places_of(doomed)}: {count} machine(s).")


def _say_nothing_was_there(run: Run, cached: Place | None, exists: bool) -> None:
    name = run.request.cluster.name
    if exists:
        run.say(f"Nothing was deleted: the cluster {name!r} has no workers.")
        return
    if why := locate.why_none_was_asked(run):
        raise InputError(f"Can't tell whether the cluster {name!r} exists, so nothing was deleted. {why}")
    seen = (
        f" It was last seen on {cached}: it has ended since, or these credentials are another account's."
        if cached
        else ""
    )
    run.say(f"Nothing was deleted: {run.request.owner} has no cluster named {name!r}. {locate.what_exists(run)}{seen}")


def _raise_unless_certain(
    run: Run, unanswered: dict[str, str], failed: dict[str, str], found: bool, left: list[Machine]
) -> None:
    name, cached = run.request.cluster.name, run.cache.place

    def matters(provider: str) -> bool:
        if cached and cached.provider == provider:
            return not found or run.request.covers(cached)
        return not found and run.request.covers(Place(provider))

    doubtful = {provider: why for provider, why in unanswered.items() if matters(provider)}
    for provider in unanswered.keys() - doubtful.keys():
        run.warn(f"Can't look for another cluster named {name!r} on {provider}: {unanswered[provider]}")
    if failed or doubtful:
        if left:
            locate.note(run, left)
        lines = [f"{provider}: {why}" for provider, why in failed.items()]
        for provider, why in doubtful.items():
            place = cached if cached and cached.provider == provider else provider
            lines.append(
                f"{provider}: {why}\nMay still be billing: whatever is labelled {run.key} on {place}. Run down again."
            )
        if cached and cached.provider in doubtful:
            lines.append(f"If you know it to be gone, make this controller forget it: remove {run.cache.folder}")
        raise StillBillingError(f"The cluster {name!r} is not confirmed gone.\n" + "\n".join(lines))


def finish_launch(run: Run) -> bool:
    """Whatever the outcome: let the idle rule go, and carry out `sky_down`. Returns whether the cluster was deleted."""
    journal = run.journal
    if run.check_mode or not journal.machines:
        return False
    submitted = "job" in journal.result
    if journal.down_when_done and run.request.get("down") and _is_called_off(run):
        journal.down_when_done = False
        run.say("The cluster stays: a later launch or autostop has called sky_down off.")
    if journal.down_when_done or (journal.created and not submitted and _has_no_use(run)):
        run.differences.append(f"- cluster {run.request.cluster.name}")
        return down(run)
    if journal.holding:
        try:
            with open_nodes(run, journal.machines) as nodes:
                nodes[0].agent.call_once("nodes.release", {"hold": journal.id})
        except SkyError as error:
            if not journal.failed:  # otherwise the failure itself says more
                run.warn(f"The idle rule is held off for up to an hour, as the head did not answer. {error}")
    if journal.failed and run.provider(journal.machines[0].place.provider).about.capabilities.rented:
        run.say(f"The cluster {run.request.cluster.name!r} {_what_bills(run)}")
    return False


def _is_called_off(run: Run) -> bool:
    """Whether the idle rule that this launch's `sky_down` set has given way to one that keeps the cluster."""
    try:
        with open_nodes(run, run.journal.machines) as nodes:
            rule = nodes[0].agent.call_once("nodes.idle_rule", {})
    except SkyError:  # a head that does not answer has called nothing off
        return False
    return rule is not None and not rule.get("down")


def _what_bills(run: Run) -> str:
    """After a failure, which may be that the cluster was stopped or deleted meanwhile. The result is told too."""
    place = run.journal.machines[0].place
    provider, before = run.provider(place.provider), run.journal.result.get("cluster", {})
    try:
        machines = [each for each in provider.machines(run.key, place) if each.place.region == place.region]
    except SkyError as error:
        return f"may still be up, and billing: {place} does not say. Run status, or down. {error}"
    if status_of(machines) != before.get("status"):
        locate.note(run, machines)
    states = {machine.state for machine in machines} - {"deleting"}
    if not states:
        return "has no machine any more. Run down to remove what else it owned, or launch again."
    if states & {"starting", "running"}:
        if remembered.is_half_built(run.request.home, run.key):
            run.journal.result["cluster"]["status"] = "INIT"
        return "is still up, and billing. Run launch again, or down."
    if states == {"failed"}:
        return "has lost its machines, whose disks may still be billed. Run launch again, or down."
    what = (
        "is billed in full all the same"
        if provider.about.capabilities.stopped_still_bills
        else "only its disks are billed"
    )
    return f"is stopped, and {what}. Run start, or down."


def _has_no_use(run: Run) -> bool:
    """After a failure before any job, the user's own hosts are given back. Rented ones are kept for a retry."""
    own_machines = run.provider(run.journal.machines[0].place.provider).about.capabilities.own_machines
    return run.journal.failed and bool(own_machines or run.request.get("down"))
