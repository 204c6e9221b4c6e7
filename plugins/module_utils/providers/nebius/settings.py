"""`config.nebius`, checked. The names are SkyPilot's."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ...errors import InputError
from ..common.options import Options, choose

_REGION_KEYS = ("project_id", "subnet_id", "fabric", "disk_encrypted", "filesystems")
_FILESYSTEM_KEYS = ("filesystem_id", "attach_mode", "mount_path")


@dataclass(frozen=True)
class Filesystem:
    id: str
    mode: str
    tag: str
    path: str


@dataclass(frozen=True)
class RegionSettings:
    project_id: str | None
    subnet_id: str | None
    fabric: str | None
    disk_encrypted: bool
    filesystems: tuple[Filesystem, ...]


class Settings:
    def __init__(self, given: Mapping[str, Any]) -> None:
        options = Options("config.nebius", given)
        self.tenant_id = _name(options, "tenant_id")
        self.ssh_proxy_command = options.choices("ssh_proxy_command", "regions")
        self.use_internal_ips = options.flag("use_internal_ips")
        self.use_static_ip_address = options.flag("use_static_ip_address")
        self.key_may_travel = options.flag("allow_api_key_on_node")
        encrypted = options.flag("disk_encrypted")
        self._elsewhere = RegionSettings(None, None, None, encrypted, ())
        regions = options.section("region_configs")
        self.regions = {name: _region(regions.section(name).only(_REGION_KEYS), encrypted) for name in regions.given}

    def of(self, region: str | None) -> RegionSettings:
        return self.regions.get(region or "", self._elsewhere)

    def proxy_command(self, region: str | None) -> str | None:
        return choose(self.ssh_proxy_command, region)


def _name(options: Options, key: str) -> str | None:
    """None of Nebius's names or ids is a bare number."""
    if isinstance(options.given.get(key), int | float):
        raise options.refusal(key, "text")
    return options.text(key)


def _region(options: Options, encrypted: bool) -> RegionSettings:
    return RegionSettings(
        _name(options, "project_id"),
        _name(options, "subnet_id"),
        _name(options, "fabric"),
        options.flag("disk_encrypted") if "disk_encrypted" in options.given else encrypted,
        tuple(_filesystem(each, number) for number, each in enumerate(options.sections("filesystems"), 1)),
    )


def _filesystem(options: Options, number: int) -> Filesystem:
    tag = f"filesystem-{number}"
    found, mode = options.only(_FILESYSTEM_KEYS).text("filesystem_id"), options.text("attach_mode") or "READ_WRITE"
    path = options.text("mount_path") or f"/mnt/{tag}"
    if not found or mode not in ("READ_WRITE", "READ_ONLY") or not path.startswith("/"):
        raise InputError(
            f"{options.where}: give it a filesystem_id, "
            "an attach_mode of READ_WRITE or READ_ONLY, and an absolute mount_path."
        )
    return Filesystem(found, mode, tag, path)
