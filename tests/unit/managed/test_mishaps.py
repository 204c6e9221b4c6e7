"""Runs that break off on healthy machines, and errors on the jobs controller itself."""

import ctypes
import itertools
import os
import re
import struct
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
from ansible_collections.skylaunch.cluster.plugins.module_utils.cluster.model import Machine
from ansible_collections.skylaunch.cluster.plugins.module_utils.errors import SkyError
from ansible_collections.skylaunch.cluster.plugins.module_utils.managed import step_driver, submission, watching
from ansible_collections.skylaunch.cluster.plugins.module_utils.managed.clusters import Ended, Launched
from ansible_collections.skylaunch.cluster.plugins.module_utils.managed.model import PoolOrder
from ansible_collections.skylaunch.cluster.plugins.module_utils.managed.store import Store
from ansible_collections.skylaunch.cluster.plugins.module_utils.plan.offer import Place

from tests.fakes.simulated_clusters import succeed
from tests.support.small_disk import fill, small_disk
from tests.unit.managed.test_scheduler import Site, workers

MACHINE = Machine("m-1", "key", 0, "running", Place("sim"))
RUNNER_LOST = {
    "status": "FAILED_DRIVER",
    "reason": "node_lost",
    "message": "Gone.",
    "last_lines": "",
    "exit_codes": [-1],
}
pytestmark = pytest.mark.timeout(30)


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path / "managed")


def watcher_of(machines):
    provider = SimpleNamespace(machines=lambda key, place: machines(), context=SimpleNamespace(settings={}))
    env = SimpleNamespace(provider=lambda name: provider, key="key", check_mode=True)
    watcher = watching.Watcher(env, SimpleNamespace(cluster=None), watching.Listings(), None)
    watcher.cluster = SimpleNamespace(machines=(MACHINE,))
    return watcher


def verdict_on_a_lost_runner(monkeypatch, listed=(MACHINE,), answer=True):
    monkeypatch.setattr(watching, "POLL_SECONDS", 0)
    node = SimpleNamespace(agent=SimpleNamespace(call=lambda *asked: answer, call_once=lambda *asked: answer))
    return watcher_of(lambda: listed)._judge(RUNNER_LOST, [node])


def test_fault_49_a_run_that_loses_its_runner_is_repeated_with_back_off_and_a_cap(site, monkeypatch):
    verdict, started = verdict_on_a_lost_runner(monkeypatch), []
    site.scheduler.first_pause = 0.05
    site.world.outcome_of = lambda execution: started.append(time.time()) or verdict
    job_id = site.add()
    site.until(lambda: len(started) > 4 or site.job(job_id).ended_at)
    assert (site.job(job_id).status, len(started), site.world.clusters) == ("FAILED", 4, {})
    assert all(later - sooner >= 0.05 * 2**turn for turn, (sooner, later) in enumerate(itertools.pairwise(started)))
    assert "4 times in a row on healthy machines" in site.job(job_id).describe()["message"]


@pytest.mark.parametrize(
    ("limit", "status", "recoveries"),
    [("budget", "FAILED_PRECHECKS", 0), ("lifetime", "SUCCEEDED", 1), ("idle", "FAILED_CONTROLLER", 0)],
)
def test_a_cluster_that_reached_its_limit_is_not_called_preempted(site, monkeypatch, limit, status, recoveries):
    endings, said = iter([Ended("LOST", "It is gone.", limit=limit), Ended("SUCCEEDED")]), []
    monkeypatch.setattr(step_driver.StepDriver, "say", lambda driver, message: said.append(message))
    site.world.outcome_of = lambda execution: next(endings)
    job_id = site.add()
    site.until(lambda: site.job(job_id).ended_at)
    job = site.job(job_id)
    assert (job.status, job.steps[0].recoveries, site.world.clusters) == (status, recoveries, {})
    [told] = [message for message in said if "It is gone." in message]
    assert ("Preempted" in told, "sky_max_hours" in told) == (False, limit == "lifetime")


def test_a_job_that_its_cluster_cancelled_says_why(site):
    site.world.outcome_of = lambda execution: Ended("CANCELLED", "Its GPUs were unused.")
    job_id = site.add()
    site.until(lambda: site.job(job_id).ended_at)
    shown = site.job(job_id).describe()
    assert (shown["status"], shown["message"]) == ("CANCELLED", "Its GPUs were unused.")


@pytest.mark.parametrize("loss", [{"listed": ()}, {"answer": False}])
def test_a_runner_that_went_with_its_node_is_a_preemption(monkeypatch, loss):
    assert verdict_on_a_lost_runner(monkeypatch, **loss).status == "LOST"


@pytest.mark.parametrize(("ended", "steady"), [("BROKEN", "_STEADY_SECONDS"), ("LOST", "_SHORT_LIFE_SECONDS")])
def test_runs_that_last_are_repeated_without_a_cap(site, monkeypatch, ended, steady):
    monkeypatch.setattr(step_driver, steady, 0)
    site.scheduler.first_pause = 0
    site.world.outcome_of = lambda execution: Ended(ended) if len(site.world.executions) < 25 else succeed(execution)
    job_id = site.add()
    site.drain()
    assert site.job(job_id).status == "SUCCEEDED"


