"""One cluster on the GCP fake, whose machine lets the launch in before the start-up script has run."""

from dataclasses import dataclass

import pytest
from ansible_collections.skylaunch.cluster.plugins.module_utils.node.layout import HEARTBEAT_FILE

from tests.fakes.gcp.cloud import FakeGcp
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

pytestmark = [pytest.mark.vm, pytest.mark.timeout(TEST_SECONDS)]

VOLUME = {"path": "/results", "name": "results", "disk_size": 10, "auto_delete": True}
RESOURCES = {"infra": "gcp/us-central1/us-central1-a", "instance_type": "n2-standard-2", "volumes": [VOLUME]}
TASK = {
    "resources": RESOURCES,
    "run": 'echo "on $(findmnt --noheadings --output SOURCE --target /results)"; echo kept >/results/first',
}


@dataclass
class Cluster:
    gcp: FakeGcp
    controller: PatientController
    first_launch: Run

    instance = property(lambda self: self.gcp.instances()[0])
    machine = property(lambda self: self.instance.machine)


def launch_before_the_start_up_script(gcp, controller):
    gcp.guests.hold_start_up_scripts = True
    process = controller.start("launch", sky_task=TASK)
    eventually(lambda: process.poll() is not None or "boot script" in controller.output_so_far(process), "a login")
    assert process.poll() is None, controller.output_so_far(process)
    machine = gcp.instances()[0].machine
    assert "Accepted publickey for ubuntu" in machine.run(["journalctl", "--unit=ssh"]).stdout
    assert machine.run(["test", "-e", HEARTBEAT_FILE], check=False).returncode == 1
    machine.release_boot_script()
    return controller.finish(process)


@pytest.fixture(scope="module")
def cluster(vm_bed, tmp_path_factory):
    folder = tmp_path_factory.mktemp("gcp")
    with FakeGcp(vm_bed) as gcp:
        variables = {**vm_bed.variables, "sky_cluster": "late", "sky_catalog_dir": folder}  # no price lists
        controller = PatientController(folder / "controller", gcp.environment, variables)
        yield Cluster(gcp, controller, launch_before_the_start_up_script(gcp, controller))
        assert controller.run("down").result["cluster"]["status"] == "ABSENT"
        assert not gcp.left()
        assert not vm_bed.machines


def test_the_first_job_finds_its_volume_mounted(cluster):
    volume = cluster.machine.run(["realpath", "/dev/disk/by-id/google-volume-0"]).stdout.strip()
    assert volume.startswith("/dev/vd")
    assert f"on {volume}\n" in cluster.first_launch.output


def test_the_watchdog_that_was_armed_after_the_first_login_gets_heartbeats(cluster):
    cluster.machine.run(["systemctl", "is-active", "skylaunch-watchdog"])
    cluster.machine.run(["touch", "--date=-30 min", HEARTBEAT_FILE])
    assert cluster.machine.wait_until(f"find {HEARTBEAT_FILE} -mmin -20 | grep -q .", timeout=300)


def test_systemd_replaces_a_skylet_that_was_killed(cluster):
    main_process = ["systemctl", "show", "--value", "--property=MainPID", "skylaunch-skylet"]
    killed = int(cluster.machine.run(main_process).stdout)
    assert "skylet.daemon" in cluster.machine.run(["cat", f"/proc/{killed}/cmdline"]).stdout
    cluster.machine.run(["kill", "-KILL", killed])
    eventually(lambda: int(cluster.machine.run(main_process).stdout) not in (0, killed), "another skylet")
    assert cluster.controller.run("queue").result["jobs"][-1]["status"] == "SUCCEEDED"


def test_after_a_reboot_a_queued_job_waits_for_its_volume_and_runs_in_its_container(cluster, vm_bed, tmp_path):
    controller, machine = cluster.controller, cluster.machine
    with Registry(tmp_path, vm_bed.gateway_ip) as registry:
        resources = {**RESOURCES, "image_id": f"docker:{registry.image}"}
        task = {**TASK, "resources": resources, "secrets": registry.login}
        job = queue_behind_a_setup(controller, machine, task, f'echo "$IMAGE_VARIABLE in $(cat {BOOT_ID})"')
    boot = reboot(machine)
    assert machine.wait_until("systemctl is-active --quiet skylaunch-ray")
    machine.release_boot_script()
    assert f"from-the-image in {boot}\n" in controller.run("logs", sky_job=job).output
    assert machine.run(["cat", "/results/first"]).stdout == "kept\n"
    assert machine.run(["cat", BLOCKER_FILE]).stdout == "saved\n"


def test_the_watchdog_stops_a_machine_that_nothing_has_looked_after(cluster):
    neglect(cluster.machine)
    eventually(lambda: cluster.instance.status == "TERMINATED", "the machine to stop")
    assert "nobody has looked after it for 3600 s" in cluster.machine.console
