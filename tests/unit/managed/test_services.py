"""The real driver of a service over simulated clusters and a simulated balancer."""

import itertools
import json
import socket
import sqlite3
from contextlib import closing
from dataclasses import asdict

import pytest
from ansible_collections.skylaunch.cluster.plugins.module_utils.errors import SkyError
from ansible_collections.skylaunch.cluster.plugins.module_utils.managed import (
    replica_life,
    serve_driver,
    serve_setbacks,
)
from ansible_collections.skylaunch.cluster.plugins.module_utils.managed.clusters import Ended, Launched
from ansible_collections.skylaunch.cluster.plugins.module_utils.managed.model import PoolOrder
from ansible_collections.skylaunch.cluster.plugins.module_utils.managed.store import Store
from ansible_collections.skylaunch.cluster.plugins.module_utils.serving import scaling
from ansible_collections.skylaunch.cluster.plugins.module_utils.task.service_model import Scaling

from tests.fakes.simulated_clusters import succeed
from tests.fakes.simulated_service import PaperBalancer, ServiceSite
from tests.unit.managed.test_scheduler import Site, workers

SPOT = {"uses_spot": True}


@pytest.fixture
def site(tmp_path):
    site = ServiceSite(tmp_path / "managed")
    yield site
    site.close()


def serving(site, count, **more):
    site.order("first", count, **more)
    site.settle()
    site.world.rotations[:-1] = []


def cluster_of(site, replica):
    return dict(site.replicas("id", "cluster"))[replica]


def test_a_service_comes_up_with_its_variables_logs_and_leases_and_goes_without_a_trace(site):
    serving(site, 2)
    assert site.replicas("id", "status", "version") == [(1, "READY", 1), (2, "READY", 1)]
    assert (site.shown["status"], site.shown["hourly_cost"]) == ("READY", 2.0)
    second = cluster_of(site, 2)
    envs = [each.envs for each in site.world.executions if each.cluster == second]
    assert envs == [{"SKYPILOT_SERVE_REPLICA_ID": "2", "SKYLAUNCH_PORT": "8000"}] * 2
    site.until(lambda: site.files.log(2).read_text() == f"setup of {second}\nrun of {second}\n")
    assert site.world.leases == dict.fromkeys(site.world.clusters, 3600)
    site.take_down()


def test_a_rolling_update_tries_one_replica_first_and_never_has_fewer_than_before(site):
    serving(site, 3)
    site.world.held_back = {4}
    site.order("second", 3)
    site.until(lambda: (4, "STARTING") in site.replicas("id", "status"))
    site.idle()
    assert len(site.world.clusters) == 4
    site.world.held_back = set()
    site.settle()
    assert site.replicas("id", "version") == [(4, 2), (5, 2), (6, 2)]
    assert (min(map(len, site.world.rotations)), site.world.cut_off) == (3, [])
    site.until(lambda: not (site.store.submission("first") / "secrets.json").exists())


def test_a_blue_green_update_moves_all_traffic_at_once(site):
    serving(site, 2)
    site.world.held_back = {4}
    site.order("second", 2, mode="blue_green")
    site.until(lambda: [status for (status,) in site.replicas("status")] == ["READY", "READY", "STANDBY", "STARTING"])
    site.world.held_back = set()
    site.settle()
    assert site.world.rotations == [{1, 2}, {3, 4}]


def test_a_replica_is_deleted_only_after_its_requests_or_the_limit(site, monkeypatch):
    serving(site, 3)
    site.world.in_flight = {2: 1, 3: 1}
    site.order("first", 1)
    site.until(lambda: site.world.rotations[-1] == {1})
    site.idle()
    assert site.replicas("status", "version") == [("READY", 2), ("DRAINING", 1), ("DRAINING", 1)]
    site.world.in_flight = {3: 1}
    site.until(lambda: site.replicas("id") == [(1,), (3,)])
    assert site.world.cut_off == []
    monkeypatch.setattr(serve_driver, "DRAIN_SECONDS", 0)
    site.settle()
    assert (site.world.cut_off, len(site.world.launches)) == ([3], 3)


@pytest.mark.parametrize(
    ("folder", "reason"),
    [("crash", "out of memory"), ("nosetup", "No such package"), ("mute", "initial_delay_seconds (0.05)")],
)
def test_a_version_that_never_becomes_ready_fails_and_the_old_one_serves_on(site, folder, reason):
    serving(site, 2)
    site.order(folder, 1, probe={"initial_delay_seconds": 0.05} if folder == "mute" else None)
    site.until(lambda: site.shown["failed_version"] == 2 and site.is_settled())
    assert (site.shown["status"], site.shown["version"], site.world.rotations) == ("READY", 1, [{1, 2}])
    assert reason in site.shown["message"]
    assert len(site.world.launches) == 2 + serve_setbacks.MOST_ROUNDS_UNPROVEN
    site.world.preempt(cluster_of(site, 1))
    site.until(lambda: site.replicas("id", "status", "version") == [(2, "READY", 1), (5, "READY", 1)])
    site.order("first", 2)
    site.settle()
    assert (site.replicas("id", "version"), site.shown["message"]) == ([(2, 3), (5, 3)], None)
    site.take_down()


