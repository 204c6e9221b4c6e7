"""Works out from sightings when each machine billed (pure). What nobody saw is known only within bounds."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

from .sightings import Seen, Sighting, Site, Subject

# Bounds that are this close are not called an estimate.
EXACT_WITHIN_SECONDS = 60
# A listing may lag, and the clocks of two controllers may differ.
_STALE_SECONDS = 300
# From the creation of a machine to what some providers call its start.
_BOOT_SECONDS = 900

Status = Literal["running", "ended", "unconfirmed"]


@dataclass(slots=True)
class Run:
    """One machine, from a start to the next stop. Each of the two lies between an earliest and a latest time."""

    subject: Subject
    earliest_start: float
    latest_start: float
    earliest_end: float  # while it is open, when it was last seen
    latest_end: float | None = None
    marker: float = 0  # the latest start that the provider told of
    ends_by: float | None = None
    is_starting: bool = False
    went_missing: bool = False

    @property
    def start(self) -> float:
        return (self.earliest_start + self.latest_start) / 2

    @property
    def end(self) -> float:
        return max(self.start, (self.earliest_end + self.last_moment) / 2)

    @property
    def last_moment(self) -> float:
        return self.earliest_end if self.latest_end is None else self.latest_end

    @property
    def is_estimated(self) -> bool:
        doubt = self.latest_start - self.earliest_start + self.last_moment - self.earliest_end
        return doubt > EXACT_WITHIN_SECONDS

    def close_by(self, moment: float) -> None:
        self.latest_end = max(self.earliest_end, min(moment, self.ends_by or moment))

    def close_at(self, moment: float) -> None:
        self.earliest_end = self.latest_end = max(moment, self.latest_start)


@dataclass(slots=True)
class Period:
    """A time throughout which at least one machine of a cluster billed."""

    site: Site
    subject: Subject
    runs: list[Run]  # by their start
    status: Status = "ended"


def periods(sightings: Iterable[Sighting], now: float) -> Iterator[Period]:
    sites: dict[Site, list[Sighting]] = {}
    for sighting in sightings:
        sites.setdefault(sighting.site, []).append(sighting)
    for site in list(sites):
        story = _Story()
        for sighting in sorted(sites.pop(site), key=lambda each: each.at):
            story.add(sighting)
        yield from story.periods(site, now)


class _Story:
    """Of one site."""

    def __init__(self) -> None:
        self.runs: list[Run] = []
        self.open: dict[str, Run] = {}
        self.closed: dict[str, Run] = {}  # each machine's latest
        self.seen_off: dict[str, float] = {}
        self.subjects: dict[tuple[object, ...], Subject] = {}

    def add(self, sighting: Sighting) -> None:
        if subject := sighting.subject:
            identity = _identity(subject)
            self.subjects[identity] = subject.with_facts_of(self.subjects.get(identity))
            for machine in sighting.machines:
                self._see(sighting, subject, machine)
        listed = {machine.id for machine in sighting.machines}
        for name in [name for name in self.open if name not in listed]:
            run = self._close(name)
            run.close_by(sighting.at)
            run.went_missing = True

    def _see(self, sighting: Sighting, subject: Subject, machine: Seen) -> None:
        marker, at = machine.started_at or machine.created_at or 0, sighting.at
        run = self.open.get(machine.id)
        if run and marker > run.marker + 1 and not (run.is_starting and marker < run.earliest_end + _BOOT_SECONDS):
            self._close(machine.id).close_by(marker)  # it was stopped and started, or replaced, unseen
            run = None
        run = run or self._open(sighting, subject, machine, marker)
        if machine.state == "off":
            self.seen_off[machine.id] = at
        if run is None:
            return
        run.marker, run.is_starting = max(run.marker, marker), machine.state == "starting"
        if machine.state != "off":
            run.earliest_end, run.ends_by = max(run.earliest_end, at), machine.ends_by
            if machine.id in sighting.ended:
                self._close(machine.id).close_at(at)
        elif machine.stopped_at and machine.stopped_at >= run.earliest_start:
            self._close(machine.id).close_at(min(machine.stopped_at, at))
        else:
            self._close(machine.id).close_by(at)

    def _open(self, sighting: Sighting, subject: Subject, machine: Seen, marker: float) -> Run | None:
        """The run that a machine with no open one shows, if any."""
        before, at, asked_at = self.closed.get(machine.id), sighting.at, sighting.asked_at
        if before is None or marker > before.marker + 1:
            earliest = latest = min(marker or asked_at or at, at)
            created = machine.created_at or latest
            is_new_to_us = before is None or created > before.last_moment
            if is_new_to_us and latest - created > _BOOT_SECONDS and not asked_at:
                self.runs.append(
                    Run(subject, created, created, created, latest)
                )  # providers keep only the latest start
        elif machine.state == "off" and not before.went_missing:
            return None
        elif asked_at and not before.went_missing:
            earliest = latest = max(asked_at, before.last_moment)
        elif not before.went_missing and at < before.last_moment + _STALE_SECONDS:
            return None
        elif before.went_missing or (machine.started_at and machine.state == "billing"):  # it never ended
            before.latest_end, before.went_missing = None, False
            self.open[machine.id] = before
            return before
        else:
            earliest, latest = max(before.last_moment, self.seen_off.get(machine.id, 0)), at
        self.open[machine.id] = run = Run(subject, earliest, latest, latest, ends_by=machine.ends_by)
        self.runs.append(run)
        return run

    def _close(self, name: str) -> Run:
        self.closed[name] = self.open.pop(name)
        return self.closed[name]

    def periods(self, site: Site, now: float) -> Iterator[Period]:
        statuses: dict[int, Status] = {}
        for run in self.open.values():
            is_seen = now - run.earliest_end <= EXACT_WITHIN_SECONDS
            if is_seen or not run.ends_by or run.ends_by > now:
                statuses[id(run)] = "running" if is_seen else "unconfirmed"
            run.close_by(now)
        period, ends = None, 0.0
        for run in sorted(self.runs, key=lambda each: each.start):
            subject = self.subjects[_identity(run.subject)]
            if period is None or run.start >= ends > period.runs[0].start or subject is not period.subject:
                if period:
                    yield period
                period, ends = Period(site, subject, []), 0.0
            period.runs.append(run)
            ends = max(ends, run.end, run.start + 1)
            if period.status != "running":
                period.status = statuses.get(id(run), period.status)
        if period:
            yield period


def _identity(subject: Subject) -> tuple[object, ...]:
    return subject.created_at, subject.infra
