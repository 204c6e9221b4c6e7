"""SSH by name: real OpenSSH to a cloud's nodes, and `skylaunch ssh` to those, to an own host and to a pod."""

import subprocess

import pytest
import yaml
from ansible_collections.skylaunch.cluster.plugins.module_utils.engine import (
    ending,
    locate,
    overview,
    planning,
    preparation,
    provision,
    system_packages,
)

from tests.fakes.kubernetes.cluster import KubeCluster, need_kubernetes
from tests.integration.kubernetes.support import environment_of
from tests.integration.terminal.support import assert_forwards_a_port, assert_opens_a_shell, run, ssh
from tests.support.ansible import Controller
from tests.support.clouds import both_clouds
from tests.support.command import PROGRAM
from tests.support.engine import Caller
from tests.support.runtime_image import boot_with_runtime


def caller_of(controller, inventory=lambda group: {}, **more):
    given = {name.removeprefix("sky_"): value for name, value in controller.variables.items()}
    return Caller({**given, "cluster": "dev", "owner": "tester", **more}, controller.env, inventory=inventory)


def set_up(caller):
    """A launch as far as the runtime: a login needs neither Ray nor the skylet."""
    cluster = caller(provision.ensure_machines, caller(planning.plan))
    nodes = caller(preparation.ensure_runtime, caller(system_packages.ensure_packages, cluster))
    return f"{nodes.facts[0]['root']}/job-env/bin/python"


def names_in(controller):
    lines = (controller.home / "ssh_config").read_text().splitlines()
    return [line.split()[1] for line in lines if line.startswith("Host ")]


def test_openssh_and_the_command_reach_a_clouds_nodes_by_name_as_long_as_they_run(bed, tmp_path, monkeypatch):
    boot_with_runtime(bed, "dev")
    with both_clouds(tmp_path, bed) as clouds:
        controller = clouds.controller()
        monkeypatch.setenv("HOME", controller.env["HOME"])
        config = controller.folder / "user/.ssh/config"
        config.parent.mkdir()
        config.write_text(own := "Host *\n  Port 2222\n  User nobody\n")
        python = set_up(caller_of(controller, infra="aws", cpus=2, num_nodes=2))
        assert config.read_text() == own
        assert "now includes" in ssh(controller, "--setup").stderr
        assert "already" in ssh(controller, "--setup").stderr

        def plain(program, *words, **options):  # ssh takes no notice of HOME
            return run(controller, program, "-F", config, "-o", "BatchMode=yes", *words, **options).stdout

        machines = {each.id: each.machine for each in clouds.aws.instances()}
        head, worker = (machines[each.id] for each in caller_of(controller)(locate.find).machines)
        assert plain("ssh", "dev", "python -c 'import sys; print(sys.executable)'") == f"{python}\n"
        (controller.folder / "sent").write_text("by scp")
        plain("scp", "sent", "dev-worker1:")
        assert (worker.path("/home/ubuntu/sent").read_text(), head.path("/home/ubuntu/sent").exists()) == (
            "by scp",
            False,
        )
        assert (
            ssh(controller, "dev-worker1", "cat ~/sent; pwd; exit 3", status=3).stdout
            == "by scp/home/ubuntu/sky_workdir\n"
        )
        assert "workers are 1 to 1" in ssh(controller, "dev-worker2", status=1).stderr
        assert_opens_a_shell(controller, "dev", python, prompt="$ ")
        assert_forwards_a_port(controller, "dev")

        (controller.home / "ssh_config").unlink()
        controller.run("status")
        assert names_in(controller) == ["dev", "dev-worker1"]
        caller_of(controller)(ending.tear_down, workers_only=True)
        assert names_in(controller) == ["dev"]
        controller.run("stop", sky_cluster="dev")
        assert names_in(controller) == []
        assert "Run start first" in ssh(controller, "dev", status=1).stderr
        set_up(caller_of(controller, num_nodes=1))
        assert plain("ssh", "dev", "command -v python") == f"{python}\n"

        clouds.controller("colleague").run("down", sky_cluster="dev")
        assert names_in(controller) == ["dev"]
        caller_of(controller, cluster=None)(overview.status)
        assert names_in(controller) == []


def test_an_own_host_is_reached_with_the_inventorys_settings(bed, tmp_path, monkeypatch):
    boot_with_runtime(bed, "dev")
    host = bed.boot("own", ssh_port=2200)
    hosts = yaml.safe_load(bed.inventory(tmp_path / "hosts.yml", {"mine": [host]}).read_text())
    controller = Controller(tmp_path, variables=bed.variables)
    monkeypatch.setenv("HOME", controller.env["HOME"])
    caller = caller_of(controller, lambda group: hosts["mine"]["hosts"], infra="inventory/mine")
    set_up(caller)
    assert run(controller, "ssh", "-F", controller.home / "ssh_config", "dev", "hostname").stdout == "own\n"
    caller(ending.tear_down)
    assert names_in(controller) == []


def test_the_command_reaches_a_pod_and_forwards_its_port(bed, tmp_path):
    need_kubernetes()
    boot_with_runtime(bed, "dev")
    with KubeCluster(bed, "real", collect_garbage=False) as kube:
        controller = Controller(tmp_path, environment_of(tmp_path, kube.context("member")), bed.variables)
        python = set_up(caller_of(controller, infra="k8s"))
        done = ssh(controller, "dev", "python", "-c", "import sys; print(sys.executable, input())", given="typed\n")
        assert (done.stdout, done.stderr) == (f"{python} typed\n", "")
        assert_opens_a_shell(controller, "dev", python)
        assert_forwards_a_port(controller, "dev")


@pytest.mark.parametrize(
    ("words", "cure"),
    [
        ([], "skylaunch ssh dev"),
        (["dev", "-L", "x"], "9999:8888"),
        (["dev", "-N"], "with -L"),
        (["dve"], "Clusters there"),
    ],
)
def test_a_mistake_gets_one_line_with_the_cure(controller, words, cure):
    done = subprocess.run([*PROGRAM, "ssh", *words], env=controller.env, capture_output=True, text=True, check=False)
    [line] = done.stderr.splitlines()
    assert done.returncode and cure in line
