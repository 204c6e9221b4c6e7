"""Compute Engine's virtual machines."""

from __future__ import annotations

import hashlib
import uuid
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any

from ...cluster.failures import BadRequestError, BusyError
from ...cluster.model import HEAD_SLOT, Address, Lifetime, Machine, State
from ...cluster.record import CLUSTER_LABEL, SLOT_LABEL, Record
from ...waiting import wait_for
from . import marks, properties, startup
from .api import OPERATION_TIMEOUT, Api, raise_first, until_current
from .failures import ExistsError, Json, NotFoundError

_STATES: dict[str, State] = {
    "RUNNING": "running",
    "PENDING_STOP": "stopping",
    "STOPPING": "stopping",
    "SUSPENDING": "stopping",
    "DEPROVISIONING": "stopping",
    "STOPPED": "stopped",
    "TERMINATED": "stopped",
    "SUSPENDED": "stopped",
}


def as_machine(instance: Json, key: str) -> Machine:
    labels, zone = instance["labels"], marks.last(instance["zone"])
    queued = marks.QUEUED_LABEL in labels
    state = _STATES.get(instance["status"], "starting")
    interface = (instance.get("networkInterfaces") or [{}])[0]
    items = startup.from_compute(instance.get("metadata"))
    scheduling = instance.get("scheduling", {})
    ends = [
        float(labels[marks.EXPIRES_LABEL]) if labels.get(marks.EXPIRES_LABEL, "").isdigit() else None,
        marks.seconds(instance.get("resourceStatus", {}).get("scheduling", {}).get("terminationTimestamp")),
    ]
    return Machine(
        id=f"{zone}/{instance['name']}",
        key=key,
        slot=marks.slot_in(f"-{labels.get(SLOT_LABEL)}" if queued else instance["name"]),
        state="failed" if queued and state == "stopped" else state,
        place=marks.place_of(zone),
        hosts=(Address(interface.get("networkIP"), (interface.get("accessConfigs") or [{}])[0].get("natIP")),),
        record=Record.from_labels(labels),
        created_at=marks.seconds(instance.get("creationTimestamp")),
        started_at=marks.seconds(instance.get("lastStartTimestamp")),
        stopped_at=marks.seconds(instance.get("lastStopTimestamp")) if state == "stopped" else None,
        expires_at=min(filter(None, ends), default=None),
        reason=instance.get("statusMessage"),
        details={
            "project": marks.project_in(instance["zone"]),
            "kind": "queued" if queued else "vm",
            "network": marks.relative(interface.get("network", "projects/")),
            "subnetwork": marks.relative(interface.get("subnetwork", "projects/")),
            "user": "" if startup.uses_os_login(items) else startup.user_in(items),
            "manager": labels.get(marks.MANAGER_LABEL, ""),
            "local_ssds": "yes" if _has_local_ssds(instance) else "",
            "provider_deletes": "yes" if scheduling.get("instanceTerminationAction") == "DELETE" else "",
            "termination_time": scheduling.get("terminationTime", ""),
        },
        labels=labels,
    )


def slot_labels(slot: int) -> dict[str, str]:
    return {SLOT_LABEL: str(slot), **({marks.HEAD_LABEL: "true"} if slot == HEAD_SLOT else {})}


