"""Calls to a provider's API, by SDK or plain HTTPS: paced, retried with jitter, and failing in the shared kinds."""

from __future__ import annotations

import time
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import Any

from ...cluster.failures import (
    DeniedError,
    NoCapacityError,
    ProviderError,
    RateLimitError,
    UnknownRefusalError,
    UnreachableError,
)
from ...errors import SkyError
from ...waiting import retry
from .retry_after import seconds_asked

_LONGEST_QUOTE = 500


class ReplyError(Exception):
    """A call that did not succeed. `status` is None when no usable reply came."""

    def __init__(self, status: int | None, text: str, code: str = "", retry_after: float = 0.0) -> None:
        super().__init__(text)
        self.status = status
        self.text = text
        self.code = code
        self.retry_after = retry_after


class OutcomeUnknownError(UnreachableError):
    """A call that must not be repeated got no clear answer, so it may have taken effect."""


class ConflictError(ProviderError):
    """What was to be made exists already. One that no caller expected is a refusal like any unknown one."""

    outcome = UnknownRefusalError.outcome
    default_scope = UnknownRefusalError.default_scope


class SoldOutError(NoCapacityError):
    """Says nothing of the other offers in the same place."""

    default_scope = "offer"


class NotYetError(RateLimitError):
    """The machine is busy with something else. The call had no effect, and is retried."""

    outcome = "busy"


@dataclass
class Pace:
    """Keeps this process's calls `seconds` apart."""

    seconds: float = 0.0
    _next: float = 0.0

    def wait(self) -> None:
        now = time.monotonic()
        turn = max(now, self._next)
        self._next = turn + self.seconds
        time.sleep(turn - now)


def read_error(error: Exception) -> ReplyError:
    """Finds the HTTP reply where the SDKs keep it: in `response`, or on the error itself."""
    if isinstance(error, ReplyError):
        return error
    response = getattr(error, "response", None)
    reply: Any = error if response is None else response
    status = getattr(reply, "status_code", None) or getattr(reply, "status", None)
    if not isinstance(status, int):
        return ReplyError(None, f"{type(error).__name__}: {error}")
    text = getattr(reply, "text", None) or getattr(reply, "body", None) or error
    text = text() if callable(text) else text
    return ReplyError(
        status,
        text.decode(errors="replace") if isinstance(text, bytes) else str(text),
        str(getattr(error, "code", None) or ""),
        seconds_asked(getattr(reply, "headers", None)),
    )


def kind_by_status(reply: ReplyError) -> type[ProviderError]:
    if reply.status is None or reply.status == 408 or reply.status >= 500:
        return UnreachableError
    known = {401: DeniedError, 402: DeniedError, 403: DeniedError, 409: ConflictError, 429: RateLimitError}
    return known.get(reply.status, UnknownRefusalError)


@dataclass
class Caller:
    """`kind_of` knows the maker's own error codes; where it returns None, the status decides."""

    title: str
    kind_of: Callable[[ReplyError], type[ProviderError] | None] = lambda reply: None
    read: Callable[[Exception], ReplyError] = read_error
    pace: Pace = field(default_factory=Pace)
    secrets: list[str] = field(default_factory=list, repr=False)  # kept out of messages
    tries: int = 6
    first_pause: float = 1.0

    def call(self, what: str, send: Callable[[], Any], *, repeatable: bool = True, ignore: Collection[int] = ()) -> Any:
        """Returns what `send` does, or None for a status in `ignore`. `what` completes "could not ...".

        A call that is not `repeatable` is sent again only after a rate limit, which proves that it had no effect.
        """

        def once() -> Any:
            self.pace.wait()
            try:
                return self.attempt(send)
            except SkyError:
                raise
            except Exception as error:
                reply = self.read(error)
            if reply.status in ignore:
                return None
            raise reply

        def kind(reply: ReplyError) -> type[ProviderError]:
            found = self.kind_of(reply) or kind_by_status(reply)
            return OutcomeUnknownError if found is UnreachableError and not repeatable else found

        def may_pass(error: Exception) -> bool:
            found = kind(error) if isinstance(error, ReplyError) else ProviderError
            return found is UnreachableError or issubclass(found, RateLimitError)

        try:
            return retry(once, may_pass, self.tries, self.first_pause)
        except ReplyError as reply:
            failure = kind(reply)(self._message(what, reply))
        raise failure  # not from the reply, which may quote a secret

    def attempt(self, send: Callable[[], Any]) -> Any:
        """The one place through which every call goes."""
        return send()

    def _message(self, what: str, reply: ReplyError) -> str:
        said = reply.text
        for secret in filter(None, self.secrets):
            said = said.replace(secret, "***")
        status = f" (HTTP {reply.status})" if reply.status and reply.status >= 300 else ""
        return f"{self.title} could not {what}{status}: {' '.join(said.split())[:_LONGEST_QUOTE]}"
