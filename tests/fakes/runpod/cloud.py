"""RunPod's REST API v2, and no GraphQL, which RunPod retires. Requests are checked in `description`.

From `api-reference-v2/openapi.json` in runpod/docs: the replies, a pod's states and the actions that each allows, the
statuses of errors, and the rules that no schema holds. From the pages there: the GPUs' ids (`gpu-types.mdx`), a CPU
pod's disk (`flash/configuration/cpu-types.mdx`), and a pod's variables. The words for a lack of capacity, and that a
pod's own key may be refused, are what users report.
"""

import re
from http import HTTPStatus

from ansible_collections.skylaunch.cluster.plugins.module_utils.plan.offer import Offer, Place
from ansible_collections.skylaunch.cluster.plugins.module_utils.task.model import Accelerator

from tests.fakes.common.cloud import API_KEY, FakeCloud
from tests.fakes.common.server import Refusal, route
from tests.fakes.runpod.description import check_request

PRO_6000 = "NVIDIA RTX PRO 6000 Blackwell"
# By the name in price lists.
GPU_IDS = {
    "A40": "NVIDIA A40",
    "A100-80GB-SXM": "NVIDIA A100-SXM4-80GB",
    "B300": "NVIDIA B300 SXM6 AC",
    "H100-NVL": "NVIDIA H100 NVL",
    "NVIDIA-H200-NVL": "NVIDIA H200 NVL",
    "PRO-6000-MIG-24GB": f"{PRO_6000} Server Edition MIG 1g.24gb",
    "RTX2000-Ada": "NVIDIA RTX 2000 Ada Generation",
    "RTX3080-Ti": "NVIDIA GeForce RTX 3080 Ti",
    "RTX4080SUPER": "NVIDIA GeForce RTX 4080 SUPER",
    "RTX4090": "NVIDIA GeForce RTX 4090",
    "RTXA6000": "NVIDIA RTX A6000",
    "RTXPRO4500": "NVIDIA RTX PRO 4500 Blackwell",
    "RTXPRO6000-MaxQ": f"{PRO_6000} Max-Q Workstation Edition",
    "Tesla-V100": "Tesla V100-PCIE-16GB",
    "V100-SXM2-32GB": "Tesla V100-SXM2-32GB",
}
DISK_PER_CPU = {"cpu3c": 10, "cpu3g": 10, "cpu5c": 15}
DATA_CENTRES = ("CA-MTL-1", "CA-MTL-3", "US-CA-2", "EU-RO-1")
ACTIONS = {
    **{status: ["stop", "terminate"] for status in ("PROVISIONING", "STARTING")},
    "RUNNING": ["stop", "restart", "terminate"],
    **{status: ["start", "terminate"] for status in ("EXITED", "ERROR")},
}
MAPPED = 40000


def error(status, detail, headers=None):
    body = {"title": HTTPStatus(status).phrase, "status": status, "detail": detail}
    return Refusal(status, body, {"Content-Type": "application/problem+json", **(headers or {})})


def operation_id(route_name):
    return re.sub(r"_(.)", lambda found: found[1].upper(), route_name)


