"""Lambda's API. Requests and replies are checked with lambda-ai-cloud-api-client, generated from its description.

The generator drops lengths and patterns. Those here are from openapi-1.8.3.json in that client's repository.
By that description `private_ip` is optional, and SkyPilot has seen it missing. It says that firewall rules do not apply
in us-south-1, but not how a rule set there is answered, so the fake refuses one.
"""

import importlib
import re
from dataclasses import replace

import attrs
from ansible_collections.skylaunch.cluster.plugins.module_utils.plan.offer import Offer, Place
from ansible_collections.skylaunch.cluster.plugins.module_utils.task.model import Accelerator

from tests.fakes import cloud_init
from tests.fakes.common.cloud import FakeCloud
from tests.fakes.common.server import Refusal, route

REGION = {"name": "us-east-1", "description": "Virginia, USA"}
SOUTH = {"name": "us-south-1", "description": "Texas, USA"}
REGIONS = {region["name"]: region for region in (REGION, SOUTH)}
TYPE = {
    "name": "gpu_1x_a10",
    "description": "1x A10 (24 GB PCIe)",
    "gpu_description": "A10 (24 GB PCIe)",
    "price_cents_per_hour": 75,
    "specs": {"vcpus": 30, "memory_gib": 200, "storage_gib": 1400, "gpus": 1},
}
ACTIONS = {name: {"available": True} for name in ("migrate", "rebuild", "restart", "cold_reboot", "terminate")}
# Each route is named after the client's operation. Those that have a body: its model.
REQUESTS = {
    "launch_instance": "InstanceLaunchRequest",
    "terminate_instance": "InstanceTerminateRequest",
    "post_instance": "InstanceModificationRequest",
    "add_ssh_key": "AddSSHKeyRequest",
    "create_firewall_ruleset": "FirewallRulesetCreateRequest",
    "update_firewall_ruleset": "FirewallRulesetPatchRequest",
}


def error(status, code):
    return Refusal(status, {"error": {"code": code, "message": code.split("/")[-1], "suggestion": "Try again."}})


def assert_no_unknown_field(value):
    if isinstance(value, list):
        for member in value:
            assert_no_unknown_field(member)
    elif attrs.has(type(value)) and type(value).__name__ != "InstanceTypes":
        assert not getattr(value, "additional_properties", None), value
        assert_no_unknown_field(list(attrs.asdict(value, recurse=False).values()))


