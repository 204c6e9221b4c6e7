"""The watchdog's patience, changed on a machine that runs."""

import os
import time

from ansible_collections.skylaunch.cluster.plugins.module_utils.cluster.model import Lifetime
from ansible_collections.skylaunch.cluster.plugins.module_utils.node import boot as node_boot
from ansible_collections.skylaunch.cluster.plugins.module_utils.node.layout import HEARTBEAT_FILE, PATIENCE_FILE

from tests.integration.aws.test_watchdog import HOUR, assert_it_lives, boot, restart, why_it_ended  # noqa: F401


def test_the_login_user_changes_the_patience_and_it_outlasts_a_reboot(boot):  # noqa: F811
    machine = boot(Lifetime(None, HOUR))
    machine.wait_for_boot_script()
    assert machine.run(["cat", str(PATIENCE_FILE)], user="ubuntu").stdout == f"{HOUR}\n"
    machine.run(["tee", str(PATIENCE_FILE)], user="ubuntu", input="none\n")
    assert_it_lives(machine)
    os.utime(machine.path(str(HEARTBEAT_FILE)), (time.time() - 3 * HOUR,) * 2)
    assert_it_lives(machine)
    machine.run(["tee", str(PATIENCE_FILE)], user="ubuntu", input=f"{2 * HOUR}\n")
    assert f"for {2 * HOUR} s" in why_it_ended(machine)
    restart(machine)
    assert machine.path(str(PATIENCE_FILE)).read_text() == f"{2 * HOUR}\n"


def test_the_agent_reads_and_sets_the_patience_where_the_watchdog_heeds_it(tmp_path, monkeypatch):
    monkeypatch.setattr(node_boot, "PATIENCE_FILE", tmp_path / "patience")
    monkeypatch.setattr(node_boot, "HEARTBEAT_FILE", tmp_path / "heartbeat")
    node_boot.HEARTBEAT_FILE.touch()
    assert (node_boot.set_patience(60), node_boot.patience()) == (False, HOUR)

    node_boot.PATIENCE_FILE.write_text("900\n")
    assert node_boot.patience() == 900
    for seconds in (None, 60):
        os.utime(node_boot.HEARTBEAT_FILE, (0, 0))
        assert (node_boot.set_patience(seconds), node_boot.patience()) == (True, seconds)
        assert node_boot.HEARTBEAT_FILE.stat().st_mtime > 0
