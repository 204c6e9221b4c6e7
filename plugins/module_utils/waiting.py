"""Waits that have a limit and say what they wait for, and retries with jitter."""

from __future__ import annotations

import random
import time
from typing import Callable, Iterator, TypeVar

from .errors import SkyError, WaitTimeoutError

T = TypeVar("T")
Say = Callable[[str], None]

FIRST_NOTICE_SECONDS = 3.0
NOTICE_EVERY_SECONDS = 30.0
LONGEST_RETRY_AFTER_SECONDS = 60.0


def say_nothing(message: str) -> None:
    """The `Say` for callers that have no audience."""


def wait_for(
    poll: Callable[[], T | None], what: str, timeout: float, say: Say = say_nothing, longest_pause: float = 5.0
) -> T:
    """Poll, quickly at first, until the answer is truthy. `what` completes "Waiting for ..."."""
    started = time.monotonic()
    next_notice = FIRST_NOTICE_SECONDS
    while True:
        answer = poll()
        if answer:
            return answer
        waited = time.monotonic() - started
        if waited >= timeout:
            raise WaitTimeoutError(f"Gave up after {timeout:.0f} s of waiting for {what}.")
        if waited >= next_notice:
            say(f"Waiting for {what} ({waited:.0f} s of at most {timeout:.0f} s)")
            next_notice = waited + NOTICE_EVERY_SECONDS
        # A pause in proportion to the time waited overshoots short and long waits by the same share.
        time.sleep(min(max(waited / 5, 0.05), longest_pause, timeout - waited))


def once_accepted(
    call: Callable[[], T],
    will_pass: Callable[[SkyError], bool],
    what: str,
    timeout: float,
    say: Say,
    give_up: Callable[[str], SkyError],
    longest_pause: float = 5.0,
) -> T:
    """Repeat `call` while it is refused in a way that will pass. At the limit, `give_up` makes the error."""
    refusals: list[SkyError] = []

    def attempt() -> tuple[T] | None:
        try:
            return (call(),)
        except SkyError as error:
            if not will_pass(error):
                raise
            refusals.append(error)
            return None

    try:
        return wait_for(attempt, what, timeout, say, longest_pause)[0]
    except WaitTimeoutError as error:
        if not refusals:  # the call's own wait
            raise
        raise give_up(f"{error} {refusals[-1]}") from error


def backoff(first: float = 0.5, longest: float = 30.0) -> Iterator[float]:
    """Endless pauses that double, each with jitter."""
    pause = first
    while True:
        yield random.uniform(pause / 2, pause)
        pause = min(pause * 2, longest)


def retry(call: Callable[[], T], worth_retrying: Callable[[Exception], bool], tries: int = 6, first: float = 0.5) -> T:
    """Repeat `call`, with back-off, while it fails in a way that may pass.

    An error's `retry_after` seconds are added to the pause. One that asks for too long a pause is final.
    """
    pauses = backoff(first)
    for _attempt in range(tries - 1):
        try:
            return call()
        except Exception as error:
            asked = getattr(error, "retry_after", 0.0)
            if not worth_retrying(error) or asked > LONGEST_RETRY_AFTER_SECONDS:
                raise
        time.sleep(asked + next(pauses))
    return call()
