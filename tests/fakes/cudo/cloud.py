"""Cudo's API. Requests and replies are checked against the models of cudo-compute.

Errors are gRPC statuses, as its `Status` model says. The words for a lack of hosts are those that dstack has met.
"""

import re
from dataclasses import replace

from ansible_collections.skylaunch.cluster.plugins.module_utils.plan.offer import Offer, Place
from ansible_collections.skylaunch.cluster.plugins.module_utils.task.model import Accelerator

from tests.fakes.common.cloud import FakeCloud
from tests.fakes.common.server import Refusal, route

PROJECT = "/v1/projects/research"
DATA_CENTRES = ("se-stockholm-1", "no-kristiansand-1")
IMAGES = [
    "debian-12",
    "ubuntu-2004",
    "ubuntu-2204",
    *(f"ubuntu-2204-nvidia-535-docker-v{day}" for day in (20240214, 20241017)),
]
MODELS = {
    "profile": (None, "Profile"),
    "images": (None, "ListPublicVMImagesResponse"),
    "list_vms": (None, "ListVMsResponse"),
    "create_vm": ("CreateVMBody", "CreateVMResponse"),
    "terminate": (None, "TerminateVMResponse"),
    "start": (None, "StartVMResponse"),
    "stop": (None, "StopVMResponse"),
    "metadata": ("UpdateVMMetadataBody", "UpdateVMMetadataResponse"),
    "expire_time": ("UpdateVMExpireTimeBody", "UpdateVMExpireTimeResponse"),
}
PLAIN = {"str": str, "datetime": str, "int": int, "bool": bool, "dict(str, str)": dict}


def error(status, code, message):
    return Refusal(status, {"code": code, "message": message, "details": []})


def assert_fits(value, kind):
    import cudo_compute

    if kind in PLAIN:
        assert isinstance(value, PLAIN[kind]), (value, kind)
    elif kind.startswith("list["):
        for member in value:
            assert_fits(member, kind[5:-1])
    elif isinstance(value, str):
        assert value in vars(getattr(cudo_compute, kind)).values(), (value, kind)
    else:
        model = getattr(cudo_compute, kind)
        names = {wire: name for name, wire in model.attribute_map.items()}
        model(**{names[wire]: member for wire, member in value.items()})  # refuses a lack of required fields
        for wire, member in value.items():
            assert_fits(member, model.swagger_types[names[wire]])


class FakeCudo(FakeCloud):
    name = "cudo"
    key_variable = "CUDO_API_KEY"
    user = "root"
    unauthorized = error(401, 16, "Unauthenticated")
    forbidden = error(403, 7, "Permission denied")
    not_found = error(404, 5, "Not found")
    rate_limited = error(429, 8, "Too many requests")
    no_capacity = error(400, 3, "There are no hosts available for your specified virtual machine.")

    @property
    def environment(self):
        return {**super().environment, "CUDO_PROJECT_ID": "research"}

    def offer(self):
        return Offer(
            Place("cudo", "se-stockholm-1"), "ice-lake-a40-compute_1x4v8gb", 4, 8, Accelerator("A40"), price=0.39
        )

    def next_offer(self):
        return replace(self.offer(), place=Place("cudo", DATA_CENTRES[1]))

    def invented_error(self, status, code):
        return error(status, 5 if status == 404 else 3, code)

    def add_foreign_machine(self, name):
        return self.add_machine(name, {}, name).id

    def check_exchange(self, name, request, status, body):
        asked, answered = MODELS[name]
        assert_fits(request.body, asked) if asked else None
        assert_fits(body, answered if status == 200 else "Status")

    @route("GET", "/v1/auth")
    def profile(self, request):
        return {"emailAddress": "ops@example.com"}

    @route("GET", "/v1/vms/public-images")
    def images(self, request):
        image = {
            "name": "",
            "description": "",
            "displayName": "",
            "platform": "",
            "sizeGib": 9,
            "installedPackages": [],
        }
        return {"images": [{"id": id, **image} for id in IMAGES]}

    @route("GET", f"{PROJECT}/vms")
    def list_vms(self, request):
        vms = [
            {
                "id": machine.id,
                "datacenterId": machine.data.get("dataCenterId", DATA_CENTRES[0]),
                "state": "ACTIVE" if machine.running else "STOPPED",
                "externalIpAddress": machine.ip,
                "internalIpAddress": machine.ip,
                "createTime": machine.created,
                **{name: machine.data[name] for name in ("metadata", "expireTime") if name in machine.data},
            }
            for machine in self.listed()
        ]
        return {"VMs": vms}

    @route("POST", f"{PROJECT}/vm", "create")
    def create_vm(self, request):
        body, id = request.body, request.body["vmId"]
        assert re.fullmatch(r"[a-z][a-z0-9-]{0,62}", id) and body["bootDiskImageId"] in IMAGES
        assert body["machineType"] == "ice-lake-a40-compute" and body["dataCenterId"] in DATA_CENTRES
        if id in self.machines:
            raise error(409, 6, "A vm with that id already exists")
        self.add_machine(id, body, id, authorized_keys=body["customSshKeys"], boot_script=body["startScript"])
        return {"id": id}

    @route("POST", f"{PROJECT}/vms/{{id}}/terminate", "delete")
    def terminate(self, request, id):
        self.remove_machine(id)
        return {}

    @route("POST", f"{PROJECT}/vms/{{id}}/start")
    def start(self, request, id):
        self.set_power(id, True)
        return {}

    @route("POST", f"{PROJECT}/vms/{{id}}/stop")
    def stop(self, request, id):
        self.set_power(id, False)
        return {}

    @route("POST", f"{PROJECT}/vm/{{id}}/metadata")
    def metadata(self, request, id):
        data = self.machine(id).data
        data["metadata"] = {**(data["metadata"] if request.body.get("merge") else {}), **request.body["metadata"]}
        return {}

    @route("POST", f"{PROJECT}/vm/{{id}}/expire-time")
    def expire_time(self, request, id):
        self.machine(id).data["expireTime"] = request.body["expireTime"]
        return request.body
