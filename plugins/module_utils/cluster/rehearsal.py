"""What `check` asks with `sky_deep`: would a launch get what it needs? Nothing is created to find out."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

from ..errors import SkyError
from .failures import QuotaError, RateLimitError, UnreachableError
from .model import Spec

Verdict = Literal["passed", "failed", "unknown"]


@dataclass(frozen=True)
class Finding:
    subject: str  # "image", "quota", "dry run"
    verdict: Verdict
    detail: str  # what was seen and, unless it passed, the cure


@dataclass(frozen=True)
class Allowance:
    """One quota, and how much of it a launch needs."""

    name: str
    needed: float
    limit: float
    used: float

    def __str__(self) -> str:
        return f"{self.name}: {self.needed:g} needed, {max(self.limit - self.used, 0):g} of {self.limit:g} free"


class CannotTellError(SkyError):
    """The question could not be put, which says nothing about a launch."""


class Rehearses(ABC):
    """An ability of a provider, like those in `abilities`."""

    @abstractmethod
    def rehearse(self, spec: Spec) -> list[Finding]:
        """Try what making the machines of `spec` would need, without creating or changing anything.

        `validate` has accepted `spec`. Its `public_key` is empty, and its network may not exist.
        """


def finding(subject: str, probe: Callable[[], str]) -> Finding:
    """`probe` says what it saw, or raises what a launch would meet."""
    try:
        return Finding(subject, "passed", probe())
    except (CannotTellError, RateLimitError, UnreachableError) as error:
        return Finding(subject, "unknown", str(error))
    except SkyError as error:
        return Finding(subject, "failed", str(error))


def require_room(allowances: Sequence[Allowance], cure: str) -> str:
    """A probe's end: what is free, or a `QuotaError` with each quota that is too small."""
    if short := [one for one in allowances if one.used + one.needed > one.limit]:
        raise QuotaError(f"{'; '.join(map(str, short))}. {cure}")
    return f"{'; '.join(map(str, allowances))}."
