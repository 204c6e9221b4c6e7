"""`costs`: what ran in a period, and its list price, from the ledger and from what the providers show now."""

from __future__ import annotations

import contextlib
import itertools
import os
import tempfile
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

from ..errors import InputError, SkyError
from ..ledger import page, text
from ..ledger.bucket import SharedLedger
from ..ledger.periods import Period, periods
from ..ledger.report import Report, build
from ..ledger.sightings import Sighting, Site
from ..ledger.store import Ledger
from ..ledger.window import Window
from ..node.stages import replace_file
from ..plan.offer import Place
from ..providers import registry
from ..waiting import Say
from . import history, locate
from .environment import Environment
from .model import Part
from .request import Request

_WRITERS = {".csv": lambda report: text.as_csv(report.rows), ".html": page.as_html, ".htm": page.as_html}


def review(request: Request) -> None:
    window_of(request)
    history.review(request)
    for path in request.get("report_file", ()):
        if path.suffix.lower() not in _WRITERS:
            raise InputError(f"sky_report_file: can't tell what to write to {path}. End its name in .html or .csv.")


def window_of(request: Request, now: float | None = None) -> Window:
    return Window.of(request.get("since"), request.get("until"), now or time.time())


def report(env: Environment, request: Request, gaps: Iterable[str] = ()) -> bool:
    """Returns whether a file of `sky_report_file` changed, or would. `gaps` are as in `Report`."""
    review(request)
    gaps = set(gaps)
    sightings, asked = _gather(env, request, gaps)
    now = time.time()
    wanted = (period for period in periods(sightings, now) if _is_asked_for(request, period))
    made = build(wanted, window_of(request, now), request.get("group_by", "owner"))
    unasked = {row["provider"] for row in made.rows if row["status"] == "unconfirmed" and row["price"] != 0} - asked
    for provider in sorted(unasked):
        env.warn(f"{provider} is not enabled here, so what was last seen running there is not confirmed. See check.")
    made.gaps, made.only = sorted(gaps | unasked), _narrowing(request) or None
    env.note(Part("costs", made.rows))
    env.note(Part("cost_totals", made.totals()))
    env.say(text.tables(made))
    for caveat in made.caveats:
        env.say(caveat)
    changes = [_write(env, made, path) for path in request.get("report_file", ())]
    return any(changes)


def _gather(env: Environment, request: Request, gaps: set[str]) -> tuple[Iterator[Sighting], set[str]]:
    """All sightings, as an iterator so that they are freed once read; and the providers that were asked."""

    def warn(message: str) -> None:
        gaps.add("a part of the ledger")
        env.warn(message)

    ledger = Ledger(env.home)
    shared = SharedLedger(ledger, request.get("ledger"), request.environ) if request.get("ledger") else None
    with contextlib.ExitStack() as stack:
        fetched: list[Path] = []
        is_reached = False
        if shared:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory())) if env.check_mode else shared.copies
            is_reached, fetched = _fetch(env, shared, folder, warn)
        sightings = ledger.read(warn, fetched)
    news, asked = _look(env, sightings, gaps)
    history.keep(env, news)
    if shared and is_reached and not env.check_mode:
        try:
            shared.mend()
        except (SkyError, OSError) as error:
            env.warn(f"The shared ledger was read, but not written to, so others may miss rows of this one: {error}")
    return itertools.chain(sightings, news), asked


def _fetch(env: Environment, shared: SharedLedger, folder: Path, warn: Say) -> tuple[bool, list[Path]]:
    """Whether the bucket answered, and the files of all that it has ever given."""
    is_reached, files = False, []
    try:
        shared.fetch(folder)
        is_reached = True
    except (SkyError, OSError) as error:
        env.note(Part("unreachable.ledger", str(error)))
        warn(f"The shared ledger can't be reached, so others' latest rows are missing: {error}")
    try:
        files = shared.files(folder, warn)
    except OSError as error:
        warn(f"This controller's copy of the shared ledger can't be read, so others' rows are missing: {error}")
    return is_reached, files


def _look(env: Environment, sightings: Iterable[Sighting], gaps: set[str]) -> tuple[list[Sighting], set[str]]:
    """At what runs now, recorded or not, and for what was last seen billing. Also returns who was asked."""
    answers = locate.ask(env, env.usable, lambda provider: provider.machines())
    billing = _last_seen_billing(sightings)
    # Each controller has a `local` of its own, so only this home's are expected there.
    own = {sighting.site for sighting in Ledger(env.home).latest()}
    expected = [site for site in billing if site.provider in answers.by_provider]
    expected = [site for site in expected if site in own or registry.about(site.provider).capabilities.rented]
    listed = [machine for machines in answers.by_provider.values() for machine in machines]
    news, unanswered = history.census(env, listed, expected)
    for provider, why in {**{site.provider: why for site, why in unanswered.items()}, **answers.failures}.items():
        gaps.add(provider)
        env.note(Part(f"unreachable.{provider}", why))
        env.warn(f"{provider} did not answer, so what runs there now is not confirmed, and may be missing. {why}")
    return news, {*answers.by_provider, *answers.failures}


def _last_seen_billing(sightings: Iterable[Sighting]) -> list[Site]:
    latest: dict[Site, Sighting] = {}
    for sighting in sightings:
        if sighting.at >= latest.setdefault(sighting.site, sighting).at:
            latest[sighting.site] = sighting
    return [
        site
        for site, last in latest.items()
        if any(machine.state != "off" and machine.id not in last.ended for machine in last.machines)
    ]


def _is_asked_for(request: Request, period: Period) -> bool:
    """Only a `sky_owner` that is given narrows it."""
    subject, site = period.subject, period.site
    if request.names_a_cluster and request.cluster.name not in (subject.name, subject.cluster):
        return False
    if request.get("owner") not in (None, subject.owner):
        return False
    zone = subject.infra.removeprefix(str(Place(site.provider, site.region))).strip("/") or None
    return "infra" not in request.values or request.covers(Place(site.provider, site.region, zone))


def _narrowing(request: Request) -> str:
    name = request.cluster.name if request.names_a_cluster else None
    given = {"the name": name, "the owner": request.get("owner"), "the place": request.get("infra")}
    return " with ".join(f"{what} {value!r}" for what, value in given.items() if value)


def _write(env: Environment, made: Report, path: Path) -> bool:
    content = _WRITERS[path.suffix.lower()](made).encode(errors="backslashreplace")
    try:
        changed = not (path.exists() and path.read_bytes() == content)
        if changed and not env.check_mode:
            os.makedirs(path.parent, exist_ok=True)
            replace_file(path.resolve(), content, path.stat().st_mode & 0o777 if path.exists() else 0o644)
    except OSError as error:
        raise InputError(f"sky_report_file: can't write {path}: {error.strerror}. Choose another path.") from None
    if changed:
        env.differs(f"+ the report {path}")
    env.say(f"{'Would write' if env.check_mode else 'Wrote'} {path}" if changed else f"{path} is up to date.")
    return changed
