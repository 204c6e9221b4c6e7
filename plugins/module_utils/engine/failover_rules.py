"""What failures prove together: when to leave a provider, and when another round would not help (pure)."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from ..cluster.failures import BadHostError, BadRequestError, DeniedError, QuotaError, UnknownRefusalError
from ..plan.blocks import Attempt, Blocks

# A provider has thousands of offers, and a cause that they all share must not be met on each.
LIKE_ERRORS = 3
_COUNTED = (UnknownRefusalError.outcome, BadHostError.outcome)


def widened(attempt: Attempt, earlier: Sequence[Attempt]) -> Attempt:
    """The attempt with all that it rules out, given the `earlier` ones of its round."""
    like = [attempt, *filter(attempt.is_like, earlier)]
    if attempt.outcome not in _COUNTED or attempt.scope == "provider" or len(like) < LIKE_ERRORS:
        return attempt
    in_one_region = len({each.choice.offer.place.region for each in like}) == 1
    is_regional = in_one_region and attempt.outcome == UnknownRefusalError.outcome
    return replace(attempt, scope="region" if is_regional else "provider")


def blocks_after(blocks: Blocks, attempt: Attempt) -> Blocks:
    only_this_request = attempt.outcome in (*_COUNTED, QuotaError.outcome)
    return blocks.block(attempt.choice, attempt.scope or "offer", only_this_request)


def needs_other_input(attempts: Sequence[Attempt]) -> bool:
    return all(each.outcome == BadRequestError.outcome for each in attempts)


def is_hopeless(attempts: Sequence[Attempt]) -> bool:
    """An unknown refusal may be a shortage in new words, unless the provider gave it in region after region."""
    everywhere = [each for each in attempts if each.outcome == UnknownRefusalError.outcome and each.scope == "provider"]
    return all(
        each.outcome in (DeniedError.outcome, BadRequestError.outcome) or any(map(each.is_like, everywhere))
        for each in attempts
    )
