"""Fault 40: firewall rules and labels converge, on every provider that has them."""

import contextlib
import importlib
from dataclasses import replace

import pytest
from ansible_collections.skylaunch.cluster.plugins.module_utils.cluster.converge import converge
from ansible_collections.skylaunch.cluster.plugins.module_utils.cluster.failures import BadRequestError
from ansible_collections.skylaunch.cluster.plugins.module_utils.cluster.model import Address, Machine
from ansible_collections.skylaunch.cluster.plugins.module_utils.cluster.reconcile import ensure_present
from ansible_collections.skylaunch.cluster.plugins.module_utils.task.model import Resources

from tests.contract.firewalls import open_to
from tests.contract.suite import take_down
from tests.fakes.aws.cloud import FakeAws
from tests.fakes.gcp.cloud import FakeGcp
from tests.integration.aws.harness import AwsHarness
from tests.integration.gcp.harness import GcpHarness

STRANGER, OFFICE, HOME = "192.0.2.9", "203.0.113.5", "198.51.100.7"
PROBED = [21, 22, 23, 8000, 8001, 8002, 9000]


@contextlib.contextmanager
def account(name, folder):
    if name == "aws":
        with FakeAws() as aws:
            yield AwsHarness(aws, folder)
    elif name.startswith("gcp"):
        with FakeGcp(default_network=name == "gcp default") as gcp:
            gcp.operation_seconds = 0
            yield GcpHarness(gcp, folder, "single tpu" if name == "gcp tpu" else "vm")
    else:
        classes = vars(importlib.import_module(f"tests.fakes.{name}.cloud")).values()
        with next(one for one in classes if isinstance(one, type) and getattr(one, "name", None) == name)() as cloud:
            yield cloud


class Cluster:
    def __init__(self, provider, harness, name="train", settings=None, **resources):
        self.provider, self.harness = provider.split()[0], harness
        self.spec = harness.spec(name, num_nodes=1, resources=Resources(**resources))
        ensure_present(harness.provider(**settings or {}), self.spec)
        self._converge(settings, False, True, resources)

    def _converge(self, settings, exactly, has_task, resources, check_mode=False):
        provider, spec = self.harness.provider(**settings or {}), replace(self.spec, resources=Resources(**resources))
        machines = provider.machines(spec.key)
        return converge(provider, spec, machines, has_task=has_task, exact_ports=exactly, check_mode=check_mode)

    def change(self, settings=None, exactly=False, has_task=True, **resources):
        """Check mode foresees it and writes nothing, and a second run finds nothing to do."""
        before = list(self.harness.write_calls())
        foreseen = self._converge(settings, exactly, has_task, resources, check_mode=True)
        assert list(self.harness.write_calls()) == before
        assert self._converge(settings, exactly, has_task, resources) == foreseen
        before = list(self.harness.write_calls())
        assert not self._converge(settings, exactly, has_task, resources)
        assert list(self.harness.write_calls()) == before
        return foreseen

    def open_to(self, address):
        return open_to(self.provider, self.harness, self.spec.key, address, PROBED)

    @property
    def labels(self):
        (machine,) = self.harness.provider().machines(self.spec.key)
        return {name: value for name, value in machine.labels.items() if not name.startswith(("skylaunch-", "Name"))}


@pytest.mark.parametrize("name", ["aws", "gcp", "azure", "oci", "ibm", "nebius", "lambda"])
def test_fault_40_a_launch_adds_ports_and_an_exact_list_closes_the_others(name, tmp_path):
    with account(name, tmp_path) as harness:
        cluster = Cluster(name, harness, ports=("8000-8002",))
        assert cluster.change(ports=("9000",))
        assert cluster.open_to(STRANGER) == [22, 8000, 8001, 8002, 9000]
        assert cluster.change(exactly=True, ports=("8001",)) == ["+ open ports: 8001, and no others"]
        assert cluster.open_to(STRANGER) == [22, 8001]
        assert cluster.change(exactly=True)
        assert cluster.open_to(STRANGER) == [22]
        take_down(harness, cluster.spec)


