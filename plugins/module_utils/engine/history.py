"""Tells the ledger what the operations see and do. Whatever goes wrong here is a warning, and stops nothing."""

from __future__ import annotations

import contextlib
import json
import time
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any

from ..cluster.fleet import workers_of
from ..cluster.model import Machine
from ..errors import SkyError
from ..ledger import observing
from ..ledger.sightings import Sighting, Site
from ..ledger.store import Ledger
from ..node.stages import write_record
from ..plan.offer import Place
from .environment import Environment
from .request import Request

# As one variable, so that it does not also steer the providers of a jobs controller.
_ADDRESS = "SKYLAUNCH_LEDGER_ADDRESS"


@contextlib.contextmanager
def _harmless(env: Environment, consequence: str = "The ledger of costs misses this") -> Iterator[None]:
    try:
        yield
    except Exception as error:
        env.warn(f"{consequence}: {error if isinstance(error, SkyError | OSError) else repr(error)}")


def saw(
    env: Environment,
    request: Request | None,
    machines: Sequence[Machine],
    *,
    asked_at: float | None = None,
    ended: Iterable[Machine] = (),
    labels: Mapping[str, str] | None = None,
) -> None:
    """`machines` are whole clusters. See `Sighting` for `asked_at` and `ended`."""
    if machines and not env.check_mode:
        with _harmless(env):
            ended_ids = {machine.id for machine in ended}
            for sighting in sightings_of(env, request, machines, ended_ids, labels):
                Ledger(env.home).note(sighting._replace(asked_at=asked_at))


def stopped(env: Environment, request: Request | None, machines: Sequence[Machine], workers_only: bool = False) -> None:
    """`machines` are as they were before. Some go on billing."""
    which = workers_of(machines) if workers_only else machines
    ended = (each for each in which if not env.provider(each.place.provider).capabilities_of(each).stopped_still_bills)
    saw(env, request, machines, ended=ended)


def missed(env: Environment, place: Place) -> None:
    """The cluster in hand was looked for there, and has no machine."""
    if not env.check_mode:
        with _harmless(env):
            ledger = Ledger(env.home)
            for before in ledger.latest(env.key):
                if before.site[1:] == (place.provider, place.region):
                    ledger.note(Sighting(time.time(), before.site))


def saw_all(env: Environment, provider: str, machines: Sequence[Machine]) -> None:
    """A provider's whole listing, which also tells of the clusters that have gone."""
    if not env.check_mode:
        with _harmless(env):
            ledger = Ledger(env.home)
            known = [each.site for each in ledger.latest() if each.site.provider == provider]
            for sighting in census(env, machines, known)[0]:
                ledger.note(sighting)


def keep(env: Environment, sightings: Iterable[Sighting]) -> None:
    if not env.check_mode:
        with _harmless(env):
            for sighting in sightings:
                Ledger(env.home).note(sighting)


def census(
    env: Environment, listed: Sequence[Machine], expected: Iterable[Site]
) -> tuple[list[Sighting], dict[Site, str]]:
    """Sightings of what is listed, and of each expected cluster that is not; and why some can't be asked about."""
    found, unanswered = sightings_of(env, None, listed), {}
    for site in set(expected) - {sighting.site for sighting in found}:
        # A listing does not cover the project, profile or region that a launch had in its settings.
        own = env.about_cluster(site.key)
        try:
            asked = own if own.context(site.provider) != env.context(site.provider) else env
            machines = asked.provider(site.provider).machines(site.key, Place(site.provider, site.region))
        except SkyError as error:
            unanswered[site] = str(error)
        else:
            there = [machine for machine in machines if machine.place.region == site.region]
            found += sightings_of(asked, None, there) or [Sighting(time.time(), site)]
    return found, unanswered


def sightings_of(
    env: Environment,
    request: Request | None,
    machines: Iterable[Machine],
    ended: Collection[str] = (),
    labels: Mapping[str, str] | None = None,
) -> list[Sighting]:
    sites: dict[Site, list[Machine]] = {}
    for machine in machines:
        sites.setdefault(observing.site_of(machine), []).append(machine)
    found = []
    for site, members in sites.items():
        own = request if request and request.cluster.key == site.key else None
        sighting = observing.sighting_of(env.provider(site.provider), members, ended, own.cluster if own else None)
        if sighting.subject and own:
            purpose = own.purpose._asdict() if own.purpose else {}
            subject = sighting.subject._replace(labels={**(labels or {}), **sighting.subject.labels}, **purpose)
            sighting = sighting._replace(subject=subject)
        found.append(sighting)
    return found


def share(env: Environment, request: Request) -> None:
    """With `sky_ledger`, sends it what this home has recorded. Called after a change, and so never by a warm launch."""
    if (url := request.get("ledger")) and not env.check_mode:
        with _harmless(env, "The shared ledger was not written to. This controller keeps its rows for the next time"):
            from ..ledger.bucket import SharedLedger

            SharedLedger(Ledger(env.home), url, _environ(request)).send()


def review(request: Request) -> None:
    """A launch refuses a `sky_ledger` that can never work."""
    if url := request.get("ledger"):
        from ..ledger.bucket import location_of

        location_of(url)


def orders_for_head(request: Request) -> dict[str, Any]:
    """With which it can tell the shared ledger of its own end."""
    with contextlib.suppress(SkyError):  # `share` has warned
        if url := request.get("ledger"):
            from ..ledger.own_end import orders_for

            return {"ledger": orders_for(url, _environ(request))}
    return {}


def environment_for_controller(request: Request) -> dict[str, str]:
    """With which a jobs controller looks for the shared ledger where this one does."""
    orders = orders_for_head(request)
    return {_ADDRESS: json.dumps(orders["ledger"]["address"])} if orders else {}


def _environ(request: Request) -> dict[str, str]:
    return {**request.environ, **json.loads(request.environ.get(_ADDRESS, "{}"))}


def bucket_of_controller(request: Request) -> tuple[str, ...]:
    """A jobs controller's identity may write to the shared ledger. Machines that run users' jobs get no such right."""
    is_controller = request.purpose is not None and request.purpose.kind == "controller"
    is_elsewhere = is_controller and request.named_providers != ["local"]
    return (request.get("ledger"),) if is_elsewhere and request.get("ledger") else ()


def expect_news(env: Environment) -> None:
    """The jobs controller in hand is about to get work, whose history stays there until it is fetched."""
    if not env.check_mode:
        with _harmless(env):
            write_record(Ledger(env.home).due_mark(env.key), {})
