import os
import shutil

import pytest
from ansible_collections.skylaunch.cluster.plugins.module_utils.errors import InputError, SkyError
from ansible_collections.skylaunch.cluster.plugins.module_utils.remote import transfer
from ansible_collections.skylaunch.cluster.plugins.module_utils.remote.connect import Channel

from tests.integration.files.servers import serving
from tests.support.needs import need_programs
from tests.support.trees import read_tree, write_tree

ODD_NAMES = dict.fromkeys(
    ["a b/c d", "#hash", ";semi", "-dash", "$(touch x)", "it's", "line\nbreak", "[*]", "\udcff"], "1"
)


def test_files_reach_every_node_and_changed_is_true(cluster, tmp_path):
    source = write_tree(
        tmp_path / "my work", {**ODD_NAMES, "run.sh": "1", "swap/x": "1", ".skyignore": "*.bin", "a.bin": ""}
    )
    write_tree(tmp_path, {"one file": "single", "data/d": "data"})
    (source / "run.sh").chmod(0o750)
    (source / "empty").mkdir()
    (source / "link").symlink_to("a b")
    (tmp_path / "via").symlink_to("data")
    mounts = {"~/it's [here] $x/": "one file", "~/re named*": "~/one file", "~/no slash": "via", "/opt/slash/": "data/"}
    task = {"num_nodes": 2, "workdir": "my work/", "file_mounts": mounts}
    for machine in cluster.machines:
        machine.path(f"/home/{machine.user}/.bashrc").write_text("echo Welcome; printf more\n")

    assert cluster.launch(task)
    sent = {name: text for name, text in read_tree(source).items() if name != "a.bin"}
    for root, workdir in zip(cluster.roots, cluster.workdirs, strict=True):
        assert read_tree(workdir) == sent
        assert (workdir / "empty").is_dir()
        assert (workdir / "run.sh").stat().st_mode & 0o777 == 0o750
        assert (root / "home/it's [here] $x/one file").read_text() == (root / "home/re named*").read_text() == "single"
        assert read_tree(root / "home/no slash") == read_tree(root / "mounts/opt/slash") == {"d": "data"}
    assert not os.path.exists("/opt/slash")
    write_tree(cluster.workdirs[1], {"result": "the job's"})
    assert not cluster.launch(task)

    before = (source / "run.sh").stat().st_mtime_ns
    (source / "run.sh").write_text("2")
    os.utime(source / "run.sh", ns=(before + 1, before + 1))
    shutil.rmtree(cluster.workdirs[1] / "swap")
    (cluster.workdirs[1] / "swap").symlink_to("a b")
    assert cluster.launch(task, check_mode=True)
    differing = [line.partition(": ~/sky_workdir/")[2] for line in cluster.last.differences]
    assert differing == ["run.sh", "run.sh", "swap", "swap/x"]
    assert (cluster.workdirs[0] / "run.sh").read_text() == "1"
    assert cluster.exec(task=task)
    assert read_tree(cluster.workdirs[1]) == {**sent, "run.sh": "2", "result": "the job's"}
    assert not cluster.launch(task, check_mode=True)


def test_a_long_list_is_sent_only_when_it_is_new(local, tmp_path):
    source = write_tree(tmp_path / "w", {os.urandom(40).hex(): "" for _number in range(600)})
    assert local.launch({"workdir": "w"})
    assert not local.launch({"workdir": "w"})
    next(local.workdirs[0].iterdir()).unlink()
    assert local.launch({"workdir": "w"})
    assert read_tree(local.workdirs[0]) == read_tree(source)


def test_an_inner_destination_wins_and_is_never_written_through_a_link(local, tmp_path):
    write_tree(
        tmp_path, {"w/config": "outer", "w/d/same": "outer", "w/d/own": "outer", "inner/same": "in", "real/x": "mine"}
    )
    (tmp_path / "w/data").symlink_to(tmp_path / "real")
    task = {"workdir": "w", "file_mounts": {"config": "inner/same", "d": "inner", "data/x": "inner/same"}}
    assert local.launch(task)
    assert read_tree(local.workdirs[0]) == {"config": "in", "d/same": "in", "d/own": "outer", "data/x": "in"}
    assert (tmp_path / "real/x").read_text() == "mine"
    assert not local.launch(task)
    assert not local.exec(task=task)


def test_setup_is_due_again_when_a_file_that_it_patched_is_put_back(local, tmp_path):
    write_tree(tmp_path, {"w/patched": "1", "w/edited": "1"})
    local.launch({"workdir": "w"})
    write_tree(local.roots[0], {"stages/setup": "done"})
    write_tree(tmp_path, {"w/edited": "22"})
    assert local.launch({"workdir": "w"})
    assert "setup" in local.nodes.facts[0]["stages"]
    write_tree(local.roots[0], {"home/sky_workdir/patched": "by setup", "stages/setup": "done"})
    assert local.launch({"workdir": "w"})
    assert "setup" not in local.nodes.facts[0]["stages"]


