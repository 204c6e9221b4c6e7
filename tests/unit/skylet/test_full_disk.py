import errno
import re
import shutil

import pytest
from ansible_collections.skylaunch.cluster.plugins.module_utils.errors import SkyError
from ansible_collections.skylaunch.cluster.plugins.module_utils.node import holds
from ansible_collections.skylaunch.cluster.plugins.module_utils.skylet.store import Store
from hypothesis import given
from hypothesis import strategies as st

from tests.support.small_disk import fill, small_disk
from tests.unit.skylet.head import Head, until

AWAIT_GO = 'until [ -e "$GO" ]; do sleep 0.05; done'
GAP = re.compile(r"\n\[skylaunch\] (\d+) bytes of output were lost here: No space left on device\.\n")


@pytest.fixture
def disk(tmp_path):
    with small_disk(tmp_path / "head", "size=32m,nr_inodes=600") as disk:
        yield disk


@pytest.fixture
def head(disk):
    with Head(disk) as head:
        yield head


@pytest.mark.parametrize("script", ["cat /dev/zero >big", "set -e; for n in {1..999}; do : >big$n; done"])
@pytest.mark.parametrize(("part", "status"), [("run", "FAILED"), ("setup", "FAILED_SETUP")])
def test_fault_44_the_job_fails_with_the_reason_and_the_next_can_free_space(head, skip_ahead, script, part, status):
    holds.set_idle_rule(head.layout, 1, down=True)
    job = head.run(**{"run": "true", part: script})
    assert (job.status, job.reason) == (status, "disk_full") and "disk of node 0 (127.0.0.1) is full" in job.message
    assert "No space left on device" in head.log(job.id)
    assert Store(head.layout).get(job.id).status == status
    assert head.run("rm big*").status == "SUCCEEDED"
    assert head.run("false").reason == "command"
    head.idle.check()
    skip_ahead(61)
    assert head.idle.check() == "down"


def test_fault_44_a_job_that_takes_all_that_is_freed_can_be_cancelled(head):
    job_id = head.start("while :; do cat /dev/zero >>big; done 2>/dev/null")
    until(lambda: not shutil.disk_usage(head.layout.root).free)
    assert head.scheduler.cancel([job_id]) == [job_id]
    assert head.end_of(job_id).status == "CANCELLED"
    assert head.run("rm big").status == "SUCCEEDED"


def test_fault_44_with_no_room_at_all_the_job_ends_and_the_idle_rule_fires(head, disk, tmp_path, skip_ahead):
    holds.set_idle_rule(head.layout, 1)
    job_id = head.start(f"echo ready; {AWAIT_GO}; echo why; exit 1", envs={"GO": str(tmp_path / "go")})
    until(lambda: head.scheduler.find(job_id).pid and "ready" in head.log(job_id))
    shutil.rmtree(disk / "reserve", ignore_errors=True)
    fill(disk / "big")
    (disk / "held").hardlink_to(next(disk.glob("jobs/steps/*/script")))  # so that its end frees nothing
    (tmp_path / "go").touch()
    assert head.end_of(job_id).reason == "disk_full"
    fill(disk / "big")
    with pytest.raises(SkyError, match=r"can't store the job.*No space left.*free space"):
        head.start("true")
    head.idle.check()
    skip_ahead(61)
    assert head.idle.check() == "stop"
    (disk / "big").unlink()
    head.idle.take_turn()
    assert Store(head.layout).get(job_id).status == "FAILED"


def printed_and_lost(log):
    return len(GAP.sub("", log)) + sum(map(int, GAP.findall(log)))


def test_fault_45_output_that_met_a_full_disk_leaves_a_mark_of_its_size(head):
    job = head.run("echo first; cat /dev/zero >big 2>/dev/null; yes 123456789 | head -c 1000000; rm big; echo last")
    log = head.log(job.id, rank=0)
    assert job.status == "SUCCEEDED" and log.startswith("first\n") and log.endswith("123456789\nlast\n")
    assert printed_and_lost(log) == len("first\nlast\n") + 1_000_000
    assert f"{GAP.search(log)[1]} bytes of the output of rank 0 were lost" in job.message
    assert "bytes of output were lost here" in head.log(job.id)


def test_fault_45_a_log_that_fills_the_disk_still_shows_its_last_lines(head):
    job = head.run(f"yes {'x' * 999} | head -c 30000000; echo; echo last")
    merged = head.log(job.id)
    assert merged.endswith("[rank 0] last\n")
    # If the merging fell behind, it has skipped the rank's own mark too, and points to the rank's file.
    assert re.search(r"\d+ bytes of output were lost here|no room for \d+ bytes of output here. See .*rank-0", merged)
    assert printed_and_lost(head.log(job.id, rank=0)) == 30_000_006


@pytest.mark.parametrize("is_freed", [True, False])
def test_fault_45_a_workers_output_waits_there_while_the_head_is_full(disk, tmp_path, is_freed):
    (tmp_path / "worker").mkdir()
    script = f"echo ready; {AWAIT_GO}; [ $SKYPILOT_NODE_RANK = 0 ] || seq 100000; GO=$GO.on; {AWAIT_GO}"
    with Head(disk, tmp_path / "worker") as head:
        job_id = head.start(script, envs={"GO": str(tmp_path / "go")})
        until(lambda: head.log(job_id).count("ready") == 2)
        fill(disk / "big")
        (tmp_path / "go").touch()
        until(lambda: next(tmp_path.glob("worker/jobs/steps/*/output")).read_text().endswith("100000\n"))
        if is_freed:
            (disk / "big").unlink()
        (tmp_path / "go.on").touch()
        assert head.end_of(job_id).status == "SUCCEEDED"
        log = head.log(job_id, rank=1)
    assert printed_and_lost(log) == len("ready\n" + "".join(f"{n}\n" for n in range(1, 100_001)))
    assert log.endswith("100000\n") and bool(GAP.search(log)) != is_freed


@given(st.lists(st.tuples(st.integers(0, 100_000), st.integers(0, 150_000) | st.integers(0, 60)), max_size=8))
def test_fault_45_every_byte_is_in_the_log_or_in_a_mark(turns):
    from ansible_collections.skylaunch.cluster.plugins.module_utils.node.backlog import Backlog

    log, room = bytearray(), 0

    def write(data):
        nonlocal room
        if not room:
            raise OSError(errno.ENOSPC, "No space left on device")
        taken = min(room, len(data))
        log.extend(data[:taken])
        room -= taken
        return taken

    backlog = Backlog(write)
    for size, freed in [*turns, (0, 10**9)]:
        room = freed
        backlog.add(b"x" * size)
    assert printed_and_lost(log.decode()) == sum(size for size, _freed in turns)
    assert backlog.missing == sum(map(int, GAP.findall(log.decode())))
