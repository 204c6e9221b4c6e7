"""DigitalOcean's API. Requests and replies are checked against the shapes in pydo's reference.

That reference leaves out the bodies of a new droplet and of an action. Those here are from the API description, in
GitHub's digitalocean/openapi (droplet_create.yml), and from the reference's own list of actions. A locked droplet
is as the description's droplet.yml and DigitalOcean's Terraform provider have it. The wording of refusals is from
users' reports in digitalocean/api-v2.
"""

import re
import textwrap
from dataclasses import replace
from functools import cache

from ansible_collections.skylaunch.cluster.plugins.module_utils.plan.offer import Offer, Place
from ansible_collections.skylaunch.cluster.plugins.module_utils.task.model import Accelerator

from tests.fakes import cloud_init
from tests.fakes.common.cloud import FakeCloud
from tests.fakes.common.server import Refusal, route

DROPLET_FIELDS = {"name", "region", "size", "image", "ssh_keys", "tags", "user_data"}
SIZE = {"available": True, "disk": 160, "transfer": 5.0}
SIZES = {
    "s-4vcpu-8gb": {**SIZE, "slug": "s-4vcpu-8gb", "vcpus": 4, "memory": 8192, "price_hourly": 0.07143},
    "gpu-l40sx1-48gb": {
        **SIZE,
        **{"slug": "gpu-l40sx1-48gb", "vcpus": 8, "memory": 65536, "price_hourly": 1.57},
        "gpu_info": {"count": 1, "model": "nvidia_l40s"},
    },
}


def error(status, id, message):
    return Refusal(status, {"id": id, "message": message})


@cache
def shape(operation, marker):
    """The example under `marker` in the reference of an operation such as `droplets_list`, as a value."""
    import pydo.operations

    group, method = re.fullmatch(r"(.*)_([a-z]+)", operation).groups()
    text = getattr(getattr(pydo.operations, group.title().replace("_", "") + "Operations"), method).__doc__
    block = re.search(rf"^( *){marker} \{{\n.*?^\1\}}", text, re.DOTALL | re.MULTILINE)[0]
    stack = [{}]
    # Comments run over several lines, so only lines that start like a field or a bracket count.
    for line in textwrap.dedent(block).splitlines()[1:-1]:
        name, value = re.match(
            r'\s*(?:"(\w+)": )?(\{\}|[\[\]{}](?=,?$)|"[^"]*"(?=,?$|,?  #)|[\w.]+(?=,?  #))?', line
        ).groups()
        if value in ("}", "]"):
            stack.pop()
        elif value and (name or isinstance(stack[-1], list)):
            known = {"{": {}, "{}": {}, "[": [], "0": 0, "0.0": 0.0, "bool": True, "True": True, "False": True}
            member = known.get(value, "")
            stack[-1].append(member) if name is None else stack[-1].update({name: member})
            if value in ("{", "["):
                stack.append(member)
    return stack[0]


def assert_fits(value, example):
    assert type(value) is type(example), (value, example)
    if isinstance(value, list):
        for member in value:
            assert_fits(member, example[0])
    elif isinstance(value, dict) and example:
        for name, member in value.items():
            assert_fits(member, example[name])


