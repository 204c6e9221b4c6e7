"""Fluidstack's API as its SDK of 2024 knows it. Requests and replies are checked against that SDK's types.

From the API description and the manual of March 2025, in GitHub's fluidstackio/fern-config: the statuses of replies,
that failed instances are listed only on request, that the reply to a create may name no image, and that deleting a key
ends logins with it.
"""

import inspect
import typing
from dataclasses import replace

from ansible_collections.skylaunch.cluster.plugins.module_utils.plan.offer import Offer, Place
from ansible_collections.skylaunch.cluster.plugins.module_utils.task.model import Accelerator

from tests.fakes.common.cloud import API_KEY, FakeCloud
from tests.fakes.common.server import Refusal, route

REPLIES = {
    "configurations": "ConfigurationResponse",
    "list_keys": "SshKeyResponse",
    "add_key": "SshKeyResponse",
    "create": "CreateInstanceResponse",
    **dict.fromkeys(("instances", "stop", "start"), "ListInstanceResponse"),
}


def known_values(kind):
    """The SDK's enumerations also let any other value pass."""
    return typing.get_args(typing.get_args(kind)[0])


class FakeFluidstack(FakeCloud):
    name = "fluidstack"
    key_variable = "FLUIDSTACK_API_KEY"
    ssh_port = 2222
    no_capacity = Refusal(400, {"message": "Out of stock"})
    first_page = 1
    regions = ("NORWAY",)
    new_ones_fail = False

    def offer(self):
        return Offer(
            Place("fluidstack", "NORWAY"), "RTX_A6000_48GB::2", None, None, Accelerator("RTXA6000", 2), price=1.6
        )

    def next_offer(self):
        self.regions = ("NORWAY", "CANADA")
        return replace(self.offer(), place=Place("fluidstack", "CANADA"))

    def invented_error(self, status, code):
        return Refusal(status, {"message": code})

    def add_foreign_machine(self, name):
        return self.add_machine(name, {"region": "NORWAY", "ssh_key": "theirs"}).id

    def lets_in(self, id):
        return self.machines[id].data["ssh_key"] in self.keys

    def authenticate(self, request):
        if request.headers.get("api-key") != API_KEY:
            raise self.unauthorized

    def check_exchange(self, name, request, status, body):
        import FluidStack
        from FluidStack.instances.client import InstancesClient

        if name == "create":
            assert set(request.body) <= set(inspect.signature(InstancesClient.create).parameters)
            assert request.body["gpu_type"] in known_values(FluidStack.GpuType)
            assert request.body["region"] in known_values(FluidStack.Region)
            assert request.body["operating_system_label"] in known_values(FluidStack.SupportedOperatingSystem)
        if name in REPLIES and status < 300:
            model = getattr(FluidStack, REPLIES[name])
            for item in body if isinstance(body, list) else [body]:
                assert set(item) <= set(model.__fields__)
                model.parse_obj(item)

    def describe(self, machine):
        size = {"id": "c1", "gpu_count": 2, "cpu_count": 12, "nvme_storage_size_gb": 500, "memory_size_gb": 110}
        return {
            "id": machine.id,
            "name": machine.name,
            "status": "failed" if machine.data.get("failed") else "running" if machine.running else "stopped",
            "ssh_keys": [machine.data["ssh_key"]],
            "username": self.user,
            "ssh_port": str(self.ssh_port),
            "ip_address": machine.ip,
            "created_at": machine.created,
            "current_gpu_hr_cost": 0.8,
            "configuration": {**size, "region": machine.data["region"], "gpu_model": {"name": "RTX_A6000_48GB"}},
        }

    @route("GET", "/list_available_configurations")
    def configurations(self, request):
        regions = [] if self.is_full else list(self.regions)
        return [{"gpu_type": "RTX_A6000_48GB", "gpu_counts": [1, 2], "price_per_gpu_hr": "0.80", "regions": regions}]

    @route("GET", "/instances")
    def instances(self, request):
        size = self.page_size or 100
        start = (int(request.query.get("page", self.first_page)) - self.first_page) * size
        with_failed = request.query.get("include_failed_instances") == "true"
        shown = [machine for machine in self.listed() if with_failed or not machine.data.get("failed")]
        return list(map(self.describe, self.page(shown, start, size)[0]))

    @route("POST", "/instances", "create", 202)
    def create(self, request):
        body = {**request.body, "failed": self.new_ones_fail}
        assert body["region"] in self.regions
        machine = self.add_machine(body["name"], body, authorized_keys=[self.keys[body["ssh_key"]]["public_key"]])
        return {"id": machine.id, "name": body["name"], "gpu_type": body["gpu_type"], "operating_system_label": None}

    @route("DELETE", "/instances/{id}", "delete", 204)
    def delete(self, request, id):
        self.remove_machine(id)

    @route("PUT", "/instances/{id}/stop")
    def stop(self, request, id):
        self.set_power(id, False)
        return self.describe(self.machine(id))

    @route("PUT", "/instances/{id}/start")
    def start(self, request, id):
        self.set_power(id, True)
        return self.describe(self.machine(id))

    @route("GET", "/ssh_keys")
    def list_keys(self, request):
        return list(self.keys.values())

    @route("POST", "/ssh_keys")
    def add_key(self, request):
        if request.body["name"] in self.keys:
            raise Refusal(400, {"message": "That name is taken"})
        return self.keys.setdefault(request.body["name"], request.body)

    @route("DELETE", "/ssh_keys/{name}", status=204)
    def delete_key(self, request, name):
        if not self.keys.pop(name, None):
            raise self.not_found
