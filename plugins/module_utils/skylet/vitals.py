"""Tells whether every part of the skylet still makes progress. One that is stuck must not keep machines billing."""

from __future__ import annotations

import time

USUAL_SECONDS = 900.0  # above the longest wait for Ray


class Vitals:
    def __init__(self) -> None:
        self._due: dict[str, float] = {}

    def expect(self, part: str, within: float = USUAL_SECONDS) -> None:
        """The part is well, and will say so again."""
        self._due[part] = time.monotonic() + within

    def forget(self, part: str) -> None:
        self._due.pop(part, None)

    def stuck(self) -> list[str]:
        return [part for part, due in self._due.copy().items() if time.monotonic() > due]
