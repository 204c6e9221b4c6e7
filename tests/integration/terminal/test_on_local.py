"""What playbooks show at a terminal, and what the tables hold. The tests share one local cluster, in order."""

import re

import pytest
from ansible_collections.skylaunch.cluster.plugins.module_utils.engine import (
    downloads,
    jobs,
    locate,
    overview,
    planning,
)
from ansible_collections.skylaunch.cluster.plugins.module_utils.errors import InputError
from ansible_collections.skylaunch.cluster.plugins.module_utils.node import containers
from ansible_collections.skylaunch.cluster.plugins.module_utils.node.layout import Layout

from tests.integration.terminal.support import assert_forwards_a_port, assert_opens_a_shell, playbook_at_a_terminal, ssh
from tests.support.containers import Registry, podman_here
from tests.support.engine import Caller
from tests.support.watching import eventually


@pytest.fixture(scope="module")
def dev(module_controller):
    launch = ("skylaunch.cluster.launch", "sky_cluster=dev sky_infra=local sky_idle_minutes=90 sky_run=pwd")
    module_controller.launches = [playbook_at_a_terminal(module_controller, *launch) for _twice in range(2)]
    yield module_controller
    assert module_controller.run("down", sky_all_clusters=True).result["clusters"][0]["status"] == "ABSENT"


def caller(controller, **given):
    return Caller({"cluster": "dev", "owner": "tester", **given}, controller.env)


def root_of(controller):
    return next(controller.home.glob("local/*/node-0"))


def test_a_launch_shows_its_stages_the_job_and_the_summary(dev):
    cold, warm = dev.launches
    assert any(re.fullmatch(r"Set up the nodes: done in \d+ s", line) for line in cold)
    assert "Cluster dev (new): 1x node on local, at no cost." in cold
    assert warm == [
        f"[rank 0] {root_of(dev)}/home/sky_workdir",
        "Cluster dev (reused): 1x node on local, at no cost.",
        "It stops after 90 idle minutes.",
        "Job 2 succeeded. Its log: ansible-playbook skylaunch.cluster.logs -e sky_cluster=dev -e sky_job=2",
        f"Log in: {root_of(dev)}/login",
        "Delete: ansible-playbook skylaunch.cluster.down -e sky_cluster=dev",
    ]


def test_an_error_is_shown_once_without_json(dev):
    failed = "\n".join(playbook_at_a_terminal(dev, "skylaunch.cluster.exec", "sky_cluster=dev sky_run=nonesuch", 2))
    assert [failed.count(words) for words in ("command not found", "exited with code 127", "{", ".yml")] == [1, 1, 0, 0]
    [line] = playbook_at_a_terminal(dev, "skylaunch.cluster.launch", "sky_task=missing.yaml", 2)
    assert line.startswith("Error: missing.yaml")


def test_a_cut_output_keeps_its_last_lines_and_no_log_keeps_the_command_from_the_queue(dev):
    (dev.folder / "private.yml").write_text(
        "- hosts: localhost\n  gather_facts: false\n  tasks:\n"
        "  - {skylaunch.cluster.sky_job: {cluster: dev, run: echo private}, no_log: true}\n"
        "  - {skylaunch.cluster.sky_job: {cluster: dev, run: nonesuch, log_limit: 5}}\n"
    )
    assert "".join(playbook_at_a_terminal(dev, "private.yml", "a=1", 2)).count("command not found") == 1
    call = caller(dev, limit=2)
    assert [job["command"] for job in call(jobs.list_jobs, call(locate.find))] == ["nonesuch", ""]


def test_jobs_are_found_by_name_and_shown_by_queue_and_status(dev):
    def start(name, script):
        call = caller(dev, job_name=name, run=script, detach=True, secrets={"KEY": "hunter22"})
        return call(jobs.run_job, call(planning.plan_job), False).state["id"]

    def on_the_cluster(operation, **given):
        call = caller(dev, **given)
        return call(operation, call(locate.find)), call

    def details():
        (call := caller(dev))(overview.status)
        return call.heard[-1].splitlines()[-1]

    first, second, other = (
        start("train", "sleep 600"),
        start("train", "sleep 601"),
        start("eval", "echo hunter22 > out"),
    )
    assert on_the_cluster(jobs.show_log, job="eval")[0].state["id"] == other
    assert caller(dev, job="eval", paths="out", dest=dev.folder / "got")(downloads.download)[0]
    running = f"running jobs {first} (train) and {second} (train); stops after 90 idle minutes"
    eventually(lambda: details().endswith(running), "status to show the jobs")

    listed, call = on_the_cluster(jobs.list_jobs, limit=1)
    assert [(job["id"], job["command"]) for job in listed] == [
        (other, "echo ******** > out"), (second, "sleep 601"), (first, "sleep 600"),
    ]  # fmt: skip
    assert call.result["jobs_left_out"] == first - 1
    assert re.search(rf"\n{first} +train .* sleep 600\n{first - 1} older job", "\n".join(call.heard))

    with pytest.raises(InputError, match=r"no job named 'trai'\. The latest names are: eval, train\."):
        on_the_cluster(jobs.cancel_jobs, job="trai")
    assert on_the_cluster(jobs.cancel_jobs, job="train")[0] == [first, second]
    eventually(
        lambda: re.search(r"no job runs; stops after 90 idle minutes \((8\d|90) min left\)", details()), "idling"
    )


def test_the_command_opens_the_jobs_shell_and_forwards_a_port(dev):
    assert_opens_a_shell(dev, "dev", f"{root_of(dev)}/job-env/bin/python")
    assert_forwards_a_port(dev, "dev")
    assert ssh(dev, "dev", "printf", "%s|", "a b", "-l", "$HOME").stdout == "a b|-l|$HOME|"
    assert ssh(dev, "dev", given="yes | head -1; echo $HOME").stdout == f"y\n{root_of(dev)}/home\n"


def test_the_command_enters_the_jobs_container(dev, tmp_path, monkeypatch):
    layout = Layout(root_of(dev))
    with Registry(tmp_path) as registry, podman_here(tmp_path, registry) as env:
        for name, value in env.items():
            monkeypatch.setenv(name, value)
        containers.ensure(layout, containers.ContainerRequest(registry.image, **containers.login_from(registry.login)))
        try:
            done = ssh(dev, "dev", 'read word; echo "$word $IMAGE_VARIABLE $PWD"; exit 4', status=4, given="in\n")
            assert (done.stdout, done.stderr) == ("in from-the-image /root/sky_workdir\n", "")
            assert_opens_a_shell(dev, "dev", python="")  # the image has none
        finally:
            containers.remove(layout)
