"""`sky_down` arms the idle rule and the watchdog to delete. Both can be talked out of it."""

from ansible_collections.skylaunch.cluster.plugins.module_utils.node.layout import END_NOW_FILE

from tests.support.watching import eventually

LONG_JOB = {"sky_run": "sleep infinity", "sky_detach": True, "sky_down": True}


def test_fault_35_the_next_launch_without_sky_down_keeps_the_cluster(clouds):
    controller = clouds.controller()
    assert "is deleted, with its disks, when" in controller.run("launch", sky_infra="aws", **LONG_JOB).output
    (instance,) = clouds.aws.instances()
    assert instance.ends_by == "terminate"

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
