"""The Cloud TPU API: nodes and queued resources."""

import copy
import re
import time

from tests.fakes.gcp import catalog, errors, listing, rules
from tests.fakes.gcp.world import ZONES, moment_of, resolve, stamp

# How many of the units in a type's name (cores or chips) one host of a slice has.
UNITS_FOR_EACH_HOST = {"v2": 8, "v3": 8, "v4": 8, "v5p": 8, "v5litepod": 4, "v6e": 4}


def host_count(accelerator_type):
    found = re.fullmatch(rf"({'|'.join(UNITS_FOR_EACH_HOST)})-(\d+)", accelerator_type)
    if not found:
        raise errors.invalid(f"Accelerator type '{accelerator_type}' was not found.")
    return 1 if int(found[2]) <= 8 else int(found[2]) // UNITS_FOR_EACH_HOST[found[1]]


class Tpu:
    def __init__(self, world, guests):
        self.world, self.guests = world, guests

    def nodes_get(self, call):
        return self.world.operations.get(call.params["name"]) or self.world.get(call.params["name"])

    operations_get = queuedResources_get = nodes_get

    def acceleratorTypes_get(self, call):
        host_count(call.path.rpartition("/")[2])
        return {"name": call.path}

    def runtimeVersions_get(self, call):
        if call.path.rpartition("/")[2] not in catalog.TPU_RUNTIMES:
            raise errors.not_found(call.path)
        return {"name": call.path}

    def nodes_list(self, call):
        collection, zone = call.path.rpartition("/")[2], call.params["parent"].rpartition("/")[2]
        items = {
            path: item
            for path, item in self.world.all(collection).items()
            if zone in ("-", path.split("/")[3]) and self.world.hidden_until.get(path, 0) <= time.monotonic()
        }
        found, more = listing.page(items, call.params, self.world.page_size)
        return {collection: [item for _path, item in found], **more} if found else {}

    queuedResources_list = nodes_list

    def nodes_create(self, call):
        path = f"{call.path}/{call.params['nodeId']}"
        self._check(path, call.body)
        try:
            self._check_room(path)
        except errors.GoogleError as error:
            if error.quota:
                raise
            return self._operation(path, lambda _finish: self._check_room(path))
        self._add(path, call.body)
        return self._operation(path, lambda finish: self._boot(path, finish))

    def nodes_delete(self, call):
        self.world.get(call.path)["state"] = "DELETING"
        return self._operation(call.path, lambda finish: self.remove(call.path, finish))

    def nodes_stop(self, call):
        path, node = call.params["name"], self.world.get(call.params["name"])
        if len(node["networkEndpoints"]) > 1 or "queuedResource" in node:
            raise errors.invalid("This operation is only available with single TPU nodes.")
        node["state"] = "STOPPING"
        return self._operation(
            path, lambda finish: self.guests.stop(path, lambda: (node.update(state="STOPPED"), finish()))
        )

    def nodes_start(self, call):
        path, node = call.params["name"], self.world.get(call.params["name"])
        if node["state"] != "STOPPED" or node.get("schedulingConfig", {}).get("spot"):
            raise errors.invalid("Only a stopped TPU that is not spot can be started.")

        def start(finish):
            self._check_room(path)
            node["state"] = "STARTING"
            self._boot(path, finish)

        return self._operation(path, start)

    def nodes_patch(self, call):
        node, fields = self.world.get(call.path), call.params.get("updateMask", "").split(",")
        if not {*fields} <= {"description", "tags", "labels", "metadata"}:
            raise errors.invalid("The update mask names a field that can't be updated.")
        node.update({field: call.body[field] for field in fields})
        self.guests.update(call.path, node["metadata"])
        return self._operation(call.path, lambda finish: finish())

    def nodes_getGuestAttributes(self, call):
        self.world.get(call.params["name"])
        found = [
            self.guests.attributes(guest, call.body["queryPath"]) for guest in self.guests.by_path[call.params["name"]]
        ]
        return {"guestAttributes": list(filter(None, found))}

    def queuedResources_create(self, call):
        path, wanted = f"{call.path}/{call.params['queuedResourceId']}", call.body["tpu"]["nodeSpec"][0]
        if path in self.world.resources:
            raise errors.exists(path)
        self._check(f"{wanted['parent']}/nodes/{wanted['nodeId']}", wanted["node"])
        policy = {"validUntilTime": stamp(time.time() + float(call.body["queueingPolicy"]["validUntilDuration"][:-1]))}
        own = {
            "name": path,
            "createTime": stamp(),
            "queueingPolicy": policy,
            "state": {"state": "WAITING_FOR_RESOURCES"},
        }
        self.world.resources[path] = {**call.body, **own}
        return self._operation(path, lambda finish: (finish(), self.serve_queue()))

    def queuedResources_delete(self, call):
        request = self.world.get(call.path)
        if _node_path(request) in self.world.resources and call.params.get("force") != "true":
            raise errors.invalid("The queued resource is active. Delete its node first, or use force.")
        request["state"] = {"state": "DELETING"}

        def delete(finish):
            self.remove(_node_path(request), lambda: (self.world.resources.pop(call.path, None), finish()))

        return self._operation(call.path, delete)

    def serve_queue(self):
        for path, request in self.world.all("queuedResources").items():
            if request["state"]["state"] != "WAITING_FOR_RESOURCES":
                continue
            if moment_of(request["queueingPolicy"]["validUntilTime"]) < time.time():
                request["state"] = {"state": "FAILED", "failedData": {"error": {"code": 4, "message": "It expired."}}}
            elif not self.world.faults.queue_held and self.world.faults.capacity.get(path.split("/")[3]) != 0:
                fields = {"queuedResource": path, "schedulingConfig": {"spot": "spot" in request}}
                request["state"] = {"state": "PROVISIONING"}
                self._add(_node_path(request), request["tpu"]["nodeSpec"][0]["node"] | fields)
                self._boot(_node_path(request), lambda request=request: request.update(state={"state": "ACTIVE"}))

    def remove(self, path, then):
        def gone():
            request = self.world.resources.get(self.world.resources.pop(path, {}).get("queuedResource"))
            if request:
                request["state"] = {"state": "SUSPENDED"}
            then()

        self.guests.destroy(path, gone)

    def _check(self, path, node):
        zone = path.split("/")[3]
        if path in self.world.resources:
            raise errors.exists(path)
        if zone not in ZONES or node.get("runtimeVersion") not in catalog.TPU_RUNTIMES:
            raise errors.invalid(f"Runtime version '{node.get('runtimeVersion')}' was not found in '{zone}'.")
        hosts = host_count(node["acceleratorType"])
        rules.check_labels(node.get("labels", {}))
        rules.check_subnet(self.world, node["networkConfig"], zone)
        rules.check_account(self.world, node["serviceAccount"]["email"])
        for disk in node.get("dataDisks", ()):
            self.world.get(resolve(disk["sourceDisk"]))
            if hosts > 1 and disk["mode"] != "READ_ONLY":
                raise errors.invalid("A slice can attach a disk only as read-only.")

    def _check_room(self, path):
        try:
            self.world.check_room(path.split("/")[3], 1)
        except errors.GoogleError as error:
            if path.split("/")[3] in self.world.faults.creates_end_with:
                raise
            raise errors.GoogleError(429, "", error.message, quota=error.quota) from error

    def _add(self, path, node):
        guests = self.guests.add(path, node["serviceAccount"]["email"], host_count(node["acceleratorType"]))
        outside = node["networkConfig"].get("enableExternalIps")
        endpoints = [{"ipAddress": g.ip, **({"accessConfig": {"externalIp": g.ip}} if outside else {})} for g in guests]
        own = {"name": path, "state": "CREATING", "createTime": stamp(), "networkEndpoints": endpoints}
        self.world.resources[path] = {**copy.deepcopy(node), **own}
        self.world.hidden_until[path] = time.monotonic() + self.world.listing_lag

    def _boot(self, path, then):
        def ready():
            if node["state"] in ("CREATING", "STARTING"):
                node["state"] = "READY"
            then()

        node = self.world.resources.get(path)
        if node is None:
            return then()
        # A host that powers off changes nothing: the TPU stays ready, and bills.
        self.guests.boot(path, node.get("metadata", {}), lambda: None, ready)

    def _operation(self, path, work):
        name = f"{path.rsplit('/', 2)[0]}/operations/operation-{self.world.number()}"
        operation = self.world.operations[name] = {"name": name, "done": False}

        def run():
            try:
                work(lambda: operation.update(done=True))
            except errors.GoogleError as error:
                operation.update(done=True, error=error.as_rpc_status())

        self.world.later(run)
        return operation


def _node_path(request):
    wanted = request["tpu"]["nodeSpec"][0]
    return f"{wanted['parent']}/nodes/{wanted['nodeId']}"
