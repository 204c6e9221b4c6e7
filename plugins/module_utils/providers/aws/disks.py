"""A task's volumes as EBS disks: what AWS can honour, and how an instance finds and mounts them as it boots."""

from __future__ import annotations

import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ...errors import InputError
from ...node.layout import WATCHDOG_DIR
from ...task.model import Volume
from ..common.mounting import MOUNT
from ..common.options import whole_number
from ..common.zonal_volumes import LARGEST_GIB
from . import images, tags
from .api import Json

_MOST = 10  # one tag lists them
_LETTERS = "fghijklmnopqrstuvwxyz"
_NAME = re.compile(r"[A-Za-z0-9][\w.-]{0,127}", re.ASCII)
_BY_ID = "/dev/disk/by-id/nvme-Amazon_Elastic_Block_Store_"
_OPTIONS = ("size", "disk_size", "disk_tier", "iops", "labels", "attach_mode", "auto_delete")
_USUAL = {"type": "aws-ebs", "storage_type": "network"}

# Xen keeps the letter that the call gave a disk. Nitro does not, and names a disk by its id. Nobody knows the id of one
# that is made with the instance, so that one is a blank disk of its size, which a link keeps for later boots.
# A named volume is attached once the instance runs: after a launch that was cut off, only by the next launch.
_MOUNT_EACH = f"""find_disk() {{
    for disk in "$link" "/dev/xvd$letter"; do [ -b "$disk" ] && return; done
    [ -n "$bytes" ] || return 1
    for disk in {_BY_ID}vol*; do
        for id in $named; do case $disk in *"$id"*) continue 2 ;; esac; done
        [ -b "$disk" ] && [ "$(blockdev --getsize64 "$disk")" = "$bytes" ] || continue
        blkid -p "$disk" >/dev/null
        [ $? = 2 ] && ln -sfn "$disk" "$link" && return
    done
    return 1
}}
mount_within() {{
    left=$1
    until find_disk; do
        [ "$left" -gt 0 ] || return 1
        left=$((left - 1))
        sleep 1
    done
    sh -c {shlex.quote(MOUNT)} mount "$disk" "$path" "$mode" "$user"
    return 0
}}
mount_disk() {{
    link=$1 letter=$2 bytes=$3 path=$4 mode=$5
    mount_within 120 && return
    echo "The volume for $path is not attached yet."
    mount_within 3600 </dev/null >/dev/null 2>&1 &
}}
"""


@dataclass(frozen=True)
class Disk:
    path: str
    name: str | None
    size: int | None
    tier: str | None
    iops: int | None
    read_only: bool
    ends_with_cluster: bool  # unless a volume of its name was there before
    labels: Mapping[str, str]
    volume_id: str | None = None  # None for one that is made with each instance

    @property
    def kind(self) -> Json:
        return {**images.disk_kind(self.tier, self.size or 1), **({"Iops": self.iops} if self.iops else {})}


@dataclass(frozen=True)
class Wiring:
    """What the create call needs for them."""

    mappings: list[Json]
    commands: list[str]
    labels: dict[str, str]


def check_name(name: str, where: str) -> None:
    if not _NAME.fullmatch(name):
        raise InputError(f"{where}: {name!r} can't name a volume. Use up to 128 letters, digits, '-', '_' and '.'.")


def read(volumes: Sequence[Volume], num_nodes: int) -> list[Disk]:
    """Refuses what AWS could not attach."""
    if len(volumes) > _MOST:
        raise InputError(f"volumes: a cluster on AWS takes at most {_MOST}. Use fewer.")
    found = [_disk(volume) for volume in volumes]
    names = [disk.name for disk in found if disk.name]
    for disk in found:
        if disk.name and num_nodes > 1:
            raise InputError(
                f"The volume at {disk.path}: on AWS only one node can hold {disk.name}. "
                "Use a bucket, or leave the name out to give each node a disk of its own."
            )
        if names.count(disk.name or "") > 1:
            raise InputError(f"The volume at {disk.path}: on AWS {disk.name} can be mounted at one path only.")
    return found


def _disk(volume: Volume) -> Disk:
    where, options = f"The volume at {volume.path}", {**volume.options, **volume.options.get("config", {})}
    options.pop("config", None)
    if refused := [key for key, value in options.items() if key not in _OPTIONS and value != _USUAL.get(key)]:
        given = ", ".join(f"{key}: {options[key]}" for key in refused)
        raise InputError(f"{where}: AWS mounts whole EBS volumes, and can't honour {given}. Leave that out.")
    size, iops = options.get("disk_size") or options.get("size"), options.get("iops")
    read_only = options.get("attach_mode") == "read_only"
    if volume.name:
        check_name(volume.name, where)
    elif read_only or not size:
        raise InputError(f"{where}: give the name of a volume, or a size for a writable one.")
    tags.check_labels(options.get("labels", {}))
    return Disk(
        path=volume.path,
        name=volume.name,
        size=whole_number(size, where, 1, LARGEST_GIB) if size else None,
        tier=options.get("disk_tier"),
        iops=whole_number(iops, f"{where}: iops", 1, 256_000) if iops else None,
        read_only=read_only,
        ends_with_cluster=bool(options.get("auto_delete", not volume.name)),
        labels=options.get("labels", {}),
    )


def wire(disks: Sequence[Disk], image: Json, user: str, encrypted: bool) -> Wiring:
    if not disks:
        return Wiring([], [], {})
    taken = {
        re.sub(r"^(/dev/)?(sd|xvd)|[0-9]+$", "", one["DeviceName"]) for one in image.get("BlockDeviceMappings", [])
    }
    letters = [letter for letter in _LETTERS if letter not in taken]
    if len(letters) < len(disks):
        raise InputError("volumes: the image's own disks leave no room for them. Choose another image_id.")
    mappings, calls, named = [], [], {}
    for disk, letter in zip(disks, letters, strict=False):
        if disk.volume_id:
            named[letter] = disk.volume_id
            link, size = _BY_ID + disk.volume_id.replace("-", ""), ""
        else:
            ebs = {"DeleteOnTermination": True, "VolumeSize": disk.size, **disk.kind}
            mappings.append({"DeviceName": f"/dev/sd{letter}", "Ebs": {**ebs, "Encrypted": True} if encrypted else ebs})
            link, size = f"{WATCHDOG_DIR}/disk-{letter}", str((disk.size or 0) * 2**30)
        calls.append(shlex.join(["mount_disk", link, letter, size, disk.path, "ro" if disk.read_only else "rw"]))
    settings = f"user={shlex.quote(user)} named={shlex.quote(' '.join(named.values()).replace('-', ''))}"
    listed = " ".join(f"{letter}={volume_id}" for letter, volume_id in named.items())
    labels = {tags.VOLUMES: f"{tags.UNATTACHED} {listed}"} if named else {}
    return Wiring(mappings, ["\n".join([settings, _MOUNT_EACH, *calls])], labels)
