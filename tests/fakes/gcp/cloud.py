"""A fake Google Cloud project for the real client. With a test bed, its VMs and TPU hosts are real machines."""

import json
import tempfile
import threading
import time
from dataclasses import dataclass
from pathlib import Path

from ansible_collections.skylaunch.cluster.plugins.module_utils.cluster.provider import Context
from ansible_collections.skylaunch.cluster.plugins.module_utils.providers import registry

from tests.fakes.gcp import catalog
from tests.fakes.gcp.access import LAUNCHER, Access, key_pair
from tests.fakes.gcp.compute import Compute
from tests.fakes.gcp.disks import Disks
from tests.fakes.gcp.groups import Groups
from tests.fakes.gcp.guests import Guests
from tests.fakes.gcp.iam import Iam
from tests.fakes.gcp.instances import Instances, metadata_of
from tests.fakes.gcp.server import Dispatcher, Server
from tests.fakes.gcp.tpu import Tpu
from tests.fakes.gcp.virtual import VirtualGuests
from tests.fakes.gcp.world import PROJECT, Faults, World, last, region_of, resolve, stamp

# Shared by all clusters, and free of charge: `down` leaves them.
SHARED = ("networks", "subnetworks", "roles")


@dataclass
class Node:
    """A VM or a TPU."""

    path: str
    resource: dict
    guests: list

    name = property(lambda self: last(self.path))
    zone = property(lambda self: self.path.split("/")[3])
    id = property(lambda self: f"{self.zone}/{self.name}")
    region = property(lambda self: region_of(self.zone))
    labels = property(lambda self: self.resource.get("labels", {}))
    status = property(lambda self: self.resource.get("status") or self.resource["state"])
    machines = property(lambda self: [guest.machine for guest in self.guests])
    machine = property(lambda self: self.machines[0])

    @property
    def spot(self):
        scheduling = self.resource.get("scheduling") or self.resource.get("schedulingConfig", {})
        return scheduling.get("provisioningModel") == "SPOT" or scheduling.get("spot", False)


def _of_the_world(name):
    return property(lambda self: getattr(self.world, name), lambda self, value: setattr(self.world, name, value))


