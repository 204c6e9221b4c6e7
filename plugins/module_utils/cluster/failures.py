"""The few kinds of failure that every provider maps its own errors to."""

from __future__ import annotations

import contextlib
import traceback
from collections.abc import Iterator
from pathlib import PurePath
from typing import ClassVar

from ..errors import SkyError
from ..plan.offer import Scope


class ProviderError(SkyError):
    """Holds the provider's own words and, where there is one, the cure. `scope` is what the failure rules out."""

    outcome: ClassVar[str] = "failed"
    default_scope: ClassVar[Scope] = "zone"
    retry_after = 0.0  # the seconds of rest that the provider asked for

    def __init__(self, message: str, scope: Scope | None = None) -> None:
        super().__init__(message)
        self.scope: Scope = scope or self.default_scope


class NoCapacityError(ProviderError):
    outcome = "no capacity"


class BadHostError(NoCapacityError):
    """One host of a market, which `Offer.details["host"]` names, can't run the machine. Its neighbours may."""

    outcome = "bad host"
    default_scope: ClassVar[Scope] = "host"


class QuotaError(ProviderError):
    """Give the scope "family" for a quota on one `Provider.family_of` in a region, "provider" for a global one."""

    outcome = "quota"
    default_scope: ClassVar[Scope] = "region"


class DeniedError(ProviderError):
    """Missing or bad credentials, a disabled API, or a missing permission."""

    outcome = "permission"
    default_scope: ClassVar[Scope] = "provider"


class RateLimitError(ProviderError):
    """Still limited after the retries."""

    outcome = "rate limit"
    default_scope: ClassVar[Scope] = "region"


class UnreachableError(ProviderError):
    """No answer, or only 5xx replies, after the retries. Never proof that something is absent."""

    outcome = "unreachable"
    default_scope: ClassVar[Scope] = "provider"


class BadRequestError(ProviderError):
    """Known to fail anywhere on this provider, until the user changes something. The message says what."""

    outcome = "bad request"
    default_scope: ClassVar[Scope] = "provider"


class UnknownRefusalError(BadRequestError):
    """A refusal whose meaning we do not know, so it proves nothing about any other offer."""

    outcome = "refused"
    default_scope: ClassVar[Scope] = "offer"


class UnreadableReplyError(UnknownRefusalError):
    """A reply was not in the form that we know, so its call may have taken effect."""


class BusyError(ProviderError):
    """A resource can't be deleted yet, because a machine (perhaps one that listings still hide) uses it."""

    outcome = "busy"


@contextlib.contextmanager
def unreadable_as_refusal(title: str) -> Iterator[None]:
    """So that a reply which lacks a field is rolled back and failed over like any other unknown error."""
    try:
        yield
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        frame = traceback.extract_tb(error.__traceback__)[-1]
        # Only a missing key is quoted: the words of the others may hold a secret.
        what = repr(error) if isinstance(error, KeyError) else type(error).__name__
        where = f"{PurePath(frame.filename).name}, line {frame.lineno}"
        raise UnreadableReplyError(
            f"Skylaunch could not work with what {title} answered ({what} in {where}). Please report this."
        ) from error
