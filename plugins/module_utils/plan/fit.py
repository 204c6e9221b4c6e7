"""Whether a machine, a place or a provider is what one alternative of a task asks for."""

from __future__ import annotations

import re
from typing import Protocol

from ..task.model import Accelerator, Amount, Resources, Task
from .offer import Capabilities, Place

# A sixth of a GPU is written 0.167 in one place and 0.17 in another.
_COUNT_TOLERANCE = 0.01
_TOLERANCE = 1e-6
_ZONE_ID = re.compile(r"[a-z]+\d+(-[a-z0-9]+)?-az\d+")


class Hardware(Protocol):
    """An offer, a line of a price list, or the record of a live cluster."""

    @property
    def instance_type(self) -> str | None: ...
    @property
    def cpus(self) -> float | None: ...
    @property
    def memory(self) -> float | None: ...
    @property
    def accelerator(self) -> Accelerator | None: ...


def same_name(one: str | None, other: str | None) -> bool:
    return one == other or (one is not None and other is not None and one.lower() == other.lower())


def more_will_do(capabilities: Capabilities) -> bool:
    """A machine that costs nothing may be larger than asked."""
    return capabilities.own_machines or not capabilities.rented


def accelerator_fits(wanted: Accelerator | None, present: Accelerator | None, or_more: bool = False) -> bool:
    if wanted is None:
        return True
    if present is None or not same_name(wanted.name, present.name):
        return False
    spare = present.count - wanted.count
    return spare >= -_COUNT_TOLERANCE and (or_more or spare <= _COUNT_TOLERANCE)


def amount_fits(wanted: Amount | None, present: float | None, cpus: float | None, or_more: bool = False) -> bool:
    if wanted is None:
        return True
    if present is None:
        return wanted.value == 0
    spare = present - wanted.value * ((cpus or 1) if wanted.per_cpu else 1)
    return spare >= -_TOLERANCE and (or_more or wanted.at_least or wanted.per_cpu or spare <= _TOLERANCE)


def unmet(wanted: Resources, machine: Hardware, or_more: bool = False) -> list[str]:
    """The keys under `resources` that this machine does not satisfy."""
    # Nobody may know the size of a type that the user named, or of the user's own host.
    trusted = or_more or wanted.instance_type is not None
    # On a larger host, `4x` counts the CPUs that the task asks for.
    cpus = wanted.cpus.value if or_more and wanted.cpus else machine.cpus
    keys = []
    if wanted.instance_type and not same_name(wanted.instance_type, machine.instance_type):
        keys.append("instance_type")
    if not accelerator_fits(wanted.accelerator, machine.accelerator, or_more):
        keys.append("accelerators")
    if not (amount_fits(wanted.cpus, machine.cpus, None, or_more) or (trusted and machine.cpus is None)):
        keys.append("cpus")
    if not (amount_fits(wanted.memory, machine.memory, cpus, or_more) or (trusted and machine.memory is None)):
        keys.append("memory")
    return keys


def is_zone_id(zone: str | None) -> bool:
    """`use1-az1`: each account knows that zone under another name."""
    return zone is not None and _ZONE_ID.fullmatch(zone) is not None


def zone_id_fits(wanted: Resources, place: Place) -> bool:
    """An id must be judged before the account's names replace it."""
    return not is_zone_id(wanted.zone) or place.zone == wanted.zone


def region_fits(wanted: Resources, place: Place) -> bool:
    if wanted.region and not same_name(wanted.region, place.region):
        return False
    return not wanted.images or None in wanted.images or place.region in wanted.images


def zone_fits(wanted: Resources, place: Place) -> bool:
    """An id and a name can't be compared without the account, so they pass where the region allows."""
    if not wanted.zone or same_name(wanted.zone, place.zone):
        return True
    if place.zone is None or is_zone_id(wanted.zone) == is_zone_id(place.zone):
        return False
    if is_zone_id(wanted.zone):
        return re.fullmatch(re.escape(place.region or "") + "[a-z]", place.zone) is not None
    return re.fullmatch(re.escape(place.region or "") + "(-[a-z]+-[0-9]+)?[a-z]", wanted.zone.lower()) is not None


def within_caps(price: float | None, wanted: Resources, num_nodes: int, max_hourly_cost: float | None) -> bool:
    """The task's cap is for one node, the other for all. An unknown price passes neither."""
    if wanted.max_hourly_cost is not None and (price is None or price > wanted.max_hourly_cost + 1e-9):
        return False
    return max_hourly_cost is None or (price is not None and price * num_nodes <= max_hourly_cost + 1e-9)


def is_addressed(wanted: Resources, provider: str, capabilities: Capabilities) -> bool:
    return wanted.provider == provider if wanted.provider else not capabilities.only_when_named


def inability(task: Task, wanted: Resources, able: Capabilities) -> tuple[str, str] | None:
    """The first key of the task that the provider can't honour, and what it can't do."""
    idle = wanted.autostop
    stops_when_idle = idle is not None and idle.idle_minutes >= 0 and not idle.down
    needs = (
        (wanted.use_spot, able.spot, "resources.use_spot", "rent spot machines"),
        (task.num_nodes > 1, able.multi_node, "num_nodes", "run a cluster of several nodes"),
        (wanted.ports, able.ports, "resources.ports", "open ports"),
        (wanted.images, able.images, "resources.image_id", "start from a cloud image of your choice"),
        (wanted.docker_image, able.docker, "resources.image_id", "run a docker: image"),
        (task.volumes, able.volumes, "volumes", "attach volumes"),
        (stops_when_idle and able.rented, able.stop, "resources.autostop", "stop an idle machine, only delete it"),
    )
    return next(((key, what) for needed, has, key, what in needs if needed and not has), None)


def suits(task: Task, wanted: Resources, provider: str, able: Capabilities) -> bool:
    return is_addressed(wanted, provider, able) and not inability(task, wanted, able)
