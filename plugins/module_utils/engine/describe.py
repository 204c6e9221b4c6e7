"""A cluster as the result shows it, from its labels alone."""

from __future__ import annotations

import time
from collections.abc import Mapping, Sequence
from typing import Any

from ..cluster.fleet import status_of
from ..cluster.identity import ClusterId
from ..cluster.model import HEAD_SLOT, Machine


def describe_cluster(machines: Sequence[Machine], identity: ClusterId | None = None) -> dict[str, Any]:
    """`machines` is in rank order. Without a record or an `identity`, the key stands for the name."""
    record = next((machine.record for machine in machines if machine.record), None)
    identity = identity or (record.id if record else None)
    described = {
        "name": identity.name if identity else machines[0].key,
        "owner": identity.owner if identity else None,
        "status": status_of(machines),
    }
    if not machines:
        return described
    now = time.time()
    created_at = min(
        filter(None, [record.created_at if record else None, *(each.created_at for each in machines)]), default=None
    )
    expires_at = min(filter(None, (each.expires_at for each in machines if each.state != "stopped")), default=None)
    size = record or machines[0].offer
    price = size.price if size else None
    accelerator = size.accelerator if size else None
    return {
        **described,
        "key": machines[0].key,
        "infra": str(machines[0].place),
        "instance_type": size and size.instance_type,
        "accelerators": {accelerator.name: _whole(accelerator.count)} if accelerator else None,
        "use_spot": bool(record and record.use_spot),
        "hourly_cost": None if price is None else round(price * len(machines), 4),
        "cost_so_far": None if price is None else round(price * sum(_hours_run(each, now) for each in machines), 4),
        "age_seconds": created_at and round(now - created_at),
        "seconds_left": expires_at and max(0, round(expires_at - now)),
        "nodes": [
            {
                "id": machine.id,
                "role": "head" if machine.slot == HEAD_SLOT and position == 0 else "worker",
                "state": machine.state,
                "internal_ip": host.internal_ip,
                "external_ip": host.external_ip,
                **({"reason": machine.reason} if machine.reason else {}),
            }
            for machine in machines
            for position, host in enumerate(machine.hosts)
        ],
    }


def resources_in_words(cluster: Mapping[str, Any]) -> str:
    """`2x g5.xlarge A10G:1 spot`, from what `describe_cluster` returned."""
    accelerators = [f"{name}:{count:g}" for name, count in (cluster["accelerators"] or {}).items()]
    kind = filter(None, [cluster["instance_type"] or "node", *accelerators, cluster["use_spot"] and "spot"])
    return f"{len(cluster['nodes'])}x {' '.join(kind)}"


def idle_rule_in_brief(rule: Mapping[str, Any]) -> str | None:
    """`stops after 30 idle minutes`, or None where the rule is off."""
    minutes, verb = rule["idle_minutes"], "is deleted" if rule["down"] else "stops"
    if minutes <= 0:
        return None if minutes else f"{verb} when its jobs end"
    if minutes > 60 and not minutes % 60:
        return f"{verb} after {minutes // 60} idle hours"
    return f"{verb} after {minutes} idle minute{'s' if minutes > 1 else ''}"


def _hours_run(machine: Machine, now: float) -> float:
    """Since its latest start: providers keep no account of earlier runs."""
    start = machine.started_at or machine.created_at or now
    end = (machine.stopped_at or start) if machine.state == "stopped" else now
    return max(0.0, end - start) / 3600


def _whole(count: float) -> float:
    return int(count) if count == int(count) else count


def span(seconds: float | None) -> str:
    if seconds is None:
        return "-"
    for unit, size, least in (("d", 86400, 2), ("h", 3600, 2), ("min", 60, 1)):
        if seconds >= size * least:
            return f"{seconds / size:.0f} {unit}"
    return f"{seconds:.0f} s"
