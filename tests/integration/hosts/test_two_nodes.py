"""Jobs that span two machines with their own launchers. The tests share the cluster, in this order."""

import re
import shutil
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.prepare.pytorch import WHEELS
from tests.support.ansible import Controller
from tests.support.containers import DockerHub, Folder, install_podman
from tests.support.needs import need
from tests.support.paths import REPOSITORY

pytestmark = [pytest.mark.timeout(1500), pytest.mark.long]
PROBE = r"""
other=$(echo "$SKYPILOT_NODE_IPS" | tail -1)
sudo -E touch /opt/made; echo "sudo $? $DEBIAN_FRONTEND"
sudo -u nobody id -un
[ "$SKYPILOT_NODE_RANK" = 0 ] || exit 0
for tool in rsync curl wget patch python pip uv; do command -v $tool > /dev/null || echo "no $tool"; done
ssh -p 10022 "$other" 'until ls /opt/made 2> /dev/null; do sleep 0.1; done'
ssh "$other" 'echo "$(hostname): ${PATH%%:*}, $IMAGE_VARIABLE"; sudo true'
for name in two localhost; do ssh "$name" hostname; done
echo copied > /tmp/here && scp -q /tmp/here "$other:/tmp/there" && ssh "$other" cat /tmp/there
"""


@dataclass
class Pair:
    hosts: list
    controller: Controller

    def launch(self, *flags, **variables):
        return self.controller.finish(self.controller.start("launch", *flags, **variables), timeout=1200)


@pytest.fixture(scope="module")
def pair(module_bed, tmp_path_factory):
    bed, folder = module_bed, tmp_path_factory.mktemp("pair")
    hosts = [bed.boot(name) for name in ("one", "two")]
    shutil.copytree(REPOSITORY / "examples", folder / "examples")
    variables = {**bed.variables, "sky_infra": "inventory/gpus", "sky_cluster": "pi"}
    with DockerHub(folder, bed.gateway_ip) as hub:
        for host in hosts:
            install_podman(host, hub)
        yield Pair(hosts, Controller(folder, None, variables, bed.inventory(folder / "hosts.yml", {"gpus": hosts})))


def lines_of(run, rank):
    return re.findall(rf"^\[rank {rank}\] (.*)$", run.output, re.MULTILINE)


def test_torchrun_reduces_over_both_though_their_names_lead_to_loopback(pair, module_bed):
    need((WHEELS / "ready").exists(), "python -m tests.prepare pytorch")
    wheels = Folder(module_bed.gateway_ip, WHEELS)
    try:
        run = pair.launch(
            sky_task=Path(__file__).parent / "files/torchrun.yaml", sky_envs={"UV_FIND_LINKS": wheels.url}
        )
    finally:
        wheels.close()
    for rank in 0, 1:
        assert f"process {rank} of 2 has 3000" in lines_of(run, rank)


def test_the_mpi_example_runs_in_both_containers_and_is_prepared_once(pair):
    first = pair.launch(sky_task="examples/mpi/task.yaml")
    assert "pi is 3.141592654, from one and two" in lines_of(first, 0)
    assert "WARNING" not in first.output
    second = pair.launch(sky_task="examples/mpi/task.yaml")
    assert len(second.changed_tasks) == 1, second.changed_tasks


def test_a_container_has_sudo_tools_and_ssh_also_after_a_restart(pair):
    (root,) = pair.hosts[1].path("/home/ubuntu/.skylaunch-node").iterdir()
    pair.hosts[1].run(["podman", "stop", "--all", "--time=0"])
    revive = "import sys; from skylaunch.node import containers as c; c.revive(c.Layout(sys.argv[1]))"
    inside = f"/home/ubuntu/.skylaunch-node/{root.name}"
    pair.hosts[1].run(["python3", "-c", revive, inside], "ubuntu", env={"PYTHONPATH": f"{inside}/bundles/current"})

    run = pair.controller.run("exec", sky_run=PROBE)
    assert lines_of(run, 1) == ["sudo 0 noninteractive", "nobody"]
    through_ssh = ["/opt/made", 'two: /opt/image/bin, from "the" image', "two", "one", "copied"]
    assert lines_of(run, 0) == [*lines_of(run, 1), *through_ssh]
    assert not pair.hosts[1].path("/opt/made").exists()


def test_fault_29_another_user_of_the_machine_cannot_enter_a_container(pair):
    host = pair.hosts[1]
    host.run(["useradd", "--create-home", "eve"])
    host.run(["ssh-keygen", "-q", "-N", "", "-t", "ed25519", "-f", "/home/eve/.ssh/id_ed25519"], "eve")
    ssh = ["ssh", "-p", "10022", "-o", "StrictHostKeyChecking=no", "-o", "BatchMode=yes", f"root@{host.ip}", "true"]
    assert "Permission denied (publickey)." in host.run(ssh, "eve", check=False).stderr
    search = ["grep", "-rlsD", "skip", "BEGIN OPENSSH PRIVATE", "/home/ubuntu", "/var/lib/containers", "/tmp", "/run"]
    assert [path for path in host.run(search, check=False).stdout.split() if path.endswith("/.skylaunch/ssh/key")]
    assert not host.run(search, "eve", check=False).stdout


def test_down_leaves_no_container_and_no_sshd(pair):
    pair.controller.run("down")
    for host in pair.hosts:
        assert host.run(["podman", "ps", "-aq"]).stdout == ""
        assert f":{10022:X} 00000000:0000 0A" not in host.run(["cat", "/proc/net/tcp"]).stdout
