"""With nobody coming back, real machines end themselves, by what the create call armed."""

import time

import pytest
from ansible_collections.skylaunch.cluster.plugins.module_utils.cluster.model import Lifetime
from ansible_collections.skylaunch.cluster.plugins.module_utils.cluster.reconcile import ensure_present
from ansible_collections.skylaunch.cluster.plugins.module_utils.node.layout import END_NOW_FILE
from ansible_collections.skylaunch.cluster.plugins.module_utils.waiting import wait_for

from tests.fakes.gcp.cloud import FakeGcp
from tests.integration.gcp.harness import GcpHarness


@pytest.fixture
def gcp(bed):
    with FakeGcp(bed) as fake:
        yield fake


def test_fault_01_forgotten_machines_of_every_kind_end_themselves(gcp, tmp_path):
    forgotten, soon = Lifetime(watchdog_seconds=3), Lifetime(expires_at=time.time() + 3)
    cases = [
        ("vm", forgotten, ["TERMINATED"]),
        ("vm", Lifetime(watchdog_seconds=3, delete=True), []),
        ("vm", Lifetime(watchdog_seconds=3600), ["RUNNING"]),
        ("mig", forgotten, []),
        ("tpu", soon, []),
        ("single tpu", forgotten, ["STOPPED"]),
    ]
    wanted = {}
    for index, (kind, lifetime, states) in enumerate(cases):
        harness = GcpHarness(gcp, tmp_path, kind)
        spec = harness.spec(f"case-{index}", num_nodes=1, lifetime=lifetime)
        harness.provider().create(spec, [0])
        wanted[spec.key] = states

    def all_ended():
        return wanted == {key: [node.status for node in gcp.instances(key)] for key in wanted}

    assert wait_for(all_ended, "the watchdogs", 120, longest_pause=0.5)


def test_fault_08_a_vm_stops_even_when_its_credentials_have_expired(harness, gcp):
    ensure_present(harness.provider(), harness.spec(num_nodes=1, lifetime=Lifetime(watchdog_seconds=3600, delete=True)))
    gcp.expire_machine_credentials()
    gcp.instances()[0].machine.wait_for_boot_script()
    gcp.instances()[0].machine.path(str(END_NOW_FILE)).touch()
    assert wait_for(
        lambda: gcp.instances()[0].status == "TERMINATED", "the machine to power off", 120, longest_pause=0.5
    )
