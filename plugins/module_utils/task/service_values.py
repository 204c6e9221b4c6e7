"""Reads the variables of a service."""

from __future__ import annotations

import ipaddress
from collections.abc import Iterable
from typing import Any

from ..errors import InputError
from . import values

NO_TOKEN = "none"
TOKEN_VARIABLE = "SKYLAUNCH_SERVICE_TOKEN"


def token(value: Any, where: str) -> str:
    """The error does not quote it."""
    if isinstance(value, bool) or not isinstance(value, str | int):
        raise InputError(f"{where} must be text. Make one with: openssl rand -hex 32")
    return str(value).strip()


def source_ranges(texts: Iterable[str], where: str) -> list[str]:
    """`none` stands for no limit."""
    ranges = set()
    for text in () if (texts := list(texts)) == [NO_TOKEN] else texts:
        try:
            ranges.add(str(ipaddress.IPv4Network(text, strict=False)))
        except ValueError:
            values.reject(text, where, "IPv4 addresses or ranges, such as 203.0.113.0/24")
    return sorted(ranges)


def replica(value: Any, where: str) -> int | str:
    text = str(value).strip().lower()
    if text in ("controller", "balancer"):
        return text
    if not (text.isascii() and text.isdecimal() and len(text) < 10):
        values.reject(value, where, "a replica's id, controller or balancer")
    return int(text)
