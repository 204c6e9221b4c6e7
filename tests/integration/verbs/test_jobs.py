"""What needs a skylet. The tests share one local cluster."""

import fcntl
import signal
import subprocess
import sys
import termios
import time

import pytest

from tests.integration.local.conftest import module_controller  # noqa: F401
from tests.integration.verbs.plays import begin, local_names, play, task
from tests.support.ansible import BIN
from tests.support.watching import eventually


@pytest.fixture(scope="module")
def dev(module_controller):  # noqa: F811
    module_controller.variables = {"sky_cluster": "dev", "sky_infra": "local"}
    module_controller.run("launch", sky_num_nodes=1, sky_idle_minutes=90)
    yield module_controller
    module_controller.run("down")


def test_fault_31_fault_33_fault_36_jobs_are_told_apart_and_cancel_and_download_say_what_they_did(dev):
    printed = play(
        dev,
        {
            "no jobs": task("sky_cancel"),
            "begin": begin("exec"),
            "two": task(
                "sky_job", {"loop": ["echo kept >result; sleep 600", "sleep 601"]}, run="{{ item }}", detach=True
            ),
            "one": task("sky_cancel", {"vars": {"sky_all": True}}, job=2),
            "again": task("sky_cancel", job=2),
            "download": task("sky_download", {"retries": 60, "delay": 1}, paths="result", dest="got"),
            "download again": task("sky_download", paths="result", dest="got"),
            "rest": task("sky_cancel", all=True),
        },
    )
    expected = {
        "no jobs": "Nothing was cancelled",
        "one": "Cancelled job 2 of the cluster 'dev'.",
        "again": "Nothing was cancelled: job 2 of the cluster 'dev' had ended as CANCELLED.",
        "download": f"Downloaded {dev.folder}/got/rank-0/result",
        "download again": "the copy is up to date",
        "rest": "Cancelled job 1 of the cluster 'dev'.",
    }
    for name, words in expected.items():
        assert words in printed[name]


def test_fault_35_the_next_launch_takes_sky_down_back_even_from_a_launch_that_still_follows(dev):
    gate = dev.folder / "gate"
    first = dev.start("launch", sky_run=f"echo begun; until [ -e {gate} ]; do sleep 0.1; done", sky_down=True)
    try:
        eventually(lambda: "] begun" in dev.output_so_far(first), "the job")
        assert "as soon as it is up" in dev.run("start", sky_down=True, fails=True).result["error"]
        dev.run("launch", sky_num_nodes=1, sky_down=True)  # having no job of its own, it must not end the first's
        assert (
            "Idle rule: the cluster stops, and keeps its disks, after 90 idle minutes."
            in dev.run("launch", sky_num_nodes=1).output
        )
    finally:
        gate.touch()
    assert "The cluster stays" in dev.finish(first).output
    assert local_names(dev) == ["dev"]


def unread(pipe):
    return int.from_bytes(fcntl.ioctl(pipe, termios.FIONREAD, bytes(4)), sys.byteorder)


def test_fault_43_ctrl_c_in_the_middle_of_a_printed_line_ends_the_playbook(dev):
    (dev.folder / "loud.yaml").write_text("run: |\n  seq -f %0200g 20000; sleep 600\n")
    command = [BIN / "ansible-playbook", "skylaunch.cluster.exec", "-e", "sky_cluster=dev sky_task=loud.yaml"]
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(command, cwd=dev.folder, env=dev.env, **pipes) as playbook:
        try:
            # Nobody reads, so the worker is held up while it hands over a line.
            eventually(lambda: unread(playbook.stdout) > 60_000, "the pipe to fill")
            time.sleep(1)
            playbook.send_signal(signal.SIGINT)
            time.sleep(0.5)
            output = playbook.communicate(timeout=60)[0].decode()
        finally:
            playbook.kill()
    assert playbook.returncode == 99
    assert "The cluster 'dev' on local goes on running. A job that was queued goes on" in output
    assert "ansible-playbook skylaunch.cluster.down -e sky_cluster=dev\n" in output
    assert not list((dev.folder / "user").glob(".ansible/tmp/ansible-local-*"))
