import os
import shutil
from dataclasses import replace

import pytest
from ansible_collections.skylaunch.cluster.plugins.module_utils.engine import ending, files
from ansible_collections.skylaunch.cluster.plugins.module_utils.errors import InputError, SkyError
from ansible_collections.skylaunch.cluster.plugins.module_utils.node.bucket_flush import flush
from ansible_collections.skylaunch.cluster.plugins.module_utils.node.layout import Layout
from ansible_collections.skylaunch.cluster.plugins.module_utils.node.rclone import Rclone
from ansible_collections.skylaunch.cluster.plugins.module_utils.node.stores import Access, Location
from ansible_collections.skylaunch.cluster.plugins.module_utils.plan.offer import Place

from tests.fakes.s3 import KEYS
from tests.integration.files.servers import serving
from tests.support.needs import need_programs
from tests.support.trees import files_holding, read_tree, write_tree


def task_with(s3, mounts, secrets=KEYS):
    return {"envs": s3.address, "secrets": secrets, "file_mounts": mounts}


def test_copies_of_a_bucket_a_folder_and_an_object(local, s3):
    s3.put("data", {"set/a": "a", "set/set": "b", "same/same": "c", "one file": "d"})
    mounts = {"all": "s3://data", "set": "s3://data/set/", "same": "s3://data/same", "named": "s3://data/one file"}
    task = task_with(s3, {**mounts, "into/": "s3://data/one file"})
    assert local.launch(task)
    whole = {f"all/{key}": text for key, text in s3.objects("data").items()}
    parts = {"set/a": "a", "set/set": "b", "same/same": "c", "named": "d", "into/one file": "d"}
    assert read_tree(local.workdirs[0]) == whole | parts
    task = task_with(s3, {"set": "s3://data/set", "named": "s3://data/one file"})
    assert not local.launch(task)
    s3.put("data", {"set/new": "e"})
    assert local.launch(task, check_mode=True)
    assert not (local.workdirs[0] / "set/new").exists()


def test_access_is_checked_before_any_machine(local, s3):
    s3.put("private", {"x": "1"})
    wrong = {**KEYS, "AWS_ACCESS_KEY_ID": "AKIASOMEBODYELSE0000"}
    for source, secrets, complaint in [
        ("s3://absent", KEYS, "there is no bucket s3://absent"),
        ("s3://private/typo", KEYS, "there is nothing at s3://private/typo"),
        ("s3://private", wrong, "AccessDenied.*AWS_SECRET_ACCESS_KEY under `secrets`"),
    ]:
        with pytest.raises(InputError, match=f"file_mounts./x: .*{complaint}"):
            local.plan(task_with(s3, {"/x": source}, secrets))
    with pytest.raises(InputError, match="sky_log_bucket: there is no bucket s3://absent"):
        local.plan(task_with(s3, {}), log_bucket="s3://absent")


def test_a_public_bucket_needs_no_key_and_a_private_one_rules_out_other_clouds(local, s3):
    s3.put("public", {"x": "1"})
    s3.put("private", {"x": "2"})
    s3.public.add("public")
    assert local.launch(task_with(s3, {"d": "s3://public"}, {}))
    assert read_tree(local.workdirs[0]) == {"d/x": "1"}
    local.environ.update(KEYS, **s3.address)

    def providers_for(source, *names, secrets=None):
        plan = local.plan(task_with(s3, {"d": source}, secrets or {}))
        choice = plan.choices[0]
        choices = [replace(choice, offer=replace(choice.offer, place=Place(name))) for name in names]
        return [
            choice.offer.place.provider for choice in files.with_access(local.last.env, plan.cluster.sources, choices)
        ]

    assert providers_for("s3://public", "gcp", "aws") == ["gcp", "aws"]
    assert providers_for("s3://private", "gcp", "aws") == ["aws"]
    assert providers_for("s3://private", "gcp", secrets=KEYS) == ["gcp"]
    with pytest.raises(InputError, match=r"have no access to s3://private\. List AWS_ACCESS_KEY_ID"):
        providers_for("s3://private", "gcp")