@pytest.mark.parametrize(
    ("outcomes", "launches"), [([], 6), ([Launched("refused", "No such image.")] * 3, 0)], ids=["crash", "refusal"]
)
def test_a_first_version_that_fails_rents_no_more(site, outcomes, launches):
    site.world.launch_outcomes = list(outcomes)
    site.order("crash", 3)
    site.until(lambda: site.shown["status"] == "FAILED" and not site.shown["replicas"])
    site.idle()
    assert len(site.world.launches) <= launches
    assert site.world.clusters == {}


def test_a_first_version_that_may_scale_to_zero_is_tried_all_the_same(site):
    site.order("crash", 0, {"maximum": 4, "target_qps": 10})
    site.until(lambda: site.shown["failed_version"] or site.is_settled())
    assert (site.shown["status"], "out of memory" in site.shown["message"]) == ("FAILED", True)


def test_an_update_that_gets_no_machines_fails_after_its_limit(site):
    serving(site, 1)
    site.world.most_clusters = 1
    site.order("second", 1, retry_seconds=0.1)
    site.until(lambda: site.shown["failed_version"] == 2)
    assert ("Sold out" in site.shown["message"], site.world.rotations) == (True, [{1}])


def test_a_replica_that_keeps_failing_is_retried_ever_later_and_then_no_more(site, monkeypatch):
    pauses, note = [], serve_setbacks.Setbacks.note

    def note_the_pause(self, replica, *more):
        self._turns[False].not_before = 0
        note(self, replica, *more)
        pauses.append(self._turns[False].not_before and self._turns[False].not_before - 1)
        self._turns[False].not_before = 0

    monkeypatch.setattr(serve_setbacks.Setbacks, "note", note_the_pause)
    monkeypatch.setattr(serve_setbacks, "time", type("Clock", (), {"monotonic": lambda: 1, "time": lambda: 1}))
    site.scheduler.first_pause = 10
    site.order("first", 1)

    def crash_what_is_ready():
        if site.replicas("status") == [("READY",)]:
            for execution in site.world.live():
                execution.ended = Ended("FAILED", "Segmentation fault.")
        return site.shown["status"] == "FAILED"

    site.until(crash_what_is_ready)
    assert pauses == [0, 10, 20, 40, 80, 160, 320, 600]
    assert (len(site.world.launches), "8 times in a row" in site.shown["message"]) == (8, True)


def test_a_replica_that_stops_answering_loses_its_traffic_and_is_replaced_if_that_lasts(site):
    serving(site, 2, probe={"failure_seconds": 3})
    site.world.held_back = {1}
    site.until(lambda: site.world.rotations[-1] == {2})
    site.world.held_back = set()
    site.until(lambda: len(site.world.rotations[-1]) == 2)
    site.world.held_back = {2}
    site.until(lambda: site.is_settled() and (2,) not in site.replicas("id"))
    assert "has not been ready for" in site.files.log(2).read_text()


def test_replicas_follow_the_load_from_zero_to_the_maximum_and_back(site, monkeypatch):
    monkeypatch.setattr(scaling, "WINDOW_SECONDS", 0.2)
    site.order("first", 0, {"maximum": 4, "target_qps": 10})
    site.settle()
    assert (site.shown["status"], len(site.world.launches), site.world.clusters) == ("NO_REPLICA", 1, {})
    site.world.requests_in_a_turn = 1000
    site.until(lambda: site.shown["ready"] == 4)
    site.idle()
    site.world.requests_in_a_turn = 0
    site.until(lambda: not site.shown["replicas"])
    assert (site.shown["status"], site.world.peak, site.world.cut_off) == ("NO_REPLICA", 4, [])

    # Asleep, an update is still tried out, so that a broken one does not meet the next request.
    site.order("crash", 0, {"maximum": 4, "target_qps": 10})
    site.until(lambda: site.shown["failed_version"] == 2)
    site.world.requests_in_a_turn = 1000
    site.until(lambda: site.replicas("status", "version") == [("READY", 1)] * 4)


def test_starting_replicas_stay_while_the_clients_that_called_for_them_wait(site, monkeypatch):
    monkeypatch.setattr(scaling, "WINDOW_SECONDS", 0.01)
    site.world.held_back, site.world.waiting, site.world.requests_in_a_turn = {1, 2}, 4, 1000
    site.order("first", 0, {"maximum": 2, "target_qps": 10})
    site.until(lambda: site.replicas("status") == [("STARTING",)] * 2)
    site.world.requests_in_a_turn = 0
    site.idle()
    assert site.replicas("id", "status") == [(1, "STARTING"), (2, "STARTING")]


