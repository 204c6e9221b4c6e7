"""Virtual machines and their disks."""

import copy
import time

from tests.fakes.gcp import errors, rules
from tests.fakes.gcp.guests import after_all
from tests.fakes.gcp.world import LINK, last, moment_of, resolve, stamp


def metadata_of(instance):
    return {item["key"]: item["value"] for item in instance["metadata"].get("items", ())}


class Instances:
    def __init__(self, world, guests):
        self.world, self.guests = world, guests

    def instances_insert(self, call):
        zone, path = call.params["zone"], f"{call.path}/{call.body['name']}"
        rules.check_machine(self.world, call.body, zone, by_path=True)
        if path in self.world.resources:
            raise errors.exists(path)
        try:
            self.world.check_room(zone, 1, call.body["machineType"])
        except errors.GoogleError as error:
            return call.operation(lambda _finish, error=error: _raise(error), path)
        self.add(path, call.body)
        return call.operation(lambda finish: self.boot(path, finish), path)

    def instances_bulkInsert(self, call):
        zone, shape, names = call.params["zone"], call.body["instanceProperties"], call.body["perInstanceProperties"]
        rules.check_machine(self.world, shape, zone, by_path=False)
        if int(call.body["count"]) != len(names):
            raise errors.invalid("The count must match perInstanceProperties.")
        if any("source" in disk or "diskName" in disk["initializeParams"] for disk in shape["disks"]):
            raise errors.invalid("Bulk creation supports neither existing disks nor disk names.")
        paths = [f"{call.path.removesuffix('/bulkInsert')}/{name}" for name in names]

        def make(finish):
            for path in paths:
                if path in self.world.resources:
                    raise errors.exists(path, "RESOURCE_ALREADY_EXISTS")
            self.world.check_room(zone, int(call.body.get("minCount", len(names))), shape["machineType"])
            booted = after_all(len(paths), finish)
            for path in paths:
                self.add(path, shape)
                self.boot(path, booted)

        return call.operation(make)

    def instances_delete(self, call):
        self.world.get(call.path)["status"] = "STOPPING"
        return call.operation(lambda finish: self.remove(call.path, finish))

    def instances_stop(self, call):
        instance = self.world.get(call.target)
        if rules.has_local_ssds(instance) and "discardLocalSsd" not in call.params:
            raise errors.invalid("VM has a Local SSD attached but an undefined value for `discard-local-ssd`.")
        if instance["status"] != "TERMINATED":
            instance["status"] = "STOPPING"
        return call.operation(lambda finish: self.halt(call.target, finish))

    def instances_start(self, call):
        instance = self.world.get(call.target)
        end = instance["scheduling"].get("terminationTime")
        if end and moment_of(end) < time.time():
            raise errors.invalid("The termination time is in the past.")

        def start(finish):
            if instance["status"] != "TERMINATED":
                return finish()
            self.world.check_room(call.params["zone"], 1)
            self.boot(call.target, finish)

        return call.operation(start)

    def instances_setScheduling(self, call):
        instance = self.world.get(call.target)
        if instance["status"] != "TERMINATED":
            raise errors.invalid("Scheduling can be set only on a stopped instance.")
        rules.check_scheduling(call.body, rules.has_gpus(instance), rules.has_local_ssds(instance))
        instance["scheduling"] = call.body
        return call.operation()

    def instances_setMetadata(self, call):
        instance = self.world.get(call.target)
        if call.body.get("fingerprint") != instance["metadata"]["fingerprint"]:
            raise errors.stale()
        instance["metadata"] = {**call.body, "fingerprint": self.world.fingerprint()}
        self.guests.update(call.target, metadata_of(instance))
        return call.operation()

    def instances_setLabels(self, call):
        rules.set_labels(self.world, call)
        return call.operation()

    def instances_getGuestAttributes(self, call):
        self.world.get(call.target)
        found = self.guests.attributes(self.guests.by_path[call.target][0], call.params.get("queryPath"))
        return found or _raise(errors.not_found(f"{call.target}: guest attribute"))

    def add(self, path, shape):
        instance = copy.deepcopy(shape)
        disks = instance.get("disks") or [{"boot": True, "autoDelete": True, "initializeParams": {}}]
        instance["disks"] = [self._attach(path, index, disk) for index, disk in enumerate(disks)]
        if rules.has_built_in_ssds(instance):
            instance["disks"].append({"type": "SCRATCH", "interface": "NVME", "autoDelete": True})
        guest = self.guests.add(path, (instance.get("serviceAccounts") or [{}])[0].get("email"))[0]
        guest.gpus = rules.gpu_count(instance)
        for interface in instance["networkInterfaces"]:
            interface.update({name: LINK + resolve(interface[name]) for name in ("network", "subnetwork")})
        instance["networkInterfaces"][0]["networkIP"] = guest.ip
        instance["machineType"] = f"{LINK}{path.rsplit('/', 2)[0]}/machineTypes/{last(instance['machineType'])}"
        instance["metadata"] = {**instance.get("metadata", {}), "fingerprint": self.world.fingerprint()}
        defaults = {"onHostMaintenance": "MIGRATE", "automaticRestart": True, "provisioningModel": "STANDARD"}
        instance["scheduling"] = defaults | instance.get("scheduling", {})
        self.world.hidden_until[path] = time.monotonic() + self.world.listing_lag
        return self.world.add(
            path, {**instance, "status": "PROVISIONING", "labelFingerprint": self.world.fingerprint()}
        )

    def boot(self, path, then):
        def running():
            if instance["status"] == "STAGING":
                instance.update(status="RUNNING", lastStartTimestamp=stamp())
                for config in instance["networkInterfaces"][0].get("accessConfigs", ()):
                    config["natIP"] = guest.ip if guest.machine else guest.ip.replace("198.18.", "198.19.")
            then()

        instance = self.world.resources.get(path)
        if instance is None or instance["status"] == "STOPPING":
            return then()
        instance["status"], guest = "STAGING", self.guests.by_path[path][0]
        self.guests.boot(path, metadata_of(instance), lambda: self._stopped(instance), running)

    def halt(self, path, then=lambda: None, gently=True):
        instance = self.world.get(path)
        self.guests.stop(path, lambda: (self._stopped(instance), then()), gently)

    def remove(self, path, then=lambda: None):
        def gone():
            for disk in self.world.resources.pop(path, {}).get("disks", ()):
                if "source" in disk:
                    self.world.get(resolve(disk["source"]))["users"].remove(LINK + path)
                    self.world.get(resolve(disk["source"]))["lastDetachTimestamp"] = stamp()
                    if disk.get("autoDelete"):
                        del self.world.resources[resolve(disk["source"])]
            then()

        self.guests.destroy(path, gone)

    def terminate(self, path):
        """What Compute Engine does at a preemption or at the end of a lifetime."""
        instance = self.world.get(path)
        instance["status"] = "STOPPING"
        if instance["scheduling"].get("instanceTerminationAction") == "DELETE":
            self.remove(path)
        else:
            self.halt(path, gently=False)

    def end_those_due(self):
        for path, instance in self.world.all("instances").items():
            end = instance["scheduling"].get("terminationTime")
            end = end or instance.get("resourceStatus", {}).get("scheduling", {}).get("terminationTimestamp")
            if end and instance["status"] == "RUNNING" and moment_of(end) <= time.time():
                self.terminate(path)

    def _stopped(self, instance):
        instance.update(status="TERMINATED", lastStopTimestamp=stamp())
        for config in instance["networkInterfaces"][0].get("accessConfigs", ()):
            config.pop("natIP", None)

    def _attach(self, path, index, disk):
        parameters = disk.pop("initializeParams", None)
        if disk.get("type") == "SCRATCH":
            return disk
        if parameters is None:
            source = self.world.get(resolve(disk["source"]))
            if source["users"] and disk.get("mode") != "READ_ONLY":
                raise errors.in_use(disk["source"], source["users"][0])
        else:
            name = parameters.get("diskName") or last(path) + (f"-{index}" if index else "")
            fields = {"sizeGb": "diskSizeGb", "type": "diskType"} | {
                n: n for n in ("labels", "provisionedIops", "sourceImage")
            }
            given = {field: parameters[parameter] for field, parameter in fields.items() if parameter in parameters}
            source = self.world.add(f"{path.rsplit('/', 2)[0]}/disks/{name}", {**given, "users": []})
        source["users"].append(LINK + path)
        source["lastAttachTimestamp"] = stamp()
        return {**disk, "source": source["selfLink"]}


def _raise(error):
    raise error
