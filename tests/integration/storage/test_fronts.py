"""The playbooks, the modules and the command, against the AWS fake."""

import os

import pytest
import yaml

from tests.fakes.aws.cloud import FakeAws
from tests.fakes.gpu_tools import NvidiaSmi
from tests.integration.manual.test_pages import examples_of
from tests.support.ansible import Controller
from tests.support.command import in_process, skylaunch
from tests.support.watching import kill, processes_of

FILE = {"name": "data", "type": "aws-ebs", "infra": "aws/us-east-1/us-east-1a", "size": "10Gi"}


@pytest.fixture
def aws():
    with FakeAws() as fake:
        yield fake


@pytest.fixture
def controller(tmp_path, aws):
    (tmp_path / "volume.yaml").write_text(yaml.safe_dump(FILE))
    return Controller(tmp_path, {**aws.environment, "AWS_EC2_METADATA_DISABLED": "true"})


def test_the_playbooks_and_the_modules_examples(controller, aws):
    def importing(playbook, **variables):
        return {"import_playbook": f"skylaunch.cluster.{playbook}", "vars": variables}

    tasks = [task for name in ("volume", "storage_info", "storage") for task in examples_of(f"sky_{name}")]
    tasks.append({"skylaunch.cluster.sky_storage": {"name": "", "state": "absent"}, "ignore_errors": True})
    plays = [{"hosts": "localhost", "gather_facts": False, "tasks": tasks}]
    plays += [importing("volumes_apply", sky_volume="volume.yaml", sky_volume_size=size) for size in (10, 10, 20)]
    run = controller.run([*plays, importing("storage")])
    assert len(run.changed_tasks) == 4, run.output
    assert "the name is empty, so nothing was changed" in run.output
    assert [(row["name"], row["size_gib"]) for row in run.result["storage"]] == [("data", 20)]
    assert controller.run("storage_delete", sky_storage="data").changed_tasks and not aws.left()


def test_the_command(controller, aws, monkeypatch, capfd):
    monkeypatch.chdir(controller.folder)
    monkeypatch.setattr(os, "environ", controller.env)

    def command(line, status=0):
        ended = in_process(monkeypatch, capfd, *line.split())
        assert ended.status == status, ended
        return ended

    assert "Add -y to agree" in command("volumes apply volume.yaml", 1).err
    assert "Would create the volume 'data', 10 GiB" in command("volumes apply volume.yaml --dryrun").out
    assert not aws.writes()
    command("volumes apply volume.yaml -y")
    command("volumes apply volume.yaml -n more --size 1 -y")
    assert "is as wanted" in command("volumes apply volume.yaml").out
    assert "--size: the volume 'data'" in command("volumes apply -n data --size 5 -y", 1).err
    header, first, _second = map(str.split, command("volumes ls").lines)
    assert header[:3] == ["KIND", "NAME", "OWNER"]
    assert first[:6] == ["volume", "data", "tester", FILE["infra"], "10", "GiB"]
    assert [row["name"] for row in command("storage ls --json --infra aws").json["storage"]] == ["data", "more"]
    assert "Would delete the volume 'data'" in command("volumes delete data", 1).out
    assert "is no volume" in command("volumes delete cluster:data -y", 2).err
    assert "Name each" in command("storage delete --all", 2).err
    assert "'mor' was not found. Asked: aws. Did you mean 'more'?" in command("volumes delete data mor -y", 1).err
    assert len(aws.left()) == 2
    command("volumes delete data -y")
    command("storage delete more -y")
    assert not aws.left()


def test_a_skylet_cancels_a_job_on_two_nodes_with_idle_gpus_and_metrics_shows_them(tmp_path):
    gpus = NvidiaSmi(tmp_path / "tools", 2)
    controller = Controller(tmp_path, variables={"sky_cluster": "demo"})
    controller.env["PATH"] = f"{gpus.folder}:{controller.env['PATH']}"
    task = {"resources": {"infra": "local", "accelerators": "H100:1"}, "num_nodes": 2, "run": "sleep infinity"}
    try:
        run = controller.run("launch", sky_task=task, sky_idle_gpu_minutes="3s", fails=True)
        assert (run.result["job"]["status"], run.result["job"]["reason"]) == ("CANCELLED", "idle_gpus"), run.output
        assert "[skylaunch] Cancelling the job: its GPUs have been unused for 0.05 min" in run.output
        nodes = controller.run("metrics").result["metrics"]
        assert [[gpu["percent"] for gpu in node["gpus"]] for node in nodes] == [[0, 0], [0, 0]]
        assert nodes[0]["history"][0]["gpu_percents"] == [0, 0]
        shown = skylaunch(controller, "metrics", "demo").out
        assert "NVIDIA H100 80GB HBM3" in shown
        skylaunch(controller, "down", "demo", "-y")
    finally:
        kill(left := processes_of(controller.home / "local"))
    assert not left


@pytest.mark.long
def test_a_managed_job_with_idle_gpus_is_cancelled_and_not_started_again(tmp_path):
    controller = Controller(tmp_path)
    controller.env["PATH"] = f"{NvidiaSmi(tmp_path / 'tools').folder}:{controller.env['PATH']}"
    resources = {"infra": "local", "accelerators": "H100:1", "job_recovery": {"max_restarts_on_errors": 3}}
    task = {"resources": resources, "run": "sleep infinity"}
    try:
        run = controller.run("jobs_launch", sky_task=task, sky_idle_gpu_minutes="3s", fails=True)
        assert (run.result["job"]["status"], run.result["job"]["recoveries"]) == ("CANCELLED", 0), run.output
        assert run.output.count("Cancelling the job: its GPUs have been unused") == 1
        skylaunch(controller, "down", "jobs-controller-local", "-y")
    finally:
        kill(left := processes_of(controller.home / "local"))
    assert not left
