"""A managed instance group on its own, as the module gcp_mig describes it."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from ...cluster.provider import Context
from ...errors import InputError
from ...task.model import Accelerator
from ..common.options import whole_number
from . import auth_kinds, hardware, images, marks, properties, settings, startup
from .api import Api
from .credentials import SCOPE
from .failures import Json
from .mig import Group, Snapshot, Wanted

_LONGEST_NAME = 54  # leaves room for what is added to name the machines and the requests
_ZONE = re.compile(r"[a-z]+(-[a-z]+)+[0-9]+-[a-z0-9]+")
_GPUS = re.compile(r"([A-Za-z][-A-Za-z0-9]*)(?::([1-9][0-9]?))?")


def run(context: Context, options: Mapping[str, Any], check_mode: bool) -> Json:
    """The module's result. `warnings` holds what the user should be told."""
    name, zone = options["name"], options["zone"]
    if not settings.NAME.fullmatch(name) or len(name) > _LONGEST_NAME:
        raise InputError(f"name: {name!r} can't name a group. Use up to {_LONGEST_NAME} of a-z, 0-9 and inner hyphens.")
    if not _ZONE.fullmatch(zone):
        raise InputError(f"zone: {zone!r} is not a zone. Give one such as us-central1-a.")
    api = Api(auth_kinds.signed_in(context, options))
    group = Group(api, zone, name)
    wanted = _wanted(api, options) if options["state"] == "present" else None
    before = group.look()
    if wanted:
        changed = group.ensure_present(wanted, options["wait"], check_mode, may_shrink=True)
        warnings = ["A managed instance group uses no reservation, so that option is ignored."]
        warnings = warnings if options.get("reservation") else []
        if not options.get("image") and images.needs_closed_module(_accelerator(options.get("accelerators"))):
            warnings.append("image: this GPU needs NVIDIA's closed kernel module. Give an image that has it.")
    else:
        changed, warnings = group.ensure_absent(check_mode)
    after = before if check_mode else group.look()
    promise = {"state": "present", "size": wanted.size, "machine_type": options["machine_type"]} if wanted else None
    return {
        "changed": changed,
        "warnings": warnings,
        "diff": {"before": _summary(before), "after": promise or _summary(Snapshot())},
        "template": group.template_name if after.template else None,
        "machines": [_machine(instance) for instance in group.oldest_first(after.machines)],
        "queued": [{"name": request["name"], "size": request.get("resizeBy", 0)} for request in after.queued],
    }


def _summary(seen: Snapshot) -> Json:
    if seen.template is None:
        return {"state": "absent"}
    return {"state": "present", "size": seen.promised, "machine_type": seen.template["properties"].get("machineType")}


def _machine(instance: Json) -> Json:
    interface = instance["networkInterfaces"][0]
    return {
        "name": instance["name"],
        "status": instance["status"],
        "internal_ip": interface.get("networkIP"),
        "external_ip": (interface.get("accessConfigs") or [{}])[0].get("natIP"),
    }


def _wanted(api: Api, options: Mapping[str, Any]) -> Wanted:
    for required in ("machine_type", "run_duration"):
        if options.get(required) is None:
            raise InputError(f"{required}: state=present needs it. Add it.")
    if options["spot"]:
        raise InputError("spot: queued machines can't be spot machines. Leave it out.")
    size = whole_number(options["size"], "size", 0, 1000)
    duration = whole_number(options["run_duration"], "run_duration", settings.SHORTEST_RUN, settings.LONGEST_RUN)
    timeout = whole_number(options["provision_timeout"], "provision_timeout", 1, settings.LONGEST_WAIT)
    return Wanted(_properties(api, options), size, duration, timeout)


def _properties(api: Api, options: Mapping[str, Any]) -> Json:
    machine_type, accelerator = options["machine_type"], _accelerator(options.get("accelerators"))
    labels = settings.checked_labels(options["labels"], "labels")
    image = options.get("image") or images.default(machine_type, hardware.has_gpus(machine_type, accelerator))
    project, network = options["network"].rpartition("/")[::2]
    home = f"projects/{project or api.project}"
    subnet = options.get("subnet") or network
    interface: Json = {
        "network": f"{home}/global/networks/{network}",
        "subnetwork": f"{home}/regions/{marks.region_of(options['zone'])}/subnetworks/{subnet}",
    }
    if options["external_ip"]:
        interface["accessConfigs"] = [{"name": "external", "type": "ONE_TO_ONE_NAT"}]
    shape: Json = {
        "machineType": machine_type,
        "labels": labels,
        "tags": {"items": sorted(options["network_tags"])},
        "disks": [properties.boot_disk(machine_type, image, options["disk_size"], options["disk_tier"], labels)],
        "networkInterfaces": [interface],
        "metadata": startup.as_compute({key: str(value) for key, value in sorted(options["metadata"].items())}),
    }
    if options.get("service_account"):
        shape["serviceAccounts"] = [{"email": options["service_account"], "scopes": [SCOPE]}]
    if gpu := hardware.attached_gpu(machine_type, accelerator):
        shape["guestAccelerators"] = [{"acceleratorType": gpu[0], "acceleratorCount": gpu[1]}]
    return shape


def _accelerator(text: str | None) -> Accelerator | None:
    if not text:
        return None
    if not (found := _GPUS.fullmatch(text)):
        raise InputError(f"accelerators: {text!r} is not valid. Write NAME or NAME:COUNT, such as T4:2.")
    return Accelerator(found[1], int(found[2] or 1))
