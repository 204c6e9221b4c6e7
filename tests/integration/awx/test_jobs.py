"""One cluster on each test bed, managed only by separate jobs of ansible-runner."""

import contextlib
import json
import os
import time
from dataclasses import dataclass
from pathlib import Path

import pytest
from ansible_collections.skylaunch.cluster.plugins.module_utils.engine.environment import Environment
from ansible_collections.skylaunch.cluster.plugins.module_utils.engine.request import Request
from ansible_collections.skylaunch.cluster.plugins.module_utils.node.layout import HEARTBEAT_FILE

from tests.fakes.aws.cloud import FakeAws
from tests.fakes.gcp.cloud import FakeGcp
from tests.fakes.kubernetes.cluster import KubeCluster, need_kubernetes
from tests.integration.awx.commands import command, listed
from tests.integration.awx.runner import Awx
from tests.support.ansible import Controller
from tests.support.watching import eventually, files_holding, kill, processes_of

SECRET = "hf_3fb1c9e07d2a45"
TASK = """\
name: train
resources: {%s}
run: |
  echo "token $HF_TOKEN of ${#HF_TOKEN} for {{ $WHO }}"
  until [ -e /tmp/go ]; do sleep 0.1; done
"""
GATED = "echo before the gate; until [ -e /tmp/go-on ]; do sleep 0.1; done; echo after the gate"


@dataclass
class Site:
    fake: object
    credentials: dict
    secrets: list
    infra: str
    resources: str


@contextlib.contextmanager
def on_gcp(bed):
    with FakeGcp(bed) as gcp:
        key = json.loads(Path(gcp.environment["GOOGLE_APPLICATION_CREDENTIALS"]).read_text())["private_key"]
        yield Site(gcp, gcp.environment, key.splitlines()[3:5], "gcp/us-central1", "instance_type: n2-standard-4")


@contextlib.contextmanager
def on_aws(bed):
    with FakeAws(bed) as aws:
        secrets = [aws.environment["AWS_SECRET_ACCESS_KEY"]]
        yield Site(aws, aws.environment, secrets, "aws/us-east-1", "instance_type: m5.large")


@contextlib.contextmanager
def on_kubernetes(bed):
    need_kubernetes()
    with KubeCluster(bed, collect_garbage=False) as kube:
        credentials = kube.awx_environment()
        yield Site(kube, credentials, [credentials["K8S_AUTH_API_KEY"]], "k8s", "cpus: 1")


SITES = {"gcp": on_gcp, "aws": on_aws, "kubernetes": on_kubernetes}


@pytest.fixture
def site(provider, bed):
    with SITES[provider](bed) as opened:
        yield opened


@pytest.fixture
def awx(site, bed, image, tmp_path):
    (tmp_path / "no-prices").mkdir()
    variables = {**bed.variables, "sky_catalog_dir": tmp_path / "no-prices"}
    with contextlib.closing(Awx(tmp_path, image, site.credentials, variables)) as opened:
        yield opened


@pytest.fixture
def laptop(site, tmp_path):
    controller = Controller(tmp_path / "laptop", site.credentials)
    yield controller
    kill(processes_of(controller.folder))


def cancel_a_launch_once_it_has_a_machine(awx, bed, **answers):
    job = awx.start("launch", sky_roles=str(Path(__file__).with_name("their_project") / "roles/stall"), **answers)
    job.await_that(lambda: bed.machines, "a machine")
    job.cancel()


def assert_the_inventory_reaches(laptop, provider, node):
    (laptop.folder / "sky.yml").write_text("plugin: skylaunch.cluster.sky\nowner: ada\n")
    # As AWX imports it, to be used in other containers.
    groups, hosts = listed(laptop, "sky.yml", env={"INVENTORY_UPDATE_ID": "7"})
    ((name, variables),) = hosts.items()
    names = ("sky_nodes", "sky_head", "sky_cluster_train", "sky_owner_ada", f"sky_provider_{provider}")
    assert groups == {group: [name] for group in names}
    assert variables["sky_node"]["id"] == node["id"]
    assert str(laptop.folder) not in json.dumps(variables)
    pinged = command(laptop, "ansible", "-i", "sky.yml", "sky_head", "-m", "ping", "-u", "nobody")
    assert f"{name} | SUCCESS" in pinged.stdout and not pinged.stderr


