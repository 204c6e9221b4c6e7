"""Named volumes on the fakes of AWS and GCP, whose machines are only records here."""

import threading

import pytest
from ansible_collections.skylaunch.cluster.plugins.module_utils import waiting
from ansible_collections.skylaunch.cluster.plugins.module_utils.engine import ending, planning, storage, volumes
from ansible_collections.skylaunch.cluster.plugins.module_utils.errors import InputError, SkyError
from ansible_collections.skylaunch.cluster.plugins.module_utils.providers.aws import attaching
from ansible_collections.skylaunch.cluster.plugins.module_utils.providers.aws.volumes import Volumes

from tests.contract.harness import Killed
from tests.integration.storage.support import HOMES, User

pytestmark = pytest.mark.contract
on_each_cloud = pytest.mark.parametrize("cloud", HOMES)


@pytest.fixture
def user(clouds, monkeypatch):
    backoff = waiting.backoff
    monkeypatch.setattr(waiting, "backoff", lambda first=0.5: backoff(first / 50))
    return User(clouds.caller, owner="tester")


def writes(clouds):
    return len(clouds.aws.writes() + clouds.gcp.writes())


@on_each_cloud
def test_a_volume_is_made_once_grown_labelled_and_deleted(clouds, user, cloud):
    file = {"name": "data", "infra": HOMES[cloud], "size": "10Gi", "labels": {"team": "ml"}}
    assert user.apply(file, check_mode=True) and not writes(clouds)
    clouds.aws.lose_reply("ec2:CreateVolume")
    clouds.gcp.lose_reply("compute.disks.insert")
    assert user.apply(file)
    made, before = user.last.result["volume"], writes(clouds)
    assert (made["infra"], made["size_gib"], made["owner"]) == (HOMES[cloud], 10, "tester")
    assert user.listed() == {"data": made}
    assert not user.apply(file) and not user.apply("data") and not user.apply({**file, "use_existing": True})
    assert user.apply("data", volume_size=20, check_mode=True) and user.delete("data", check_mode=True)
    for slip, complaint in [
        ({"size": 5}, "sky_volume: size: .* has 10 GiB, and a volume can't shrink"),
        ({"infra": f"{cloud}/us-west-2"}, f"is on {HOMES[cloud]}, and can't move"),
        ({"config": {"disk_type": "st1"}}, "config.disk_type: .* has (gp3|pd-balanced), and that can't be changed"),
        ({"config": {"access_mode": "ReadWriteMany"}}, "has no such key. Its keys are: disk_type"),
        ({"name": "a b"}, "can't name a"),
        ({"name": "new", "infra": cloud}, "a new volume needs a zone"),
        ({"name": "new", "size": None}, "Give a size"),
        ({"name": "new", "size": "1PB"}, "at most 65536 GiB"),
        ({"name": "new", "use_existing": True}, "there is no volume 'new'"),
        ({"name": "new", "infra": None}, "say where the volume 'new' belongs; it can be made on aws, gcp and kube"),
        ({"infra": "local"}, "has no named volumes"),
        ({"labels": {"skylaunch-owner": "me"}}, "reserved"),
    ]:
        with pytest.raises(InputError, match=complaint):
            user.apply({**file, **slip})
    for act in (lambda: user.apply("data", volume_size=20, owner="bob"), lambda: user.delete("data", owner="bob")):
        with pytest.raises(InputError, match="belongs to tester, so nothing was changed"):
            act()
    assert not user.delete("data", infra=f"{cloud}/us-west-2")
    assert writes(clouds) == before

    grown = {**file, "size": 20, "labels": {"stage": "two"}}
    assert user.apply(grown) and user.last.result["volume"]["size_gib"] == 20
    assert not user.apply({**grown, "labels": {"stage": "two", "team": "ml"}})
    assert user.caller(volume=file)(volumes.delete) and not user.caller(volume=file)(volumes.delete)
    assert not clouds.aws.left() and not clouds.gcp.left()