@pytest.mark.parametrize("name", ["aws", "gcp", "gcp default", "azure", "ibm"])
def test_fault_40_narrowed_ssh_shuts_out_everyone_else(name, tmp_path):
    with account(name, tmp_path) as harness:
        cluster = Cluster(name, harness, ports=("21-23",))
        assert cluster.open_to(STRANGER) == [21, 22, 23]
        assert cluster.change({"ssh_source_ranges": ["203.0.113.0/24"]}, ports=("21-23",))
        assert (cluster.open_to(STRANGER), cluster.open_to(OFFICE)) == ([21, 23], [21, 22, 23])
        assert not cluster.change()
        assert cluster.change({"ssh_source_ranges": [HOME]})
        assert (cluster.open_to(OFFICE), cluster.open_to(HOME)) == ([21, 23], [21, 22, 23])
        take_down(harness, cluster.spec)


def test_fault_40_on_gcp_the_shared_rule_narrows_only_when_no_other_cluster_needs_it(tmp_path):
    narrow = {"ssh_source_ranges": ["203.0.113.0/24"]}
    with account("gcp", tmp_path) as harness:
        bystander, cluster = Cluster("gcp", harness, "theirs"), Cluster("gcp", harness, settings=narrow)
        assert (bystander.open_to(STRANGER), cluster.open_to(STRANGER), cluster.open_to(OFFICE)) == ([22], [], [22])
        harness.provider().delete(harness.provider().machines(bystander.spec.key))
        assert cluster.change(narrow)
        assert harness.gcp.all("firewalls")["skylaunch-ssh"]["sourceRanges"] == ["203.0.113.0/24"]


def test_fault_40_on_gcp_a_rule_that_outranks_ours_is_reported(tmp_path):
    with account("gcp default", tmp_path) as harness:
        cluster, network = Cluster("gcp", harness), harness.gcp.all("networks")["default"]["selfLink"]
        ssh = [{"IPProtocol": "tcp", "ports": ["22"]}]
        harness.gcp.add("global/firewalls/first", network=network, priority=1, sourceRanges=["0.0.0.0/0"], allowed=ssh)
        with pytest.raises(BadRequestError, match=r"from 203.0.113.0/24 alone, but .* lets others in"):
            cluster.change({"ssh_source_ranges": ["203.0.113.0/24"]})


@pytest.mark.parametrize("name", ["aws", "gcp", "gcp tpu", "azure", "nebius"])
def test_fault_40_labels_follow_the_task_and_those_of_others_stay(name, tmp_path):
    with account(name, tmp_path) as harness:
        cluster = Cluster(name, harness, labels={"team": "vision", "run": "1"})
        provider = harness.provider()
        provider.relabel(provider.machines()[0], {"billing": "by-hand"}, [])
        assert not cluster.change(has_task=False)
        assert cluster.change(labels={"team": "speech"}) == [
            "- label run=1",
            "- label team=vision",
            "+ label team=speech",
        ]
        assert cluster.labels == {"team": "speech", "billing": "by-hand"}
        assert cluster.change()
        assert cluster.labels == {"billing": "by-hand"}
        assert harness.provider().machines()[0].record == cluster.spec.record


@pytest.mark.parametrize("name", ["runpod", "vast", "hyperbolic"])
def test_fault_40_ports_that_can_not_be_closed_are_refused_with_the_difference(name, tmp_path):
    with account(name, tmp_path) as harness:
        spec = harness.spec(resources=Resources(ports=("8000",)))
        mapped = {"port": "40022", "port 8000": "48000", "port 9000": "49000"}
        machines = [Machine("m-1", spec.key, 0, "running", spec.place, (Address(None, STRANGER),), details=mapped)]
        assert not converge(harness.provider(), spec, machines, has_task=True, exact_ports=False)
        with pytest.raises(BadRequestError, match="m-1 also has 9000 open"):
            converge(harness.provider(), spec, machines, has_task=True, exact_ports=True)
