"""The rest of Compute Engine: the project, networks, and reading any collection."""

import time

from tests.fakes.gcp import catalog, errors, listing
from tests.fakes.gcp.world import LINK, resolve


class Compute:
    def __init__(self, world):
        self.world = world
        self.project_metadata = {}
        self.firewall_policies = []

    def get(self, call):
        return self.world.operations.get(call.path) or self.world.get(call.path)

    def list(self, call):
        inside = {path: item for path, item in self._visible(call).items() if path.startswith(f"{call.path}/")}
        found, more = listing.page(inside, call.params, self.world.page_size)
        return {"items": [item for _path, item in found], **more} if found else {}

    def aggregatedList(self, call):
        project, collection = call.path.split("/")[1], call.path.rpartition("/")[2]
        reached = {
            path: item
            for path, item in self._visible(call).items()
            if path.split("/")[1] == project
            and path.split("/")[2] != "locations"
            and path.split("/")[3] not in self.world.faults.unreachable
        }
        found, more = listing.page(reached, call.params, self.world.page_size)
        empty = {"warning": {"code": "NO_RESULTS_ON_PAGE", "message": "There are no results for this scope."}}
        scopes = {"zones/asia-east1-a": empty}
        for path, item in found:
            scopes.setdefault("/".join(path.split("/")[2:-2]), {}).setdefault(collection, []).append(item)
        missed = {"unreachables": [f"zones/{zone}" for zone in self.world.faults.unreachable]}
        return {"items": scopes, **more, **(missed if self.world.faults.unreachable else {})}

    def projects_get(self, call):
        items = [{"key": key, "value": value} for key, value in self.project_metadata.items()]
        return {"name": call.params["project"], "commonInstanceMetadata": {"items": items}, **self._quotas("global")}

    def regions_get(self, call):
        return {"name": call.params["region"], **self._quotas(call.params["region"])}

    def images_getFromFamily(self, call):
        if call.path not in catalog.PUBLIC_IMAGES:
            return self.world.get(call.path)
        return {"diskSizeGb": "10", "architecture": "ARM64" if "arm64" in call.path else "X86_64"}

    def _quotas(self, place):
        def quota(metric):
            limit, usage = self.world.quotas.get((place, metric), (0 if "PREEMPTIBLE" in metric else 4096, 0))
            return {"metric": metric, "limit": limit, "usage": usage}

        return {"quotas": [quota(metric) for metric in catalog.QUOTAS.get(place, catalog.QUOTAS["region"])]}

    def projects_getXpnHost(self, call):
        return {"name": self.world.host_project} if self.world.host_project else {}

    def networks_insert(self, call):
        path = f"{call.path}/{call.body['name']}"
        self.world.add(path, call.body)
        if call.body["autoCreateSubnetworks"]:
            catalog.add_automatic_subnets(self.world, path)
        return call.operation()

    def networks_getEffectiveFirewalls(self, call):
        network = self.world.get(call.target)["selfLink"]
        rules = [rule for rule in self.world.all("firewalls").values() if rule["network"] == network]
        return {"firewalls": rules, "firewallPolicys": self.firewall_policies}

    def subnetworks_insert(self, call):
        network = self.world.get(resolve(call.body["network"]))["selfLink"]
        if not network.startswith(f"{LINK}projects/{call.params['project']}/"):
            raise errors.invalid("Cross-project references are not allowed.")
        self.world.add(f"{call.path}/{call.body['name']}", {**call.body, "network": network})
        return call.operation()

    firewalls_insert = subnetworks_insert

    def firewalls_patch(self, call):
        self.world.get(call.path).update(call.body)
        return call.operation()

    def firewalls_delete(self, call):
        self.world.get(call.path)
        del self.world.resources[call.path]
        return call.operation()

    def resourcePolicies_insert(self, call):
        self.world.add(f"{call.path}/{call.body['name']}", call.body)
        return call.operation()

    def resourcePolicies_delete(self, call):
        name = self.world.get(call.path)["name"]
        for path, instance in self.world.all("instances").items():
            if any(policy.endswith(name) for policy in instance.get("resourcePolicies", ())):
                raise errors.in_use(call.path, path)
        return self.firewalls_delete(call)

    def _visible(self, call):
        collection, wanted = call.path.rpartition("/")[2], listing.matcher(call.params.get("filter"))
        if collection in ("machineTypes", "acceleratorTypes"):
            items = catalog.offered(collection)
        else:
            items = self.world.operations if collection == "operations" else self.world.all(collection)
        now = time.monotonic()
        return {
            path: item for path, item in items.items() if wanted(item) and self.world.hidden_until.get(path, 0) <= now
        }
