"""The idle rule asks `holds.is_held`, so these tests ask it too, in the middle of a transfer."""

import json
import subprocess
import time

import pytest
from ansible_collections.skylaunch.cluster.plugins.module_utils.node import holds
from ansible_collections.skylaunch.cluster.plugins.module_utils.node.layout import Layout
from ansible_collections.skylaunch.cluster.plugins.module_utils.remote import transfer
from ansible_collections.skylaunch.cluster.plugins.module_utils.remote.inbox import Inbox

from tests.support.needs import need_root
from tests.support.trees import write_tree
from tests.support.watching import eventually


def held_for(layout):
    """Seconds from now."""
    ends = [0]
    for path in layout.skylet.glob("holds/hold-*"):
        text = path.read_text()
        ends.append(json.loads(text)["until"] if text else path.stat().st_mtime)
    return max(ends) - time.time()


@pytest.fixture
def head(local, tmp_path):
    write_tree(tmp_path, {"w/code": "1"})
    local.launch({"num_nodes": 2})
    return Layout(local.roots[0])


@pytest.mark.parametrize("verb", ["download", "exec"])
def test_fault_47_the_idle_rule_waits_for_a_transfer_and_no_longer(local, head, monkeypatch, verb):
    owner, name = (Inbox, "fetch") if verb == "download" else (transfer, "send_entries")
    move, seen = getattr(owner, name), []

    def slowly(*arguments):
        if "rank-1" in str(getattr(arguments[0], "folder", "")) or "node-1" in str(arguments[-1]):
            eventually(lambda: holds.is_held(head), "the hold", 30)
            time.sleep(0.5)  # the head has had its share by now
            seen.append((holds.begin_ending(head), held_for(head) > 60))
        return move(*arguments)

    monkeypatch.setattr(owner, name, slowly)
    if verb == "download":
        write_tree(local.workdirs[1], {"model": "weights"})
        local.download(paths="model")
    else:
        local.exec(workdir="w", run="true")
    assert seen == [(None, True)]
    eventually(lambda: held_for(head) <= 10, "the hold to be cut short", 60)


def test_fault_47_a_long_transfer_renews_its_hold_and_the_launchs(local, head, monkeypatch):
    from ansible_collections.skylaunch.cluster.plugins.module_utils.engine import nodes, staying_awake

    monkeypatch.setattr(staying_awake, "RENEWAL_SECONDS", 0.05)
    with (
        nodes.open_nodes(local.last.env, local.nodes) as both,
        staying_awake.staying_awake(both, "launch") as hold,
    ):
        path = head.skylet / f"holds/hold-{hold['hold']}"
        first = eventually(lambda: path.exists() and path.read_text(), "the hold")
        eventually(lambda: path.read_text() != first, "a renewal")
        assert held_for(head) > 3000


def test_fault_47_a_full_disk_takes_a_hold(tmp_path):
    need_root()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=4k", "tmpfs", tmp_path], check=True)
    try:
        (tmp_path / "filler").write_bytes(b"0" * 4096)
        layout = Layout(tmp_path / "node")
        holds.place(layout, "download", 600)
        assert holds.begin_ending(layout) is None
        holds.cut_short(layout, "download", -1)
        assert not holds.is_held(layout)
    finally:
        subprocess.run(["umount", tmp_path], check=True)
