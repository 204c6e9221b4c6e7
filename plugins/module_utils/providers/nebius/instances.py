"""From a cluster's spec to a Nebius instance, and from an instance to a machine."""

from __future__ import annotations

import math
import shlex

from ...cluster.model import Address, Lifetime, Machine, Spec, State
from ...cluster.record import CLUSTER_LABEL, SLOT_LABEL, Record
from ...errors import InputError
from ...plan.offer import Place
from ..common.boot import cloud_config
from ..common.keyed import epoch
from .api import Resource
from .settings import Settings

USER = "ubuntu"
_EXPIRY_LABEL = "skylaunch-expires"
_DISK_TYPES = {"low": "NETWORK_SSD_NON_REPLICATED", **dict.fromkeys(("high", "ultra", "best"), "NETWORK_SSD_IO_M3")}
_DISK_STEP = 93  # GiB: both of those types are sold in multiples of it
# From docs.nebius.com/compute/clusters/gpu#fabrics.
_FABRICS = {
    "eu-north1": {"gpu-h100-sxm": "fabric-2", "gpu-h200-sxm": "fabric-7"},
    "eu-west1": {"gpu-h200-sxm": "fabric-5"},
    "us-central1": {"gpu-h200-sxm": "us-central1-a", "gpu-b200-sxm": "us-central1-b"},
    "me-west1": {"gpu-b200-sxm-a": "me-west1-a"},
    "uk-south1": {"gpu-b300-sxm": "uk-south1-a"},
}
_STATES: dict[str, State] = {
    "RUNNING": "running",
    "UPDATING": "starting",
    "STOPPING": "stopping",
    "STOPPED": "stopped",
    "DELETING": "deleting",
    "ERROR": "failed",
}


def hardware(spec: Spec) -> tuple[str, str]:
    """The platform and the preset."""
    parts = (spec.offer.instance_type or "").split("_")
    if len(parts) != 2 or not all(parts):
        raise InputError(
            f"resources.instance_type: {spec.offer.instance_type!r} is not PLATFORM_PRESET, such as cpu-d3_4vcpu-16gb."
        )
    return parts[0], parts[1]


def fabric(spec: Spec, settings: Settings) -> str | None:
    """The InfiniBand fabric to join. Only whole machines, with 8 GPUs, have the cards."""
    platform, preset = hardware(spec)
    if not preset.startswith("8gpu-"):
        return None
    usual = _FABRICS.get(spec.place.region or "", {}).get(platform) if spec.resources.network_tier == "best" else None
    return settings.of(spec.place.region).fabric or usual


def disk(spec: Spec, settings: Settings) -> Resource:
    size, kind = spec.resources.disk_size, _DISK_TYPES.get(spec.resources.disk_tier or "")
    result: Resource = {
        "type": kind or "NETWORK_SSD",
        "size_gibibytes": math.ceil(size / _DISK_STEP) * _DISK_STEP if kind else size,
    }
    if kind and settings.of(spec.place.region).disk_encrypted:  # NETWORK_SSD takes no such setting
        result["disk_encryption"] = {"type": "DISK_ENCRYPTION_MANAGED"}
    usual = "ubuntu24.04-cuda13.0" if hardware(spec)[0].startswith("gpu") else "ubuntu24.04-driverless"
    image = spec.resources.image_in(spec.place.region) or usual
    if image.startswith("computeimage-"):
        return {**result, "source_image_id": image}
    return {**result, "source_image_family": {"image_family": image}}


def expiry_label(lifetime: Lifetime) -> dict[str, str]:
    return {_EXPIRY_LABEL: str(math.ceil(lifetime.expires_at)) if lifetime.expires_at else "none"}


def labels(spec: Spec, slot: int) -> dict[str, str]:
    return {**spec.resources.labels, **spec.record.labels(), SLOT_LABEL: str(slot), **expiry_label(spec.lifetime)}


def describe(spec: Spec, settings: Settings, name: str, subnet: str, group: str, gpu_cluster: str | None) -> Resource:
    platform, preset = hardware(spec)
    filesystems = settings.of(spec.place.region).filesystems
    mounts = [
        f"mkdir -p {shlex.quote(each.path)} && mount -t virtiofs {each.tag} {shlex.quote(each.path)}"
        for each in filesystems
    ]
    interface: Resource = {"name": "eth0", "subnet_id": subnet, "ip_address": {}, "security_groups": [{"id": group}]}
    if not settings.use_internal_ips:
        interface["public_ip_address"] = {"static": settings.use_static_ip_address}
    result = {
        "resources": {"platform": platform, "preset": preset},
        # A managed disk is made and deleted with its instance.
        "boot_disk": {
            "attach_mode": "READ_WRITE",
            "managed_disk": {"name": name, "labels": spec.record.labels(), "spec": disk(spec, settings)},
        },
        "network_interfaces": [interface],
        "filesystems": [
            {"attach_mode": each.mode, "mount_tag": each.tag, "existing_filesystem": {"id": each.id}}
            for each in filesystems
        ],
        "cloud_init_user_data": cloud_config(
            spec.lifetime, USER, spec.public_key, commands=mounts, volumes=[each.path for each in filesystems]
        ),
        # By default Nebius restarts a machine that powers itself off, which would undo the watchdog.
        "recovery_policy": "FAIL",
    }
    if gpu_cluster:
        result["gpu_cluster"] = {"id": gpu_cluster}
    if spec.offer.use_spot:
        result |= {"preemptible": {"on_preemption": "STOP"}, "follows_spot_price": {}}
    return result


def machine_of(instance: Resource, region: str) -> Machine | None:
    metadata, spec, status = instance["metadata"], instance.get("spec", {}), instance.get("status", {})
    marks = metadata.get("labels", {})
    if CLUSTER_LABEL not in marks or not marks.get(SLOT_LABEL, "").isdecimal():
        return None
    interface = (status.get("network_interfaces") or [{}])[0]
    # Addresses come with a prefix length.
    inner, outer = (
        interface.get(name, {}).get("address", "").partition("/")[0] or None
        for name in ("ip_address", "public_ip_address")
    )
    state, reason = _STATES.get(status.get("state", ""), "starting"), None
    is_spot = bool(spec.get("preemptible"))
    if state == "stopped" and status.get("reconciling") and not spec.get("stopped"):
        state = "starting"  # a new instance is STOPPED until a host is found for it
    elif state == "stopped" and is_spot:
        state, reason = "failed", "it was preempted, or powered itself off"
    expiry = marks.get(_EXPIRY_LABEL, "")
    return Machine(
        metadata["id"],
        marks[CLUSTER_LABEL],
        int(marks[SLOT_LABEL]),
        state,
        Place("nebius", region),
        (Address(inner, outer),),
        Record.from_labels(marks),
        created_at=epoch(metadata.get("created_at")),
        expires_at=int(expiry) if expiry.isdecimal() else None,
        reason=reason,
        details={"spot": "yes"} if is_spot else {},
        labels=marks,
    )
