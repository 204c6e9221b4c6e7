import pytest
from ansible_collections.skylaunch.cluster.plugins.module_utils.errors import SkyError
from ansible_collections.skylaunch.cluster.plugins.module_utils.node import buckets, teardown, volumes
from ansible_collections.skylaunch.cluster.plugins.module_utils.node.keepsakes import Keepsakes
from ansible_collections.skylaunch.cluster.plugins.module_utils.node.layout import Layout
from ansible_collections.skylaunch.cluster.plugins.module_utils.node.stores import Access, Location

from tests.fakes.s3 import KEYS
from tests.integration.files.conftest import fuse, s3  # noqa: F401


def test_after_a_reboot_a_bucket_is_mounted_again_or_else_no_job_starts(tmp_path, s3, fuse):  # noqa: F811
    layout, said = Layout(tmp_path / "node"), []
    s3.public.add("open")
    try:
        for name, keys in (("open", {}), ("locked", KEYS)):
            s3.put(name, {"x": name})
            access = Access(Location("s3", name), keys, s3.address)
            bucket = buckets.Bucket(f"~/{name}", name, "MOUNT", access)
            buckets.ensure(layout, bucket, said.append, False, Keepsakes(layout))
        volumes.require_mounted(layout)
        teardown.halt(layout.root)

        buckets.mount_again(layout, said.append)
        assert (layout.private_home / "open/x").read_text() == "open"
        with pytest.raises(SkyError, match="s3://locked is no longer mounted"):
            volumes.require_mounted(layout)
    finally:
        teardown.halt(layout.root)
