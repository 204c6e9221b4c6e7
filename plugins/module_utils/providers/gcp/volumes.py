"""Named volumes on GCP: persistent disks."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress

from ...cluster.volumes import VOLUME_LABEL, StoredVolume, VolumeStore, own_labels
from ...errors import InputError
from ...plan.offer import Place
from ...task import values
from ...task.volume_file import WantedVolume
from ...waiting import wait_for
from ..common import zonal_volumes
from . import marks
from .api import Api, until_current
from .failures import ExistsError, Json, NotFoundError
from .settings import NAME, checked_labels

_USUAL_TYPE = "pd-balanced"
_NUMBERS = {"iops": "provisionedIops", "throughput": "provisionedThroughput"}
_LISTED_SECONDS = 120


class Volumes(VolumeStore):
    config_keys = ("disk_type", *_NUMBERS)

    def __init__(self, api: Api, labels: Mapping[str, str]) -> None:
        """`labels` are those of the settings."""
        self._api, self._labels = api, labels

    def ours(self) -> list[StoredVolume]:
        listed = map(_stored, self._api.everywhere("disks", filter=f"labels.{VOLUME_LABEL}:*"))
        return [volume for volume in listed if volume.is_ours]

    def named(self, wanted: WantedVolume) -> list[StoredVolume]:
        if not NAME.fullmatch(wanted.name):  # it goes into a filter
            return []
        return [_stored(disk) for disk in self._api.everywhere("disks", filter=f'name = "{wanted.name}"')]

    def check(self, wanted: WantedVolume) -> None:
        if not NAME.fullmatch(wanted.name):
            raise InputError(
                f"{wanted.locate('name')}: {wanted.name!r} can't name a disk. "
                "Use up to 63 lower-case letters, digits and hyphens, and start with a letter."
            )
        if not NAME.fullmatch(wanted.config.get("disk_type", _USUAL_TYPE)):
            values.reject(wanted.config["disk_type"], wanted.locate("config.disk_type"), "a type such as pd-ssd")
        zonal_volumes.check_size(wanted)
        checked_labels(wanted.labels, wanted.locate("labels"))
        _numbers(wanted)

    def place_for(self, wanted: WantedVolume) -> Place:
        return zonal_volumes.zone_for(wanted, marks.place_of("us-central1-a"), marks.region_of)

    def create(self, wanted: WantedVolume, place: Place, owner: str) -> None:
        body = {
            "name": wanted.name,
            "sizeGb": str(wanted.size),
            "type": f"zones/{place.zone}/diskTypes/{wanted.config.get('disk_type', _USUAL_TYPE)}",
            "labels": {**self._labels, **wanted.labels, **own_labels(wanted.name, owner)},
            **_numbers(wanted),
        }
        with suppress(ExistsError):
            self._api.change("compute.disks.insert", f"the volume {wanted.name} to be made", zone=place.zone, body=body)
        wait_for(lambda: self.named(wanted), f"GCP to list the volume {wanted.name}", _LISTED_SECONDS, self._api.say)

    def grow(self, volume: StoredVolume, size: int) -> None:
        what = f"the volume {volume.name} to grow"
        self._api.change("compute.disks.resize", what, **_which(volume), body={"sizeGb": str(size)})

    def put_labels(self, volume: StoredVolume, labels: Mapping[str, str]) -> None:
        def write() -> None:
            disk = self._api.call("compute.disks.get", **_which(volume))
            body = {"labels": {**disk.get("labels", {}), **labels}, "labelFingerprint": disk["labelFingerprint"]}
            where = {"zone": volume.place.zone, "resource": volume.name}
            self._api.change("compute.disks.setLabels", f"the labels of the volume {volume.name}", **where, body=body)

        until_current(write)

    def delete(self, volume: StoredVolume) -> None:
        with suppress(NotFoundError):
            self._api.change("compute.disks.delete", f"the volume {volume.name} to be deleted", **_which(volume))


def _which(volume: StoredVolume) -> Json:
    return {"zone": volume.place.zone, "disk": volume.name}


def _numbers(wanted: WantedVolume) -> Json:
    return {field: str(number) for field, number in zonal_volumes.numbers(wanted, _NUMBERS).items()}


def _stored(disk: Json) -> StoredVolume:
    times = filter(None, (marks.seconds(disk.get(key)) for key in ("lastAttachTimestamp", "lastDetachTimestamp")))
    config = {"disk_type": marks.last(disk.get("type", "")), **{key: disk.get(name) for key, name in _NUMBERS.items()}}
    return StoredVolume(
        name=disk["name"],
        id=f"{marks.last(disk.get('zone') or disk['region'])}/{disk['name']}",
        places=tuple(marks.place_of(marks.last(zone)) for zone in disk.get("replicaZones") or [disk["zone"]]),
        size=int(disk.get("sizeGb", 0)),
        labels=disk.get("labels", {}) if "zone" in disk else {},  # we make no regional disks
        config={key: str(value) for key, value in config.items() if value},
        users=tuple(map(marks.last, disk.get("users", ()))),
        created_at=marks.seconds(disk.get("creationTimestamp")),
        last_used_at=max(times, default=None),
    )
