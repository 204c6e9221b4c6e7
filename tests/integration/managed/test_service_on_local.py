"""A service's whole life on this machine, with one real controller."""

import os

import psutil
import pytest
import yaml

from tests.integration.local.conftest import controller  # noqa: F401
from tests.integration.managed.load import SERVER, Load, ask
from tests.integration.managed.test_on_local import CONTROLLER, job_clusters, kill_daemon
from tests.support.command import skylaunch
from tests.support.watching import eventually, files_holding

TOKEN = "t0ken-of-a-service-under-test"


def command(site, *words, fails=False):
    ended = skylaunch(site, *words, status=int(fails))
    print(ended.out, ended.err)
    assert TOKEN not in ended.out + ended.err
    return ended


def write_service(site, word, replicas=2, run="python server.py"):
    task = {"service": {"readiness_probe": "/", "replicas": replicas, "ports": 8000}, "resources": {"infra": "local"}}
    task |= {"workdir": "app", "envs": {"WORD": word}, "run": run}
    (site.folder / "web.yaml").write_text(yaml.safe_dump(task))


def replicas_in(service):
    return [(each["id"], each["status"], each["version"], each["infra"]) for each in service["replicas"]]


@pytest.mark.timeout(1500)
def test_a_service_comes_up_is_updated_under_load_heals_and_leaves_nothing(controller):  # noqa: F811
    site = controller
    (site.folder / "app").mkdir()
    write_service(site, "one")
    assert "$SKYLAUNCH_PORT" in command(site, "serve", "up", "web.yaml", "-y", fails=True).err
    assert not list(site.home.glob("local/*"))

    (site.folder / "app" / "server.py").write_text(SERVER)
    site.env["SKYLAUNCH_SERVICE_TOKEN"] = TOKEN
    first = site.run("serve_up", "-vvv", sky_task="web.yaml", sky_service="web")
    del site.env["SKYLAUNCH_SERVICE_TOKEN"]  # later runs keep it
    service, endpoint = first.result["service"], first.result["service"]["endpoint"]
    assert (service["name"], service["status"], service["version"]) == ("web", "READY", 1)
    assert replicas_in(service) == [(1, "READY", 1, "local"), (2, "READY", 1, "local")]
    assert (ask(endpoint)[0], ask(endpoint, token=TOKEN)[0]) == (401, 200)
    assert first.changed_tasks and TOKEN not in first.output and "launch runs" not in first.output
    assert not site.run("serve_up", sky_task="web.yaml").changed_tasks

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
    assert "listening as two" in site.run("serve_logs", sky_service="web").output
    assert "no such model" in command(site, "serve", "logs", "web", "3").out
    assert not [each for each in psutil.process_iter(["cmdline"]) if TOKEN in " ".join(each.info["cmdline"] or ())]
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
    assert "No service matches" in command(site, "serve", "down", "web").out
    site.run("down", sky_cluster=CONTROLLER)
    assert not list(site.home.glob("local/*"))
