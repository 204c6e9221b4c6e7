"""Nodes without systemd, through a late boot script, a killed skylet, a missing volume, a lost head and a reboot."""

import json

import pytest

from tests.fakes.common.late_boot import OUTLAST_THE_WATCHDOG, assert_a_late_watchdog_is_content, delay_boot_scripts
from tests.support.watching import eventually

AWAIT_GO = "echo waiting; until [ -e ~/go ]; do sleep 0.1; done; echo released"


def root_of(machine):
    return next(machine.path("/home/ubuntu/.skylaunch-node").glob("sky-*"))


def skylet_of(machine):
    return json.loads((root_of(machine) / "skylet/serving.json").read_text())["process"].partition(":")[0]


def test_fault_48_a_killed_skylet_comes_back_and_its_follower_carries_on(clouds, bed):
    controller = clouds.controller()
    delay_boot_scripts(bed)
    following = controller.start("launch", sky_infra="gcp", sky_run=OUTLAST_THE_WATCHDOG + AWAIT_GO)
    eventually(lambda: "waiting\n" in controller.output_so_far(following) or following.poll() is not None, "the job")
    head = clouds.gcp.instances()[0].machine
    for _kill in range(2):
        killed = skylet_of(head)
        head.run(["kill", "-KILL", killed])
        eventually(lambda: skylet_of(head) != killed, "another skylet")  # noqa: B023
    head.path("/home/ubuntu/go").touch()
    run = controller.finish(following)
    assert run.result["job"]["status"] == "SUCCEEDED"
    assert (run.output.count("waiting\n"), run.output.count("released\n")) == (1, 1)
    assert_a_late_watchdog_is_content(head)


@pytest.mark.timeout(1200)
def test_a_cluster_lacks_a_volume_loses_its_head_and_reboots(clouds):
    controller = clouds.controller()
    resources = {"infra": "gcp/us-central1", "instance_type": "n1-standard-4", "accelerators": "T4:1"}
    task = {"num_nodes": 2, "resources": resources, "volumes": {"~/data": {"size": 10}}, "run": "touch ~/ran"}
    (controller.folder / "no-prices").mkdir()
    controller.variables |= {"sky_catalog_dir": controller.folder / "no-prices"}
    del controller.variables["sky_cpus"]

    clouds.gcp.guests.disks.appear = False  # so the start-up script has nothing to mount
    refused = controller.run("launch", sky_task=task, fails=True)
    machines = [one.machine for one in sorted(clouds.gcp.instances(), key=lambda one: one.name)]
    assert "no volume is mounted at /home/ubuntu/data" in refused.result["error"]
    assert not any(machine.path("/home/ubuntu/ran").exists() for machine in machines)

    mount = "mkdir -p /home/ubuntu/data; mount -t tmpfs -o size=1m volume /home/ubuntu/data"
    for machine in machines:
        machine.run(["sh", "-c", mount])
        machine.boot_script = machine.boot_script.replace("\nfolder=", f"\n{mount}\nfolder=", 1)

    joining = controller.start("launch", sky_task=task)
    eventually(lambda: "PLAY [Start the nodes]" in controller.output_so_far(joining) or joining.poll(), "Ray's turn")
    machines[0].kill()
    assert "has not answered for 20 s, so this worker cannot join" in controller.finish(joining, True).result["error"]
    for hold in root_of(machines[0]).glob("skylet/holds/*"):  # that launch's, which would last for an hour
        hold.unlink()
    machines[0].start()

    stuck = {**task, "run": "touch ~/stuck; sleep infinity"}
    controller.run("launch", sky_task=stuck, sky_detach=True, sky_idle_minutes=0)
    eventually(lambda: all(machine.path("/home/ubuntu/stuck").exists() for machine in machines), "the job")
    controller.run("exec", sky_run="mountpoint ~/data && touch ~/queued-ran", sky_detach=True, sky_gpus="T4:1")

    # No controller looks on from here. The queued job needs both nodes, and then the idle rule stops them.
    assert not any(machine.path("/home/ubuntu/queued-ran").exists() for machine in machines)
    for machine in machines:
        machine.kill()
    for machine in machines:
        machine.start()
    eventually(lambda: {one.status for one in clouds.gcp.instances()} == {"TERMINATED"}, "the idle rule", 300)
    assert all(machine.path("/home/ubuntu/queued-ran").exists() for machine in machines)
