"""Knows for how long each GPU has been seen unused. Time that it did not see never counts."""

from __future__ import annotations

import contextlib
import threading
import time
from dataclasses import dataclass
from typing import Any

from ..errors import SkyError
from . import gpu_readings
from .gpu_readings import Reading

_WATCH_SECONDS = 60.0  # after the last question. The tool keeps the driver open, which would block a reset of a GPU
_LONGEST_GAP_SECONDS = 20.0


@dataclass(frozen=True)
class _Sight:
    reading: Reading
    seen_at: float
    unused_since: float


def _is_unused(now: Reading, before: Reading) -> bool:
    """Copies and video decoding run no kernel. They show in the memory's traffic and size."""
    is_still = (now.memory_used, now.work_counter) == (before.memory_used, before.work_counter)
    return now.percent == before.percent == 0 and not now.traffic_percent and is_still


class Gauge:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._sights: dict[int, _Sight] = {}
        self._problem: str | None = None
        self._asked_at = 0.0
        self._is_watching = False

    def look(self) -> dict[str, Any]:
        """`gpus`, and the `problem` with reading them. Asking starts the watch, and keeps it going."""
        with self._lock:
            self._asked_at = time.monotonic()
            if not self._is_watching:
                self._sights = {}
                threading.Thread(target=self._watch, daemon=True).start()
                self._is_watching = True
            return {"gpus": self.gpus(), "problem": self._problem}

    def gpus(self) -> list[dict[str, Any]]:
        """`unused_seconds` is None for one that can't be read."""
        found = []
        for index, sight in sorted(self._sights.items()):
            reading = sight.reading
            is_known = reading.percent is not None and time.monotonic() - sight.seen_at <= _LONGEST_GAP_SECONDS
            seconds = sight.seen_at - sight.unused_since if is_known else None
            found.append({"index": index, "uuid": reading.uuid, "name": reading.name, "unused_seconds": seconds})
        return found

    def note(self, readings: list[Reading]) -> None:
        now = time.monotonic()
        with self._lock:
            for reading in readings:
                since, last = now, self._sights.get(reading.index)
                if last and now - last.seen_at <= _LONGEST_GAP_SECONDS and _is_unused(reading, last.reading):
                    since = last.unused_since
                self._sights[reading.index] = _Sight(reading, now, since)
                self._problem = None

    def _watch(self) -> None:
        problem = None
        try:
            with contextlib.closing(gpu_readings.follow()) as stream:
                for readings in stream:
                    if time.monotonic() - self._asked_at > _WATCH_SECONDS:
                        break
                    self.note(readings)
        except (SkyError, OSError) as error:
            problem = str(error)
        finally:
            with self._lock:
                self._sights, self._problem, self._is_watching = {}, problem, False


GAUGE = Gauge()  # the jobs of a node share one
