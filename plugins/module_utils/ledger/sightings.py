"""What a ledger holds: sightings, each of one cluster's machines at one moment. A stored format.

A sighting is a line of JSON after its checksum. No line is ever changed and their order means nothing, so ledgers
merge by putting their lines together, and damage costs only the lines that it touches.
"""

from __future__ import annotations

import json
import zlib
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

FORMAT = 1
_LATEST_TIME = 2**35  # the year 3058; dates end in 9999


class NewerFormatError(ValueError):
    """The line is whole, and from a later Skylaunch."""


class Site(NamedTuple):
    """A cluster in one region, which is what one listing covers."""

    key: str
    provider: str
    region: str | None


class Subject(NamedTuple):
    """What the machines are, and what they work for."""

    cluster: str
    owner: str | None
    infra: str
    created_at: float | None  # tells a cluster from an earlier one of its name
    price: float | None  # dollars an hour for one machine; None is unknown
    instance_type: str | None = None
    accelerators: str | None = None
    use_spot: bool = False
    labels: Mapping[str, str] = {}
    kind: str = "cluster"
    name: str | None = None  # of the managed job, the pool or the service
    account: str | None = None  # the same for all clusters under one budget

    def with_facts_of(self, earlier: Subject | None) -> Subject:
        """Only its launch knows what a cluster is for, and on some providers its labels."""
        if earlier is None or (earlier.created_at, earlier.infra) != (self.created_at, self.infra):
            return self
        named, purposeful = self if self.owner else earlier, self if self.name else earlier
        return self._replace(
            cluster=named.cluster,
            owner=named.owner,
            labels=self.labels or earlier.labels,
            kind=purposeful.kind,
            name=purposeful.name,
            account=purposeful.account,
        )


class Seen(NamedTuple):
    """One machine, with the times that its provider tells."""

    id: str
    state: Literal["starting", "billing", "off"]
    created_at: float | None = None
    started_at: float | None = None
    stopped_at: float | None = None
    ends_by: float | None = None  # a deadline that it keeps by itself


class Sighting(NamedTuple):
    """A machine of the site that is not listed is gone."""

    at: float
    site: Site
    subject: Subject | None = None
    machines: tuple[Seen, ...] = ()
    asked_at: float | None = None  # when the writer asked for those that are new or were off
    ended: tuple[str, ...] = ()  # those that the writer has just stopped or deleted

    def encode(self) -> bytes:
        text = json.dumps([FORMAT, *self], separators=(",", ":"), allow_nan=False).encode()
        return b"%08x %s" % (zlib.crc32(text), text)


def decode(line: bytes) -> Sighting:
    """Raises `ValueError` for anything else. Later releases may append fields within a format."""
    checksum, _space, text = line.partition(b" ")
    if int(checksum, 16) != zlib.crc32(text):
        raise ValueError("wrong checksum")
    try:
        version, *fields = json.loads(text)
        if version > FORMAT:
            raise NewerFormatError(version)
        at, site, subject, machines, asked_at, ended = fields[:6]
        sighting = Sighting(
            at,
            Site(*site[:3]),
            None if subject is None else Subject(*subject[: len(Subject._fields)]),
            tuple(Seen(*machine[: len(Seen._fields)]) for machine in machines),
            asked_at,
            tuple(ended),
        )
        if _is_sound(sighting):
            return sighting
    except (TypeError, LookupError, AttributeError, RecursionError):
        pass
    raise ValueError("not a sighting")


def _is_sound(sighting: Sighting) -> bool:
    """Other people's programs write to a shared ledger too."""
    subject, (key, provider, region) = sighting.subject, sighting.site
    numbers: list[Any] = [sighting.at + 0, sighting.asked_at]
    texts: list[Any] = [key, provider, "" if region is None else region, *sighting.ended]
    for machine in sighting.machines:
        numbers += machine[2:]
        texts += machine[:2]
    if subject:
        numbers += (subject.created_at, subject.price)
        texts += (subject.cluster, subject.infra, subject.kind, *subject.labels.values())
        optional = (subject.owner, subject.instance_type, subject.accelerators, subject.name, subject.account)
        texts += (text for text in optional if text is not None)
    return (
        bool(subject or not sighting.machines)
        and all(number is None or 0 <= number < _LATEST_TIME for number in numbers)
        and all(isinstance(text, str) for text in texts)
    )
