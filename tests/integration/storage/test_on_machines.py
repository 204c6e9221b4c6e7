"""Test machines whose own boot scripts find, format and mount real block devices."""

import re
from pathlib import Path

import pytest
from ansible_collections.skylaunch.cluster.plugins.module_utils.engine import ending, planning, provision

from tests.integration.storage.support import HOMES, User, hand_a_file_to_the_next_cluster, need_loop_devices
from tests.support.clouds import both_clouds
from tests.support.runtime_image import boot_with_runtime

pytestmark = pytest.mark.system


@pytest.fixture
def clouds(tmp_path, bed):
    need_loop_devices()
    with both_clouds(tmp_path, bed) as both:
        yield both


def may_grow_a_mounted_file_system():
    """That takes CAP_SYS_RESOURCE, which a container's root may lack."""
    return int(re.search(r"CapEff:\s+(\w+)", Path("/proc/self/status").read_text())[1], 16) >> 24 & 1


def booted(fake, cluster):
    [instance] = fake.instances(cluster.id.key)
    instance.machine.wait_for_boot_script(300)
    return instance.machine, "ubuntu"


@pytest.mark.parametrize("cloud", HOMES)
def test_a_file_on_a_named_volume_is_read_by_the_next_cluster(clouds, cloud):
    user, fake = User(clouds.caller, owner="tester"), getattr(clouds, cloud)
    assert user.apply("data", infra=HOMES[cloud], volume_size=1)
    hand_a_file_to_the_next_cluster(user, lambda cluster: booted(fake, cluster))
    assert not fake.left()


def test_on_aws_each_disk_finds_its_path_again_after_a_stop_and_a_grown_one_has_more_room(clouds):
    user = User(clouds.caller, infra="aws")
    wanted = {"~/a b": {"size": 1}, "/second": {"size": 1}, "/data": {"name": "data", "size": 1}}
    machine, login = booted(clouds.aws, user.launch("train", wanted))
    machine.run(
        ["sh", "-c", 'for to in "a b" /second /data; do mountpoint "$to" && echo "$to" >"$to/own"; done'], login
    )
    machine.run(["sync", "-f", "/data", "/second", "/home/ubuntu/a b"])
    user.caller(cluster="train")(ending.stop)
    assert user.apply("data", volume_size=2)
    start = user.caller(cluster="train")
    booted(clouds.aws, start(provision.ensure_machines, start(planning.plan_restart)))
    log = machine.path("/var/log/boot-script.log").read_text()
    assert machine.run(["cat", "a b/own", "/second/own", "/data/own"], login).stdout == "a b\n/second\n/data\n", log
    if may_grow_a_mounted_file_system():
        assert int(machine.run(["df", "--output=size", "-BM", "/data"]).stdout.split()[1].rstrip("M")) > 1500, log
    else:
        assert "is mounted on /data; on-line resizing required" in log
    user.down("train")
    assert user.delete("data") and not clouds.aws.left()


@pytest.mark.long
def test_the_playbooks_take_a_volume_through_its_life(clouds, bed):
    boot_with_runtime(bed, "train")
    controller = clouds.controller()
    for name in clouds.gcp.environment:
        del controller.env[name]
    controller.run("volumes_apply", sky_volume="data", sky_volume_size=1, sky_infra=HOMES["aws"])
    for run in ("echo kept-$((6 * 7)) >/data/result", "cat /data/result"):
        task = {"resources": {"cpus": 2}, "volumes": {"/data": "data"}, "run": run}
        launched = controller.run("launch", sky_cluster="train", sky_task=task)
        [node] = controller.run("metrics", sky_cluster="train").result["metrics"]
        assert [volume["path"] for volume in node["volumes"]] == ["/data"]
        clouds.aws.instances()[0].machine.run(["sync", "-f", "/data"])
        controller.run("down", sky_cluster="train")
    assert "[rank 0] kept-42" in launched.output
    assert controller.run("storage_delete", sky_storage="data").changed_tasks
    assert not clouds.aws.left()