@on_each_cloud
def test_a_task_is_planned_where_its_volume_is_and_never_gets_a_blank_one_elsewhere(clouds, user, cloud):
    with pytest.raises(InputError, match=r"volumes./data: there is no volume 'data' on aws or gcp\. Correct the name"):
        user.launch("train", {"/data": "data"})
    user.apply("data", infra=HOMES[cloud], volume_size=10)
    sized = {"/data": {"name": "data", "size": 10}}
    plan = user.caller(task={"volumes": sized}, check_mode=True)(planning.plan)
    assert [str(choice.offer.place) for choice in plan.choices] == [HOMES[cloud]]
    with pytest.raises(InputError, match=f"'data' is on {HOMES[cloud]}, and can't move. No machine that the task"):
        user.launch("train", sized, infra={"aws": "aws/us-east-1", "gcp": "gcp/us-central1"}[cloud])

    fake = getattr(clouds, cloud)
    fake.no_capacity(HOMES[cloud].rpartition("/")[2])
    with pytest.raises(SkyError, match="No place could give the machines"):
        user.launch("train", sized)
    fake.heal()
    fake.fail(*{"aws": ("ec2:DescribeVolumes", "InternalError"), "gcp": ("compute.disks.*", 503)}[cloud], None)
    with pytest.raises(SkyError, match=f"Can't tell whether the volume 'data' is on {cloud}"):
        user.launch("train", sized)
    with pytest.raises(SkyError, match="Nothing was deleted, as not every provider answered"):
        user.delete("data")
    assert not user.listed() and list(user.last.result["unreachable"]) == [cloud]
    fake.heal()
    assert list(user.listed()) == ["data"] and not clouds.aws.instances() + clouds.gcp.instances()


@on_each_cloud
def test_a_stopped_cluster_holds_its_volume_and_its_disks_are_listed_and_deleted_by_name(clouds, user, cloud):
    user.launch("data", {"/data": {"name": "data", "size": 5}}, infra=cloud)  # one name for both
    assert any("'data' will be new and blank" in line for line in user.last.heard)
    with pytest.raises(SkyError, match=r"data is in use by .*, and takes one"):
        user.launch("rival", {"/data": "data"})
    with pytest.raises(InputError, match="is UP, so its disks are in use and are spared"):
        user.delete("cluster:data")
    user.caller(cluster="data")(ending.stop)
    listed = user.listed()
    assert {name: (row["size_gib"], row["used_by"]) for name, row in listed.items()} == {
        "data": (5, ["data"]),
        "cluster:data": (256, []),
    }
    assert "in use by data" in user.last.heard[-1] and "256 GiB" in user.last.heard[-1]
    with pytest.raises(InputError, match="A stopped cluster holds its volumes too"):
        user.delete("data")
    assert not user.delete("cluster:data", owner="bob")
    assert user.delete("cluster:data") and list(user.listed()) == ["data"]
    assert user.delete("data") and not clouds.aws.left() and not clouds.gcp.left()


def test_deleting_the_disks_of_a_remembered_cluster_spares_its_running_namesake(clouds):
    def caller(home, region):
        return clouds.caller(home, cluster="twin", infra=f"aws/{region}", config={"aws": {"regions": [region]}})

    caller("other", "us-east-2").ensure_machines()
    caller("home", "us-east-1").ensure_machines()
    caller("home", "us-east-1")(ending.stop)
    both = {"storage": "cluster:twin", "config": {"aws": {"regions": ["us-east-1", "us-east-2"]}}}
    with pytest.raises(InputError, match=r"Nothing was deleted\. Say which with sky_infra"):
        clouds.caller("home", **both)(storage.delete)
    assert len(clouds.aws.instances()) == 2
    assert clouds.caller("home", **both, infra="aws/us-east-1")(storage.delete)
    assert [each.region for each in clouds.aws.instances()] == ["us-east-2"]


def test_one_name_on_two_clouds_is_deleted_only_where_the_user_says(user):
    for home in HOMES.values():
        user.apply("data", infra=home, volume_size=1)
    with pytest.raises(InputError, match=r"Several volumes are named 'data': vol-\w+ on aws.* and us-east1-c/data on"):
        user.delete("data")
    assert user.delete("us-east1-c/data") and user.listed()["data"]["infra"] == HOMES["aws"]


