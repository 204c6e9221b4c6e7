"""`config.aws`, checked and typed. The keys are SkyPilot's where it has them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from ..common.options import Choices, Options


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
        options = Options("config.aws", given)
        return cls(
            api_endpoint=options.text("api_endpoint"),
            profile=options.text("profile"),
            use_instance_identity=options.flag("use_instance_identity"),
            regions=tuple(options.texts("regions")),
            vpc_names=tuple(options.texts("vpc_names") or options.texts("vpc_name")),
            subnet_names=tuple(options.texts("subnet_names")),
            security_group_name=options.choices("security_group_name", "cluster patterns"),
            ssh_source_ranges=tuple(options.ssh_source_ranges()),
            use_internal_ips=options.flag("use_internal_ips"),
            ssh_proxy_command=options.choices("ssh_proxy_command", "regions"),
            ssh_user=options.text("ssh_user"),
            remote_identity=options.choices("remote_identity", "cluster patterns"),
            disk_encrypted=options.flag("disk_encrypted"),
            labels=options.labels(),
            post_provision_runcmd=_commands(options, "post_provision_runcmd"),
            prioritize_reservations=options.flag("prioritize_reservations"),
            specific_reservations=tuple(options.texts("specific_reservations")),
        )


def _commands(options: Options, name: str) -> tuple[str | tuple[str, ...], ...]:
    """Each is a shell line, or a list of words."""
    return tuple(
        line if isinstance(line, str) else tuple(Options(options.where, {name: line}).texts(name))
        for line in options.items(name)
    )
