"""A jobs controller that is stopped, or that was away while its job's cluster went."""

import threading

import pytest
from ansible_collections.skylaunch.cluster.plugins.module_utils.cluster.record import Record
from ansible_collections.skylaunch.cluster.plugins.module_utils.engine import launch, planning
from ansible_collections.skylaunch.cluster.plugins.module_utils.managed import job_verbs, watching

from tests.integration.spending.world import ManagedJob


def test_check_mode_leaves_a_stopped_controller_stopped(world, monkeypatch):
    world.launch("jobs-controller")
    world.stop("jobs-controller")
    monkeypatch.setattr(launch, "bring_up", lambda *asked: pytest.fail("it was started"))
    for verb in (job_verbs.cancel, job_verbs.queue, job_verbs.logs, job_verbs.launch):
        call = world.caller(check_mode=True, controller="gcp", providers=["gcp"], pool="warm", run="true")
        assert not call(verb)
        assert "is not up, so it was not asked" in call.warnings[0] and "No managed jobs." not in call.heard


@pytest.mark.parametrize(
    ("kind", "back_at", "limit"), [("rented", 4, "idle"), ("rented", 2.5, None), ("spot", 4, None), ("free", 4, None)]
)
def test_an_on_demand_cluster_that_went_after_an_hour_unwatched_was_not_preempted(
    world, monkeypatch, kind, back_at, limit
):
    job = ManagedJob(world, {"resources": {"infra": "gcp", "use_spot": kind == "spot"}}, providers=["gcp"])
    assert job.launch().outcome == "up"

    def look_and_leave(watcher, *asked):
        assert watcher._find() is None and world.at(2) and watcher._loss([]) is None
        return watching.Ended("INTERRUPTED")

    with monkeypatch.context() as patch:
        patch.setattr(watching.Watcher, "follow", look_and_leave)
        job.steps.watch(job.target(), 1, 0, None, threading.Event())
    world.down("tune-0", providers=["gcp"])
    world.at(back_at)
    if kind == "free":
        monkeypatch.setattr(planning, "record_of", lambda cluster: Record(cluster.id, price=0.0))
    ended = job.steps.watch(job.target(), 1, 0, None, threading.Event())
    assert (ended.status, ended.limit) == ("LOST", limit)