@pytest.mark.parametrize("mode", ["MOUNT", "MOUNT_CACHED"])
def test_writes_are_in_the_bucket_once_flushed_and_a_launch_mounts_again_after_a_stop(local, s3, fuse, mode):
    s3.put("checkpoints", {"run/old": "0"})
    task = task_with(s3, {"~/out": {"source": "s3://checkpoints/run", "mode": mode}})
    assert local.launch(task)
    assert not local.launch(task)
    layout, mount, said = Layout(local.roots[0]), local.roots[0] / "home/out", []
    s3.upload_seconds = 0.5
    with (mount / "old").open("a") as appended:
        appended.write("1")
    write_tree(mount, {"empty": "", "step/.partial": "2"})  # renamed before its upload can begin
    (mount / "step/.partial").rename(mount / "step/model")
    with (mount / "another job's").open("w", buffering=1) as still_open:
        still_open.write("3\n")
        flush(layout, said.append)
        assert s3.objects("checkpoints") == {"run/old": "01", "run/step/model": "2", "run/empty": ""}
    flush(layout, said.append)

    s3.refuses_uploads, s3.upload_seconds = True, 0
    write_tree(mount, {"late": "4"})
    with pytest.raises(SkyError, match=r"1 file\(s\) did not reach s3://checkpoints/run: .*AccessDenied"):
        flush(layout, said.append, patience=0)
    local.caller()(ending.stop)
    s3.refuses_uploads = False
    with pytest.raises(SkyError, match="is not mounted any more"):
        flush(layout, said.append)
    assert local.launch(task)
    flush(layout, said.append)
    assert (read_tree(mount)["step/model"], s3.objects("checkpoints")["run/late"], said) == ("2", "4", [])
    assert files_holding(KEYS["AWS_SECRET_ACCESS_KEY"], local.folder) == []

    kept = s3.objects("checkpoints")
    write_tree(local.folder, {"plain/x": "5"})
    assert local.launch({"file_mounts": {"~/out": "plain"}})
    assert read_tree(mount) == {"x": "5"}
    local.launch(task)
    local.down()
    assert s3.objects("checkpoints") == kept


def test_a_named_bucket_is_created_and_filled_and_only_a_temporary_one_of_ours_is_deleted(local, s3, tmp_path):
    write_tree(tmp_path, {"data/a": "a", "data/.gitignore": "*.tmp\n.*", "data/b.tmp": "", "single": "s"})
    s3.put("theirs", {"x": "1"})
    local.environ.update(KEYS, **s3.address)
    mounts = {
        "kept": {"name": "kept", "source": ["data", "single"], "mode": "COPY"},
        "passing": {"name": "passing", "source": "data", "mode": "COPY", "persistent": False},
        "theirs": {"name": "theirs", "mode": "COPY", "persistent": False},
    }
    task = task_with(s3, mounts, {})
    local.plan(task, check_mode=True)
    assert files.bucket_urls(local.last.request) == ("s3://kept", "s3://passing", "s3://theirs")
    assert s3.buckets() == {"theirs"}
    assert local.launch(task)
    assert read_tree(local.workdirs[0]) == {"kept/data/a": "a", "kept/single": "s", "passing/a": "a", "theirs/x": "1"}
    assert any("did not create s3://theirs" in line for line in local.said)
    assert not local.launch(task)
    s3.put("passing", {"written": "by a job"})

    local.environ["AWS_ACCESS_KEY_ID"] = "AKIASOMEBODYELSE0000"
    local.down()
    assert "was to end with the cluster is left" in local.said[-1]
    local.environ.update(KEYS)
    assert local.down()
    assert s3.buckets() == {"kept", "theirs"}
    assert not local.down()


@pytest.mark.parametrize("given_the_task", [False, True])
def test_a_controller_that_remembers_nothing_deletes_a_temporary_bucket(local, s3, given_the_task):
    task = task_with(s3, {"d": {"name": "passing", "mode": "COPY", "persistent": False}})
    local.launch(task)
    assert s3.buckets() == {"passing"}
    shutil.rmtree(local.folder / "home/buckets")
    shutil.rmtree(local.last.env.cache.folder)
    if given_the_task:
        os.unlink(local.roots[0] / "temporary-buckets.json")
        local.down(task=task)
    else:
        local.environ.update(KEYS, **s3.address)
        local.down()
    assert s3.buckets() == set()


def test_without_rclone_a_local_cluster_says_so(local, monkeypatch, tmp_path):
    (tmp_path / "bin").mkdir()
    for name in ("sh", "mkdir", "mktemp", "cat", "mv", "rm"):
        (tmp_path / "bin" / name).symlink_to(shutil.which(name))
    with monkeypatch.context() as patch:
        patch.setenv("PATH", str(tmp_path / "bin"))
        patch.setitem(local.environ, "PATH", str(tmp_path / "bin"))
        with pytest.raises(InputError, match="needs rclone on this machine"):
            local.plan({"file_mounts": {"d": {"name": "abc", "source": "bin"}}})
        with pytest.raises(SkyError, match="needs rclone on this machine"):
            local.launch({"file_mounts": {"d": "s3://abc"}})


def test_a_gcs_location_is_configured_so_that_rclone_asks_for_it():
    need_programs("rclone")
    asked = []

    def answer(request):
        asked.append(request.path.partition("?")[0])
        return 404, {"Content-Type": "application/json"}, b'{"error": {"code": 404, "message": "Not Found"}}'

    with serving(answer) as url, pytest.raises(SkyError, match="there is no bucket gs://absent"):
        access = Access(Location.parse("gs://absent"), {"GCS_ENDPOINT_URL": f"{url}/storage/v1/"})
        Rclone(access, os.environ, anonymous=True).knock()
    assert "/storage/v1/b/absent/o" in asked
