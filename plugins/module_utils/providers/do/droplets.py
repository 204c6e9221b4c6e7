"""From DigitalOcean's sizes and droplets to offers and machines, and the tags that hold a cluster's record."""

from __future__ import annotations

import textwrap
from dataclasses import replace
from typing import Any

from ...cluster.model import Address, Machine, Spec, State
from ...cluster.record import Record
from ...plan.offer import Offer, Place
from ...task.accelerators import canonical_name
from ...task.model import Accelerator
from ..common.keyed import epoch
from ..common.names import MachineName, PartName

_TAG_KIND = "tag"
_SIZE = "size-"
_CHUNK_LENGTH = 190  # a tag has room for 255 characters
_STATES: dict[str, State] = {"active": "running", "off": "stopped"}


def offers_of(size: dict[str, Any]) -> list[Offer]:
    gpus, accelerator = size.get("gpu_info") or {}, None
    if gpus.get("count"):
        model = gpus["model"].removeprefix("nvidia_").removeprefix("amd_").replace("_", "").replace("ada", "-ada")
        accelerator = Accelerator(canonical_name(model), gpus["count"])
    hardware = (size["slug"], size["vcpus"], size["memory"] / 1024, accelerator)
    regions = size["regions"] if size.get("available", True) else ()
    return [Offer(Place("do", region), *hardware, price=size["price_hourly"]) for region in regions]


def image_for(spec: Spec) -> str | int:
    """A slug always stands for the latest build. The two H100 images serve every NVIDIA model."""
    if image := spec.resources.image_in(spec.place.region):
        return int(image) if image.isdecimal() else image
    gpus = spec.offer.accelerator
    if not gpus:
        return "ubuntu-24-04-x64"
    if gpus.name.startswith("MI"):
        return "gpu-amd-base"
    return "gpu-h100x8-base" if gpus.count > 1 else "gpu-h100x1-base"


def tag(record: Record, text: str) -> str:
    return f"{PartName(record.id.key, _TAG_KIND, record.created_at)}:{text}"


def owner_of(name: str) -> PartName | None:
    owner = PartName.read(name.partition(":")[0])
    return owner if owner and owner.kind == _TAG_KIND else None


def record_tags(record: Record) -> list[str]:
    chunks = textwrap.wrap(record.encode(), _CHUNK_LENGTH)
    return [tag(record, f"r{index:02}:{chunk}") for index, chunk in enumerate(chunks)]


def size_tag(record: Record) -> str:
    """Overrides the record's size. No call swaps tags, and a droplet with two records could not be read."""
    return tag(record, f"{_SIZE}{record.num_nodes}")


def _sizes(tags: list[str]) -> dict[str, int]:
    numbers = {name: name.partition(f":{_SIZE}")[2] for name in tags if owner_of(name)}
    return {name: int(number) for name, number in numbers.items() if number.isdecimal()}


def machine_of(droplet: dict[str, Any]) -> Machine | None:
    name = MachineName.read(droplet["name"])
    if not name or droplet["status"] == "archive":
        return None
    addresses = {network["type"]: network["ip_address"] for network in reversed(droplet["networks"].get("v4") or ())}
    chunks = [each.split(":")[2] for each in sorted(droplet["tags"]) if owner_of(each) and each.count(":") == 2]
    record, sizes = Record.decode("".join(chunks)), _sizes(droplet["tags"])
    state = _STATES.get(droplet["status"], "starting")
    return Machine(
        str(droplet["id"]),
        name.key,
        name.slot,
        "starting" if state == "running" and "public" not in addresses else state,
        Place("do", droplet["region"]["slug"]),
        (Address(addresses.get("private"), addresses.get("public")),),
        replace(record, num_nodes=max(sizes.values())) if record and sizes else record,
        created_at=epoch(droplet["created_at"]),
        expires_at=name.expires_at,
        details={"size_tags": " ".join(sizes)},
    )