def test_spot_replicas_spread_and_on_demand_ones_stand_in_until_spot_returns(site):
    serving(site, 3, rule={"dynamic_fallback": True}, version=SPOT)
    site.until(lambda: site.replicas("status", "use_spot") == [("READY", True)] * 3)
    assert sorted(site.world.clusters.values()) == sorted(site.world.regions)
    site.world.has_spot = False
    for replica in (1, 2):
        site.world.preempt(cluster_of(site, replica))

    def ready_kinds():
        return sorted(spot for status, spot in site.replicas("status", "use_spot") if status == "READY")

    site.until(lambda: ready_kinds() == [False, False, True])
    site.world.rotations[:-1], site.world.has_spot = [], True
    site.until(lambda: site.replicas("status", "use_spot") == [("READY", True)] * 3)
    assert (min(map(len, site.world.rotations)), site.world.cut_off, site.shown["failed_version"]) == (3, [], None)


def test_a_base_of_on_demand_replicas_stays(site):
    serving(site, 3, rule={"base_on_demand": 1}, version=SPOT)
    assert sorted(site.replicas("use_spot")) == [(False,), (True,), (True,)]


def test_the_price_cap_holds_for_all_replicas_through_scaling_and_an_update(site):
    rule, cap = {"maximum": 6, "target_qps": 0.001}, {"max_hourly_cost": 3.5}
    site.world.requests_in_a_turn = 1000
    site.order("first", 1, rule, version={"hourly_cost": 0.5}, **cap)  # the cheapest place has no machines
    site.until(lambda: site.shown["ready"] == 3 and "no room" in (site.shown["message"] or ""))
    site.world.rotations[:-1] = []
    site.order("second", 1, rule, **cap)
    site.until(lambda: site.replicas("status", "version") == [("READY", 2)] * 3)
    assert (site.world.peak, min(map(len, site.world.rotations)), site.world.cut_off) == (3, 2, [])


def test_a_lowered_price_cap_drains_the_replicas_that_it_has_no_room_for(site):
    rule = {"maximum": 4, "target_qps": 0.001}
    site.world.requests_in_a_turn = 1000
    site.order("first", 1, rule)
    site.until(lambda: site.shown["ready"] == 4)
    site.order("first", 1, rule, max_hourly_cost=2.5)
    site.until(lambda: site.replicas("id", "status") == [(1, "READY"), (2, "READY")])
    site.idle()
    assert (len(site.world.launches), len(site.world.clusters), site.world.cut_off) == (4, 2, [])


def test_leases_are_renewed_between_probes_that_are_far_apart(site, monkeypatch):
    monkeypatch.setattr(replica_life, "_RETRY_SECONDS", 0.01)
    monkeypatch.setattr(replica_life, "_RENEWAL_SECONDS", 0.01)
    serving(site, 1, probe={"interval_seconds": 86400})
    site.world.held_back = {1}
    for _renewal in range(3):
        site.world.leases.clear()
        site.until(lambda: site.world.leases)
    assert site.replicas("status") == [("READY",)]


@pytest.mark.parametrize("folder", ["second", "crash"])
def test_on_own_hosts_with_none_to_spare_one_old_replica_goes_first(site, folder):
    site.world.most_clusters, own = 2, {"version": {"is_on_own_machines": True}}
    serving(site, 2, **own)
    site.order(folder, 2, **own)
    site.until(lambda: site.is_settled() and len(site.world.launches) > 2)
    assert site.replicas("version") == [(2 if folder == "second" else 1,)] * 2
    assert (min(map(len, site.world.rotations)), site.world.cut_off) == (1, [])


def test_blue_green_without_room_fails_and_touches_nothing(site):
    serving(site, 2, max_hourly_cost=3)
    site.order("second", 2, max_hourly_cost=3, mode="blue_green")
    site.until(lambda: site.shown["failed_version"] == 2 and site.is_settled())
    assert ("needs room for both" in site.shown["message"], site.world.rotations) == (True, [{1, 2}])


def test_a_server_with_a_fixed_port_is_replaced_in_place_and_never_mistaken_for_another_program(site):
    site.world.shares_a_machine = True
    with socket.create_server(("127.0.0.1", 0)) as stranger:
        fixed = {"version": {"has_fixed_port": True, "port": stranger.getsockname()[1]}}
        site.order("first", 1, **fixed)
        site.until(lambda: site.shown["status"] == "FAILED" and not site.shown["replicas"])
        assert "is in use on this machine" in site.shown["message"]
    serving(site, 1, **fixed)
    site.order("second", 1, **fixed)
    site.settle()
    assert (site.replicas("version"), site.world.peak) == ([(3,)], 1)


