"""From a spec to the request for a new pod, and from a listed pod to a machine."""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from ...cluster.model import Address, Machine, Spec, State
from ...cluster.record import Record
from ...plan.offer import Place
from ...task.model import Resources
from ..common.keyed import ALONE, epoch
from ..common.mapped_ports import SSH_PORT, each_port, port_details
from ..common.names import MachineName
from .about import VOLUME_PATH
from .hardware import Cpus, Gpus, hardware_of

DEFAULT_IMAGE = "runpod/base:1.0.2-ubuntu2204"


def why_no_pod(spec: Spec) -> str | None:
    """What RunPod would refuse in every data centre, with the cure."""
    hardware, disk = hardware_of(spec.offer), spec.resources.disk_size
    if spec.offer.use_spot:
        return "resources.use_spot: RunPod no longer rents spot pods. Leave it out, or use another provider."
    if isinstance(hardware, Cpus) and hardware.largest_disk < disk != Resources().disk_size:
        return (
            f"resources.disk_size: on RunPod {spec.offer.instance_type} has at most {hardware.largest_disk} GB of "
            f"disk, not {disk}. Ask for less, or for cpus: {-(-disk // hardware.disk_per_cpu)}+."
        )
    return None


def request_for(
    spec: Spec, name: MachineName, command: str, volume_size: int, data_centres: Sequence[str]
) -> dict[str, Any]:
    wanted, place, hardware = spec.resources, spec.place, hardware_of(spec.offer)
    pod: dict[str, Any] = {
        "name": str(name),
        "image": wanted.docker_image or DEFAULT_IMAGE,
        "args": command,
        "startSsh": True,
        "dataCenterIds": list(data_centres),
        "disk": wanted.disk_size,
        "ports": [f"{port}/tcp" for port in each_port([str(SSH_PORT), *wanted.ports])],
    }
    record = spec.record
    if isinstance(hardware, Cpus):
        pod["cpu"] = {"id": hardware.flavor, "vcpuCount": hardware.count}
        pod["disk"] = min(wanted.disk_size, hardware.largest_disk)
        record = replace(record, disk_size=pod["disk"])
    else:
        pod |= {"gpu": _gpu_request(spec, hardware), "cloud": hardware.cloud}
        if volume_size:
            pod["mounts"] = {"persistent": {"size": volume_size, "path": VOLUME_PATH}}
    pod["env"] = {
        "SKYLAUNCH_RECORD": record.encode(),
        "SKYLAUNCH_PLACE": f"{place.region or ''}/{place.zone or ''}",
        "SKYLAUNCH_CREATED": f"{time.time():.3f}",
    }
    return pod


def _gpu_request(spec: Spec, gpus: Gpus) -> dict[str, Any]:
    """Hosts differ, so where the task asks for CPUs or memory, each GPU must come with its share of the offer's."""
    request: dict[str, Any] = {"id": gpus.id, "count": gpus.count}
    if spec.resources.cpus and spec.offer.cpus:
        request["minVcpuCountPerGpu"] = max(1, int(spec.offer.cpus // gpus.count))
    if spec.resources.memory and spec.offer.memory:
        request["minRamPerGpu"] = max(1, int(spec.offer.memory // gpus.count))
    return request


def machine_of(pod: dict[str, Any]) -> Machine | None:
    name, status = MachineName.read(pod["name"]), pod["status"]
    if not name or status == "TERMINATED":
        return None
    variables = pod.get("env") or {}
    record = Record.decode(variables.get("SKYLAUNCH_RECORD", ""))
    volume = ((pod.get("mounts") or {}).get("persistent") or {}).get("size")
    address, outside = _public_ports(pod)
    state: State = "running" if status == "RUNNING" and SSH_PORT in outside else "starting"
    if status == "EXITED":
        state = "failed" if record and record.use_spot and not volume else "stopped"
    elif status == "ERROR":
        # RunPod can start it again, and a failed machine would be deleted with what its volume holds.
        state = "stopped" if volume and pod.get("startedAt") else "failed"
    return Machine(
        pod["id"],
        name.key,
        name.slot,
        state,
        Place("runpod", *(part or None for part in variables.get("SKYLAUNCH_PLACE", "").split("/")[:2])),
        (Address(ALONE, address),),
        record,
        created_at=float(variables.get("SKYLAUNCH_CREATED", 0)) or epoch(pod.get("createdAt")),
        started_at=None if state == "stopped" else epoch(pod.get("startedAt")),
        expires_at=name.expires_at,
        reason=f"RunPod lists it as {status}" if state == "failed" or status == "ERROR" else None,
        details={**port_details(outside), "volume": str(volume or "")},
    )


def _public_ports(pod: dict[str, Any]) -> tuple[str | None, dict[int, int]]:
    """The pod's address, and the outer port of each inner one. RunPod's SSH proxy carries no files, so is no use."""
    ports = (pod.get("runtime") or {}).get("ports") or ()
    public = [port for port in ports if port.get("type") == "tcp" and port.get("ip") and port.get("public")]
    outside = {port["private"]: port["public"] for port in public}
    if direct := (pod.get("ssh") or {}).get("direct"):
        return direct["host"], {**outside, SSH_PORT: direct["port"]}
    return public[0]["ip"] if public else None, outside
