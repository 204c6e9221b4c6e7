"""A node that was paid for with GPUs shows them to a job, or the launch says why not and stops paying for it."""

import pytest
from ansible_collections.skylaunch.cluster.plugins.module_utils.cluster.abilities import KnowsDrivers
from ansible_collections.skylaunch.cluster.plugins.module_utils.engine import gpu_check
from ansible_collections.skylaunch.cluster.plugins.module_utils.engine.model import Nodes
from ansible_collections.skylaunch.cluster.plugins.module_utils.errors import NoGpuError

from tests.fakes.aws import images
from tests.integration.gpus.support import caller, launch_as_far_as_ray, override
from tests.support.ansible import Controller

TASK = {"resources": {"infra": "aws", "accelerators": "T4:1"}, "setup": "echo setting up", "run": "true"}


def test_an_image_without_a_driver_fails_the_launch_before_setup_and_nothing_stays(aws, tmp_path):
    resources = {**TASK["resources"], "infra": "aws/us-east-1", "image_id": images.image_id("us-east-1", images.DEBIAN)}
    controller = Controller(tmp_path, aws.environment, aws.variables)
    run = controller.run("launch", sky_task={**TASK, "resources": resources}, fails=True)
    for words in ("T4:1, and a job there sees none", "libcuda.so.1", "sky_check_gpus=false", "has been deleted"):
        assert words in run.result["error"]
    assert "setting up" not in run.output
    assert "still up" not in run.output
    assert run.result["cluster"]["status"] == "ABSENT"
    assert not aws.left()
    assert not aws.bed.machines


def test_only_what_the_launch_added_to_a_cluster_is_removed(aws, bed, tmp_path, monkeypatch):
    def run(**more):
        task = {**TASK, "resources": {"infra": "aws", "accelerators": "T4:4"}, "envs": more.pop("envs", {})}
        return caller(tmp_path, aws.environment, aws.variables, task=task, **more)

    launch_as_far_as_ray(first := run())
    assert not first.warnings
    [head] = bed.machines

    # A warm launch learns from the nodes' facts that all is well, and opens no connection for it.
    known = launch_as_far_as_ray(warm := run())
    with monkeypatch.context() as patch:
        patch.setattr(gpu_check, "open_nodes", None)
        assert warm(gpu_check.require_visible, known) is known

    override(bed, gpus=3)
    with pytest.raises(NoGpuError, match=r"(?s)worker1 was launched with T4:4, and a job there sees 3.*added to"):
        launch_as_far_as_ray(run(num_nodes=2))
    assert bed.machines == [head]

    # The library is moved off the search path, which the task's variables can mend.
    head.run(["sh", "-c", "mkdir /opt/driver && mv /usr/lib/libcuda.so.1 /opt/driver"])
    with pytest.raises(NoGpuError, match=r"(?s)head was launched.*library does not load.*left as it is"):
        launch_as_far_as_ray(run(num_nodes=1, envs={"LD_LIBRARY_PATH": "/opt/other"}))
    assert bed.machines == [head]
    launch_as_far_as_ray(run(envs={"LD_LIBRARY_PATH": "/opt/driver", "CUDA_VISIBLE_DEVICES": ""}))

    head.run(["sh", "-c", "rm /dev/nvidia[0-9]"])
    with pytest.raises(NoGpuError, match=r"error 100 \(no CUDA-capable device is detected\)"):
        launch_as_far_as_ray(run(envs={"LD_LIBRARY_PATH": "/opt/driver"}))


def test_the_check_can_be_turned_off_and_only_warns_on_an_image_known_to_lack_a_driver(aws, bed, tmp_path):
    override(bed, driver=None)
    unchecked = caller(tmp_path, aws.environment, aws.variables, task=TASK, check_gpus="false")
    known = launch_as_far_as_ray(unchecked)
    assert not unchecked.warnings

    run = caller(tmp_path, aws.environment, aws.variables, task=TASK)
    provider = run.env.provider("aws")
    lack = {"why_no_driver": lambda self, offer, resources: f"{offer.instance_type} boots without a driver."}
    bases = (type(provider),) if isinstance(provider, KnowsDrivers) else (type(provider), KnowsDrivers)
    provider.__class__ = type("Knowing", bases, lack)
    run(gpu_check.require_visible, Nodes(known.cluster))
    [warning] = run.warnings
    assert warning.endswith("shows no usable T4 yet, and bills for it. g4dn.xlarge boots without a driver.")
    assert len(bed.machines) == 1
