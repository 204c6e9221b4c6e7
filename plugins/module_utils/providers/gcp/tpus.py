"""TPU VMs. A pod slice is one machine with several hosts."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress

from ...cluster.failures import BadRequestError, NoCapacityError
from ...cluster.model import Address, Lifetime, Machine, Spec, State
from ...cluster.record import Record
from ...errors import WaitTimeoutError
from ...waiting import wait_for
from . import disks, failures, hardware, marks, properties, startup
from .api import OPERATION_TIMEOUT, Api, raise_first, require_reached
from .credentials import SCOPE
from .failures import DisabledApiError, ExistsError, Json, NotFoundError
from .settings import DEFAULT_PROVISION_TIMEOUT, Settings
from .site import Site, tags_of
from .vms import slot_labels

_NODES = "tpu.projects.locations.nodes"
_QUEUE = "tpu.projects.locations.queuedResources"
WAITING = ("CREATING", "ACCEPTED", "WAITING_FOR_RESOURCES")
_STATES: dict[str, State] = {
    "READY": "running",
    "STOPPING": "stopping",
    "STOPPED": "stopped",
    "DELETING": "deleting",
    "PREEMPTED": "failed",
    "TERMINATED": "failed",
}


def why_not_stop(accelerator_type: str, spot: bool, queued: bool) -> str:
    if hardware.is_slice(accelerator_type):
        return "a TPU slice of several hosts can only be deleted"
    if spot:
        return "a spot TPU can't be started again"
    return "a TPU from a queued resource can only be deleted" if queued else ""


def why_not_stop_spec(spec: Spec) -> str:
    kind = hardware.tpu_type(spec.offer.accelerator) if spec.offer.accelerator else ""
    return why_not_stop(kind, spec.offer.use_spot, bool(spec.resources.accelerator_args.get("gcp_queued_resource")))


def zone_of(resource: Json) -> str:
    return resource["name"].split("/")[3]


def requested_node(request: Json) -> Json:
    """The node that a queued resource asks for, named as the request is."""
    return {**(request.get("tpu", {}).get("nodeSpec") or [{}])[0].get("node", {}), "name": request["name"]}


def _as_machine(node: Json, key: str) -> Machine:
    labels, items, scheduling = node["labels"], node.get("metadata", {}), node.get("schedulingConfig", {})
    state = _STATES.get(node.get("state", ""), "starting")
    hosts = [
        Address(e.get("ipAddress"), e.get("accessConfig", {}).get("externalIp"))
        for e in node.get("networkEndpoints", ())
    ]
    spot = bool(scheduling.get("spot") or scheduling.get("preemptible"))
    return Machine(
        id=f"{zone_of(node)}/{marks.last(node['name'])}",
        key=key,
        slot=marks.slot_in(node["name"]),
        state=state,
        place=marks.place_of(zone_of(node)),
        hosts=tuple(hosts) or (Address(),),
        record=Record.from_labels(labels),
        created_at=marks.seconds(node.get("createTime")),
        expires_at=float(labels[marks.EXPIRES_LABEL]) if labels.get(marks.EXPIRES_LABEL, "").isdigit() else None,
        reason=node.get("healthDescription") or (f"the TPU is {node['state'].lower()}" if state == "failed" else None),
        details={
            "project": marks.project_in(node["name"]),
            "kind": "tpu",
            "network": node.get("networkConfig", {}).get("network", ""),
            "subnetwork": node.get("networkConfig", {}).get("subnetwork", ""),
            "user": "" if startup.uses_os_login(items) else startup.user_in(items),
            "manager": labels.get(marks.MANAGER_LABEL, ""),
            "why_not_stop": why_not_stop(node.get("acceleratorType", ""), spot, "queuedResource" in node),
        },
        labels=labels,
    )


class Tpus:
    def __init__(self, api: Api) -> None:
        self._api = api

    def listed(self, key: str | None, region: str | None) -> list[Machine]:
        return _ours(self._everywhere(f"{_NODES}.list", "nodes", region), key)

    def named(self, zone: str, names: Sequence[str]) -> list[Machine]:
        calls = [{"name": self._name(f"{zone}/{name}")} for name in names]
        return _ours(raise_first(self._api.batch(f"{_NODES}.get", calls), ignore=(NotFoundError,)), None)

    def requests(self, region: str | None) -> list[Json]:
        return self._everywhere(f"{_QUEUE}.list", "queuedResources", region)

    def withdraw(self, request_name: str) -> None:
        with suppress(NotFoundError):
            self._api.change(f"{_QUEUE}.delete", "the queued resource to be deleted", name=request_name, force=True)

    def create(self, spec: Spec, settings: Settings, site: Site, zone: str, slots: Sequence[int]) -> None:
        """`nodes.create` has no request id: the fixed name is what keeps a repeat from making a second TPU."""
        parent = f"projects/{self._api.project}/locations/{zone}"
        nodes = {marks.machine_name(spec.key, slot): self._body(spec, settings, site, zone, slot) for slot in slots}
        if spec.resources.accelerator_args.get("gcp_queued_resource"):
            timeout = settings.queue.provision_timeout if settings.queue else DEFAULT_PROVISION_TIMEOUT
            self._queue(parent, nodes, timeout)
            return
        calls = [{"parent": parent, "nodeId": name, "body": body} for name, body in nodes.items()]
        outcomes = self._api.change_each(f"{_NODES}.create", f"GCP to make the TPU in {zone}", calls)
        raise_first(outcomes, ignore=(ExistsError,))
        for name, outcome in zip(nodes, outcomes, strict=True):
            found = isinstance(outcome, ExistsError) and self._api.find(f"{_NODES}.get", name=f"{parent}/nodes/{name}")
            if found and marks.key_of(found) != spec.key:
                raise BadRequestError(f"{zone} has a TPU named {name} that Skylaunch did not make. Rename the cluster.")

    def start(self, machines: Sequence[Machine], lifetime: Lifetime) -> None:
        self._patch(machines, "metadata", lambda node: self._armed(node["metadata"], node["name"], lifetime, False))
        self.set_expiry(machines, lifetime)
        calls = [{"name": self._name(machine.id), "body": {}} for machine in machines]
        raise_first(self._api.change_each(f"{_NODES}.start", "the TPU to start", calls))

    def stop(self, machines: Sequence[Machine], wait: bool) -> None:
        self._end("stop", [{"name": self._name(machine.id), "body": {}} for machine in machines], wait)

    def delete(self, machines: Sequence[Machine], wait: bool) -> None:
        self._end("delete", [{"name": self._name(machine.id)} for machine in machines], wait)

    def set_expiry(self, machines: Sequence[Machine], lifetime: Lifetime) -> bool:
        return self.edit_labels(machines, lambda labels: properties.with_expiry(labels, lifetime))

    def edit_labels(self, machines: Sequence[Machine], edit: Callable[[Mapping[str, str]], dict[str, str]]) -> bool:
        return self._patch(machines, "labels", lambda node: edit(node["labels"]))

    def authorize(self, machines: Sequence[Machine], public_key: str) -> None:
        self._patch(machines, "metadata", lambda node: startup.with_key(node.get("metadata", {}), public_key))

    def guest_attributes(self, machine: Machine, path: str) -> list[Json]:
        reply = self._api.find(f"{_NODES}.getGuestAttributes", name=self._name(machine.id), body={"queryPath": path})
        published = (reply or {}).get("guestAttributes", [])
        # They are told apart only by their order, so a partial answer is none.
        return published if len(published) == len(machine.hosts) else [{}] * len(machine.hosts)

    def _name(self, machine_id: str) -> str:
        zone, name = machine_id.split("/")
        return f"projects/{self._api.project}/locations/{zone}/nodes/{name}"

    def _everywhere(self, method: str, field: str, region: str | None) -> list[Json]:
        found: list[Json] = []
        with suppress(DisabledApiError):  # then the project has no TPUs
            for page in self._api.pages(method, parent=f"projects/{self._api.project}/locations/-"):
                require_reached(page.get("unreachable", ()), region)
                found += page.get(field, ())
        return found

    def _armed(self, items: dict[str, str], name: str, lifetime: Lifetime, must_delete: bool) -> dict[str, str]:
        url = f"{self._api.root('tpu')}v2/{name}"
        call = ("DELETE", url) if must_delete or lifetime.delete else ("POST", f"{url}:stop")
        return startup.armed(items, lifetime, startup.Ending(*call, bills_while_off=True))

    def _body(self, spec: Spec, settings: Settings, site: Site, zone: str, slot: int) -> Json:
        kind = hardware.tpu_type(spec.offer.accelerator) if spec.offer.accelerator else ""
        data_disks, mounts = disks.for_tpu(self._api, disks.read(spec), zone)
        items = startup.metadata(site.user, spec.public_key, site.os_login, mounts)
        items |= {"user-data": settings.user_data} if settings.user_data else {}
        name = self._name(f"{zone}/{marks.machine_name(spec.key, slot)}")
        return {
            "acceleratorType": kind,
            "runtimeVersion": spec.resources.accelerator_args.get("runtime_version") or hardware.tpu_runtime(kind),
            "labels": properties.labels_of(spec, settings) | slot_labels(slot),
            "tags": tags_of(spec.key),
            "metadata": self._armed(items, name, spec.lifetime, must_delete=bool(why_not_stop_spec(spec))),
            "networkConfig": {
                "network": site.subnets[0].network,
                "subnetwork": site.subnets[0].subnetwork,
                "enableExternalIps": settings.external_ips,
            },
            "serviceAccount": {"email": site.service_account, "scope": [SCOPE]},
            "schedulingConfig": {"spot": spec.offer.use_spot},
            "dataDisks": data_disks,
        }

    def _queue(self, parent: str, nodes: dict[str, Json], timeout: int) -> None:
        for name, node in nodes.items():
            earlier = self._api.find(f"{_QUEUE}.get", name=f"{parent}/queuedResources/{name}")
            if earlier and marks.key_of(requested_node(earlier)) is None:
                raise BadRequestError(f"Skylaunch did not make the queued resource {name}. Rename the cluster.")
            if earlier and earlier["state"]["state"] not in (*WAITING, "PROVISIONING"):
                self.withdraw(earlier["name"])
            body: Json = {"spot": {}} if node.pop("schedulingConfig")["spot"] else {}
            body["tpu"] = {"nodeSpec": [{"parent": parent, "nodeId": name, "node": node}]}
            body["queueingPolicy"] = {"validUntilDuration": f"{timeout}s"}  # GCP drops it then, even if we are gone
            with suppress(ExistsError):
                self._api.change(
                    f"{_QUEUE}.create", "the TPU to be queued", parent=parent, queuedResourceId=name, body=body
                )

        def all_granted() -> bool:
            states = [
                self._api.call(f"{_QUEUE}.get", name=f"{parent}/queuedResources/{name}")["state"] for name in nodes
            ]
            for state in states:
                if state["state"] not in (*WAITING, "PROVISIONING", "ACTIVE"):
                    failure = failures.from_operation(state.get("failedData", {}), "the queued TPU", self._api.project)
                    final = failure if failure and failure.scope not in ("provider", "offer") else None
                    raise final or NoCapacityError(f"The queued TPU ended as {state['state']}. {failure or ''}".strip())
            return all(state["state"] not in WAITING for state in states)

        try:
            wait_for(all_granted, "GCP to grant the queued TPU", timeout, self._api.say, longest_pause=10.0)
        except WaitTimeoutError as error:
            raise NoCapacityError(str(error)) from error
        calls = [{"name": f"{parent}/nodes/{name}"} for name in nodes]
        wait_for(
            lambda: all_granted() and all(isinstance(node, dict) for node in self._api.batch(f"{_NODES}.get", calls)),
            "GCP to make the granted TPU",
            OPERATION_TIMEOUT,
            self._api.say,
        )

    def _patch(self, machines: Sequence[Machine], field: str, wanted: Callable[[Json], dict[str, str]]) -> bool:
        nodes = raise_first(self._api.batch(f"{_NODES}.get", [{"name": self._name(m.id)} for m in machines]))
        calls = [
            {"name": node["name"], "updateMask": field, "body": {field: value}}
            for node in nodes
            if (value := wanted(node)) != node.get(field)
        ]
        raise_first(self._api.change_each(f"{_NODES}.patch", f"the TPU's {field} to be updated", calls))
        return bool(calls)

    def _end(self, verb: str, calls: list[Json], wait: bool) -> None:
        method, what = f"{_NODES}.{verb}", f"GCP to {verb} {len(calls)} TPU(s)"
        outcomes = self._api.change_each(method, what, calls) if wait else self._api.batch(method, calls)
        raise_first(outcomes, ignore=(NotFoundError,))


def _ours(nodes: Sequence[Json], key: str | None) -> list[Machine]:
    machines = [_as_machine(node, found) for node in nodes if (found := marks.key_of(node)) and key in (None, found)]
    return [machine for machine in machines if marks.last(machine.id) == f"{machine.key}-{machine.slot}"]
