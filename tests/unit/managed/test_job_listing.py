"""What the verbs of managed jobs say of several jobs, and of two controllers."""

import contextlib
from types import SimpleNamespace

import pytest
from ansible_collections.skylaunch.cluster.plugins.module_utils.engine.following import JobFailedError
from ansible_collections.skylaunch.cluster.plugins.module_utils.errors import InputError, SkyError
from ansible_collections.skylaunch.cluster.plugins.module_utils.managed import controller, job_verbs
from ansible_collections.skylaunch.cluster.plugins.module_utils.managed.clusters import Ended
from ansible_collections.skylaunch.cluster.plugins.module_utils.managed.model import Job, Step

from tests.support.engine import Caller
from tests.unit.managed.test_scheduler import Site


def job(number, name="train", status="RUNNING"):
    steps = [Step(name, "task", "cluster")]
    return Job(name, "ada", steps, "", number, status=status, submitted_at=number).describe() | {
        "log_file": f"{number}.log"
    }


def head_with(*jobs):
    def answer(call, job_id=None, all_jobs=None):
        found = {"managed.listing": list(jobs), "managed.pools": []}
        return found[call] if call in found else next(each for each in jobs if each["id"] == job_id)

    return SimpleNamespace(runtime_agent=SimpleNamespace(call=answer))


def test_the_queue_lists_both_controllers(monkeypatch):
    heads = {"local": head_with(job(1, "here")), "aws": head_with(job(2, "there"))}
    monkeypatch.setattr(controller, "all_existing", lambda *asked: [SimpleNamespace(provider=name) for name in heads])
    monkeypatch.setattr(controller, "open_controller", lambda found: contextlib.nullcontext(heads[found.provider]))
    caller = Caller({}, {})
    caller(job_verbs.queue)
    assert [(each["name"], each["controller"]) for each in caller.result["jobs"]] == [
        ("there", "aws"),
        ("here", "local"),
    ]
    assert [line.split()[-1] for line in caller.heard[0].splitlines()] == ["CONTROLLER", "aws", "local"]


def test_a_name_stands_for_its_live_jobs_or_else_its_newest():
    head = head_with(job(5, "eval", "FAILED"), job(4, "eval", "FAILED"), job(3), job(2, status="SUCCEEDED"), job(1))

    def ids(*wanted):
        return [each["id"] for each in job_verbs._named_jobs({"job": list(wanted)}, head)]

    assert (ids("train", 1), ids("eval")) == ([3, 1], [5])
    with pytest.raises(InputError, match=r"'trian'.*eval and train"):
        ids("trian")


def test_all_jobs_of_a_sweep_that_failed_are_named():
    caller = Caller({}, {})
    with pytest.raises(JobFailedError, match=r"(?s)job 1 ended as FAILED.*1\.log.*job 3 ended as CANCELLED.*3\.log"):
        job_verbs._raise_unless_succeeded(
            caller.env, job(1, status="FAILED"), job(2, status="SUCCEEDED"), job(3, status="CANCELLED")
        )


@pytest.mark.parametrize("lost_log_bytes", [0, 9])
def test_a_jobs_last_lines_are_repeated_only_to_whoever_may_have_missed_them(tmp_path, lost_log_bytes):
    site = Site(tmp_path)
    site.world.outcome_of = lambda execution: Ended("FAILED", "Rank 0 exited.", [1], "out of cheese\n")
    job_id = site.add(lost_log_bytes=lost_log_bytes)
    site.drain()
    log = site.store.log_file(job_id).read_text()
    assert "[controller] Rank 0 exited.\n" in log and "cheese" not in log
    with pytest.raises(JobFailedError, match=r"Rank 0 exited.\nIts last lines.*\nout of cheese\n") as raised:
        job_verbs._raise_unless_succeeded(Caller({}, {}).env, site.job(job_id).describe() | {"log_file": "1.log"})
    brief = raised.value.brief
    assert ("cheese" in brief, "9 bytes of its log" in brief) == (bool(lost_log_bytes),) * 2


def test_a_silent_controller_is_named_and_does_not_hide_the_other(monkeypatch):
    def open_controller(found):
        if found.provider == "aws":
            raise SkyError("No route.")
        return contextlib.nullcontext(head_with(job(1, "here")))

    places = [SimpleNamespace(provider="aws"), SimpleNamespace(provider="local")]
    monkeypatch.setattr(controller, "all_existing", lambda *asked: places)
    monkeypatch.setattr(controller, "open_controller", open_controller)
    caller = Caller({}, {})
    caller(job_verbs.queue)
    assert [each["name"] for each in caller.result["jobs"]] == ["here"]
    assert caller.warnings == ["The jobs controller on aws did not answer, so its jobs are not listed: No route."]
    places.pop()
    with pytest.raises(SkyError, match="No route"):
        caller(job_verbs.queue)
