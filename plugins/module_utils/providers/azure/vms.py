"""A virtual machine as Azure is asked for it, and as Azure describes it."""

from __future__ import annotations

import base64
from collections.abc import Mapping

from ...cluster.model import Address, Machine, Spec, State
from ...cluster.record import CLUSTER_LABEL, SLOT_LABEL, Record
from ...plan.offer import Place
from ..common import own_identity
from ..common.boot import cloud_config
from ..common.calls import SoldOutError
from ..common.keyed import epoch
from . import images, inside
from .arm import Json, version_of
from .group import Group
from .sizes import Size

USER = "azureuser"
_DISKS = {"low": "Standard_LRS", "medium": "Premium_LRS", "high": "Premium_LRS", "ultra": "Premium_LRS"}
_POWER: dict[str, State] = {
    "starting": "starting",
    "running": "running",
    "stopping": "stopping",
    "deallocating": "stopping",
    "deallocated": "stopped",
    "stopped": "running",  # shut down from inside: it bills until it is deallocated
}


def collection(group: Group) -> str:
    return f"{group.path}/providers/Microsoft.Compute/virtualMachines"


def path_of(group: Group, slot: int) -> str:
    return f"{collection(group)}/{group.key}-{slot}"


def _disk_type(spec: Spec, able: Mapping[str, str]) -> str:
    tier, has_premium = spec.resources.disk_tier, able.get("PremiumIO") == "True"
    if tier not in _DISKS:
        return "Premium_LRS" if has_premium else "StandardSSD_LRS"
    if tier != "low" and not has_premium:
        raise SoldOutError(f"{spec.offer.instance_type} can't have the premium disk that disk_tier: {tier} asks for.")
    return _DISKS[tier]


def _user_data(group: Group, spec: Spec, slot: int, identity: Json | None) -> str:
    path = path_of(group, slot)
    orders = identity and {
        "metadata": group.arm.options.url("metadata_endpoint") or inside.METADATA,
        "client_id": identity["properties"]["clientId"],
        "url": group.arm.endpoint + path,
        "version": version_of(path),
    }
    text = cloud_config(spec.lifetime, USER, spec.public_key, **own_identity.watchdog_options(inside, orders))
    return base64.b64encode(text.encode()).decode()


def _interface(group: Group, name: str, able: Mapping[str, str], is_default_image: bool) -> Json:
    address = {
        "name": name,
        "sku": {"name": "Standard"},
        "properties": {"deleteOption": "Delete", "publicIPAllocationMethod": "Static"},
    }
    configuration = {"primary": True, "subnet": {"id": group.subnet}, "publicIPAddressConfiguration": address}
    properties = {
        "primary": True,
        "deleteOption": "Delete",
        "enableAcceleratedNetworking": is_default_image and able.get("AcceleratedNetworkingEnabled") == "True",
        "ipConfigurations": [{"name": name, "properties": configuration}],
    }
    return {"name": name, "properties": properties}


def request(group: Group, spec: Spec, slot: int, tags: Mapping[str, str], identity: Json | None, size: Size) -> Json:
    """The disk, the interface and the address are made with the VM, and go with it."""
    name, able, is_spot = f"{spec.key}-{slot}", size.able, spec.offer.use_spot
    key = {"path": f"/home/{USER}/.ssh/authorized_keys", "keyData": spec.public_key.strip()}
    properties = {
        "hardwareProfile": {"vmSize": spec.offer.instance_type},
        "storageProfile": {
            "imageReference": images.chosen(spec, size),
            "osDisk": {
                "createOption": "FromImage",
                "deleteOption": "Delete",
                "diskSizeGB": spec.resources.disk_size,
                "managedDisk": {"storageAccountType": _disk_type(spec, able)},
            },
        },
        "osProfile": {
            "computerName": name,
            "adminUsername": USER,
            "customData": _user_data(group, spec, slot, identity),
            "linuxConfiguration": {"disablePasswordAuthentication": True, "ssh": {"publicKeys": [key]}},
        },
        "networkProfile": {
            "networkApiVersion": "2022-11-01",
            "networkInterfaceConfigurations": [
                _interface(group, name, able, not images.named(spec.offer, spec.resources))
            ],
        },
    }
    if images.driver_of(size.name) and "ConfidentialComputingType" not in able:
        # A subscription may default to Trusted Launch, whose Secure Boot refuses a driver that is not signed.
        properties["securityProfile"] = {"securityType": "Standard"}
    spot = {"priority": "Spot", "evictionPolicy": "Delete", "billingProfile": {"maxPrice": -1}}
    return {
        "location": group.region,
        "tags": {**tags, SLOT_LABEL: str(slot), **own_identity.lifetime_labels(spec.lifetime, not is_spot)},
        "properties": {**properties, **(spot if is_spot else {})},
        **({"identity": {"type": "UserAssigned", "userAssignedIdentities": {identity["id"]: {}}}} if identity else {}),
    }


def without_security_type(body: Json) -> Json:
    return {
        **body,
        "properties": {name: part for name, part in body["properties"].items() if name != "securityProfile"},
    }


def is_ours(group: Group, vm: Json) -> bool:
    tags = vm.get("tags") or {}
    return tags.get(CLUSTER_LABEL) == group.key and vm["name"] == f"{group.key}-{tags.get(SLOT_LABEL)}"


def addresses(group: Group) -> dict[str, Address]:
    """By the VM's id in lower case, as Azure does not keep to one case."""
    network = f"{group.path}/providers/Microsoft.Network"
    public = {
        each["id"].lower(): each["properties"].get("ipAddress")
        for each in group.arm.items("list the addresses", f"{network}/publicIPAddresses")
    }
    found = {}
    for interface in group.arm.items("list the interfaces", f"{network}/networkInterfaces"):
        if vm := interface["properties"].get("virtualMachine"):
            first = interface["properties"]["ipConfigurations"][0]["properties"]
            outer = public.get(first.get("publicIPAddress", {}).get("id", "").lower())
            found[vm["id"].lower()] = Address(first.get("privateIPAddress"), outer)
    return found


def as_machine(group: Group, vm: Json, address: Address) -> Machine:
    properties, tags = vm["properties"], vm["tags"]
    statuses = properties.get("instanceView", {}).get("statuses", [])
    power = next((each["code"].split("/")[1] for each in statuses if each["code"].startswith("PowerState/")), "")
    last_operation: Json = next((each for each in statuses if each["code"].startswith("ProvisioningState/")), {})
    provisioning = properties["provisioningState"]
    # A start that found no capacity leaves "Failed" on a machine whose disk is still wanted, so the power decides.
    state = _POWER.get(power, "failed" if provisioning == "Failed" else "starting")
    if provisioning == "Deleting":
        state = "deleting"
    elif provisioning == "Creating" or (state == "running" and not address.internal_ip):
        state = "starting"
    identities = vm.get("identity", {}).get("userAssignedIdentities") or {}
    return Machine(
        properties["vmId"],
        group.key,
        own_identity.number_in(tags, SLOT_LABEL),
        state,
        Place("azure", group.region),
        (address,),
        Record.from_labels(tags),
        created_at=epoch(properties.get("timeCreated")),
        stopped_at=epoch(last_operation.get("time")) if state == "stopped" else None,
        expires_at=own_identity.number_in(tags, own_identity.EXPIRES),
        reason="shut down, but billed: run stop, then start" if power == "stopped" else last_operation.get("message"),
        details={
            "path": f"{collection(group)}/{vm['name']}",
            "priority": properties.get("priority", "Regular"),
            "client_id": next((each.get("clientId", "") for each in identities.values()), ""),
        },
        labels=tags,
    )
