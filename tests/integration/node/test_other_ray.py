"""A Ray that is not the pinned one gets a plain `ray start`."""

import os

import pytest
from ansible_collections.skylaunch.cluster.plugins.module_utils.node import ray_node, ray_patches
from ansible_collections.skylaunch.cluster.plugins.module_utils.node.layout import Layout

from tests.prepare import other_ray
from tests.support import ansible
from tests.support.needs import need
from tests.support.watching import eventually, kill, processes_of


@pytest.fixture
def controller(tmp_path):
    """Ansible on a Python with the other Ray, which the nodes on this machine borrow."""
    need((other_ray.FOLDER / "ready").exists(), "python -m tests.prepare other_ray")
    assert other_ray.VERSION != ray_patches.VERSION
    python = other_ray.python_with_it(tmp_path / "env")
    playbook = python.with_name("ansible-playbook")
    playbook.write_text(f"#!{python}\nfrom ansible.cli.playbook import main\nmain()\n")
    playbook.chmod(0o755)
    yield ansible.Controller(tmp_path, programs=python.parent)
    kill(processes_of(tmp_path))


def test_a_local_cluster_runs_jobs_on_it_and_outlives_it(controller):
    """A launch starts each node with the module ray_start."""
    cluster = {"sky_infra": "local", "sky_cluster": "other"}
    assert "[rank 1] one\n" in controller.run("launch", **cluster, sky_num_nodes=2, sky_run="echo one").output
    servers = [found for found in processes_of(controller.home / "local") if found.name() in ("raylet", "gcs_server")]
    assert len(servers) == 3
    for server in servers:
        assert server.exe().startswith(f"{other_ray.FOLDER}/") and "--flagfile" not in str(server.cmdline())
        listening = {link.laddr.ip for link in server.net_connections() if link.status == "LISTEN"}
        assert {address.removeprefix("::ffff:") for address in listening} == {"127.0.0.1"}

    roots = {server.environ()["SKYLAUNCH_NODE"] for server in servers}
    outside = [os.readlink(Layout(root).outside / "ray") for root in roots]
    assert [os.stat(folder).st_mode & 0o777 for folder in outside] == [0o700] * 2
    end_ray = f"[ $SKYPILOT_NODE_RANK = 1 ] || kill -9 {' '.join(str(server.pid) for server in servers)}; echo two"
    output = controller.run("exec", sky_cluster="other", sky_num_nodes=2, sky_run=end_ray).output
    assert "[rank 0] two\n" in output and "[rank 1] two\n" in output
    eventually(lambda: all(ray_node.is_running(Layout(root)) for root in roots), "both keepers to have their Ray back")
    controller.run("down", sky_cluster="other")
    assert not processes_of(controller.home / "local") and not any(map(os.path.exists, outside))
