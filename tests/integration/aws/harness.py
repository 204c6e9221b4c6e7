import itertools
import threading
from contextlib import contextmanager
from dataclasses import replace
from unittest import mock

from ansible_collections.skylaunch.cluster.plugins.module_utils.plan.offer import Offer, Place
from ansible_collections.skylaunch.cluster.plugins.module_utils.task.model import Resources
from botocore.client import BaseClient

from tests.contract.harness import Killed, SweepHarness
from tests.fakes.aws import wire
from tests.fakes.aws.account import Call

REGION, ZONE = "us-east-1", "us-east-1b"


class AwsHarness(SweepHarness):
    def __init__(self, aws, folder):
        self.aws = aws
        self.homes = (folder / f"home-{number}" for number in itertools.count())
        self.lock = threading.Lock()
        self.clients = {}  # they know nothing of any cluster, and making them would be half of the tests' time

    def provider(self, **settings):
        with self.lock:
            provider = self.aws.provider(next(self.homes), **settings)
        if not settings:
            provider.api._clients = self.clients
        return provider

    def offer(self):
        return Offer(Place("aws", REGION, ZONE), "m5.large", 2, 8, price=0.096)

    def next_offer(self):
        return replace(self.offer(), place=Place("aws", "us-east-2", "us-east-2a"))

    @contextmanager
    def refusing_creates(self, status, code):
        self.aws.fail("ec2:RunInstances", code, None)
        try:
            with mock.patch.dict(wire._STATUS, {code: status}):
                yield
        finally:
            self.aws.heal()

    def spec_for(self, instance_type="m5.large", use_spot=False, num_nodes=2, **resources):
        spec = self.spec(num_nodes=num_nodes, resources=Resources(**resources))
        return replace(spec, offer=replace(spec.offer, instance_type=instance_type, use_spot=use_spot))

    def machine_ids(self):
        return [instance.id for instance in self.aws.instances()]

    def everything(self):
        return self.aws.left()

    def add_foreign_machine(self, name):
        tags = [{"ResourceType": "instance", "Tags": [{"Key": "Name", "Value": name}]}]
        image = next(iter(self.aws.ec2(REGION).images))
        params = {"ImageId": image, "InstanceType": "m5.large", "MinCount": 1, "MaxCount": 1, "TagSpecifications": tags}
        with self.aws.lock:
            return self.aws.answer(Call("ec2:RunInstances", REGION, params))["Instances"][0]["InstanceId"]

    def write_calls(self):
        return self.aws.writes()

    def lose_next_create_reply(self):
        self.aws.lose_reply("ec2:RunInstances")

    def limit_capacity(self, count):
        self.aws.capacity[ZONE] = count

    def limit_rate(self, times):
        self.aws.fail("*", "RequestLimitExceeded", times)

    def limit_page_size(self, size):
        self.aws.page_size = size

    def hide_new_machines(self, seconds):
        self.aws.listing_lag = seconds

    def fail_deletes(self, failing):
        self.aws.heal()
        if failing:
            self.aws.deny("ec2:TerminateInstances")

    @contextmanager
    def cut(self, call, after):
        send, numbers = BaseClient._make_api_call, itertools.count()

        def cut_off(client, operation, params):
            number = next(numbers)
            if number < call:
                return send(client, operation, params)
            try:
                if number == call and after:
                    send(client, operation, params)
            finally:
                raise Killed

        with mock.patch.object(BaseClient, "_make_api_call", cut_off):
            yield
