"""OCI's Core and Identity APIs. Each route is an operation of the SDK, and each request's signature is verified."""

import base64
import hashlib
import json
import re
from dataclasses import replace
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from urllib.parse import quote, urlencode

from ansible_collections.skylaunch.cluster.plugins.module_utils.plan.offer import Offer, Place
from cryptography import x509
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import padding, rsa

from tests.fakes import cloud_init
from tests.fakes.common.cloud import FakeCloud
from tests.fakes.common.server import Refusal, route
from tests.fakes.oci import sdk

TENANCY, USER, FINGERPRINT = "ocid1.tenancy.oc1..ours", "ocid1.user.oc1..ada", ":".join(["ab"] * 16)
DOMAINS = {"us-ashburn-1": "Uocm:US-ASHBURN-AD-1", "us-phoenix-1": "Uocm:PHX-AD-1"}
HOME = "us-ashburn-1"
IMAGES = [{"id": "ocid1.image.oc1..copy", "compartmentId": TENANCY}, {"id": "ocid1.image.oc1..ubuntu"}]
# Whether each bills while stopped, from Oracle's page "Resource Billing for Stopped Instances".
SHAPES = {
    "VM.Standard.E4.Flex": False,
    "VM.Standard.A1.Flex": False,
    "BM.Standard3.64": False,
    "VM.GPU.A10.1": False,
    "VM.Optimized3.Flex": False,
    "BM.GPU.A10.4": True,
    "VM.GPU3.1": True,
    "BM.GPU.H100.8": True,
    "VM.DenseIO.E4.Flex": True,
    "BM.HPC2.36": True,
    "BM.Optimized3.36": True,
}
PEM = serialization.Encoding.PEM


def error(status, code, message):
    return Refusal(status, {"code": code, "message": message})


@cache
def key_of(owner):
    return rsa.generate_private_key(65537, 1024)  # loading a longer one takes a tenth of a second


def pem_of(owner):
    return key_of(owner).private_bytes(PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()).decode()


@cache
def certificate():
    name = x509.Name([x509.NameAttribute(x509.NameOID.ORGANIZATIONAL_UNIT_NAME, f"opc-tenant:{TENANCY}")])
    key, now = key_of("instance"), datetime.now(UTC)
    return x509.CertificateBuilder(name, name, key.public_key(), 1, now, now).sign(key, hashes.SHA256())


def operation(method, path, kind=None, status=200):
    """A route that is named as the SDK's operation is."""

    def mark(function):
        function.sdk = (method, path)
        return route(method, "/{region}/20160918" + path, kind, status)(function)

    return mark