def test_fault_49_a_job_that_takes_its_machine_down_is_not_repeated_for_ever(site):
    site.scheduler.first_pause = 1e-6
    site.world.outcome_of = lambda execution: Ended("LOST", "It is stopped.")
    job_id = site.add()
    site.until(lambda: len(site.world.executions) > 20 or site.job(job_id).ended_at)
    assert (site.job(job_id).status, len(site.world.executions)) == ("FAILED_NO_RESOURCE", 20)
    assert site.store.log_file(job_id).read_text().count("Trying again in") == 16


def test_fault_49_a_pool_whose_launches_break_stops_renting(site):
    site.scheduler.first_pause = 1e-4
    site.world.launch_outcomes = [Launched("broken", "no sshd")] * 9
    site.store.order_pool(PoolOrder("pool", 1, "first", "1"))
    site.until(lambda: site.store.pools()[0][1].failed_folder or site.world.clusters)
    assert (site.store.pools()[0][1].failure, len(site.world.launch_outcomes)) == ("no sshd", 3)


def fail_calls(site, name, count):
    calls, working = itertools.count(), getattr(site.scheduler.clusters, name)

    def call(*arguments):
        if next(calls) < count:
            raise OSError(24, os.strerror(24))
        return working(*arguments)

    setattr(site.scheduler.clusters, name, call)


def test_fault_49_errors_in_following_a_job_do_not_end_it(site):
    site.scheduler.first_pause = 1e-4
    fail_calls(site, "watch", 7)
    job_id = site.add()
    site.drain()
    assert (site.job(job_id).status, len(site.world.executions)) == ("SUCCEEDED", 1)
    assert "Too many open files" in site.store.log_file(job_id).read_text()


def test_a_job_that_cannot_be_followed_can_be_cancelled(site):
    fail_calls(site, "watch", 10**9)
    job_id = site.add()
    site.until(lambda: site.job(job_id).log_size)
    site.store.cancel(job_id)
    site.drain()
    assert site.job(job_id).status == "CANCELLED"


def test_fault_49_errors_in_watching_a_pools_worker_do_not_end_it(site):
    fail_calls(site, "await_loss", 2)
    site.store.order_pool(PoolOrder("pool", 1, "first", "1"))
    job_id = site.add(pool="pool")
    ticks = itertools.count()
    site.until(lambda: site.job(job_id).ended_at and next(ticks) > 30)
    assert [(worker.number, worker.state) for worker in workers(site)] == [(1, "ready")]


def test_fault_49_a_full_log_folder_costs_lines_but_not_the_job(site):
    with small_disk(site.store.folder / "logs", "size=64k") as logs:
        fill(logs / "old")
        job_id = site.add()
        site.until(lambda: site.job(job_id).ended_at or len(site.world.executions) > 1)
    job = site.job(job_id).describe()
    assert (job["status"], len(site.world.executions)) == ("SUCCEEDED", 1)
    assert re.fullmatch(r"15 bytes of its log could not be written on the jobs controller\.", job["message"])


def test_fault_49_a_full_disk_holds_back_launches_and_lets_running_jobs_end(tmp_path):
    with small_disk(tmp_path / "node") as disk:
        site = Site(disk / "managed")
        site.world.outcome_of = lambda execution: None
        job_id = site.add(tasks=2)
        site.until(lambda: site.job(job_id).log_size)
        fill(disk / "big")
        site.world.outcome_of = succeed
        ticks = itertools.count()
        site.until(lambda: not site.world.clusters and next(ticks) > 30)
        assert len(site.world.executions) == 1
        (disk / "big").unlink()
        site.drain()
        assert (site.job(job_id).status, len(site.world.executions)) == ("SUCCEEDED", 2)


def test_fault_49_a_controller_that_is_cut_off_takes_no_head_for_lost():
    def unreachable():
        raise SkyError("No route to the provider.")

    assert watcher_of(unreachable)._loss([], silence=600) is None
    assert "has not answered" in watcher_of(lambda: [MACHINE])._loss([], silence=600)


def test_fault_50_a_damaged_database_is_named_and_new_jobs_leave_old_logs_alone(tmp_path):
    folder = tmp_path / "managed"
    (folder / "logs").mkdir(parents=True)
    (folder / "logs/7.log").touch()
    (folder / "jobs.db").write_bytes(b"\0" * 8192)
    with pytest.raises(SkyError, match=f"{folder}/jobs.db is damaged.*`rm {folder}/jobs.db\\*`"):
        Store(folder)
    (folder / "jobs.db").unlink()
    assert Site(folder).add() == 8


def test_an_ended_jobs_copies_go_even_from_read_only_folders(tmp_path):
    def retire_without_privileges():
        header, nothing = struct.pack("Ii", 0x20080522, 0), bytes(24)  # of this thread, as capset(2) lays them out
        assert ctypes.CDLL(None).capset(header, nothing) == 0
        submission.retire(tmp_path)

    (tmp_path / "files/vendor").mkdir(parents=True)
    (tmp_path / "files/vendor/.env").touch()
    (tmp_path / "files/vendor").chmod(0o555)
    with ThreadPoolExecutor(1) as thread:
        thread.submit(retire_without_privileges).result()
    assert list(tmp_path.iterdir()) == []
