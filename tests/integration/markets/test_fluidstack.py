import pytest
from ansible_collections.skylaunch.cluster.plugins.module_utils.cluster import reconcile
from ansible_collections.skylaunch.cluster.plugins.module_utils.cluster.failures import NoCapacityError
from ansible_collections.skylaunch.cluster.plugins.module_utils.cluster.teardown import ensure_absent
from ansible_collections.skylaunch.cluster.plugins.module_utils.providers.fluidstack.provider import accelerator_name

from tests.contract.harness import new_public_key
from tests.contract.suite import take_down
from tests.fakes.fluidstack.cloud import FakeFluidstack
from tests.integration.markets.suite import Keyed, KeyMayTravel, launched
from tests.support.ansible import Controller


class TestFluidstack(Keyed, KeyMayTravel):
    fake = FakeFluidstack
    key_file = (".fluidstack/api_key", "{key}\n")

    def check_running_cluster(self, cloud, machine, launch):
        """Fault 12, with no record to go by."""
        variables = {"sky_cluster": "journey", "sky_config": {"fluidstack": cloud.settings}, "sky_gpus": "H100:8"}
        controller = Controller(cloud.bed.folder / "controller", cloud.environment, variables)
        assert "the cluster has RTXA6000:2" in controller.run("launch", "--check", sky_run="true", fails=True).output

    def test_fault_18_every_page_is_read_when_they_count_from_0(self, harness):
        made = {launched(harness, name=name)[2][0].id for name in "abc"}
        harness.first_page, harness.page_size = 0, 1
        assert {machine.id for machine in harness.provider().machines()} == made

    @pytest.mark.parametrize("order", [1, -1], ids=["its-uploader-first", "its-borrower-first"])
    def test_down_does_not_lock_the_user_out_of_another_cluster_with_the_same_key(self, harness, order):
        key = new_public_key()
        first, last = [launched(harness, name=name, public_key=key)[1] for name in "ab"][::order]
        ensure_absent(harness.provider(), first.key)
        (left,) = harness.machines
        assert harness.lets_in(left)
        assert not harness.provider().leftovers()
        take_down(harness, last)

    def test_an_instance_that_fails_out_of_sight_is_given_up_and_deleted(self, harness, monkeypatch):
        monkeypatch.setattr(reconcile, "_VANISHED_AFTER_SECONDS", 0.1)
        harness.new_ones_fail = True
        with pytest.raises(NoCapacityError):
            launched(harness)
        assert not harness.everything()


@pytest.mark.parametrize(
    ("gpu_type", "name"),
    [
        ("H100_PCIE_80GB", "H100"),
        ("H100_SXM5_80GB", "H100-SXM"),
        ("A100_SXM4_40GB", "A100"),
        ("A100_PCIE_80GB", "A100-80GB"),
        ("A100_NVLINK_80GB", "A100-80GB-NVLINK"),
        ("TESLA_V100_16GB", "V100"),
        ("RTX_A4000_16GB", "RTXA4000"),
        ("RTX_A6000_ADA_48GB", "RTX6000-Ada"),
    ],
)
def test_gpus_are_named_as_in_price_lists(gpu_type, name):
    assert accelerator_name(gpu_type) == name
