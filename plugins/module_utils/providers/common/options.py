"""Reads a provider's section of `config`, one checked value at a time."""

from __future__ import annotations

import ipaddress
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from ...errors import InputError

_FLAGS = {"true": True, "yes": True, "false": False, "no": False, "none": False, "": False}


@dataclass(frozen=True)
class Options:
    where: str  # as in `config.azure`
    given: Mapping[str, Any]

    def refusal(self, name: str, wanted: str) -> InputError:
        return InputError(f"{self.where}.{name}: {self.given[name]!r} can't be used. Give {wanted}.")

    def text(self, name: str) -> str | None:
        value = self.given.get(name)
        if value is not None and (isinstance(value, bool) or not isinstance(value, (str, int, float))):
            raise self.refusal(name, "one text")
        return None if value in (None, "") else str(value)

    def flag(self, name: str) -> bool:
        word = str(self.given.get(name)).lower()
        if word not in _FLAGS:
            raise self.refusal(name, "true or false")
        return _FLAGS[word]

    def texts(self, name: str) -> list[str]:
        value = self.given.get(name) or []
        values = list(value) if isinstance(value, (list, tuple)) else [value]
        if not all(isinstance(item, str) for item in values):
            raise self.refusal(name, "a text or a list of texts")
        return values

    def section(self, name: str) -> Options:
        value = self.given.get(name) or {}
        if not isinstance(value, Mapping):
            raise self.refusal(name, "a mapping")
        return Options(f"{self.where}.{name}", value)

    def labels(self) -> dict[str, str]:
        section = self.section("labels")
        return {str(name): section.text(name) or "" for name in section.given}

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
