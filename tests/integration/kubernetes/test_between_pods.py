"""What a job may count on where the node itself is a container."""

import re

import pytest

from tests.support.ansible import Controller

PROBE = r"""
sudo touch /opt/made 2> /dev/null; echo "sudo $? $DEBIAN_FRONTEND"
[ "$SKYPILOT_NODE_RANK" = 0 ] || { hostname; exit; }
other=$(echo "$SKYPILOT_NODE_IPS" | tail -1)
ssh "$other" hostname; ssh -p 10022 "$other" hostname
[ "$(id -u)" != 0 ] || ssh -p 22 "$other" hostname
[ "$(ssh "$other" command -v python)" = "$(command -v python)" ] && echo "the job's python"
"""


@pytest.mark.parametrize("user", [0, 1000])
@pytest.mark.long
def test_pods_of_a_plain_image_have_sudo_and_ssh(cluster_with_machines, tmp_path, user):
    cluster = cluster_with_machines
    controller = Controller(tmp_path, cluster.environment, {**cluster.bed.variables, "sky_cluster": "pods"})
    task = {
        "num_nodes": 2,
        "resources": {"infra": "kubernetes", "image_id": "ubuntu:24.04"},
        "config": {"kubernetes": {"pod_config": {"spec": {"securityContext": {"runAsUser": user}}}}},
        "run": PROBE,
    }
    try:
        output = controller.run("launch", sky_task=task).output
    finally:
        cluster.reset()
    head, (sudo, worker) = (re.findall(rf"^\[rank {rank}\] (.*)$", output, re.MULTILINE) for rank in (0, 1))
    assert sudo == f"sudo {1 if user else 0} noninteractive"
    assert head == [sudo, *[worker] * (2 if user else 3), "the job's python"]
    assert "WARNING" not in output
