"""`config.gcp`, checked and typed."""

from __future__ import annotations

import ipaddress
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ...errors import InputError

SHORTEST_RUN, LONGEST_RUN = 600, 604_800
DEFAULT_PROVISION_TIMEOUT, LONGEST_WAIT = 900, 90 * 86_400
ANYWHERE = "0.0.0.0/0"
NAME = re.compile(r"[a-z]([-a-z0-9]{0,61}[a-z0-9])?")
_LABEL_KEY = re.compile(r"[a-z][-_a-z0-9]{0,62}")
_LABEL_VALUE = re.compile(r"[-_a-z0-9]{0,63}")
_WORDS_FOR_OUR_ACCOUNT = ("SERVICE_ACCOUNT", "NO_UPLOAD", "LOCAL_CREDENTIALS")


@dataclass(frozen=True)
class Queue:
    run_duration: int
    provision_timeout: int = DEFAULT_PROVISION_TIMEOUT


@dataclass(frozen=True)
class Settings:
    vpc_name: str | None
    subnet_names: tuple[str, ...]
    ssh_source_ranges: tuple[str, ...]
    ssh_proxy_command: Any  # one command, or one for each region
    use_internal_ips: bool
    external_ips: bool
    service_account: str | None
    gvnic: bool
    gpu_direct: bool
    compact: bool
    reservations: tuple[str, ...]
    prioritize_reservations: bool
    labels: Mapping[str, str]
    user_data: str | None
    queue: Queue | None

    @property
    def uses_reservations(self) -> bool:
        return not self.queue and bool(self.reservations or self.prioritize_reservations)

    def proxy_in(self, region: str | None) -> str | None:
        command = self.ssh_proxy_command
        return (command.get(region) if isinstance(command, Mapping) else command) or None


def read(given: Mapping[str, Any]) -> Settings:
    internal = _flag(given, "use_internal_ips")
    account = _text(given, "remote_identity")
    if account and "@" not in account and account not in _WORDS_FOR_OUR_ACCOUNT:
        raise _bad("remote_identity", account, "Give a service account's e-mail address.")
    placement = _text(given, "placement_policy")
    if placement and placement.lower() != "compact":
        raise _bad("placement_policy", placement, "The only policy is compact.")
    vpc = _text(given, "vpc_name")
    if vpc and (vpc.count("/") > 1 or not NAME.fullmatch(vpc.rpartition("/")[2])):
        raise _bad("vpc_name", vpc, "Give NAME, or PROJECT/NAME for a shared VPC.")
    if not isinstance(given.get("ssh_proxy_command") or "", str | Mapping):
        raise _bad("ssh_proxy_command", given["ssh_proxy_command"], "Give a command, or one for each region.")
    return Settings(
        vpc_name=vpc,
        subnet_names=_texts(given, "subnet_names"),
        ssh_source_ranges=tuple(map(_address_range, _texts(given, "ssh_source_ranges"))),
        ssh_proxy_command=given.get("ssh_proxy_command"),
        use_internal_ips=internal,
        external_ips=_flag(given, "force_enable_external_ips") or not internal,
        service_account=account if account and "@" in account else None,
        gvnic=_flag(given, "enable_gvnic"),
        gpu_direct=_flag(given, "enable_gpu_direct"),
        compact=bool(placement),
        reservations=_texts(given, "specific_reservations"),
        prioritize_reservations=_flag(given, "prioritize_reservations"),
        labels=checked_labels(given.get("labels") or given.get("instance_tags") or {}, "config.gcp.labels"),
        user_data=_text(given, "user_data"),
        queue=_queue(given.get("managed_instance_group")),
    )


def checked_labels(labels: Any, where: str) -> dict[str, str]:
    if not isinstance(labels, Mapping):
        raise InputError(f"{where}: give a mapping of names to values.")
    checked = {str(key): str(value).lower() if isinstance(value, bool) else str(value) for key, value in labels.items()}
    for key, value in checked.items():
        if key.startswith("skylaunch-"):
            raise InputError(f"{where}: names that start with skylaunch- are reserved. Rename {key}.")
        if not (_LABEL_KEY.fullmatch(key) and _LABEL_VALUE.fullmatch(value)):
            raise InputError(
                f"{where}: GCP does not accept the label {key}: {value}. Use at most 63 lower-case letters, digits, "
                "- and _, and start the name with a letter."
            )
    return checked


def whole_number(value: Any, where: str, lowest: int, highest: int) -> int:
    if not re.fullmatch(r"[0-9]{1,12}", str(value)) or not lowest <= int(value) <= highest:
        raise InputError(f"{where}: {value!r} is not valid. Give a whole number from {lowest} to {highest}.")
    return int(value)


def truth(value: Any, where: str) -> bool:
    word = str(value or False).lower()
    if word not in ("true", "yes", "1", "false", "no", "0"):
        raise InputError(f"{where}: {value!r} is not valid. Give true or false.")
    return word in ("true", "yes", "1")


def _queue(given: Any) -> Queue | None:
    where = "config.gcp.managed_instance_group"
    if given is None or given == "":
        return None
    if not isinstance(given, Mapping) or "run_duration" not in given or {*given} - {*Queue.__annotations__}:
        raise InputError(f"{where}: give run_duration, and if you like provision_timeout, both in seconds.")
    timeout = given.get("provision_timeout", DEFAULT_PROVISION_TIMEOUT)
    return Queue(
        whole_number(given["run_duration"], f"{where}.run_duration", SHORTEST_RUN, LONGEST_RUN),
        whole_number(timeout, f"{where}.provision_timeout", 1, LONGEST_WAIT),
    )


def _bad(key: str, value: Any, cure: str) -> InputError:
    return InputError(f"config.gcp.{key}: {value!r} is not valid. {cure}")


def _flag(given: Mapping[str, Any], key: str) -> bool:
    return truth(given.get(key), f"config.gcp.{key}")


def _text(given: Mapping[str, Any], key: str) -> str | None:
    value = given.get(key) or None
    if value is not None and not isinstance(value, str):
        raise _bad(key, value, "Give text.")
    return value


def _texts(given: Mapping[str, Any], key: str) -> tuple[str, ...]:
    value = given.get(key) or ()
    values = [value] if isinstance(value, str) else value
    if not isinstance(values, list | tuple) or not all(isinstance(item, str) for item in values):
        raise _bad(key, value, "Give a list of texts.")
    return tuple(values)


def _address_range(text: str) -> str:
    try:
        return str(ipaddress.IPv4Network(text, strict=False))
    except ValueError:
        raise _bad("ssh_source_ranges", text, "Give ranges such as 203.0.113.0/24.") from None
