"""Reads a provider's section of `config`, one checked value at a time. An empty value counts as absent."""

from __future__ import annotations

import ipaddress
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any
from urllib.parse import urlsplit

from ...errors import InputError
from ...task.values import as_boolean, did_you_mean

# (pattern, value): the first pattern that matches gives the value.
Choices = tuple[tuple[str, str], ...]


def choose(choices: Choices, name: str | None) -> str | None:
    return next((value for pattern, value in choices if fnmatchcase(name or "", pattern)), None) or None


def refusal(where: str, value: object, wanted: str) -> InputError:
    return InputError(f"{where}: {value!r} can't be used. Give {wanted}.")


def flag(value: object, where: str) -> bool:
    # A template turns an absent value into the word None.
    answer = as_boolean(value) if value and str(value).lower() != "none" else False
    if answer is None:
        raise refusal(where, value, "true or false")
    return answer


def whole_number(value: object, where: str, lowest: int, highest: int) -> int:
    if not re.fullmatch(r"[0-9]{1,12}", str(value)) or not lowest <= int(str(value)) <= highest:
        raise refusal(where, value, f"a whole number from {lowest} to {highest}")
    return int(str(value))


def labels(value: object, where: str) -> dict[str, str]:
    given = value or {}
    if not isinstance(given, Mapping) or any(isinstance(text, Mapping | list | tuple) for text in given.values()):
        raise refusal(where, value, "a mapping of names to texts")
    return {
        str(name): "" if text is None else str(text).lower() if isinstance(text, bool) else str(text)
        for name, text in given.items()
    }


def _is_text(value: object) -> bool:
    return isinstance(value, str | int | float) and not isinstance(value, bool)


@dataclass(frozen=True)
class Options:
    where: str  # as in `config.azure`
    given: Mapping[str, Any]

    def refusal(self, name: str, wanted: str) -> InputError:
        return refusal(f"{self.where}.{name}", self.given.get(name), wanted)

    def only(self, known: Collection[str]) -> Options:
        for name in self.given:
            if name not in known:
                cure = did_you_mean(str(name), known) or f" The keys are: {', '.join(known)}."
                raise InputError(f"{self.where}.{name} is not supported.{cure}")
        return self

    def text(self, name: str) -> str | None:
        value = self.given.get(name)
        if value and not _is_text(value):
            raise self.refusal(name, "one text")
        return (str(value) or None) if _is_text(value) else None

    def one_of(self, name: str, words: Sequence[str]) -> str | None:
        word = (self.text(name) or "").lower()
        if word and word not in words:
            raise self.refusal(name, f"one of {', '.join(words)}")
        return word or None

    def flag(self, name: str) -> bool:
        return flag(self.given.get(name), f"{self.where}.{name}")

    def whole_number(self, name: str, lowest: int, highest: int, default: int | None = None) -> int:
        return whole_number(self.given.get(name) or self.text(name) or default, f"{self.where}.{name}", lowest, highest)

    def items(self, name: str) -> list[Any]:
        """One value stands for a list of one."""
        value = self.given.get(name) or []
        return list(value) if isinstance(value, list | tuple) else [value]

    def texts(self, name: str) -> list[str]:
        if not all(map(_is_text, self.items(name))):
            raise self.refusal(name, "a text or a list of texts")
        return list(map(str, self.items(name)))

    def section(self, name: str) -> Options:
        value = self.given.get(name) or {}
        if not isinstance(value, Mapping):
            raise self.refusal(name, "a mapping")
        return Options(f"{self.where}.{name}", value)

    def sections(self, name: str) -> list[Options]:
        value = self.given.get(name) or []
        if not isinstance(value, list | tuple) or not all(isinstance(item, Mapping) for item in value):
            raise self.refusal(name, "a list of mappings")
        return [Options(f"{self.where}.{name}[{index}]", item) for index, item in enumerate(value)]

    def labels(self, name: str = "labels") -> dict[str, str]:
        return labels(self.given.get(name), f"{self.where}.{name}")

    def choices(self, name: str, by: str) -> Choices:
        """One text for all, or one for each pattern. `by` says what the patterns are matched with."""
        if isinstance(self.given.get(name), str):
            return tuple(("*", text) for text in self.texts(name))
        if not all(isinstance(item, Mapping) for item in self.items(name)):
            raise self.refusal(name, f"one text, or a mapping of {by} to texts")
        return tuple(
            (pattern, text)
            for item in self.items(name)
            for pattern, text in labels(
                {key: value or None for key, value in item.items()}, f"{self.where}.{name}"
            ).items()
        )

    def url(self, name: str) -> str | None:
        url = self.text(name)
        if url is None:
            return None
        try:
            parts = urlsplit(url)
            if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
                return url.rstrip("/")
        except ValueError:
            pass
        raise self.refusal(name, "a URL that starts with https://")

    def ssh_source_ranges(self) -> list[str]:
        """Empty when none are named."""
        try:
            ranges = [str(ipaddress.IPv4Network(text, strict=False)) for text in self.texts("ssh_source_ranges")]
        except ValueError:
            raise self.refusal("ssh_source_ranges", "a list of IPv4 ranges, such as 203.0.113.0/24") from None
        return list(dict.fromkeys(ranges))
