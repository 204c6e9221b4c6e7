"""Persistent disks that are made by themselves, as the discovery document describes their methods."""

from tests.fakes.gcp import errors, rules
from tests.fakes.gcp.world import LINK, ZONES, last, resolve

_TYPES = ("pd-standard", "pd-balanced", "pd-ssd", "pd-extreme", "hyperdisk-balanced", "hyperdisk-ml")


class Disks:
    def __init__(self, world):
        self.world = world

    def disks_insert(self, call):
        zone, kind = call.params["zone"], resolve(call.body["type"])
        if zone not in ZONES:
            raise errors.invalid(f"Invalid value for field 'zone': '{zone}'. Unknown zone.")
        if last(kind) not in _TYPES or kind.split("/")[2:5] != ["zones", zone, "diskTypes"]:
            raise errors.not_found(kind)
        rules.check_labels(call.body.get("labels", {}))
        own = {"type": LINK + kind, "users": [], "status": "READY", "labelFingerprint": self.world.fingerprint()}
        self.world.add(f"{call.path}/{call.body['name']}", {**call.body, **own})
        return call.operation()

    def disks_resize(self, call):
        disk = self.world.get(call.target)
        if int(call.body["sizeGb"]) <= int(disk["sizeGb"]):
            raise errors.invalid("The new size must be larger than the existing one.")
        disk["sizeGb"] = call.body["sizeGb"]
        return call.operation()

    def disks_setLabels(self, call):
        rules.set_labels(self.world, call)
        return call.operation()

    def disks_delete(self, call):
        if users := self.world.get(call.path).get("users"):
            raise errors.in_use(call.path, users[0])
        del self.world.resources[call.path]
        return call.operation()


def plug_disks(world, block_disks, path, machine):
    """A VM's persistent disks besides the one that it boots from, under the names that Google's images give them."""
    for attached in world.resources.get(path, {}).get("disks", ())[1:]:
        if disk := world.resources.get(resolve(attached.get("source", ""))):
            link = f"/dev/disk/by-id/google-{attached['deviceName']}"
            block_disks.plug(machine, disk["id"], int(disk.get("sizeGb", 1)), link)
