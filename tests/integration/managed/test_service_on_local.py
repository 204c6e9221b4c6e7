"""A service's whole life on this machine, with one real controller."""

import json
import os
import sqlite3
from contextlib import closing

import psutil
import pytest
import yaml

from tests.integration.local.conftest import controller  # noqa: F401
from tests.integration.managed.load import SERVER, Load, ask
from tests.integration.managed.test_on_local import CONTROLLER, controller_folder, job_clusters, kill_daemon
from tests.support.command import skylaunch
from tests.support.watching import eventually, files_holding, kill_node, processes_of

TOKEN = "t0ken-of-a-service-under-test"


def command(site, *words, fails=False):
    ended = skylaunch(site, *words, status=int(fails))
    print(ended.out, ended.err)
    assert TOKEN not in ended.out + ended.err
    return ended


def write_service(site, word, run="python server.py", **size):
    service = {"readiness_probe": "/", "ports": 8000, **(size or {"replicas": 2})}
    task = {"service": service, "resources": {"infra": "local"}}
    task |= {"workdir": "app", "envs": {"WORD": word}, "run": run}
    (site.folder / "web.yaml").write_text(yaml.safe_dump(task))


def replicas_in(service):
    return [(each["id"], each["status"], each["version"], each["infra"]) for each in service["replicas"]]


def write_server(site):
    (site.folder / "app").mkdir(exist_ok=True)
    (site.folder / "app" / "server.py").write_text(SERVER)


def stored_replicas(site):
    """Straight from the database, since a command is too slow to catch a passing state, and revives the daemon."""
    with closing(sqlite3.connect(controller_folder(site) / "jobs.db", timeout=60)) as database:
        rows = database.execute("SELECT state FROM services").fetchall()
    return [each for (state,) in rows for each in json.loads(state).get("replicas", ())]


def take_all_down(site):
    command(site, "serve", "down", "web", "-y")
    assert job_clusters(site) == []
    command(site, "down", CONTROLLER, "-y")


@pytest.mark.timeout(1500)
def test_a_service_comes_up_is_updated_under_load_heals_and_leaves_nothing(controller):  # noqa: F811
    site = controller
    (site.folder / "app").mkdir()
    write_service(site, "one")
    assert "$SKYLAUNCH_PORT" in command(site, "serve", "up", "web.yaml", "-y", fails=True).err
    assert not list(site.home.glob("local/*"))

    write_server(site)
    site.env["SKYLAUNCH_SERVICE_TOKEN"] = TOKEN
    first = site.run("serve_up", "-vvv", sky_task="web.yaml", sky_service="web")
    del site.env["SKYLAUNCH_SERVICE_TOKEN"]  # later runs keep it
    service, endpoint = first.result["service"], first.result["service"]["endpoint"]
    assert (service["name"], service["status"], service["version"]) == ("web", "READY", 1)
    assert replicas_in(service) == [(1, "READY", 1, "local"), (2, "READY", 1, "local")]
    assert (ask(endpoint)[0], ask(endpoint, token=TOKEN)[0]) == (401, 200)
    assert first.changed_tasks and TOKEN not in first.output and "launch runs" not in first.output
    write_server(site)  # as a fresh checkout does
    again = site.run("serve_up", sky_task="web.yaml", sky_max_hourly_cost=-1)
    assert not again.changed_tasks and "Nothing was changed" in again.output and "never idle" in first.output

    with Load(endpoint, token=TOKEN) as load:
        eventually(lambda: load.heard_from() == {("one", 1), ("one", 2)}, "both replicas to answer")
        write_service(site, "broken", run="echo no such model; exit 3; $SKYLAUNCH_PORT")
        refusal = command(site, "serve", "update", "web", "web.yaml", "-y", fails=True).err
        assert "no such model" in refusal and "Version 1 serves on" in refusal

        write_service(site, "two", replicas=1)
        command(site, "serve", "up", "web.yaml", "-y", "-d")
        eventually(lambda: len(job_clusters(site)) > 2, "the new replica's cluster")
        eventually(lambda: kill_daemon(site), "a daemon to kill")
        command(site, "serve", "up", "web.yaml")  # with nothing to change, it only waits
        eventually(lambda: len(job_clusters(site)) == 1, "the old replicas to be gone")
        before = len(load.answers) + 4
        eventually(lambda: len(load.answers) > before + 8, "more answers")
    assert (load.failures, load.heard_from(before)) == ([], {("two", 5)})
    newest = site.run("serve_logs", sky_service="web").output
    assert "listening as two" in newest and "The log of replica 5" in newest
    assert "no such model" in command(site, "serve", "logs", "web", "3").out
    assert not [each for each in psutil.process_iter(["cmdline"]) if TOKEN in " ".join(each.info["cmdline"] or ())]
    assert not [each for each in processes_of(site.home / "local") if TOKEN in repr(each.as_dict(["environ"]))]
    assert files_holding(TOKEN, site.folder) == []

    # With no controller, requests flow until the replica's lease has lapsed.
    eventually(lambda: kill_daemon(site, and_its_keeper=True), "a daemon to kill")
    assert ask(endpoint, token=TOKEN)[0] == 200
    [orphan] = job_clusters(site)
    os.utime(orphan / "node-0" / "lease")
    eventually(lambda: not orphan.exists(), "the replica to delete itself")
    assert "service web" in site.run("down", sky_cluster=CONTROLLER, fails=True).result["error"]
    assert command(site, "serve", "status", "--endpoint").out == f"{endpoint}\n"
    assert ask(endpoint, token=TOKEN)[1][:2] == ["two", "6"]  # the request waits for it
    [listed] = site.run("serve_status").result["services"]
    assert [(each["id"], each["version"]) for each in listed["replicas"]] == [(6, 3)]

    gone = site.run("serve_down", sky_service="web")
    assert (gone.result["service"]["status"], bool(gone.changed_tasks), job_clusters(site)) == ("ABSENT", True, [])
    with pytest.raises(ConnectionRefusedError):
        ask(endpoint)
    assert "No service is named 'web'" in command(site, "serve", "down", "web", fails=True).err
    assert "No services." in command(site, "serve", "down", "--all").out
    site.run("down", sky_cluster=CONTROLLER)
    assert not list(site.home.glob("local/*"))


