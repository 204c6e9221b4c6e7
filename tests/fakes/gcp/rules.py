"""What Compute Engine demands of a machine beyond the schema, by its discovery document and docs."""

import re
import time

from tests.fakes.gcp import catalog
from tests.fakes.gcp.errors import GoogleError, invalid, not_found, stale
from tests.fakes.gcp.world import PROJECT, last, moment_of, region_of, resolve


def check_labels(labels):
    if len(labels) > 64:
        raise invalid("At most 64 labels are allowed.")
    for key, value in labels.items():
        if not re.fullmatch(r"[a-z][-_a-z0-9]{0,62}", key) or not re.fullmatch(r"[-_a-z0-9]{0,63}", value):
            raise invalid(f"Label '{key}={value}' violates format constraints.")


def set_labels(world, call):
    resource = world.get(call.target)
    if call.body.get("labelFingerprint") != resource["labelFingerprint"]:
        raise stale()
    check_labels(call.body["labels"])
    resource.update(labels=call.body["labels"], labelFingerprint=world.fingerprint())


def check_account(world, email):
    if f"projects/{PROJECT}/serviceAccounts/{email}" not in world.resources:
        raise invalid(f"The service account '{email}' was not found.")
    if world.unknown_for.get(email):
        world.unknown_for[email] -= 1
        if world.unknown_for[email] % 2:
            raise GoogleError(403, "forbidden", f"The user does not have access to service account '{email}'.")
        raise invalid(f"The resource '{email}' of type 'serviceAccount' was not found.")


def check_subnet(world, interface, zone):
    subnet = world.get(resolve(interface["subnetwork"]))
    if resolve(subnet["network"]) != resolve(interface["network"]) or last(subnet["region"]) != region_of(zone):
        raise invalid("The subnetwork must be in the network, and in the machine's region.")


def check_scheduling(scheduling, gpus, local_ssds):
    model, action = scheduling.get("provisioningModel"), scheduling.get("instanceTerminationAction")
    limits = [name for name in ("terminationTime", "maxRunDuration") if name in scheduling]
    if (gpus or model in ("SPOT", "FLEX_START")) and scheduling.get("onHostMaintenance") != "TERMINATE":
        raise invalid("Instances with guest accelerators, and spot instances, do not support live migration.")
    if model == "RESERVATION_BOUND" and not (action and scheduling.get("onHostMaintenance") == "TERMINATE"):
        raise invalid("A reservation-bound machine needs a termination action, and does not support live migration.")
    if model == "SPOT" and scheduling.get("automaticRestart"):
        raise invalid("Spot instances can't restart automatically.")
    if (
        len(limits) > 1
        or (limits and not action)
        or (action and not limits and model not in ("SPOT", "RESERVATION_BOUND"))
    ):
        raise invalid("A termination action goes with spot, or with exactly one of terminationTime and maxRunDuration.")
    if (
        "terminationTime" in scheduling
        and not 30 <= moment_of(scheduling["terminationTime"]) - time.time() <= 120 * 86400
    ):
        raise invalid("The termination time must be between 30 seconds and 120 days from now.")
    if (
        limits
        and action == "STOP"
        and local_ssds
        and not scheduling.get("onInstanceStopAction", {}).get("discardLocalSsd")
    ):
        raise invalid("A machine with local SSDs that stops by itself must set discardLocalSsd.")
    if model == "FLEX_START" and not 600 <= int(scheduling.get("maxRunDuration", {}).get("seconds", 0)) <= 604800:
        raise invalid("A flex-start machine needs a maxRunDuration of 10 minutes to 7 days.")


def check_machine(world, machine, zone, by_path):
    """An `Instance` names types by their path, and `InstanceProperties` by their bare name."""

    def named(value, collection):
        if (f"/{collection}/" in value) != by_path:
            raise invalid(
                f"Invalid value '{value}': the URL is malformed." if by_path else f"'{value}' must be a name."
            )
        return last(value)

    kind = named(machine.get("machineType", ""), "machineTypes")
    if kind not in catalog.MACHINE_TYPES or not catalog.has(zone, kind):
        raise invalid(f"Machine type with name '{kind}' does not exist in zone '{zone}'.")
    for gpu in machine.get("guestAccelerators", ()):
        name = named(gpu["acceleratorType"], "acceleratorTypes")
        if name not in catalog.ATTACHABLE_GPUS or not catalog.has(zone, name) or not kind.startswith("n1-"):
            raise invalid(f"Accelerator type '{name}' can't be attached to '{kind}' in '{zone}'.")
    for policy in machine.get("resourcePolicies", ()):
        world.get(resolve(f"regions/{region_of(zone)}/resourcePolicies/{named(policy, 'resourcePolicies')}"))
    disks = machine.get("disks", [])
    if "sourceMachineImage" in machine:
        world.get(resolve(machine["sourceMachineImage"]))
    elif not disks or not disks[0].get("boot"):
        raise invalid("The first disk must be the boot disk.")
    for parameters in (disk["initializeParams"] for disk in disks if "source" not in disk):
        _check_disk(world, parameters, named(parameters["diskType"], "diskTypes"), kind)
    networks = [resolve(interface["network"]) for interface in machine["networkInterfaces"]]
    if len(set(networks)) < len(networks):
        raise invalid("Each network interface must be in a network of its own.")
    for interface in machine["networkInterfaces"]:
        check_subnet(world, interface, zone)
    for account in machine.get("serviceAccounts", ()):
        check_account(world, account["email"])
    for name in machine.get("reservationAffinity", {}).get("values", ()):
        is_dense = world.get(resolve(f"zones/{zone}/reservations/{last(name)}")).get("deploymentType") == "DENSE"
        if is_dense != (machine["scheduling"].get("provisioningModel") == "RESERVATION_BOUND"):  # as SkyPilot found
            raise invalid("The provisioning model RESERVATION_BOUND goes with a dense reservation.")
    check_labels(machine.get("labels", {}))
    check_scheduling(machine.get("scheduling", {}), has_gpus(machine), has_local_ssds(machine))


def has_gpus(machine):
    return bool(machine.get("guestAccelerators") or catalog.MACHINE_TYPES[last(machine["machineType"])][2])


def has_built_in_ssds(machine):
    return last(machine["machineType"]).startswith(("a2-ultragpu", "a3-"))


def has_local_ssds(machine):
    return has_built_in_ssds(machine) or any(disk.get("type") == "SCRATCH" for disk in machine.get("disks", ()))


def _check_disk(world, parameters, disk_type, machine_type):
    if disk_type not in catalog.DISK_TYPES or (machine_type.startswith("n4-") and disk_type.startswith("pd-")):
        raise invalid(f"The disk type '{disk_type}' can't be used by the machine type '{machine_type}'.")
    if "provisionedIops" in parameters and disk_type not in ("pd-extreme", "hyperdisk-balanced"):
        raise invalid(f"Provisioned IOPS can't be set for '{disk_type}'.")
    image = parameters.get("sourceImage")
    if image and resolve(image) not in catalog.PUBLIC_IMAGES and resolve(image) not in world.resources:
        raise not_found(image)
    if image in catalog.PUBLIC_IMAGES and ("arm64" in image) != machine_type.startswith("t2a-"):
        raise invalid("The image's architecture does not match the machine type's.")
    check_labels(parameters.get("labels", {}))


def gpu_count(machine):
    built_in = catalog.MACHINE_TYPES.get(last(machine["machineType"]), (0, 0, None))[2]
    return built_in[1] if built_in else sum(gpu["acceleratorCount"] for gpu in machine.get("guestAccelerators", ()))
