"""`config.gcp`, checked and typed."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ...errors import InputError
from ..common import options as reader
from ..common.options import Choices, Options, choose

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
    ssh_proxy_command: Choices  # by region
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
        return choose(self.ssh_proxy_command, region)


def read(given: Mapping[str, Any]) -> Settings:
    options = Options("config.gcp", given)
    internal = options.flag("use_internal_ips")
    account = options.text("remote_identity")
    if account and "@" not in account and account not in _WORDS_FOR_OUR_ACCOUNT:
        raise options.refusal("remote_identity", "a service account's e-mail address")
    vpc = options.text("vpc_name")
    if vpc and (vpc.count("/") > 1 or not NAME.fullmatch(vpc.rpartition("/")[2])):
        raise options.refusal("vpc_name", "NAME, or PROJECT/NAME for a shared VPC")
    return Settings(
        vpc_name=vpc,
        subnet_names=tuple(options.texts("subnet_names")),
        ssh_source_ranges=tuple(options.ssh_source_ranges()),
        ssh_proxy_command=options.choices("ssh_proxy_command", "regions"),
        use_internal_ips=internal,
        external_ips=options.flag("force_enable_external_ips") or not internal,
        service_account=account if account and "@" in account else None,
        gvnic=options.flag("enable_gvnic"),
        gpu_direct=options.flag("enable_gpu_direct"),
        compact=bool(options.one_of("placement_policy", ["compact"])),
        reservations=tuple(options.texts("specific_reservations")),
        prioritize_reservations=options.flag("prioritize_reservations"),
        labels=checked_labels(given.get("labels") or given.get("instance_tags"), "config.gcp.labels"),
        user_data=options.text("user_data"),
        queue=None if given.get("managed_instance_group") in (None, "") else _queue(options),
    )


def checked_labels(labels: Any, where: str) -> dict[str, str]:
    checked = reader.labels(labels, where)
    for key, value in checked.items():
        if key.startswith("skylaunch-"):
            raise InputError(f"{where}: names that start with skylaunch- are reserved. Rename {key}.")
        if not (_LABEL_KEY.fullmatch(key) and _LABEL_VALUE.fullmatch(value)):
            raise InputError(
                f"{where}: GCP does not accept the label {key}: {value}. Use at most 63 lower-case letters, digits, "
                "- and _, and start the name with a letter."
            )
    return checked


truth = reader.flag


def _queue(options: Options) -> Queue:
    group = options.section("managed_instance_group")
    if "run_duration" not in group.given or {*group.given} - {*Queue.__annotations__}:
        raise InputError(f"{group.where}: give run_duration, and if you like provision_timeout, both in seconds.")
    return Queue(
        group.whole_number("run_duration", SHORTEST_RUN, LONGEST_RUN),
        group.whole_number("provision_timeout", 1, LONGEST_WAIT, DEFAULT_PROVISION_TIMEOUT),
    )
