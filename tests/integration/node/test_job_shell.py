import os
import subprocess
import sys
import uuid
from pathlib import Path

import pytest
from ansible_collections.skylaunch.cluster.plugins.module_utils.errors import SkyError
from ansible_collections.skylaunch.cluster.plugins.module_utils.node import runtime, teardown, views

from tests.integration.node.helpers import Remote, run_job


def test_a_job_sees_its_own_variables_and_nothing_of_ours(new_layout, monkeypatch):
    for name in "RAY_ADDRESS", "AWS_SECRET_ACCESS_KEY", "VIRTUAL_ENV", "PYTHONPATH":
        monkeypatch.setenv(name, "/leaked")
    monkeypatch.setenv("PATH", f"{sys.prefix}/bin:/leaked/bin:/opt/my-tools:/usr/bin")
    layout = new_layout("node")
    runtime.ensure(layout, runtime.RuntimeRequest(borrowed_python=sys.executable))
    text = "two\nlines {{ x }} $(y) \u00e9"
    seen = dict(entry.split("=", 1) for entry in run_job(layout, "env -0", TEXT=text).split("\0")[:-1])
    assert (seen["TEXT"], seen["HOME"]) == (text, str(layout.private_home))
    assert seen["PWD"] == f"{layout.private_home}/sky_workdir"
    assert "/opt/my-tools" in seen["PATH"].split(":")
    assert not [name for name, value in seen.items() if "/leaked" in value or f"{sys.prefix}/bin" in value]


def test_what_setup_appends_to_a_stock_bashrc_counts_and_its_noise_does_not(node):
    lines = ["case $- in *i*) ;; *) return;; esac", "echo welcome; echo oops >&2", "export ADDED=yes", "cd /"]
    (node.private_home / ".bashrc").write_text("\n".join(lines))
    script = "echo $ADDED!! ${PWD##*/} >&2; grep SigIgn /proc/self/status; exit 9"
    inherited = subprocess.check_output(["grep", "SigIgn", "/proc/self/status"], text=True).split()  # as under nohup
    assert run_job(node, script, 9).split() == ["yes!!", "sky_workdir", *inherited]
    (node.private_home / ".bashrc").write_text("exec true")
    assert run_job(node, "echo still runs") == "still runs\n"


def test_absolute_destinations_are_seen_by_jobs_and_never_written(node, tmp_path):
    fresh = Path(f"/sky-{uuid.uuid4().hex}")
    (tmp_path / "real").mkdir()
    (tmp_path / "link").symlink_to("real")
    for name in "real/old", "file", "beside":
        (tmp_path / name).write_text("real\n")
    views.place(node, f"{fresh}/a b").mkdir()
    for destination in f"{fresh}/a b/c", f"{tmp_path}/link/new", f"{tmp_path}/file", f"{tmp_path}/deep/er":
        views.place(node, destination).write_text("placed\n")
    script = f"cd {tmp_path}; cat '{fresh}/a b/c' real/new file deep/er real/old beside; echo job > '{fresh}/a b/out'"
    assert run_job(node, f"{script}; echo job > made").split() == ["placed"] * 4 + ["real"] * 2
    (tmp_path / "beside").unlink()
    again = f"cat '{fresh}/a b/out' {tmp_path}/made; [ ! -e {tmp_path}/beside ] && python -V > /dev/null"
    assert run_job(node, again).split() == ["job", "job"]
    assert not [path for path in fresh.rglob("*") if path.is_file()]

    views.keep_only(node, [])
    assert run_job(node, f"cat {tmp_path}/file") == "real\n"
    teardown.erase(node.root)
    assert not fresh.exists()
    assert sorted(os.listdir(tmp_path)) == ["file", "link", "made", "real"]
    assert (os.listdir(tmp_path / "real"), (tmp_path / "file").read_text()) == (["old"], "real\n")


def test_destinations_that_would_escape_or_hide_the_node_are_refused(node, tmp_path):
    (node.private_home / "out").symlink_to(tmp_path)
    for destination in "/", str(tmp_path), "~/../x", "../../x", "~/out/x":
        with pytest.raises(SkyError, match="file_mounts"):
            views.place(node, destination)
    assert views.recorded(node) == []


def test_a_machine_without_user_namespaces_refuses_with_the_cure(bed):
    machine = bed.boot(sudo=False)
    Remote(machine)
    # The kernel allows no user namespace inside a chroot, as it does not where they are turned off.
    machine.run(["sh", "-c", "mkdir /jail && mount --rbind / /jail"])
    argv = ["chroot", "--userspec=ubuntu", "/jail", "python3", "/opt/code/caller.py", "/home/ubuntu/node", "place"]
    assert "Use a destination under ~/" in machine.run(argv, input='{"destination": "/data", "text": ""}').stdout
