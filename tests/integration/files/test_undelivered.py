"""What is sent either arrives or fails the launch, and destroys nothing that a job wrote."""

import os

import pytest
from ansible_collections.skylaunch.cluster.plugins.module_utils.errors import SkyError
from ansible_collections.skylaunch.cluster.plugins.module_utils.remote import transfer
from ansible_collections.skylaunch.cluster.plugins.module_utils.remote.connect import Channel

from tests.fakes.s3 import KEYS
from tests.integration.files.servers import PrivateRepository, serving
from tests.support.needs import need_programs
from tests.support.trees import read_tree, write_tree


def kept_on(root):
    return sorted((name.partition("/")[2], text) for name, text in read_tree(root / "home/sky_replaced").items())


def warnings_of(cluster):
    return [line for line in cluster.said if "sky_replaced" in line]


def test_fault_39_a_file_that_one_worker_cannot_take_fails_launch_and_exec(hosts, tmp_path):
    write_tree(tmp_path, {"w/src/code.py": "old", "w/other": "1"})
    task = {"num_nodes": 2, "workdir": "w"}
    hosts.launch(task)
    os.chown(hosts.workdirs[1] / "src", 0, 0)
    write_tree(tmp_path, {"w/src/code.py": "newer"})
    for send in (lambda: hosts.exec(task=task), lambda: hosts.launch(task)):
        with pytest.raises(SkyError, match=r"(?s)^worker 1 .*can't copy files.*code\.py"):
            send()
    owner = hosts.workdirs[1].stat()
    os.chown(hosts.workdirs[1] / "src", owner.st_uid, owner.st_gid)
    assert hosts.launch(task)
    assert [read_tree(workdir)["src/code.py"] for workdir in hosts.workdirs] == ["newer"] * 2
    assert warnings_of(hosts) == []


@pytest.mark.parametrize("status", [1, 23])
def test_fault_39_the_status_of_the_far_end_counts_whatever_the_transport(tmp_path, status):
    need_programs("rsync")
    write_tree(tmp_path, {"here/x": "1", "there/y": "2"})
    channel = Channel("the pod", ["sh", "-c", f'"$@"; exit {status}', "sh"])
    with pytest.raises(SkyError, match=f"the pod: can't copy files to .*status {status}"):
        transfer.send_entries(channel, str(tmp_path / "here"), ["x"], str(tmp_path / "there"))


def test_sending_a_file_leaves_the_modes_of_the_folders_on_its_way(tmp_path):
    need_programs("rsync")
    write_tree(tmp_path, {"here/x": "1", "there/y": "2"})
    (tmp_path / "there").chmod(0o775)
    transfer.send_file(Channel("node", ["env"]), str(tmp_path / "here/x"), str(tmp_path / "there"), "x")
    assert (read_tree(tmp_path / "there"), (tmp_path / "there").stat().st_mode & 0o777) == ({"x": "1", "y": "2"}, 0o775)


def test_fault_39_a_single_file_that_has_gone_is_not_taken_for_sent(tmp_path):
    with pytest.raises(SkyError, match="gone was removed"):
        transfer.send_file(Channel("here", []), str(tmp_path / "gone"), str(tmp_path), "copy")


def test_fault_39_what_a_job_wrote_is_kept_when_a_sent_entry_takes_its_place(cluster, tmp_path):
    write_tree(tmp_path, {"w/table": "header", "w/code": "1", "w/__pycache__/a.pyc": "1", "one": "1", "d/x": "1"})
    task = {"num_nodes": 2, "workdir": "w"}
    cluster.launch(task)
    workdir = cluster.workdirs[1]
    written = {"table": "header, row", "model": "weights", "out": "a file", "latest": "best", "../a": "a", "../b": "b"}
    write_tree(workdir, {**written, "__pycache__/a.pyc": "22"})
    write_tree(tmp_path, {"w/code": "22", "w/model": "blank", "w/out/x": "1"})
    (tmp_path / "w/latest").symlink_to("model")
    task["file_mounts"] = {"~/a": "one", "~/b": "d"}

    assert cluster.launch(task, check_mode=True)
    assert kept_on(cluster.roots[1]) == []
    assert cluster.launch(task)
    assert read_tree(workdir) == read_tree(tmp_path / "w")
    expected = sorted((os.path.normpath(f"sky_workdir/{name}"), text) for name, text in written.items())
    assert (kept_on(cluster.roots[0]), kept_on(cluster.roots[1])) == ([], expected)
    assert not cluster.launch(task)
    [warning] = warnings_of(cluster)
    assert "replace 6 " in warning and "on node 1:" in warning

    write_tree(workdir, {"results/best": "weights"})
    write_tree(tmp_path, {"w/results": "a file"})
    with pytest.raises(SkyError, match="results is a folder that holds files"):
        cluster.exec(task=task)
    assert (workdir / "results/best").read_text() == "weights"


def test_fault_39_a_commit_and_a_url_keep_what_they_replace(local, tmp_path):
    origin = PrivateRepository(tmp_path / "origin")
    origin.commit({"table": "header", "code": "1", "swap/tracked": "1"})
    content = b"one"
    with serving(lambda request: (200, {}, content)) as url:
        task = {"workdir": {"url": str(origin.folder)}, "file_mounts": {"~/model": url}}
        local.launch(task)
        content = b"two"
        assert local.launch(task)
        assert warnings_of(local) == []
        written = {"table": "header, row", "new": "mine", "swap/result": "42", "../model": "tuned"}
        write_tree(local.workdirs[0], {**written, "beside": "stays"})
        origin.git("rm", "-rq", "swap")
        origin.commit({"code": "2", "new": "theirs", "swap": "a file"})
        assert local.launch(task)
    assert kept_on(local.roots[0]) == sorted((os.path.normpath(f"sky_workdir/{n}"), t) for n, t in written.items())
    assert [(local.workdirs[0] / name).read_text() for name in ("code", "new", "beside")] == ["2", "theirs", "stays"]
    assert len(warnings_of(local)) == 1


def test_fault_39_a_buckets_copy_keeps_what_a_job_wrote_and_no_old_object(local, s3):
    s3.put("data", {"table": "header", "set": "1", "same": "1"})
    local.environ.update({**KEYS, **s3.address})
    task = {"file_mounts": {"~/data": "s3://data", "~/single": "s3://data/table"}}
    local.launch(task)
    home = local.roots[0] / "home"
    write_tree(home, {"data/table": "header, row", "data/later": "mine", "single": "mine too"})
    s3.put("data", {"set": "22"})
    assert local.launch(task)
    assert kept_on(local.roots[0]) == [("data/table", "header, row"), ("single", "mine too")]
    s3.put("data", {"later": "theirs"})
    assert local.launch(task)
    assert read_tree(home / "data") == s3.objects("data")
    assert [name for name, _text in kept_on(local.roots[0])] == ["data/later", "data/table", "single"]
