"""Counts a service's failures: when the next launch may be tried, and when a version is given up.

Replicas that were launched together and fail together are one round, so the limits mean the same at any size.
"""

from __future__ import annotations

import time
from dataclasses import dataclass

from .replica_life import Setback
from .serve_model import Replica, ServiceState

MOST_ROUNDS_UNPROVEN, MOST_ROUNDS = 2, 8
STEADY_SECONDS = 300.0  # the end of a replica that served this long says nothing about its version
_LONGEST_PAUSE = 600.0
_SHUNNED_SECONDS = 3600.0  # a place, after a preemption


@dataclass
class _Turn:
    """Spot and on-demand launches each have their own: one kind must not wait for the other."""

    misses: int = 0  # rounds in a row that got no machines, or lost them early
    counted_from: int = 0
    not_before: float = 0
    price: float | None = None  # the least, where a launch found it above its share of the cap


class Setbacks:
    def __init__(self, state: ServiceState, first_pause: float) -> None:
        self._state, self._first_pause = state, first_pause
        self._turns = {True: _Turn(), False: _Turn()}

    def start_afresh(self) -> None:
        state = self._state
        state.failures, state.counted_from, state.lacking_since = 0, state.next_number, None
        self.end_pauses()

    def end_pauses(self) -> None:
        self._turns = {True: _Turn(), False: _Turn()}

    def is_due(self, is_spot: bool) -> bool:
        return time.monotonic() >= self._turns[is_spot].not_before

    def known_price(self, is_spot: bool) -> float | None:
        return self._turns[is_spot].price

    def shunned_places(self) -> list[str]:
        return [place for when, place in self._state.preemptions if time.time() - when < _SHUNNED_SECONDS]

    def note_ready(self, replica: Replica) -> None:
        self._turns[replica.is_spot].misses, self._state.lacking_since = 0, None

    def note_steady(self, replica: Replica) -> None:
        if _is_steady(replica) and replica.number >= self._state.counted_from:
            self._state.failures = 0

    def note(self, replica: Replica, setback: Setback, is_proven: bool) -> None:
        state, turn = self._state, self._turns[replica.is_spot]
        is_preempted = setback.kind == "lost" and replica.is_spot
        if is_preempted:
            state.preemptions = [*state.preemptions[-49:], [time.time(), replica.place]]
        if _is_steady(replica) or (is_preempted and replica.ready_at):
            return
        if setback.kind in ("failed", "lost") and not is_preempted:
            if replica.number >= state.counted_from:
                state.failures, state.counted_from = state.failures + 1, state.next_number
            rounds = state.failures - bool(replica.ready_at)
        else:
            if setback.kind == "refused" and not is_proven:
                state.failures = max(state.failures, MOST_ROUNDS_UNPROVEN)
            if replica.number >= turn.counted_from:
                turn.misses, turn.counted_from = turn.misses + 1, state.next_number
            turn.price = setback.hourly_cost if setback.kind == "over_cap" else turn.price
            state.lacking_since = state.lacking_since or time.time()
            rounds = turn.misses
        if rounds > 0:
            pause = min(self._first_pause * 2 ** min(rounds - 1, 20), _LONGEST_PAUSE)
            turn.not_before = time.monotonic() + pause

    def why_give_up(self, is_proven: bool, retry_seconds: float) -> str | None:
        state = self._state
        if is_proven:
            return f"its replicas failed {MOST_ROUNDS} times in a row" if state.failures >= MOST_ROUNDS else None
        if state.failures >= MOST_ROUNDS_UNPROVEN:
            return "no replica of it became ready"
        if state.lacking_since and time.time() - state.lacking_since >= retry_seconds:
            return "it got no machines within sky_retry_for"
        return None


def _is_steady(replica: Replica) -> bool:
    return replica.ready_at is not None and time.time() - replica.ready_at >= STEADY_SECONDS
