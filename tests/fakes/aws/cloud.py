"""A fake AWS account for tests: moto behind a layer that adds faults, IAM's judgement and real machines.

with FakeAws(bed) as aws:  # without a test bed, instances are records only
    Controller(folder, env=aws.environment).run("launch", sky_infra="aws/us-east-1", ...)
"""

from pathlib import Path

from ansible_collections.skylaunch.cluster.plugins.module_utils.cluster.provider import Context
from ansible_collections.skylaunch.cluster.plugins.module_utils.providers import registry
from moto.ec2.models import ec2_backends
from moto.s3.models import s3_backends

from tests.fakes.aws import wire
from tests.fakes.aws.account import USER_KEY, Account, Fault
from tests.fakes.aws.server import OWNER_KEY, Server


class FakeAws(Account):
    def __init__(self, bed=None):
        super().__init__(bed)

    def __enter__(self):
        self._server = Server(self, self.bed.gateway_ip if self.bed else "127.0.0.1")
        self.url = self._server.url
        self.environment = {
            "AWS_ENDPOINT_URL": self.url,
            "AWS_ACCESS_KEY_ID": USER_KEY,
            "AWS_SECRET_ACCESS_KEY": "fake-secret-key",
        }
        return self

    def __exit__(self, *exception):
        self._server.close()
        for instance in self.every_instance():
            instance.close()
        for ec2 in self._regions.values():
            ec2.disks.close()
        # Bucket names are shared by all accounts.
        storage = s3_backends[self.id]["global"]
        for name in list(storage.buckets):
            storage.buckets[name].keys.clear()
            storage.delete_bucket(name)
        ec2_backends.pop(self.id, None)
        for crash in self._server.crashes:
            raise crash

    def provider(self, home, environ=None, say=lambda message: None, **settings):
        """Our provider, as on a controller that has this account's keys."""
        environ = {"HOME": str(home), **(self.environment if environ is None else environ)}
        provider = registry.load("aws", Context(Path(home), settings, environ, say))
        provider.poll_seconds = 0.3
        return provider

    def client(self, service, region="us-east-1"):
        """For the test itself: its calls are not recorded and meet no fault."""
        keys = {"aws_access_key_id": OWNER_KEY, "aws_secret_access_key": "secret"}
        return wire.SESSION.create_client(service, region, endpoint_url=self.url, **keys)

    def writes(self):
        return [call.action for call in self.calls if call.writes]

    def instances(self, key=None):
        """Those that are not terminated, oldest first; of one call, the head is the first."""
        found = [instance for instance in self.every_instance() if instance.state != "terminated"]
        return [instance for instance in found if key in (None, instance.tags.get("skylaunch-cluster"))]

    def buckets(self):
        return sorted(s3_backends[self.id]["global"].buckets)

    def left(self):
        """All that exists besides buckets and what a new account has, tagged or not."""
        with self.lock:
            found = [repr(instance) for instance in self.instances()]
            for ec2 in self._regions.values():
                found += [*ec2.addresses, *ec2.placement_groups, *ec2.backend.volumes]
                groups = ec2.backend.describe_security_groups()
                found += [f"security group {group.name}" for group in groups if group.name != "default"]
            found += [f"role {role.name}" for role in self.iam.roles.values()]
            return found + [f"instance profile {name}" for name in self.iam.instance_profiles]

    def fail(self, action, code, times=1, message="", region=None):
        """Answer `action` (`ec2:RunInstances`, or `*`) with an error; for ever with `times=None`."""
        self.faults.append(Fault(action, code, times, message, region))

    def deny(self, action, region=None):
        self.fail(action, "denied", None, region=region)

    def lose_reply(self, action, times=1):
        self.fail(action, None, times)

    def no_capacity(self, *places):
        """Zones by name, or regions."""
        self.capacity.update(dict.fromkeys(places, 0))

    def no_quota(self, *regions):
        self.over_quota.update(regions)

    def expire_machine_credentials(self):
        self.machine_credentials_expired = True

    def preempt(self, instance_id, listed_as_running=False):
        instance = next(instance for instance in self.instances() if instance.id == instance_id)
        if instance.machine:
            instance.machine.kill()
        if not listed_as_running:
            with self.lock:
                instance.terminate()

    def add_reservation(self, zone, instance_type, count, criteria="open", kind="default"):
        reservations = self.ec2(zone[:-1]).reservations
        name = f"cr-{len(reservations):017x}"
        reservations[name] = {
            "CapacityReservationId": name,
            "AvailabilityZone": zone,
            "InstanceType": instance_type,
            "AvailableInstanceCount": count,
            "InstanceMatchCriteria": criteria,
            "ReservationType": kind,
        }
        return name
