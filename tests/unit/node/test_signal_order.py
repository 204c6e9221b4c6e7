"""A script gets its signal before its children do, so that its trap can save its work."""

import os
import subprocess

from ansible_collections.skylaunch.cluster.plugins.module_utils.node import processes


def test_a_script_runs_its_trap_though_its_child_is_found_first(tmp_path, monkeypatch):
    script = "trap 'echo saved >state; exit 1' TERM; sh -c 'echo $$; exec sleep 600' & wait"
    with subprocess.Popen(["bash", "-c", script], cwd=tmp_path, stdout=subprocess.PIPE) as shell:
        child, kill = int(shell.stdout.readline()), os.kill

        def as_on_a_busy_machine(pid, number):
            kill(pid, number)
            if pid == child:
                shell.wait(60)

        monkeypatch.setattr(processes.os, "kill", as_on_a_busy_machine)
        assert processes.end(lambda: [child, shell.pid], grace=60) == set()
    assert (tmp_path / "state").read_text() == "saved\n"
