"""What a node reads of its boot, with the watchdog's folder in a place of the test's."""

import os

import pytest
from ansible_collections.skylaunch.cluster.plugins.module_utils.agent import nodes
from ansible_collections.skylaunch.cluster.plugins.module_utils.errors import SkyError
from ansible_collections.skylaunch.cluster.plugins.module_utils.node import boot, holds, processes, stages, volumes
from ansible_collections.skylaunch.cluster.plugins.module_utils.node.layout import Layout
from ansible_collections.skylaunch.cluster.plugins.module_utils.node.profile import Profile

SKY_DOWN = {"idle_minutes": 0, "down": True, "wait_for": "jobs"}
AN_HOUR = {"idle_minutes": 60, "down": False, "wait_for": "jobs_and_ssh"}


@pytest.fixture
def layout(tmp_path, monkeypatch):
    for name in ("BOOTED_LINK", "HEARTBEAT_FILE", "VOLUMES_FILE", "_WATCHDOG_STARTED"):
        monkeypatch.setattr(boot, name, tmp_path / name)
    return Layout(tmp_path / "node")


@pytest.mark.parametrize(
    ("target", "finished"),
    [("running", False), ("1:5:an-earlier-boot", False), (processes.identity(1), True), (boot.EVERY_BOOT, True)],
    ids=["running", "an earlier boot", "this boot", "a script that runs once"],
)
def test_only_this_boots_script_counts(layout, target, finished):
    boot.HEARTBEAT_FILE.touch()
    boot._WATCHDOG_STARTED.touch()
    boot.BOOTED_LINK.symlink_to(target)
    assert boot.script_has_finished() == finished


def test_the_script_of_the_first_release_is_known_by_its_watchdog(layout):
    boot.HEARTBEAT_FILE.touch()
    assert not boot.script_has_finished()
    boot._WATCHDOG_STARTED.touch()
    assert boot.script_has_finished()


def test_the_wait_for_a_script_that_never_comes_ends_with_the_boot(layout, monkeypatch):
    monkeypatch.setattr(boot, "age", lambda: boot.BOOT_SECONDS - 0.1)
    assert boot.await_script(print) is False


def test_a_skylet_of_the_first_release_is_told_of_the_watchdog_that_it_missed(layout, monkeypatch):
    stages.write_record(nodes.skylet_service.settings_file(layout), {"has_watchdog": False, "cluster_name": "old"})
    started = []
    monkeypatch.setattr(nodes.skylet_service, "ensure", lambda layout, settings: started.append(settings))
    assert not nodes.facts(layout, None, own_machine=False)["has_watchdog"] and not started
    boot.HEARTBEAT_FILE.touch()
    os.utime(boot.HEARTBEAT_FILE, (0, 0))
    assert nodes.facts(layout, None, own_machine=False)["has_watchdog"] and boot.HEARTBEAT_FILE.stat().st_mtime
    assert [(settings["cluster_name"], settings["has_watchdog"]) for settings in started] == [("old", True)]


def test_a_step_needs_the_tasks_volumes_the_providers_and_the_buckets(layout, tmp_path):
    Profile(own_machine=False).save(layout)
    volumes.remember(layout, ["/proc"])
    volumes.require_mounted(layout)

    volumes.remember(layout, ["/proc", str(tmp_path)])
    boot.VOLUMES_FILE.write_text("/shared files\n")
    with pytest.raises(SkyError, match=f"no volume is mounted at {tmp_path}, /shared files, so"):
        volumes.require_mounted(layout)

    volumes.remember(layout, [])
    boot.VOLUMES_FILE.unlink()
    record = {"path": str(tmp_path), "url": "s3://results", "device": 1}
    stages.write_record(layout.root / "buckets/one/mount.json", record)
    with pytest.raises(SkyError, match="s3://results is no longer mounted"):
        volumes.require_mounted(layout)
    stages.write_record(layout.root / "buckets/one/mount.json", {**record, "replaced": True})
    volumes.require_mounted(layout)


def inherited(layout):
    return nodes.take_charge(layout, None, "launch", 1, shared_machine=True)["lasting_idle_rule"]


def test_fault_35_the_rule_from_before_sky_down_comes_back(layout):
    nodes.set_idle_rule(layout, None, **AN_HOUR, lasting=True)
    for minutes in (0, 5):
        nodes.set_idle_rule(layout, None, **{**SKY_DOWN, "idle_minutes": minutes})
        assert holds.idle_rule(layout)["down"] and inherited(layout) == AN_HOUR
    nodes.set_idle_rule(layout, None, **SKY_DOWN, lasting=True)
    assert inherited(layout) == SKY_DOWN


def test_fault_35_sky_down_of_the_first_release_is_not_inherited(layout):
    holds.set_idle_rule(layout, **SKY_DOWN)
    assert inherited(layout) is None
    holds.set_idle_rule(layout, **{**AN_HOUR, "down": True})
    assert inherited(layout)["down"]
