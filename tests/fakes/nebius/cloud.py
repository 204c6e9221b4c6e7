"""One Nebius tenant. The rules that it asserts are those in the comments of the SDK's messages."""

from dataclasses import replace
from datetime import UTC, datetime

from ansible_collections.skylaunch.cluster.plugins.module_utils.plan.offer import Offer, Place
from ansible_collections.skylaunch.cluster.plugins.module_utils.task.model import Accelerator

from tests.fakes import cloud_init
from tests.fakes.common.cloud import API_KEY, FakeCloud
from tests.fakes.common.server import route
from tests.fakes.nebius.server import GrpcFront, refusal

TENANT, PROJECT, SUBNET, NETWORK = "tenant-e00a", "project-e00a", "vpcsubnet-e00a", "vpcnetwork-e00a"
ACCOUNT = "serviceaccount-e00a"
PREFIXES = {"SecurityGroup": "vpcsecuritygroup", "SecurityRule": "vpcsecurityrule", "GpuCluster": "computegpucluster"}


def project(id, region, year):
    metadata = {"id": id, "parent_id": TENANT, "created_at": f"{year}-01-01T00:00:00Z"}
    return {"metadata": metadata, "spec": {"region": region}}


class FakeNebius(FakeCloud):
    name = "nebius"
    key_variable = "NEBIUS_IAM_TOKEN"
    unauthorized = refusal("UNAUTHENTICATED", "the token is not valid")
    forbidden = refusal("PERMISSION_DENIED", "no permission", permission_denied={})
    not_found = refusal("NOT_FOUND", "not found", resource_not_found={})
    taken = refusal("ALREADY_EXISTS", "the name is taken", resource_already_exists={})
    in_use = refusal("FAILED_PRECONDITION", "it is in use", bad_resource_state={})
    rate_limited = refusal("RESOURCE_EXHAUSTED", "slow down", too_many_requests={}, retry_type="CALL")
    no_capacity = refusal("RESOURCE_EXHAUSTED", "no host", not_enough_resources={})
    over_quota = refusal("RESOURCE_EXHAUSTED", "over quota", quota_failure={"violations": [{"quota": "gpu.h100"}]})

    def __init__(self, bed=None):
        super().__init__(bed)
        self.front = GrpcFront(self)
        self.url = self.front.url
        self.projects = [project("project-e00b", "eu-north1", 2026), project(PROJECT, "eu-north1", 2025)]
        self.projects.append(project("project-u00a", "us-central1", 2025))
        self.parts = {}  # by id
        self.operations = {}  # by idempotency key
        self.account_key = None  # the public half
        self._providers = []

    def __enter__(self):
        self.front.start()
        return super().__enter__()

    def __exit__(self, *failure):
        for provider in self._providers:
            if "channel" in vars(provider.api):
                provider.api.channel.sync_close()
        self.front.stop()
        super().__exit__(*failure)

    def provider(self, environ=None, **settings):
        self._providers.append(super().provider(environ, **settings))
        return self._providers[-1]

    def offer(self):
        hardware = ("gpu-h100-sxm_1gpu-16vcpu-200gb", 16, 200, Accelerator("H100"))
        return Offer(Place("nebius", "eu-north1"), *hardware, price=2.95)

    def next_offer(self):
        return replace(self.offer(), place=Place("nebius", "us-central1"))

    def invented_error(self, status, code):
        return refusal({400: "INVALID_ARGUMENT", 404: "NOT_FOUND"}[status], code)

    def everything(self):
        return [*self.machines, *self.parts]

    def add_foreign_machine(self, name):
        data = {"metadata": {"parent_id": PROJECT, "name": name}, "spec": {}}
        return self.add_machine(name, data, self._new_id("computeinstance")).id

    def authenticate(self, request):
        tokens = (f"Bearer {API_KEY}", f"Bearer {ACCOUNT}")
        if request.path != "/TokenExchange/Exchange" and request.headers.get("authorization") not in tokens:
            raise self.unauthorized

    def find_route(self, request):
        try:
            return super().find_route(request)
        except AssertionError:
            kind, verb = request.path.strip("/").split("/")
            assert kind in PREFIXES, request.path
            return getattr(type(self), f"{verb.lower()}_part"), {"kind": kind}

    def _new_id(self, prefix):
        return f"{prefix}-e00n{next(self.numbers)}"

    def _begin(self, request, resource_id, failure=None):
        """An operation, whose outcome shows only when it is asked for."""
        operation = {"id": self._new_id("computeoperation"), "resource_id": resource_id}
        self.operations[request.headers["x-idempotency-key"]] = (operation, failure.reply[1] if failure else {})
        return operation

    def _paged(self, request, items):
        items = [item for item in items if item["metadata"]["parent_id"] == request.body["parent_id"]]
        start = int(request.body.get("page_token", 0))
        items, more = self.page(items, start, int(request.body["page_size"]))
        return {"items": items, "next_page_token": str(start + len(items)) if more else ""}

    def _instance(self, machine):
        addresses = {name: {"address": f"{machine.ip}/32"} for name in ("ip_address", "public_ip_address")}
        return {
            "metadata": {**machine.data["metadata"], "id": machine.id, "created_at": machine.created},
            "spec": machine.data["spec"],
            "status": {"state": "RUNNING" if machine.running else "STOPPED", "network_interfaces": [addresses]},
        }

    @route("POST", "/TokenExchange/Exchange", "read")
    def exchange_token(self, request):
        import jwt

        if not self.account_key:
            raise self.unauthorized
        claims = jwt.decode(request.body["subject_token"], self.account_key, ["RS256"], {"verify_aud": False})
        assert claims["sub"] == ACCOUNT
        return {"access_token": ACCOUNT, "token_type": "Bearer", "expires_in": 43200}

    @route("POST", "/Profile/Get", "read")
    def get_profile(self, request):
        if request.headers["authorization"].endswith(ACCOUNT):
            return {"service_account_profile": {"info": {"metadata": {"id": ACCOUNT, "parent_id": PROJECT}}}}
        user = {"id": "useraccount-e00a", "attributes": {"email": "ops@example.com"}}
        return {"user_profile": {**user, "tenants": [{"tenant_id": TENANT}]}}

    @route("POST", "/Project/List", "read")
    def list_projects(self, request):
        return self._paged(request, self.projects)

    @route("POST", "/Project/Get", "read")
    def get_project(self, request):
        return next(each for each in self.projects if each["metadata"]["id"] == request.body["id"])

    @route("POST", "/Subnet/List", "read")
    def list_subnets(self, request):
        subnets = {PROJECT: (SUBNET, NETWORK), "project-u00a": ("vpcsubnet-u00a", "vpcnetwork-u00a")}
        return self._paged(
            request,
            [
                {"metadata": {"id": subnet, "parent_id": parent}, "spec": {"network_id": network}}
                for parent, (subnet, network) in subnets.items()
            ],
        )

    @route("POST", "/Subnet/Get", "read")
    def get_subnet(self, request):
        return {"metadata": {"id": request.body["id"], "parent_id": PROJECT}, "spec": {"network_id": NETWORK}}

    @route("POST", "/Operation/Get", "read")
    def get_operation(self, request):
        operation, status = next(each for each in self.operations.values() if each[0]["id"] == request.body["id"])
        return {**operation, "status": status}

    @route("POST", "/Instance/List", "read")
    def list_instances(self, request):
        return self._paged(request, [self._instance(machine) for machine in self.listed()])

    @route("POST", "/Instance/Get", "read")
    def get_instance(self, request):
        return self._instance(self.machine(request.body["id"]))

    @route("POST", "/Instance/Create", "create")
    def create_instance(self, request):
        if earlier := self.operations.get(request.headers["x-idempotency-key"]):
            return earlier[0]
        name, spec = request.body["metadata"]["name"], request.body["spec"]
        if any(machine.name == name for machine in self.machines.values()):
            raise self.taken
        (interface,) = spec["network_interfaces"]
        assert "ip_address" in interface and {group["id"] for group in interface["security_groups"]} <= set(self.parts)
        assert "gpu_cluster" not in spec or spec["gpu_cluster"]["id"] in self.parts
        script = cloud_init.as_script(spec["cloud_init_user_data"])
        # Without a host the instance is made all the same, and stays stopped.
        has_host, capacity, self.capacity = not self.is_full, self.capacity, None
        machine = self.add_machine(name, request.body, self._new_id("computeinstance"), boot_script=script)
        machine.running, self.capacity = has_host, capacity
        return self._begin(request, machine.id, None if has_host else self.no_capacity)

    @route("POST", "/Instance/Update")
    def update_instance(self, request):
        machine = self.machine(request.body["metadata"]["id"])
        assert request.body["spec"] == machine.data["spec"] and not request.headers.get("x-resetmask")
        # A map that a request holds replaces the old one: see "Lists and Maps" in the README of Nebius's API.
        machine.data["metadata"]["labels"] = request.body["metadata"]["labels"]
        return self._begin(request, machine.id)

    @route("POST", "/Instance/Delete", "delete")
    def delete_instance(self, request):
        self.remove_machine(request.body["id"])
        return self._begin(request, request.body["id"])

    @route("POST", "/Instance/Start")
    def start_instance(self, request):
        self.set_power(request.body["id"], True)
        return self._begin(request, request.body["id"])

    @route("POST", "/Instance/Stop")
    def stop_instance(self, request):
        self.set_power(request.body["id"], False)
        return self._begin(request, request.body["id"])

    def parts_of(self, kind):
        return [part for id, part in self.parts.items() if id.startswith(f"{PREFIXES[kind]}-")]

    @route("POST", "/parts/List", "read")
    def list_part(self, request, kind):
        return self._paged(request, self.parts_of(kind))

    @route("POST", "/parts/Create")
    def create_part(self, request, kind):
        metadata, spec = request.body["metadata"], request.body["spec"]
        siblings = [part for part in self.parts_of(kind) if part["metadata"]["parent_id"] == metadata["parent_id"]]
        if any(part["metadata"]["name"] == metadata["name"] for part in siblings):
            raise self.taken
        if kind == "SecurityRule":
            assert metadata["parent_id"] in self.parts and spec["access"] and spec["protocol"]
            assert len(spec.get("ingress", {}).get("destination_ports", ())) <= 8
        id = self._new_id(PREFIXES[kind])
        self.parts[id] = {"metadata": {**metadata, "id": id, "created_at": datetime.now(UTC).isoformat()}, "spec": spec}
        return self._begin(request, id)

    @route("POST", "/parts/Delete")
    def delete_part(self, request, kind):
        id = request.body["id"]
        if id not in self.parts:
            raise self.not_found
        others = [part for other, part in self.parts.items() if other != id]
        if repr(id) in repr([*others, *(machine.data for machine in self.machines.values())]):
            raise self.in_use
        del self.parts[id]
        return self._begin(request, id)