@pytest.mark.timeout(1500)
@pytest.mark.parametrize("provider", SITES)
@pytest.mark.long
def test_separate_jobs_manage_one_cluster_with_fault_01_and_fault_28(provider, site, bed, awx, laptop, tmp_path):
    (tmp_path / "task.yaml").write_text(TASK % site.resources)
    answers = {
        "sky_task": str(tmp_path / "task.yaml"),
        "sky_infra": site.infra,
        "sky_num_nodes": "1",
        "sky_use_spot": "no",
        "sky_envs": "WHO: ada\r\nUNUSED: 1\r\n",
        "sky_secrets": f"{{HF_TOKEN: {SECRET}}}",
    }
    cancel_a_launch_once_it_has_a_machine(awx, bed, **answers)

    # The next launch finishes that cluster. Its job goes on only once its output has arrived as an event.
    launch = awx.start("launch", playbook="launch.yml", verbosity=4, **answers)
    launch.await_output(f"token ******** of {len(SECRET)} for {{{{ ada }}}}")
    (machine,) = bed.machines
    machine.run(["touch", "/tmp/go"])
    cluster = launch.finish().result["cluster"]
    assert (cluster["status"], cluster["owner"], launch.result["job"]["status"]) == ("UP", "ada", "SUCCEEDED")

    # A workflow hands the artifact on as an extra variable, which must not hide the new one.
    status = awx.run("status", sky_result=launch.result).result
    assert [(each["name"], each["nodes"]) for each in status["clusters"]] == [("train", cluster["nodes"])]
    assert "job" not in status

    cut_off = awx.start("exec", sky_cluster="train", sky_run=GATED)
    cut_off.await_output("before the gate")
    cut_off.cancel()
    logs = awx.start("logs", sky_cluster="train")
    logs.await_output("before the gate")
    machine.run(["touch", "/tmp/go-on"])
    assert "after the gate" in logs.finish().output
    assert (logs.result["job"]["id"], logs.result["job"]["status"]) == (2, "SUCCEEDED")
    assert awx.run("exec", sky_cluster="train", sky_run="true").result["job"]["exit_codes"] == [0]

    if provider == "aws":  # listing a colleague's cluster gives nobody a way in
        (laptop.folder / "others.yml").write_text("plugin: skylaunch.cluster.sky\n")
        site.fake.calls.clear()
        assert len(listed(laptop, "others.yml")[1]) == 1 and not site.fake.writes()
    assert_the_inventory_reaches(laptop, provider, cluster["nodes"][0])

    assert awx.run("down", sky_cluster="train").result["cluster"]["status"] == "ABSENT"
    assert not site.fake.left() and not bed.machines
    for job in awx.jobs:
        for secret in (SECRET, awx.private_key.splitlines()[3], *site.secrets):
            assert secret not in json.dumps(job.events)
        assert not files_holding(SECRET, job.home) and not files_holding("PRIVATE KEY", job.home)


@pytest.mark.timeout(1500)
@pytest.mark.parametrize("provider", ["aws"])
def test_fault_01_a_cancelled_job_leaks_nothing_when_nobody_comes_back(site, bed, awx):
    answers = {
        "sky_task": f"resources:\n  {site.resources}\nrun: {GATED}\n",
        "sky_infra": site.infra,
        "sky_down": "yes",
    }
    cancel_a_launch_once_it_has_a_machine(awx, bed, sky_cluster="early", **answers)
    (instance,) = site.fake.instances()
    assert (instance.tags["skylaunch-owner"], instance.tags["skylaunch-origin"]) == ("ada", "awx-job-41")
    heartbeat = instance.machine.path(str(HEARTBEAT_FILE))
    eventually(lambda: instance.state == "running" and heartbeat.exists(), "the watchdog to be armed")

    def is_gone_an_hour_later():
        with contextlib.suppress(FileNotFoundError):
            os.utime(heartbeat, (time.time() - 3600,) * 2)
        return not site.fake.instances()

    eventually(is_gone_an_hour_later, "the watchdog to delete the machine")

    launch = awx.start("launch", sky_cluster="late", **answers)
    launch.await_output("before the gate")
    launch.cancel()
    (instance,) = site.fake.instances()
    instance.machine.run(["touch", "/tmp/go-on"])
    eventually(lambda: not site.fake.instances(), "the cluster to delete itself")


def test_fault_28_a_token_that_is_pasted_without_its_name_is_not_shown(image, tmp_path):
    with contextlib.closing(Awx(tmp_path, image)) as awx:
        job = awx.start("launch", sky_infra="local", sky_run="true", sky_secrets=SECRET).finish("failed")
    assert "sky_secrets" in job.result["error"] and SECRET not in json.dumps(job.events)


def test_a_job_whose_agent_has_ended_makes_no_key_of_its_own(tmp_path, monkeypatch):
    monkeypatch.setenv("SSH_AUTH_SOCK", str(tmp_path / "gone"))
    (tmp_path / "keys").mkdir()
    (tmp_path / "keys/agent.pub").write_text("ssh-ed25519 AAAA\n")
    request = Request({}, {**os.environ, "SKYLAUNCH_HOME": str(tmp_path)}, awx={"job_id": "1"})
    assert Environment.of(request).login_key.public == "ssh-ed25519 AAAA"
