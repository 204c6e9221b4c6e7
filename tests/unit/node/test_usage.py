import os
import time

import pytest
from ansible_collections.skylaunch.cluster.plugins.module_utils.engine import metrics
from ansible_collections.skylaunch.cluster.plugins.module_utils.node import usage
from ansible_collections.skylaunch.cluster.plugins.module_utils.node.layout import Layout

from tests.fakes.gpu_tools import NO_DRIVER, NvidiaSmi, nvidia_row
from tests.support.trees import write_tree

GIB = 2**30


class Node:
    """Four processors and 16 GiB, in files laid out as proc(5) and the kernel's cgroup-v2 page describe."""

    def __init__(self, folder, monkeypatch):
        self.folder, self.layout, self.now, self.ticks = folder, Layout(folder), 1e9, 0
        self.gpus = NvidiaSmi(folder / "tools")
        monkeypatch.setenv("PATH", f"{self.gpus.folder}:{os.environ['PATH']}")
        monkeypatch.setattr(usage, "_PROC", folder / "proc")
        monkeypatch.setattr(usage, "_CGROUP", folder / "cgroup")
        monkeypatch.setattr(os, "cpu_count", lambda: 4)
        monkeypatch.setattr(usage, "time", self)
        self.work(0, 0)

    def time(self):
        return self.now

    def sleep(self, seconds):
        self.work(seconds, 2)

    def work(self, seconds, processors):
        self.now += seconds
        self.ticks += int(seconds * processors * os.sysconf("SC_CLK_TCK"))
        memory = f"MemTotal: {16 * 2**20} kB\nMemFree: 1 kB\nMemAvailable: {12 * 2**20} kB\nHugePages_Total: 0\n"
        stat = f"cpu  {self.ticks} 0 0 {int(self.now)} {int(self.now)} 0 0 0 0 0\ncpu0 1 1 1 1 1 1 1 0 0 0\n"
        write_tree(self.folder / "proc", {"stat": stat, "meminfo": memory})

    def live(self, minutes, processors):
        for _minute in range(minutes):
            self.work(60, processors)
            usage.record(self.layout)


@pytest.fixture
def node(tmp_path, monkeypatch):
    return Node(tmp_path, monkeypatch)


def test_the_last_hour_is_kept_and_drawn(node):
    node.gpus.show(nvidia_row(0, 100, used=40960))
    node.live(45, 4)
    node.gpus.show(nvidia_row(0, 0, used=40960))
    node.live(30, 1)
    report = usage.report(node.layout)
    assert (report["cpu_percent"], report["cpus"], report["memory"]) == (50, 4, {"used_gib": 4, "total_gib": 16})
    assert [sample["cpu_percent"] for sample in report["history"]] == [None] + [100] * 29 + [25] * 30
    assert [sample["gpu_percents"] for sample in report["history"]] == [[100]] * 30 + [[0]] * 30
    lines = [" ".join(line.split()) for line in metrics.tables([{"node": 0, **report}, {"error": "away"}]).splitlines()]
    assert lines[1].startswith("0 50% of 4 ██████▃▃▃▃▃▃ 4.0/16.0 GiB ▃▃▃▃▃▃▃▃▃▃▃▃ ")
    assert lines[2:] == [
        "",
        "NODE GPU MODEL USE LAST HOUR MEMORY",
        "0 0 NVIDIA H100 80GB HBM3 0% ██████▁▁▁▁▁▁ 40.0/79.7 GiB",
    ]


def test_a_reboot_and_gpus_that_cannot_be_read_are_gaps_and_not_zeros(node):
    node.live(2, 4)
    node.ticks = 0
    node.gpus.show(NO_DRIVER)
    node.live(1, 1)
    report = usage.report(node.layout)
    assert [(one["cpu_percent"], one["gpu_percents"]) for one in report["history"]][1:] == [(100, [0]), (None, [])]
    assert report["gpus"] == [] and "Failed to initialize NVML" in report["gpu_problem"]
    assert "···········█" in metrics.tables([{"node": 0, **report}])


def test_a_pod_counts_its_own_share_and_not_its_hosts(node):
    files = {"cpu.max": "150000 100000\n", "cpu.stat": "usage_usec 9000000\n", "memory.max": f"{2 * GIB}\n"}
    files |= {"memory.current": f"{GIB * 3 // 2}\n", "memory.stat": f"anon 1\ninactive_file {GIB}\n"}
    write_tree(node.folder / "cgroup", files)
    report = usage.report(node.layout)
    assert (report["cpu_percent"], report["cpus"], report["memory"]) == (0, 1.5, {"used_gib": 0.5, "total_gib": 2})


@pytest.mark.parametrize("content", ["", "{", '{"format": 1, "samples": [7]}', '{"format": 2, "samples": []}'])
def test_a_damaged_history_starts_afresh(node, content):
    (node.folder / "usage.json").write_text(content)
    node.live(1, 1)
    assert len(usage.report(node.layout)["history"]) == 1


def test_this_machine_can_be_read(tmp_path):
    report = usage.report(Layout(tmp_path))
    assert 0 <= report["cpu_percent"] <= 100 and abs(report["at"] - time.time()) < 600
    assert 0 < report["memory"]["used_gib"] < report["memory"]["total_gib"]