def test_the_budget_ends_the_service_and_bounds_the_leases_and_more_brings_it_back(site):
    site.world.price = 3600.0
    serving(site, 2, max_total_cost=1000)
    site.until(lambda: max(site.world.leases.values()) <= 1000 / 2 + 60 + 30)
    site.order("first", 2, max_total_cost=0.01)
    site.until(lambda: site.shown["status"] == "FAILED" and not site.shown["replicas"])
    assert (site.world.clusters, site.world.is_listening, "budget" in site.shown["message"]) == ({}, False, True)
    spent = site.shown["cost_so_far"]
    site.order("first", 2, max_total_cost=10**6)
    site.settle()
    assert site.shown["cost_so_far"] >= spent >= 0.01
    site.take_down()


def test_nothing_is_rented_while_the_balancer_does_not_start(site, monkeypatch):
    def refuse(self, front, backends):
        raise SkyError("Port 30001 is taken.")

    with monkeypatch.context() as patch:
        patch.setattr(PaperBalancer, "sync", refuse)
        site.order("first", 2)
        site.until(lambda: site.shown["status"] == "FAILED")
        assert (site.shown["message"], site.world.launches) == ("Port 30001 is taken.", {})
    site.settle()


@pytest.mark.parametrize("stage", ["up", "update", "down"])
def test_a_controller_that_dies_at_any_step_leaves_no_replica_behind_and_makes_none_twice(tmp_path, stage):
    steps = set()
    for cut in itertools.count():
        site = ServiceSite(tmp_path / str(cut) / "managed", pace=0.002)
        if stage != "up":
            serving(site, 2)
        site.restart(cut)
        site.end() if stage == "down" else site.order("second", 2)

        def is_done(site=site):
            return not site.store.has_work() if stage == "down" else site.is_settled()

        site.until(lambda site=site, is_done=is_done: site.life.is_over or is_done())
        died_at = site.life.is_over and site.life.last_step
        site.restart()
        site.until(is_done)
        if stage != "down":
            assert sorted(site.replicas("cluster")) == sorted((each,) for each in site.world.clusters)
            assert min(map(len, site.world.rotations)) == (2 if stage == "update" else 0)
            assert [each.folder for each in site.world.servers.values()] == ["second"] * 2
            site.take_down()
        site.assert_nothing_is_left()
        made = 4 if stage == "update" else 2
        assert (list(site.world.launches.values()), len(site.world.executions)) == ([1] * made, 2 * made)
        assert site.world.cut_off == []
        site.close()
        if not died_at:
            break
        steps.add(died_at)
    up = {"save", "sync", "launch", "submit"}
    assert steps >= {"up": up, "update": up | {"down"}, "down": {"stop", "save", "down", "drop"}}[stage]


def test_a_pool_follows_its_queue(tmp_path):
    site, released = Site(tmp_path), []
    site.world.outcome_of = lambda each: succeed(each) if each.parts == ("setup",) or released else None
    rule = Scaling(0, 3, upscale_delay_seconds=0, downscale_delay_seconds=0)
    site.store.order_pool(PoolOrder("pool", 0, "first", "1", scaling=asdict(rule)))
    site.until(lambda: site.store.pools()[0][1].applied)
    assert workers(site) == []
    jobs = [site.add(pool="pool") for _count in range(6)]
    site.until(lambda: [site.job(each).status for each in jobs] == ["RUNNING"] * 3 + ["PENDING"] * 3)
    released.append(True)
    site.drain()
    site.until(lambda: not workers(site))
    assert ({site.job(each).status for each in jobs}, len(site.world.launches)) == ({"SUCCEEDED"}, 3)


def test_a_store_from_before_services_opens_and_its_pools_stay_readable_to_that_version(tmp_path):
    wanted = {"name": "p", "size": 1, "folder": "f", "digest": "d", "providers": [], "is_ending": False}
    with closing(sqlite3.connect(tmp_path / "jobs.db")) as database:
        database.executescript(
            f"""CREATE TABLE jobs (id INTEGER PRIMARY KEY AUTOINCREMENT, folder, live, cancelled, data);
            CREATE TABLE pools (name TEXT PRIMARY KEY, wanted, state DEFAULT '{{}}');
            INSERT INTO pools (name, wanted) VALUES ('p', '{json.dumps(wanted)}'); PRAGMA user_version = 1"""
        )
        store = Store(tmp_path)
        [(order, state)] = store.pools()
        store.order_pool(order)
        store.save_pool("p", state)
        stored = list(map(json.loads, database.execute("SELECT wanted, state FROM pools").fetchone()))
        assert (store.services(), database.execute("PRAGMA user_version").fetchone()) == ([], (1,))
    assert stored[0] == wanted
    assert list(stored[1]) == ["workers", "next_number", "applied", "failure", "failed_folder"]
