"""Parsers for single values, typed or as text. `where` starts each message: a variable, or a file, line and key."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Mapping
from typing import NoReturn

from ..errors import InputError
from ..url_masking import mask_urls
from .limits import MOST_JOBS, MOST_NODES
from .model import Amount

_NUMBER = r"([0-9]+\.?[0-9]*|\.[0-9]+)"
_BOOLEANS = {
    **dict.fromkeys(("true", "yes", "on", "y", "t", "1"), True),
    **dict.fromkeys(("false", "no", "off", "n", "f", "0"), False),
}
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}
# As in SkyPilot, GB and GiB are the same.
_GIBIBYTES = {"k": 2**-20, "m": 2**-10, "g": 1, "t": 2**10, "p": 2**20}
_SIZE = rf"{_NUMBER} ?(?:([kmgtp])(?:ib|i|b)?)?"
_LONGEST_QUOTE = 60


def is_unset(value: object) -> bool:
    """A survey sends an empty string for a question that was left out."""
    return value is None or (isinstance(value, str) and not value.strip())


def reject(value: object, where: str, wanted: str, advice: str = "") -> NoReturn:
    if isinstance(value, Mapping):
        found = "a mapping"
    elif isinstance(value, list | tuple):
        found = "a list"
    elif is_unset(value):
        found = "empty"
    else:
        found = repr(mask_urls(str(value))[:_LONGEST_QUOTE])  # a URL that is cut short could not be told any more
    raise InputError(f"{where} must be {wanted}, but is {found}.{advice}")


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """A sentence to append, with a space in front, or nothing if no choice is close."""
    import difflib

    by_lower_case = {choice.lower(): choice for choice in choices}
    close = difflib.get_close_matches(word.lower().strip(), by_lower_case, n=1)
    return f" Did you mean {by_lower_case[close[0]]!r}?" if close else ""


def without_password(name: str, where: str) -> str:
    """A name goes into labels, paths and host names, in spellings that no mask would find."""
    return name if mask_urls(name) == name else reject(name, where, "a name and no URL")


def as_boolean(value: object) -> bool | None:
    """None for what spells neither."""
    return _BOOLEANS.get(str(value).strip().lower())


def boolean(value: object, where: str) -> bool:
    answer = as_boolean(value)
    if answer is None:
        reject(value, where, "true or false")
    return answer


def number(value: object, where: str, minimum: float | None = None) -> float:
    result = _finite(value)
    if result is None or (minimum is not None and result < minimum):
        reject(value, where, "a number" + _range(minimum, None))
    return result


def positive_number(value: object, where: str) -> float:
    result = _finite(value)
    if result is None or result <= 0:
        reject(value, where, "a number above 0")
    return result


def whole_number(value: object, where: str, minimum: int | None = None, maximum: int | None = None) -> int:
    result = _finite(value)
    if (
        result is None
        or not result.is_integer()
        or (minimum is not None and result < minimum)
        or (maximum is not None and result > maximum)
    ):
        reject(value, where, "a whole number" + _range(minimum, maximum))
    return int(result)


def node_count(value: object, where: str, minimum: int = 1) -> int:
    return _at_most(MOST_NODES, whole_number(value, where, minimum), where, "Split the work among several clusters.")


def job_count(value: object, where: str) -> int:
    return _at_most(MOST_JOBS, whole_number(value, where, 1), where, "Submit them in several parts.")


def _at_most(limit: int, count: int, where: str, cure: str) -> int:
    return count if count <= limit else reject(count, where, f"at most {limit}", f" {cure}")


def choice(value: object, where: str, choices: Iterable[str]) -> str:
    """One of `choices`, in any letter case."""
    choices = tuple(choices)
    for candidate in choices:
        if candidate.lower() == str(value).strip().lower():
            return candidate
    reject(value, where, f"one of {', '.join(choices)}", did_you_mean(str(value), choices))


def duration(value: object, where: str, unit: str = "s") -> float:
    """Seconds, from `90s`, `10m`, `1.5h`, `2d` or `1w`. A bare number counts in `unit`."""
    match = re.fullmatch(rf"{_NUMBER} ?([smhdw]?)", str(value).strip().lower())
    if not match or _finite(match[1]) is None:
        reject(value, where, "a duration such as 30s, 10m or 2h")
    return float(match[1]) * _SECONDS[match[2] or unit]


def idle_minutes(value: object, where: str) -> int:
    """Whole minutes, from `10` or `2h`. Any negative number is -1, which turns the rule off."""
    if (_finite(value) or 0) < 0:
        return -1
    return math.ceil(duration(value, where, "m") / 60)


def gibibytes(value: object, where: str) -> int:
    """A disk's size, rounded up."""
    match = re.fullmatch(_SIZE, str(value).strip().lower())
    if not match or not _finite(match[1]):
        reject(value, where, "a size above 0, such as 256, 500GB or 2TB")
    return math.ceil(float(match[1]) * _GIBIBYTES[match[2] or "g"])


def cpus(value: object, where: str) -> Amount:
    text = str(value).strip()
    count = _finite(text.removesuffix("+"))
    if count is None or count <= 0:
        reject(value, where, "a number above 0, such as 4 (exactly) or 4+ (at least)")
    return Amount(count, at_least=text.endswith("+"))


def memory(value: object, where: str) -> Amount:
    match = re.fullmatch(rf"{_SIZE} ?(x?)(\+?)", str(value).strip().lower())
    if not match or not _finite(match[1]):
        reject(value, where, "a size above 0, such as 32 (GiB), 32GB+ (at least) or 4x (for each CPU)")
    size = float(match[1]) * _GIBIBYTES[match[2] or "g"]
    return Amount(size, at_least=bool(match[4]) and not match[3], per_cpu=bool(match[3]))


def port_ranges(text: str, where: str) -> list[tuple[int, int]]:
    """First and last port of each range in `8000` or `80,8080-8081`."""
    ranges = []
    for part in filter(None, map(str.strip, text.split(","))):
        match = re.fullmatch(r"([0-9]{1,5})(?: ?- ?([0-9]{1,5}))?", part)
        if not match or not 1 <= int(match[1]) <= int(match[2] or match[1]) <= 65535:
            reject(part, where, "a port from 1 to 65535, or a range such as 8080-8081")
        ranges.append((int(match[1]), int(match[2] or match[1])))
    return ranges


def merge_ports(ranges: Iterable[tuple[int, int]]) -> tuple[str, ...]:
    merged: list[list[int]] = []
    for first, last in sorted(ranges):
        if merged and first <= merged[-1][1] + 1:
            merged[-1][1] = max(merged[-1][1], last)
        else:
            merged.append([first, last])
    return tuple(str(first) if first == last else f"{first}-{last}" for first, last in merged)


def _finite(value: object) -> float | None:
    try:
        result = float(str(value))
    except ValueError:
        return None
    # The bound keeps products with a unit finite too.
    return result if abs(result) < 1e18 else None


def _range(minimum: float | None, maximum: float | None) -> str:
    if minimum is None:
        return "" if maximum is None else f" of at most {maximum}"
    return f" of at least {minimum}" if maximum is None else f" from {minimum} to {maximum}"
