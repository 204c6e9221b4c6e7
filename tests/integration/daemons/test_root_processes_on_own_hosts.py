"""What `down` runs on a user's own host, as a user who may or may not use sudo."""

import io
import tarfile

import pytest
from ansible_collections.skylaunch.cluster.plugins.module_utils.remote import bundle
from ansible_collections.skylaunch.cluster.plugins.module_utils.waiting import wait_for

ROOT = "/home/ubuntu/node"
JOB = f"sudo mkdir -p {ROOT}/of/root; sudo sh -c 'trap \"\" TERM; exec sleep 9005'; :"


@pytest.mark.parametrize("may_sudo", [True, False])
def test_fault_41_down_ends_root_processes_or_names_them(bed, may_sudo):
    machine = bed.boot()
    with tarfile.open(fileobj=io.BytesIO(bundle.archive())) as code:
        code.extractall(machine.path("/opt/code"), filter="data")
    machine.run(["chmod", "-R", "a+rX", "/opt/code"])
    machine.run(["mkdir", ROOT], user="ubuntu")
    with machine.popen(["sh", "-c", JOB], user="ubuntu", env={"SKYLAUNCH_NODE": ROOT}) as job:
        wait_for(lambda: "sleep 9005" in machine.processes(), "the job's process", 60)
        if not may_sudo:
            machine.run(["chmod", "u-s", "/usr/bin/sudo"])
        done = machine.run(["python3", "-I", "/opt/code", "node.teardown", ROOT], user="ubuntu", check=False)
        job.kill()
    if may_sudo:
        assert (done.stderr, machine.processes(), machine.path(ROOT).exists()) == ("", [], False)
    else:
        assert done.returncode and "(sleep, of root)" in done.stderr and "End them as root" in done.stderr
