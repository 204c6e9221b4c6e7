"""What the soak run does to a cluster, and the bystanders that it puts beside it."""

import contextlib
import json
import shutil
import subprocess
import time

from ansible_collections.skylaunch.cluster.plugins.module_utils.cluster.identity import ClusterId
from ansible_collections.skylaunch.cluster.plugins.module_utils.cluster.model import Spec
from ansible_collections.skylaunch.cluster.plugins.module_utils.cluster.provider import Context
from ansible_collections.skylaunch.cluster.plugins.module_utils.cluster.reconcile import ensure_present
from ansible_collections.skylaunch.cluster.plugins.module_utils.cluster.record import Record
from ansible_collections.skylaunch.cluster.plugins.module_utils.cluster.teardown import ensure_absent
from ansible_collections.skylaunch.cluster.plugins.module_utils.plan.offer import Offer, Place
from ansible_collections.skylaunch.cluster.plugins.module_utils.providers import registry

from tests.contract.harness import new_public_key
from tests.support.ansible import USER
from tests.support.watching import kill, processes_of

NAME = "soak"
KEY = ClusterId(USER, NAME).key
OFFERS = {
    "gcp": Offer(Place("gcp", "us-central1", "us-central1-a"), "n2-standard-2", 2, 8),
    "aws": Offer(Place("aws", "us-east-1", "us-east-1a"), "m5.large", 2, 8),
    "local": Offer(Place("local"), None, 2, 8),
}


class Faults:
    """Each method is a fault. One that finds nothing to strike does nothing, and returns False."""

    def __init__(self, draw, provider, fake, home):
        self.draw, self.is_gcp, self.fake, self.home = draw, provider == "gcp", fake, home
        self.full_disks = []

    def busy_api(self):
        if self.fake:
            self.fake.fail("*", 503 if self.is_gcp else "RequestLimitExceeded", times=self.draw.randint(1, 3))
        return bool(self.fake)

    def lost_reply(self):
        if self.fake:
            self.fake.lose_reply("compute.instances.*nsert" if self.is_gcp else "ec2:RunInstances")
        return bool(self.fake)

    def no_stock(self):
        if self.fake:
            self.fake.no_capacity("us-central1" if self.is_gcp else "us-east-1")
        return bool(self.fake)

    def lost_node(self):
        if victims := self.fake.instances(KEY) if self.fake else self._local_nodes():
            victim = self.draw.choice(victims)
            self.fake.preempt(victim.name if self.is_gcp else victim.id) if self.fake else kill(processes_of(victim))
        return bool(victims)

    def killed_skylet(self):
        for machine in self._machines():
            for record in machine.path("/home").glob(f"*/.skylaunch-node/{KEY}/skylet/serving.json"):
                with contextlib.suppress(RuntimeError):  # it went off meanwhile
                    return machine.run(["kill", "-KILL", str(_pid_in(record))], check=False).returncode == 0
        for folder in self._local_nodes():
            for record in folder.glob("skylet/serving.json"):
                if (pid := _pid_in(record)) in processes_of(folder):
                    kill([pid])
                    return True
        return False

    def reboot(self):
        if machines := self._machines():
            machine = self.draw.choice(machines)
            machine.stop()
            machine.start()
        return bool(machines)

    def full_disk(self):
        """A test machine's disk is a tmpfs of its own, which shrinks here to what it holds."""
        if machines := self._machines():
            disk = self.draw.choice(machines).path("/").parent
            self.full_disks.append(disk)
            spare = self.draw.choice([0, 64 * 1024, 4 * 1024 * 1024])
            return any(_resize(disk, shutil.disk_usage(disk).used + spare) for _try in range(5))
        return False

    def heal(self):
        if self.fake:
            self.fake.heal()
        while self.full_disks:
            _resize(self.full_disks.pop(), "50%")

    def _machines(self):
        instances = self.fake.instances(KEY) if self.fake else []
        machines = [one for each in instances for one in (each.machines if self.is_gcp else [each.machine])]
        return [machine for machine in machines if machine and machine.running]

    def _local_nodes(self):
        return sorted(self.home.glob(f"local/{KEY}/node-*"))


def _pid_in(record):
    return int(json.loads(record.read_text())["process"].partition(":")[0])


def _resize(disk, size):
    return (
        subprocess.run(["mount", "-o", f"remount,size={size}", disk], capture_output=True, check=False).returncode == 0
    )


@contextlib.contextmanager
def bystander(clouds, home, provider_name, owner):
    """A cluster of the same name, which must come through unchanged and unentered."""
    fake = getattr(clouds, provider_name, None)
    provider = fake.provider(clouds.folder) if fake else registry.load("local", Context(home))
    offer = OFFERS[provider_name]
    record = Record(ClusterId(owner, NAME), 1, int(time.time()), offer.instance_type, offer.cpus, offer.memory)
    spec = Spec(record, offer, public_key=new_public_key())

    def looks():
        listed = [(one.id, one.state, one.started_at, dict(one.labels)) for one in provider.machines(spec.key)]
        machines = [each.machine for each in fake.instances(spec.key)] if fake else []
        return listed, [(one.running, one.pid, list(one.path("/home").glob("*/.skylaunch-node"))) for one in machines]

    ensure_present(provider, spec)
    try:
        before = looks()
        yield
        assert looks() == before, f"{owner}'s cluster on {provider_name} was touched: {before}, then {looks()}"
    finally:
        ensure_absent(provider, spec.key, offer.place)
