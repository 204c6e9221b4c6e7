"""Azure Resource Manager. Paths, API versions, requests and replies are checked against the SDK's generated source.

Identities, role assignments and deployments have SDKs of their own, which are not installed: their few fields are
asserted here, as azure-mgmt-msi 7.1, azure-mgmt-authorization 4.0 and azure-mgmt-resource-deployments 2.0 have them.
"""

import base64
import json
import re
import time
import uuid
from dataclasses import replace
from urllib.parse import urlencode

from ansible_collections.skylaunch.cluster.plugins.module_utils.plan.offer import Offer, Place
from ansible_collections.skylaunch.cluster.plugins.module_utils.task.model import Accelerator

from tests.fakes import cloud_init
from tests.fakes.azure import login, market, sdk
from tests.fakes.common.cloud import API_KEY, FakeCloud
from tests.fakes.common.server import Refusal, route

SUBSCRIPTION = "6f1c3a52-0000-4000-8000-00000000005b"
ROOT = f"/subscriptions/{SUBSCRIPTION}"
GROUP = ROOT + "/resourceGroups/{group}"
VMS = GROUP + "/providers/Microsoft.Compute/virtualMachines"
NETWORK = GROUP + "/providers/Microsoft.Network"
IDENTITY = GROUP + "/providers/Microsoft.ManagedIdentity/userAssignedIdentities/{name}"
ROLE = GROUP + "/providers/Microsoft.Authorization/roleAssignments/{name}"
LOCATION = ROOT + "/providers/Microsoft.Compute/locations/{region}"


def error(status, code, message):
    return Refusal(status, {"error": {"code": code, "message": message}})


def arm(method, path, model=None, kind=None, status=200):
    """A route that the SDK must have, with the model of its request and reply."""

    def mark(function):
        function.sdk = (method, path.replace(SUBSCRIPTION, "{subscription}"), model)
        return route(method, path, kind, status)(function)

    return mark