def test_a_created_machine_gets_absolute_paths_through_sudo(hosts, tmp_path):
    write_tree(tmp_path, {"d/x": "1"})
    hosts.launch({"num_nodes": 2})
    for root in hosts.roots:
        (root / "profile.json").write_text('{"own_machine": false}')
    task = {"num_nodes": 2, "file_mounts": {"/data/sets": "d", "/etc/tool.conf": "d/x", "/new/deep/x": "d/x"}}
    assert hosts.launch(task)
    for machine in hosts.machines:
        reads = machine.run(
            ["sh", "-c", "cat /data/sets/x /etc/tool.conf /new/deep/x; touch /data/sets/y"], user=machine.user
        )
        assert (reads.stdout, machine.path("/etc").stat().st_uid) == ("111", 0)
    assert not hosts.launch(task)


def test_a_dropped_connection_is_retried_and_a_failed_copy_is_not(tmp_path):
    need_programs("rsync")
    write_tree(tmp_path, {"source/x": "1", "target/y": "2"})
    drops_once = 'echo >> "$0"; [ "$(wc -l < "$0")" -gt 1 ] || exit 255; exec "$@"'
    channel = Channel("the node", ["sh", "-c", drops_once, str(tmp_path / "tries")])
    transfer.send_entries(channel, str(tmp_path / "source"), ["x"], str(tmp_path / "target"))
    assert read_tree(tmp_path / "target") == {"x": "1", "y": "2"}
    with pytest.raises(SkyError, match=r"the node: can't copy files to .*absent"):
        transfer.send_entries(channel, str(tmp_path / "source"), ["x"], str(tmp_path / "absent"))
    assert (tmp_path / "tries").read_text() == "\n" * 3


def test_a_url_is_fetched_again_only_when_it_has_changed(local):
    content, bodies = b"one", []

    def answer(request):
        if "cut" in request.path:
            return 200, {"Content-Length": 100}, b"half"
        if not request.path.startswith("/my%20model.bin"):
            return 404, {}, b""
        if request.headers["If-None-Match"] == content.decode():
            return 304, {}, b""
        bodies.append(content)
        return 200, {"ETag": content.decode()}, content

    with serving(answer) as url:
        task = {"file_mounts": {"models/": f"{url}/my model.bin?key=1"}}
        assert local.launch(task)
        assert not local.launch(task)
        content = b"two"
        assert local.launch(task)
        with pytest.raises(SkyError, match=r"file_mounts\.x: can't download .*/absent: HTTP Error 404") as failure:
            local.launch({"file_mounts": {"x": f"{url}/absent?sig=s3cret"}})
        assert "s3cret" not in str(failure.value)
        with pytest.raises(SkyError, match="closed before the end"):
            local.launch({"file_mounts": {"x": f"{url}/cut"}})
    assert (bodies, read_tree(local.workdirs[0])) == ([b"one", b"two"], {"models/my model.bin": "two"})


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("workdir: absent", "line 2: workdir: absent is not a folder"),
        ("file_mounts:\n  /x: absent", "line 3: file_mounts./x: there is no file or folder absent"),
        ("file_mounts:\n  ~/../x: .", "line 3: .* leads out of the home folder"),
        ("file_mounts:\n  /: .", "line 3: .* would hide"),
        ("file_mounts:\n  /x: https:///y", "line 3: .* names no host"),
        ("file_mounts:\n  /x: {name: abc}\n  /x/y: .", "line 4: .* lies in the bucket that is mounted at /x"),
        ("file_mounts:\n  /x: hf://datasets/a", "line 3: .* no bucket that Skylaunch can reach"),
        ("file_mounts:\n  /x: {name: abc, store: hf}", "line 3: .* the store hf is not supported"),
        ("file_mounts:\n  /x: r2://abc", "line 3: .* Set R2_ENDPOINT_URL"),
        ("file_mounts:\n  /x: {name: abc, store: azure}", "line 3: .* Set AZURE_STORAGE_ACCOUNT"),
        ("file_mounts:\n  /x: {name: 'a b'}", "line 3: .* not a bucket's name"),
        ("file_mounts:\n  /x: {source: .}", "line 3: .* need the `name` of a bucket"),
        ("file_mounts:\n  /x: {name: abc, source: absent}", "line 3: .* no file or folder absent"),
        ("file_mounts:\n  /x: {source: 's3://abc', store: gcs}", "line 3: .* Remove `store`"),
        ("file_mounts:\n  /x: {source: 's3://abc', persistent: false}", "line 3: .* Remove `persistent`"),
        ("resources:\n  image_id: docker:-x", "line 3: resources.image_id: '-x' is not the name of an image"),
        ("resources: {image_id: 'docker:x'}\nenvs: {SKYPILOT_DOCKER_USERNAME: me}", "needs both"),
        ("volumes:\n  /x: disk", "line 2: volumes"),
    ],
)
def test_a_bad_task_is_refused_by_file_and_line_before_any_machine(local, tmp_path, text, complaint):
    (tmp_path / "task.yaml").write_text(f"run: 'true'\n{text}\n")
    with pytest.raises(InputError, match=f"task.yaml.*{complaint}"):
        local.plan("task.yaml")