class Vms:
    def __init__(self, api: Api) -> None:
        self._api = api

    def listed(self, key: str | None, region: str | None) -> list[Machine]:
        wanted = f'labels.{CLUSTER_LABEL} = "{key}"' if key else f"labels.{CLUSTER_LABEL}:*"
        return _ours(self._api.everywhere("instances", region, filter=wanted))

    def named(self, zone: str, names: Sequence[str]) -> list[Machine]:
        return _ours(self.read(zone, names))

    def read(self, zone: str, names: Sequence[str]) -> list[Json]:
        calls = [{"zone": zone, "instance": name} for name in names]
        return raise_first(self._api.batch("compute.instances.get", calls), ignore=(NotFoundError,))

    def create(self, key: str, zone: str, slots: Sequence[int], shape: Json, machine_image: str | None) -> None:
        names = {marks.machine_name(key, slot): slot for slot in slots}
        try:
            self._insert(key, zone, names, shape, machine_image)
        except ExistsError:
            # A racing controller made them, or an earlier run whose machines are not listed yet.
            self._await_inserts(key)
            found = self.read(zone, list(names))
            if foreign := [instance["name"] for instance in found if marks.key_of(instance) != key]:
                raise BadRequestError(
                    f"{zone} has a machine named {foreign[0]} that Skylaunch did not make. Rename the cluster."
                ) from None
            if not found:
                raise
            if rest := sorted({*slots} - {names[instance["name"]] for instance in found}):
                self.create(key, zone, rest, shape, machine_image)

    def inserts_under_way(self, key: str) -> bool:
        """An accepted insert may not have a machine to show yet. Its request id says whose it is."""
        unfinished = self._api.everywhere("globalOperations", field="operations", filter='status != "DONE"')
        return any(operation.get("clientOperationId", "").startswith(_id_prefix(key)) for operation in unfinished)

    def start(self, machines: Sequence[Machine], lifetime: Lifetime) -> None:
        instances = raise_first(self._api.batch("compute.instances.get", [_where(machine) for machine in machines]))
        updates: dict[str, list[Json]] = {"setScheduling": [], "setMetadata": [], "setLabels": []}
        starts = []
        for machine, instance in zip(machines, instances, strict=True):
            if instance["status"] == "SUSPENDED":
                raise BadRequestError(f"{machine.id} was suspended by hand. Resume or stop it in GCP's console.")
            if _STATES.get(instance["status"]) == "stopped":
                for verb, body in self._rearming(instance, lifetime).items():
                    updates[verb].append({**_where(machine), "body": body})
                starts.append(_where(machine))
        for verb, calls in updates.items():
            raise_first(self._api.change_each(f"compute.instances.{verb}", "the new lifetime to be armed", calls))
        raise_first(self._api.change_each("compute.instances.start", "machines to start", starts))

    def stop(self, machines: Sequence[Machine], wait: bool) -> None:
        calls = [_where(m) | ({"discardLocalSsd": True} if m.details.get("local_ssds") else {}) for m in machines]
        self._end("stop", calls, wait)

    def delete(self, machines: Sequence[Machine], wait: bool) -> None:
        self._end("delete", [_where(machine) for machine in machines], wait)

    def set_expiry(self, machines: Sequence[Machine], lifetime: Lifetime) -> bool:
        return self.edit_labels(machines, lambda labels: properties.with_expiry(labels, lifetime))

    def edit_labels(self, machines: Sequence[Machine], edit: Callable[[Mapping[str, str]], dict[str, str]]) -> bool:
        def attempt() -> bool:
            instances = raise_first(self._api.batch("compute.instances.get", [_where(m) for m in machines]))
            return self.relabel([(i, edit(i["labels"])) for i in instances])

        return until_current(attempt)

    def relabel(self, wanted: Sequence[tuple[Json, dict[str, str]]]) -> bool:
        calls = [
            {
                "zone": marks.last(instance["zone"]),
                "instance": instance["name"],
                "body": {"labels": labels, "labelFingerprint": instance["labelFingerprint"]},
            }
            for instance, labels in wanted
            if labels != instance["labels"]
        ]
        raise_first(self._api.change_each("compute.instances.setLabels", "the machines' labels", calls))
        return bool(calls)

    def authorize(self, machines: Sequence[Machine], public_key: str) -> None:
        def attempt() -> None:
            instances = raise_first(self._api.batch("compute.instances.get", [_where(m) for m in machines]))
            calls = []
            for machine, instance in zip(machines, instances, strict=True):
                items = startup.from_compute(instance["metadata"])
                if (wanted := startup.with_key(items, public_key)) != items:
                    calls.append({**_where(machine), "body": instance["metadata"] | startup.as_compute(wanted)})
            raise_first(self._api.change_each("compute.instances.setMetadata", "the SSH key to be added", calls))

        until_current(attempt)

    def guest_attributes(self, machine: Machine, path: str) -> list[Json]:
        return [self._api.find("compute.instances.getGuestAttributes", **_where(machine), queryPath=path) or {}]

    def _insert(self, key: str, zone: str, names: dict[str, int], shape: Json, machine_image: str | None) -> None:
        what = f"GCP to make {len(names)} machine(s) in {zone}"
        named_disks = any("source" in disk or "diskName" in disk["initializeParams"] for disk in shape.get("disks", ()))
        if machine_image or named_disks or len(names) == 1:
            calls = []
            for name, slot in names.items():
                body = properties.as_instance(shape, name, zone)
                body["labels"] |= slot_labels(slot)
                body |= {"sourceMachineImage": machine_image} if machine_image else {}
                calls.append({"zone": zone, "requestId": _request_id(key), "body": body})
            outcomes = self._api.change_each("compute.instances.insert", what, calls)
            raise_first(outcomes, ignore=(ExistsError,))
            raise_first(outcomes)
            return
        count = str(len(names))
        body = {"count": count, "minCount": count, "instanceProperties": shape}
        body["perInstanceProperties"] = {name: {} for name in names}
        self._api.change("compute.instances.bulkInsert", what, zone=zone, requestId=_request_id(key), body=body)
        if HEAD_SLOT in names.values():
            # A bulk insert labels all alike. This label is for people and other tools: we go by the name.
            with suppress(BusyError):
                heads = self.read(zone, [marks.machine_name(key, HEAD_SLOT)])
                self.relabel([(head, head["labels"] | slot_labels(HEAD_SLOT)) for head in heads])

    def _await_inserts(self, key: str) -> None:
        what = "another launch to finish making the machines"
        wait_for(lambda: not self.inserts_under_way(key), what, OPERATION_TIMEOUT, self._api.say)

    def _rearming(self, instance: Json, lifetime: Lifetime) -> dict[str, Json]:
        """The calls that give a stopped machine a new lifetime. With the old one past, it would not start."""
        ending = properties.self_deletion(self._api, marks.last(instance["zone"])) if lifetime.delete else None
        items = startup.from_compute(instance["metadata"])
        bodies = {}
        scheduling = properties.with_lifetime(instance["scheduling"], lifetime, _has_local_ssds(instance))
        if scheduling != instance["scheduling"]:
            bodies["setScheduling"] = scheduling
        if (armed := startup.armed(items, lifetime, ending)) != items:
            bodies["setMetadata"] = instance["metadata"] | startup.as_compute(armed)
        if (labels := properties.with_expiry(instance["labels"], lifetime)) != instance["labels"]:
            bodies["setLabels"] = {"labels": labels, "labelFingerprint": instance["labelFingerprint"]}
        return bodies

    def _end(self, verb: str, calls: list[Json], wait: bool) -> None:
        method, what = f"compute.instances.{verb}", f"GCP to {verb} {len(calls)} machine(s)"
        outcomes = self._api.change_each(method, what, calls) if wait else self._api.batch(method, calls)
        raise_first(outcomes, ignore=(NotFoundError,))


def _ours(instances: Sequence[Json]) -> list[Machine]:
    machines = [as_machine(instance, key) for instance in instances if (key := marks.key_of(instance))]
    return [m for m in machines if m.details["kind"] == "queued" or marks.last(m.id) == f"{m.key}-{m.slot}"]


def _has_local_ssds(instance: Json) -> bool:
    return any(disk.get("type") == "SCRATCH" for disk in instance.get("disks", ()))


def _where(machine: Machine) -> dict[str, Any]:
    return {"zone": machine.place.zone, "instance": marks.last(machine.id)}


def _id_prefix(key: str) -> str:
    return hashlib.sha256(key.encode()).hexdigest()[:8]


def _request_id(key: str) -> str:
    return _id_prefix(key) + str(uuid.uuid4())[8:]
