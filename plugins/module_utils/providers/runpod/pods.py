"""From an offer to the options of a new pod, and from a listed pod to a machine."""

from __future__ import annotations

import re
import time
from datetime import datetime
from typing import Any

from ...cluster.failures import ProviderError
from ...cluster.model import Address, Machine, Spec, State
from ...cluster.record import Record
from ...plan.offer import Offer, Place
from ..common.keyed import ALONE
from ..common.mapped_ports import SSH_PORT, each_port, port_details
from ..common.names import MachineName
from .queries import Symbol

DEFAULT_IMAGE = "runpod/base:1.0.2-ubuntu2204"
VOLUME_PATH = "/workspace"
_GPU_TYPE = re.compile(r"(\d+)x_(.+)_(SECURE|COMMUNITY)")
_MOMENT = re.compile(r"\w{3} \d\d \d{4} \d\d:\d\d:\d\d GMT[+-]\d{4}")
# RunPod's ids for the price lists' names, where `_gpu_id` can't derive them.
_GPU_IDS = {
    "A100-80GB": "NVIDIA A100 80GB PCIe",
    "A100-80GB-SXM": "NVIDIA A100-SXM4-80GB",
    "H100": "NVIDIA H100 PCIe",
    "H100-SXM": "NVIDIA H100 80GB HBM3",
    "H200-SXM": "NVIDIA H200",
    "MI300X": "AMD Instinct MI300X OAM",
    "RTX4000-Ada-SFF": "NVIDIA RTX 4000 SFF Ada Generation",
    "RTXPRO4500": "NVIDIA RTX PRO 4500 Blackwell",
    "RTXPRO6000": "NVIDIA RTX PRO 6000 Blackwell Server Edition",
    "RTXPRO6000-WK": "NVIDIA RTX PRO 6000 Blackwell Workstation Edition",
    "V100-16GB-FHHL": "Tesla V100-FHHL-16GB",
    "V100-16GB-PCIe": "Tesla V100-PCIE-16GB",
    "V100-16GB-SXM2": "Tesla V100-SXM2-16GB",
    "V100-32GB-SXM2": "Tesla V100-SXM2-32GB",
}


def _gpu_id(name: str) -> str:
    if found := re.fullmatch(r"RTX(\d{4})-Ada", name):
        return f"NVIDIA RTX {found[1]} Ada Generation"
    if found := re.fullmatch(r"RTX(\d{4})(Ti|SUPER)?", name):
        return f"NVIDIA GeForce RTX {found[1]} {found[2] or ''}".strip()
    return _GPU_IDS.get(name) or "NVIDIA " + name.replace("RTX", "RTX ").replace("-", " ")


def hardware(offer: Offer) -> dict[str, Any]:
    """Price lists name a type `2x_A40_SECURE`, or by RunPod's own id of a CPU pod."""
    instance_type = offer.instance_type or ""
    if instance_type.startswith("cpu"):
        return {"instanceId": instance_type, "cloudType": Symbol("ALL"), "templateId": "runpod-ubuntu"}
    found = _GPU_TYPE.fullmatch(instance_type)
    if not found:
        raise ProviderError(f"{instance_type!r} is not a RunPod type like 1x_A40_SECURE or cpu3c-2-4.", "offer")
    return {
        "gpuTypeId": _gpu_id(found[2]),
        "gpuCount": int(found[1]),
        "cloudType": Symbol(found[3]),
        "supportPublicIp": True,
    }


def options(spec: Spec, name: MachineName, command: str, volume_size: int) -> dict[str, Any]:
    wanted, place = spec.resources, spec.place
    # A listing tells none of these.
    variables = {
        "SKYLAUNCH_RECORD": spec.record.encode(),
        "SKYLAUNCH_PLACE": f"{place.region or ''}/{place.zone or ''}",
        "SKYLAUNCH_CREATED": f"{time.time():.3f}",
    }
    pod = {
        **hardware(spec.offer),
        "name": str(name),
        "imageName": wanted.docker_image or DEFAULT_IMAGE,
        "startSsh": True,
        # Price lists put a few data centres in two countries.
        "countryCode": None if place.zone else place.region,
        "containerDiskInGb": wanted.disk_size,
        "volumeMountPath": VOLUME_PATH if volume_size else None,
        "ports": ",".join(f"{port}/tcp" for port in each_port([str(SSH_PORT), *wanted.ports])),
        "dockerArgs": command,
        "env": [{"key": key, "value": value} for key, value in variables.items()],
    }
    if "gpuTypeId" in pod:
        pod |= {
            "minVcpuCount": int(spec.offer.cpus) if wanted.cpus and spec.offer.cpus else None,
            "minMemoryInGb": int(spec.offer.memory) if wanted.memory and spec.offer.memory else None,
            "volumeInGb": volume_size,
        }
    return {"dataCenterId": place.zone, **{field: value for field, value in pod.items() if value is not None}}


def machine_of(pod: dict[str, Any]) -> Machine | None:
    name, status = MachineName.read(pod["name"]), pod["desiredStatus"]
    if not name or status == "TERMINATED":
        return None
    variables = dict(line.partition("=")[::2] for line in pod["env"] or ())
    record = Record.decode(variables.get("SKYLAUNCH_RECORD", ""))
    public = [
        port for port in (pod["runtime"] or {}).get("ports") or () if port["isIpPublic"] and port["type"] == "tcp"
    ]
    outside = {port["privatePort"]: port["publicPort"] for port in public}
    state: State = "running" if SSH_PORT in outside else "starting"
    if status in ("EXITED", "PAUSED", "DEAD"):
        is_outbid = record and record.use_spot and not pod["volumeInGb"]
        state = "failed" if is_outbid else "stopped"
    changed = _MOMENT.search(pod["lastStatusChange"] or "")
    changed_at = datetime.strptime(changed[0], "%b %d %Y %H:%M:%S GMT%z").timestamp() if changed else None
    return Machine(
        pod["id"],
        name.key,
        name.slot,
        state,
        Place("runpod", *(part or None for part in variables.get("SKYLAUNCH_PLACE", "").split("/")[:2])),
        (Address(ALONE, public[0]["ip"] if public else None),),
        record,
        created_at=float(variables.get("SKYLAUNCH_CREATED", 0)) or None,
        started_at=None if state == "stopped" else changed_at,
        stopped_at=changed_at if state == "stopped" else None,
        expires_at=name.expires_at,
        reason=pod["lastStatusChange"] if state == "failed" else None,
        details={**port_details(outside), "gpus": str(pod["gpuCount"] or 0), "volume": str(pod["volumeInGb"] or "")},
    )