class FakeOci(FakeCloud):
    name = "oci"
    unauthorized = error(
        401, "NotAuthenticated", "The required information to complete authentication was not provided."
    )
    not_found = forbidden = error(
        404, "NotAuthorizedOrNotFound", "Authorization failed or requested resource not found."
    )
    rate_limited = error(429, "TooManyRequests", "Too many requests for the user")
    no_capacity = error(500, "InternalError", "Out of host capacity.")

    def __init__(self, bed=None):
        super().__init__(bed)
        self.resources = {}  # all but instances, by id
        self.rules = {}  # by group
        self.launches = {}  # by retry token
        self.signers = {f"{TENANCY}/{USER}/{FINGERPRINT}": key_of("user").public_key()}
        self.signers["ST$of-a-session"] = key_of("user").public_key()
        fingerprint = certificate().fingerprint(hashes.SHA1()).hex(":").upper()
        self.signers[f"{TENANCY}/fed-x509/{fingerprint}"] = key_of("instance").public_key()
        self.config = Path(self._folder.name, "config")
        self.config.with_name("key.pem").write_text(pem_of("user"))
        fields = {"user": USER, "tenancy": TENANCY, "fingerprint": FINGERPRINT, "region": "us-ashburn-1"}
        fields["key_file"] = self.config.with_name("key.pem")
        self.config.write_text("[DEFAULT]\n" + "".join(f"{name}={value}\n" for name, value in fields.items()))
        self._next_page = None
        self.shapes = dict(SHAPES)
        self.is_administrator = True
        self.tags_have_spread = True
        self.iam = {kind: {} for kind in ("namespaces", "tags", "groups", "policies")}

    @property
    def environment(self):
        return {"OCI_CONFIG_FILE": str(self.config)}

    @property
    def settings(self):
        return {"api_endpoint": self.url + "/{region}", "metadata_endpoint": self.url}

    def offer(self):
        return Offer(Place("oci", "us-phoenix-1", "PHX-AD-1"), "VM.Standard.E4.Flex$_8_32", 8, 32, price=0.148)

    def next_offer(self):
        return replace(self.offer(), place=Place("oci", HOME, "US-ASHBURN-AD-1"))

    def invented_error(self, status, code):
        return error(status, code, "The request could not be carried out.")

    def everything(self):
        return [*self.machines, *self.rules, *self.iam["groups"], *self.iam["policies"]]

    def add_foreign_machine(self, name):
        body = {"compartmentId": TENANCY, "availabilityDomain": DOMAINS["us-phoenix-1"], "freeformTags": {}}
        return self.add_machine(name, body).id

    def authenticate(self, request):
        said = request.headers.get("Authorization", "")
        if request.path.startswith("/opc/v2/"):
            assert said == "Bearer Oracle"
            return
        given = dict(re.findall(r'(\w+)="(.*?)"', said))
        names, needed = given["headers"].split(), {"date", "(request-target)", "host"}
        if request.method in ("POST", "PUT"):
            needed |= {"content-length", "content-type", "x-content-sha256"}
            digest = hashlib.sha256(json.dumps(request.body).encode() if request.body else b"").digest()
            assert request.headers["x-content-sha256"] == base64.b64encode(digest).decode()
        assert needed <= set(names) and (given["version"], given["algorithm"]) == ("1", "rsa-sha256")
        query = f"?{urlencode(request.query, quote_via=quote)}" if request.query else ""
        target = f"{request.method.lower()} {request.path}{query}"
        text = "\n".join(f"{name}: {request.headers.get(name, target)}" for name in names)
        try:
            signature = base64.b64decode(given["signature"])
            self.signers[given["keyId"]].verify(signature, text.encode(), padding.PKCS1v15(), hashes.SHA256())
        except (KeyError, InvalidSignature):
            raise self.unauthorized from None

    def answer(self, request):
        with self.lock:
            self._next_page = None
            reply = super().answer(request)
            if reply and self._next_page:
                reply[2]["opc-next-page"] = self._next_page
            return reply

    def check_exchange(self, name, request, status, body):
        if not hasattr(getattr(self, name), "sdk"):
            return
        package, method, path, query, asked, answered = sdk.operation(name)
        assert (method, re.sub(r"\{\w+\}", "{id}", path)) == getattr(self, name).sdk
        assert set(request.query) <= query
        if request.body:
            sdk.assert_fits(package, request.body, asked, is_request=True)
        if answered and status < 300:
            sdk.assert_fits(package, body, answered, is_request=False)

    def paged(self, request, items):
        for name in {"compartmentId", "displayName", "vcnId"} & set(request.query):
            items = [each for each in items if each.get(name, request.query[name]) == request.query[name]]
        start = int(request.query.get("page", 0))
        items, more = self.page(items, start, 25)
        self._next_page = more and start + len(items)
        return items

    def store(self, kind, region, fields):
        id = f"ocid1.{kind}.oc1.{region}.{next(self.numbers)}"
        now = datetime.now(UTC).isoformat(timespec="microseconds")
        self.resources[id] = {**fields, "id": id, "lifecycleState": "AVAILABLE", "timeCreated": now}
        return self.resources[id]

    def stored(self, request, kind, region):
        return self.paged(request, [each for id, each in self.resources.items() if f".{kind}.oc1.{region}." in id])

    def resource(self, id):
        if id not in self.resources:
            raise self.not_found
        return self.resources[id]

    def members(self, group):
        return [
            each for each in self.machines.values() if group in each.data.get("createVnicDetails", {}).get("nsgIds", ())
        ]

    def describe(self, machine):
        kept = {"compartmentId", "availabilityDomain", "freeformTags", "definedTags", "preemptibleInstanceConfig"}
        kept |= {"shape"}
        kept &= set(machine.data)
        state = "RUNNING" if machine.running else "STOPPED"
        own = {"id": machine.id, "displayName": machine.name, "lifecycleState": state, "timeCreated": machine.created}
        return {**{name: machine.data[name] for name in kept}, **own}

    @route("GET", "/opc/v2/identity/{file}")
    def metadata_identity(self, request, file):
        leaf = certificate().public_bytes(PEM).decode()
        return {"cert.pem": leaf, "intermediate.pem": leaf, "key.pem": pem_of("instance")}[file]

    @route("GET", "/opc/v2/instance/id")
    def metadata_id(self, request):
        (booted,) = [machine for machine in self.machines.values() if machine.node]
        return booted.id

    @route("POST", "/{region}/v1/x509", "read")
    def federate(self, request, region):
        """The fields are those of the SDK's X509FederationClient."""
        assert set(request.body) == {"certificate", "publicKey", "intermediateCertificates"}
        assert x509.load_der_x509_certificate(base64.b64decode(request.body["certificate"])) == certificate()
        token = f"token-{next(self.numbers)}"
        self.signers[f"ST${token}"] = serialization.load_der_public_key(base64.b64decode(request.body["publicKey"]))
        return {"token": token}

    @operation("GET", "/tenancies/{id}/regionSubscriptions")
    def list_region_subscriptions(self, request, region, id):
        return [{"regionName": name, "status": "READY", "isHomeRegion": name == HOME} for name in DOMAINS]

    def require_policy(self, request, id):
        """An instance may end one that a statement for one of its groups covers, by the target's tag."""
        if 'keyId="ST$token-' not in request.headers["Authorization"]:
            return
        (caller,) = [machine for machine in self.machines.values() if machine.node]
        own, target = (each.data.get("definedTags", {}).get("skylaunch", {}) for each in (caller, self.machine(id)))
        rule = f"tag.skylaunch.cluster.value = '{own.get('cluster')}'"
        groups = [group["name"] for group in self.iam["groups"].values() if rule in group["matchingRule"]]
        condition = f"where target.resource.tag.skylaunch.cluster = '{target.get('cluster')}'"
        granted = [statement for policy in self.iam["policies"].values() for statement in policy["statements"]]
        if not any(
            f"Allow dynamic-group {name} to manage instances in tenancy {condition}" in granted for name in groups
        ):
            raise self.forbidden

    def iam_list(self, request, kind):
        if not self.is_administrator:
            raise self.forbidden
        return self.paged(request, list(self.iam[kind].values()))

    def iam_create(self, request, region, kind):
        assert region == HOME and self.is_administrator
        if any(each["name"] == request.body["name"] for each in self.iam[kind].values()):
            raise error(409, "Conflict", "The name is already in use.")
        id, now = f"ocid1.{kind}.oc1..{next(self.numbers)}", datetime.now(UTC).isoformat()
        self.iam[kind][id] = {**request.body, "id": id, "lifecycleState": "ACTIVE", "timeCreated": now}
        return self.iam[kind][id]

    @operation("GET", "/tagNamespaces")
    def list_tag_namespaces(self, request, region):
        return self.iam_list(request, "namespaces")

    @operation("POST", "/tagNamespaces")
    def create_tag_namespace(self, request, region):
        return self.iam_create(request, region, "namespaces")

    @operation("GET", "/tagNamespaces/{id}/tags")
    def list_tags(self, request, region, id):
        return self.iam_list(request, "tags")

    @operation("POST", "/tagNamespaces/{id}/tags")
    def create_tag(self, request, region, id):
        return self.iam_create(request, region, "tags")

    @operation("GET", "/dynamicGroups")
    def list_dynamic_groups(self, request, region):
        return self.iam_list(request, "groups")

    @operation("POST", "/dynamicGroups")
    def create_dynamic_group(self, request, region):
        return self.iam_create(request, region, "groups")

    @operation("DELETE", "/dynamicGroups/{id}", status=204)
    def delete_dynamic_group(self, request, region, id):
        del self.iam["groups"][id]

    @operation("GET", "/policies")
    def list_policies(self, request, region):
        return self.iam_list(request, "policies")

    @operation("POST", "/policies")
    def create_policy(self, request, region):
        return self.iam_create(request, region, "policies")

    @operation("DELETE", "/policies/{id}", status=204)
    def delete_policy(self, request, region, id):
        del self.iam["policies"][id]

    @operation("GET", "/availabilityDomains")
    def list_availability_domains(self, request, region):
        return [{"name": DOMAINS[region]}]

    @operation("GET", "/images")
    def list_images(self, request, region):
        assert "$" not in request.query["shape"]
        return IMAGES

    @operation("GET", "/shapes")
    def list_shapes(self, request, region):
        listed = [{"shape": shape, "isBilledForStoppedInstance": bills} for shape, bills in self.shapes.items()]
        return self.paged(request, listed)

    @operation("GET", "/vcns")
    def list_vcns(self, request, region):
        return self.stored(request, "vcn", region)

    @operation("POST", "/vcns")
    def create_vcn(self, request, region):
        table = self.store("routetable", region, {"routeRules": []})
        return self.store("vcn", region, {**request.body, "defaultRouteTableId": table["id"]})

    @operation("GET", "/internetGateways")
    def list_internet_gateways(self, request, region):
        return self.stored(request, "internetgateway", region)

    @operation("POST", "/internetGateways")
    def create_internet_gateway(self, request, region):
        return self.store("internetgateway", region, request.body)

    @operation("GET", "/routeTables/{id}")
    def get_route_table(self, request, region, id):
        return self.resource(id)

    @operation("PUT", "/routeTables/{id}")
    def update_route_table(self, request, region, id):
        self.resource(id).update(request.body)
        return self.resource(id)

    @operation("GET", "/subnets")
    def list_subnets(self, request, region):
        return self.stored(request, "subnet", region)

    @operation("GET", "/subnets/{id}")
    def get_subnet(self, request, region, id):
        return self.resource(id)

    @operation("POST", "/subnets")
    def create_subnet(self, request, region):
        if any(".subnet." in id and each["vcnId"] == request.body["vcnId"] for id, each in self.resources.items()):
            raise error(400, "InvalidParameter", "The requested CIDR overlaps with another subnet.")
        return self.store("subnet", region, request.body)

    @operation("GET", "/networkSecurityGroups")
    def list_network_security_groups(self, request, region):
        return self.stored(request, "networksecuritygroup", region)

    @operation("POST", "/networkSecurityGroups")
    def create_network_security_group(self, request, region):
        group = self.store("networksecuritygroup", region, request.body)
        self.rules[group["id"]] = []
        return group

    @operation("DELETE", "/networkSecurityGroups/{id}", status=204)
    def delete_network_security_group(self, request, region, id):
        assert not self.members(id), "a group must not contain any VNICs"
        del self.resources[self.resource(id)["id"]], self.rules[id]

    @operation("GET", "/networkSecurityGroups/{id}/vnics")
    def list_network_security_group_vnics(self, request, region, id):
        return [{"vnicId": machine.id} for machine in self.members(id)]

    @operation("GET", "/networkSecurityGroups/{id}/securityRules")
    def list_network_security_group_security_rules(self, request, region, id):
        return self.paged(request, self.rules[id])

    @operation("POST", "/networkSecurityGroups/{id}/actions/addSecurityRules")
    def add_network_security_group_security_rules(self, request, region, id):
        added = [{**rule, "id": f"{next(self.numbers):06X}"} for rule in request.body["securityRules"]]
        self.rules[id] += added
        return {"securityRules": added}

    @operation("POST", "/networkSecurityGroups/{id}/actions/removeSecurityRules", status=204)
    def remove_network_security_group_security_rules(self, request, region, id):
        self.rules[id] = [rule for rule in self.rules[id] if rule["id"] not in request.body["securityRuleIds"]]

    @operation("GET", "/instances")
    def list_instances(self, request, region):
        here = [each for each in self.listed() if each.data["availabilityDomain"] == DOMAINS[region]]
        return self.paged(request, [self.describe(machine) for machine in here])

    @operation("POST", "/instances", "create")
    def launch_instance(self, request, region):
        body, token = request.body, request.headers["opc-retry-token"]
        if token not in self.launches:
            assert body["availabilityDomain"] == DOMAINS[region]
            assert len(body["freeformTags"]) <= 10 and len(json.dumps(body["metadata"])) <= 32000
            if body.get("definedTags") and not (self.iam["tags"] and self.tags_have_spread):
                raise error(400, "RelatedResourceNotAuthorizedOrNotFound", "Invalid tags")
            vnic = body["createVnicDetails"]
            assert self.resources[vnic["subnetId"]]["vcnId"] == self.resources[vnic["nsgIds"][0]]["vcnId"]
            script = cloud_init.as_script(base64.b64decode(body["metadata"]["user_data"]))
            id = f"ocid1.instance.oc1.{region}.{next(self.numbers)}"
            self.launches[token] = self.add_machine(body["displayName"], dict(body), id, boot_script=script)
        return self.describe(self.launches[token])

    @operation("GET", "/instances/{id}")
    def get_instance(self, request, region, id):
        return self.describe(self.machine(id))

    @operation("PUT", "/instances/{id}")
    def update_instance(self, request, region, id):
        self.machine(id).data.update(request.body)
        return self.describe(self.machine(id))

    @operation("POST", "/instances/{id}")
    def instance_action(self, request, region, id):
        self.require_policy(request, id)
        self.set_power(id, {"START": True, "SOFTSTOP": False}[request.query["action"]])
        return self.describe(self.machine(id))

    @operation("DELETE", "/instances/{id}", "delete", 204)
    def terminate_instance(self, request, region, id):
        assert request.query["preserveBootVolume"] == "false"
        self.require_policy(request, id)
        self.remove_machine(id)

    @operation("GET", "/vnicAttachments")
    def list_vnic_attachments(self, request, region):
        return [{"vnicId": request.query["instanceId"], "lifecycleState": "ATTACHED"}]

    @operation("GET", "/vnics/{id}")
    def get_vnic(self, request, region, id):
        return {"isPrimary": True, "privateIp": self.machine(id).ip, "publicIp": self.machine(id).ip}
