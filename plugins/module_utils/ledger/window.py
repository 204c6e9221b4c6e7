"""The stretch of time that a report covers. Days are those of UTC."""

from __future__ import annotations

import contextlib
import re
from datetime import UTC, datetime
from typing import Any, NamedTuple

from ..errors import InputError
from ..task import values

DAY = 86400
_DATE = re.compile(r"\d{4}-\d\d-\d\d")


class Window(NamedTuple):
    since: float
    until: float

    @classmethod
    def of(cls, since: str | None, until: str | None, now: float) -> Window:
        """By default, the 30 days before `until`. A date as `until` includes that day."""
        end = now if until is None else moment(until, "sky_until", now) + DAY * bool(_DATE.fullmatch(until))
        end = min(end, now)
        start = end - 30 * DAY if since is None else moment(since, "sky_since", now)
        if start >= end:
            raise InputError(f"sky_since: {stamp(start)} is not before the end, {stamp(end)}. Give an earlier time.")
        return cls(max(start, 0), end)

    def overlap(self, start: float, end: float) -> float:
        return max(0.0, min(end, self.until) - max(start, self.since))


def moment(value: Any, where: str, now: float = 0) -> float:
    """A date, a time as in ISO 8601, a duration before `now`, or `all`."""
    text = str(value).strip()
    if text.lower() == "all" and where != "sky_until":
        return 0
    with contextlib.suppress(ValueError, InputError):
        if _DATE.match(text):
            read = datetime.fromisoformat(text)
            return max(0, read.replace(tzinfo=read.tzinfo or UTC).timestamp())
        if not text.isdecimal() or len(text) < 4:  # more digits are a year or a date, and not days
            return max(0, now - values.duration(text, where, "d"))
    values.reject(
        value, where, "a date such as 2026-01-31, a time such as 2026-01-31T09:00+01:00, or an age such as 7d"
    )


def stamp(seconds: float) -> str:
    return datetime.fromtimestamp(round(seconds), UTC).isoformat().replace("+00:00", "Z")
