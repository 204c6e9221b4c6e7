"""Launches on the fakes at round prices: $2 an hour on GCP and $3 on AWS, or a quarter of that for spot."""

import math
import os
import threading
import time
from dataclasses import asdict, replace
from types import SimpleNamespace
from unittest import mock

from ansible_collections.skylaunch.cluster.plugins.module_utils.agent import history as agent_history
from ansible_collections.skylaunch.cluster.plugins.module_utils.engine import (
    ending,
    planning,
    provision,
    resizing,
    watchdog,
)
from ansible_collections.skylaunch.cluster.plugins.module_utils.engine.model import Nodes
from ansible_collections.skylaunch.cluster.plugins.module_utils.managed import (
    accounting,
    cost_verb,
    handing_over,
    launcher,
    service,
    watching,
)
from ansible_collections.skylaunch.cluster.plugins.module_utils.managed.clusters import Ended, Preference, Target
from ansible_collections.skylaunch.cluster.plugins.module_utils.managed.playbook_steps import PlaybookSteps
from ansible_collections.skylaunch.cluster.plugins.module_utils.node.layout import Layout
from ansible_collections.skylaunch.cluster.plugins.module_utils.node.stages import write_record
from ansible_collections.skylaunch.cluster.plugins.module_utils.providers import registry

from tests.support import price_lists
from tests.support.watching import eventually

HOUR = 3600
BEGINNING = 1893456000  # 2030-01-01T00:00:00Z


def write_prices(folder):
    def row(instance_type, region, zone, price):
        place = {"Region": region, "AvailabilityZone": zone}
        return {
            "InstanceType": instance_type,
            "vCPUs": 2,
            "MemoryGiB": 8,
            **place,
            "Price": price,
            "SpotPrice": price / 4,
        }

    price_lists.write_rows(folder, "gcp", [row("n2-standard-2", "us-central1", "us-central1-a", 2)])
    price_lists.write_rows(folder, "aws", [row("m5.large", "us-east-1", "use1-az1", 3)])


class World:
    def __init__(self, clouds, clock, monkeypatch):
        self.clouds, self.gcp, self.aws, self.clock = clouds, clouds.gcp, clouds.aws, clock
        self.monkeypatch = monkeypatch
        self.told = []  # each deadline that the watchdogs were given, with the number of machines then
        write_prices(clouds.variables["sky_catalog_dir"])
        monkeypatch.setattr(watchdog, "set_deadline", lambda env, cluster, at: self.told.append((at, self.count())))
        monkeypatch.setattr(resizing, "_dismiss_workers", lambda *asked: None)
        monkeypatch.setattr("getpass.getuser", lambda: "tester")
        load = registry.load

        def load_impatient(name, context):
            provider = load(name, context)
            provider.poll_seconds, provider.listing_lag = 0.1, 0
            return provider

        monkeypatch.setattr(registry, "load", load_impatient)

    def at(self, hours):
        self.clock.move_to(BEGINNING + hours * HOUR)
        return self

    def count(self):
        return len(self.gcp.instances()) + len(self.aws.instances())

    def caller(self, **given):
        return self.clouds.caller(**{"config": {"aws": {"regions": ["us-east-1"]}}, **given})

    def launch(self, cluster, infra="gcp", **given):
        return self.caller(cluster=cluster, infra=infra, **given).ensure_machines()

    def start(self, cluster, **given):
        call = self.caller(cluster=cluster, **given)
        return call(provision.ensure_machines, call(planning.plan_restart))

    def stop(self, cluster, **given):
        return self.caller(cluster=cluster, **given)(ending.stop)

    def down(self, cluster, **given):
        return self.caller(cluster=cluster, **given)(ending.tear_down)

    def costs(self, **given):
        call = self.caller(**given)
        call(cost_verb.report)
        return call


class ManagedJob:
    """The jobs controller's own steps, one at a time, up to where they would log in to a machine."""

    def __init__(self, world, task, purpose=("job", "tune"), environ=(), **given):
        """`environ` is what only the user's environment has."""
        self.world, self.layout = world, Layout(world.clouds.folder / "jobs-controller")
        self.layout.root.mkdir(exist_ok=True)
        self.folder, self.user = service.folder(self.layout), world.caller(task=task, **given)
        self.parcel, request = self.user(handing_over.plan), self.user.request
        agent = SimpleNamespace(call=self._make_room)
        with mock.patch.object(handing_over.transfer, "send_file"):
            parcel = replace(
                self.parcel, purpose=purpose, request=replace(request, environ=dict(request.environ) | dict(environ))
            )
            self.submission = parcel.send(SimpleNamespace(runtime_agent=agent, channel=None))
        write_record(self.folder / "site.json", {"home": None, "settings": {}})
        world.monkeypatch.setattr(os, "environ", dict(self.user.request.environ))
        world.monkeypatch.setattr(launcher, "bring_up", lambda *asked: Nodes(provision.ensure_machines(*asked)))
        world.monkeypatch.setattr(watching, "POLL_SECONDS", 0)
        self.steps = PlaybookSteps(self.folder)

    def _make_room(self, call, folder, records, parts):
        path = self.folder / "submissions" / folder
        for name, record in records.items():
            write_record(path / name, record)
        (path / "catalogs").symlink_to(self.user.request.get("catalog_dir"))
        return str(path)

    def target(self, position=0):
        return Target(f"tune-{position}", self.submission, position)

    def launch(self, position=0):
        orders = {"folder": str(self.folder), "target": vars(self.target(position)), "preference": asdict(Preference())}
        return launcher.carry_out(orders)

    def watch(self):
        """Returns a function that polls once, and says how the cluster was lost."""
        watcher = watching.Watcher(*self.steps.site.open(self.target()), watching.Listings(), threading.Event())
        assert watcher._find() is None
        return lambda: watcher._loss([])

    def follow_until(self, hour):
        """How the controller takes the loss of the cluster, which has ended by then or is then preempted."""

        def follow(watcher, *asked):
            assert watcher._find() is None
            assert self.world.at(hour - 0.05) and watcher._loss([]) is None
            self.world.at(hour)
            if (watcher.cluster.machines[0].expires_at or math.inf) > time.time():
                self.world.gcp.preempt(self.world.gcp.instances()[0].name)
            return Ended("LOST", eventually(lambda: watcher._loss([]), "its end to be seen"))

        with mock.patch.object(watching.Watcher, "follow", follow):
            return self.steps.watch(self.target(), 1, 0, None, threading.Event())

    def down(self, position=0):
        self.steps.down(self.target(position))

    def hand_history_to(self, call):
        agent = SimpleNamespace(call_once=lambda name, asked: agent_history.since(self.layout, None, **asked))
        machine = SimpleNamespace(id="controller", record=None)
        head = SimpleNamespace(channel=SimpleNamespace(is_local=False), machine=machine, runtime_agent=agent)
        call(accounting.fetch_history, head)
