"""The buckets that `storage` lists and deletes, and mounts that can't be written to."""

import shutil

import pytest
from ansible_collections.skylaunch.cluster.plugins.module_utils.engine import storage
from ansible_collections.skylaunch.cluster.plugins.module_utils.errors import InputError, SkyError
from ansible_collections.skylaunch.cluster.plugins.module_utils.node.rclone import MARK_FILE
from ansible_collections.skylaunch.cluster.plugins.module_utils.providers.aws.provider import Aws

from tests.fakes.s3 import KEYS
from tests.integration.files.test_buckets import task_with
from tests.support.engine import Caller
from tests.support.trees import read_tree, write_tree


@pytest.mark.parametrize(("mode", "section"), [("MOUNT", "mount"), ("MOUNT_CACHED", "mount_cached")])
def test_a_read_only_mount_takes_no_write_even_where_a_writable_one_was(local, s3, fuse, mode, section):
    s3.put("data", {"a": "1"})
    writable = {"source": "s3://data", "mode": mode}
    assert local.launch(task_with(s3, {"~/data": writable}))
    task = task_with(s3, {"~/data": {**writable, "config": {section: {"read_only": True}}}})
    assert local.launch(task) and not local.launch(task)
    mount = local.roots[0] / "home/data"
    for write in ((mount / "a").unlink, (mount / "b").touch, lambda: (mount / "a").write_text("2")):
        with pytest.raises(OSError, match="Read-only file system"):
            write()
    assert read_tree(mount) == s3.objects("data") == {"a": "1"}


def test_only_a_bucket_that_we_made_is_listed_and_it_is_deleted_once_no_cluster_has_it(local, s3, monkeypatch):
    monkeypatch.setattr(Aws, "machines", lambda *_arguments: [])  # the key enables AWS, and this server is only S3
    write_tree(local.folder, {"data/a": "x" * 2048})
    s3.put("theirs", {"x": "1"})
    local.environ.update(KEYS, **s3.address)

    def call(operation, *values, check_mode=False, **variables):
        return Caller(variables, local.environ, check_mode, heard=local.said)(operation, *values)

    mounts = {name: {"name": name, "source": "data", "mode": "COPY"} for name in ("kept", "theirs")}
    local.launch(task_with(s3, {**mounts, "p": {"name": "passing", "mode": "COPY", "persistent": False}}, {}))
    s3.put("copied", s3.objects("kept"))
    shutil.rmtree(local.folder / "home/buckets")  # as on a colleague's machine
    kept, passing = call(storage.show, ["bucket"])
    assert (kept["name"], kept["size_gib"] * 2**30, kept["used_by"]) == ("s3://kept", 2048, ["files"])
    assert (passing["name"], passing["size_gib"], passing["used_by"]) == ("s3://passing", 0, ["files"])
    assert kept["owner"] == passing["owner"] and abs(kept["created_at"] - passing["created_at"]) < 600
    assert "2 KiB" in local.said[-1] and MARK_FILE not in read_tree(local.workdirs[0] / "kept")
    for name, more, why in [
        ("s3://kept", {}, "is in use by the cluster 'files'"),
        ("s3://passing", {}, "is in use by the cluster 'files'"),
        ("s3://kept", {"owner": "bob"}, "belongs to"),
        ("s3://kept/a", {}, "is a folder"),
        ("s3://theirs", {}, "does not bear Skylaunch's mark"),
        ("s3://copied", {}, "does not bear Skylaunch's mark"),
    ]:
        with pytest.raises(InputError, match=why):
            call(storage.delete, storage=name, **more)
    local.down()
    mark = s3.objects("kept")[MARK_FILE]
    s3.put("kept", {MARK_FILE: mark.replace('"local"', '"gcp"')})
    with pytest.raises(SkyError, match="a cluster on gcp may still use it"):
        call(storage.delete, storage="s3://kept")
    s3.put("kept", {MARK_FILE: mark.replace('"format": 1', '"format": 2')})
    with pytest.raises(SkyError, match="was marked by a newer Skylaunch"):
        call(storage.delete, storage="s3://kept")
    s3.put("kept", {MARK_FILE: mark})
    assert call(storage.delete, storage="s3://kept", check_mode=True) and "kept" in s3.buckets()
    assert call(storage.delete, storage="s3://kept") and not call(storage.delete, storage="s3://kept")
    assert call(storage.delete, storage="s3://passing")  # which this home forgot, so that down left it
    assert s3.buckets() == {"theirs", "copied"}


def test_a_bucket_in_a_store_that_only_the_task_named_is_remembered_and_so_is_its_next_user(local, s3):
    local.launch(task_with(s3, {"d": {"name": "kept", "mode": "COPY"}}))
    local.down()
    local.environ.update(KEYS, AWS_EC2_METADATA_DISABLED="true")
    other = {"cluster": "reader"}
    local.launch(task_with(s3, {"d": "s3://kept"}), **other)
    try:
        [row] = local.caller(infra=None, providers=["inventory"])(storage.show, ["bucket"])
        assert (row["name"], row["used_by"]) == ("s3://kept", ["reader"])
    finally:
        local.down(**other)
