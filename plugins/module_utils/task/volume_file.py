"""Reads a volume file, as SkyPilot's `volumes apply` takes it. docs/storage.md lists its keys."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from ..errors import InputError
from . import documents, text, values
from .fields import Field
from .infra import Infra, parse_infra, place, provider_name
from .resources import read_labels

TYPES = {"aws-ebs": "aws", "gcp-disk": "gcp", "k8s-pvc": "kubernetes"}
_UNSUPPORTED_TYPES = {
    "k8s-hostpath": "Use k8s-pvc, or mount the folder through config.kubernetes.pod_config.",
    "runpod-network-volume": "On RunPod, use a bucket or config.runpod.volume_size.",
}
_KEYS = ("name", "type", "infra", "size", "labels", "use_existing", "config")
_PLACE_KEYS = ("cloud", "region", "zone")  # SkyPilot writes them beside `infra`
_BARE_NAME = re.compile(r"[\w-]+")


@dataclass(frozen=True)
class WantedVolume:
    name: str = ""
    infra: Infra = field(default_factory=Infra)
    size: int | None = None  # GiB
    labels: Mapping[str, str] = field(default_factory=dict)
    use_existing: bool = False
    config: Mapping[str, str] = field(default_factory=dict)  # the provider's own keys
    origin: str = "sky_volume"
    wheres: Mapping[str, str] = field(default_factory=dict, compare=False, repr=False)

    def locate(self, key: str) -> str:
        """The start of a message about a dotted key."""
        return self.wheres.get(key, f"{self.origin}: {key}")


def read(given: object, overrides: Mapping[str, tuple[Any, str]] | None = None) -> WantedVolume:
    """`given` is a file's path, its text, a mapping, a bare name or None. An override is a value and its origin."""
    document = _document(given)
    keys = _keys_of(document)
    is_only_a_name = keys.keys() <= {"name"}
    for key, (value, origin) in (overrides or {}).items():
        if not values.is_unset(value):
            keys[key] = documents.from_data(value, origin)
    if "name" not in keys:
        raise InputError(f"{document.origin}: the volume has no name. Give its `name`.")
    config = {key: one for key, one in keys["config"].items() if not one.is_null} if "config" in keys else {}
    fields = {**keys, **{f"config.{key}": one for key, one in config.items()}}
    # With no file to add it to, a message about a missing key names the variable that would give it.
    lacking = {key: origin for key, (_value, origin) in (overrides or {}).items() if is_only_a_name}
    wanted = WantedVolume(
        name=values.without_password(keys["name"].text().strip(), keys["name"].where),
        infra=_infra(keys),
        size=keys["size"].parse(values.gibibytes) if "size" in keys else None,
        labels=read_labels(keys["labels"]) if "labels" in keys else {},
        use_existing="use_existing" in keys and keys["use_existing"].parse(values.boolean),
        config={key: one.text() for key, one in config.items()},
        origin=document.origin,
        wheres=lacking | {key: one.where for key, one in fields.items()},
    )
    if not wanted.name:
        keys["name"].fail("it is empty. Give the volume a name.")
    return replace(wanted, infra=_with_type(wanted.infra, keys["type"])) if "type" in keys else wanted


def _document(given: object) -> Field:
    if not isinstance(given, str):
        return documents.from_data({} if given is None else given, "sky_volume")
    path = os.path.expanduser(given.strip())
    if not os.path.isfile(path):
        if _BARE_NAME.fullmatch(path):
            return documents.from_data({"name": path}, "sky_volume")
        if "\n" in path or path.startswith("{") or ": " in path:
            return documents.from_variable(given, "sky_volume")
    found = documents.from_text(text.read(path, path), path)
    if len(found) != 1:
        raise InputError(f"{path} holds {len(found)} YAML documents. A volume file describes one volume.")
    return found[0]


def _keys_of(document: Field) -> dict[str, Field]:
    for key, member in document.items():
        if key not in (*_KEYS, *_PLACE_KEYS):
            advice = values.did_you_mean(key, _KEYS) or f" The keys of a volume file are: {', '.join(_KEYS)}."
            if key != key.strip():
                advice = " It has a no-break space at one end. Indent with plain spaces."
            member.fail(f"unknown key.{advice}")
    return {key: member for key, member in document.items() if not member.is_null}


def _infra(keys: Mapping[str, Field]) -> Infra:
    if "infra" in keys:
        return keys["infra"].parse(parse_infra)
    provider = keys["cloud"].parse(provider_name) if "cloud" in keys else None
    return place(provider, *(keys[key].text() if key in keys else None for key in _PLACE_KEYS[1:]))


def _with_type(infra: Infra, given: Field) -> Infra:
    if advice := _UNSUPPORTED_TYPES.get(given.text().strip().lower()):
        given.fail(f"{given.text()} is not supported. {advice}")
    kind = given.parse(values.choice, TYPES)
    if infra.provider not in (None, TYPES[kind]):
        given.fail(f"{kind} is a volume on {TYPES[kind]}, and the place is on {infra.provider}. Change one of them.")
    return infra._replace(provider=TYPES[kind])
