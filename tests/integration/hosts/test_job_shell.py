"""A launch on two hosts of the user's, whose login shell is tcsh, with all that a job's shell offers."""

import shlex
import subprocess
from pathlib import Path

import pytest

from tests.support.ansible import Controller
from tests.support.shells import install_shells, set_login_shell

SETUP = """
echo 'export MODE=bashrc; greet() { echo "function in $MODE"; }' >> ~/.bashrc
uv pip install -q six
"""
RUN = """
set -e
greet; cat sent.txt; echo "$S3_KEY $HF_TOKEN"
~/sky_templates/ray/start_cluster
~/sky_templates/ray/start_cluster
if [ "$SKYPILOT_NODE_RANK" = 0 ]; then
    python -c 'import ray; ray.init(address="auto"); print(len(ray.nodes()), "nodes")'
fi
"""


@pytest.mark.long
def test_fault_54_fault_24_a_job_on_tcsh_hosts_starts_its_own_ray_and_a_login_has_its_python(bed, tmp_path):
    hosts = [bed.boot(), bed.boot()]
    for machine in hosts:
        install_shells(machine)
        set_login_shell(machine, machine.user, "tcsh")
    bashrc = hosts[0].path("/home/ubuntu/.bashrc").read_text()
    (tmp_path / "work").mkdir()
    (tmp_path / "work/sent.txt").write_text("a sent file\n")
    inventory = bed.inventory(tmp_path / "hosts.yml", {"lab": hosts})
    controller = Controller(tmp_path, variables={"sky_infra": "inventory/lab", "sky_cluster": "c"}, inventory=inventory)
    envs = {"MODE": "task", "S3_KEY": "data/train.csv", "HF_TOKEN": "hf_aB3dE6gH9", "RAY_HEAD_PORT": 6479}
    task = {"num_nodes": 2, "workdir": tmp_path / "work", "envs": envs, "setup": SETUP, "run": RUN}

    run = controller.run("launch", sky_task=task)
    log = Path(run.result["job"]["log_file"]).read_text()
    for line in "function in task", "a sent file", "data/train.csv ********", "Ray already runs on this node.":
        assert log.count(f"{line}\n") == 2, log
    assert "] 2 nodes\n" in log

    login = run.result["cluster"]["ssh"]
    probe = "python -c 'import six' && greet && type -t conda && echo \"in ${PWD##*/}\""
    typed = subprocess.run(shlex.split(login), input=probe, capture_output=True, text=True, check=False)
    assert typed.stdout == "function in bashrc\nfunction\nin sky_workdir\n", typed.stderr
    assert "/job-env/" in subprocess.check_output([*shlex.split(login), "pip -V"], stdin=subprocess.DEVNULL, text=True)
    assert hosts[0].path("/home/ubuntu/.bashrc").read_text() == bashrc

    assert all(any(":6479" in line for line in machine.processes()) for machine in hosts)
    stop = "RAY_HEAD_PORT=6380 ~/sky_templates/ray/stop_cluster; RAY_HEAD_PORT=6479 ~/sky_templates/ray/stop_cluster"
    stopped = Path(controller.run("exec", sky_run=stop).result["job"]["log_file"]).read_text()
    assert stopped.count("No Ray of a job runs on port 6380") == stopped.count("Stopped the Ray on port 6479") == 2
    assert not [line for machine in hosts for line in machine.processes() if ":6479" in line]
