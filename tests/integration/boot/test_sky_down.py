"""`sky_down` arms the idle rule and the watchdog to delete. Both can be talked out of it."""

import importlib

import pytest
from ansible_collections.skylaunch.cluster.plugins.module_utils.cluster.model import Lifetime
from ansible_collections.skylaunch.cluster.plugins.module_utils.node import boot
from ansible_collections.skylaunch.cluster.plugins.module_utils.node.layout import END_NOW_FILE

from tests.fakes.common import late_boot
from tests.fakes.gcp.cloud import FakeGcp
from tests.integration.gcp.harness import GcpHarness
from tests.support.watching import eventually

LONG_JOB = {"sky_run": "sleep infinity", "sky_detach": True, "sky_down": True}


def test_fault_35_the_next_launch_without_sky_down_keeps_the_cluster(clouds, bed):
    controller = clouds.controller()
    late_boot.delay_boot_scripts(bed, controller)
    job = {**LONG_JOB, "sky_run": f"{late_boot.OUTLAST_THE_WATCHDOG}touch ~/outlasted; sleep infinity"}
    assert "is deleted, with its disks, when" in controller.run("launch", sky_infra="aws", **job).output
    (instance,) = clouds.aws.instances()
    assert instance.ends_by == "terminate"
    eventually(instance.machine.path("/home/ubuntu/outlasted").exists, "the job to outlast the watchdog")
    late_boot.assert_a_late_watchdog_is_content(instance.machine)

    again = controller.run("launch", sky_run="true", sky_detach=True).output
    assert "the cluster stops, and keeps its disks, after 30 idle minutes" in again
    assert "looked after for an hour is stopped" in again
    instance.machine.path(str(END_NOW_FILE)).touch()
    eventually(lambda: instance.state in ("stopped", "terminated"), "the watchdog")
    assert instance.state == "stopped"


def test_fault_35_autostop_without_sky_down_stops_the_watchdog_from_deleting(clouds):
    controller = clouds.controller()
    controller.run("launch", sky_infra="gcp", sky_max_hours=5, **LONG_JOB)
    (instance,) = clouds.gcp.instances()
    kept = controller.run("autostop", sky_down=False, sky_idle_minutes=60)

    instance.machine.path(str(END_NOW_FILE)).touch()
    eventually(lambda: "RUNNING" not in [one.status for one in clouds.gcp.instances()], "the watchdog")
    assert [call.method for call in clouds.gcp.calls if call.writes and call.by_machine] == ["compute.instances.stop"]
    eventually(lambda: instance.status == "TERMINATED", "the machine to stop")
    assert "itself still deletes these machines at the end of their lifetime" in " ".join(kept.output.split())


def assert_a_watchdog_that_deletes_can_be_told_to_stop(provider, spec, bed):
    provider.create(spec, [0])
    (machine,) = eventually(lambda: bed.machines, "the machine")
    booted = machine.path(str(boot.BOOTED_LINK))
    eventually(lambda: booted.is_symlink() and booted.readlink().name != "running", "the boot script")
    assert machine.path(str(boot.DELETES_FILE)).exists()
    provider.change_lifetime(provider.machines(spec.key), Lifetime())
    for path in (boot.KEEP_DISKS_FILE, END_NOW_FILE):
        machine.path(str(path)).touch()
    eventually(lambda: [one.state for one in provider.machines(spec.key)] in ([], ["stopped"]), "the watchdog")
    assert [one.state for one in provider.machines(spec.key)] == ["stopped"]


@pytest.mark.parametrize(
    ("name", "fake", "settings"),
    [
        ("azure", "FakeAzure", {}),
        ("cudo", "FakeCudo", {"allow_api_key_on_node": True}),
        ("ibm", "FakeIbm", {}),
        ("oci", "FakeOci", {}),
        ("runpod", "FakeRunPod", {"volume_size": 100}),
        ("vast", "FakeVast", {}),
    ],
)
def test_fault_35_every_watchdog_that_deletes_through_an_api_can_stop_instead(bed, name, fake, settings):
    with getattr(importlib.import_module(f"tests.fakes.{name}.cloud"), fake)(bed) as cloud:
        spec = cloud.spec(num_nodes=1, lifetime=Lifetime(None, 3600, delete=True))
        assert_a_watchdog_that_deletes_can_be_told_to_stop(cloud.provider(**settings), spec, bed)


def test_fault_35_so_can_that_of_a_tpu(bed, tmp_path):
    with FakeGcp(bed) as gcp:
        harness = GcpHarness(gcp, tmp_path, "single tpu")
        spec = harness.spec(num_nodes=1, lifetime=Lifetime(None, 3600, delete=True))
        assert_a_watchdog_that_deletes_can_be_told_to_stop(harness.provider(), spec, bed)
