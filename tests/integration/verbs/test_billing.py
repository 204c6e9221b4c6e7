"""What is said about billing is true."""

import signal

import pytest
from ansible_collections.skylaunch.cluster.plugins.module_utils.cluster.teardown import StillBillingError
from ansible_collections.skylaunch.cluster.plugins.module_utils.engine import ending, planning, provision

from tests.integration.verbs.plays import begin, instances, play, task, with_only
from tests.support.clouds import both_clouds
from tests.support.watching import eventually
from tests.testbed.fixtures import bed  # noqa: F401


def test_fault_42_a_region_that_falls_silent_after_the_create_makes_no_second_cluster(clouds, monkeypatch):
    admit = clouds.aws.admit

    def fall_silent_after_the_create(key, service, action, region, params):
        if action == "ec2:RunInstances":
            clouds.aws.fail("ec2:DescribeInstances", "AuthFailure", None, region="us-west-2")
        return admit(key, service, action, region, params)

    monkeypatch.setattr(clouds.aws, "admit", fall_silent_after_the_create)
    printed = play(with_only(clouds, clouds.aws), {"make": instances(cpus=2)})["make"]
    assert "nothing is left running" not in printed
    assert (printed.outcome, len(clouds.aws.instances())) == ("changed", 1)


def test_fault_42_failover_does_not_pass_over_machines_that_the_plan_did_not_see(clouds):
    late = clouds.caller("late")
    plan = late(planning.plan)
    clouds.caller().ensure_machines()
    clouds.caller()(ending.stop)
    clouds.gcp.no_capacity("us-central1")
    with pytest.raises(StillBillingError, match="May still be billing"):
        late(provision.ensure_machines, plan)
    assert [node.status for node in clouds.gcp.instances()] == ["TERMINATED"]


def test_fault_35_autostop_takes_sky_down_back_from_a_cluster_that_cannot_stop(tmp_path, bed):  # noqa: F811
    with both_clouds(tmp_path, bed) as clouds:
        printed = play(
            clouds.controller(),
            {
                "make": instances(infra="aws", cpus=2, use_spot=True),
                "delete": task("sky_autostop", down=True),
                "keep": task("sky_autostop", down=False),
            },
        )
    assert "when its jobs end" in printed["delete"]
    assert (printed["keep"].outcome, "after 24 idle hours" in printed["keep"]) == ("changed", True)


@pytest.mark.parametrize(("state", "words"), [("stopped", "is stopped"), ("absent", "has no machine any more")])
def test_fault_42_a_failed_launch_does_not_call_an_ended_cluster_still_up(clouds, state, words):
    # Other settings make it another controller's doing, which the launch knows nothing of.
    by_another = instances({"environment": {"SKYLAUNCH_HOME": str(clouds.folder / "another")}}, state=state)
    printed = play(
        with_only(clouds, clouds.gcp),
        {
            "begin": begin("launch"),
            "make": instances(),
            "fail": task("sky_plan", cpus=64),
            "while up": task("sky_finish"),
            "end": by_another,
            "finish": task("sky_finish"),
        },
        vars={"sky_cpus": 2},
    )
    assert "is still up, and billing" in printed["while up"]
    assert "still up" not in printed["finish"]
    assert words in printed["finish"]


def test_fault_43_ctrl_c_names_what_bills_and_the_half_built_cluster_is_init(clouds):
    controller = with_only(clouds, clouds.gcp)
    process = controller.start("launch", sky_cluster="my run", sky_owner="team", sky_cpus=2)
    try:
        eventually(lambda: "[skylaunch.cluster.packages" in controller.output_so_far(process), "the machines")
    finally:
        process.send_signal(signal.SIGINT)
    output = controller.finish(process, fails=True, timeout=60).output
    assert "The cluster 'my run' on gcp/us-central1/us-central1-a goes on running and billing." in output
    assert """ansible-playbook skylaunch.cluster.down -e '{"sky_cluster": "my run"}' -e sky_owner=team\n""" in output
    assert [cluster["status"] for cluster in controller.run("status").result["clusters"]] == ["INIT"]
    controller.run("down", "-e", '{"sky_cluster": "my run"}', "-e", "sky_owner=team")
    assert not clouds.gcp.left()
