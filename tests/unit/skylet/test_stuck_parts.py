"""Whatever goes wrong inside the skylet, a job ends or the heartbeats do."""

import contextlib
import json
import os
import sqlite3
import subprocess
import threading

import pytest
from ansible_collections.skylaunch.cluster.plugins.module_utils.errors import SkyError
from ansible_collections.skylaunch.cluster.plugins.module_utils.node import bucket_flush, holds, processes, stages
from ansible_collections.skylaunch.cluster.plugins.module_utils.skylet import care
from ansible_collections.skylaunch.cluster.plugins.module_utils.skylet.idle import IdleWatch
from ansible_collections.skylaunch.cluster.plugins.module_utils.skylet.job_spec import JobSpec
from ansible_collections.skylaunch.cluster.plugins.module_utils.skylet.log_reading import LogReader
from ansible_collections.skylaunch.cluster.plugins.module_utils.skylet.merged_log import MergedLog
from ansible_collections.skylaunch.cluster.plugins.module_utils.skylet.ray_link import AwayError
from ansible_collections.skylaunch.cluster.plugins.module_utils.skylet.scheduler import Scheduler
from ansible_collections.skylaunch.cluster.plugins.module_utils.skylet.store import Job, Store

from tests.unit.skylet.head import Head


@pytest.fixture
def head(tmp_path):
    with Head(tmp_path) as head:
        yield head


def raising(error):
    def fail(*arguments, **options):
        raise error

    return fail


def status_after(scheduler, skip_ahead, seconds):
    skip_ahead(seconds)
    with contextlib.suppress(ZeroDivisionError):
        scheduler._start_next()
    return scheduler.find(None).status


def test_a_job_on_a_dead_ray_fails_within_a_minute(context_with, skip_ahead):
    scheduler = Scheduler(context_with())
    scheduler.submit(JobSpec("r"))
    assert [status_after(scheduler, skip_ahead, seconds) for seconds in (0, 20, 35)] == [
        "PENDING",
        "PENDING",
        "FAILED_DRIVER",
    ]
    assert "Ray is not running on the head). Run launch" in scheduler.find(None).message


def test_a_job_on_a_ray_that_hangs_fails_within_a_minute(head, skip_ahead):
    waited = []

    def hang(verb, timeout=30.0, **asked):
        skip_ahead(timeout)
        waited.append(timeout)
        raise AwayError("no answer came through Ray")

    head.context.link.ask = hang
    head.scheduler.submit(JobSpec("r"))
    while status_after(head.scheduler, skip_ahead, 0.25) == "PENDING":
        pass
    assert sum(waited) < 60


def test_a_job_from_before_a_reboot_gives_ray_time_to_come_back(context_with, skip_ahead):
    Scheduler(context_with()).submit(JobSpec("r"))
    scheduler = Scheduler(context_with())
    scheduler.resume()
    statuses = [status_after(scheduler, skip_ahead, seconds) for seconds in (0, 200, 101)]
    assert statuses == ["PENDING", "PENDING", "FAILED_DRIVER"]


@pytest.mark.parametrize("ask", [raising(ZeroDivisionError()), lambda verb, **asked: {"busy": True}])
def test_fault_44_a_job_that_can_never_start_does_not_keep_the_machines(head, skip_ahead, ask):
    head.context.link.ask = ask
    head.scheduler.submit(JobSpec("r"))
    assert [status_after(head.scheduler, skip_ahead, seconds) for seconds in (0, 301)] == ["PENDING", "FAILED_DRIVER"]
    assert not head.scheduler.is_busy()


def test_fault_44_a_job_whose_runner_was_sent_stop_ends(head):
    assert head.run("kill -STOP $PPID").status == "SUCCEEDED"


def test_fault_44_a_job_ends_when_its_log_cannot_be_merged(head, monkeypatch):
    monkeypatch.setattr(MergedLog, "absorb", raising(MemoryError()))
    monkeypatch.setattr(threading, "excepthook", lambda arguments: None)
    assert head.run("echo hello").ended


def test_fault_44_a_job_ends_when_no_thread_can_be_started(head, monkeypatch):
    monkeypatch.setattr(threading.Thread, "start", raising(RuntimeError("can't start new thread")))
    assert "can't start new thread" in head.run("true").message


def test_fault_44_an_idle_rule_that_keeps_failing_counts_as_stuck(head, monkeypatch, skip_ahead):
    head.idle.take_turn()
    skip_ahead(1000)
    head.idle.take_turn()
    assert not head.context.vitals.stuck()
    monkeypatch.setattr(holds, "idle_rule", raising(KeyError("down")))
    skip_ahead(1000)
    head.idle.take_turn()
    assert head.context.vitals.stuck() == ["the idle rule"]


def test_fault_44_the_lifetime_ends_a_cluster_whose_jobs_cannot_be_read(context_with, monkeypatch):
    context = context_with(end_command=["true"], expires_at=1)
    scheduler = Scheduler(context)
    monkeypatch.setattr(Store, "_select", raising(SkyError("damaged")))
    assert IdleWatch(context, scheduler, LogReader(context, scheduler)).check() == "stop"


@pytest.mark.timeout(30)
def test_fault_44_a_job_does_not_wait_for_ever_on_a_buckets_emptied_note(layout):

    folder = layout.root / "buckets/one"
    stages.write_record(folder / "mount.json", {"url": "s3://b", "process": processes.identity(os.getpid())})
    stages.write_private(folder / "log", "")
    stages.write_private(folder / "cache/vfsMeta/b/checkpoint", "")
    with pytest.raises(SkyError, match=r"1 file\(s\) did not reach s3://b.*full disk"):
        bucket_flush.flush(layout, print, patience=0.1)


@pytest.mark.parametrize("note", [[], {}, {"size": None}])
def test_fault_50_a_merged_log_is_rebuilt_when_its_note_is_damaged(tmp_path, note):
    (tmp_path / "rank-0.log").write_text("hello\n")
    (tmp_path / ".merged").write_text(json.dumps(note))
    log = MergedLog(tmp_path)
    log.absorb("rank 0")
    log.close()
    assert (tmp_path / "run.log").read_text() == "[rank 0] hello\n"


@pytest.mark.parametrize("offset", [0, 4096])
def test_fault_50_a_damaged_job_database_is_named_with_a_cure_that_keeps_the_logs(layout, offset):

    path = layout.skylet / "jobs.db"
    Store(layout).add(Job())
    stages.write_private(layout.jobs / "1/run.log", "kept")
    with contextlib.closing(sqlite3.connect(path)) as database:
        database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    content = path.read_bytes()
    path.unlink()
    path.write_bytes(content[:offset] + b"\xff" * 100 + content[offset + 100 :])
    with pytest.raises(SkyError, match=f"{path} is damaged") as raised:
        Store(layout)
    subprocess.run(["sh", "-c", str(raised.value).split("`")[1]], check=True)
    assert Store(layout).add(Job()).id == 2


def test_fault_44_a_stuck_part_ends_the_heartbeats(context_with, monkeypatch, skip_ahead):
    context, beats = context_with(has_watchdog=True), []
    monkeypatch.setattr(context.link, "call", lambda *call, heartbeat, **more: beats.append(heartbeat) or [])
    context.vitals.expect("the queue")
    for seconds in 800, 101:
        skip_ahead(seconds)
        care.visit(context, Scheduler(context), context.hosts[0])
    assert beats == [True, False]