def test_gcp_disks_that_are_not_ours_are_used_as_they_are_and_never_listed(clouds, user):
    copied = {"skylaunch-volume": "original", "skylaunch-owner": "tester"}
    clouds.gcp.add("zones/us-east1-b/disks/copy", sizeGb="10", users=[], labels=copied)
    with pytest.raises(InputError, match="was not made by Skylaunch, so nothing was changed"):
        user.apply("copy", volume_size=20)
    with pytest.raises(InputError, match="was not made by Skylaunch, and is spared"):
        user.delete("copy")
    assert not user.apply({"name": "copy", "use_existing": True, "size": 20}) and not user.listed()
    assert not writes(clouds)
    assert str(user.launch("train", {"/data": "copy"}).place) == "gcp/us-east1/us-east1-b"


def test_aws_volumes_that_are_not_ours_are_never_listed_or_deleted(clouds, user):
    named = [{"ResourceType": "volume", "Tags": [{"Key": "Name", "Value": "theirs"}]}]
    theirs = clouds.aws.client("ec2").create_volume(AvailabilityZone="us-east-1a", Size=1, TagSpecifications=named)
    assert not user.listed() and not writes(clouds)
    assert not user.delete("theirs") and not user.delete(theirs["VolumeId"]) and not user.delete("*")
    assert clouds.aws.left() == [theirs["VolumeId"]]


def test_a_volume_made_for_a_zone_without_room_goes_again_so_that_failover_goes_on(clouds, user):
    clouds.aws.no_capacity("us-east-1")
    cluster = user.launch("train", {"/data": {"name": "data", "size": 5}}, infra="aws")
    assert clouds.aws.writes().count("ec2:CreateVolume") == 2
    assert [one.place for one in volumes.store_of(user.last.env, "aws").ours()] == [cluster.place]
    assert str(cluster.place) == HOMES["aws"]


def test_fault_01_a_launch_that_is_killed_before_the_volume_is_attached_is_finished_by_the_next(clouds, user):
    user.apply("data", infra=HOMES["aws"], volume_size=1)

    def die(*_arguments):
        raise Killed

    with pytest.MonkeyPatch.context() as patch, pytest.raises(Killed):
        patch.setattr(attaching, "attach", die)
        user.launch("train", {"/data": "data"})
    assert not user.listed()["data"]["used_by"]
    clouds.aws.lose_reply("ec2:AttachVolume")
    assert user.launch("train", {}).status == "UP"
    assert user.listed()["data"]["used_by"] == ["train"] and len(clouds.aws.instances()) == 1


def test_a_volume_is_awaited_from_an_instance_that_is_being_deleted(clouds, user):
    user.launch("first", {"/data": {"name": "data", "size": 1}}, infra="aws")
    clouds.aws.transition_seconds = 3
    clouds.aws.preempt(clouds.aws.instances()[0].id)
    user.launch("second", {"/data": "data"})
    assert user.listed()["data"]["used_by"] == ["second"]


def test_fault_04_two_controllers_make_one_aws_volume(clouds, user, monkeypatch):
    both, make = threading.Barrier(2), Volumes.make
    monkeypatch.setattr(Volumes, "make", lambda *arguments: (both.wait(120), make(*arguments))[1])
    callers = [user.caller(volume="data", infra=HOMES["aws"], volume_size=1) for _number in range(2)]
    wanted = volumes.wanted_by(callers[0].request)
    stores = [volumes.store_of(caller.env, "aws") for caller in callers]
    place = stores[0].place_for(wanted)
    threads = [threading.Thread(target=store.create, args=(wanted, place, "tester")) for store in stores]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert clouds.aws.writes().count("ec2:CreateVolume") == 2 and len(clouds.aws.left()) == 1


@pytest.mark.parametrize(
    ("task", "why"),
    [
        ({"volumes": {"/d": {"name": "d", "size": 1}}, "num_nodes": 2}, "only one node can hold d"),
        ({"volumes": {"/d": {"name": "d", "size": 1, "sub_path": "x"}}}, "can't honour sub_path: x"),
        ({"resources": {"volumes": [{"path": "/d", "storage_type": "instance"}]}}, "can't honour storage_type"),
    ],
)
def test_what_aws_cannot_attach_is_refused_before_anything_is_made(clouds, user, task, why):
    with pytest.raises(InputError, match=why):
        user.caller(task=task, infra="aws").ensure_machines()
    plan = user.caller(task=task)(planning.plan)
    assert {choice.offer.place.provider for choice in plan.choices} == {"gcp"} and not writes(clouds)
