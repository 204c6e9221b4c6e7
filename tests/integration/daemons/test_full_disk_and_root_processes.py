"""The playbooks on a created machine, whose disk fills and whose jobs use sudo."""

import ctypes
import os
import re
import shutil

import pytest
from ansible_collections.skylaunch.cluster.plugins.module_utils.waiting import wait_for

from tests.fakes.aws.cloud import FakeAws
from tests.support.ansible import Controller

MS_REMOUNT = 32
RESOURCES = {"infra": "aws/us-east-1", "instance_type": "m5.large"}
AS_ROOT = "sudo setsid -f sleep 9001; sudo sh -c 'trap \"\" TERM; sleep 9002; :'"


@pytest.fixture(scope="module")
def aws(module_bed):
    with FakeAws(module_bed) as fake:
        yield fake


@pytest.fixture(scope="module")
def controller(aws, module_bed, tmp_path_factory):
    prices = tmp_path_factory.mktemp("no-prices")
    variables = {**module_bed.variables, "sky_cluster": "train", "sky_catalog_dir": prices}
    controller = Controller(tmp_path_factory.mktemp("controller"), aws.environment, variables)
    controller.run("launch", sky_task={"resources": RESOURCES, "run": AS_ROOT}, sky_detach=True)
    return controller


def sleepers(machine):
    return sorted(line for line in machine.processes() if line.startswith("sleep 900"))


def leave_free(machine, size):
    """A test machine's disk is a file system of its own, in memory."""
    disk = machine.path("/").parent
    options = f"size={shutil.disk_usage(disk).used + size}".encode()
    assert ctypes.CDLL(None).mount(None, os.fsencode(disk), None, ctypes.c_ulong(MS_REMOUNT), options) == 0


def test_fault_41_cancel_ends_root_processes_and_names_those_that_it_may_not(aws, controller):
    machine = aws.instances()[0].machine
    wait_for(lambda: len(sleepers(machine)) == 2, "the job's processes", 120)
    assert "would not end" not in controller.run("cancel").output
    assert sleepers(machine) == []

    lose_sudo = "sudo setsid -f sleep 9003; sudo chmod u-s /usr/bin/sudo; exec sleep 9004"
    controller.run("exec", sky_run=lose_sudo, sky_detach=True)
    wait_for(lambda: len(sleepers(machine)) == 2, "the job's processes", 120)
    output = controller.run("cancel").output
    machine.run(["chmod", "u+s", "/usr/bin/sudo"])
    assert re.search(r"would not end on node 0 \S+: \d+ \(sleep, of root\)", output), output
    assert sleepers(machine) == ["sleep 9003"]


def test_fault_44_a_job_fills_the_disk_and_the_machine_still_answers_and_goes(aws, controller):
    leave_free(aws.instances()[0].machine, 50 << 20)
    run = controller.run("exec", sky_run="cat /dev/zero > big", fails=True)
    assert (run.result["job"]["status"], run.result["job"]["reason"]) == ("FAILED", "disk_full")
    assert "No space left on device" in controller.run("logs", fails=True).output
    controller.run("exec", sky_run="rm big && cat /dev/zero > bigger", sky_down=True, sky_detach=True)
    wait_for(lambda: not aws.instances(), "the cluster to delete itself", 180)
