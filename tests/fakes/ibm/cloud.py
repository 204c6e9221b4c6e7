"""IBM's VPC API, with IAM's tokens and the metadata service. Each route of the first is an operation of the SDK.

The SDK's reference says that a group which a rule names can't be deleted, and that a floating IP has one zone. From
IBM's manual (GitHub's ibm-cloud-docs/vpc): the quota of floating IPs is for a zone, and an instance that finds no
capacity, new or not, has failed and may be started again.
"""

import re
import time
from dataclasses import replace
from datetime import UTC, datetime
from urllib.parse import parse_qsl

import jwt
from ansible_collections.skylaunch.cluster.plugins.module_utils.plan.offer import Offer, Place

from tests.fakes import cloud_init
from tests.fakes.common.cloud import API_KEY, FakeCloud
from tests.fakes.common.server import Refusal, route
from tests.fakes.ibm import iam_sdk, sdk

PROFILE = "Profile-9fd84246-7df4-4667-94e4-8ecde51d5ac5"
ACCOUNT = "7e522a19eb77477e88e96a600c44fb22"
SIGNING_KEY = "what-the-fake-signs-its-tokens-with"
IMAGES = [
    {"id": "r006-old", "name": "ibm-ubuntu-24-04-minimal-amd64-3", "created_at": "2024-09-01T00:00:00Z"},
    {"id": "r006-new", "name": "ibm-ubuntu-24-04-3-minimal-amd64-1", "created_at": "2025-09-01T00:00:00Z"},
    {"id": "r006-z", "name": "ibm-ubuntu-24-04-3-minimal-s390x-2", "created_at": "2025-10-01T00:00:00Z"},
]
INTERFACES, ADDRESSES, GROUPS = "virtual_network_interfaces", "floating_ips", "security_groups"


def error(status, code, message):
    return Refusal(status, {"errors": [{"code": code, "message": message}]})


def operation(method, path, kind=None, status=200):
    """A route that is named as the SDK's operation is."""

    def mark(function):
        function.sdk = (method, re.sub(r"\{\w+\}", "{id}", path))
        return route(method, "/{region}/v1" + path, kind, status)(function)

    return mark


def iam_operation(method, path, status=200):
    """The same for IAM's two services."""

    def mark(function):
        function.iam_sdk = (method, path)
        return route(method, path, None, status)(function)

    return mark


def etag_of(volume):
    return f'W/"{hash(tuple(volume["user_tags"])):x}"'


def new_token(subject="IBMid-ada"):
    now = int(time.time())
    claims = {"iam_id": subject, "account": {"bss": ACCOUNT}, "iat": now, "exp": now + 3600}
    return {"access_token": jwt.encode(claims, SIGNING_KEY)}


