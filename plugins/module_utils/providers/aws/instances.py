"""Instances that exist: listing them as machines, changing their state, and reading their host keys."""

from __future__ import annotations

import re
import time
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime

from ...cluster.failures import ProviderError
from ...cluster.model import Address, Lifetime, Machine, State
from ...cluster.record import Record
from ...plan.offer import Place
from . import errors, tags
from .api import Api, Json, filters

_STATES: dict[str, State] = {
    "pending": "starting",
    "running": "running",
    "stopping": "stopping",
    "stopped": "stopped",
    "shutting-down": "deleting",
}
_BATCH = 1000
_KEY_BLOCK = re.compile(r"BEGIN SSH HOST KEY KEYS-----(.*?)-----END SSH HOST KEY KEYS", re.DOTALL)
_HOST_KEY = re.compile(r"((?:ssh-ed25519|ssh-rsa|ecdsa-sha2-nistp[0-9]+) AAAA[A-Za-z0-9+/]+=*)(?=\s)")
# The console keeps only its last 64 KB, so keys that are not there by now never will be.
_HOST_KEYS_DUE_SECONDS = 240


def describe(api: Api, region: str, key: str | None, terminated_too: bool = False) -> list[Json]:
    wanted = tags.owned_by(key) + ([] if terminated_too else filters(instance_state_name=_STATES))
    groups = api.items("ec2:DescribeInstances", region, "Reservations", Filters=wanted, MaxResults=_BATCH)
    return [instance for group in groups for instance in group["Instances"] if slot_of(instance) is not None]


def slot_of(instance: Json) -> int | None:
    """None for an instance that is not ours."""
    slots = tags.read_slots(tags.read(instance).get(tags.SLOTS, ""))
    index = instance.get("AmiLaunchIndex", 0)
    return slots[index] if tags.key_of(instance) and index < len(slots) else None


def is_alive(instance: Json) -> bool:
    return instance["State"]["Name"] not in ("shutting-down", "terminated")


def as_machine(instance: Json, region: str) -> Machine:
    labels = tags.read(instance)
    started = instance["LaunchTime"]  # moves with every start, unlike the time when the disk was attached
    attached = [disk.get("Ebs", {}).get("AttachTime", started) for disk in instance.get("BlockDeviceMappings", [])]
    state = _STATES[instance["State"]["Name"]]
    expires = labels.get(tags.EXPIRES, "")
    return Machine(
        id=instance["InstanceId"],
        key=tags.key_of(instance) or "",
        # Without a slot it is handed to `create`, which finishes it.
        slot=None if labels.get(tags.ADDRESS) == "wanted" or tags.awaits_volumes(labels) else slot_of(instance),
        state=state,
        place=Place("aws", region, instance["Placement"]["AvailabilityZone"]),
        hosts=(Address(instance.get("PrivateIpAddress") or None, instance.get("PublicIpAddress") or None),),
        record=Record.from_labels(labels),
        created_at=min([started, *attached]).timestamp(),
        started_at=started.timestamp(),
        stopped_at=_stop_time(instance.get("StateTransitionReason", "")) if state == "stopped" else None,
        expires_at=float(expires) if expires.isdecimal() else None,
        reason=instance.get("StateReason", {}).get("Message") or None if state in ("stopped", "deleting") else None,
        details={
            "lifecycle": instance.get("InstanceLifecycle") or "on-demand",
            "profile": instance.get("IamInstanceProfile", {}).get("Arn", ""),
            **{name: labels.get(name, "") for name in (tags.USER, tags.EXPIRES, tags.ENDS_BY)},
        },
        labels=labels,
    )


def _stop_time(text: str) -> float | None:
    """EC2 may give none for an instance that powered itself off."""
    found = re.search(r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d", text)
    return datetime.fromisoformat(found[0]).replace(tzinfo=UTC).timestamp() if found else None


def is_spot(machine: Machine) -> bool:
    return machine.details.get("lifecycle") == "spot"


def _batches(machines: Sequence[Machine]) -> Iterator[tuple[str | None, list[str]]]:
    for region in dict.fromkeys(machine.place.region for machine in machines):
        ids = [machine.id for machine in machines if machine.place.region == region]
        for start in range(0, len(ids), _BATCH):
            yield region, ids[start : start + _BATCH]


def change_state(api: Api, action: str, machines: Sequence[Machine]) -> None:
    for region, ids in _batches(machines):
        _change_state(api, action, region, ids)


def _change_state(api: Api, action: str, region: str | None, ids: list[str]) -> None:
    try:
        api.call(action, region, InstanceIds=ids)
    except ProviderError as error:
        # One instance that has gone, or is protected, fails the whole call. The others must not go on billing.
        gone = errors.code_of(error) == "InvalidInstanceID.NotFound"
        if action == "ec2:StartInstances" or not (gone or errors.code_of(error) == "OperationNotPermitted"):
            raise
        if len(ids) > 1:
            try:
                _change_state(api, action, region, ids[: len(ids) // 2])
            finally:
                _change_state(api, action, region, ids[len(ids) // 2 :])
        elif not gone:
            raise


def set_lifetime(api: Api, machines: Sequence[Machine], lifetime: Lifetime) -> bool:
    """Record the deadline, for `status` and `reap`, and choose what powering off does."""
    changed = False
    for spot in (False, True):
        wanted = tags.of_lifetime(lifetime, can_stop=not spot)
        stale = [one for one in machines if is_spot(one) == spot and not wanted.items() <= one.details.items()]
        for machine in stale:
            if machine.details.get(tags.ENDS_BY) != wanted[tags.ENDS_BY]:
                api.call(
                    "ec2:ModifyInstanceAttribute",
                    machine.place.region,
                    InstanceId=machine.id,
                    InstanceInitiatedShutdownBehavior={"Value": wanted[tags.ENDS_BY]},
                )
        for region, ids in _batches(stale):
            api.call("ec2:CreateTags", region, Resources=ids, Tags=tags.listed(wanted))
            changed = True
    return changed


def host_keys(api: Api, machine: Machine) -> list[str] | None:
    action, region = "ec2:GetConsoleOutput", machine.place.region
    # Only Nitro instances have `Latest`.
    reply = api.call(action, region, ("UnsupportedOperation",), InstanceId=machine.id, Latest=True)
    keys = keys_in_console((reply or api.call(action, region, InstanceId=machine.id)).get("Output") or "")
    overdue = time.time() - (machine.started_at or 0) > _HOST_KEYS_DUE_SECONDS
    return None if overdue and not keys else keys


def keys_in_console(output: str) -> list[str]:
    blocks = _KEY_BLOCK.findall(output)
    return _HOST_KEY.findall(blocks[-1]) if blocks else []