class FakeLambda(FakeCloud):
    name = "lambda"
    key_variable = "LAMBDA_API_KEY"
    unauthorized = error(401, "global/invalid-api-key")
    forbidden = error(403, "global/account-inactive")
    not_found = error(404, "global/object-does-not-exist")
    no_capacity = error(400, "instance-operations/launch/insufficient-capacity")

    def __init__(self, bed=None):
        super().__init__(bed)
        self.rulesets = {}
        self.regions_in_stock = [REGION, SOUTH]
        self.lists_private_ips = True

    def offer(self):
        return Offer(Place("lambda", "us-east-1"), "gpu_1x_a10", 30, 200, Accelerator("A10"), price=0.75)

    def next_offer(self):
        return replace(self.offer(), place=Place("lambda", SOUTH["name"]))

    def invented_error(self, status, code):
        return error(status, code)

    def provider(self, environ=None, **settings):
        provider = super().provider(environ, **settings)
        provider.launch_pace.seconds = 0
        return provider

    def everything(self):
        return [*super().everything(), *self.rulesets]

    def add_foreign_machine(self, name):
        return self.add_machine(name, {"ssh_key_names": ["theirs"]}).id

    def check_exchange(self, name, request, status, body):
        models = importlib.import_module("lambda_ai_cloud_api_client.models")
        if request.body:
            assert_no_unknown_field(getattr(models, REQUESTS[name]).from_dict(request.body))
            assert len(request.body.get("name", "")) <= 64
        reply = name.title().replace("_", "").replace("Ssh", "SSH") + f"Response{status}"
        assert_no_unknown_field(getattr(models, reply).from_dict(body))

    def describe(self, machine):
        return {
            "id": machine.id,
            "name": machine.name,
            "status": "active" if machine.running else "unhealthy",
            "ip": machine.ip,
            **({"private_ip": machine.ip} if self.lists_private_ips else {}),
            "file_system_names": [],
            "region": REGION,
            "instance_type": TYPE,
            "actions": ACTIONS,
            **machine.data,
        }

    @route("GET", "/api/v1/instances")
    def list_instances(self, request):
        return {"data": [self.describe(machine) for machine in self.listed()]}

    @route("GET", "/api/v1/instance-types")
    def list_instance_types(self, request):
        item = {"instance_type": TYPE, "regions_with_capacity_available": self.regions_in_stock}
        return {"data": {TYPE["name"]: item}}

    @route("POST", "/api/v1/instance-operations/launch", "create")
    def launch_instance(self, request):
        body = request.body
        assert body["instance_type_name"] == TYPE["name"]
        for tag in body.get("tags", ()):
            assert re.fullmatch(r"[a-z][a-z0-9:-]{1,54}", tag["key"]) and len(tag["value"]) <= 128
        (key_name,) = body["ssh_key_names"]
        keys = [key["public_key"] for key in self.keys.values() if key["name"] == key_name]
        if not keys or any(each["id"] not in self.rulesets for each in body.get("firewall_rulesets", ())):
            raise self.not_found
        data = {name: body[name] for name in ("ssh_key_names", "tags", "firewall_rulesets") if name in body}
        data["region"] = REGIONS[body["region_name"]]
        script = cloud_init.as_script(body["user_data"])
        machine = self.add_machine(body["name"], data, authorized_keys=keys, boot_script=script)
        return {"data": {"instance_ids": [machine.id]}}

    @route("POST", "/api/v1/instance-operations/terminate", "delete")
    def terminate_instance(self, request):
        ended = [self.describe(self.machine(id)) for id in request.body["instance_ids"]]
        for instance in ended:
            self.remove_machine(instance["id"])
        return {"data": {"terminated_instances": ended}}

    @route("POST", "/api/v1/instances/{id}")
    def post_instance(self, request, id):
        self.machine(id).name = request.body["name"]
        return {"data": self.describe(self.machine(id))}

    @route("GET", "/api/v1/ssh-keys")
    def list_ssh_keys(self, request):
        return {"data": list(self.keys.values())}

    @route("POST", "/api/v1/ssh-keys")
    def add_ssh_key(self, request):
        if any(key["name"] == request.body["name"] for key in self.keys.values()):
            raise error(400, "global/invalid-parameters")
        id = str(next(self.numbers))
        self.keys[id] = {"id": id, **request.body}
        return {"data": self.keys[id]}

    @route("DELETE", "/api/v1/ssh-keys/{id}")
    def delete_ssh_key(self, request, id):
        if not self.keys.pop(id, None):
            raise error(400, "global/invalid-parameters")
        return {"data": {}}

    def describe_ruleset(self, id):
        users = [each.id for each in self.machines.values() if {"id": id} in each.data.get("firewall_rulesets", ())]
        return {
            **self.rulesets[id],
            "id": id,
            "region": REGION,
            "created": "2026-01-01T00:00:00Z",
            "instance_ids": users,
        }

    @route("GET", "/api/v1/firewall-rulesets")
    def firewall_rulesets_list(self, request):
        return {"data": [self.describe_ruleset(id) for id in self.rulesets]}

    @route("POST", "/api/v1/firewall-rulesets")
    def create_firewall_ruleset(self, request):
        if request.body["region"] == SOUTH["name"]:
            raise error(400, "global/invalid-parameters")
        id = str(next(self.numbers))
        self.rulesets[id] = dict(request.body)
        return {"data": self.describe_ruleset(id)}

    @route("PATCH", "/api/v1/firewall-rulesets/{id}")
    def update_firewall_ruleset(self, request, id):
        self.rulesets[id].update(request.body)
        return {"data": self.describe_ruleset(id)}

    @route("DELETE", "/api/v1/firewall-rulesets/{id}")
    def delete_firewall_ruleset(self, request, id):
        if self.describe_ruleset(id)["instance_ids"]:
            raise error(400, "firewall-rulesets/firewall-ruleset-in-use")
        del self.rulesets[id]
        return {"data": {}}
