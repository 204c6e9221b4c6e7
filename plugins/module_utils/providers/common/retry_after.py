"""Reads the HTTP header `Retry-After`, for `waiting.retry`."""

from __future__ import annotations

import time
from collections.abc import Mapping
from datetime import UTC
from typing import TypeVar

from ...cluster.failures import ProviderError

Failure = TypeVar("Failure", bound=ProviderError)


def seconds_asked(headers: Mapping[str, str] | None) -> float:
    """The header holds seconds or a date. 0 without one that makes sense."""
    from email.utils import parsedate_to_datetime

    said = next((str(value) for name, value in (headers or {}).items() if name.lower() == "retry-after"), "").strip()
    if said.isdecimal():
        return float(said)
    try:
        moment = parsedate_to_datetime(said)
    except (ValueError, OverflowError):
        return 0.0
    return max(0.0, moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() - time.time())


def with_retry_after(failure: Failure, headers: Mapping[str, str] | None) -> Failure:
    failure.retry_after = seconds_asked(headers)
    return failure
