"""One cluster on Slurm through its life, beside another user's on the same node. The tests run in order."""

import json
import os
import re
import shlex
import subprocess

import pytest

from skylaunch import head_start
from tests.integration.slurm.support import User, left_on, log_of, until
from tests.support.ansible import Controller
from tests.support.command import Terminal, at_a_terminal, skylaunch

TASK = {
    "num_nodes": 2,
    "workdir": "project",
    "resources": {"infra": "slurm/lab/main", "accelerators": "H100:2"},
    "setup": 'echo "set up on $(hostname) with $CUDA_VISIBLE_DEVICES" > prepared',
    "run": """
        echo "rank $SKYPILOT_NODE_RANK of $(echo $SKYPILOT_NODE_IPS) has $CUDA_VISIBLE_DEVICES: $(cat prepared)"
        echo "$(hostname) got $(wc -c < weights) bytes in job $SLURM_JOB_ID"
    """,
}
WEIGHTS = 8_000_000
# Takes the head's address. Ray answers those who know its token.
ASK_RAY = """
import sys, grpc
from ray.core.generated import gcs_service_pb2 as messages, gcs_service_pb2_grpc as services
try:
    services.NodeInfoGcsServiceStub(grpc.insecure_channel(sys.argv[1])).GetAllNodeInfo(messages.GetAllNodeInfoRequest())
except grpc.RpcError as error:
    print(error.code().name)
"""


@pytest.fixture(scope="module")
def launched(module_slurm, tmp_path_factory):
    """By the playbook, with a job of another user on the first GPU of n2."""
    slurm, folder = module_slurm, tmp_path_factory.mktemp("first")
    (folder / "project").mkdir()
    (folder / "project" / "weights").write_bytes(os.urandom(WEIGHTS))
    slurm.submit("bo", "--gres=gpu:1", "--nodelist=n2")
    variables = {**slurm.bed.variables, "sky_cluster": "train", "sky_owner": "ada"}
    before = bytes_through_ssh(slurm)
    run = Controller(folder, slurm.environment(), variables).run("launch", sky_task=TASK)
    run.sent = bytes_through_ssh(slurm) - before
    return run


@pytest.fixture
def second(module_slurm, launched, tmp_path):
    return User(module_slurm, tmp_path / "second")


@pytest.fixture
def elsewhere(module_slurm, launched, tmp_path):
    """Another machine, with the command and an empty home."""
    return Controller(tmp_path, {**module_slurm.environment(), "USER": "ada"})


def bytes_through_ssh(slurm):
    """All that the login node has received. It gets little from the compute nodes."""
    return int(slurm.ask("cat", "/sys/class/net/eth0/statistics/rx_bytes"))


def root_of(user):
    return user.caller().env.provider("slurm").access(user.find().machines[0]).root


def test_two_nodes_run_with_their_ranks_gpus_workdir_and_setup(module_slurm, launched):
    addresses = " ".join(node.ip for node in module_slurm.nodes)
    (job,) = module_slurm.ask("squeue", "--noheader", "--user=ada", "--format=%i").split()
    assert re.search(f"rank 0 of {addresses} has (0,1|1,0): set up on n1 with 0,1", launched.output)
    assert re.search(f"rank 1 of {addresses} has (1,2|2,1): set up on n2 with 1,2", launched.output)
    for name in ("n1", "n2"):
        assert f"{name} got {WEIGHTS} bytes in job {job}" in launched.output
    assert WEIGHTS < launched.sent < 2 * WEIGHTS
    assert [path.name for path in module_slurm.folder.glob(f"home/ada/.skylaunch-slurm/{job}.files/*")] == []


def test_the_daemons_are_processes_of_the_step_that_lasts(module_slurm, second):
    job, head = second.find().machines[0].details["job"], module_slurm.nodes[0]
    of_the_step = head.run(["sh", "-c", 'scontrol listpids "$0" | cut -d" " -f1', job]).stdout.split()
    daemons = head.run(["pgrep", "-f", "gcs_server|skylet.daemon"]).stdout.split()
    assert len(daemons) >= 2
    assert set(daemons) <= set(of_the_step)


