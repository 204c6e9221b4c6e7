"""Hyperbolic's API, version 2. No Python package describes it.

The paths, fields and error codes here were read from its Go SDK, GitHub's HyperbolicLabs/hyperbolic-go
(rentals_gen.go, ssh_keys_gen.go, errors.go), which is generated from the maker's API description. The statuses are
those of that SDK's own test server, which also tells that some rentals refuse a change of keys. The limit of a label
is in the SDK's openapi/README.md.
"""

import math
from dataclasses import replace

from ansible_collections.skylaunch.cluster.plugins.module_utils.plan.offer import Offer, Place
from ansible_collections.skylaunch.cluster.plugins.module_utils.task.model import Accelerator

from tests.fakes.common.cloud import FakeCloud
from tests.fakes.common.server import Refusal, route

RENTALS = "/v2/on-demand/rentals"
MAPPED = 30000
LONGEST_LABEL = 40
# For each request: its required fields and its optional ones, with their types.
BODIES = {
    "create": (
        {"gpuCount": int, "rentalType": str},
        {
            **dict.fromkeys(("gpuType", "label", "networkType", "region", "termType"), str),
            **dict.fromkeys(("customPorts", "sshPublicKeyIds"), list),
        },
    ),
    "terminate": ({"rentalId": str}, {"reason": str}),
    "update": ({"rentalId": str}, {"label": str}),
    "attach_key": ({"rentalId": str, "sshPublicKeyId": int}, {}),
    "add_key": ({"publicKey": str}, {"name": str}),
    "delete_key": ({"id": int}, {}),
    "rename_key": ({"id": int, "name": str}, {}),
}
OPTION = {
    **{"machineType": "virtual-machine", "gpuType": "h100", "gpuCount": 1, "connectionType": "ethernet"},
    **{"region": "us-central-1", "costPerHourCents": 275, "enabled": True, "supportsCustomPorts": True},
    "nodes": [{"vcpuCount": 24, "ramGb": 180, "gpuCount": 1}],
}


def error(status, code):
    return Refusal(status, {"code": code, "message": code.lower()})


class FakeHyperbolic(FakeCloud):
    name = "hyperbolic"
    key_variable = "HYPERBOLIC_API_KEY"
    ssh_port = MAPPED + 22
    unauthorized = error(401, "UNAUTHORIZED")
    not_found = error(404, "RENTAL_NOT_FOUND")
    no_capacity = error(400, "FAILED_TO_CALCULATE_COST_PER_HOUR")
    regions = (OPTION["region"],)
    allows_new_keys = True

    def offer(self):
        hardware = ("1x-h100-ethernet", 24, 180, Accelerator("H100"))
        details = {"gpuType": "h100", "networkType": "ethernet"}
        return Offer(Place("hyperbolic", "us-central-1"), *hardware, price=2.75, details=details)

    def next_offer(self):
        self.regions = (OPTION["region"], "ca-east-1")
        return replace(self.offer(), place=Place("hyperbolic", "ca-east-1"))

    def invented_error(self, status, code):
        return error(status, code)

    def add_foreign_machine(self, name):
        return self.add_machine(name, {"sshPublicKeyIds": [], "region": OPTION["region"]}).id

    def label_in(self, request):
        if len(request.body["label"]) > LONGEST_LABEL:
            raise error(400, "BAD_REQUEST")
        return request.body["label"]

    def check_exchange(self, name, request, status, body):
        required, optional = BODIES.get(name, ({}, {}))
        assert set(required) <= set(request.body or ())
        for field, value in (request.body or {}).items():
            assert type(value) is {**required, **optional}[field]

    def describe(self, machine):
        ports = machine.data.get("customPorts", [])
        return {
            "rentalId": machine.id,
            "label": machine.name,
            "status": "Running",
            "region": machine.data["region"],
            **{name: OPTION[name] for name in ("gpuType", "gpuCount", "connectionType", "nodes")},
            "currentTerm": {"termType": "on-demand", "costPerHour": OPTION["costPerHourCents"]},
            "createdAt": machine.created,
            "sshEndpoints": [{"host": machine.ip, "port": self.ssh_port, "user": self.user}],
            "networkInterfaces": [{"publicIp": machine.ip, "privateIp": machine.ip}],
            "exposedPorts": ports,
            "portMappings": [{"internalPort": port, "externalPort": MAPPED + port} for port in ports],
        }

    def users_of(self, key_id):
        return sum(key_id in machine.data["sshPublicKeyIds"] for machine in self.machines.values())

    @route("GET", "/v2/on-demand/rental-options")
    def options(self, request):
        cheaper = {**OPTION, "costPerHourCents": 100}
        usable = [{**OPTION, "region": region} for region in self.regions]
        return [*usable, {**cheaper, "enabled": False}, {**cheaper, "machineType": "bare-metal"}]

    @route("GET", f"{RENTALS}/active")
    def active(self, request):
        number, size = int(request.query["page"]), min(int(request.query["pageSize"]), self.page_size or 100)
        items = self.page(self.listed()[::-1], (number - 1) * size, size)[0]
        return {"items": list(map(self.describe, items)), "totalPages": math.ceil(len(self.listed()) / size)}

    @route("POST", RENTALS, "create")
    def create(self, request):
        body = request.body
        assert (body["rentalType"], body["termType"], body["networkType"]) == (
            "virtual-machine",
            "on-demand",
            "ethernet",
        )
        assert all(body[name] == OPTION[name] for name in ("gpuType", "gpuCount")) and body["region"] in self.regions
        keys = [self.keys[id]["publicKey"] for id in body["sshPublicKeyIds"]]
        return self.describe(self.add_machine(self.label_in(request), body, authorized_keys=keys))

    @route("POST", f"{RENTALS}/terminate", "delete")
    def terminate(self, request):
        self.remove_machine(request.body["rentalId"])
        return {"rentalId": request.body["rentalId"], "message": "terminating"}

    @route("POST", f"{RENTALS}/update")
    def update(self, request):
        machine = self.machine(request.body["rentalId"])
        machine.name = self.label_in(request)
        return self.describe(machine)

    @route("POST", f"{RENTALS}/ssh-keys/attach")
    def attach_key(self, request):
        machine, id = self.machine(request.body["rentalId"]), request.body["sshPublicKeyId"]
        if not self.allows_new_keys:
            raise Refusal(400, {"code": "BAD_REQUEST", "message": "SSH keys cannot be changed on this rental"})
        machine.data["sshPublicKeyIds"].append(id)
        if machine.node:
            machine.node.authorize(self.keys[id]["publicKey"])
        return {"success": True}

    @route("GET", "/v2/ssh-keys")
    def list_keys(self, request):
        return [{**key, "liveRentalCount": self.users_of(id)} for id, key in self.keys.items()]

    @route("POST", "/v2/ssh-keys")
    def add_key(self, request):
        if any(key["publicKey"] == request.body["publicKey"] for key in self.keys.values()):
            raise error(400, "SSH_PUBLIC_KEY_ALREADY_EXISTS")
        id = next(self.numbers)
        return self.keys.setdefault(id, {"id": id, **request.body})

    @route("POST", "/v2/ssh-keys/update")
    def rename_key(self, request):
        self.keys[request.body["id"]].update(request.body)
        return self.keys[request.body["id"]]

    @route("POST", "/v2/ssh-keys/delete")
    def delete_key(self, request):
        if self.users_of(request.body["id"]):
            raise error(409, "CONFLICT")
        if not self.keys.pop(request.body["id"], None):
            raise error(400, "SSH_PUBLIC_KEY_NOT_FOUND")
        return request.body
