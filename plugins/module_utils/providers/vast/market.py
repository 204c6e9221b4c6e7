"""From a task to a search, from Vast's offers to ours, and from a listed instance to a machine."""

from __future__ import annotations

import re
from collections.abc import Collection
from typing import Any

from ...cluster.model import Address, Machine, Spec, State
from ...cluster.record import Record
from ...plan.offer import Offer, Place
from ...task.model import Accelerator, Resources
from ..common.keyed import ALONE
from ..common.mapped_ports import SSH_PORT, each_port, port_details
from ..common.names import MachineName
from ..common.options import Options
from .gpu_names import accelerator_name, is_amd, spellings

# Each setting: its field in a search, its default and its highest value. The defaults are what dstack rents with.
_FLOORS = {
    "min_cuda_version": ("cuda_max_good", 12.8, 100),
    "min_reliability": ("reliability", 0.9, 1),
    "min_download_mbps": ("inet_down", 128, 1_000_000),
}
_PASCAL = 600  # CUDA 12's libraries need this compute capability
_NEVER_RUNS = ("exited", "offline", "unknown")


def floors(options: Options) -> dict[str, float]:
    """By their fields. A setting of 0 lifts one."""
    found = {}
    for name, (field, default, highest) in _FLOORS.items():
        given = options.given.get(name)
        text = str(default if given is None or given == "" else given)
        if not re.fullmatch(r"[0-9]{1,9}(\.[0-9]{1,9})?", text) or float(text) > highest:
            raise options.refusal(name, f"a number from 0 to {highest}, such as {default}")
        found[field] = float(text)
    return {field: least for field, least in found.items() if least}


def query_for(wanted: Resources, options: Options) -> dict[str, Any]:
    """Narrows the search. The planner judges what comes back."""
    query: dict[str, Any] = {
        "disk_space": {"gte": wanted.disk_size},
        "direct_port_count": {"gte": len(each_port([str(SSH_PORT), *wanted.ports]))},
        **{field: {"gte": least} for field, least in floors(options).items()},
    }
    if wanted.accelerator:
        query["gpu_name"] = {"in": spellings(wanted.accelerator.name)}
        query["num_gpus"] = {"eq": wanted.accelerator.count}
        if is_amd(wanted.accelerator.name):
            query.pop("cuda_max_good", None)
    else:
        query["compute_cap"] = {"gte": _PASCAL}
    if wanted.region:
        query["geolocation"] = {"eq": wanted.region.upper()}
    if wanted.cpus:
        query["cpu_cores_effective"] = {"gte": wanted.cpus.value}
    if wanted.memory and not wanted.memory.per_cpu:
        query["cpu_ram"] = {"gte": wanted.memory.value * 1000}
    if options.flag("datacenter_only"):
        query["datacenter"] = {"eq": True}
    return query


def offer_of(offer: dict[str, Any], use_spot: bool) -> Offer:
    """Its region is its country. Its price includes the disk."""
    details, price = {"id": str(offer["id"]), "host": str(offer["machine_id"])}, offer["dph_total"]
    if use_spot:
        details["bid"] = str(offer["min_bid"])
        price = offer["min_bid"] + (offer.get("storage_total_cost") or 0)
    return Offer(
        Place("vast", (offer.get("geolocation") or "").rpartition(",")[2].strip() or None),
        f"{offer['num_gpus']}x-{offer['gpu_name'].replace(' ', '_')}",
        int(offer.get("cpu_cores_effective") or 0) or None,
        round((offer.get("cpu_ram") or 0) / 1024) or None,
        Accelerator(accelerator_name(offer["gpu_name"], offer["gpu_ram"]), offer["num_gpus"]),
        use_spot,
        price,
        details=details,
    )


def variables(spec: Spec) -> dict[str, str]:
    region = {"SKYLAUNCH_REGION": spec.place.region} if spec.place.region else {}
    return {"SKYLAUNCH_RECORD": spec.record.encode(), **region}


def machine_of(instance: dict[str, Any], unproven: Collection[str]) -> Machine | None:
    """`unproven` holds the keys of clusters whose instance is known never to have run."""
    name = MachineName.read(instance.get("label"))
    if not name:
        return None
    stored = {pair[0]: pair[1] for pair in instance.get("extra_env") or ()}
    record = Record.decode(stored.get("SKYLAUNCH_RECORD", ""))
    mappings = (instance.get("ports") or {}).items()
    outside = {int(port.split("/")[0]): ends[0]["HostPort"] for port, ends in mappings if ends and "tcp" in port}
    address = instance.get("public_ipaddr")
    if SSH_PORT not in outside and instance.get("ssh_port"):
        address, outside = instance.get("ssh_host"), {SSH_PORT: instance["ssh_port"]}  # Vast's relay
    state = _state(instance, is_spot=bool(record and record.use_spot), reachable=SSH_PORT in outside)
    if name.key in unproven and _will_never_run(instance):
        state = "failed"
    return Machine(
        str(instance["id"]),
        name.key,
        name.slot,
        state,
        Place("vast", stored.get("SKYLAUNCH_REGION")),
        (Address(ALONE, address and address.strip()),),
        record,
        created_at=instance.get("start_date"),
        expires_at=name.expires_at,
        reason=_reason(instance, state),
        details=port_details(outside),
    )


def _will_never_run(instance: dict[str, Any]) -> bool:
    actual = instance.get("actual_status")
    if instance.get("intended_status") == "stopped":
        return actual in (None, "created", "loading") and instance.get("next_state") == "stopped"
    is_broken = actual == "created" and "OCI runtime create failed" in (instance.get("status_msg") or "")
    return is_broken or actual in _NEVER_RUNS


def _reason(instance: dict[str, Any], state: State) -> str | None:
    actual = instance.get("actual_status") or "new"
    if state == "failed":
        said = " ".join((instance.get("status_msg") or "").split())[:300]
        status = "stopped" if instance.get("intended_status") == "stopped" else actual
        return f"Vast lists it as {status}" + (f": {said}" if said else "")
    cure = ". If that lasts, run down, which erases its disk, and launch again" if actual in _NEVER_RUNS else ""
    return f"Vast lists it as {actual}{cure}" if state == "starting" else None


def _state(instance: dict[str, Any], is_spot: bool, reachable: bool) -> State:
    actual = instance.get("actual_status")
    if is_spot and actual in ("exited", "stopped", "offline"):
        return "failed"
    if instance.get("intended_status") == "stopped":
        return "stopping" if actual in ("running", "frozen") else "stopped"
    # A failed machine is deleted with its disk. But a host may come back, and a restart begins as `exited`.
    return "running" if actual == "running" and reachable else "starting"
