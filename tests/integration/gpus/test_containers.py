"""`docker:` images on a GPU node that has no container toolkit, under a real Podman."""

import contextlib
import json

import pytest
from ansible_collections.skylaunch.cluster.plugins.module_utils.errors import NoGpuError

from tests.integration.gpus import toolkit
from tests.integration.gpus.support import caller, launch_as_far_as_ray, override
from tests.support.containers import Folder, Registry, install_podman


@pytest.fixture
def launch(aws, bed, tmp_path):
    toolkit.publish(tmp_path / "nvidia", tmp_path)
    mirror = Folder(bed.gateway_ip, tmp_path / "nvidia")
    with Registry(tmp_path, bed.gateway_ip) as registry, contextlib.closing(mirror):
        resources = {"infra": "aws", "accelerators": "T4:1", "image_id": f"docker:{registry.image}"}
        task = {"resources": resources, "secrets": registry.login, "run": "true"}

        def new():
            return caller(tmp_path, aws.environment, aws.variables, task=task, nvidia_mirror=mirror.url)

        new.registry, new.mirror = registry, mirror
        yield new


def test_the_toolkit_is_installed_and_the_container_is_asked_for_its_gpus(launch, bed):
    launch().ensure_machines()
    [machine] = bed.machines
    install_podman(machine, launch.registry)
    launch_as_far_as_ray(run := launch())
    assert not run.warnings
    [container] = machine.run(["podman", "ps", "--quiet"]).stdout.split()
    assert machine.run(["podman", "exec", container, "nvidia-smi", "-L"]).stdout.startswith("GPU 0:")

    asked = len(launch.mirror.requests)
    assert not launch_as_far_as_ray(launch()).changed
    assert len(launch.mirror.requests) == asked

    # An image's own description of its GPUs is kept. With this one the host sees its GPU, and the container does not.
    machine.run(["sh", "-c", "podman rm -f -t 0 --all; rm /etc/cdi/* /home/*/.skylaunch-node/*/stages/container"])
    blind = {**toolkit.DEVICES, "cdiVersion": "0.5.0", "devices": [{"name": "all", "containerEdits": {"env": ["A=b"]}}]}
    machine.path("/etc/cdi/nvidia.json").write_text(json.dumps(blind))
    with pytest.raises(NoGpuError, match=r"its container sees none\. nvidia-smi says: No devices were found"):
        launch_as_far_as_ray(launch())

    # What the toolkit itself would have written keeps this Podman from starting the container at all.
    machine.run(["sh", "-c", "podman rm -f -t 0 --all"])
    machine.path("/etc/cdi/nvidia.json").write_text(json.dumps(toolkit.DEVICES))
    with pytest.raises(NoGpuError, match="unresolvable CDI devices"):
        launch_as_far_as_ray(launch())


def test_a_host_without_a_driver_is_removed_before_anything_is_downloaded_for_it(launch, aws, bed):
    override(bed, driver=None)
    with pytest.raises(NoGpuError, match=r"(?s)a job there sees none.*has been deleted"):
        launch_as_far_as_ray(launch())
    assert not launch.mirror.requests
    assert not aws.left()
