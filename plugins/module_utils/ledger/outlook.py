"""How far a budget goes (pure)."""

from __future__ import annotations

import math
from dataclasses import dataclass

from ..plan.columns import dollars
from .observing import SHUTDOWN_SECONDS


def seconds_bought(dollars_left: float, hourly_cost: float) -> float:
    return dollars_left / hourly_cost * 3600 - SHUTDOWN_SECONDS if hourly_cost else math.inf


@dataclass(frozen=True)
class Outlook:
    limit: float
    spent: float
    hourly_cost: float

    @property
    def seconds(self) -> float:
        return max(0, seconds_bought(self.limit - self.spent, self.hourly_cost))

    @property
    def hours(self) -> float | None:
        return math.floor(self.seconds / 36) / 100 if self.hourly_cost else None

    def in_words(self) -> str:
        if not self.hourly_cost:
            return f"Budget: {dollars(self.limit)}, of which these machines use nothing."
        left = f"{dollars(max(0, self.limit - self.spent))} of " if self.spent >= 0.005 else ""
        buys = f"{self.hours:g} h at {dollars(self.hourly_cost)} an hour"
        return f"Budget: {left}{dollars(self.limit)}{' is left, which' if left else ''} buys {buys}."
