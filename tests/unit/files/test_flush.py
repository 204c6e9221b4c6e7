from types import SimpleNamespace

import pytest
from ansible_collections.skylaunch.cluster.plugins.module_utils.errors import SkyError
from ansible_collections.skylaunch.cluster.plugins.module_utils.node import bucket_flush

from tests.support.trees import write_tree


def test_a_bucket_that_refuses_does_not_hide_the_next(tmp_path, monkeypatch):
    mounts = []
    for name in ("first", "second"):
        folder = write_tree(tmp_path / name, {"vfsMeta/model": '{"Dirty": true}', "log": "ERROR : failed to upload"})
        mounts.append(SimpleNamespace(is_served=True, cache=folder, log=folder / "log", record={"url": f"s3://{name}"}))
    monkeypatch.setattr(bucket_flush, "known", lambda layout: mounts)
    with pytest.raises(SkyError, match=r"(?s)did not reach s3://first.*did not reach s3://second"):
        bucket_flush.flush(None, print, patience=0)