class FakeIbm(FakeCloud):
    name = "ibm"
    key_variable = "IBMCLOUD_API_KEY"
    unauthorized = error(401, "not_authenticated", "The request is not authenticated.")
    forbidden = error(403, "not_authorized", "The request is not authorized.")
    not_found = error(404, "not_found", "The resource was not found.")
    rate_limited = error(429, "too_many_requests", "Too many requests.")
    no_capacity = error(400, "over_quota", "The request would exceed the quota.")
    in_use = error(409, "resource_in_use", "The resource is in use.")

    def __init__(self, bed=None):
        super().__init__(bed)
        self.resources = {kind: {} for kind in ("vpcs", "subnets", GROUPS, INTERFACES, ADDRESSES)}  # of us-east
        self.cannot_start = False
        self.addresses_per_zone = 40
        self.profiles, self.policies = {}, []
        self.may_make_profiles = self.may_grant = True

    @property
    def settings(self):
        return {"api_endpoint": self.url + "/{region}/v1", "iam_endpoint": self.url, "metadata_endpoint": self.url}

    def offer(self):
        return Offer(Place("ibm", "us-east", "us-east-2"), "bx2-8x32", 8, 32, price=0.384)

    def next_offer(self):
        return replace(self.offer(), place=Place("ibm", "us-east", "us-east-3"))

    def invented_error(self, status, code):
        return error(status, code, "The request could not be processed.")

    def everything(self):
        owned = (self.resources[kind] for kind in (GROUPS, INTERFACES, ADDRESSES))
        return [*self.machines, *self.profiles, *(id for ids in owned for id in ids)]

    def add_foreign_machine(self, name):
        return self.add_machine(name, {"zone": {"name": "us-east-1"}}).id

    def answer(self, request):
        with self.lock:
            reply = super().answer(request)
            if request.path == "/identity/token":
                self.calls.pop()  # the key belongs in this call, and in none that is recorded
            return reply

    def authenticate(self, request):
        if not re.match(r"(/[a-z]+-[a-z]+)?/v1/", request.path):
            return
        try:
            token = request.headers.get("Authorization", "").removeprefix("Bearer ")
            subject = jwt.decode(token, SIGNING_KEY, ["HS256"])["iam_id"]
        except jwt.InvalidTokenError:
            raise self.unauthorized from None
        if subject.startswith("iam-Profile-") and request.method != "GET":
            kind, id = request.path.split("/")[3:5]
            if (subject, {"instances": "instanceId", ADDRESSES: "floatingIpId"}[kind], id) not in self.policies:
                raise self.forbidden

    def check_exchange(self, name, request, status, body):
        if hasattr(getattr(self, name), "iam_sdk"):
            iam_sdk.assert_exchange_fits(name, *getattr(self, name).iam_sdk, request, body if status < 300 else None)
        if not hasattr(getattr(self, name), "sdk"):
            return
        method, path, query, version, reply = sdk.operation(name)
        assert (method, path) == getattr(self, name).sdk
        assert set(request.query) <= query and (request.query["version"], request.query["generation"]) == (version, "2")
        if request.body:
            sdk.assert_request_fits(name, request.body)
        if body and status < 300:
            sdk.assert_fits(body, reply, is_request=False)

    def paged(self, request, region, kind, items=None):
        items = list(self.resources[kind].values()) if items is None else items
        start = int(request.query.get("start", 0))
        items, more = self.page(items if region == "us-east" else [], start, int(request.query["limit"]))
        return {kind: items, **({"next": {"href": f"{self.url}?start={start + len(items)}"}} if more else {})}

    def store(self, kind, request, **fields):
        if any(each["name"] == request.body["name"] for each in self.resources[kind].values()):
            raise error(400, "validation_unique_failed", "Provided Name is not unique.")
        id = f"r014-{next(self.numbers)}"
        now = datetime.now(UTC).isoformat()
        self.resources[kind][id] = {"id": id, "name": request.body["name"], "created_at": now, **fields}
        return self.resources[kind][id]

    def resource(self, kind, id):
        if id not in self.resources[kind]:
            raise self.not_found
        return self.resources[kind][id]

    def booted(self):
        (machine,) = [machine for machine in self.machines.values() if machine.node]
        assert machine.data["metadata_service"]["enabled"]
        return machine

    def describe(self, machine):
        failure = machine.data.get("failure")
        return {
            "id": machine.id,
            "name": machine.name,
            "created_at": machine.created,
            "zone": machine.data["zone"],
            "status": "failed" if failure else "running" if machine.running else "stopped",
            "status_reasons": [{"code": "cannot_start_capacity", "message": "No capacity"}] if failure else [],
            "lifecycle_state": "stable",
            "startable": bool(failure) or not machine.running,
            "availability": machine.data.get("availability", {"class": "standard"}),
            "metadata_service": machine.data.get("metadata_service", {"enabled": False}),
            "boot_volume_attachment": {"volume": {"id": f"volume-{machine.id}"}},
            "primary_network_interface": {"primary_ip": {"address": machine.ip}},
        }

    @route("POST", "/identity/token", "read")
    def iam_token(self, request):
        if (key := dict(parse_qsl(request.body))["apikey"]) != API_KEY:
            raise Refusal(400, {"errorCode": "BXNIM0415E", "errorMessage": f"API key {key} could not be found."})
        return new_token()

    @route("PUT", "/instance_identity/v1/token", "read")
    def metadata_token(self, request):
        assert request.headers["Metadata-Flavor"] == "ibm"
        return {"access_token": self.booted().id}

    @route("GET", "/metadata/v1/instance")
    def metadata_instance(self, request):
        return {"id": request.headers["Authorization"].removeprefix("Bearer ")}

    @route("POST", "/instance_identity/v1/iam_token", "read")
    def metadata_iam_token(self, request):
        assert request.headers["Authorization"] == f"Bearer {self.booted().id}"
        link = self.booted().data["default_trusted_profile"]
        assert link["auto_link"]
        return new_token(self.profiles[link["target"]["id"]]["iam_id"])

    @iam_operation("GET", "/v1/profiles")
    def list_profiles(self, request):
        assert request.query["account_id"] == ACCOUNT
        found = [each for each in self.profiles.values() if request.query.get("name") in (None, each["name"])]
        start = int(request.query.get("pagetoken", 0))
        found, more = self.page(found, start, int(request.query["pagesize"]))
        return {"profiles": found, **({"next": f"{self.url}?pagetoken={start + len(found)}"} if more else {})}

    @iam_operation("POST", "/v1/profiles", 201)
    def create_profile(self, request):
        if not self.may_make_profiles:
            raise self.forbidden
        if any(each["name"] == request.body["name"] for each in self.profiles.values()):
            raise error(409, "BXNIM0513E", "A trusted profile with this name already exists.")
        id, now = f"Profile-{next(self.numbers)}", datetime.now(UTC).strftime("%Y-%m-%dT%H:%M+0000")
        own = {"id": id, "iam_id": f"iam-{id}", "entity_tag": "1", "crn": f"crn:{id}", "created_at": now}
        self.profiles[id] = {**request.body, **own}
        return self.profiles[id]

    @iam_operation("DELETE", "/v1/profiles/{id}", 204)
    def delete_profile(self, request, id):
        del self.profiles[id]

    @iam_operation("POST", "/v1/policies", 201)
    def create_policy(self, request):
        if not self.may_grant:
            raise self.forbidden
        subject, target = (
            {each["name"]: each["value"] for each in request.body[part][0]["attributes"]}
            for part in ("subjects", "resources")
        )
        assert (target.pop("accountId"), target.pop("serviceName")) == (ACCOUNT, "is")
        (grant,) = [(subject["iam_id"], *pair) for pair in target.items()]
        if grant in self.policies:
            raise error(409, "policy_conflict_error", "Failed to create policy.")
        self.policies.append(grant)
        return request.body

    @operation("GET", "/regions")
    def list_regions(self, request, region):
        return {"regions": [{"name": name, "status": "available"} for name in ("us-south", "us-east")]}

    @operation("GET", "/images")
    def list_images(self, request, region):
        return self.paged(request, region, "images", IMAGES)

    @operation("GET", "/vpcs")
    def list_vpcs(self, request, region):
        return self.paged(request, region, "vpcs")

    @operation("POST", "/vpcs", status=201)
    def create_vpc(self, request, region):
        return self.store("vpcs", request, status="available")

    @operation("GET", "/subnets")
    def list_subnets(self, request, region):
        return self.paged(request, region, "subnets")

    @operation("POST", "/subnets", status=201)
    def create_subnet(self, request, region):
        return self.store("subnets", request, status="available", zone=request.body["zone"])

    @operation("GET", "/security_groups")
    def list_security_groups(self, request, region):
        return self.paged(request, region, GROUPS)

    @operation("POST", "/security_groups", status=201)
    def create_security_group(self, request, region):
        return self.store(GROUPS, request, rules=[self.with_id(rule) for rule in request.body["rules"]])

    def with_id(self, rule):
        return {**rule, "id": f"r014-{next(self.numbers)}"}

    @operation("POST", "/security_groups/{id}/rules", status=201)
    def create_security_group_rule(self, request, region, id):
        self.resource(GROUPS, id)["rules"].append(rule := self.with_id(request.body))
        return rule

    @operation("DELETE", "/security_groups/{group}/rules/{id}", status=204)
    def delete_security_group_rule(self, request, region, group, id):
        rules = self.resource(GROUPS, group)["rules"]
        rules[:] = [rule for rule in rules if rule["id"] != id]

    @operation("DELETE", "/security_groups/{id}", status=204)
    def delete_security_group(self, request, region, id):
        if any({"id": id} in each[GROUPS] for each in self.resources[INTERFACES].values()):
            raise self.in_use
        if any(rule["remote"] == {"id": id} for each in self.resources[GROUPS].values() for rule in each["rules"]):
            raise self.in_use
        del self.resources[GROUPS][self.resource(GROUPS, id)["id"]]

    @operation("GET", "/virtual_network_interfaces")
    def list_virtual_network_interfaces(self, request, region):
        return self.paged(request, region, INTERFACES)

    @operation("GET", "/virtual_network_interfaces/{id}")
    def get_virtual_network_interface(self, request, region, id):
        return self.resource(INTERFACES, id)

    @operation("POST", "/virtual_network_interfaces", status=201)
    def create_virtual_network_interface(self, request, region):
        kept = {name: request.body[name] for name in ("subnet", GROUPS, "auto_delete")}
        zone = self.resource("subnets", kept["subnet"]["id"])["zone"]
        return self.store(INTERFACES, request, lifecycle_state="stable", zone=zone, **kept)

    @operation("DELETE", "/virtual_network_interfaces/{id}", status=202)
    def delete_virtual_network_interfaces(self, request, region, id):
        if "target" in self.resource(INTERFACES, id):
            raise self.in_use
        del self.resources[INTERFACES][id]

    @operation("GET", "/floating_ips")
    def list_floating_ips(self, request, region):
        return self.paged(request, region, ADDRESSES)

    @operation("POST", "/floating_ips", status=201)
    def create_floating_ip(self, request, region):
        target = request.body["target"]
        zone = self.resource(INTERFACES, target["id"])["zone"]
        if sum(each["zone"] == zone for each in self.resources[ADDRESSES].values()) >= self.addresses_per_zone:
            raise self.no_capacity
        return self.store(ADDRESSES, request, status="available", address="192.0.2.1", target=target, zone=zone)

    @operation("PATCH", "/floating_ips/{id}")
    def update_floating_ip(self, request, region, id):
        if self.resource(ADDRESSES, id)["zone"] != self.resource(INTERFACES, request.body["target"]["id"])["zone"]:
            raise error(400, "bad_field", "The floating IP and its target must be in the same zone.")
        self.resource(ADDRESSES, id).update(request.body)
        return self.resource(ADDRESSES, id)

    @operation("DELETE", "/floating_ips/{id}", status=204)
    def delete_floating_ip(self, request, region, id):
        del self.resources[ADDRESSES][self.resource(ADDRESSES, id)["id"]]

    @operation("GET", "/volumes")
    def list_volumes(self, request, region):
        volumes = [
            {"id": f"volume-{id}", "user_tags": sorted(machine.data["boot_volume_attachment"]["volume"]["user_tags"])}
            for id, machine in self.machines.items()
            if "boot_volume_attachment" in machine.data
        ]
        assert all(re.fullmatch(r"[\w:. -]{1,128}", tag) for volume in volumes for tag in volume["user_tags"])
        return self.paged(request, region, "volumes", volumes)

    @operation("GET", "/volumes/{id}")
    def get_volume(self, request, region, id):
        volume = self.boot_volume(id)
        raise Refusal(200, {"id": id, "user_tags": volume["user_tags"]}, {"ETag": etag_of(volume)})  # for its header

    @operation("PATCH", "/volumes/{id}")
    def update_volume(self, request, region, id):
        volume = self.boot_volume(id)
        assert "If-Match" in request.headers, "required if the body includes an array"
        if request.headers["If-Match"] != etag_of(volume):
            raise error(412, "precondition_failed", "The ETag does not match.")
        volume["user_tags"] = request.body["user_tags"]
        return {"id": id, "user_tags": volume["user_tags"]}

    def boot_volume(self, id):
        if not (machine := self.machines.get(id.removeprefix("volume-"))):
            raise self.not_found
        return machine.data["boot_volume_attachment"]["volume"]

    @operation("GET", "/instances")
    def list_instances(self, request, region):
        named = [machine for machine in self.listed() if request.query.get("name") in (None, machine.name)]
        return self.paged(request, region, "instances", [self.describe(machine) for machine in named])

    @operation("POST", "/instances", "create", 201)
    def create_instance(self, request, region):
        body = request.body
        interface = self.resource(INTERFACES, body["primary_network_attachment"]["virtual_network_interface"]["id"])
        if "target" in interface:
            raise self.in_use
        assert self.resource("subnets", interface["subnet"]["id"])["zone"] == body["zone"]
        assert body["boot_volume_attachment"]["volume"]["capacity"] <= 250 and len(body["user_data"]) < 64 * 1024
        data = {**body, "interface": interface["id"], "failure": self.cannot_start}
        machine = self.add_machine(body["name"], data, boot_script=cloud_init.as_script(body["user_data"]))
        interface["target"] = {"id": machine.id}
        for address in self.addresses_of(machine):
            address["address"] = machine.ip
        return self.describe(machine)

    def addresses_of(self, machine):
        return [
            each
            for each in self.resources[ADDRESSES].values()
            if each.get("target") == {"id": machine.data["interface"]}
        ]

    @operation("PATCH", "/instances/{id}")
    def update_instance(self, request, region, id):
        assert request.headers["Content-Type"] == "application/merge-patch+json"
        self.machine(id).name = request.body["name"]
        return self.describe(self.machine(id))

    @operation("POST", "/instances/{id}/actions", status=201)
    def create_instance_action(self, request, region, id):
        self.machine(id).data["failure"] = self.cannot_start
        self.set_power(id, {"start": not self.cannot_start, "stop": False}[request.body["type"]])
        return request.body

    @operation("DELETE", "/instances/{id}", "delete", 204)
    def delete_instance(self, request, region, id):
        machine = self.machine(id)
        for address in self.addresses_of(machine):
            del address["target"]
        assert self.resources[INTERFACES].pop(machine.data["interface"])["auto_delete"]
        self.remove_machine(id)
