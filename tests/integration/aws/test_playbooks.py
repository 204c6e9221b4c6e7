"""The playbooks on the AWS fake, with real machines, SSH, Ray, skylet and watchdog."""

import itertools
import os
import signal
import time

import pytest
from ansible_collections.skylaunch.cluster.plugins.module_utils.node.layout import (
    DEADLINE_FILE,
    HEARTBEAT_FILE,
    WATCHDOG_DIR,
)
from ansible_collections.skylaunch.cluster.plugins.module_utils.waiting import wait_for

from tests.fakes.aws.cloud import FakeAws
from tests.support.ansible import Controller

RESOURCES = {"infra": "aws/us-east-1", "instance_type": "m5.large"}
TASK = {
    "num_nodes": 2,
    "resources": {**RESOURCES, "ports": [8000]},
    "setup": "echo kept >> ~/on-the-disk",
    "run": 'echo "rank $SKYPILOT_NODE_RANK of $SKYPILOT_NUM_NODES: $(cat ~/on-the-disk)"',
}


@pytest.fixture
def aws(bed):
    with FakeAws(bed) as fake:
        yield fake
        assert not fake.left()


@pytest.fixture
def new_controller(aws, bed, tmp_path):
    """Each has an empty home, the account's keys and no region."""
    (tmp_path / "no-prices").mkdir()
    variables = {**bed.variables, "sky_cluster": "train", "sky_catalog_dir": tmp_path / "no-prices"}
    numbers = itertools.count()
    return lambda: Controller(tmp_path / f"controller-{next(numbers)}", aws.environment, variables)


def await_states(aws, *states):
    wait_for(lambda: tuple(one.state for one in aws.instances()) == states, f"the instances to be {states}", 240)


def watchdogs_said(aws):
    logs = [instance.machine.path(f"{WATCHDOG_DIR}/watchdog.log") for instance in aws.instances()]
    return [log.read_text().splitlines()[-1].partition("machine: ")[2] if log.exists() else None for log in logs]


def assert_both_ranks_read_the_disk(run):
    assert run.result["job"]["exit_codes"] == [0, 0]
    assert all(f"rank {rank} of 2: kept\n" in run.output for rank in (0, 1))


@pytest.mark.timeout(1500)
@pytest.mark.long
def test_a_cluster_from_an_empty_account_to_down_with_fault_08_fault_09_and_fault_12(aws, new_controller):
    first = new_controller()
    run = first.run("launch", sky_task=TASK)
    assert_both_ranks_read_the_disk(run)
    cluster, instances = run.result["cluster"], aws.instances()
    assert [node["id"] for node in cluster["nodes"]] == [instance.id for instance in instances]
    assert cluster["endpoints"] == {"8000": f"{instances[0].public_ip}:8000"}
    assert cluster["infra"] == "aws/us-east-1/us-east-1a" and cluster.get("hourly_cost") is None

    aws.calls.clear()
    assert_both_ranks_read_the_disk(first.run("launch", sky_task=TASK))
    larger = {**TASK, "resources": {**RESOURCES, "instance_type": "m5.xlarge"}}
    assert "m5.xlarge" in first.run("launch", sky_task=larger, fails=True).output
    assert aws.writes() == []

    # A stuck job does not outlive the lifetime, whose end is brought forward here on the worker.
    first.run("launch", sky_task={**TASK, "run": "touch ~/stuck; sleep infinity"}, sky_detach=True, sky_max_hours=2)
    worker = instances[1].machine
    wait_for(worker.path("/home/ubuntu/stuck").exists, "the job to start", 240)
    for instance in instances:
        assert instance.machine.path(str(DEADLINE_FILE)).read_text().strip() == instance.tags["skylaunch-expires"]
    worker.path(str(DEADLINE_FILE)).write_text(str(int(time.time())))
    await_states(aws, "running", "stopped")
    assert watchdogs_said(aws) == [None, "its lifetime is over"]

    # A colleague stops and starts it. Both keep the disks, and the host keys come from the console.
    second = new_controller()
    aws.calls.clear()
    assert second.run("stop").result["cluster"]["status"] == "STOPPED"
    assert not any(instance.machine.running for instance in instances)
    assert second.run("start").result["cluster"]["status"] == "UP"
    assert aws.writes().count("ec2-instance-connect:SendSSHPublicKey") == 2
    pinned = "".join(path.read_text() for path in second.home.rglob("known_hosts"))
    assert all(instance.machine.host_keys[0] in pinned for instance in instances)
    assert sum(call.action == "ec2:GetConsoleOutput" for call in aws.calls) == 2

    # An idle rule of 0 minutes lets the launch, setup and job finish. Then the head stops all with its own identity.
    aws.calls.clear()
    slow = {**TASK, "setup": "sleep 3", "run": f"sleep 3; {TASK['run']}"}
    assert_both_ranks_read_the_disk(second.run("launch", sky_task=slow, sky_idle_minutes=0))
    await_states(aws, "stopped", "stopped")
    assert {(call.action, call.by_machine) for call in aws.calls if call.writes} == {
        ("ec2:StopInstances", instances[0].id)
    }
    assert watchdogs_said(aws)[0] is None

    # With the head's credentials expired, the idle rule goes through the watchdogs.
    aws.expire_machine_credentials()
    assert_both_ranks_read_the_disk(first.run("launch", sky_task=slow))
    await_states(aws, "stopped", "stopped")
    assert watchdogs_said(aws) == ["it was asked to end"] * 2

    assert new_controller().run("down").result["cluster"]["status"] == "ABSENT"


@pytest.mark.parametrize("spot", [False, True], ids=["forgotten", "spot-with-max-hours"])
def test_fault_01_machines_end_themselves_when_the_controller_dies(aws, new_controller, spot):
    controller = new_controller()
    aws.transition_seconds = 2  # so that the controller dies before the machines boot
    limits = {"sky_use_spot": True, "sky_max_hours": 0.001} if spot else {}
    process = controller.start("launch", sky_task=TASK, **limits)
    wait_for(lambda: aws.every_instance() or process.poll() is not None, "the create call", 240, longest_pause=0.1)
    os.killpg(process.pid, signal.SIGKILL)
    process.wait()
    assert len(aws.every_instance()) == 2, controller.output_so_far(process)
    if spot:
        await_states(aws)
    else:
        await_states(aws, "running", "running")
        for instance in aws.instances():
            os.utime(instance.machine.path(str(HEARTBEAT_FILE)), (time.time() - 3600,) * 2)
        await_states(aws, "stopped", "stopped")
        assert watchdogs_said(aws) == ["nobody has looked after it for 3600 s"] * 2
    assert not {"ec2:StopInstances", "ec2:TerminateInstances"} & set(aws.writes())
    new_controller().run("down" if spot else "reap", **({} if spot else {"sky_stopped_age": 0}))


def test_check_and_launch_name_a_missing_permission_and_its_cure(aws, new_controller):
    controller = new_controller()
    aws.deny("ec2:RunInstances")
    cure = "Allow ec2:RunInstances for this identity"
    assert cure in controller.run("check").output
    (attempt,) = controller.run("launch", sky_task=TASK, fails=True).result["plan"]["attempts"]
    assert attempt["outcome"] == "permission" and cure in attempt["detail"]
