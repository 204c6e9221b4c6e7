"""An instance as OCI is asked for it, and as OCI describes it."""

from __future__ import annotations

import base64
import gzip
import math
import re

from ...cluster.model import Address, Machine, Spec, State
from ...cluster.record import SLOT_LABEL, Record
from ...errors import InputError
from ...plan.offer import Offer, Place
from ..common import own_identity
from ..common.boot import cloud_config
from ..common.calls import SoldOutError
from ..common.keyed import epoch
from . import identity, inside
from .api import Api, Json
from .network import key_of

USER = "ubuntu"
SMALLEST_DISK, LARGEST_DISK = 50, 32768
LONGEST_TAG = 256
_UNITS_PER_GB = {"low": 10, "medium": 30, "high": 100, "ultra": 120, "best": 100}
# Oracle's images refuse all but SSH, even between nodes. The security group is the firewall.
_OPEN_HOST_FIREWALL = "iptables -C INPUT -j ACCEPT 2>/dev/null || iptables -I INPUT -j ACCEPT"
_STATES: dict[str, State] = {
    "RUNNING": "running",
    "MOVING": "running",
    "CREATING_IMAGE": "running",
    "STOPPING": "stopping",
    "STOPPED": "stopped",
    "TERMINATING": "deleting",
}


def shape_of(offer: Offer) -> Json:
    """Price lists name a flexible shape with its vCPUs and memory, as in `VM.Standard.E4.Flex$_8_32`."""
    found = re.fullmatch(r"([\w.-]+)(?:\$_([0-9]+)_([0-9]+))?", offer.instance_type or "")
    if not found:
        raise InputError("resources.instance_type: OCI needs a shape, such as VM.Standard.E4.Flex$_8_32.")
    shape, cpus, memory = found[1], found[2] or offer.cpus, found[3] or offer.memory
    if not shape.endswith(".Flex"):
        return {"shape": shape}
    if not cpus or not memory:
        raise InputError(f"resources.instance_type: {shape} needs its vCPUs and memory, as in {shape}$_8_32.")
    ocpus = math.ceil(float(cpus) / (1 if ".A1." in shape else 2))
    return {"shape": shape, "shapeConfig": {"ocpus": ocpus, "memoryInGBs": float(memory)}}


def chosen_image(spec: Spec) -> str | None:
    image = spec.resources.own_image_in(spec.place.region)
    if not image:
        return None
    if not image.startswith("ocid1.image."):
        raise InputError(f"resources.image_id: {image!r} is no OCI image. Give its OCID, ocid1.image...")
    return image


def _default_image(api: Api, region: str, shape: str) -> str:
    query = {"operatingSystem": "Canonical Ubuntu", "operatingSystemVersion": "24.04", "shape": shape}
    query |= {"compartmentId": api.compartment(region), "sortBy": "TIMECREATED", "sortOrder": "DESC"}
    for image in api.items("list the images", region, "/images", lifecycleState="AVAILABLE", **query):
        if not image.get("compartmentId"):  # Oracle's own, not a copy that someone changed
            return image["id"]
    raise SoldOutError(f"OCI has no Ubuntu 24.04 for {shape} in {region}. Set resources.image_id.")


def _domain(api: Api, region: str, zone: str | None) -> str:
    """Price lists leave out the prefix that each tenancy has."""
    query = {"compartmentId": api.login.tenancy}
    for domain in api.call("list the zones", region, "GET", "/availabilityDomains", query=query, service="identity"):
        if not zone or zone.lower() in (domain["name"].lower(), _zone_of(domain["name"]).lower()):
            return domain["name"]
    raise SoldOutError(f"OCI has no availability domain {zone} in {region}.", "zone")


def _zone_of(domain: str) -> str:
    return domain.rpartition(":")[2]


def request(api: Api, spec: Spec, subnet: Json, group: str, has_identity: bool) -> Json:
    """What all instances of a cluster have in common."""
    region, shape = str(spec.place.region), shape_of(spec.offer)
    orders = api.for_instances(region) if has_identity or api.options.flag("instance_principal") else None
    watchdog = own_identity.watchdog_options(inside, orders)
    watchdog["commands"] = [*watchdog.get("commands", ()), _OPEN_HOST_FIREWALL]
    # All metadata together may have 32,000 bytes.
    user_data = gzip.compress(cloud_config(spec.lifetime, USER, spec.public_key, **watchdog).encode())
    preemptible = {"preemptionAction": {"type": "TERMINATE", "preserveBootVolume": False}}
    return {
        **shape,
        "compartmentId": api.compartment(region),
        "availabilityDomain": _domain(api, region, spec.place.zone),
        "sourceDetails": {
            "sourceType": "image",
            "imageId": chosen_image(spec) or _default_image(api, region, shape["shape"]),
            "bootVolumeSizeInGBs": max(spec.resources.disk_size, SMALLEST_DISK),
            "bootVolumeVpusPerGB": _UNITS_PER_GB[spec.resources.disk_tier or "low"],
        },
        "createVnicDetails": {
            "subnetId": subnet["id"],
            "nsgIds": [group],
            "assignPublicIp": not subnet.get("prohibitPublicIpOnVnic"),
        },
        "instanceOptions": {"areLegacyImdsEndpointsDisabled": True},
        "metadata": {"user_data": base64.b64encode(user_data).decode(), "ssh_authorized_keys": spec.public_key.strip()},
        "freeformTags": {
            **spec.record.labels(LONGEST_TAG),
            **own_identity.lifetime_labels(spec.lifetime, not spec.offer.use_spot),
        },
        **({"definedTags": identity.defined_tags(spec.key)} if has_identity else {}),
        **({"preemptibleInstanceConfig": preemptible} if spec.offer.use_spot else {}),
    }


def for_slot(common: Json, key: str, slot: int) -> Json:
    return {**common, "displayName": f"{key}-{slot}", "freeformTags": {**common["freeformTags"], SLOT_LABEL: str(slot)}}


def address_of(api: Api, region: str, instance: Json) -> Address | None:
    query = {"compartmentId": instance["compartmentId"], "instanceId": instance["id"]}
    for attachment in api.items("list the interfaces", region, "/vnicAttachments", **query):
        if attachment["lifecycleState"] == "ATTACHED":
            vnic = api.call("read an interface", region, "GET", f"/vnics/{attachment['vnicId']}", ignore=(404,))
            if vnic and vnic.get("isPrimary"):
                return Address(vnic.get("privateIp"), vnic.get("publicIp"))
    return None


def as_machine(instance: Json, region: str, address: Address | None, asked_zone: str | None) -> Machine:
    tags, zone = instance["freeformTags"], _zone_of(instance["availabilityDomain"])
    state = _STATES.get(instance["lifecycleState"], "starting")
    return Machine(
        instance["id"],
        str(key_of(instance)),
        own_identity.number_in(tags, SLOT_LABEL),
        "starting" if state == "running" and not address else state,
        # OCI and price lists differ in the case of some zones.
        Place("oci", region, asked_zone if asked_zone and asked_zone.lower() == zone.lower() else zone),
        (address or Address(),),
        Record.from_labels(tags),
        created_at=epoch(instance["timeCreated"]),
        expires_at=own_identity.number_in(tags, own_identity.EXPIRES),
        details={
            "shape": instance.get("shape", ""),
            "preemptible": "yes" if instance.get("preemptibleInstanceConfig") else "",
            "has_identity": "yes" if identity.is_member(instance) else "",
        },
    )
