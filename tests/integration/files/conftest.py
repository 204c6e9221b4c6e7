import contextlib
import os
from dataclasses import replace
from pathlib import Path

import pytest
from ansible_collections.skylaunch.cluster.plugins.module_utils.engine import (
    downloads,
    ending,
    files,
    locate,
    planning,
    provision,
)
from ansible_collections.skylaunch.cluster.plugins.module_utils.engine.model import Nodes
from ansible_collections.skylaunch.cluster.plugins.module_utils.engine.nodes import open_nodes, with_facts

from tests.support.engine import Caller
from tests.support.needs import need, need_programs
from tests.testbed.fixtures import bed  # noqa: F401


class Cluster:
    """A launch as far as its files: machines, and no runtime."""

    def __init__(self, folder, bed=None, machines=()):  # noqa: F811
        self.folder, self.machines = folder, machines
        self.hosts = {machine.name: bed.host_variables(machine) for machine in machines}
        self.infra = "inventory/hosts" if machines else "local"
        self.environ = {"PATH": os.environ["PATH"], "HOME": str(folder), "SKYLAUNCH_HOME": str(folder / "home")}
        self.environ["AWS_EC2_METADATA_DISABLED"] = "true"
        self.said, self.roots = [], []

    def caller(self, check_mode=False, **variables):
        # A bucket's key in the environment must not enable a cloud.
        standing = {"cluster": "files", "infra": self.infra, "providers": [self.infra]}
        return Caller({**standing, **variables}, self.environ, check_mode, lambda group: self.hosts, self.said)

    def plan(self, task, check_mode=False, **variables):
        self.last = self.caller(check_mode, task=task, **variables)
        return self.last(planning.plan)

    def launch(self, task, check_mode=False, **variables):
        """Returns whether the files changed."""
        return self.carry_out(self.plan(task, check_mode, **variables))

    def carry_out(self, plan):
        known = Nodes(self.last(provision.ensure_machines, plan))
        with open_nodes(self.last.env, known) as nodes:
            hosts = {machine.ip: machine for machine in self.machines}
            roots = [(node.facts["root"], hosts.get(node.ip)) for node in nodes]
        self.roots = [machine.path(root) if machine else Path(root) for root, machine in roots]
        self.nodes = self.last(files.send, with_facts(known, nodes))
        return self.nodes.changed

    def exec(self, **variables):
        call = self.caller(**variables)
        cluster = replace(call(locate.find), sources=call(files.preflight, workdir_only=True))
        return call(files.send, Nodes(cluster), workdir_only=True).changed

    def download(self, **variables):
        return self.caller(**variables)(downloads.download)

    def down(self, **variables):
        return self.caller(**variables)(ending.tear_down).changed

    @property
    def workdirs(self):
        return [root / "home/sky_workdir" for root in self.roots]


@contextlib.contextmanager
def _cluster(tmp_path, monkeypatch, *hosts):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    cluster = Cluster(tmp_path, *hosts)
    yield cluster
    if cluster.roots:
        cluster.down()


@pytest.fixture
def local(tmp_path, monkeypatch):
    with _cluster(tmp_path, monkeypatch) as cluster:
        yield cluster


@pytest.fixture
def hosts(tmp_path, monkeypatch, bed):  # noqa: F811
    need_programs("rsync")
    with _cluster(tmp_path, monkeypatch, bed, [bed.boot(), bed.boot()]) as cluster:
        yield cluster


@pytest.fixture(params=["local", "hosts"])
def cluster(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def s3():
    from tests.fakes.s3 import S3

    need_programs("rclone")
    with S3() as server:
        yield server


@pytest.fixture
def fuse():
    need_programs("fusermount3")
    need(os.access("/dev/fuse", os.W_OK), "/dev/fuse")
