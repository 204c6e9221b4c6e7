from ansible_collections.skylaunch.cluster.plugins.module_utils.cluster.teardown import ensure_absent
from ansible_collections.skylaunch.cluster.plugins.module_utils.task.model import Resources

from tests.contract.harness import new_public_key
from tests.contract.suite import take_down
from tests.fakes.hyperbolic.cloud import FakeHyperbolic
from tests.integration.markets.suite import Keyed, KeyMayTravel, MapsPorts, launched


class TestHyperbolic(Keyed, KeyMayTravel, MapsPorts):
    fake = FakeHyperbolic
    key_file = (".hyperbolic/config.json", '{"api_key": "{key}"}')

    def check_running_cluster(self, cloud, machine, launch):
        assert "can't end themselves, so the rules above hold only while reap runs on a timer" in launch.output
        newcomer = new_public_key()
        cloud.provider().authorize(cloud.provider().machines(), newcomer)
        assert newcomer in machine.node.path("/home/ubuntu/.ssh/authorized_keys").read_text()

    def test_only_virtual_machines_that_are_enabled_are_offered(self, harness):
        assert harness.provider().offers(Resources(), 1) == [harness.offer()]

    def test_a_key_that_two_clusters_share_goes_with_the_last(self, harness):
        key = new_public_key()
        first, second = (launched(harness, name=name, public_key=key)[1] for name in "ab")
        ensure_absent(harness.provider(), first.key)
        assert len(harness.keys) == 1
        take_down(harness, second)
