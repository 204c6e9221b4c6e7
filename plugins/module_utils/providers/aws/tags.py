"""The tags by which any controller knows a cluster's resources. A stored format, versioned with the record's."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Mapping
from itertools import groupby

from ...cluster.identity import KEY_PATTERN
from ...cluster.model import Leftover, Lifetime, Spec
from ...cluster.record import CLUSTER_LABEL, Record
from ...errors import InputError
from ...plan.offer import Place
from .api import Json, exact
from .settings import Settings

SLOTS = "skylaunch-slots"  # of the whole create call; an instance's launch index picks its own
USER = "skylaunch-user"
EXPIRES = "skylaunch-expires"
ENDS_BY = "skylaunch-ends-by"  # mirrors the shutdown behaviour, which listings leave out
ADDRESS = "skylaunch-address"  # "wanted" until an instance with several interfaces has its Elastic IP
VOLUMES = "skylaunch-volumes"  # `f=vol-1 g=vol-2`: an instance's named volumes, after UNATTACHED until it has them
UNATTACHED = "wanted"
LONGEST_VALUE = 256
_LONGEST_NAME = 128
_MOST_USER_LABELS = 35  # of EC2's 50


def read(resource: Json) -> dict[str, str]:
    return {tag["Key"]: tag.get("Value", "") for tag in resource.get("Tags", [])}


def listed(tags: Mapping[str, str]) -> list[Json]:
    return [{"Key": name, "Value": value} for name, value in tags.items()]


def of_cluster(spec: Spec, settings: Settings) -> dict[str, str]:
    return {"Name": spec.key, **settings.labels, **spec.resources.labels, **spec.record.labels(LONGEST_VALUE)}


def of_lifetime(lifetime: Lifetime, can_stop: bool) -> dict[str, str]:
    return {
        EXPIRES: "never" if lifetime.expires_at is None else str(math.ceil(lifetime.expires_at)),
        ENDS_BY: "stop" if can_stop and not lifetime.delete else "terminate",
    }


def awaits_volumes(labels: Mapping[str, str]) -> bool:
    return labels.get(VOLUMES, "").startswith(UNATTACHED)


def at_creation(kind: str, tags: Mapping[str, str]) -> Json:
    return {"ResourceType": kind, "Tags": listed(tags)}


def owned_by(key: str | None) -> list[Json]:
    """The filters for one cluster's resources, or for those of all clusters."""
    return [exact(f"tag:{CLUSTER_LABEL}", key) if key else exact("tag-key", CLUSTER_LABEL)]


def key_of(resource: Json) -> str | None:
    key = read(resource).get(CLUSTER_LABEL, "")
    return key if KEY_PATTERN.fullmatch(key) else None


def as_leftovers(resources: Iterable[Json], kind: str, name_field: str, region: str) -> list[Leftover]:
    found = []
    for resource in resources:
        if key := key_of(resource):
            record = Record.from_labels(read(resource))
            found.append(
                Leftover(key, kind, resource[name_field], Place("aws", region), record.created_at if record else None)
            )
    return found


def check_labels(labels: Mapping[str, str]) -> None:
    if len(labels) > _MOST_USER_LABELS:
        raise InputError(f"labels: AWS has room for {_MOST_USER_LABELS} labels, not {len(labels)}. Remove some.")
    for name, value in labels.items():
        if name.lower().startswith(("aws:", "skylaunch-")):
            raise InputError(f"labels.{name}: names that start with aws: or skylaunch- are reserved. Rename it.")
        if not 0 < len(name) <= _LONGEST_NAME or len(value) > LONGEST_VALUE:
            raise InputError(
                f"labels.{name}: AWS allows 1 to {_LONGEST_NAME} characters in a name and {LONGEST_VALUE} in a value."
            )


def write_slots(slots: Iterable[int]) -> str:
    """`0-3 7` for 0, 1, 2, 3 and 7."""
    runs = [[slot for index, slot in run] for gap, run in groupby(enumerate(sorted(slots)), lambda at: at[1] - at[0])]
    return " ".join(str(run[0]) if len(run) == 1 else f"{run[0]}-{run[-1]}" for run in runs)


def read_slots(text: str) -> list[int]:
    runs = re.findall(r"([0-9]{1,5})(?:-([0-9]{1,5}))?", text)
    return [slot for first, last in runs for slot in range(int(first), int(last or first) + 1)]
