import sys

import pytest
from ansible_collections.skylaunch.cluster.plugins.module_utils.node import pins, ray_patches, ray_starter
from ansible_collections.skylaunch.cluster.plugins.module_utils.node.layout import Layout

from tests.prepare import other_ray
from tests.support.paths import REPOSITORY


def test_the_patches_are_for_the_version_that_nodes_install():
    assert f"ray=={ray_patches.VERSION}" in pins.RUNTIME_PACKAGES


@pytest.mark.parametrize("file", ["pyproject.toml", "meta/requirements.txt"])
def test_the_oldest_ray_that_we_accept_is_the_one_that_is_tested(file):
    assert f"ray>={other_ray.VERSION}" in (REPOSITORY / file).read_text()


def test_a_ray_that_would_ask_for_no_token_is_refused(tmp_path, monkeypatch):
    (tmp_path / "ray").mkdir()
    (tmp_path / "ray/__init__.py").touch()
    (tmp_path / "ray/_version.py").write_text('version = "2.51.2"\n')
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "ray", raising=False)
    with pytest.raises(SystemExit, match="too old to ask for a token"):
        ray_starter.start(Layout(tmp_path / "node"))
