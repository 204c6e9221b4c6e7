"""How many replicas or workers to have. Pure decisions: the caller brings the time and the counts."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass

from ..task.accelerators import canonical_name
from ..task.service_model import Scaling

WINDOW_SECONDS = 60.0
_ROUNDING = 1e-9  # 0.3 requests a second, at 0.1 for each replica, need three


class RateWindow:
    """Requests a second over the last minute, or over as much of it as was watched."""

    def __init__(self) -> None:
        self._began: float | None = None
        self._counts: deque[tuple[float, int]] = deque()

    def add(self, now: float, requests: int) -> None:
        """Those that came since the last call."""
        self._began = now if self._began is None else self._began
        self._counts.append((now, requests))
        while self._counts[0][0] <= now - WINDOW_SECONDS:
            self._counts.popleft()

    def rate(self, now: float) -> float:
        if self._began is None:
            return 0.0
        # A controller that has just started again must not take its short memory for a lull.
        watched = min(max(now - self._began, 1.0), WINDOW_SECONDS)
        return sum(requests for at, requests in self._counts if at > now - WINDOW_SECONDS) / watched


def capacity(scaling: Scaling, accelerator: str | None, count: float = 1) -> float:
    """The requests a second that a replica is meant to take. One of a kind that is not listed counts as the least."""
    rates = scaling.qps_by_accelerator
    if not rates:
        return scaling.target_qps or 1.0
    by_count = {}
    for key, rate in rates.items():
        name, _colon, number = key.partition(":")
        if accelerator and canonical_name(name).lower() == canonical_name(accelerator).lower():
            by_count[float(number) if number else None] = rate
    return by_count.get(count) or by_count.get(None) or min((by_count or rates).values())


def wanted_for_load(scaling: Scaling, rate: float, is_busy: bool, capacities: Iterable[float] = ()) -> int:
    """`is_busy` says that a request is in hand or waiting. `capacities` are those of the replicas that exist."""
    count, remaining = 0, rate
    if scaling.qps_by_accelerator:
        for each in sorted(capacities, reverse=True):
            if remaining > _ROUNDING:
                count, remaining = count + 1, remaining - each
    if each_new := scaling.target_qps or max(scaling.qps_by_accelerator.values(), default=0):
        count += math.ceil(min(max(remaining / each_new, 0), scaling.maximum) - _ROUNDING)
    return _bounded(scaling, max(count, int(is_busy or rate > 0)))


def wanted_for_queue(scaling: Scaling, queued: int, busy_workers: int, current: int) -> int:
    """A queue longer than the threshold gets the workers that bring it below. A shorter one lets idle ones go."""
    if queued > scaling.queue_threshold:
        count = max(current, busy_workers + queued - scaling.queue_threshold + 1)
    elif queued == scaling.queue_threshold:
        count = current
    else:
        count = min(current, busy_workers + queued)
    return _bounded(scaling, max(count, busy_workers, int(queued > 0)))


@dataclass(frozen=True)
class Target:
    """The count to keep, and since when another has been wanted."""

    count: int
    rising_since: float | None = None
    falling_since: float | None = None


def settle(scaling: Scaling, target: Target, wanted: int, now: float) -> Target:
    """The count follows a wish that has lasted for the whole delay. From zero it follows at once."""
    count = _bounded(scaling, target.count)
    if count in (0, wanted):
        return Target(wanted)
    if wanted > count:
        since = now if target.rising_since is None else target.rising_since
        return Target(wanted) if now - since >= scaling.upscale_delay_seconds else Target(count, rising_since=since)
    since = now if target.falling_since is None else target.falling_since
    return Target(wanted) if now - since >= scaling.downscale_delay_seconds else Target(count, falling_since=since)


@dataclass(frozen=True)
class Mix:
    spot: int
    on_demand: int


def mix(scaling: Scaling, count: int, uses_spot: bool, ready_spot: int) -> Mix:
    """With dynamic fall-back, on-demand replicas stand in for the spot ones that are not ready, but not for spares."""
    total = count + scaling.overprovision
    if not uses_spot:
        return Mix(0, total)
    base = min(scaling.base_on_demand, count)
    missing = max(0, total - base - ready_spot) if scaling.dynamic_fallback else 0
    return Mix(total - base, min(base + missing, count))


def _bounded(scaling: Scaling, count: int) -> int:
    return min(max(count, scaling.minimum), scaling.maximum)