class FakeRunPod(FakeCloud):
    """Each route is named after its operation. A machine's `data` is its request, and a `status` that overrides."""

    name = "runpod"
    key_variable = "RUNPOD_API_KEY"
    user = "root"
    ssh_port = MAPPED + 22
    unauthorized = error(401, "invalid bearer token")
    forbidden = error(403, "access denied")
    not_found = error(404, "pod not found")
    rate_limited = error(429, "rate limit exceeded for the minute window", {"Retry-After": 0})
    no_capacity = error(400, "There are no longer any instances available with the requested specifications.")
    own_key_may = ("POST", "DELETE")
    sold_out = ()  # data centres
    new_pods_go_through = ("PROVISIONING", "STARTING")  # one listing each
    new_pods_end_in = None

    def offer(self):
        return Offer(Place("runpod", "CA", "CA-MTL-1"), "1x_A40_SECURE", 9, 50, Accelerator("A40"), price=0.4)

    def next_offer(self):
        return Offer(Place("runpod", "RO", "EU-RO-1"), "1x_A40_SECURE", 9, 50, Accelerator("A40"), price=0.4)

    def invented_error(self, status, code):
        return error(status, code)

    def add_foreign_machine(self, name):
        return self.add_machine(name, {"ports": ["22/tcp"], "env": {}}).id

    def authenticate(self, request):
        key = request.headers.get("Authorization", "").removeprefix("Bearer ")
        if key.startswith("pod-key-"):
            is_own = request.path.removesuffix("/action") == f"/v2/pods/{key.removeprefix('pod-key-')}"
            if not is_own or request.method not in self.own_key_may:
                raise self.forbidden
        elif key != API_KEY:
            raise self.unauthorized

    def find_route(self, request):
        function, parts = super().find_route(request)
        check_request(operation_id(function.__name__), request, parts)
        return function, parts

    def status_of(self, machine):
        if not machine.running:
            return "EXITED"
        return next(iter(machine.data.get("pending", ())), None) or machine.data.get("status") or "RUNNING"

    def describe(self, machine):
        given, status = machine.data, self.status_of(machine)
        inner = [int(port.removesuffix("/tcp")) for port in given["ports"]]
        ports = [{"private": port, "public": MAPPED + port, "type": "tcp", "ip": machine.ip} for port in inner]
        direct = {"host": machine.ip, "port": self.ssh_port, "username": "root", "command": f"ssh root@{machine.ip}"}
        if status == "RUNNING":
            given.setdefault("startedAt", machine.created)
        return {
            "id": machine.id,
            "name": machine.name,
            "status": status,
            "actions": ACTIONS[status],
            "image": given.get("image", "ubuntu"),
            "args": given.get("args", ""),
            "disk": given.get("disk", 10),
            "ports": given["ports"],
            "env": given["env"],
            "mounts": given.get("mounts", {}),
            "cloud": given.get("cloud", "SECURE"),
            "dataCenterId": (given.get("dataCenterIds") or DATA_CENTRES)[0],
            "ssh": {"proxy": None, "direct": direct if status == "RUNNING" else None},
            "runtime": {"ports": ports} if status == "RUNNING" else None,
            "cost": 0.0 if status == "EXITED" else 0.4,
            "locked": False,
            "globalNetworking": {"enabled": False},
            "createdAt": machine.created,
            "startedAt": given.get("startedAt"),
            **dict.fromkeys(("registry", "template", "cudaVersion")),
        }

    @route("GET", "/v2/catalog/datacenters")
    def list_data_centers(self, request):
        def describe(id):
            level = "NONE" if id in self.sold_out else "LOW"
            gpus = [{"id": gpu, "name": name, "availability": level} for name, gpu in GPU_IDS.items()]
            stock = {"gpuAvailability": gpus} if "GPU_AVAILABILITY" in request.query.get("include", "") else {}
            fixed = {"region": "UNKNOWN", "networkVolumeTypes": [], "compliance": [], "globalNetwork": False}
            return {"id": id, "name": id, **fixed, **stock}

        return {"dataCenters": [describe(id) for id in DATA_CENTRES]}

    @route("GET", "/v2/pods")
    def list_pods(self, request):
        start = int(request.query.get("cursor", "from+0").removeprefix("from+"))
        machines, more = self.page(self.listed(), start, 1000)
        pods = [self.describe(machine) for machine in machines]
        for machine in machines:
            machine.data["pending"] = machine.data.get("pending", ())[1:]
        cursor = f"from+{start + len(machines)}" if more else None
        return {"pods": pods, "pagination": {"nextCursor": cursor, "hasNextPage": more}}

    @route("POST", "/v2/pods", "create", 201)
    def create_pod(self, request):
        given, places = request.body, request.body.get("dataCenterIds") or DATA_CENTRES
        assert ("gpu" in given) != ("cpu" in given) and set(places) <= set(DATA_CENTRES)
        if cpu := given.get("cpu"):
            assert cpu["vcpuCount"].bit_count() == 1
            if "persistent" in given.get("mounts", {}):
                raise error(400, "a CPU pod can't have a persistent mount")
            if given["disk"] > DISK_PER_CPU[cpu["id"]] * cpu["vcpuCount"]:
                raise error(400, "the container disk is too large for this instance")
        elif given["gpu"]["id"] not in GPU_IDS.values():
            raise error(400, "unknown GPU type")
        elif set(places) <= set(self.sold_out):
            raise self.no_capacity
        id = f"pod{next(self.numbers)}"
        # As in a container, the variables are the start command's alone, and nothing else starts sshd.
        script = f"export RUNPOD_POD_ID={id} RUNPOD_API_KEY=pod-key-{id}; exec {given['args']}"
        data = {**given, "pending": self.new_pods_go_through, "status": self.new_pods_end_in}
        return self.describe(self.add_machine(given["name"], data, id, sshd=False, boot_script=script))

    @route("POST", "/v2/pods/{id}/action")
    def pod_action(self, request, id):
        machine, action = self.machine(id), request.body["action"]
        assert action in ("start", "stop")
        if action not in ACTIONS[self.status_of(machine)]:
            raise error(409, f"{action} is not valid for this pod's status")
        machine.data |= {"pending": (), "status": None}
        self.set_power(id, action == "start")
        return self.describe(machine)

    @route("DELETE", "/v2/pods/{id}", "delete", 204)
    def delete_pod(self, request, id):
        self.remove_machine(id)
