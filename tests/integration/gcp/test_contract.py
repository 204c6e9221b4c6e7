import pytest

from tests.contract.suite import ApiContract, KillSweep
from tests.fakes.gcp.cloud import SHARED, FakeGcp


@pytest.mark.parametrize("kind", ["vm", "mig", "tpu"])
class TestContract(ApiContract):
    test_fault_01_a_launch_cut_off_anywhere_leaks_nothing = None  # TestKillSweep has it


@pytest.mark.parametrize("kind", ["vm", "mig", "tpu"])
class TestKillSweep(KillSweep):
    """VMs start from a project without a network, so that making ours is cut off too."""

    @pytest.fixture
    def gcp(self, kind):
        with FakeGcp(default_network=kind != "vm") as fake:
            yield fake

    def empty_account(self, harness):
        world = harness.gcp.world
        with world.lock:
            world.operations.clear()
            for collection in (*SHARED, "firewalls"):
                for path in world.all(collection):
                    if "skylaunch" in path:
                        del world.resources[path]
