import pytest
from ansible_collections.skylaunch.cluster.plugins.module_utils.engine import ending, storage, volumes
from ansible_collections.skylaunch.cluster.plugins.module_utils.errors import InputError

from tests.fakes.block_disks import HAS_LOOP_DEVICES

# Each is the dearest place of its cloud in the tests' price list.
HOMES = {"aws": "aws/us-east-2/us-east-2a", "gcp": "gcp/us-east1/us-east1-c"}


def need_loop_devices():
    if not HAS_LOOP_DEVICES:
        pytest.skip("needs loop devices")


class User:
    """Every call is that of a new controller, with an empty home."""

    def __init__(self, caller, **standing):
        self._caller, self._standing, self._calls = caller, standing, 0

    def caller(self, **given):
        self._calls += 1
        self.last = self._caller(f"home-{self._calls}", **{**self._standing, **given})
        return self.last

    def apply(self, volume, **given):
        return self.caller(volume=volume, **given)(volumes.apply)

    def launch(self, cluster, task_volumes, **given):
        return self.caller(cluster=cluster, task={"volumes": task_volumes}, **given).ensure_machines()

    def down(self, cluster):
        return self.caller(cluster=cluster)(ending.tear_down).changed

    def listed(self, kinds=("volume", "disks"), **given):
        return {row["name"]: row for row in self.caller(**given)(storage.show, kinds)}

    def delete(self, name, **given):
        return self.caller(storage=name, **given)(storage.delete)


def hand_a_file_to_the_next_cluster(user, machine_of):
    """The volume `data` exists. `machine_of` gives a cluster's test machine, and its user."""
    machine, login = machine_of(user.launch("first", {"/data": "data"}))
    machine.run(["sh", "-c", "mountpoint /data && echo 42 >/data/result && sync -f /data"], login)
    assert user.listed()["data"]["used_by"] == ["first"]
    with pytest.raises(InputError, match="'data' is in use by the cluster 'first', and is spared"):
        user.delete("data")
    user.down("first")
    listed = user.listed()
    assert list(listed) == ["data"] and not listed["data"]["used_by"]
    assert listed["data"]["last_used_at"] >= listed["data"]["created_at"] - 1

    second, login = machine_of(user.launch("second", {"/elsewhere": "data"}))
    assert second is not machine and second.run(["cat", "/elsewhere/result"], login).stdout == "42\n"
    user.down("second")
    assert user.delete("data") and not user.delete("data") and not user.listed()
