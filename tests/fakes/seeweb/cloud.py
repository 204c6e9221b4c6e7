"""Seeweb's API. Requests and replies are checked against the models of ecsapi.

The SDK has no list of power states. That a server which is off is `Booted`, and `SHUTOFF` on its own status page, is
what SkyPilot has met, as are the images' names. From a dstack backend for Seeweb: notes may hold only 60 characters, a
refusal may have the status 200, inactive images are listed, and a server is ready only when its action is complete.
Seeweb's manual says that the action tells of a failure, and that a script may hold no relative path.
"""

import importlib
import os
import re
from dataclasses import replace

from ansible_collections.skylaunch.cluster.plugins.module_utils.plan.offer import Offer, Place
from ansible_collections.skylaunch.cluster.plugins.module_utils.task.model import Accelerator

from tests.fakes.common.cloud import API_KEY, FakeCloud
from tests.fakes.common.server import Refusal, route

os.environ.setdefault("ECSAPI_ENV_FILE", os.devnull)
API = "/ecs/v2"
LONG_AGO = "2026-01-01T00:00:00Z"
IMAGES = ("debian-12", "ubuntu-2204", "ubuntu-2204-nvidia-driver")
UEFI_IMAGE = "ubuntu-2204-uefi-nvidia-driver"
VERSION = {"api_version": "v4", "api_version_value": 4, "active_flag": True}
SIZE = {"ram": "32768", "disk": "200", "gpu": "1", "gpu_label": "L4 24GB", "host_type": "ECS"}
PLAN = {"id": 1, "cpu": "4", "hourly_price": 0.38, "montly_price": 270, "available": True, **SIZE}
MODELS = {
    "servers": (None, "_ServerListResponse"),
    "server": (None, "_ServerRetrieveResponse"),
    "status": (None, "_ServerRetrieveStatusResponse"),
    "create": ("ServerCreateRequest", "_ServerCreateRequestResponse"),
    "update": ("_ServerUpdateRequest", None),
    "act": ("_ServerActionRequest", "Action"),
    "delete": (None, "_ServerDeleteResponse"),
    "plans": (None, "_PlanAvailableListResponse"),
    "all_plans": (None, "_PlanListResponse"),
    "actions": (None, "_ActionListResponse"),
    "list_keys": (None, "_SshKeyListResponse"),
    "add_key": ("_SshKeyCreateRequest", None),
    "delete_key": (None, None),
}


def error(status, message):
    return Refusal(status, {"status": "error", "message": message})