class FakeGcp:
    project = PROJECT
    listing_lag = _of_the_world("listing_lag")
    page_size = _of_the_world("page_size")
    operation_seconds = _of_the_world("operation_seconds")

    def __init__(self, bed=None, default_network=True):
        self.world = world = World()
        self.access = Access(world)
        self.iam, self.compute = Iam(world, self.access), Compute(world)
        self.guests = (VirtualGuests if bed and bed.virtual else Guests)(world, self.iam, bed)
        self.vms, self.tpu = Instances(world, self.guests), Tpu(world, self.guests)
        self.groups = Groups(world, self.vms)
        services = [self.vms, self.groups, self.tpu, self.iam, Disks(world), self.compute]
        self.dispatcher = Dispatcher(world, self.access, self.guests, services)
        self.calls = self.dispatcher.calls
        self._host = bed.gateway_ip if bed else "127.0.0.1"
        self._users_own = set()
        self._closing = threading.Event()
        self.add_service_account("launcher")
        if default_network:
            self.add_network("default")

    def __enter__(self):
        self._server = Server(self._host, self.dispatcher)
        self.guests.address = f"{self._host}:{self._server.server_port}"
        self.url = f"http://{self.guests.address}"
        self._folder = tempfile.TemporaryDirectory(prefix="fake-gcp-")
        self.key_file = Path(self._folder.name) / "key.json"
        key = {
            "type": "service_account",
            "project_id": PROJECT,
            "client_email": LAUNCHER,
            "token_uri": f"{self.url}/token",
        }
        self.key_file.write_text(json.dumps({**key, "private_key": key_pair()[0]}))
        self.environment = {
            "GOOGLE_APPLICATION_CREDENTIALS": str(self.key_file),
            "GCP_SERVICE_ACCOUNT_FILE": str(self.key_file),
            "GCP_AUTH_KIND": "serviceaccount",
            "GCP_PROJECT": PROJECT,
            "GCP_API_ENDPOINT": self.url,
        }
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()
        threading.Thread(target=self._tick, daemon=True).start()
        return self

    def __exit__(self, *_exception):
        self._closing.set()
        self._server.shutdown()
        self._server.server_close()
        self.guests.close()
        self._folder.cleanup()
        assert not self.world.bugs, self.world.bugs[0]

    def _tick(self):
        while not self._closing.wait(0.1):
            with self.world.lock:
                self.world.catch_up()
                self.vms.end_those_due()
                self.groups.serve_queue()
                self.tpu.serve_queue()

    def provider(self, home, say=lambda message: None, **settings):
        return registry.load("gcp", Context(Path(home), settings, self.environment, say))

    # What happened

    def writes(self):
        return [call.method for call in self.calls if call.writes]

    def instances(self, key=None):
        with self.world.lock:
            found = {**self.world.all("instances"), **self.world.all("nodes")}
            nodes = [Node(path, resource, self.guests.by_path[path]) for path, resource in found.items()]
        nodes.sort(key=lambda node: (node.labels.get("skylaunch-head") is None, node.name))
        return [node for node in nodes if key in (None, node.labels.get("skylaunch-cluster"))]

    def all(self, collection):
        with self.world.lock:
            return {last(path): resource for path, resource in self.world.all(collection).items()}

    def sees_its_gpus(self, node):
        image = self.world.get(resolve(node.resource["disks"][0]["source"]))["sourceImage"]
        gpu = last(node.resource.get("guestAccelerators", [{}])[0].get("acceleratorType", ""))
        return catalog.driver_runs(gpu, image, metadata_of(node.resource)["startup-script"])

    def left(self):
        """All that the client made and that `down` should have removed."""
        with self.world.lock:
            paths = [path for path in self.world.resources if path not in self._users_own]
            paths = [
                path for path in paths if path.split("/")[-2] not in SHARED and "/firewalls/skylaunch-" not in path
            ]
            grants = [binding for binding in self.access.policy["bindings"] if binding != self.access.owner()]
            return paths + [f"{binding['role']} for {binding['members']}" for binding in grants]

    # What the user had before

    def _as_the_user(self, make):
        with self.world.lock:
            before = set(self.world.resources)
            result = make()
            self._users_own |= set(self.world.resources) - before
            return result

    def add(self, path, **fields):
        """A disk, an image, a reservation or a firewall rule, by a path such as `zones/ZONE/disks/NAME`."""
        return self._as_the_user(lambda: self.world.add(resolve(path), fields))

    def add_network(self, name, project=PROJECT, **rules):
        if project != PROJECT:
            self.world.host_project = project
        self._as_the_user(lambda: catalog.add_network(self.world, name, project, **rules))

    def add_service_account(self, name):
        return self._as_the_user(lambda: self.iam.add_account(name))["email"]

    def add_instance(self, name, zone="us-central1-a", labels=None):
        interface = {
            "network": "global/networks/default",
            "subnetwork": f"regions/{region_of(zone)}/subnetworks/default",
        }
        shape = {"machineType": "e2-standard-2", "networkInterfaces": [interface], "labels": labels or {}}
        self._as_the_user(lambda: self.vms.add(resolve(f"zones/{zone}/instances/{name}"), shape))["status"] = "RUNNING"
        return f"{zone}/{name}"

    # Faults

    def no_capacity(self, *places):
        self.world.faults.capacity |= dict.fromkeys(places, 0)

    def no_quota(self, *regions):
        self.world.faults.no_quota.update(regions)

    def deny(self, *permissions):
        self.world.faults.denied.update(permissions)

    def disable(self, *services):
        self.world.faults.disabled.update(services)

    def fail(self, methods, status=503, times=1):
        self.world.faults.failures.append([methods, status, times])

    def lose_reply(self, methods, times=1):
        self.fail(methods, "lost", times)

    def revoke_key(self):
        self.world.faults.key_revoked = True

    def expire_machine_credentials(self):
        self.world.faults.machine_tokens_expired = True

    def hold_queue(self):
        self.world.faults.queue_held = True

    def grant_queue(self):
        with self.world.lock:
            self.world.faults.queue_held = False
            self.groups.serve_queue()
            self.tpu.serve_queue()

    def heal(self):
        self.world.faults = Faults()

    def preempt(self, name, listed_as_running=False):
        node = next(node for node in self.instances() if name in (node.name, node.id))
        with self.world.lock:
            if listed_as_running:
                self.guests.stop(node.path, lambda: None, gently=False)
            elif "state" in node.resource:
                node.resource["state"] = "PREEMPTED"
                self.guests.stop(node.path, lambda: None, gently=False)
            else:
                self.vms.terminate(node.path)

    def reach_termination_times(self):
        """As if the clock had run past every `terminationTime`."""
        with self.world.lock:
            for instance in self.world.all("instances").values():
                if "terminationTime" in instance["scheduling"]:
                    instance["scheduling"]["terminationTime"] = stamp(time.time() - 1)
            self.vms.end_those_due()
