"""Vast's API. Searches, rentals and replies are checked against the fields that vastai knows.

From Vast's API reference: `onstart` holds at most 4048 characters, and a container has CONTAINER_ID and a key of its
own in CONTAINER_API_KEY. A new instance has no status, then `loading`; one that is `exited`, `offline` or `unknown`
never runs. dstack has also met one that stays `created` with an error of its runtime, and one that Vast stops.
"""

import dataclasses
import json
import operator
from dataclasses import replace

from ansible_collections.skylaunch.cluster.plugins.module_utils.plan.offer import Offer, Place
from ansible_collections.skylaunch.cluster.plugins.module_utils.task.model import Accelerator

from tests.fakes.common.cloud import FakeCloud
from tests.fakes.common.server import Refusal, route

MAPPED = 40000
HOST = {"host_id": 1, "num_gpus": 1, "cpu_cores_effective": 16.0, "cpu_ram": 65536}
HOST |= {"disk_space": 900, "direct_port_count": 50, "geolocation": "Quebec, CA", "storage_total_cost": 0.05}
HOST |= {"cuda_max_good": 13.0, "reliability": 0.99, "inet_down": 900.0, "compute_cap": 890}


def market_offer(id, gpu_name, gpu_ram=24564, price=0.4, bid=0.2, **host):
    offer = {"id": id, "machine_id": id + 100, "gpu_name": gpu_name, "gpu_ram": gpu_ram}
    return {**HOST, **offer, "dph_total": price, "min_bid": bid, **host}


OFFERS = [
    market_offer(71, "RTX 4090"),
    market_offer(72, "A100 SXM4", 81920, 1.1, 0.6),
    market_offer(73, "RTX 6000Ada", 49140, 0.7, 0.4),
    market_offer(74, "RTX 3090", price=0.5),
    # Cheaper, and each under one floor.
    market_offer(81, "RTX 4090", price=0.3, cuda_max_good=12.2),
    market_offer(82, "RTX 4090", price=0.3, reliability=0.7),
    market_offer(83, "RTX 4090", price=0.3, inet_down=20.0),
    market_offer(84, "GTX 750 Ti", 2048, 0.02, compute_cap=500),
]
COMPARE = {"eq": operator.eq, "gte": operator.ge, "in": lambda value, among: value in among}


def error(status, code, message):
    return Refusal(status, {"success": False, "error": code, "msg": message})


def fields(model):
    return {field.name for field in dataclasses.fields(model)}


class FakeVast(FakeCloud):
    name = "vast"
    key_variable = "VAST_API_KEY"
    user = "root"
    ssh_port = MAPPED + 22
    no_capacity = error(400, "invalid_args", "error 404/3603: no_such_ask Instance type by id 71 is not available.")
    gpus_are_taken = False

    def __init__(self, bed=None):
        super().__init__(bed)
        self.offers = list(OFFERS)
        self.bad_hosts = {}  # by machine_id, the fields that its instances show in the end

    def offer(self):
        hardware = ("1x-RTX_4090", 16, 64, Accelerator("RTX4090"))
        return Offer(Place("vast", "CA"), *hardware, price=0.4, details={"id": "71", "host": "171"})

    def next_offer(self):
        hardware = {"instance_type": "1x-RTX_3090", "accelerator": Accelerator("RTX3090"), "price": 0.5}
        return replace(self.offer(), **hardware, details={"id": "74", "host": "174"})

    def invented_error(self, status, code):
        return error(status, code, "The request was refused.")

    def add_foreign_machine(self, name):
        return self.add_machine(name, {"env": {}}).id

    def authenticate(self, request):
        if request.headers.get("Authorization") != f"Bearer own-key-{request.path.strip('/').split('/')[-1]}":
            super().authenticate(request)

    def check_exchange(self, name, request, status, body):
        from vastai.api.query import offers_fields
        from vastai.data.instance import CreateInstanceResponse, Instance
        from vastai.data.offer import Offer

        if status != 200:
            return
        if name == "search":
            assert set(request.body) - {"order", "type", "limit", "allocated_storage"} <= set(offers_fields)
            assert all(set(offer) <= fields(Offer) for offer in body["offers"])
        elif name == "instances":
            assert all(set(instance) <= fields(Instance) for instance in body["instances"])
        elif name == "rent":
            CreateInstanceResponse(**body)

    @route("GET", "/api/v0/users/current")
    def current_user(self, request):
        return {"id": 7, "email": "ops@example.com"}

    @route("POST", "/api/v0/bundles/", "read")
    def search(self, request):
        def fits(offer):
            offer = {**offer, "geolocation": offer["geolocation"][-2:]}
            tests = [(offer[name], *test.items()) for name, test in request.body.items() if name in offer]
            return all(COMPARE[how](value, wanted) for value, (how, wanted) in tests)

        return {"offers": list(filter(fits, self.offers))}

    def describe(self, machine):
        env = machine.data["env"]
        inner = [22, *(int(name.split(":")[1]) for name in env if name.startswith("-p "))]
        ports = {f"{port}/tcp": [{"HostIp": "0.0.0.0", "HostPort": str(MAPPED + port)}] for port in inner}
        return {
            "id": int(machine.id),
            "label": machine.name,
            "actual_status": "running" if machine.running else "exited",
            "intended_status": machine.data.get("intended", "running"),
            "public_ipaddr": machine.ip,
            "start_date": machine.created_at,
            "extra_env": [list(pair) for pair in env.items()],
            **({"ports": ports} if machine.running else {}),
            **machine.data.get("shows", {}),
            **next(machine.data.get("first_shows", iter(())), {}),
        }

    @route("GET", "/api/v1/instances/")
    def instances(self, request):
        start = int(request.query.get("after_token", 0))
        machines, more = self.page(self.listed(), start, json.loads(request.query["limit"]))
        token = str(start + len(machines)) if more else None
        return {"instances": [self.describe(machine) for machine in machines], "next_token": token}

    @route("PUT", "/api/v0/asks/{offer}/", "create")
    def rent(self, request, offer):
        body = request.body
        (host,) = [each["machine_id"] for each in self.offers if each["id"] == int(offer)]
        assert "ssh" in body["runtype"]
        assert len(body["onstart"]) <= 4048
        id = next(self.numbers)
        script = f"export CONTAINER_ID={id} CONTAINER_API_KEY=own-key-{id}\n{body['onstart']}"
        first = ({"actual_status": status, "ports": None} for status in (None, "loading"))
        data = {**body, "first_shows": first, "shows": self.bad_hosts.get(host, {})}
        self.add_machine(body["label"], data, id, boot_script=script)
        return {"success": True, "new_contract": id}

    @route("PUT", "/api/v0/instances/{id}/")
    def change(self, request, id):
        machine = self.machine(id)
        assert request.body.keys() == {"label"} or request.body in ({"state": "running"}, {"state": "stopped"})
        machine.name = request.body.get("label", machine.name)
        if state := request.body.get("state"):
            machine.data["intended"] = state
            if state == "running" and self.gpus_are_taken:
                raise error(200, "resources_unavailable", "Required resources are currently unavailable, queued.")
            self.set_power(id, state == "running")
        return {"success": True}

    @route("DELETE", "/api/v0/instances/{id}/", "delete")
    def destroy(self, request, id):
        self.remove_machine(id)
        return {"success": True}

    @route("POST", "/api/v0/instances/{id}/ssh/")
    def attach_key(self, request, id):
        if node := self.machine(id).node:
            node.authorize(request.body["ssh_key"])
        return {"success": True}
