"""An instance as IBM Cloud is asked for it, and as it is described.

An instance takes no tags at creation. Its name says whose it is, and its boot volume's tags hold the record.
"""

from __future__ import annotations

import re
from collections.abc import Mapping

from ...cluster.model import Address, Machine, Spec, State
from ...cluster.record import Record
from ...errors import InputError
from ...plan.offer import Place
from ..common import own_identity
from ..common.boot import cloud_config
from ..common.calls import SoldOutError
from ..common.keyed import epoch
from ..common.names import MachineName
from . import inside
from .api import VERSION, Api, Json

USER = "ubuntu"
SMALLEST_DISK, LARGEST_DISK = 100, 250  # GB: a stock image's size, and a general-purpose boot volume's limit
_LONGEST_VALUE = 100  # a tag has 128 characters, with its name
_UBUNTU = "ibm-ubuntu-24-04-"
_STATES: dict[str, State] = {
    "running": "running",
    "stopping": "stopping",
    "stopped": "stopped",
    "deleting": "deleting",
    "failed": "failed",
}


def zone_of(spec: Spec) -> str:
    return spec.place.zone or f"{spec.place.region}-1"


def chosen_image(spec: Spec) -> str | None:
    image = spec.resources.image_in(spec.place.region)
    if image and not re.fullmatch(r"[-0-9a-z_]{1,64}", image):
        raise InputError(f"resources.image_id: {image!r} is no IBM Cloud image. `ibmcloud is images` lists their ids.")
    return image


def default_image(api: Api, region: str) -> str:
    ubuntus = [
        image
        for image in api.items(region, "images", {"visibility": "public", "status": "available"})
        if image["name"].startswith(_UBUNTU) and "-minimal-amd64-" in image["name"]
    ]
    if not ubuntus:
        raise SoldOutError(f"IBM Cloud has no Ubuntu 24.04 in {region}. Set resources.image_id.", "region")
    return max(ubuntus, key=lambda image: image["created_at"])["id"]


def with_record(tags: list[str], record: Record) -> list[str]:
    """A boot volume's tags, with `record` in place of the one that they hold."""
    ours = [f"{name}:{value}" for name, value in record.labels(_LONGEST_VALUE).items()]
    return [tag for tag in tags if not tag.startswith("skylaunch-")] + ours


def request(api: Api, spec: Spec, slot: int, image: str, interface: str, address: str, profile: str | None) -> Json:
    orders = {
        "metadata": api.options.url("metadata_endpoint") or inside.METADATA,
        "url": api.endpoint(str(spec.place.region)),
        "version": VERSION,
        "address": address,
        "delete": spec.lifetime.delete or spec.offer.use_spot,
    }
    watchdog = own_identity.watchdog_options(inside, orders if profile else None)
    size = min(max(spec.resources.disk_size, SMALLEST_DISK), LARGEST_DISK)
    tags = with_record([], spec.record)
    body = {
        "name": str(MachineName(spec.key, slot, spec.lifetime.expires_at)),
        "profile": {"name": spec.offer.instance_type},
        "zone": {"name": zone_of(spec)},
        "image": {"id": image},
        "primary_network_attachment": {"virtual_network_interface": {"id": interface}},
        "boot_volume_attachment": {
            "delete_volume_on_instance_delete": True,
            "volume": {"capacity": size, "profile": {"name": "general-purpose"}, "user_tags": tags},
        },
        "user_data": cloud_config(spec.lifetime, USER, spec.public_key, **watchdog),
        **api.in_resource_group,
    }
    if profile:
        body["metadata_service"] = {"enabled": True}
        body["default_trusted_profile"] = {"target": {"id": profile}, "auto_link": True}
    if spec.offer.use_spot:
        body["availability"] = {"class": "spot"}
        body["availability_policy"] = {"preemption": "delete"}
    return body


def as_machine(
    instance: Json,
    name: MachineName,
    region: str,
    addresses: Mapping[str, Json],
    volumes: Mapping[str, Json],
    never_ran: bool,
) -> Machine:
    """`addresses` holds the floating IPs by their names, and `volumes` is by id."""
    volume = volumes.get(instance["boot_volume_attachment"].get("volume", {}).get("id"), {})
    address = addresses.get(str(MachineName(name.key, name.slot)), {})
    state = _STATES.get(instance["status"], "starting")
    if state == "failed" and instance["startable"] and instance["lifecycle_state"] == "stable" and not never_ran:
        state = "stopped"  # a start that failed: its disk is still wanted
    return Machine(
        instance["id"],
        name.key,
        name.slot,
        "deleting" if instance["lifecycle_state"] == "deleting" else state,
        Place("ibm", region, instance["zone"]["name"]),
        (Address(instance["primary_network_interface"]["primary_ip"]["address"], address.get("address")),),
        Record.from_labels(dict(tag.partition(":")[::2] for tag in volume.get("user_tags", ()))),
        created_at=epoch(instance["created_at"]),
        expires_at=name.expires_at,
        reason="; ".join(f"{each['code']}: {each['message']}" for each in instance["status_reasons"]) or None,
        details={
            "address": address.get("id", ""),
            "volume": volume.get("id", ""),
            "class": instance["availability"]["class"],
            "has_identity": "yes" if instance["metadata_service"]["enabled"] else "",
        },
    )
