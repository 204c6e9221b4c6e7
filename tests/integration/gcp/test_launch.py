"""Whole launches through the playbooks, over real SSH, with only the environment that AWX would give."""

import json

import pytest
from ansible_collections.skylaunch.cluster.plugins.module_utils.waiting import wait_for

from tests.fakes.gcp.cloud import FakeGcp
from tests.support.ansible import Controller

RUN = 'echo "rank $SKYPILOT_NODE_RANK of $SKYPILOT_NUM_NODES came $(echo >> ~/visits; wc -l < ~/visits) time(s)"'


@pytest.fixture
def gcp(bed):
    with FakeGcp(bed, default_network=False) as fake:
        fake.operation_seconds, fake.page_size = 0.05, 3
        yield fake


@pytest.fixture
def controller(gcp, bed, tmp_path):
    def new(name):
        variables = {**bed.variables, "sky_cluster": "train", "sky_catalog_dir": tmp_path}  # no price lists
        return Controller(tmp_path / name, gcp.environment, variables)

    return new


def assert_ran_on_two_hosts(run, visit):
    assert run.result["job"]["exit_codes"] == [0, 0]
    for rank in (0, 1):
        assert f"rank {rank} of 2 came {visit} time(s)" in run.output


def launch_twice(gcp, controller, task):
    first = controller.run("launch", sky_task=task)
    assert_ran_on_two_hosts(first, 1)
    assert "[WARNING]" not in first.output
    gcp.calls.clear()
    assert_ran_on_two_hosts(controller.run("launch", sky_task=task), 2)
    assert not gcp.writes()
    return first


def await_power_off(gcp):
    wait_for(lambda: {node.status for node in gcp.instances()} == {"TERMINATED"}, "the idle rule", 240)


def take_down(gcp, bed, controller):
    assert controller.run("down").result["cluster"]["status"] == "ABSENT"
    assert not gcp.left()
    assert not bed.machines


def test_vms_run_a_job_and_keep_their_disks_with_fault_09_and_fault_12(gcp, bed, controller):
    resources = {"infra": "gcp/us-central1", "instance_type": "n2-standard-4", "ports": 8000}
    task = {"num_nodes": 2, "resources": resources, "run": RUN}
    laptop = controller("laptop")
    first = launch_twice(gcp, laptop, task)
    assert first.result["cluster"]["infra"] == "gcp/us-central1/us-central1-a"
    assert first.result["cluster"]["endpoints"] == {"8000": f"{gcp.instances()[0].machine.ip}:8000"}
    assert json.loads(gcp.key_file.read_text())["private_key"].splitlines()[1] not in first.output

    # Fault 12
    assert "asks for T4:1" in laptop.run("launch", sky_task=task, sky_gpus="T4:1", fails=True).result["error"]
    assert not gcp.writes()

    assert laptop.run("stop").result["cluster"]["status"] == "STOPPED"
    assert not any(machine.running for machine in bed.machines)

    # Fault 9: an idle rule of no minutes waits for `setup` and the job, and then acts as the head's own identity.
    slow = task | {"setup": "sleep 4", "run": f"sleep 4; {RUN}"}
    assert_ran_on_two_hosts(controller("colleague").run("launch", sky_task=slow, sky_idle_minutes=0), 3)
    assert "compute.instances.setMetadata" in gcp.writes()
    await_power_off(gcp)
    own_calls = {(call.method, call.params["instance"]) for call in gcp.calls if call.writes and call.by_machine}
    assert own_calls == {("compute.instances.stop", node.name) for node in gcp.instances()}

    assert laptop.run("start", sky_idle_minutes=30).result["cluster"]["status"] == "UP"
    take_down(gcp, bed, controller("empty"))


@pytest.mark.long
def test_queued_gpus_run_a_job_and_can_not_stop_with_fault_08(gcp, bed, controller):
    task = {
        "num_nodes": 2,
        "resources": {"infra": "gcp/*/us-east1-b", "instance_type": "g2-standard-4"},
        "config": {"gcp": {"managed_instance_group": {"run_duration": 3600}}},
        "run": RUN,
    }
    laptop = controller("laptop")
    launch_twice(gcp, laptop, task)
    assert "can only be deleted" in laptop.run("stop", fails=True).output
    assert not gcp.writes()

    # Fault 8
    gcp.expire_machine_credentials()
    laptop.run("autostop", sky_idle_minutes=0, sky_down=True)
    await_power_off(gcp)
    take_down(gcp, bed, controller("empty"))


@pytest.mark.long
def test_a_tpu_slice_is_one_node_whose_hosts_all_run_the_job(gcp, bed, controller):
    task = {"resources": {"infra": "gcp/*/us-central1-b", "accelerators": "tpu-v4-16"}, "run": RUN}
    launch_twice(gcp, controller("laptop"), task)
    assert [len(node.machines) for node in gcp.instances()] == [2]
    take_down(gcp, bed, controller("empty"))
