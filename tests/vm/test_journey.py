"""One cluster on the AWS fake, from the product's own user data to `down`, in three boots of one virtual machine.

Each test can run alone. Together they share the machine, and the last leaves it off.
"""

from dataclasses import dataclass

import pytest

from tests.fakes.aws.cloud import FakeAws
from tests.support.ansible import Run
from tests.support.containers import Registry
from tests.vm.steps import (
    BLOCKER_FILE,
    BOOT_ID,
    TEST_SECONDS,
    PatientController,
    eventually,
    neglect,
    queue_behind_a_setup,
    reboot,
)

pytestmark = [pytest.mark.vm, pytest.mark.journey, pytest.mark.timeout(TEST_SECONDS)]

RESOURCES = {"infra": "aws/us-east-1", "instance_type": "m5.large"}
FIRST_JOB = """
echo "process 1: $(cat /proc/1/comm)"
echo "control group: $(cat /proc/self/cgroup)"
echo "groups: $(id --name --groups | xargs -n1 | sort | xargs)"
docker ps
echo "$PASSWORD" | docker login --username "$LOGIN" --password-stdin "${IMAGE%%/*}"
docker run --rm --entrypoint bash "$IMAGE" -c 'echo "by hand: $IMAGE_VARIABLE"'
docker logout "${IMAGE%%/*}"
docker rmi "$IMAGE"
true
"""


@dataclass
class Cluster:
    aws: FakeAws
    registry: Registry
    controller: PatientController
    first_launch: Run

    instance = property(lambda self: self.aws.instances()[0])
    machine = property(lambda self: self.instance.machine)

    def read(self, path):
        return self.machine.run(["cat", path]).stdout.strip()

    def await_power_off(self):
        eventually(lambda: self.instance.state == "stopped", "the instance to stop")
        assert "reboot: Power down" in self.machine.console

    def writes(self):
        return [(call.action, call.by_machine) for call in self.aws.calls if call.writes]


@pytest.fixture(scope="module")
def cluster(vm_bed, tmp_path_factory):
    folder = tmp_path_factory.mktemp("journey")
    with FakeAws(vm_bed) as aws, Registry(folder, vm_bed.gateway_ip) as registry:
        variables = {**vm_bed.variables, "sky_cluster": "journey", "sky_catalog_dir": folder}  # no price lists
        controller = PatientController(folder / "controller", aws.environment, variables)
        task = {
            "resources": RESOURCES,
            "envs": {"IMAGE": registry.image, "LOGIN": registry.login["SKYPILOT_DOCKER_USERNAME"]},
            "secrets": {"PASSWORD": registry.login["SKYPILOT_DOCKER_PASSWORD"]},
            "setup": "echo from-setup >~/on-the-disk",
            "run": FIRST_JOB,
        }
        yield Cluster(aws, registry, controller, controller.run("launch", sky_task=task, sky_idle_minutes=-1))
        assert controller.run("down").result["cluster"]["status"] == "ABSENT"
        assert not aws.left()
        assert not vm_bed.machines


def test_a_launch_runs_a_job_on_a_machine_that_cloud_init_set_up(cluster):
    assert cluster.first_launch.result["job"]["exit_codes"] == [0]
    assert "process 1: systemd\n" in cluster.first_launch.output
    assert "control group: 0::/system.slice/skylaunch-skylet.service\n" in cluster.first_launch.output
    assert "Datasource DataSourceNoCloud" in cluster.machine.console
    assert "[WARNING]" not in cluster.machine.console
    pinned = "".join(path.read_text() for path in cluster.controller.home.rglob("known_hosts"))
    assert cluster.machine.host_keys[0] in pinned
    assert cluster.machine.run(["systemctl", "--failed", "--plain", "--no-legend"]).stdout == ""


def test_the_login_user_has_the_images_groups_and_uses_docker_by_hand(cluster):
    output = cluster.first_launch.output
    assert "groups: adm docker sudo ubuntu video\n" in output
    assert "CONTAINER ID" in output
    assert "by hand: from-the-image\n" in output


def test_a_docker_image_runs_the_job_through_the_real_daemon(cluster):
    task = {
        "resources": {**RESOURCES, "image_id": f"docker:{cluster.registry.image}"},
        "secrets": cluster.registry.login,
        "run": 'echo "in the container: $IMAGE_VARIABLE"; ls /.dockerenv',
    }
    run = cluster.controller.run("launch", sky_task=task, sky_idle_minutes=-1)
    assert "in the container: from-the-image\n" in run.output
    assert cluster.machine.run(["docker", "ps", "--format={{.Image}}"]).stdout.split() == [cluster.registry.image]


def test_after_a_reboot_a_queued_job_runs_the_idle_rule_stops_the_machine_and_start_keeps_the_disk(cluster):
    controller, machine = cluster.controller, cluster.machine
    command = f'echo "ran in $(cat {BOOT_ID})"'
    job = queue_behind_a_setup(controller, machine, {"resources": RESOURCES}, command, sky_idle_minutes=0)
    cluster.aws.calls.clear()

    # No playbook runs from here until the machine is off.
    second_boot = reboot(machine)
    assert cluster.read(BLOCKER_FILE) == "saved"
    cluster.await_power_off()
    assert cluster.writes() == [("ec2:StopInstances", cluster.instance.id)]

    assert controller.run("start", sky_idle_minutes=-1).result["cluster"]["status"] == "UP"
    assert cluster.read(BOOT_ID) != second_boot
    assert cluster.read("/home/ubuntu/on-the-disk") == "from-setup"
    assert f"ran in {second_boot}\n" in controller.run("logs", sky_job=job).output


def test_the_watchdog_powers_off_a_machine_that_nothing_has_looked_after(cluster):
    cluster.aws.calls.clear()
    neglect(cluster.machine)
    cluster.await_power_off()
    assert "nobody has looked after it for 3600 s" in cluster.machine.console
    assert cluster.writes() == []