def test_a_second_controller_runs_follows_and_cancels_jobs(module_slurm, elsewhere):
    ran = skylaunch(elsewhere, "exec", "train", "--gpus", "H100:1", "echo on $(hostname) with $CUDA_VISIBLE_DEVICES.")
    assert sorted(re.findall(r"on (n\d) with (\d)\.", ran.out)) in [
        [("n1", first), ("n2", other)] for first in "01" for other in "12"
    ]
    assert "set up on n2" in skylaunch(elsewhere, "logs", "train", "1").out

    def sleepers():
        return [line for node in module_slurm.nodes for line in node.processes() if line == "sleep 4321"]

    (noted,) = elsewhere.home.glob(f"clusters/*/{head_start.FILE}")
    assert [os.path.exists(agent["socket"]) for agent in json.loads(noted.read_text())["agents"]] == [True] * 3
    skylaunch(elsewhere, "exec", "train", "-d", "sleep 4321")
    until(lambda: len(sleepers()) == 2)
    skylaunch(elsewhere, "cancel", "-y", "train", "3")
    until(lambda: not sleepers())


def test_ssh_runs_a_command_and_opens_a_terminal_in_the_jobs_folder(elsewhere):
    assert skylaunch(elsewhere, "ssh", "train", "cat prepared; exit 3", status=3).out == "set up on n1 with 0,1\n"
    with at_a_terminal(elsewhere, "ssh", "--node", "1", "train") as terminal:
        terminal.expect("sky_workdir")
        terminal.type("tty; cat prepared; exit 7\n")
        assert terminal.wait() == 7
    assert b"/dev/pts/" in terminal.data
    assert b"set up on n2 with 1,2" in terminal.data


def test_the_login_command_that_a_playbook_prints_works(launched, tmp_path):
    with Terminal(shlex.split(launched.result["cluster"]["ssh"]), tmp_path, os.environ) as terminal:
        terminal.expect("sky_workdir")
        terminal.type("cat prepared; exit\n")
        assert terminal.wait() == 0
    assert b"set up on n1" in terminal.data


def test_fault_29_two_users_on_one_node_are_kept_apart_and_the_idle_rule_releases_one(module_slurm, second, tmp_path):
    slurm, node = module_slurm, module_slurm.nodes[0]
    on_n1 = {"slurm": {"sbatch_options": {"nodelist": "n1"}}}
    bo = User(slurm, tmp_path / "bo", "bo", infra="slurm", config=on_n1, owner="ada")
    assert not bo.find().machines
    assert re.search(
        "has (2,3|3,2)$", log_of(bo.launch(gpus="H100:2", run="echo has $CUDA_VISIBLE_DEVICES")), re.MULTILINE
    )
    assert "has ." in log_of(bo.execute('echo "has $CUDA_VISIBLE_DEVICES."'))
    for stranger, root in (("bo", root_of(second)), ("ada", root_of(bo))):
        for name in ("door", "skylet/skylet.sock", "ray/token", "jobs"):
            assert node.path(f"{root}/{name}").exists()
            assert "Permission denied" in node.run(["ls", f"{root}/{name}"], user=stranger, check=False).stderr
        port = json.loads(node.path(f"{root}/ray/port.json").read_text())["port"]
        asked = ["/opt/node/runtime/bin/python", "-c", ASK_RAY, f"{node.ip}:{port}"]
        assert node.run(asked, user=stranger).stdout.strip() == "UNAUTHENTICATED"

    job, root = bo.find().machines[0].details["job"], root_of(bo)
    bo.execute("true", down=True, detach=True)
    until(lambda: job not in slurm.queue())
    assert not node.path(root).exists()
    assert second.find().status == "UP"


def test_the_allocation_outlives_a_job_that_ends_every_python(module_slurm, second):
    module_slurm.nodes[1].run(["pkill", "-f", "resident.py"], user="ada")
    access = second.caller().env.provider("slurm").access(second.find().machines[1])
    until(lambda: subprocess.run([*access.argv, "true"], input=b"", check=False).returncode == 0)


def test_down_from_a_second_controller_leaves_only_the_other_users_job(module_slurm, elsewhere):
    skylaunch(elsewhere, "down", "-y", "train")
    assert module_slurm.queue("%u %T") == ["bo RUNNING"]
    assert not left_on(module_slurm)