class FakeAzure(FakeCloud):
    name = "azure"
    user = "azureuser"
    unauthorized = error(401, "InvalidAuthenticationToken", "The access token is invalid.")
    forbidden = error(403, "AuthorizationFailed", "The client does not have authorization to perform action.")
    not_found = error(404, "ResourceNotFound", "The Resource was not found.")
    rate_limited = error(429, "TooManyRequests", "The request is being throttled.")
    no_capacity = error(409, "SkuNotAvailable", "The requested VM size is currently not available in location.")

    def __init__(self, bed=None):
        super().__init__(bed)
        self.login = login.FakeLogin()
        self.groups = {}
        self.resources = {}  # all but groups and VMs, by path
        self.operations = {}  # the states still to tell
        self.allocation_fails = False
        self.may_assign_roles = True
        self.restrictions = {}  # "Location" or "Zone", by (region, size)
        self.quotas = {}  # vCPUs by (region, name); others are ample
        self.images = set(market.IMAGES)
        self.takes_standard_security = True
        self.extension_fails = False
        self._operation = None

    def __enter__(self):
        self.login.__enter__()
        return super().__enter__()

    def __exit__(self, *failure):
        self.login.__exit__(*failure)
        super().__exit__(*failure)

    @property
    def environment(self):
        """The names that AWX uses."""
        names = {"AZURE_CLIENT_ID": login.CLIENT, "AZURE_SECRET": API_KEY, "AZURE_TENANT": login.TENANT}
        trust = {"AZURE_AUTHORITY_HOST": self.login.url, "REQUESTS_CA_BUNDLE": str(self.login.certificate)}
        return {**names, **trust, "AZURE_SUBSCRIPTION_ID": SUBSCRIPTION}

    @property
    def settings(self):
        return {"api_endpoint": self.url, "metadata_endpoint": self.url}

    def offer(self):
        return Offer(Place("azure", "eastus"), "Standard_NC4as_T4_v3", 4, 28, Accelerator("T4"), price=0.526)

    def next_offer(self):
        return replace(self.offer(), place=Place("azure", "westus2"))

    def invented_error(self, status, code):
        return error(status, code, "The request was refused.")

    def sees_its_gpus(self, machine):
        return market.driver_runs(machine.data["body"]["properties"], machine.data.get("extensions", ()))

    def everything(self):
        return [*self.machines, *self.groups, *self.resources]

    def add_foreign_machine(self, name):
        self.groups[name] = {"name": name, "location": "eastus", "properties": {"provisioningState": "Succeeded"}}
        return self.add_machine(name, {"group": name, "body": {"location": "eastus", "properties": {}}}).id

    def authenticate(self, request):
        token = request.headers.get("Authorization", "").removeprefix("Bearer ")
        if token == login.TOKEN or request.path.startswith("/metadata/"):
            return
        if not token.startswith("identity-"):
            raise self.unauthorized
        scopes = [
            path.partition("/providers/")[0] + "/"
            for path, found in self.resources.items()
            if "/roleAssignments/" in path and f"identity-{found['properties']['principalId']}" == token
        ]
        may = request.method == "GET" or "/virtualMachines/" in request.path
        if not (may and f"{request.path}/".startswith((*scopes, "/operations/"))):
            raise self.forbidden

    def answer(self, request):
        with self.lock:
            self._operation, self._header = None, "Azure-AsyncOperation"
            reply = super().answer(request)
            if reply and self._operation:
                reply[2][self._header] = f"{self.url}/operations/{self._operation}"
            return reply

    def check_exchange(self, name, request, status, body):
        if not hasattr(getattr(self, name), "sdk"):
            return
        method, template, model = getattr(self, name).sdk
        package = sdk.PACKAGES["".join(re.findall(r"Microsoft\.\w+", template))]
        version, query = sdk.operation(package, method, template)
        assert request.query["api-version"] == version
        assert set(request.query) - {"$skiptoken"} <= query
        if request.body:
            sdk.assert_fits(package, request.body, model, is_request=True)
        if status < 300 and body and method != "PATCH":
            for each in body if isinstance(body, list) else body.get("value", [body]):
                sdk.assert_fits(package, each, model, is_request=False)

    def begin(self, failure=None):
        self._operation = str(next(self.numbers))
        end = {"status": "Failed", **failure.reply[1]} if failure else {"status": "Succeeded"}
        self.operations[self._operation] = [{"status": "InProgress"}, end]

    def paged(self, request, items):
        start = int(request.query.get("$skiptoken", 0))
        items, more = self.page(items, start, 50)
        link = f"{self.url}{request.path}?{urlencode({**request.query, '$skiptoken': start + len(items)})}"
        return {"value": items, **({"nextLink": link} if more else {})}

    def group(self, name):
        if name not in self.groups:
            raise error(404, "ResourceGroupNotFound", f"Resource group '{name}' could not be found.")
        return self.groups[name]

    def stored(self, request):
        if request.path not in self.resources:
            raise self.not_found
        return self.resources[request.path]

    def store(self, request, group, **properties):
        assert request.body.get("location") in (None, self.group(group)["location"])
        properties = {**request.body.get("properties", {}), **properties}
        self.resources[request.path] = {**request.body, "id": request.path, "properties": properties}
        return self.resources[request.path]

    def provision(self, request, group):
        self.begin()
        return self.store(request, group, provisioningState="Succeeded")

    def in_group(self, group, machines):
        return [machine for machine in machines if machine.data["group"] == group]

    def vm(self, group, name):
        for machine in self.in_group(group, self.machines.values()):
            if machine.name == name:
                return machine
        raise self.not_found

    def describe(self, machine):
        body = machine.data["body"]
        state = "Failed" if machine.data.get("failed") else "Succeeded"
        own = {"vmId": machine.id, "provisioningState": state, "timeCreated": machine.created}
        own |= {name: body["properties"][name] for name in {"priority"} & set(body["properties"])}
        path = f"{VMS.format(group=machine.data['group'])}/{machine.name}"
        described = {**body, "id": path, "name": machine.name, "properties": own}
        for id in body.get("identity", {}).get("userAssignedIdentities", ()):
            described["identity"] = {"userAssignedIdentities": {id: self.resources[id]["properties"]}}
        return described

    @route("GET", "/operations/{id}")
    def operation(self, request, id):
        state = self.operations[id].pop(0) if len(self.operations[id]) > 1 else self.operations[id][0]
        if isinstance(state, Refusal):
            raise state
        return state

    @route("GET", "/metadata/identity/oauth2/token")
    def metadata_token(self, request):
        assert (request.headers["Metadata"], request.query["resource"]) == ("true", "https://management.azure.com/")
        known = [each["properties"] for each in self.resources.values()]
        (own,) = [each for each in known if each.get("clientId") == request.query["client_id"]]
        return {"access_token": f"identity-{own['principalId']}", "expires_on": str(int(time.time()) + 3600)}

    @route("GET", "/subscriptions/00000000-0000-0000-0000-000000000000/resourcegroups")
    def unknown_subscription(self, request):
        raise error(404, "SubscriptionNotFound", "The subscription could not be found.")

    @arm("GET", ROOT + "/resourcegroups", "ResourceGroup")
    def groups_list(self, request):
        tag = re.fullmatch(r"tagName eq '(.*)'", request.query["$filter"])[1]
        return self.paged(request, [each for each in self.groups.values() if tag in each.get("tags", {})])

    @arm("GET", GROUP, "ResourceGroup")
    def group_get(self, request, group):
        return self.group(group)

    @arm("PUT", GROUP, "ResourceGroup")
    def group_put(self, request, group):
        self.groups[group] = {**request.body, "name": group, "properties": {"provisioningState": "Succeeded"}}
        return self.groups[group]

    @arm("DELETE", GROUP, status=202)
    def group_delete(self, request, group):
        del self.groups[self.group(group)["name"]]
        for machine in self.in_group(group, self.machines.values()):
            self.remove_machine(machine.id)
        self.resources = {path: each for path, each in self.resources.items() if f"/{group}/" not in path}

    @arm("GET", NETWORK + "/networkSecurityGroups/{name}", "NetworkSecurityGroup")
    def firewall_get(self, request, group, name):
        return self.stored(request)

    @arm("PUT", NETWORK + "/networkSecurityGroups/{name}", "NetworkSecurityGroup")
    def firewall_put(self, request, group, name):
        for rule in request.body["properties"]["securityRules"]:
            self.resources[f"{request.path}/securityRules/{rule['name']}"] = rule
        return self.provision(request, group)

    @arm("GET", NETWORK + "/networkSecurityGroups/{name}/securityRules/{rule}", "SecurityRule")
    def rule_get(self, request, group, name, rule):
        return self.stored(request)

    @arm("PUT", NETWORK + "/networkSecurityGroups/{name}/securityRules/{rule}", "SecurityRule")
    def rule_put(self, request, group, name, rule):
        assert request.path.partition("/securityRules")[0] in self.resources
        return self.provision(request, group)

    @arm("DELETE", NETWORK + "/networkSecurityGroups/{name}/securityRules/{rule}", status=202)
    def rule_delete(self, request, group, name, rule):
        del self.resources[request.path]
        self.begin()

    @arm("GET", NETWORK + "/virtualNetworks/{name}", "VirtualNetwork")
    def network_get(self, request, group, name):
        return self.stored(request)

    @arm("PUT", NETWORK + "/virtualNetworks/{name}", "VirtualNetwork")
    def network_put(self, request, group, name):
        (subnet,) = request.body["properties"]["subnets"]
        assert subnet["properties"]["networkSecurityGroup"]["id"] in self.resources
        self.resources[f"{request.path}/subnets/{subnet['name']}"] = subnet
        return self.provision(request, group)

    @arm("GET", NETWORK + "/networkInterfaces", "NetworkInterface")
    def interfaces_list(self, request, group):
        def interface(machine):
            address = {"privateIPAddress": machine.ip, "publicIPAddress": {"id": f"/addresses/{machine.id}"}}
            vm = {"id": self.describe(machine)["id"].upper()}
            return {"properties": {"virtualMachine": vm, "ipConfigurations": [{"properties": address}]}}

        return self.paged(request, [interface(each) for each in self.in_group(group, self.listed())])

    @arm("GET", NETWORK + "/publicIPAddresses", "PublicIPAddress")
    def addresses_list(self, request, group):
        machines = self.in_group(group, self.listed())
        return self.paged(request, [{"id": f"/addresses/{m.id}", "properties": {"ipAddress": m.ip}} for m in machines])

    @route("GET", IDENTITY)
    def identity_get(self, request, group, name):
        return self.stored(request)

    @route("PUT", IDENTITY)
    def identity_put(self, request, group, name):
        assert (request.query, set(request.body)) == ({"api-version": "2024-11-30"}, {"location"})
        ids = {"principalId": str(uuid.uuid4()), "clientId": str(uuid.uuid4())}
        return self.resources.get(request.path) or self.store(request, group, **ids)

    @route("GET", ROLE)
    def role_get(self, request, group, name):
        return self.stored(request)

    @route("PUT", ROLE, status=201)
    def role_put(self, request, group, name):
        assert request.query == {"api-version": "2022-04-01"} and uuid.UUID(name)
        assert set(request.body["properties"]) == {"roleDefinitionId", "principalId", "principalType"}
        if not self.may_assign_roles:
            raise self.forbidden
        return self.store(request, group)

    @arm("GET", ROOT + "/providers/Microsoft.Compute/skus", "ResourceSku")
    def skus_list(self, request):
        region = re.fullmatch(r"location eq '(.*)'", request.query["$filter"])[1]

        def sku(size, family, able):
            kind = self.restrictions.get((region, size))
            limits = [{"type": kind, "values": [region], "reasonCode": "NotAvailableForSubscription"}] if kind else []
            own = {"capabilities": [{"name": name, "value": value} for name, value in able.items()]}
            return {"resourceType": "virtualMachines", "name": size, "family": family, "restrictions": limits, **own}

        return self.paged(request, [sku(size, *facts) for size, facts in market.SIZES.items()])

    @arm("GET", LOCATION + "/usages", "Usage")
    def usages_list(self, request, region):
        def usage(name):
            numbers = {"currentValue": self.cpus_in_use(region, name), "limit": self.quotas.get((region, name), 4096)}
            return {"unit": "Count", "name": {"value": name, "localizedValue": f"{name} vCPUs"}, **numbers}

        names = ["cores", "lowPriorityCores", *dict.fromkeys(family for family, _able in market.SIZES.values())]
        return self.paged(request, [usage(name) for name in names])

    @arm(
        "GET",
        LOCATION + "/publishers/{publisher}/artifacttypes/vmimage/offers/{offer}/skus/{sku}/versions",
        "VirtualMachineImageResource",
    )
    def image_versions(self, request, region, **image):
        if market.name_of(image) not in self.images:
            raise error(404, "NotFound", "Artifact: VMImage was not found.")
        return [{"name": "22.04.2026112001", "location": region}]

    @route("POST", ROOT + "/providers/Microsoft.Resources/deployments/{name}/validate", "read", 202)
    def deployment_validate(self, request, name):
        assert request.query == {"api-version": "2026-06-01"} and re.fullmatch(r"[-\w.()]{1,64}", name)
        assert (set(request.body), request.body["properties"]["mode"]) == ({"location", "properties"}, "Incremental")
        group, inside = request.body["properties"]["template"]["resources"]
        assert (group["type"], [group["name"]]) == ("Microsoft.Resources/resourceGroups", inside["dependsOn"])
        assert not re.search(r'"\[[^["][^"]*\]"', json.dumps(request.body)), "a text would be taken for an expression"
        self._operation, self._header = str(next(self.numbers)), "Location"
        self.operations[self._operation] = [Refusal(202, None), {"properties": {"provisioningState": "Succeeded"}}]
        for count, vm in enumerate(inside["properties"]["template"]["resources"], 1):
            body = {name: part for name, part in vm.items() if name not in ("type", "apiVersion", "name")}
            sdk.assert_fits("compute", body, "VirtualMachine", is_request=True)
            try:
                self.judge(body, count)
            except Refusal as refusal:
                said = {"code": "InvalidTemplateDeployment", "message": "See inner errors for details."}
                said["details"] = [refusal.reply[1]["error"]]
                self.operations[self._operation][1] = Refusal(400, {"error": said})

    def cpus_in_use(self, region, quota):
        bodies = [machine.data["body"] for machine in self.machines.values() if not machine.data.get("freed")]
        return sum(self.needs(body).get(quota, 0) for body in bodies if body["location"] == region)

    def needs(self, body):
        """vCPUs by quota. Spot machines have one of their own."""
        if "hardwareProfile" not in body["properties"]:
            return {}
        family, able = market.SIZES[body["properties"]["hardwareProfile"]["vmSize"]]
        is_spot = body["properties"].get("priority") == "Spot"
        return dict.fromkeys(["lowPriorityCores"] if is_spot else [family, "cores"], int(able["vCPUs"]))

    def judge(self, body, count=1):
        region, properties = body["location"], body["properties"]
        if self.restrictions.get((region, properties["hardwareProfile"]["vmSize"])) == "Location":
            raise self.no_capacity
        image = properties["storageProfile"]["imageReference"]
        if "publisher" in image and market.name_of(image) not in self.images:
            raise error(404, "PlatformImageNotFound", "The platform image is not available.")
        if "securityProfile" in properties and not self.takes_standard_security:  # Azure/azure-cli 31234
            raise error(400, "InvalidParameter", "The value of parameter securityProfile.securityType is invalid.")
        for quota, cpus in self.needs(body).items():
            if self.cpus_in_use(region, quota) + cpus * count > self.quotas.get((region, quota), 4096):
                name = {"cores": "Total Regional Cores", "lowPriorityCores": "LowPriorityCores"}.get(quota)
                said = f"it results in exceeding approved {name or quota + ' Cores'} quota."
                raise error(409, "OperationNotAllowed", f"Operation could not be completed as {said}")

    @arm("GET", VMS, "VirtualMachine")
    def vms_list(self, request, group):
        return self.paged(request, [self.describe(each) for each in self.in_group(group, self.listed())])

    @arm("GET", VMS + "/{name}", "VirtualMachine")
    def vm_get(self, request, group, name):
        machine = self.vm(group, name)
        described = self.describe(machine)
        if request.query.get("$expand") == "instanceView":
            power = "running" if machine.running else "deallocated" if machine.data.get("freed") else "stopped"
            described["properties"]["instanceView"] = {"statuses": [{"code": f"PowerState/{power}"}]}
        return described

    @arm("PUT", VMS + "/{name}", "VirtualMachine", "create", 201)
    def vm_put(self, request, group, name):
        if any(each.name == name for each in self.in_group(group, self.machines.values())):
            assert request.headers["If-None-Match"] == "*", "a second PUT would try to change the VM"
            raise error(412, "PreconditionFailed", "The resource exists.")
        self.judge(request.body)
        properties = request.body["properties"]
        (interface,) = properties["networkProfile"]["networkInterfaceConfigurations"]
        configuration = interface["properties"]["ipConfigurations"][0]["properties"]
        assert configuration["subnet"]["id"] in self.resources
        parts = [properties["storageProfile"]["osDisk"], interface["properties"]]
        parts.append(configuration["publicIPAddressConfiguration"]["properties"])
        assert [part["deleteOption"] for part in parts] == ["Delete"] * 3
        user_data = base64.b64decode(properties["osProfile"]["customData"])
        assert len(user_data) < 65535
        script = cloud_init.as_script(user_data, self.user)
        machine = self.add_machine(name, {"group": group, "body": request.body}, uuid.uuid4(), boot_script=script)
        self.allocate(machine)
        return self.describe(machine)

    @arm("PUT", VMS + "/{name}/extensions/{extension}", "VirtualMachineExtension", status=201)
    def extension_put(self, request, group, name, extension):
        assert request.body["properties"]["publisher"] == "Microsoft.HpcCompute"
        self.vm(group, name).data["extensions"] = [] if self.extension_fails else [request.body["properties"]["type"]]
        self.begin(error(200, "VMExtensionProvisioningError", "Exit code: 14") if self.extension_fails else None)
        return request.body

    def allocate(self, machine):
        machine.data["failed"] = machine.data["freed"] = self.allocation_fails
        if machine.running == self.allocation_fails:
            self.set_power(machine.id, not self.allocation_fails)
        self.begin(error(200, "AllocationFailed", "Allocation failed.") if self.allocation_fails else None)

    @arm("PATCH", VMS + "/{name}", "VirtualMachineUpdate")
    def vm_update(self, request, group, name):
        self.vm(group, name).data["body"] = {**self.vm(group, name).data["body"], **request.body}
        return self.describe(self.vm(group, name))

    @arm("DELETE", VMS + "/{name}", None, "delete", 202)
    def vm_delete(self, request, group, name):
        self.remove_machine(self.vm(group, name).id)

    @arm("POST", VMS + "/{name}/deallocate", status=202)
    def vm_deallocate(self, request, group, name):
        self.vm(group, name).data["freed"] = True
        self.set_power(self.vm(group, name).id, False)

    @arm("POST", VMS + "/{name}/start", status=202)
    def vm_start(self, request, group, name):
        self.allocate(self.vm(group, name))

    @arm("POST", VMS + "/{name}/runCommand", "RunCommandInput", status=202)
    def vm_run(self, request, group, name):
        assert request.body["commandId"] == "RunShellScript"
        self.vm(group, name).node.run(["sh", "-c", "\n".join(request.body["script"])])
        self.begin()
