"""Managed jobs on this machine, with one real controller."""

import json
import re
import sqlite3
from contextlib import closing

import pytest

from tests.support.watching import eventually, files_holding, kill, kill_node, processes_of

CONTROLLER = "jobs-controller-local"


@pytest.fixture(scope="module")
def site(module_controller):
    module_controller.variables = {"sky_infra": "local"}
    yield module_controller
    module_controller.run("jobs_cancel", sky_all=True)
    module_controller.run("pool_down", sky_pool="warm")
    module_controller.run("down", sky_cluster=CONTROLLER)
    assert not list(module_controller.home.glob("local/*"))


def controller_folder(site):
    return next(site.home.glob("local/sky-jobs-control-*/node-0/managed"))


def stored(site, job_id):
    """Straight from the database, since a playbook is too slow to catch a passing state."""
    with closing(sqlite3.connect(controller_folder(site) / "jobs.db", timeout=60)) as database:
        return json.loads(database.execute("SELECT data FROM jobs WHERE id = ?", (job_id,)).fetchone()[0])


def job_clusters(site):
    return [path for path in site.home.glob("local/*") if "jobs-control" not in path.name]


def kill_daemon(site, and_its_keeper=False):
    ours = [each for each in processes_of(controller_folder(site).parent) if "managed.daemon" in each.cmdline()]
    victims = [each for each in ours if and_its_keeper or "serve" in each.cmdline()]
    kill(victims)
    return victims


def test_a_job_outlives_a_preemption_and_its_controllers_death_in_every_state(site):
    shared, secret = site.folder / "shared", "s3cret-of-a-managed-job"
    (site.folder / "project").mkdir()
    shared.mkdir()
    (site.folder / "project" / "version").write_text("as submitted")
    script = f"""
        exec 9>"{shared}/lock"; flock -n 9 || echo "twice at once"
        echo "$SKYPILOT_TASK_ID" >> "{shared}/starts"
        echo "start $(wc -l < "{shared}/starts") $(cat version) $(printf %s "$KEY" | wc -c)"
        while [ ! -e "{shared}/finish" ]; do sleep 0.1; done; echo finished
    """
    site.env["KEY"] = secret
    task = {"name": "train", "workdir": "project", "secrets": {"KEY": None}, "run": script}
    job_id = site.run("jobs_launch", sky_task=task, sky_detach=True).result["job"]["id"]
    del site.env["KEY"]
    (site.folder / "project" / "version").write_text("edited later")

    def log():
        return (controller_folder(site) / "logs" / f"{job_id}.log").read_text()

    eventually(lambda: job_clusters(site), "the job's cluster")
    eventually(lambda: kill_daemon(site), "a daemon to kill")
    eventually(lambda: "] start 1" in log(), "the first start")
    eventually(lambda: kill_daemon(site, and_its_keeper=True), "a daemon to kill")
    refused = site.run("down", sky_cluster=CONTROLLER, fails=True)
    assert f"job {job_id} (train, RUNNING)" in refused.result["error"]

    kill_node(job_clusters(site)[0])
    eventually(lambda: stored(site, job_id)["status"] == "RECOVERING", "the preemption to be noticed")
    eventually(lambda: kill_daemon(site), "a daemon to kill")
    eventually(lambda: "] start 2" in log(), "the second start")
    (shared / "finish").touch()

    followed = site.run("jobs_logs")
    seen = f"as submitted {len(secret)}"
    assert re.findall(r"^\[rank 0\] (.*)$", followed.output, re.MULTILINE) == [
        f"start 1 {seen}",
        f"start 2 {seen}",
        "finished",
    ]
    assert len(set((shared / "starts").read_text().split())) == 1
    [job] = [each for each in site.run("jobs_queue").result["jobs"] if each["id"] == job_id]
    assert (job["name"], job["status"], job["recoveries"]) == ("train", "SUCCEEDED", 1)
    assert job_clusters(site) == []
    assert files_holding(secret, site.folder) == []


@pytest.mark.long
def test_a_groups_tasks_reach_each_other_by_name_and_cancel_leaves_nothing(site):
    (site.folder / "group.yaml").write_text(
        "name: duo\nexecution: parallel\n---\n"
        "name: server\nrun: echo hello > page; python -m http.server 8123 --bind $SKYPILOT_NODE_IPS\n---\n"
        "name: client\nrun: |\n"
        '  until python -c "import urllib.request as u\n'
        "  print(u.urlopen('http://server-0.duo:8123/page').read())\" 2>&-\n"
        "  do sleep 0.2; done; sleep 600\n"
    )
    following = site.start("jobs_launch", sky_task="group.yaml")
    eventually(lambda: "[client] [rank 0] b'hello" in site.output_so_far(following), "the client to reach the server")
    assert site.run("jobs_cancel").result["job"]["status"] == "CANCELLED"
    assert job_clusters(site) == []
    assert site.finish(following, fails=True).result["job"]["status"] == "CANCELLED"


@pytest.mark.long
def test_a_pool_runs_twenty_jobs_by_priority_replaces_a_worker_and_resizes(site):
    setups, order, gate = site.folder / "setups", site.folder / "order", site.folder / "gate"
    pool = {"pool": {"workers": 2}, "setup": f'echo "$HOME" >> "{setups}"'}
    assert site.run("pool_apply", sky_task=pool, sky_pool="warm").result["pool"]["ready"] == 2
    assert not site.run("pool_apply", sky_task=pool, sky_pool="warm").changed_tasks

    def submit(script, count, priority=0):
        given = {"sky_num_jobs": count, "sky_priority": priority, "sky_detach": True}
        return [job["id"] for job in site.run("jobs_launch", sky_run=script, sky_pool="warm", **given).result["jobs"]]

    def wait_for(status, ids):
        eventually(lambda: all(stored(site, each)["status"] == status for each in ids), f"jobs to be {status}", 400)

    held = submit(f'while [ ! -e "{gate}$SKYPILOT_JOB_RANK" ]; do sleep 0.1; done', 2)
    wait_for("RUNNING", held)
    queued = submit(f'echo low >> "{order}"', 9, -1) + submit(f'echo high >> "{order}"', 9, 5)
    gate.with_name("gate0").touch()
    wait_for("SUCCEEDED", queued)
    assert order.read_text().split() == ["high"] * 9 + ["low"] * 9
    assert len(setups.read_text().split()) == 2

    busy = stored(site, held[1])["steps"][0]["cluster"]
    [idle] = [each for each in site.run("status").result["clusters"] if each["name"] not in (busy, CONTROLLER)]
    kill_node(site.home / "local" / idle["key"])
    eventually(lambda: len(set(setups.read_text().split())) == 3, "a new worker")

    shrunk = site.run("pool_apply", sky_task=pool, sky_pool="warm", sky_workers=1).result["pool"]
    assert [worker["cluster"] for worker in shrunk["workers"]] == [busy]
    assert str(held[1]) in site.run("pool_down", sky_pool="warm", fails=True).result["error"]
    gate.with_name("gate1").touch()
    wait_for("SUCCEEDED", held)
    assert stored(site, held[1])["steps"][0]["recoveries"] == 0
    assert site.run("pool_down", sky_pool="warm").changed_tasks
    assert job_clusters(site) == []
