"""Tells a worker that is joining when there is no point in waiting for its head any longer."""

from __future__ import annotations

import socket
import time
from typing import Callable

_PROBE_SECONDS = 2.0
_FIRST_PROBE_SECONDS = 3.0  # most have joined by then
# A head whose machine answers may still be loading Ray, so it gets longer: the more so, the slower this machine was.
_STARTING_FACTOR = 2


def knock(host: str, port: int) -> str:
    try:
        socket.create_connection((host, port), timeout=_PROBE_SECONDS).close()
    except ConnectionRefusedError:
        return "closed"
    except OSError:
        return "silent"
    return "open"


class HeadWatch:
    def __init__(
        self,
        ask: Callable[[], str],
        patience: float,
        is_waiting: Callable[[], bool],
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        """`is_waiting` tells whether this worker has loaded Ray, which the head began no later."""
        self._ask, self._patience, self._is_waiting, self._clock = ask, patience, is_waiting, clock
        self._began = self._answered = self._could_be_starting = clock()
        self._loading = 0.0
        self._next_probe = clock() + _FIRST_PROBE_SECONDS
        self._was_open = self._has_waited = False
        self.problem: str | None = None

    def has_lost_it(self) -> bool:
        if self.problem or self._clock() < self._next_probe:
            return bool(self.problem)
        answer, now = self._ask(), self._clock()
        self._next_probe = now + 1
        self._was_open |= answer == "open"
        if answer == "open" or (answer == "closed" and not self._was_open):
            self._answered = now
        if answer == "open" or not self._has_waited:
            self._could_be_starting = now
        if not self._has_waited:
            self._loading, self._has_waited = now - self._began, self._is_waiting()
        to_start = max(self._patience, self._loading) * _STARTING_FACTOR
        if now - self._answered >= self._patience:
            self.problem = f"has not answered for {self._patience:.0f} s"
        elif now - self._could_be_starting >= to_start:
            self.problem = f"has not started its Ray in {to_start:.0f} s"
        return bool(self.problem)
