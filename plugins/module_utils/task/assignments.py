"""`NAME=VALUE` and bare names, as a shell's user writes a job's variables. No message quotes a value."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from ..errors import InputError
from .environment import NAME

_BEGINS_SO = re.compile(rf"\s*{NAME}(=|[ \t]*(,|\n|$)|[ \t]+{NAME})")
_BEFORE_AN_ASSIGNMENT = re.compile(rf"(?:\s*,\s*|\s+)(?={NAME}=)|\s*\n\s*")


def as_mapping(given: Any, environ: Mapping[str, str], where: str) -> Any:
    """A bare name takes its value from `environ`. What is in neither form, such as YAML text, is returned as it is."""
    if isinstance(given, str) and _BEGINS_SO.match(given):
        parts = _BEFORE_AN_ASSIGNMENT.split(given.strip())
        given = [word for part in parts for word in ([part] if "=" in part else part.replace(",", " ").split())]
    if not isinstance(given, list | tuple):
        return given
    found = split(given, where)
    for name in (name for name, value in found.items() if value is None):
        if name not in environ:
            raise InputError(f"{where}: {name} is not set in your environment. Export it, or write {name}=VALUE.")
        found[name] = environ[name]
    return found


def split(items: list[Any] | tuple[Any, ...], where: str) -> dict[str, str | None]:
    """A bare name has None."""
    found: dict[str, str | None] = {}
    for position, item in enumerate(items, start=1):
        name, equals, value = item.partition("=") if isinstance(item, str) else ("", "", "")
        if not re.fullmatch(NAME, name):
            raise InputError(
                f"{where}: item {position} is neither NAME=VALUE nor NAME. "
                "A name has letters, digits and _, and starts with no digit."
            )
        found[name] = value if equals else None
    return found
