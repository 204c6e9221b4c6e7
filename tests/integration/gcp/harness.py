"""The GCP fake as the contract suite wants it, for each kind of machine."""

import itertools
import threading
from contextlib import contextmanager
from dataclasses import replace
from unittest import mock

from ansible_collections.skylaunch.cluster.plugins.module_utils.plan.offer import Offer, Place
from ansible_collections.skylaunch.cluster.plugins.module_utils.task.model import Accelerator, Resources
from googleapiclient.http import BatchHttpRequest, HttpRequest

from tests.contract.harness import Killed, SweepHarness
from tests.fakes.gcp.errors import GoogleError

ZONE = "us-central1-a"
PLACE = Place("gcp", "us-central1", ZONE)
CREATES = {"vm": "compute.instances.*nsert", "mig": "compute.*ResizeRequests.insert"}
OFFERS = {
    "vm": Offer(PLACE, "n2-standard-4", 4, 16),
    "mig": Offer(PLACE, "a2-highgpu-1g", 12, 85, Accelerator("A100", 1)),
    "tpu": Offer(PLACE, "TPU-VM", accelerator=Accelerator("tpu-v4-16")),
    "single tpu": Offer(PLACE, "TPU-VM", accelerator=Accelerator("tpu-v5litepod-8")),
    "queued tpu": Offer(PLACE, "TPU-VM", accelerator=Accelerator("tpu-v6e-8")),
}


class GcpHarness(SweepHarness):
    def __init__(self, gcp, folder, kind="vm"):
        self.gcp, self.folder, self.kind = gcp, folder, kind
        self.settings = {"managed_instance_group": {"run_duration": 3600}} if kind == "mig" else {}
        self.said = []

    def provider(self, **settings):
        provider = self.gcp.provider(self.folder, self.said.append, **{**self.settings, **settings})
        provider.listing_lag = 0
        return provider

    def offer(self):
        return OFFERS[self.kind]

    def spec(self, *arguments, offer=None, **more):
        """`offer` holds the fields of the Offer to change."""
        if self.kind == "queued tpu":
            more.setdefault("resources", Resources(accelerator_args={"gcp_queued_resource": True}))
        spec = super().spec(*arguments, **more)
        return replace(spec, offer=replace(spec.offer, **offer or {}))

    def next_offer(self):
        return replace(self.offer(), place=Place("gcp", "us-east1", "us-east1-b"))

    @contextmanager
    def refusing_creates(self, status, code):
        self.gcp.fail(CREATES.get(self.kind, "tpu.*.create"), GoogleError(status, code, f"Refused: {code}"), None)
        try:
            yield
        finally:
            self.gcp.heal()

    def machine_ids(self):
        return [node.id for node in self.gcp.instances()]

    def everything(self):
        return self.gcp.left()

    def add_foreign_machine(self, name):
        return self.gcp.add_instance(name, ZONE)

    def write_calls(self):
        return self.gcp.writes()

    def lose_next_create_reply(self):
        # Twice, because httplib2 repeats a request once by itself.
        self.gcp.lose_reply(CREATES.get(self.kind, "tpu.*.create"), times=2)

    def limit_capacity(self, count):
        self.gcp.world.faults.capacity = {} if count is None else {ZONE: count}
        if self.kind == "mig":
            self.settings["managed_instance_group"]["provision_timeout"] = 1

    def limit_rate(self, times):
        self.gcp.fail("*", 429, times)

    def limit_page_size(self, size):
        self.gcp.page_size = size

    def hide_new_machines(self, seconds):
        self.gcp.listing_lag = seconds

    def fail_deletes(self, failing):
        self.gcp.heal()
        if failing:
            self.gcp.deny("compute.instances.delete", "compute.instanceGroupManagers.update", "tpu.nodes.delete")

    @contextmanager
    def cut(self, call, after):
        """Calls are sent one at a time here, so that those of different threads have an order."""
        numbers, turn = itertools.count(), threading.Lock()

        def cutting(execute):
            def cut_or_execute(request, **options):
                with turn:
                    number = next(numbers)
                    if number < call:
                        return execute(request, **options)
                    try:
                        if after and number == call:
                            execute(request, **options)
                    finally:
                        raise Killed

            return cut_or_execute

        with (
            mock.patch.object(HttpRequest, "execute", cutting(HttpRequest.execute)),
            mock.patch.object(BatchHttpRequest, "execute", cutting(BatchHttpRequest.execute)),
        ):
            yield
