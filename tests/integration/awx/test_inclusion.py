"""The three ways of inclusion, in a playbook that has its own inventory, become, facts, tags and limit."""

import json
import shutil
from pathlib import Path

import pytest

from tests.fakes.aws.cloud import FakeAws
from tests.integration.awx.commands import command, listed
from tests.support.ansible import Controller
from tests.support.watching import kill, processes_of

THEIRS = Path(__file__).with_name("their_project")


@pytest.fixture
def new_controller(tmp_path):
    def new(**options):
        controller = Controller(tmp_path / "controller", **options)
        shutil.copytree(THEIRS, controller.folder, dirs_exist_ok=True)
        return controller

    yield new
    kill(processes_of(tmp_path / "controller"))


@pytest.mark.timeout(1500)
@pytest.mark.long
def test_a_playbook_includes_us_in_each_way_and_keeps_what_is_its_own(bed, new_controller, tmp_path):
    web, gpu, database = (bed.boot(name, user="deploy", ssh_port=2222) for name in ("web1", "gpu1", "db1"))
    with FakeAws(bed) as aws:
        (tmp_path / "no-prices").mkdir()
        variables = {**bed.variables, "sky_catalog_dir": tmp_path / "no-prices"}
        controller = new_controller(env=aws.environment, variables=variables, inventory="inventory")
        # All but the address is set for `all`, and so for the nodes that we add too.
        for machine in (web, gpu, database):  # each call makes that machine's host key known
            shared = bed.host_variables(machine)
        del shared["ansible_host"]
        (controller.folder / "inventory/group_vars/all/ssh.json").write_text(json.dumps(shared))
        hosts = f"localhost\n[web]\nweb1 ansible_host={web.ip}\n[gpus]\ngpu1 ansible_host={gpu.ip}\n"
        (controller.folder / "inventory/hosts").write_text(f"{hosts}[db]\ndb1 ansible_host={database.ip}\n")
        site = controller.folder / "site.yml"
        flags = ["--become", "--tags", "web,ml", "--limit", "web,localhost,sky_nodes"]
        earlier = {"cluster": {"name": "of-an-earlier-job"}}

        run = controller.run(site, *flags, sky_result=earlier)

        rented = aws.instances()[0].machine
        assert "[rank 0] first, as ubuntu, after the role: FIRST=1" in run.output
        assert "[rank 0] second, as deploy: FIRST= and no role" in run.output
        assert rented.path("/etc/marked").read_text() == "Debian by root"
        assert [machine.path("/etc/visited").read_text() for machine in (rented, gpu)] == ["first head", "second head"]
        assert any("raylet" in line for line in web.processes())
        assert not any(machine.path("/etc/visited").exists() for machine in (web, database))
        assert not any(database.path("/home/deploy").glob(".[as][nk]*"))  # neither .ansible nor .skylaunch
        seen = json.loads((controller.folder / "seen.json").read_text())
        assert seen["before"] == seen["after"] and seen["before"]["colour"] == "green"
        assert seen["ours_on_localhost"] == ["sky_results"]
        assert seen["results"] == {"first": "aws/us-east-1/us-east-1a", "second": "inventory/gpus"}
        assert [len(seen["groups"][name]) for name in ("sky_nodes", "sky_head", "sky_cluster_first")] == [2, 2, 1]
        assert run.result["cluster"]["name"] == "second"

        # Another computer, whose key the rented machine does not know, finds and reaches both.
        controller.env["SKYLAUNCH_HOME"] = str(controller.folder / "empty-home")
        groups, variables = listed(controller, "inventory", "sky.yml")
        assert [len(groups[f"sky_provider_{name}"]) for name in ("aws", "inventory")] == [1, 1]
        assert groups["on_own_hosts"] == groups["sky_cluster_second"]
        assert {variables[name]["ansible_port"] for name in groups["sky_head"]} == {22, 2222}
        pinged = command(controller, "ansible", "-i", "inventory", "-i", "sky.yml", "sky_head", "-m", "ping")
        assert pinged.stdout.count("| SUCCESS") == 2

        controller.run(site, "--tags", "down")
        assert not aws.left() and not any("raylet" in line for line in gpu.processes())


def test_roles_reach_a_replaced_node_and_a_lost_node_ends_the_launch_with_a_result(new_controller):
    controller = new_controller(
        env={"ANSIBLE_STRATEGY": "free", "ANSIBLE_ANY_ERRORS_FATAL": "true"},
        variables={"sky_infra": "local", "sky_run": "echo the job ran", "sky_num_nodes": 2},
    )

    def visits():
        return sorted(path.name.rpartition("-")[2] for path in controller.folder.glob("visit-*"))

    def assert_lost(run, nodes):
        assert "job" not in run.result and "] the job ran" not in run.output
        assert [line.partition(":")[0].rpartition("-")[2] for line in sorted(run.result["error"].splitlines())] == nodes
        assert "became unreachable, or a handler failed" in run.result["error"]

    # The cluster is kept after a failure only if an earlier launch made it.
    controller.run("launch")
    assert_lost(controller.run("launch", sky_roles="flaky", lose="sky_nodes", fails=True), ["head", "worker1"])
    assert visits() == []
    assert_lost(controller.run("launch", sky_roles="flaky", lose="sky_workers", fails=True), ["worker1"])
    assert visits() == ["head"]

    (worker,) = controller.home.glob("local/*/node-1")
    kill(processes_of(worker))
    shutil.rmtree(worker)
    worker.with_name("1.json").unlink()
    assert controller.run("launch", sky_roles="flaky", lose="none").result["job"]["exit_codes"] == [0, 0]
    assert visits() == ["head", "worker1"]
    assert_lost(controller.run("launch", sky_roles="flaky", lose="by_handler", fails=True), ["head", "worker1"])
    controller.run("down")