class FakeDigitalOcean(FakeCloud):
    name = "do"
    key_variable = "DIGITALOCEAN_ACCESS_TOKEN"
    user = "root"
    unauthorized = error(401, "unauthorized", "Unable to authenticate you.")
    forbidden = error(403, "forbidden", "You are not authorized to perform this operation")
    not_found = error(404, "not_found", "The resource you requested could not be found.")
    rate_limited = error(429, "too_many_requests", "API Rate limit exceeded.")
    no_capacity = error(422, "unprocessable_entity", "Size is not available in this region.")
    pending = error(422, "unprocessable_entity", "Droplet already has a pending event.")

    def __init__(self, bed=None):
        super().__init__(bed)
        self.tags = set()
        self.obeys_shutdown = True
        self.regions = ["tor1"]
        self.account_status = "active"
        self.locked_for = 0  # how many calls a new droplet refuses

    def offer(self):
        return Offer(Place("do", "tor1"), "gpu-l40sx1-48gb", 8, 64, Accelerator("L40S"), price=1.57)

    def next_offer(self):
        self.regions = ["tor1", "nyc2"]
        return replace(self.offer(), place=Place("do", "nyc2"))

    def invented_error(self, status, code):
        return error(status, code, "The request could not be processed.")

    def unlocked(self, id):
        machine = self.machine(id)
        if machine.data.get("locked_for"):
            machine.data["locked_for"] -= 1
            raise self.pending
        return machine

    def everything(self):
        return [*super().everything(), *self.tags]

    def add_foreign_machine(self, name):
        return self.add_machine(name, {"size": "s-4vcpu-8gb", "region": "tor1", "tags": []}).id

    def check_exchange(self, name, request, status, body):
        if name == "ssh_keys_create":
            assert_fits(request.body, shape(name, "body ="))
        if name.endswith(("_list", "_get")) and status == 200:
            assert_fits(body, shape(name, "response =="))

    def paged(self, request, field, items):
        number, size = int(request.query["page"]), int(request.query["per_page"])
        assert size <= 200
        items, more = self.page(items, (number - 1) * min(size, self.page_size or size), size)
        return {field: items, "links": {"pages": {"next": f"{self.url}?page={number + 1}"}} if more else {}}

    @route("GET", "/v2/account")
    def account_get(self, request):
        return {"account": {"email": "ops@example.com", "status": self.account_status, "team": {"name": "Research"}}}

    @route("GET", "/v2/sizes")
    def sizes_list(self, request):
        return self.paged(request, "sizes", [{**size, "regions": self.regions} for size in SIZES.values()])

    @route("GET", "/v2/droplets")
    def droplets_list(self, request):
        wants_gpus = request.query.get("type") == "gpus"
        droplets = [
            {
                "id": int(machine.id),
                "name": machine.name,
                "status": "new" if machine.data.get("locked_for") else "active" if machine.running else "off",
                "created_at": machine.created,
                "region": {"slug": machine.data["region"]},
                "size_slug": machine.data["size"],
                "tags": machine.data["tags"],
                "networks": {"v4": [{"type": kind, "ip_address": machine.ip} for kind in ("public", "private")]},
            }
            for machine in self.listed()
            if ("gpu_info" in SIZES[machine.data["size"]]) == wants_gpus
        ]
        return self.paged(request, "droplets", droplets)

    @route("POST", "/v2/droplets", "create", 202)
    def droplets_create(self, request):
        body = request.body
        assert {"name", "region", "size", "image"} <= set(body) <= DROPLET_FIELDS
        assert body["region"] in self.regions and body["size"] in SIZES and len(body["user_data"]) <= 64 * 1024
        assert all(re.fullmatch(r"[\w:-]{1,255}", tag) for tag in body["tags"])
        keys = [self.keys[str(id)]["public_key"] for id in body["ssh_keys"]]
        script = cloud_init.as_script(body["user_data"], "root")
        data = {**body, "locked_for": self.locked_for}
        machine = self.add_machine(body["name"], data, authorized_keys=keys, boot_script=script)
        self.tags.update(body["tags"])
        return {"droplet": {"id": int(machine.id)}}

    @route("DELETE", "/v2/droplets/{id}", "delete", 204)
    def droplets_destroy(self, request, id):
        self.remove_machine(self.unlocked(id).id)

    @route("DELETE", "/v2/droplets", "delete", 204)
    def droplets_destroy_by_tag(self, request):
        for machine in list(self.machines.values()):
            if request.query["tag_name"] in machine.data["tags"]:
                self.remove_machine(machine.id)

    @route("POST", "/v2/droplets/{id}/actions", status=201)
    def droplet_actions_post(self, request, id):
        action = request.body["type"]
        assert action in ("rename", "shutdown", "power_off", "power_on")
        machine = self.unlocked(id)
        if action == "rename":
            machine.name = request.body["name"]
        elif action != "shutdown" or self.obeys_shutdown:
            self.set_power(id, action == "power_on")
        return {"action": {"id": next(self.numbers), "status": "in-progress", "type": action}}

    @route("GET", "/v2/account/keys")
    def ssh_keys_list(self, request):
        return self.paged(request, "ssh_keys", list(self.keys.values()))

    @route("POST", "/v2/account/keys", status=201)
    def ssh_keys_create(self, request):
        if any(key["public_key"] == request.body["public_key"] for key in self.keys.values()):
            raise error(422, "unprocessable_entity", "SSH Key is already in use on your account")
        id = next(self.numbers)
        self.keys[str(id)] = {"id": id, **request.body}
        return {"ssh_key": self.keys[str(id)]}

    @route("DELETE", "/v2/account/keys/{id}", status=204)
    def ssh_keys_delete(self, request, id):
        if not self.keys.pop(id, None):
            raise self.not_found

    @route("GET", "/v2/tags")
    def tags_list(self, request):
        return self.paged(request, "tags", [{"name": name} for name in sorted(self.tags)])

    @route("POST", "/v2/tags", status=201)
    def tags_create(self, request):
        assert re.fullmatch(r"[\w:-]{1,255}", request.body["name"])
        self.tags.add(request.body["name"])
        return {"tag": {"name": request.body["name"]}}

    @route("POST", "/v2/tags/{name}/resources", status=204)
    def tags_assign_resources(self, request, name):
        for data in self.droplets_to_tag(request, name):
            data["tags"] = sorted({*data["tags"], name})

    @route("DELETE", "/v2/tags/{name}/resources", status=204)
    def tags_unassign_resources(self, request, name):
        for data in self.droplets_to_tag(request, name):
            data["tags"] = sorted({*data["tags"]} - {name})

    def droplets_to_tag(self, request, name):
        assert_fits(request.body, {"resources": [{"resource_id": "", "resource_type": ""}]})
        ids = [each["resource_id"] for each in request.body["resources"] if each["resource_type"] == "droplet"]
        if name not in self.tags or not set(ids) <= set(self.machines):
            raise self.not_found
        return [self.machines[id].data for id in ids]

    @route("DELETE", "/v2/tags/{name}", status=204)
    def tags_delete(self, request, name):
        self.tags.discard(name)