class FakeSeeweb(FakeCloud):
    name = "seeweb"
    key_variable = "ECSAPI_TOKEN"
    user = "ecuser"
    no_capacity = error(200, "Plan is not available in this region")
    regions = ("it-fr2",)
    longest_notes = 60
    creation = "completed"  # the status of the actions that make servers

    def __init__(self, bed=None):
        super().__init__(bed)
        self.images = dict.fromkeys(IMAGES, True)  # whether each is active

    def offer(self):
        return Offer(Place("seeweb", "it-fr2"), "ECS1GPU6", 4, 32, Accelerator("L4"), price=0.38)

    def next_offer(self):
        self.regions = ("it-fr2", "it-mi2")
        return replace(self.offer(), place=Place("seeweb", "it-mi2"))

    def invented_error(self, status, code):
        return error(status, code)

    def add_foreign_machine(self, name):
        return self.add_machine(name, {"location": "it-fr2"}).id

    def notes_in(self, request):
        if len(request.body["notes"]) > self.longest_notes:
            raise error(400, "The notes are too long")
        return request.body["notes"]

    def authenticate(self, request):
        if request.headers.get("X-APITOKEN") != API_KEY:
            raise self.unauthorized

    def check_exchange(self, name, request, status, body):
        models = importlib.import_module("ecsapi._api")
        for value, model in zip((request.body, body), MODELS[name], strict=True):
            if model and status == 200 and body["status"] != "error":
                getattr(models, model).model_validate(value, extra="forbid")

    def describe(self, machine):
        return {
            **{"name": machine.id, "notes": machine.name, "ipv4": machine.ip, "ipv6": "", "status": "Booted"},
            **{"plan": "ECS1GPU6", "plan_size": {**SIZE, "core": "4"}, "location_label": ""},
            "location": machine.data["location"],
            **{"reserved_plans": [], "is_reserved": False, "reserved_until": "", "so": "", "so_label": ""},
            **{"creation_date": machine.created, "progress": 100, "user": "ops", **VERSION},
        }

    def action(self, id, kind):
        action = {"id": next(self.numbers), "status": "in-progress", "user": "ops", "created_at": LONG_AGO}
        return {**action, "resource": id, "resource_type": "ECS", "type": kind, "progress": 0}

    @route("GET", f"{API}/plans/availables")
    def plans(self, request):
        image = {"id": 1, "creation_date": LONG_AGO, "status": "CD", "public": True, "cloud_image": False, **VERSION}
        image |= {"required_disk": 10, **dict.fromkeys(("uuid", "description", "notes", "so_base", "version"), "")}
        plan = {**PLAN, "default_image": "ubuntu-2204-nvidia-driver"}
        plan["os_availables"] = [{**image, "name": name, "active_flag": flag} for name, flag in self.images.items()]
        plan["region_availables"] = [] if self.is_full else [{"region": name, "hosts": []} for name in self.regions]
        plans = [{**plan, "name": name, "windows": name.endswith("W")} for name in ("ECS1GPU6", "eCS4W")]
        return {"status": "ok", "plans": plans}

    @route("GET", f"{API}/plans")
    def all_plans(self, request):
        return {"status": "ok", "plans": [{**PLAN, "name": "ECS1GPU6", "windows": False, "available_regions": []}]}

    @route("GET", f"{API}/actions")
    def actions(self, request):
        assert set(request.query) == {"start", "length", "resource"}
        action = {**self.action(request.query["resource"], "create_server"), "status": self.creation}
        return {"status": "ok", "actions": [action], "total_actions": 1}

    @route("GET", f"{API}/servers")
    def servers(self, request):
        return {"status": "ok", "count": len(self.listed()), "server": list(map(self.describe, self.listed()))}

    @route("GET", f"{API}/servers/{{id}}")
    def server(self, request, id):
        return {"status": "ok", "server": self.describe(self.machine(id))}

    @route("GET", f"{API}/servers/{{id}}/status")
    def status(self, request, id):
        power = "RUNNING" if self.machine(id).running else "SHUTOFF"
        return {"status": "ok", "server": {"name": id, "current_status": power}}

    @route("POST", f"{API}/servers", "create")
    def create(self, request):
        body = request.body
        assert body["plan"] == "ECS1GPU6" and body["location"] in self.regions and self.images[body["image"]]
        if re.search(r"[~.]/", body["user_customize"]):
            raise error(400, "Cant use relative path in user scripts")
        keys = [next(key["key"] for key in self.keys.values() if key["label"] == body["ssh_key"])]
        id = f"ec{next(self.numbers)}"
        machine = self.add_machine(
            self.notes_in(request), body, id, authorized_keys=keys, boot_script=body["user_customize"]
        )
        return {"status": "ok", "action_id": 1, "server": self.describe(machine)}

    @route("PUT", f"{API}/servers/{{id}}")
    def update(self, request, id):
        self.machine(id).name = self.notes_in(request)
        return {"status": "ok"}

    @route("POST", f"{API}/servers/{{id}}/actions")
    def act(self, request, id):
        self.set_power(id, request.body["type"] == "power_on")
        return self.action(id, request.body["type"])

    @route("DELETE", f"{API}/servers/{{id}}", "delete")
    def delete(self, request, id):
        self.remove_machine(id)
        return {"status": "ok", "action": self.action(id, "delete_server")}

    @route("GET", f"{API}/sshkeys")
    def list_keys(self, request):
        return {"status": "ok", "pubkeys": list(self.keys.values())}

    @route("POST", f"{API}/sshkeys")
    def add_key(self, request):
        if any(key["label"] == request.body["label"] for key in self.keys.values()):
            raise Refusal(400, {"status": "error"})
        id = next(self.numbers)
        self.keys[str(id)] = {"id": id, "created_at": LONG_AGO, **request.body}
        return {"status": "ok"}

    @route("DELETE", f"{API}/sshkeys/{{id}}")
    def delete_key(self, request, id):
        if not self.keys.pop(id, None):
            raise self.not_found
        return {"status": "ok"}
