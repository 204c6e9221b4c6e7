"""Gives an instance its named volumes. EC2 attaches a volume only to an instance that exists and runs.

So the create call lists them in a tag, as unattached. Such an instance has no slot yet, and whichever launch comes next
finishes it.
"""

from __future__ import annotations

import contextlib
import re
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

from ...cluster.failures import BadRequestError, ProviderError
from ...cluster.model import Machine, Spec
from ...cluster.volumes import USED_LABEL, StoredVolume
from ...errors import SkyError
from ...task.volume_file import WantedVolume
from ...waiting import wait_for
from . import disks, errors, instances, tags
from .api import Api, Json, filters
from .disks import Disk
from .volumes import Volumes

_TOO_EARLY = ("IncorrectState", "IncorrectInstanceState", "InvalidInstanceID.NotFound", "InvalidVolume.NotFound")
_SECONDS = 600


@contextlib.contextmanager
def prepared(api: Api, spec: Spec) -> Iterator[list[Disk]]:
    """The task's disks, each named one free and with its id.

    One that was made here goes again if the block fails: blank as it is, it would tie failover to this zone.
    """
    store, made = Volumes(api), list[StoredVolume]()
    try:
        yield [_with_id(api, store, spec, disk, made) for disk in disks.read(spec.volumes, spec.record.num_nodes)]
    except SkyError:
        for volume in made:
            try:
                store.delete(volume)
            except SkyError as error:
                api.context.say(f"The new volume {volume.name} is left, and bills until storage_delete. {error}")
        raise


def _with_id(api: Api, store: Volumes, spec: Spec, disk: Disk, made: list[StoredVolume]) -> Disk:
    if not disk.name:
        return disk
    where, named = f"The volume at {disk.path}", store.named(WantedVolume(disk.name))
    here = [volume for volume in named if volume.place == spec.place]
    if len(here) > 1:
        raise BadRequestError(f"{where}: {' and '.join(one.id for one in here)} are both {disk.name}. Delete one.")
    if here:
        _await_free(api, store, spec, here[0], where)
        return replace(disk, volume_id=here[0].id)
    if named:  # failover goes on to the volume's zone, and never puts a blank one in its place
        raise ProviderError(f"{where}: {disk.name} is in {named[0].place}. Launch there.")
    if not disk.size or disk.read_only:
        raise BadRequestError(f"{where}: AWS has no volume {disk.name}. Make it with volumes_apply, or give its size.")
    if disk.ends_with_cluster:
        return disk
    volume, is_new = store.make(
        disk.name, spec.place, spec.record.id.owner, disk.labels, {"Size": disk.size, **disk.kind}
    )
    if is_new:
        made.append(volume)
    return replace(disk, volume_id=volume.id)


def _await_free(api: Api, store: Volumes, spec: Spec, volume: StoredVolume, where: str) -> None:
    """An instance that is being deleted, as after a preemption, lets go of it soon."""

    def is_free() -> bool:
        users = [user for one in store.afresh(volume) for user in one.users]
        wanted = filters(instance_id=users)
        groups = api.items("ec2:DescribeInstances", spec.place.region, "Reservations", Filters=wanted) if users else ()
        alive = [instance for group in groups for instance in group["Instances"] if instances.is_alive(instance)]
        if others := [one["InstanceId"] for one in alive if tags.key_of(one) != spec.key]:
            raise BadRequestError(
                f"{where}: {volume.name} is in use by {others[0]}, and takes one instance, stopped or not. "
                "storage shows its cluster. Run down on that one first."
            )
        return len(alive) == len(users)

    if volume.users:
        wait_for(is_free, f"the volume {volume.name} to be let go", _SECONDS, api.context.say)


def _listed_in(labels: Mapping[str, str]) -> dict[str, str]:
    """The volumes' ids, by the letter of their device."""
    return dict(re.findall(r"([a-z])=(vol-[0-9a-f]+)", labels.get(tags.VOLUMES, "")))


def attach(api: Api, spec: Spec, candidates: Sequence[Json]) -> None:
    """For each of these instances that waits for its volumes."""
    region = spec.place.region
    for instance in filter(instances.is_alive, candidates):
        labels, instance_id = tags.read(instance), instance["InstanceId"]
        if not tags.awaits_volumes(labels):
            continue
        for letter, volume_id in _listed_in(labels).items():
            what = f"{volume_id} to be attached to {instance_id}"
            attempt = partial(_attach, api, region, volume_id, instance_id, f"/dev/sd{letter}")
            wait_for(attempt, what, _SECONDS, api.context.say, 2.0)
        _note_use(api, region, labels)
        done = {tags.VOLUMES: labels[tags.VOLUMES].removeprefix(tags.UNATTACHED).strip()}
        api.call("ec2:CreateTags", region, Resources=[instance_id], Tags=tags.listed(done))


def _attach(api: Api, region: str | None, volume_id: str, instance_id: str, device: str) -> bool:
    """One step towards it. Returns whether it is attached."""
    listed = api.call("ec2:DescribeVolumes", region, Filters=filters(volume_id=volume_id))["Volumes"]
    if not listed:
        raise BadRequestError(f"The volume {volume_id} has been deleted. Make it again with volumes_apply.")
    states = {one.get("InstanceId"): one["State"] for one in listed[0].get("Attachments", [])}
    if instance_id in states and states[instance_id] != "detached":
        return bool(states[instance_id] == "attached")
    if "attached" in states.values():
        raise BadRequestError(f"The volume {volume_id} has just been attached to another instance, and takes only one.")
    try:
        api.call("ec2:AttachVolume", region, VolumeId=volume_id, InstanceId=instance_id, Device=device)
    except ProviderError as error:
        # After a lost reply it is in use by this very instance, which the next look shows.
        if errors.code_of(error) not in (*_TOO_EARLY, "VolumeInUse"):
            raise
        described = api.call("ec2:DescribeInstances", region, Filters=filters(instance_id=instance_id))["Reservations"]
        if any(not instances.is_alive(one) for group in described for one in group["Instances"]):
            raise ProviderError(f"{instance_id} ended before its volume could be attached.") from error
    return False


def note_last_use(api: Api, machines: Sequence[Machine]) -> None:
    """EC2 keeps no time of a volume's last use. A head that ends its own cluster may not write one."""
    for machine in machines:
        with contextlib.suppress(ProviderError):
            _note_use(api, machine.place.region, machine.labels)


def _note_use(api: Api, region: str | None, labels: Mapping[str, str]) -> None:
    if ids := list(_listed_in(labels).values()):
        api.call("ec2:CreateTags", region, Resources=ids, Tags=tags.listed({USED_LABEL: str(int(time.time()))}))
