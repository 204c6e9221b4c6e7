"""`config.aws`, checked and typed. The keys are SkyPilot's where it has them."""

from __future__ import annotations

import ipaddress
from collections.abc import Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Any

from ...errors import InputError

# (pattern, value): the first pattern that matches gives the value.
Choices = tuple[tuple[str, str], ...]


@dataclass(frozen=True)
class Settings:
    api_endpoint: str | None = None
    profile: str | None = None
    use_instance_identity: bool = False
    regions: tuple[str, ...] = ()
    vpc_names: tuple[str, ...] = ()
    subnet_names: tuple[str, ...] = ()
    security_group_name: Choices = ()  # by cluster name
    ssh_source_ranges: tuple[str, ...] = ()
    use_internal_ips: bool = False
    ssh_proxy_command: Choices = ()  # by region
    ssh_user: str | None = None
    remote_identity: Choices = ()  # by cluster name
    disk_encrypted: bool = False
    labels: Mapping[str, str] = field(default_factory=dict)
    post_provision_runcmd: tuple[str | tuple[str, ...], ...] = ()
    prioritize_reservations: bool = False
    specific_reservations: tuple[str, ...] = ()

    @property
    def uses_reservations(self) -> bool:
        return bool(self.prioritize_reservations or self.specific_reservations)

    @classmethod
    def read(cls, given: Mapping[str, Any]) -> Settings:
        values = {}
        for key, value in given.items():
            if key in _READERS and value not in (None, ""):
                read, wanted = _READERS[key]
                try:
                    values["vpc_names" if key == "vpc_name" else key] = read(value)
                except ValueError:
                    raise InputError(f"config.aws.{key}: {value!r} can't be used. Give {wanted}.") from None
        return cls(**values)


def choose(choices: Choices, name: str | None) -> str | None:
    return next((value for pattern, value in choices if fnmatchcase(name or "", pattern)), None) or None


def _text(value: Any) -> str:
    if isinstance(value, bool) or not isinstance(value, (str, int, float)):
        raise ValueError
    return str(value)


def _flag(value: Any) -> bool:
    return ("false", "no", "true", "yes").index(str(value).lower()) > 1


def _list(value: Any) -> list[Any]:
    return list(value) if isinstance(value, (list, tuple)) else [value]


def _texts(value: Any) -> tuple[str, ...]:
    return tuple(map(_text, _list(value)))


def _ranges(value: Any) -> tuple[str, ...]:
    return tuple(str(ipaddress.IPv4Network(text, strict=False)) for text in _texts(value))


def _labels(value: Any) -> dict[str, str]:
    if not isinstance(value, Mapping):
        raise ValueError
    return {_text(name): "" if text is None else _text(text) for name, text in value.items()}


def _choices(value: Any) -> Choices:
    if isinstance(value, str):
        return (("*", value),)
    return tuple(pair for item in _list(value) for pair in _labels(item).items())


def _commands(value: Any) -> tuple[str | tuple[str, ...], ...]:
    return tuple(line if isinstance(line, str) else _texts(line) for line in _list(value))


_READERS: dict[str, tuple[Any, str]] = {
    **dict.fromkeys(("api_endpoint", "profile", "ssh_user"), (_text, "one text")),
    **dict.fromkeys(
        ("use_instance_identity", "use_internal_ips", "disk_encrypted", "prioritize_reservations"),
        (_flag, "true or false"),
    ),
    **dict.fromkeys(
        ("regions", "vpc_name", "vpc_names", "subnet_names", "specific_reservations"),
        (_texts, "a name or a list of names"),
    ),
    **dict.fromkeys(
        ("security_group_name", "remote_identity"), (_choices, "a name, or a list of `cluster pattern: name`")
    ),
    "ssh_proxy_command": (_choices, "a command, or a mapping of regions to commands"),
    "ssh_source_ranges": (_ranges, "a list of IPv4 ranges, such as 203.0.113.0/24"),
    "labels": (_labels, "a mapping of names to texts"),
    "post_provision_runcmd": (_commands, "a list of shell lines, or of lists of words"),
}
