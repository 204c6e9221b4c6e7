"""An image that can't be given its tools still runs a job."""

import os

import pytest
from ansible_collections.skylaunch.cluster.plugins.module_utils.node import containers
from ansible_collections.skylaunch.cluster.plugins.module_utils.remote import container_tools
from ansible_collections.skylaunch.cluster.plugins.module_utils.remote.connect import Channel

from tests.integration.node.helpers import run_job
from tests.support.containers import DockerHub, Registry, podman_here


@pytest.mark.parametrize(("kind", "reason"), [(Registry, "none of apt, dnf and yum"), (DockerHub, "Every try failed")])
def test_without_apt_or_a_mirror_there_is_still_sudo(node, tmp_path, monkeypatch, kind, reason):
    with kind(tmp_path) as registry, podman_here(tmp_path, registry) as env:
        for name, value in env.items():
            monkeypatch.setenv(name, value)
        if kind is DockerHub:
            registry.mirror.close()
        containers.ensure(node, containers.ContainerRequest(registry.image, **containers.login_from(registry.login)))
        try:
            shell = container_tools.ContainerShell(Channel("here", (), os.environ), containers.way_in(node))
            order = container_tools.Order(containers.SSH_FOLDER, container_tools.SSH, "127.0.0.1", {}, [], None, 20)
            result = container_tools.equip(shell, order, print)
            assert result.lacks == ("sshd", "ssh")
            assert reason in result.reasons[0]
            assert run_job(node, "sudo -E bash -c 'echo $(id -u) $DEBIAN_FRONTEND'") == "0 noninteractive\n"
        finally:
            containers.remove(node)
