"""Expands `$NAME` and `${NAME}` from `envs` in the workdir, the mounts, the volumes and the service."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import asdict, fields, is_dataclass, replace
from typing import Any

from ..errors import InputError
from .environment import NAME
from .limits import MOST_BYTES
from .model import BucketMount, FileMount, Task
from .mounts import checked_bucket, copy_of
from .service_model import Service

_VARIABLE = re.compile(rf"\$\{{({NAME})\}}|\$({NAME})")


def expand(task: Task) -> Task:
    """A name with no value in `envs` stays as it is. A value is never expanded in its turn."""
    # A source such as `$DATA` shows only now whether it is a path or a bucket.
    copies = [
        copy_of(_fill(mount.destination, task), _fill(mount.source, task), _place(task, mount))
        for mount in task.file_mounts
    ]
    buckets = [checked_bucket(_fill(bucket, task), _place(task, bucket)) for bucket in task.buckets]
    return replace(
        task,
        workdir=_fill(task.workdir, task),
        file_mounts=tuple(mount for mount in copies if isinstance(mount, FileMount)),
        buckets=(*buckets, *(mount for mount in copies if isinstance(mount, BucketMount))),
        volumes=_fill(task.volumes, task),
        service=task.service and _filled_service(task.service, task),
    )


def _filled_service(service: Service, task: Task) -> Service:
    """The readiness probe is shown nowhere, so it may use secrets."""
    known = {**task.envs, **{name: value for name, value in task.secrets.items() if value is not None}}
    if sum(len(known.get(name) or "") for name in _names(asdict(service))) > MOST_BYTES:
        raise InputError(f"{task.locate('service')}: with its variables expanded, it is over 1 MiB. Shorten them.")
    with_secrets = replace(task, envs=known)
    # As data, so that a value with a quote in it stays one text.
    data = service.probe.post_data and json.dumps(_fill(json.loads(service.probe.post_data), with_secrets))
    probe = replace(_fill(service.probe, with_secrets), post_data=data)
    return replace(service, probe=probe, tls=_fill(service.tls, task))


def check_expandable(task: Task) -> None:
    """Refuses a task whose expansion would leave a gap, or be too large."""
    places = [(task.locate("workdir"), task.workdir), (task.locate("volumes"), task.volumes)]
    mounts: list[FileMount | BucketMount] = [*task.file_mounts, *task.buckets]
    added = 0
    for where, value in [*places, *((_place(task, mount), mount) for mount in mounts)]:
        for name in _names(value):
            added += len(task.envs.get(name) or "")
            if added > MOST_BYTES:
                raise InputError(f"{where}: with ${name} expanded, the paths are larger than 1 MiB. Shorten its value.")
            if name in task.secrets and name not in task.envs:
                raise InputError(f"{where}: ${name} is a secret, and paths are shown in logs. Move it to `envs`.")
    # Published files leave names for their reader to fill in, so a blank one is no error until launch.
    for volume in task.volumes:
        if not _fill(volume.name, task) and not volume.options:
            raise InputError(f"{task.locate(f'volumes.{volume.path}')}: the volume's name is blank. Fill it in.")
    for bucket in task.buckets:
        if not _fill(bucket.name, task) and not any(_fill(bucket.source, task)):
            raise InputError(f"{_place(task, bucket)}: a bucket needs a `name`, a `source`, or both. Fill one in.")
        for name in _names((bucket.mode, bucket.store)):
            if name not in task.envs:
                raise InputError(f"{_place(task, bucket)}: ${name} is not set. Add it to `envs` or `sky_envs`.")


def _place(task: Task, mount: FileMount | BucketMount) -> str:
    return task.locate(f"file_mounts.{mount.destination}")


def _fill(value: Any, task: Task) -> Any:
    def lookup(match: re.Match[str]) -> str:
        found = task.envs.get(match[1] or match[2])
        return match[0] if found is None else found

    if isinstance(value, str):
        return _VARIABLE.sub(lookup, value)
    if isinstance(value, Mapping):
        return {_fill(key, task): _fill(member, task) for key, member in value.items()}
    if isinstance(value, tuple | list):
        return type(value)(_fill(member, task) for member in value)
    if is_dataclass(value) and not isinstance(value, type):
        return replace(value, **{each.name: _fill(getattr(value, each.name), task) for each in fields(value)})
    return value


def _names(value: object) -> Iterator[str]:
    return (match[1] or match[2] for match in _VARIABLE.finditer(repr(value)))
