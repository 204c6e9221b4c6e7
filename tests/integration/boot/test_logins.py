"""Getting into a machine that is booting, and as whom."""

import os
import signal

from ansible_collections.skylaunch.cluster.plugins.module_utils.cluster.model import Lifetime
from ansible_collections.skylaunch.cluster.plugins.module_utils.providers.common.boot import boot_script

from tests.fakes.do.cloud import FakeDigitalOcean
from tests.support.ansible import Controller
from tests.support.watching import eventually
from tests.testbed import keys

CREATE = [{"hosts": "localhost", "gather_facts": False, "tasks": [{"skylaunch.cluster.sky_instances": {}}]}]


def test_a_user_that_the_image_lacks_gets_the_groups_of_its_guest_agent(bed):
    script = boot_script(Lifetime(), "newcomer", "").replace("\nfolder=", "\ngroupadd docker\nfolder=", 1)
    files = {"/etc/default/instance_configs.cfg": "[Accounts]\ngroups = video,no-such-group,docker\n"}
    machine = bed.boot(image="bare", boot_script=script, files=files)
    machine.wait_for_boot_script()
    assert sorted(machine.run(["id", "-Gn", "newcomer"]).stdout.split()) == ["docker", "newcomer", "video"]


def test_fault_30_a_new_host_key_counts_only_if_the_provider_names_it_during_the_first_boot(clouds):
    controller = clouds.controller()
    controller.run(CREATE, sky_infra="gcp")
    (instance,) = clouds.gcp.instances()
    machine = instance.machine

    def replace_host_key():
        machine.stop()
        private = keys.new_private_key()
        machine.path("/etc/ssh/ssh_host_ed25519_key").write_text(private)
        machine.host_keys[:] = [keys.public_line(private)]  # the fake publishes this list
        machine.start()

    controller.run("autostop", sky_idle_minutes=10)
    replace_host_key()
    controller.run("autostop", sky_idle_minutes=20)
    (pinned,) = next(controller.home.rglob("known_hosts")).read_text().splitlines()
    assert pinned.endswith(machine.host_keys[0])

    (described,) = clouds.gcp.all("instances").values()
    described["creationTimestamp"] = "2025-01-01T00:00:00.000-08:00"
    controller.run("autostop", sky_idle_minutes=30)
    replace_host_key()
    assert "does not show the host key" in controller.run("autostop", sky_idle_minutes=40, fails=True).output


def test_a_machine_that_we_have_just_started_gets_a_whole_boots_patience(bed, tmp_path):
    """DigitalOcean does not tell when a droplet was last started."""
    with FakeDigitalOcean(bed) as cloud:
        variables = {"sky_cluster": "old", "sky_config": {"do": cloud.settings}, "sky_catalog_dir": tmp_path}
        controller = Controller(tmp_path / "controller", cloud.environment, variables)
        controller.run(CREATE, sky_infra="do")
        (machine,) = cloud.machines.values()
        cloud.set_power(machine.id, False)
        machine.created_at -= 86400
        machine.node.sshd = False
        starting = controller.start("start")
        try:
            eventually(lambda: "Waiting for SSH" in controller.output_so_far(starting) or starting.poll(), "the wait")
        finally:
            os.killpg(starting.pid, signal.SIGKILL)
            starting.wait()
        limit = controller.output_so_far(starting).partition("Waiting for SSH")[2].partition("at most ")[2].split()[0]
        assert int(limit) > 300
