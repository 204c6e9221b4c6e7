import pytest
from ansible_collections.skylaunch.cluster.plugins.module_utils.errors import InputError, SkyError
from ansible_collections.skylaunch.cluster.plugins.module_utils.remote.inbox import Inbox

from tests.support.trees import read_tree, write_tree


def test_paths_come_from_every_node_into_a_folder_for_each_rank(local, tmp_path):
    write_tree(tmp_path, {"seed/s": "s"})
    local.launch({"num_nodes": 2, "file_mounts": {"/opt/results": "seed"}})
    large = "x" * 3_000_000
    write_tree(local.workdirs[0], {"out/a b": "0", "out/large": large, "out/empty": "", "m.csv": "m", "../note": "n"})
    write_tree(local.workdirs[1], {"out/a b": "1", "other": "no"})
    (local.workdirs[1] / "out/best").symlink_to("a b")
    (local.workdirs[1] / "out/up").symlink_to("..")
    paths, folder = ["out/", "*.csv", "~/note", "/opt/results"], tmp_path / "sky_downloads/files"

    assert local.download(check_mode=True, paths=paths)[1]
    assert not folder.exists()
    tops = ["0/out", "0/m.csv", "0/note", "0/opt/results", "1/out", "1/opt/results"]
    assert local.download(paths=paths) == ([f"{folder}/rank-{top}" for top in tops], True)
    own = {"out/a b": "0", "out/large": large, "out/empty": "", "m.csv": "m", "note": "n"}
    assert read_tree(folder / "rank-0") == {**own, "opt/results/s": "s"}
    assert read_tree(folder / "rank-1") == {"out/a b": "1", "out/best": "1", "opt/results/s": "s"}
    assert any("such as out/up" in line for line in local.said)
    assert not local.download(paths=paths)[1]
    with pytest.raises(InputError, match="sky_paths: no node has typo"):
        local.download(paths="typo,other", dest="elsewhere")
    assert read_tree(tmp_path / "elsewhere") == {"rank-1/other": "no"}


@pytest.mark.parametrize("name", ["../x", "a/../../x", "{outside}/x", "link/x", "link", "a\0b"])
def test_a_name_that_leads_out_of_the_folder_is_refused(tmp_path, name):
    (tmp_path / "rank-0").mkdir()
    (tmp_path / "rank-0/link").symlink_to(tmp_path)
    with pytest.raises(SkyError, match="leads out of"):
        Inbox(tmp_path / "rank-0").fetch(None, [[name.format(outside=tmp_path), "/source", 0o644, 1, 0]])


def test_a_file_that_changes_on_the_way_arrives_whole_or_not_at_all(local, tmp_path, monkeypatch):
    local.launch({"run": "true"})
    write_tree(local.workdirs[0], {"replaced": "small", "removed": "1", "../removed": "2"})
    with pytest.raises(SkyError, match=r"would both become .*rank-0/removed"):
        local.download(paths="removed,~/removed")
    fetch = Inbox.fetch

    def too_late(*arguments):
        write_tree(local.workdirs[0], {"replaced": "much larger"})
        (local.workdirs[0] / "removed").unlink()
        return fetch(*arguments)

    monkeypatch.setattr(Inbox, "fetch", too_late)
    assert local.download(paths="re*", dest="got")[0] == [f"{tmp_path}/got/rank-0/replaced"]
    assert read_tree(tmp_path / "got") == {"rank-0/replaced": "much larger"}
    assert any("rank-0/removed. They did not arrive" in line for line in local.said)


def test_a_path_that_cannot_be_read_is_an_error(local):
    local.launch({"run": "true"})
    (write_tree(local.workdirs[0], {"other": ""}) / "latest").symlink_to("absent")
    with pytest.raises(SkyError, match=r"lat\* can't be read on any node"):
        local.download(paths="lat*")
