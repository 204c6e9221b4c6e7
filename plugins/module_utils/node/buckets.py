"""Copies or mounts one of a task's buckets on a node."""

from __future__ import annotations

import os
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Mapping

from ..errors import SkyError
from ..waiting import Say
from . import bucket_mounts, bucket_overwrites, places, stores
from .keepsakes import Keepsakes
from .layout import Layout
from .rclone import MARK_FILE, DeniedError, NoBucketError, Rclone
from .stages import digest_of
from .stores import Access

_FILE_VARIABLES = {"s3": "AWS_SHARED_CREDENTIALS_FILE", "gcs": "GOOGLE_APPLICATION_CREDENTIALS"}


@dataclass(frozen=True)
class Bucket:
    destination: str
    where: str  # in the task file
    mode: str
    access: Access
    may_create: bool = False
    into_folder: bool = False  # a single object keeps its name
    for_root: bool = False  # root must be able to enter a mount
    read_only: bool = False

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Bucket:
        return cls(**{**stored, "access": Access.from_json(stored["access"])})

    @property
    def mount_digest(self) -> str | None:
        """It covers the credentials, so that a launch with new ones mounts again."""
        inputs = [self.destination, self.mode, self.for_root, asdict(self.access), *["read only"] * self.read_only]
        return None if self.mode == "COPY" else digest_of(inputs)


def _with_mounted_files(layout: Layout, access: Access) -> Access:
    """Credentials that the task brings as a file mount are where its jobs find them."""
    store = access.location.store
    if store not in _FILE_VARIABLES:
        return access
    variable = _FILE_VARIABLES[store]
    if variable not in access.given and stores.has_credentials(store, access.given):
        return access
    file = places.find(layout, access.given.get(variable) or f"~/{stores.CREDENTIAL_FILES[store]}")
    return Access(access.location, {**access.given, variable: str(file)}, access.defaults) if file.is_file() else access


def connect(layout: Layout, access: Access, may_create: bool = False) -> Rclone:
    access = _with_mounted_files(layout, access)
    try:
        return Rclone.admitted(access, os.environ)
    except NoBucketError:
        if not may_create:
            raise
    except DeniedError as error:
        raise SkyError(
            f"{error} To give the nodes access, list {stores.cure(access.location.store)} under `secrets`."
        ) from None
    rclone = Rclone(access, os.environ)
    rclone.create()
    return rclone


def ensure(layout: Layout, bucket: Bucket, say: Say, check_mode: bool, keepsakes: Keepsakes) -> bool:
    digest = bucket.mount_digest
    if digest and (check_mode or bucket_mounts.is_current(layout, digest)):
        return not bucket_mounts.is_current(layout, digest)
    try:
        rclone = connect(layout, bucket.access, bucket.may_create and not check_mode)
        if digest is None:
            return _copy(layout, bucket, rclone, check_mode, keepsakes)
        path = Path(os.path.realpath(places.folder(layout, bucket.destination, keepsakes)))
        bucket_mounts.start(layout, rclone, path, bucket.mode, digest, bucket.for_root, say, bucket.read_only)
        _remember(layout, bucket)
    except SkyError as error:
        if not (check_mode and bucket.may_create and isinstance(error, NoBucketError)):
            raise SkyError(f"{bucket.where}: {error}") from None
    return True


def _remember(layout: Layout, bucket: Bucket) -> None:
    """For `mount_again`, unless that would put a key on the disk."""
    access = bucket.access
    if stores.address(access.location.store, access.given) == access.given:
        for mount in bucket_mounts.known(layout):
            if mount.record.get("digest") == bucket.mount_digest and mount.is_in_place:
                mount.note(bucket=asdict(bucket))


def mount_again(layout: Layout, say: Say) -> None:
    """After a reboot. A mount that stays away keeps jobs from starting: see volumes.py."""
    for mount in list(bucket_mounts.known(layout)):
        if "bucket" in mount.record and not mount.record.get("replaced"):
            bucket = Bucket.from_json(mount.record["bucket"])
            try:
                if bucket.mount_digest == mount.record["digest"]:  # or the folder has served another mount since
                    ensure(layout, bucket, say, False, Keepsakes(layout))
            except SkyError as error:
                say(str(error))


def _copy(layout: Layout, bucket: Bucket, rclone: Rclone, check_mode: bool, keepsakes: Keepsakes) -> bool:
    # The listing has the time of upload. The time that an uploader noted would cost a request for each object.
    options = ["--use-server-modtime", *["--dry-run"] * check_mode]
    source = rclone.location.for_rclone()
    is_file = not bucket.into_folder and rclone.is_object()
    verb = "copyto" if is_file else "copy"
    options += [f"--exclude=/{MARK_FILE}"] * (not rclone.location.path)
    if check_mode:
        return rclone.copy(verb, source, str(places.find(layout, bucket.destination)), *options)
    place = places.file(layout, bucket.destination) if is_file else places.folder(layout, bucket.destination, keepsakes)
    with bucket_overwrites.guarded(layout, rclone, place, keepsakes):
        return rclone.copy(verb, source, str(place), *options)
