"""Launches that make and delete a cluster of their own."""

import os
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest

from tests.support.paths import REPOSITORY
from tests.support.users_ray import START_RAY
from tests.support.watching import eventually, kill, processes_of


def test_the_example_runs_and_leaves_only_its_log_and_its_cost(controller):
    run = controller.run(REPOSITORY / "launch.yml")
    assert "[rank 0] 2 nodes found 664579 primes below 10000000\n" in run.output
    assert "WARNING" not in run.output
    assert run.result["cluster"]["status"] == "ABSENT"
    left = {path for path in controller.home.rglob("*") if not path.is_dir()}
    assert left == {Path(run.result["job"]["log_file"]), controller.home / "ledger" / "sightings.log"}


def test_fault_14_sky_down_holds_when_the_playbook_is_killed(controller):
    gate = controller.folder / "gate"
    script = f'echo begun; while [ ! -e "{gate}" ]; do sleep 0.1; done; exit 1'
    launch = controller.start("launch", sky_run=script, sky_infra="local", sky_down="true")
    eventually(lambda: "] begun" in controller.output_so_far(launch), "the job")
    os.killpg(launch.pid, signal.SIGKILL)
    launch.wait()
    gate.touch()
    eventually(lambda: not processes_of(controller.home / "local"), "the cluster to delete itself")
    assert not list(controller.home.glob("local/*"))


def test_two_clusters_and_the_users_own_ray_live_side_by_side(controller):
    with tempfile.TemporaryDirectory(prefix="own-ray") as folder:
        env = {**controller.env, "RAY_TMPDIR": folder, "RAY_AUTH_TOKEN": "its-own"}
        try:
            subprocess.run(
                ["bash", "-c", f"{START_RAY}start_ray ray start --include-dashboard=false"], env=env, check=True
            )
            names = ("Exp.A", "exp_a")
            launches = [
                controller.start("launch", sky_run="true", sky_infra="local", sky_cluster=name) for name in names
            ]
            keys = [controller.finish(launch).result["cluster"]["key"] for launch in launches]
            assert {each["name"] for each in controller.run("status").result["clusters"]} == set(names)

            controller.run("down", sky_cluster=names[0])
            assert not processes_of(controller.home / "local" / keys[0])
            assert [path.name for path in controller.home.glob("local/*")] == [keys[1]]
            assert "] alive" in controller.run("exec", sky_cluster=names[1], sky_run="echo alive").output
            controller.run("down", sky_cluster=names[1])
            assert {"raylet", "gcs_server"} <= {process.name() for process in processes_of(folder)}
        finally:
            kill(processes_of(folder))


@pytest.mark.parametrize(
    ("flags", "variables", "message"),
    [
        ((), {"sky_run": "true", "sky_infra": "local", "sky_num_node": 2}, "Did you mean 'sky_num_nodes'?"),
        (("-e", "sky_run=echo hi"), {"sky_infra": "local"}, """-e 'sky_run="echo hi"'"""),
        ((), {"sky_run": "true"}, "-e sky_infra=local"),
        ((), {"sky_task": "bad.yaml", "sky_infra": "local"}, "bad.yaml, line 2: resourses"),
        ((), {"sky_run": "echo {{ nope }}", "sky_infra": "local"}, "!unsafe"),
        ((), {"sky_run": "true", "sky_infra": "local", "sky_roles": "absent"}, "no role 'absent'"),
    ],
)
def test_bad_input_gets_one_message_before_anything_starts(controller, flags, variables, message):
    (controller.folder / "bad.yaml").write_text("run: hostname\nresourses: {cpus: 2}\n")
    run = controller.run("launch", *flags, fails=True, **variables)
    assert message in run.result["error"]
    assert "Traceback" not in run.output
    assert not controller.home.exists()


def test_check_mode_creates_nothing(controller):
    run = controller.run("launch", "--check")
    assert run.result["plan"]["chosen"]["infra"] == "local"
    assert run.result["cluster"]["status"] == "ABSENT"
    foreseen = ["Bring up the machines", "Install the nodes' packages", "Set up the nodes", "Run the job"]
    assert [name.rpartition(" : ")[2] for name in run.changed_tasks] == foreseen
    assert not controller.home.exists()


def test_an_included_check_hands_on_its_plan_and_a_failed_one_its_error(controller):
    shown = {"hosts": "localhost", "gather_facts": False, "tasks": [{"debug": {"var": "sky_result.plan.chosen.infra"}}]}
    plays = [{"import_playbook": "skylaunch.cluster.launch", "vars": {"sky_infra": "local"}}, shown]
    assert '"sky_result.plan.chosen.infra": "local"' in controller.run(plays, "--check").output
    failed = controller.run(plays, "--check", sky_cpus="9999", fails=True)
    assert "9999" in failed.result["error"]
    assert "sky_result.plan" not in failed.output
