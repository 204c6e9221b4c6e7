import json

import pytest
from ansible_collections.skylaunch.cluster.plugins.module_utils.cluster.identity import ClusterId
from ansible_collections.skylaunch.cluster.plugins.module_utils.cluster.provider import Context
from ansible_collections.skylaunch.cluster.plugins.module_utils.cluster.record import Record
from ansible_collections.skylaunch.cluster.plugins.module_utils.cluster.teardown import ensure_absent
from ansible_collections.skylaunch.cluster.plugins.module_utils.engine.cache import ClusterCache
from ansible_collections.skylaunch.cluster.plugins.module_utils.node.stages import write_private
from ansible_collections.skylaunch.cluster.plugins.module_utils.plan.offer import Place
from ansible_collections.skylaunch.cluster.plugins.module_utils.providers import registry

DAMAGE = [b"", b"\0" * 40, b"\xff\xfe", b'{"format": 1, "rec', b"[]", b'{"format": 1}']
ODD_PLACES = [7, ["aws"] * 4, ["aw\0", None, None], [None, None, None]]


@pytest.mark.parametrize(
    "content", DAMAGE + [json.dumps({"format": 1, "place": place, "settings": {}}).encode() for place in ODD_PLACES]
)
def test_fault_50_a_damaged_cache_is_rebuilt(tmp_path, content):
    cache = ClusterCache(tmp_path, "key")
    cache.folder.mkdir(parents=True)
    (cache.folder / "place.json").write_bytes(content)
    assert (cache.place, cache.settings) == (None, {})
    cache.remember(Place("aws", "us-east-1"), {"profile": "a"})
    assert (cache.place, cache.settings) == (Place("aws", "us-east-1"), {"profile": "a"})


@pytest.mark.parametrize("content", DAMAGE)
def test_fault_50_a_damaged_local_record_is_named_and_stops_neither_listing_nor_down(tmp_path, content):
    whole, hurt = (ClusterId("ada", name) for name in ("whole", "hurt"))
    for cluster in whole, hurt:
        path = tmp_path / "local" / cluster.key / "0.json"
        write_private(path, json.dumps({"format": 1, "record": Record(cluster).encode(), "state": "running"}))
        write_private(path.with_name("node-0") / "result", "kept")
    path.write_bytes(content)
    said = []
    provider = registry.load("local", Context(tmp_path, say=said.append))
    assert {machine.key for machine in provider.machines()} == {whole.key, hurt.key}
    assert said[0].startswith(f"{path} is damaged") and "run down" in said[0]
    assert ensure_absent(provider, hurt.key, None, False, False)
    assert [folder.name for folder in (tmp_path / "local").iterdir()] == [whole.key]
