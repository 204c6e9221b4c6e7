"""Real jobs and a stand-in for nvidia-smi, on a clock that skips ahead."""

import os
import time

import pytest
from ansible_collections.skylaunch.cluster.plugins.module_utils.engine import variables
from ansible_collections.skylaunch.cluster.plugins.module_utils.errors import InputError
from ansible_collections.skylaunch.cluster.plugins.module_utils.node import gpu_gauge, holds
from ansible_collections.skylaunch.cluster.plugins.module_utils.node.gpu_readings import Reading
from ansible_collections.skylaunch.cluster.plugins.module_utils.skylet import idle_gpus
from ansible_collections.skylaunch.cluster.plugins.module_utils.skylet.store import Store

from tests.fakes.gpu_tools import NO_DRIVER, NvidiaSmi, nvidia_row
from tests.unit.skylet.head import Head, until

IDLE = (nvidia_row(0), nvidia_row(1))


class GpuNode:
    def __init__(self, head, tool, skip_ahead):
        self.head, self.tool, self._skip_ahead = head, tool, skip_ahead
        self.watch = idle_gpus.IdleGpuWatch(head.context, head.scheduler)

    def start(self, gpus, run="echo began; sleep infinity", idle_gpu_minutes=3, **spec):
        self.head.placement["gpus"] = [gpus]
        job = self.head.start(
            run, accelerator="H100", accelerator_count=len(gpus), idle_gpu_minutes=idle_gpu_minutes, **spec
        )
        until(lambda: "began" in self.head.log(job))
        return job

    def pass_seconds(self, seconds):
        for _step in range(seconds // 10):
            self._skip_ahead(10)
            self.watch.check()
            self._await_a_reading()

    def use_for_a_moment(self, *rows):
        self.tool.show(*rows)
        until(lambda: min(gpu["unused_seconds"] for gpu in gpu_gauge.GAUGE.look()["gpus"]) == 0)
        self.tool.show(*IDLE)

    def is_cancelled(self, job):
        return self.head.scheduler.find(job).cancel_reason is not None

    def _await_a_reading(self):
        gauge, now = gpu_gauge.GAUGE, time.monotonic()
        until(lambda: not gauge._is_watching or any(sight.seen_at > now for sight in gauge._sights.copy().values()))


@pytest.fixture
def node(tmp_path, monkeypatch, skip_ahead):
    tool = NvidiaSmi(tmp_path / "tools", 2)
    monkeypatch.setenv("PATH", f"{tool.folder}:{os.environ['PATH']}")
    monkeypatch.setattr(gpu_gauge, "GAUGE", gauge := gpu_gauge.Gauge())
    (tmp_path / "head").mkdir()
    with Head(tmp_path / "head") as head:
        yield GpuNode(head, tool, skip_ahead)
    skip_ahead(100)
    until(lambda: not gauge._is_watching)  # with nobody asking, the tool is ended


def test_a_job_with_idle_gpus_is_cancelled_with_the_reason_in_its_log_and_the_idle_rule_follows(node, skip_ahead):
    holds.set_idle_rule(node.head.layout, 5)
    job = node.start(["0", "1"], "printf began; echo; printf unfinished; sleep infinity")
    node.pass_seconds(60)
    assert not node.is_cancelled(job) and node.head.idle.check() is None
    assert Store(node.head.layout).get(job).idle_gpu_minutes == 3  # for a skylet that restarts
    node.pass_seconds(150)
    ended = node.head.end_of(job)
    assert (ended.status, ended.reason) == ("CANCELLED", "idle_gpus")
    assert "its GPUs were unused" in ended.message
    said = "[skylaunch] Cancelling the job: its GPUs have been unused for 3 min (sky_idle_gpu_minutes)."
    assert sorted(node.head.log(job).splitlines()) == ["[rank 0] began", "[rank 0] unfinished", said]
    skip_ahead(301)
    assert node.head.idle.check() == "stop"
    os.close(node.head.idle.ending_lock)


@pytest.mark.parametrize("use", [{"percent": 1}, {"traffic": 2}, {"used": 9000}], ids=str)
def test_a_job_that_uses_one_of_its_gpus_now_and_then_is_not_cancelled(node, use):
    job = node.start(["0", "1"])
    for _round in range(6):
        node.pass_seconds(60)
        node.use_for_a_moment(nvidia_row(0), nvidia_row(1, **use))
    assert not node.is_cancelled(job)
    node.pass_seconds(220)
    assert node.is_cancelled(job)


@pytest.mark.parametrize(
    ("rows", "why"),
    [
        ([NO_DRIVER], "nvidia-smi lists no GPU: Failed to initialize NVML"),
        ([nvidia_row(0), nvidia_row(1, "[N/A]")], "The driver does not tell the use of GPU 1."),
        ([nvidia_row(0), nvidia_row(2)], "The driver lists 1 of the job's 2 GPUs."),
    ],
    ids=["no driver", "not told", "not listed"],
)
def test_a_job_whose_gpus_cannot_be_read_is_not_cancelled_and_is_told_so_once(node, rows, why):
    node.tool.show(*rows)
    job = node.start(["0", "1"], idle_gpu_minutes=1)
    node.pass_seconds(150)
    assert not node.is_cancelled(job)
    assert node.head.log(job).count(f"sky_idle_gpu_minutes waits until they can. Node 0: {why}") == 1


def test_each_job_answers_for_its_own_gpus_and_only_if_it_has_the_rule(node):
    node.tool.show(nvidia_row(0, 99), nvidia_row(1), nvidia_row(2))
    working, idle, without_rule = node.start(["0"]), node.start(["1"]), node.start(["2"], idle_gpu_minutes=None)
    node.pass_seconds(220)
    assert list(map(node.is_cancelled, (working, idle, without_rule))) == [False, True, False]
    until(lambda: node.head.scheduler.find(idle).ended)
    late = node.start(["1"])  # on a GPU that has long been unused
    node.pass_seconds(60)
    assert not node.is_cancelled(late)


def test_neither_setup_nor_the_upload_after_run_counts(node):
    slow = "echo began; sleep infinity"
    uploading = node.start(["0"], "true", 1, finish_command=["sh", "-c", slow])
    setting_up = node.start(["1"], "true", 1, setup=slow)
    node.pass_seconds(150)
    assert not node.is_cancelled(uploading) and not node.is_cancelled(setting_up)


def test_time_that_was_not_seen_does_not_count(skip_ahead):
    gauge = gpu_gauge.Gauge()

    def after(seconds, **changes):
        skip_ahead(seconds)
        gauge.note([Reading(0, **{"percent": 0, **changes})])
        return gauge.gpus()[0]["unused_seconds"]

    assert after(0) == 0 and after(5) >= 5
    assert after(600) == 0
    after(5, percent=None)
    assert after(5) == 0 and after(5) >= 5
    assert after(5, work_counter=7) == 0
    skip_ahead(600)
    assert gauge.gpus()[0]["unused_seconds"] is None


@pytest.mark.parametrize(
    ("gpus", "seconds"),
    [
        ([("GPU-a", "T4"), ("GPU-b", "T4")], 500),
        ([("GPU-a", "T4"), ("GPU-b", "L4")], 0),  # CUDA puts the fastest first, and nvidia-smi does not
        ([("", ""), ("", "")], 0),
    ],
)
def test_where_the_numbers_may_differ_every_gpu_of_the_node_counts(gpus, seconds):
    listed = [
        {"index": index, "uuid": uuid, "name": name, "unused_seconds": 500 * (index == 0)}
        for index, (uuid, name) in enumerate(gpus)
    ]
    answer = {"gpus": listed, "problem": None}
    assert idle_gpus.unused_seconds(answer, ["0"], ["1"]) == seconds
    assert idle_gpus.unused_seconds(answer, ["0"], []) == 0  # the job may have reached for the GPU that nobody has


@pytest.mark.parametrize(("given", "minutes"), [(20, 20), ("2h", 120), ("30s", 0.5), (-1, None), ("", None)])
def test_the_variable(given, minutes):
    assert variables.read({"idle_gpu_minutes": given}).get("idle_gpu_minutes") == minutes


@pytest.mark.parametrize("given", [0, "soon", -5])
def test_a_limit_that_would_cancel_at_once_or_means_nothing_is_refused(given):
    with pytest.raises(InputError, match="sky_idle_gpu_minutes must be"):
        variables.read({"idle_gpu_minutes": given})
