"""On the user's own machine, the folder around an absolute mount is the real one."""

import hashlib
import os
import stat
import sys

import pytest
from ansible_collections.skylaunch.cluster.plugins.module_utils.node import runtime, teardown, views

from tests.integration.node.helpers import Remote, eventually, run_job, start_job

BESIDE = (
    "mkdir -p {0}/results && echo weights > {0}/results/model.pt && echo new > {0}/best.tmp && mv {0}/best.tmp {0}/best"
)


@pytest.fixture
def scratch(tmp_path):
    (folder := tmp_path / "scratch").mkdir()
    (folder / "best").write_text("old\n")
    return folder


def content(folder):
    return {str(path.relative_to(folder)): path.is_file() and path.read_text() for path in folder.rglob("*")}


def test_fault_46_what_is_written_beside_a_mount_is_real_and_survives(node, scratch):
    (scratch / "empty").mkdir()
    (scratch / "blank").touch()
    (scratch / "doomed").touch()
    for destination in "inputs/a", "deep/er/inputs/a", "unused/inputs/a", "empty/a":
        views.place(node, str(scratch / os.path.dirname(destination))).mkdir()
        views.place(node, str(scratch / destination)).write_text("sent\n")
    for name in "settings", "blank":
        views.place(node, str(scratch / name)).write_text("sent\n")
    script = f"cd {scratch}; cat inputs/a deep/er/inputs/a empty/a settings blank && {BESIDE.format(scratch)}"
    assert run_job(node, f"{script} && rm doomed && cd -P deep/er/inputs && echo up > ../up") == "sent\n" * 5
    assert "sent\n" not in content(scratch).values()

    teardown.erase(node.root)
    results = {"results": False, "results/model.pt": "weights\n", "best": "new\n"}
    made_on_the_way = {"deep": False, "deep/er": False, "deep/er/up": "up\n"}
    assert content(scratch) == {**results, **made_on_the_way, "empty": False, "blank": ""}
    assert (scratch / "deep").stat().st_mode == (scratch / "empty").stat().st_mode


def test_fault_46_a_mount_point_that_the_user_has_filled_is_theirs(node, scratch):
    views.place(node, f"{scratch}/inputs").mkdir()
    views.place(node, f"{scratch}/settings").write_text("sent\n")
    run_job(node, "true")
    (scratch / "inputs/mine").write_text("mine\n")
    (scratch / "settings").write_text("mine\n")
    teardown.erase(node.root)
    assert content(scratch) == {"best": "old\n", "inputs": False, "inputs/mine": "mine\n", "settings": "mine\n"}


def test_fault_46_down_does_not_pull_a_mount_from_under_another_clusters_job(node, new_layout, scratch):
    other = new_layout("other")
    runtime.ensure(other, runtime.RuntimeRequest(borrowed_python=sys.executable))
    for layout in node, other:
        views.place(layout, f"{scratch}/deep/name").write_text(layout.root.name)
    assert run_job(node, f"cat {scratch}/deep/name") == "a node"
    job = start_job(other, f"cd {scratch}; touch go; while [ -e go ]; do sleep 0.05; done; cat deep/name")
    eventually((scratch / "go").exists, "the other job")
    teardown.erase(node.root)
    (scratch / "go").unlink()
    assert job.communicate(timeout=60)[0] == "other"
    teardown.erase(other.root)
    assert content(scratch) == {"best": "old\n"}


def test_fault_46_a_folder_sent_onto_a_file_fails_the_job_and_spares_the_file(node, scratch):
    views.place(node, f"{scratch}/best").mkdir()
    assert f"{scratch}/best is a file on this machine" in run_job(node, BESIDE.format(scratch), 1)
    assert content(scratch) == {"best": "old\n"}


def test_fault_46_what_an_earlier_version_kept_in_a_stand_in_is_moved_out(node, scratch):
    views.place(node, f"{scratch}/inputs").mkdir()
    stand_in = node.root / "stand-ins" / hashlib.sha256(bytes(scratch)).hexdigest()[:16]
    (stand_in / "results").mkdir(parents=True)
    (stand_in / "results/model.pt").write_text("weights\n")
    (stand_in / "inputs").mkdir(mode=0o1500)
    (stand_in / "best").write_text("the job's\n")
    teardown.erase(node.root)
    rescued = {"results": False, "results/model.pt": "weights\n", "best.from-skylaunch": "the job's\n"}
    assert content(scratch) == {"best": "old\n", **rescued}


@pytest.mark.parametrize("sudo", [True, False])
def test_fault_46_an_ordinary_account_never_writes_to_a_folder_that_is_not_real(bed, sudo):
    machine = bed.boot(sudo=sudo)
    machine.run(["sh", "-c", "mkdir /scratch && echo old > /scratch/best && chown -R ubuntu /scratch"])
    remote = Remote(machine)
    for destination in "/scratch/inputs", "/data/inputs", "/at-the-top":
        remote("place", destination=destination, text="sent\n")
    assert remote.job(f"cat /scratch/inputs /data/inputs /at-the-top && {BESIDE.format('/scratch')}") == "sent\n" * 3
    assert "Read-only" in remote("job", script="mkdir /results", env={})[1]
    status, said = remote("job", script=BESIDE.format("/data"), env={})
    assert (status, "Read-only" in said) == ((0, False) if sudo else (1, True))

    remote("erase")
    results = {"results": False, "results/model.pt": "weights\n", "best": "new\n"}
    assert content(machine.path("/scratch")) == results
    assert not machine.path("/at-the-top").exists()
    if sudo:
        assert content(machine.path("/data")) == results
        assert not machine.path("/data").stat().st_mode & stat.S_ISVTX
    else:
        assert not machine.path("/data").exists()
