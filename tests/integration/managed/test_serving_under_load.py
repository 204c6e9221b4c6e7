"""Real requests through the real HAProxy to real servers. Only the clusters are simulated."""

import contextlib
import json
import socket
import subprocess
import sys
from types import SimpleNamespace

import pytest
from ansible_collections.skylaunch.cluster.plugins.module_utils.managed.serve_driver import Tools
from ansible_collections.skylaunch.cluster.plugins.module_utils.serving import scaling
from ansible_collections.skylaunch.cluster.plugins.module_utils.serving.balancer import Balancer

from tests.fakes.simulated_service import ServiceSite, ServiceWorld
from tests.integration.managed.load import SERVER, Load, ask
from tests.support.paths import REPOSITORY
from tests.support.watching import eventually

pytestmark = pytest.mark.system


class WorldOfServers(ServiceWorld):
    def start_server(self, target, envs):
        env = {**envs, "WORD": target.folder}
        process = subprocess.Popen([sys.executable, "-IS", "-c", SERVER], env=env, stdout=subprocess.DEVNULL)

        def kill():
            process.kill()
            process.wait()

        return SimpleNamespace(id=int(envs["SKYPILOT_SERVE_REPLICA_ID"]), folder=target.folder, kill=kill)


@pytest.fixture
def site(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    site = ServiceSite(tmp_path / "managed", WorldOfServers(shares_a_machine=True), Tools(), port, pace=0.1)
    site.endpoint = f"http://127.0.0.1:{port}"
    yield site
    site.kill()
    for cluster in list(site.world.clusters):
        site.world.preempt(cluster)
    with contextlib.suppress(FileNotFoundError):
        Balancer(site.files.balancer).stop()


def test_no_request_fails_through_updates_a_scale_down_and_the_daemons_death(site):
    site.order("first", 3)
    site.settle()
    with Load(site.endpoint, 6) as load:
        site.until(lambda: len(load.heard_from()) == 3)
        site.order("second", 3)
        site.until(lambda: ("second", 4) in load.heard_from())
        site.kill()
        before = len(load.answers)
        eventually(lambda: len(load.answers) > before + 30, "requests to flow without a daemon")
        site.restart()
        site.settle()
        site.order("crash", 3)
        site.until(lambda: site.shown["failed_version"] == 3 and site.is_settled())
        site.order("third", 2, mode="blue_green")
        site.settle()
        site.order("third", 1)
        site.settle()
        before = len(load.answers) + 6
        site.until(lambda: len(load.answers) > before + 12)
    assert load.failures == []
    assert load.heard_from(before) == {("third", site.shown["replicas"][0]["id"])}
    site.take_down()
    with pytest.raises(ConnectionRefusedError):
        ask(site.endpoint)


def test_a_killed_replica_costs_only_the_requests_in_its_hands_and_is_replaced(site):
    site.order("first", 2)
    site.settle()
    with Load(site.endpoint, 4) as load:
        site.until(lambda: len(load.heard_from()) == 2)
        doomed = site.shown["replicas"][0]["cluster"]
        site.kill()  # so that HAProxy alone has to get by
        site.world.servers[doomed].kill()
        before = len(load.answers)
        eventually(lambda: len(load.answers) > before + 20, "the other replica to take all")
        site.world.preempt(doomed)
        site.restart()
        site.until(lambda: ("first", 3) in load.heard_from())
    assert len(load.failures) <= 4, load.failures  # one for each client, if all were with that replica
    assert site.replicas("id", "status") == [(2, "READY"), (3, "READY")]


def test_the_first_request_wakes_the_service_and_replicas_follow_real_load_back_to_zero(site, monkeypatch):
    monkeypatch.setattr(scaling, "WINDOW_SECONDS", 2)
    site.order("first", 0, {"maximum": 3, "target_qps": 0.5, "downscale_delay_seconds": 1})
    site.settle()
    assert site.shown["status"] == "NO_REPLICA"
    with Load(site.endpoint, 6) as load:
        site.until(lambda: site.shown["ready"] == 3 and len(load.heard_from()) >= 3)
    site.until(lambda: not site.shown["replicas"])
    assert (load.failures, site.shown["status"]) == ([], "NO_REPLICA")


def test_a_hundred_replicas_take_under_500_mib():
    command = [sys.executable, "-m", "benchmarks.many_replicas", "--json"]
    done = subprocess.run(command, cwd=REPOSITORY, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    measured = json.loads(done.stdout)
    assert measured["ready"] == 100
    assert 0 < measured["daemon_mib"] + measured["haproxy_mib"] < 500
