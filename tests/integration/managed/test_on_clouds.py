"""Managed jobs on the GCP and AWS fakes, with a controller of their own on a test-bed machine."""

import re
import shutil
import time

import pytest

from tests.fakes.s3 import KEYS, S3
from tests.support.clouds import both_clouds
from tests.support.needs import need_programs
from tests.support.watching import eventually

# Goes two steps on from its checkpoint and then waits, to be preempted, until it has done all six.
TRAIN = """
step=$(cat /checkpoints/step 2>&- || echo 0)
echo "resumes at $step as $SKYPILOT_TASK_ID in $SKYPILOT_CLUSTER_INFO"
sleep 1; echo $((step + 2)) > /checkpoints/step
[ $((step + 2)) = 6 ] || sleep infinity
"""


@pytest.fixture
def clouds(tmp_path, bed):
    with both_clouds(tmp_path, bed) as both:
        yield both


@pytest.fixture
def s3(bed):
    need_programs("rclone")
    with S3(bed.gateway_ip) as server:
        yield server


def log_on(machine):
    return "".join(path.read_text() for path in machine.path("/home").glob("*/.skylaunch-node/*/managed/logs/1.log"))


@pytest.mark.timeout(1500)
@pytest.mark.parametrize("provider", ["gcp", "aws"])
@pytest.mark.long
def test_fault_10_fault_14_fault_26_a_spot_job_is_preempted_twice_and_finishes(clouds, s3, provider, record_property):
    fake = getattr(clouds, provider)
    s3.put("checkpoints", {"step": "0\n"})
    task = {
        "name": "train",
        "resources": {"infra": provider, "use_spot": True, "cpus": 2},
        "envs": s3.address,
        "secrets": KEYS,
        "file_mounts": {"/checkpoints": {"source": "s3://checkpoints", "mode": "MOUNT"}},
        "run": TRAIN,
    }
    # The cap rules out GCP's last zone, and nothing on AWS.
    cap = {"gcp": 0.041, "aws": 0.11}[provider]
    laptop = clouds.controller("laptop")
    laptop.run("jobs_launch", sky_task=task, sky_detach=True, sky_max_hourly_cost=cap)
    shutil.rmtree(laptop.home)
    [controller] = [each for each in fake.instances() if not each.spot]

    # The provider admits to the first preemption. On AWS, it goes on listing the second machine as running.
    for step, is_hidden in (("2\n", False), ("4\n", provider == "aws")):
        eventually(lambda step=step: s3.objects("checkpoints").get("step") == step, f"checkpoint {step}", 500)
        eventually(lambda step=step: f"resumes at {int(step) - 2}" in log_on(controller.machine), "the log to arrive")
        [victim] = [each for each in fake.instances() if each.spot]
        fake.preempt(getattr(victim, "id", None) or victim.name, listed_as_running=is_hidden)
        began, count = time.monotonic(), int(step) // 2
        eventually(lambda count=count: log_on(controller.machine).count("Preempted in") == count, "it to be noticed")
        record_property("hidden_loss_noticed_after" if is_hidden else "noticed_after", time.monotonic() - began)

    colleague = clouds.controller("colleague")
    colleague.variables["sky_providers"] = provider
    done = colleague.run("jobs_logs")
    starts = re.findall(
        r'^\[rank 0\] resumes at (\d) as (\S+) in .*"region": "(\S+)", "zone": "(\S+)"', done.output, re.MULTILINE
    )
    steps, task_ids, regions, zones = zip(*starts, strict=True)
    assert steps == ("0", "2", "4")
    assert len(set(task_ids)) == 1
    assert regions[0] != regions[1] != regions[2]
    assert "us-east1-c" not in zones
    assert (done.result["job"]["status"], done.result["job"]["recoveries"]) == ("SUCCEEDED", 2)
    assert done.result["job"]["cost_so_far"] > 0
    assert [each.spot for each in fake.instances()] == [False]
    colleague.run("down", sky_cluster="jobs-controller")
    assert not fake.left()


@pytest.mark.timeout(1500)
@pytest.mark.long
def test_a_pipeline_passes_data_through_a_bucket_on_the_machines_that_the_optimizer_chose(clouds, s3):
    s3.put("relay", {"word": "0"})
    shared = {"envs": s3.address, "secrets": KEYS, "file_mounts": {"/relay": {"source": "s3://relay"}}}
    run = 'word=$(cat /relay/word); echo "got $word in $SKYPILOT_CLUSTER_INFO"; echo "$word+" > /relay/word'
    # The middle step is cheapest on GCP, but moving the first one's output there costs more than that saves.
    pipeline = [
        {"name": "prepare", "resources": {"infra": "aws", "cpus": 2}, "outputs": {"s3://relay": 1000}},
        {"name": "train", "resources": {"cpus": 2}},
        {"name": "report", "resources": {"cpus": 2}},
    ]
    laptop = clouds.controller()
    done = laptop.run(
        "jobs_launch", sky_task=[{**step, **shared, "run": run} for step in pipeline], sky_controller="local"
    )
    assert re.findall(r'^\[(\w+)\] \[rank 0\] got (\S+) in .*"cloud": "(\w+)"', done.output, re.MULTILINE) == [
        ("prepare", "0", "AWS"),
        ("train", "0+", "AWS"),
        ("report", "0++", "GCP"),
    ]
    assert [step["infra"] for step in done.result["job"]["tasks"]] == [
        step["infra"] for step in done.result["plan"]["tasks"]
    ]
    assert not clouds.gcp.left() + clouds.aws.left()
    laptop.run("down", sky_cluster="jobs-controller-local")
