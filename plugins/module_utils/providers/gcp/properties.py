"""What a cluster's VMs look like, in Compute Engine's terms."""

from __future__ import annotations

import copy
import math
import time
from collections.abc import Mapping

from ...cluster.model import Lifetime, Spec
from . import disks, hardware, images, marks, startup
from .api import Api
from .credentials import SCOPE
from .failures import Json
from .placing import BOUND
from .settings import Settings, checked_labels
from .site import Site, tags_of, wants_gpu_direct

# `terminationTime` must lie 30 s to 120 days ahead. Outside of that, the watchdog alone keeps the exact time.
_SOONEST_END, _LATEST_END = 90, 120 * 86_400
_RESERVATION_BOUND = "RESERVATION_BOUND"
_RESERVATION_KEY = "compute.googleapis.com/reservation-name"


def labels_of(spec: Spec, settings: Settings) -> dict[str, str]:
    labels = {**settings.labels, **checked_labels(spec.resources.labels, "resources.labels"), **spec.record.labels()}
    if spec.manages_clusters:
        labels[marks.MANAGER_LABEL] = "true"
    return with_expiry(labels, spec.lifetime)


def with_expiry(labels: Mapping[str, str], lifetime: Lifetime) -> dict[str, str]:
    kept = {name: value for name, value in labels.items() if name != marks.EXPIRES_LABEL}
    return kept if lifetime.expires_at is None else {**kept, marks.EXPIRES_LABEL: str(math.ceil(lifetime.expires_at))}


def self_deletion(api: Api, zone: str) -> startup.Ending:
    return startup.Ending("DELETE", f"{api.root('compute')}compute/v1/projects/{api.project}/zones/{zone}/instances/")


def with_lifetime(scheduling: Json, lifetime: Lifetime, local_ssds: bool) -> Json:
    """`maxRunDuration` would begin again at every start, so the end is a point in time."""
    ours = ("terminationTime", "instanceTerminationAction", "onInstanceStopAction")
    result = {name: value for name, value in scheduling.items() if name not in ours}
    is_bound = result.get("provisioningModel") == _RESERVATION_BOUND  # GCP ends it with its reservation
    if not is_bound and lifetime.expires_at is not None and lifetime.expires_at < time.time() + _LATEST_END:
        result["terminationTime"] = marks.timestamp(max(math.ceil(lifetime.expires_at), time.time() + _SOONEST_END))
        if local_ssds and not lifetime.delete:
            result["onInstanceStopAction"] = {"discardLocalSsd": True}
    if is_bound or "terminationTime" in result or result.get("provisioningModel") == "SPOT":
        result["instanceTerminationAction"] = "DELETE" if lifetime.delete else "STOP"
    return result


def boot_disk(machine_type: str, image: str, size: int, tier: str | None, labels: Mapping[str, str]) -> Json:
    kind = hardware.disk_type(machine_type, tier, boot=True)
    parameters = {"sourceImage": image, "diskSizeGb": str(size), "diskType": kind, "labels": dict(labels)}
    return {"boot": True, "autoDelete": True, "type": "PERSISTENT", "initializeParams": parameters}


def for_cluster(api: Api, settings: Settings, spec: Spec, site: Site, zone: str) -> Json:
    """`InstanceProperties`, as a bulk insert or a template takes them."""
    machine_type, queued = spec.offer.instance_type or "", settings.queue is not None
    gpus = hardware.has_gpus(machine_type, spec.offer.accelerator)
    labels = labels_of(spec, settings)
    image = images.chosen(spec, marks.region_of(zone))
    volumes, mounts = disks.for_vm(api, disks.read(spec), spec, zone)
    boot = boot_disk(machine_type, image, spec.resources.disk_size, spec.resources.disk_tier, labels)

    items = startup.metadata(
        site.user, spec.public_key, site.os_login, mounts, images.driver_script(spec, marks.region_of(zone))
    )
    if settings.user_data:
        items["user-data"] = settings.user_data
    ending = self_deletion(api, zone) if queued or spec.lifetime.delete else None

    scheduling: Json = {"provisioningModel": "SPOT", "automaticRestart": False} if spec.offer.use_spot else {}
    if spec.offer.details.get(BOUND):
        scheduling["provisioningModel"] = _RESERVATION_BOUND
    if gpus or scheduling or site.placement:
        scheduling["onHostMaintenance"] = "TERMINATE"
    local_ssds = hardware.has_built_in_ssds(machine_type) or any(disk["type"] == "SCRATCH" for disk in volumes)

    properties: Json = {
        "machineType": machine_type,
        "labels": labels,
        "tags": {"items": tags_of(spec.key)},
        "disks": [boot, *volumes],
        "networkInterfaces": _interfaces(spec, settings, site),
        "serviceAccounts": [{"email": site.service_account, "scopes": [SCOPE]}],
        "metadata": startup.as_compute(startup.armed(items, spec.lifetime, ending)),
        "scheduling": with_lifetime(scheduling, spec.lifetime, local_ssds),
    }
    if images.is_machine_image(image):
        del properties["disks"]  # the image brings its own
    if gpu := hardware.attached_gpu(machine_type, spec.offer.accelerator):
        properties["guestAccelerators"] = [{"acceleratorType": gpu[0], "acceleratorCount": gpu[1]}]
    if site.placement:
        properties["resourcePolicies"] = [site.placement]
    if reservation := spec.offer.details.get("reservation"):
        affinity = {"consumeReservationType": "SPECIFIC_RESERVATION", "key": _RESERVATION_KEY, "values": [reservation]}
        properties["reservationAffinity"] = affinity
    return properties


def as_instance(properties: Json, name: str, zone: str) -> Json:
    """The same for a single insert, which wants paths where the others want names."""
    body: Json = {**copy.deepcopy(properties), "name": name}
    body["machineType"] = f"zones/{zone}/machineTypes/{body['machineType']}"
    for parameters in (disk["initializeParams"] for disk in body.get("disks", ()) if "initializeParams" in disk):
        parameters["diskType"] = f"zones/{zone}/diskTypes/{parameters['diskType']}"
    for gpu in body.get("guestAccelerators", ()):
        gpu["acceleratorType"] = f"zones/{zone}/acceleratorTypes/{gpu['acceleratorType']}"
    if policies := body.get("resourcePolicies"):
        body["resourcePolicies"] = [f"regions/{marks.region_of(zone)}/resourcePolicies/{name}" for name in policies]
    return body


def _interfaces(spec: Spec, settings: Settings, site: Site) -> list[Json]:
    best = spec.resources.network_tier == "best"
    card = {"nicType": "GVNIC"} if settings.gvnic or best or wants_gpu_direct(spec, settings) else {}
    interfaces: list[Json] = [{"network": s.network, "subnetwork": s.subnetwork, **card} for s in site.subnets]
    if settings.external_ips:
        tier = {"networkTier": "PREMIUM"} if best else {}
        interfaces[0]["accessConfigs"] = [{"name": "external", "type": "ONE_TO_ONE_NAT", **tier}]
    return interfaces
