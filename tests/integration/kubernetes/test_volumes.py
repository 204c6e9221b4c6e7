"""Named volumes against a real API server, with the manual's roles."""

import pytest
from ansible_collections.skylaunch.cluster.plugins.module_utils.engine import planning
from ansible_collections.skylaunch.cluster.plugins.module_utils.errors import InputError, SkyError

from tests.fakes.kubernetes.control_plane import until
from tests.integration.kubernetes.support import environment_of
from tests.integration.storage.support import User, hand_a_file_to_the_next_cluster
from tests.support.engine import Caller

FILE = {"name": "data", "type": "k8s-pvc", "size": "1Gi"}
CLASSES = "/apis/storage.k8s.io/v1/storageclasses"


def user_of(kube, folder, account="viewer"):
    environ = {**environment_of(folder, kube.context(account)), "HOME": str(folder), "USER": "tester"}

    def caller(home, check_mode=False, **given):
        variables = {"cpus": 1, "providers": ["kubernetes"], "owner": "tester", **given}
        return Caller(variables, {**environ, "SKYLAUNCH_HOME": str(folder / home)}, check_mode)

    return User(caller)


@pytest.fixture
def provision():
    """Does a storage class's part: a disk for one claim."""
    made = []

    def provision(kube, name, can_grow):
        kube.call(
            "POST", CLASSES, {"metadata": {"name": name}, "provisioner": "x.io/y", "allowVolumeExpansion": can_grow}
        )
        disk = {"capacity": {"storage": "1Gi"}, "accessModes": ["ReadWriteOnce"], "hostPath": {"path": "/disk"}}
        spec = {**disk, "storageClassName": name}
        kube.call("POST", "/api/v1/persistentvolumes", {"metadata": {"name": name}, "spec": spec})
        made.append((kube, name))
        return {"storage_class_name": name}

    yield provision
    for kube, name in made:
        for path in (CLASSES, "/api/v1/persistentvolumes"):
            kube.call("DELETE", f"{path}/{name}")


def test_a_file_on_a_named_volume_is_read_by_the_next_cluster(cluster_with_machines, tmp_path, provision):
    kube = cluster_with_machines
    user = user_of(kube, tmp_path, "member")
    assert user.apply({**FILE, "config": provision(kube, "handed-over", False)})
    hand_a_file_to_the_next_cluster(user, lambda cluster: (kube.machine(cluster.machines[0].id), "root"))
    assert not kube.left()


def test_a_claim_grows_where_its_class_allows(kube, tmp_path, provision):
    user = user_of(kube, tmp_path)
    for name, can_grow in (("fixed", False), ("elastic", True)):
        file = {**FILE, "name": name, "config": provision(kube, name, can_grow), "labels": {"team": "ml"}}
        assert user.apply(file) and not user.apply(file)
        until(lambda name=name: kube.get("persistentvolumeclaims", name)["status"]["phase"] == "Bound", "a disk")
    assert user.apply("elastic", volume_size=3) and not user.apply("elastic", volume_size=3)
    with pytest.raises(SkyError, match="must support resize"):
        user.apply("fixed", volume_size=3)
    with pytest.raises(InputError, match="has ReadWriteOnce, and that can't be changed"):
        user.apply({**FILE, "name": "fixed", "config": {"access_mode": "ReadWriteMany"}})
    assert {name: row["size_gib"] for name, row in user.listed().items()} == {"elastic": 3, "fixed": 1}


def test_claims_that_are_not_ours_or_in_use_by_any_pod_are_spared(kube, tmp_path):
    user = user_of(kube, tmp_path)
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "500M"}}}
    copy = {"name": "theirs", "labels": {"skylaunch-volume": "data"}}
    kube.call("POST", kube.path("persistentvolumeclaims"), {"metadata": copy, "spec": spec})
    user.apply(FILE)
    kube.add_pod("notebook", volumes=[{"name": "d", "persistentVolumeClaim": {"claimName": "data"}}])
    assert not user.apply({**FILE, "name": "theirs", "use_existing": True})
    assert {name: row["used_by"] for name, row in user.listed().items()} == {"data": ["notebook"]}
    for name, why in (("theirs", "was not made by Skylaunch"), ("data", "is in use by notebook")):
        with pytest.raises(InputError, match=why):
            user.delete(name)
        assert "deletionTimestamp" not in kube.get("persistentvolumeclaims", name)["metadata"]


def test_each_namespace_has_its_own_names(kube, tmp_path):
    user = user_of(kube, tmp_path)
    kube.add_namespace("research")
    assert user.apply({**FILE, "config": {"namespace": "research"}})
    with pytest.raises(InputError, match="there is no volume 'data' on kubernetes"):
        user.caller(task={"volumes": {"/d": "data"}})(planning.plan)
    there = {"kubernetes": {"namespace": "research"}}
    assert user.caller(task={"volumes": {"/d": "data"}}, config=there)(planning.plan).choices
    assert user.listed(config=there)["data"]["id"] == "research/data"
    assert user.delete("research/data", config=there) and not kube.left()
