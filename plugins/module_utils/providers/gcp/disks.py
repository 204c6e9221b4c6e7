"""A task's volumes as persistent disks and local SSDs."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass

from ...cluster.failures import BadRequestError, ProviderError
from ...cluster.model import Spec
from ...cluster.volumes import own_labels
from ...errors import InputError
from ...task.model import Volume
from ..common.options import whole_number
from . import hardware, marks
from .api import Api
from .failures import Json
from .settings import NAME, checked_labels, truth
from .startup import Mount

_LARGEST_DISK = 65_536


@dataclass(frozen=True)
class Disk:
    path: str
    name: str | None
    local: bool
    size: int | None
    tier: str | None
    iops: int | None
    read_only: bool
    auto_delete: bool
    interface: str
    labels: Mapping[str, str]


def read(spec: Spec) -> list[Disk]:
    """Refuses what GCP could not attach."""
    disks = [_disk(volume) for volume in spec.volumes]
    tpu = spec.offer.accelerator if hardware.is_tpu(spec.offer) else None
    shared = spec.record.num_nodes > 1 or (tpu is not None and hardware.is_slice(hardware.tpu_type(tpu)))
    for disk in disks:
        if disk.name and shared and not disk.read_only:
            raise InputError(
                f"The volume at {disk.path}: only one host can write to the disk {disk.name}. "
                "Set attach_mode: read_only, or leave the name out to give each node a disk of its own."
            )
        if tpu and not disk.name:
            raise InputError(f"The volume at {disk.path}: a TPU takes only disks that exist. Give one's name.")
    return disks


def for_vm(api: Api, disks: list[Disk], spec: Spec, zone: str) -> tuple[list[Json], list[Mount]]:
    attached, mounts = [], []
    for index, disk in enumerate(disks):
        if disk.local:
            number = sum(other.local and other.interface == disk.interface for other in disks[:index])
            device = f"local-nvme-ssd-{number}" if disk.interface == "NVME" else f"local-ssd-{number}"
            body = {"type": "SCRATCH", "interface": disk.interface, "initializeParams": {"diskType": "local-ssd"}}
            body |= {} if disk.interface == "NVME" else {"deviceName": device}
        else:
            device = f"volume-{index}"
            body = {"type": "PERSISTENT", "deviceName": device, **_persistent(api, disk, spec, zone)}
        # A disk that was there before the cluster is never deleted with it.
        attached.append({**body, "autoDelete": disk.local or (disk.auto_delete and "source" not in body)})
        mounts.append(Mount(f"/dev/disk/by-id/google-{device}", disk.path, disk.read_only))
    return attached, mounts


def for_tpu(api: Api, disks: list[Disk], zone: str) -> tuple[list[Json], list[Mount]]:
    attached = [{"sourceDisk": _existing(api, disk, zone, required=True), "mode": _mode(disk)} for disk in disks]
    devices = [f"/dev/disk/by-id/google-persistent-disk-{number}" for number in range(1, len(disks) + 1)]
    return attached, [Mount(device, disk.path, disk.read_only) for device, disk in zip(devices, disks, strict=True)]


def _mode(disk: Disk) -> str:
    return "READ_ONLY" if disk.read_only else "READ_WRITE"


def _existing(api: Api, disk: Disk, zone: str, required: bool, key: str | None = None) -> str | None:
    listed = api.everywhere("disks", filter=f'name = "{disk.name}"')
    for found in listed:
        if zone in map(marks.last, found.get("replicaZones") or [found.get("zone", "")]):
            others = [name for name in map(marks.last, found.get("users", ())) if not name.startswith(f"{key}-")]
            if key and others and not disk.read_only and found.get("accessMode") != "READ_WRITE_MANY":
                raise BadRequestError(
                    f"The volume at {disk.path}: {disk.name} is in use by {others[0]}, and takes one writer, stopped "
                    "or not. storage shows its cluster. Run down on that one first."
                )
            return marks.relative(found["selfLink"])
    if listed:  # failover goes on to the disk's zone, and never puts a blank disk in its place
        there = marks.last(listed[0].get("zone") or listed[0]["region"])
        raise ProviderError(f"The volume at {disk.path}: the disk {disk.name} is in {there}. Launch there.")
    if required:
        raise BadRequestError(
            f"The volume at {disk.path}: there is no disk named {disk.name}. Correct the name or, to have a VM's "
            "writable disk made, give its size."
        )
    return None


def _persistent(api: Api, disk: Disk, spec: Spec, zone: str) -> Json:
    if disk.name and (source := _existing(api, disk, zone, disk.size is None or disk.read_only, spec.key)):
        return {"source": source, "mode": _mode(disk)}
    kind = hardware.disk_type(spec.offer.instance_type or "", disk.tier, boot=False)
    lasting = own_labels(disk.name, spec.record.id.owner) if disk.name else {}
    labels = {**disk.labels, **(spec.record.labels() if disk.auto_delete else lasting)}
    parameters: Json = {"diskSizeGb": str(disk.size), "diskType": kind, "labels": labels}
    if disk.name:
        parameters["diskName"] = disk.name
    if disk.iops:
        if not kind.startswith(("pd-extreme", "hyperdisk")):
            raise BadRequestError(f"The volume at {disk.path}: a {kind} disk has fixed IOPS. Leave iops out.")
        parameters["provisionedIops"] = str(disk.iops)
    return {"initializeParams": parameters, "mode": _mode(disk)}


def _disk(volume: Volume) -> Disk:
    where = f"The volume at {volume.path}"
    options = {**volume.options, **volume.options.get("config", {})}

    def one_of(key: str, *choices: str) -> str:
        value = str(options.get(key) or choices[0]).lower()
        if value not in choices:
            raise InputError(f"{where}: {key} can't be {value} on GCP. Choose from {', '.join(choices)}.")
        return value

    if options.get("sub_path"):
        raise InputError(f"{where}: GCP mounts whole disks. Leave sub_path out.")
    local = one_of("storage_type", "network", "instance") == "instance"
    name = None if local else volume.name
    size, iops = options.get("disk_size") or options.get("size"), options.get("iops")
    if name and not NAME.fullmatch(name):
        raise InputError(f"{where}: {name} can't name a disk. Use up to 63 lower-case letters, digits and hyphens.")
    if not (local or name or size):
        raise InputError(f"{where}: give the name of a disk, or a size for a new one.")
    return Disk(
        path=volume.path,
        name=name,
        local=local,
        size=whole_number(math.ceil(size) if isinstance(size, float) else size, where, 1, _LARGEST_DISK)
        if size
        else None,
        tier=one_of("disk_tier", *hardware.DISK_TIERS) if options.get("disk_tier") else None,
        iops=whole_number(iops, f"{where}: iops", 1, 1_000_000) if iops else None,
        read_only=one_of("attach_mode", "read_write", "read_only") == "read_only",
        auto_delete=truth(options.get("auto_delete", name is None), f"{where}: auto_delete"),
        interface=one_of("interface", "nvme", "scsi").upper(),
        labels=checked_labels(options.get("labels", {}), f"{where}: labels"),
    )
