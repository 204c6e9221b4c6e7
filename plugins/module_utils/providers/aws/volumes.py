"""Named volumes on AWS: EBS volumes, found by their tags. Their ids are their only names at AWS."""

from __future__ import annotations

import re
import uuid
from collections.abc import Mapping, Sequence

from ...cluster.volumes import VOLUME_LABEL, StoredVolume, VolumeStore, own_labels, used_at
from ...errors import InputError
from ...plan.offer import Place
from ...task import values
from ...task.model import Volume
from ...task.volume_file import WantedVolume
from ...waiting import wait_for
from ..common import zonal_volumes
from . import disks, tags
from .api import Api, Json, exact

_TYPES = ("gp3", "gp2", "io1", "io2", "st1", "sc1")
_NUMBERS = {"iops": "Iops", "throughput": "Throughput"}
_GONE = ("InvalidVolume.NotFound",)
_SECONDS = 300


class Volumes(VolumeStore):
    config_keys = ("disk_type", *_NUMBERS)

    def __init__(self, api: Api) -> None:
        self._api = api

    def ours(self) -> list[StoredVolume]:
        return self._api.in_regions(lambda region: self._listed(region, None), self._api.regions())

    def named(self, wanted: WantedVolume) -> list[StoredVolume]:
        return self._api.in_regions(lambda region: self._listed(region, wanted.name), self._api.regions())

    def check(self, wanted: WantedVolume) -> None:
        disks.check_name(wanted.name, wanted.locate("name"))
        zonal_volumes.check_size(wanted)
        tags.check_labels({**self._api.settings.labels, **wanted.labels})
        _kind(wanted)

    def place_for(self, wanted: WantedVolume) -> Place:
        place = zonal_volumes.zone_for(wanted, Place("aws", "us-east-1", "us-east-1a"), _region_of)
        if place.region not in self._api.regions():
            raise InputError(
                f"{wanted.locate('infra')}: this AWS account can't use {place.region}. "
                f"Choose from {', '.join(self._api.regions())}, and give the zone's name rather than its id."
            )
        return place

    def create(self, wanted: WantedVolume, place: Place, owner: str) -> None:
        self.make(wanted.name, place, owner, wanted.labels, {"Size": wanted.size, **_kind(wanted)})

    def make(
        self, name: str, place: Place, owner: str, labels: Mapping[str, str], kind: Json
    ) -> tuple[StoredVolume, bool]:
        """The volume of that name, and whether it is the one that this call made."""
        api, region = self._api, place.region or ""
        marks = {"Name": name, **api.settings.labels, **labels, **own_labels(name, owner), VOLUME_LABEL: name}
        disk: Json = {**kind, "Encrypted": True} if api.settings.disk_encrypted else kind
        made = api.call(
            "ec2:CreateVolume",
            region,
            AvailabilityZone=place.zone,
            ClientToken=uuid.uuid4().hex,
            TagSpecifications=[tags.at_creation("volume", marks)],
            **disk,
        )["VolumeId"]

        def listed_with_ours() -> list[Json] | None:
            listed = self._described(region, name)
            return listed if any(one["VolumeId"] == made and one["State"] != "creating" for one in listed) else None

        listed = wait_for(listed_with_ours, f"the volume {name} to be made", _SECONDS, api.context.say)
        oldest, *twins = sorted((_stored(one, region) for one in listed), key=lambda one: (one.created_at, one.id))
        for twin in twins:  # a racing controller was first
            if twin.id == made:
                self.delete(twin)
        return oldest, oldest.id == made

    def grow(self, volume: StoredVolume, size: int) -> None:
        self._api.call("ec2:ModifyVolume", volume.place.region, VolumeId=volume.id, Size=size)
        wait_for(
            lambda: any(one.size >= size for one in self.afresh(volume)),
            f"the volume {volume.name} to grow",
            _SECONDS,
            self._api.context.say,
        )

    def put_labels(self, volume: StoredVolume, labels: Mapping[str, str]) -> None:
        self._api.call("ec2:CreateTags", volume.place.region, Resources=[volume.id], Tags=tags.listed(labels))

    def delete(self, volume: StoredVolume) -> None:
        self._api.call("ec2:DeleteVolume", volume.place.region, _GONE, VolumeId=volume.id)
        wait_for(lambda: not self.afresh(volume), f"the volume {volume.name} to go", _SECONDS, self._api.context.say)

    def why_not_for(self, volumes: Sequence[Volume], num_nodes: int) -> str | None:
        try:
            disks.read(volumes, num_nodes)
        except InputError as error:
            return str(error)
        return None

    def afresh(self, volume: StoredVolume) -> list[StoredVolume]:
        """Empty once it has gone."""
        return [one for one in self._listed(volume.place.region or "", volume.name) if one.id == volume.id]

    def _listed(self, region: str, name: str | None) -> list[StoredVolume]:
        return [_stored(one, region) for one in self._described(region, name)]

    def _described(self, region: str, name: str | None) -> list[Json]:
        wanted = exact(f"tag:{VOLUME_LABEL}", name) if name else exact("tag-key", VOLUME_LABEL)
        listed = self._api.items("ec2:DescribeVolumes", region, "Volumes", Filters=[wanted], MaxResults=500)
        return [one for one in listed if one["State"] not in ("deleting", "deleted")]  # the bill has ended by then


def _region_of(zone: str) -> str:
    """A Local Zone, such as us-west-2-lax-1a, goes on after the region's number."""
    found = re.match(r"[a-z-]+-[0-9]+", zone)
    return found[0] if found else zone


def _kind(wanted: WantedVolume) -> Json:
    kind = values.choice(wanted.config.get("disk_type", _TYPES[0]), wanted.locate("config.disk_type"), _TYPES)
    return {"VolumeType": kind, **zonal_volumes.numbers(wanted, _NUMBERS)}


def _stored(volume: Json, region: str) -> StoredVolume:
    labels = tags.read(volume)
    config = {"disk_type": volume["VolumeType"], **{key: volume.get(field) for key, field in _NUMBERS.items()}}
    return StoredVolume(
        name=labels.get(VOLUME_LABEL, ""),
        id=volume["VolumeId"],
        places=(Place("aws", region, volume["AvailabilityZone"]),),
        size=volume["Size"],
        labels=labels,
        config={key: str(value) for key, value in config.items() if value},
        users=tuple(
            one.get("InstanceId") or "an AWS service"
            for one in volume.get("Attachments", [])
            if one["State"] != "detached"
        ),
        created_at=volume["CreateTime"].timestamp(),
        last_used_at=used_at(labels),
    )
