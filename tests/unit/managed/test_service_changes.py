"""What `serve_up` takes for a change, and what it keeps, judged in check mode against a service that stands."""

import os
from contextlib import nullcontext
from dataclasses import replace
from types import SimpleNamespace

import pytest
from ansible_collections.skylaunch.cluster.plugins.module_utils.cluster.identity import ClusterId
from ansible_collections.skylaunch.cluster.plugins.module_utils.engine import jobs
from ansible_collections.skylaunch.cluster.plugins.module_utils.engine.request import Request
from ansible_collections.skylaunch.cluster.plugins.module_utils.errors import InputError
from ansible_collections.skylaunch.cluster.plugins.module_utils.managed import (
    controller,
    handing_over,
    own_hosts,
    pool_verbs,
    serve_checks,
    serve_up,
)
from ansible_collections.skylaunch.cluster.plugins.module_utils.managed.serve_model import ServiceState, describe

from tests.support.engine import Caller

FILE = """service: {replicas: 2, ports: 8000}
resources: {infra: local}
workdir: .
run: serve --port $SKYLAUNCH_PORT
"""


class Project:
    """Its task file is within its workdir. The first order that is made stands from then on."""

    def __init__(self, folder, monkeypatch):
        self.folder, self.orders = folder / "project", []
        self.environ = {"SKYLAUNCH_HOME": str(folder / "home"), "HOME": str(folder)}
        (self.folder / ".git").mkdir(parents=True)
        for name, text in {"web.yaml": FILE, "model": "small", ".git/index": "1"}.items():
            (self.folder / name).write_text(text)
        monkeypatch.chdir(self.folder)
        monkeypatch.setattr(serve_up, "find_haproxy", lambda: None)
        monkeypatch.setattr(serve_checks, "check_costs", lambda order, spent: self.orders.append(order))
        monkeypatch.setattr(controller, "all_existing", lambda env, request: [self.holder] if self.orders else [])
        head = SimpleNamespace(runtime_agent=SimpleNamespace(call=lambda name: [self.standing]))
        monkeypatch.setattr(controller, "open_controller", lambda found: nullcontext(head))
        cluster = SimpleNamespace(status="UP", id=ClusterId("tester", controller.LOCAL_NAME), machines=())
        self.holder = SimpleNamespace(cluster=cluster, provider="local")

    @property
    def standing(self):
        order = replace(self.orders[0], versions=[replace(self.orders[0].latest, number=1, folder="f")])
        stored = order.to_json()
        return {"order": stored, "reusable": stored["versions"], "shown": describe(order, ServiceState())}

    def changes(self, **variables):
        caller = Caller({"task": "web.yaml", **variables}, self.environ, check_mode=True)
        assert caller(serve_up.up) == bool(caller.differences)
        return [line.rpartition(": ")[2] for line in caller.differences]


@pytest.fixture
def project(tmp_path, monkeypatch):
    return Project(tmp_path, monkeypatch)


def test_files_count_by_what_they_hold_and_the_task_file_by_what_it_means(project):
    project.changes()
    model = project.folder / "model"
    os.utime(model, (1, 1))
    (project.folder / ".git" / "index").write_text("22")
    assert project.changes() == []
    (project.folder / "web.yaml").write_text(FILE.replace("replicas: 2", "replicas: 3"))
    assert project.changes() == ["3 replica(s)"]
    (project.folder / "web.yaml").write_text(FILE)
    assert project.changes(max_hours=2) == ["new replicas"]
    model.write_text("large")
    os.utime(model, (1, 1))
    assert project.changes() == ["new replicas"]


def test_guards_that_a_run_leaves_out_stay_until_they_are_removed(project):
    project.changes(service_token="t0ken", source_ranges="10.0.0.0/8", max_hourly_cost=3, max_total_cost=9)
    assert project.changes() == []
    assert project.changes(service_token="none", source_ranges="none") == ["the endpoint's settings"]
    front = project.orders[-1].front
    assert (front["token_digest"], front["source_ranges"], front["bind"]) == (None, [], "127.0.0.1")
    assert project.changes(max_hourly_cost="-1", max_total_cost=-1) == ["the price cap", "the budget"]
    assert (project.orders[-1].max_hourly_cost, project.orders[-1].max_total_cost) == (None, None)


def test_a_service_of_a_controller_elsewhere_gets_no_twin_on_local_unless_that_is_asked_for(project, monkeypatch):
    project.changes()
    look, far = controller._look, SimpleNamespace(cluster=SimpleNamespace(status="UP", machines=[1]), provider="aws")
    monkeypatch.setattr(controller, "all_existing", lambda env, request: [])
    monkeypatch.setattr(controller, "_look", lambda *given: far if controller.REMOTE_NAME in given else look(*given))
    with pytest.raises(InputError, match="'web' has its jobs controller on aws"):
        project.changes(infra="local")
    assert project.changes(service="other") == project.changes(controller="local") == ["2 replica(s)"]


def test_replicas_that_stay_need_no_free_room_and_new_ones_stay_with_their_controller(project, monkeypatch):
    project.changes()
    monkeypatch.setattr(controller, "for_work_in", lambda *given: pytest.fail("another controller was looked for"))
    assert project.changes(envs={"A": "b"}) == ["new replicas"]
    monkeypatch.setattr(handing_over, "Market", lambda *given: pytest.fail("room was looked for"))
    assert project.changes(service_token="t0ken") == ["the endpoint's settings"]


def test_a_run_without_the_inventory_takes_no_hosts_from_the_controller():
    env, head = SimpleNamespace(inventory=lambda group: {}), SimpleNamespace(channel=SimpleNamespace(is_local=True))
    assert own_hosts.describe(env, None, head, ["gpus"]) == {"groups": {}, "hosts": {}}


def test_a_pool_may_begin_with_no_worker(tmp_path):
    task = {"pool": {"min_workers": 0, "max_workers": 2}, "resources": {"infra": "local"}}
    caller = Caller({"task": task, "pool": "warm"}, {"SKYLAUNCH_HOME": str(tmp_path)}, check_mode=True)
    caller(pool_verbs.apply)
    assert caller.differences == ["+ pool warm: 0 to 2 worker(s), newly set up"]


@pytest.mark.parametrize(
    ("keys", "port"),
    [({"service": {"ports": 81}}, "81"), ({"service": {"replicas": 2}, "resources": {"ports": 82}}, "82"), ({}, None)],
)
def test_a_service_that_is_merely_launched_is_told_its_port(keys, port):
    task = Request({"task": {"run": "serve", **keys}}, {}).task
    assert jobs._as_lone_replica(task).get("SKYLAUNCH_PORT") == port
