"""Reads `file_mounts` and the three ways to write a volume."""

from __future__ import annotations

import re
from dataclasses import dataclass, field, replace
from typing import Any, cast

from . import values
from .fields import Field
from .keys import HONOURED, Sorter
from .model import BucketMode, BucketMount, FileMount, Volume
from .resources import DISK_TIERS, read_labels

_MODES = ("MOUNT", "COPY", "MOUNT_CACHED")
_STORES = ("s3", "gcs", "azure", "r2", "ibm", "oci", "nebius", "coreweave", "vastdata", "hf")
_SCHEMES = ("s3", "gs", "r2", "cos", "oci", "nebius", "cw", "vastdata", "hf", "http", "https")
# With a query it is a signed link, which any HTTP client can fetch.
_AZURE_CONTAINER = re.compile(r"https://[^./]+\.blob\.core\.windows\.net/[^?]+")
_DISK_PARSERS: dict[str, tuple[Any, ...]] = {
    "disk_size": (values.gibibytes,),
    "disk_tier": (values.choice, DISK_TIERS),
    "storage_type": (values.choice, ("network", "instance")),
    "attach_mode": (values.choice, ("read_write", "read_only")),
    "iops": (values.whole_number, 1),
    "auto_delete": (values.boolean,),
}


def copy_of(destination: str, source: str, where: str) -> FileMount | BucketMount:
    """What `DESTINATION: SOURCE` means."""
    scheme = _scheme(source, where)
    if scheme in (None, "http", "https") and not _AZURE_CONTAINER.fullmatch(source):
        return FileMount(destination, source)
    return BucketMount(destination, "COPY", (source,))


def checked_bucket(bucket: BucketMount, where: str) -> BucketMount:
    """With `mode` and `store` in their usual spelling. One that still holds a variable is left for later."""
    for source in bucket.source:
        _scheme(source, f"{where}.source")
    if "$" not in bucket.mode:
        bucket = replace(bucket, mode=cast(BucketMode, values.choice(bucket.mode, f"{where}.mode", _MODES)))
    if bucket.store and "$" not in bucket.store:
        bucket = replace(bucket, store=values.choice(bucket.store, f"{where}.store", _STORES))
    return bucket


def _scheme(source: str, where: str) -> str | None:
    match = re.match(r"([A-Za-z][A-Za-z0-9]*)://", source)
    return values.choice(match[1], f"{where}: the URL's scheme", _SCHEMES) if match else None


@dataclass
class Mounts:
    """Collects a task's mounts from the keys that can hold them."""

    sorter: Sorter
    files: list[FileMount] = field(default_factory=list)
    buckets: list[BucketMount] = field(default_factory=list)
    volumes: list[Volume] = field(default_factory=list)

    def read_file_mounts(self, section: Field) -> None:
        for destination, entry in _by_path(section):
            if not entry.is_mapping:
                self._add_copy(destination, entry)
                continue
            keys = self.sorter.honoured(entry, "file_mounts.*")
            options = self.sorter.honoured(keys["config"], "file_mounts.*.config") if "config" in keys else {}
            kinds = [kind for kind in ("mount", "mount_cached") if kind in options]
            settings = [self.sorter.honoured(options.pop(kind), f"file_mounts.*.config.{kind}") for kind in kinds]
            given = [one["read_only"] for one in settings if "read_only" in one]
            read_only = [setting for setting in given if setting.parse(values.boolean) is True]
            if "store" in keys and keys["store"].text().lower() == "volume":
                for setting in read_only:
                    setting.fail("it is for a bucket. For a disk, write `attach_mode: read_only` under `config`.")
                self._add_disk_mount(destination, entry, keys, options)
                continue
            for option in options.values():
                option.fail("it describes a disk, not a bucket. Add `store: volume`, or remove it.")
            self._add_bucket(destination, entry, keys, bool(read_only))

    def read_volumes(self, section: Field) -> None:
        for path, entry in _by_path(section):
            if not entry.is_mapping:
                self.volumes.append(Volume(path, None if entry.is_null else entry.text()))
                continue
            keys = self.sorter.honoured(entry, "volumes.*")
            if not (keys.keys() & {"name", "size"} or "host_path" in entry.node.value):
                entry.fail("give the `name` of a volume that exists, or a `size` for one that ends with the cluster.")
            options: dict[str, Any] = {key: keys[key].text() for key in ("sub_path", "type") if key in keys}
            if "size" in keys:
                options["size"] = keys["size"].parse(values.gibibytes)
            if "labels" in keys:
                options["labels"] = read_labels(keys["labels"])
            if "config" in keys:
                options["config"] = {key: member.plain() for key, member in keys["config"].items()}
            self.volumes.append(Volume(path, keys["name"].text() if "name" in keys else None, options))

    def read_disks(self, section: Field) -> None:
        """`resources.volumes`."""
        for entry in section.elements():
            keys = self.sorter.honoured(entry, "resources.volumes")
            if "path" not in keys:
                entry.fail(
                    f"it needs a `path` to be mounted at. Its keys are: {', '.join(HONOURED['resources.volumes'])}."
                )
            self._add_disk(keys["path"].text(), entry, keys, auto_delete=False)

    def _add_copy(self, destination: str, source: Field) -> None:
        if source.is_null or source.is_list or not source.text():
            values.reject(source.plain(), source.where, "a local path, a URL, or a bucket's {name, source, mode}")
        mount = copy_of(destination, source.text(), source.where)
        if isinstance(mount, FileMount):
            self.files.append(mount)
        else:
            self.buckets.append(mount)

    def _add_bucket(self, destination: str, entry: Field, keys: dict[str, Field], read_only: bool) -> None:
        found: dict[str, Any] = {key: keys[key].text() for key in ("name", "store", "mode") if key in keys}
        if "source" in keys:
            found["source"] = tuple(source.text() for source in keys["source"].elements())
        if "persistent" in keys:
            found["persistent"] = keys["persistent"].parse(values.boolean)
        self.buckets.append(checked_bucket(BucketMount(destination, **found, read_only=read_only), entry.where))

    def _add_disk_mount(self, path: str, entry: Field, keys: dict[str, Field], options: dict[str, Field]) -> None:
        if "mode" in keys and keys["mode"].text().upper() != "MOUNT":
            keys["mode"].fail("a volume is always mounted. Remove the key.")
        persistent = "persistent" in keys and keys["persistent"].parse(values.boolean)
        self._add_disk(path, entry, {**keys, **options}, auto_delete=not persistent)
        if "source" in keys:
            self._add_copy(f"{path.rstrip('/')}/data", keys["source"])

    def _add_disk(self, path: str, entry: Field, keys: dict[str, Field], auto_delete: bool) -> None:
        options = {"storage_type": "network", "attach_mode": "read_write", "auto_delete": auto_delete}
        options.update({key: keys[key].parse(*parser) for key, parser in _DISK_PARSERS.items() if key in keys})
        if "name" not in keys and options["storage_type"] == "network":
            entry.fail("a network disk needs a `name`. Add one, or set `storage_type: instance` for a local SSD.")
        self.volumes.append(Volume(path, keys["name"].text() if "name" in keys else None, options))


def _by_path(section: Field) -> list[tuple[str, Field]]:
    entries = list(section.items())
    for path, entry in entries:
        if not path.strip() or "\0" in path or "://" in path:
            entry.fail("the key must be a path on the nodes. Write `DESTINATION: SOURCE`.")
    return entries