@pytest.mark.long
@pytest.mark.timeout(1500)
def test_replicas_follow_the_load_from_zero_and_back_and_a_killed_one_costs_only_its_requests(controller):  # noqa: F811
    site = controller
    write_server(site)
    policy = {"min_replicas": 0, "max_replicas": 2, "target_qps_per_replica": 0.5}
    policy |= {"upscale_delay_seconds": 1, "downscale_delay_seconds": 1}
    write_service(site, "broken", run="exit 3; $SKYLAUNCH_PORT", replica_policy=policy)
    failed = site.run("serve_up", "-v", sky_task="web.yaml", fails=True)
    assert "no replica of it became ready" in failed.result["error"] and '"changed": true' in failed.output
    assert site.run("serve_down", sky_service="web").changed_tasks
    assert not site.run("serve_down", sky_service="web").changed_tasks

    write_service(site, "one", replica_policy=policy)  # replica 1 proves it, and goes
    service = site.run("serve_up", sky_task="web.yaml").result["service"]
    assert (service["status"], job_clusters(site)) == ("NO_REPLICA", [])

    with Load(service["endpoint"], clients=4) as load:
        eventually(lambda: load.heard_from() == {("one", 2), ("one", 3)}, "the most replicas")
        assert load.failures == []
        kill_node(next(each for each in job_clusters(site) if each.name.startswith("sky-web-2-")))
        eventually(lambda: ("one", 4) in load.heard_from(), "its successor")
    assert len(load.failures) <= 2, load.failures  # the balancer gives each replica two of the four clients

    eventually(lambda: not stored_replicas(site), "the replicas to go", 400)
    assert job_clusters(site) == []
    take_all_down(site)


@pytest.mark.long
@pytest.mark.timeout(1500)
def test_a_kill_of_the_daemon_at_each_step_leaves_no_replica_behind_and_makes_none_twice(controller):  # noqa: F811
    site, starts, steps, clusters = controller, controller.folder / "starts", set(), set()
    run = f'echo $SKYPILOT_SERVE_REPLICA_ID >> "{starts}"; python server.py'

    def under_fire(playbook, **variables):
        """The playbook's next question revives the daemon."""
        process = site.start(playbook, sky_service="web", **variables)

        def kill_at_a_new_step():
            for each in stored_replicas(site):
                has_cluster = any(path.name.startswith(f"sky-web-{each['number']}-") for path in job_clusters(site))
                facts = (each["host"], each["job"], each["takes_traffic"], each["draining_since"])
                step = (each["number"], each["state"], has_cluster, *map(bool, facts))
                if step not in steps and kill_daemon(site, and_its_keeper=True):
                    steps.add(step)
            clusters.update(job_clusters(site))
            return process.poll() is not None

        eventually(kill_at_a_new_step, playbook, 600)
        return site.finish(process).result["service"]

    write_server(site)
    write_service(site, "one", run, replicas=0)
    endpoint = site.run("serve_up", sky_task="web.yaml").result["service"]["endpoint"]
    write_service(site, "one", run, replicas=1)
    assert replicas_in(under_fire("serve_up", sky_task="web.yaml")) == [(1, "READY", 2, "local")]
    write_service(site, "two", run, replicas=1)
    with Load(endpoint) as load:
        assert (2, "READY", 3, "local") in replicas_in(under_fire("serve_up", sky_task="web.yaml"))
    assert load.failures == []
    assert under_fire("serve_down")["status"] == "ABSENT"

    print(*sorted(steps), sep="\n")
    assert {step[:2] for step in steps} == {(n, state) for n in (1, 2) for state in ("starting", "ready", "ending")}
    assert (starts.read_text().split(), len(clusters), job_clusters(site)) == (["1", "2"], 2, [])
    command(site, "down", CONTROLLER, "-y")
