"""One cluster with its daemons, whose steps are then called in this process."""

import contextlib
import subprocess

import pytest
from ansible_collections.skylaunch.cluster.plugins.module_utils.engine import (
    ending,
    files,
    finishing,
    jobs,
    locate,
    planning,
)
from ansible_collections.skylaunch.cluster.plugins.module_utils.engine.launch import bring_up
from ansible_collections.skylaunch.cluster.plugins.module_utils.engine.model import Progress
from ansible_collections.skylaunch.cluster.plugins.module_utils.errors import SkyError
from ansible_collections.skylaunch.cluster.plugins.module_utils.node import holds
from ansible_collections.skylaunch.cluster.plugins.module_utils.node.layout import Layout

from tests.integration.files.servers import PrivateRepository, serving
from tests.support.ansible import Controller
from tests.support.engine import Caller
from tests.support.needs import need_root
from tests.support.trees import write_tree

TASK = {"num_nodes": 2, "setup": "echo setting up; date +%N > built", "run": "date +%N > result"}


class Pair:
    def __init__(self, controller):
        self.controller, self.folder, self.said = controller, controller.folder, []

    def begin(self, **variables):
        self.said.clear()
        return Caller({"cluster": "pair", "providers": "local", **variables}, self.controller.env, heard=self.said)

    def launch(self, task, **variables):
        """Returns on how many nodes `setup` ran."""
        self.last = call = self.begin(task={**TASK, **task}, **variables)
        try:
            call(jobs.run_job, call(bring_up, call(planning.plan)), with_setup=True)
        finally:
            call(finishing.finish, Progress().after(call.reported), failed=False)
        return "\n".join(self.said).count("] setting up")

    def exec(self, task):
        call = self.begin(task={**TASK, **task})
        call(jobs.run_job, call(files.send, call(planning.plan_job), workdir_only=True), with_setup=False)

    @property
    def skips(self):
        return [line for line in self.said if line.startswith("Skipping setup")]

    def root(self, rank):
        return next(self.controller.home.glob(f"local/*/node-{rank}"))


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    controller = Controller(tmp_path_factory.mktemp("pair"), variables={"sky_cluster": "pair", "sky_infra": "local"})
    with pytest.MonkeyPatch.context() as patch, contextlib.chdir(controller.folder):
        patch.setenv("LOGNAME", "tester")
        patch.setenv("HOME", controller.env["HOME"])
        try:
            controller.first = controller.run("launch", sky_task=TASK, sky_setup="never")
            yield Pair(controller)
        finally:
            Pair(controller).begin()(ending.tear_down)


def test_sky_setup_overrules_the_decision(pair):
    assert "Skipping setup: sky_setup is never." in pair.controller.first.output
    assert "setting up" not in pair.controller.first.output
    assert [pair.launch({}, setup=mode) for mode in ("auto", "auto", "always", "auto")] == [2, 0, 2, 0]
    (pair.root(1) / "stages/setup").unlink()
    assert pair.launch({}) == 1
    assert pair.skips[0].startswith("Skipping setup on 1 of 2 nodes")


def test_setup_runs_again_when_a_sent_file_or_a_variable_has_changed_and_only_then(pair):
    write_tree(pair.folder, {"w/pyproject.toml": "1", "w/__pycache__/a.pyc": "1", "one": "1", "many/x": "1"})
    task = {"workdir": "w", "file_mounts": {"~/one": "one", "~/many": "many"}, "envs": {"A": "1"}}
    assert (pair.launch(task), pair.skips) == (2, [])
    assert (pair.launch(task), len(pair.skips)) == (0, 1)
    write_tree(pair.folder, {"w/pyproject.toml": "1", "w/__pycache__/a.pyc": "2", "one": "1"})
    write_tree(pair.root(0), {"home/many/x": "by a job"})
    assert pair.launch(task) == 0
    for name in ("w/pyproject.toml", "one", "many/x"):
        write_tree(pair.folder, {name: "2"})
        assert pair.launch(task) == 2, name
    write_tree(pair.folder, {"w/pyproject.toml": "3"})
    pair.exec(task)
    assert pair.launch(task) == 2
    assert pair.launch(task, envs={"A": "2"}) == 2
    assert pair.launch(task, envs={"A": "2"}, secrets={"S": "s3cret"}) == 2


def test_setup_runs_again_after_a_new_commit_or_download(pair):
    origin = PrivateRepository(pair.folder / "origin")
    first, content = origin.commit({"version": "1"}), b"1"
    with serving(lambda request: (200, {}, content)) as url:
        task = {"workdir": {"url": str(origin.folder), "ref": first}, "file_mounts": {"~/fetched": url}}
        assert [pair.launch(task), pair.launch(task)] == [2, 0]
        content = b"2"
        assert pair.launch(task) == 2
        pair.exec({"workdir": {"url": str(origin.folder), "ref": origin.commit({"version": "2"})}})
        assert pair.launch(task) == 2  # the checkouts have undone whatever it patched


def test_what_setup_patched_stays_until_setup_runs_again(pair):
    write_tree(pair.folder, {"p/lock": "sent\n"})
    task = {"workdir": "p", "setup": "echo setting up; echo patched >> lock"}
    for variables, runs in (({}, 2), ({}, 0), ({"envs": {"A": "1"}}, 2), ({"envs": {"A": "1"}, "setup": "always"}, 2)):
        assert pair.launch(task, **variables) == runs
        assert (pair.root(1) / "home/sky_workdir/lock").read_text() == "sent\npatched\n"
        assert not any("sky_replaced" in line for line in pair.said)


def test_fault_45_sky_down_spares_the_only_whole_log(pair):
    need_root()
    logs = pair.controller.home / "logs"
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=16k", "tmpfs", logs], check=True)
    try:
        with pytest.raises(SkyError) as failure:
            pair.launch({"setup": None, "run": "seq 5000"}, down=True)
        assert list(logs.glob("*/*")) == []
    finally:
        subprocess.run(["umount", logs], check=True)
    assert f"Can't write the log's copy {logs}/" in str(failure.value)
    assert "No space left" in str(failure.value) and "SUCCEEDED" in str(failure.value)
    assert holds.idle_rule(Layout(pair.root(0))) is None
    again = pair.begin()
    again(jobs.show_log, again(locate.find))
    with open(again.result["job"]["log_file"]) as copy:
        assert len(copy.readlines()) == 10_000
