import time
from dataclasses import replace

import pytest
from ansible_collections.skylaunch.cluster.plugins.module_utils.cluster.failures import NoCapacityError
from ansible_collections.skylaunch.cluster.plugins.module_utils.cluster.model import Lifetime
from ansible_collections.skylaunch.cluster.plugins.module_utils.cluster.teardown import StillBillingError, ensure_absent
from ansible_collections.skylaunch.cluster.plugins.module_utils.plan.offer import Place
from ansible_collections.skylaunch.cluster.plugins.module_utils.providers.seeweb import plans
from ansible_collections.skylaunch.cluster.plugins.module_utils.task.model import Resources

from tests.fakes.seeweb.cloud import SIZE, UEFI_IMAGE, FakeSeeweb, error
from tests.integration.markets.suite import EndsItself, Keyed, KeyMayTravel, launched


class TestSeeweb(Keyed, KeyMayTravel, EndsItself):
    fake = FakeSeeweb
    key_file = (".seeweb_cloud/seeweb_keys", "[DEFAULT]\napi_key = {key}\n")

    def test_windows_plans_are_dropped_and_a_plan_without_a_region_gets_those_in_stock(self, harness):
        offer = harness.offer()
        listed = [replace(offer, instance_type="eCS4W"), replace(offer, place=Place("seeweb"))]
        assert harness.provider().localize(listed) == [offer]

    def test_a_gpu_plan_gets_the_image_with_drivers(self, harness):
        provider, _spec, machines = launched(harness)
        assert harness.bodies("create")[0]["image"] == "ubuntu-2204-nvidia-driver"
        assert provider.access(machines[0]).user == "ecuser"

    def test_uefi_wins_over_the_plans_default_and_over_a_newer_image_and_an_inactive_one_never_does(self, harness):
        harness.images |= {UEFI_IMAGE: True, "ubuntu-2404-nvidia-driver": True, "ubuntu-2404-uefi-nvidia-driver": False}
        launched(harness)
        assert harness.bodies("create")[0]["image"] == UEFI_IMAGE

    def test_only_a_plain_distribution_is_known_to_have_no_driver(self, harness):
        def why(image):
            return harness.provider().why_no_driver(harness.offer(), Resources(images={None: image} if image else {}))

        assert "resources.image_id" in why("ubuntu-2204")
        assert why(None) is why(UEFI_IMAGE) is why("ei123456") is None

    def test_the_longest_name_and_a_mark_fit_short_notes_and_the_size_comes_from_the_plan(self, harness):
        lifetime = Lifetime(int(time.time()) + 3600, 3600)
        (machine,) = launched(harness, {"allow_api_key_on_node": True}, name="x" * 40, lifetime=lifetime)[2]
        assert (machine.record, machine.offer, machine.expires_at) == (None, harness.offer(), lifetime.expires_at)

    def test_notes_that_have_room_hold_the_record(self, harness):
        harness.longest_notes = 1000
        _provider, spec, machines = launched(harness, {"allow_api_key_on_node": True})
        assert machines[0].record == spec.record

    def test_notes_that_version_0_1_wrote_are_read(self, harness):
        provider, spec, (machine,) = launched(harness)
        harness.machines[machine.id].name += f" {spec.record.encode()} self-0123456789abcdef"
        assert [each.record for each in provider.machines()] == [spec.record]

    def test_a_booted_server_is_not_running_until_its_action_is_complete(self, harness):
        provider = launched(harness)[0]
        harness.creation = "in-progress"
        assert [machine.state for machine in provider.machines()] == ["starting"]

    def test_a_server_whose_action_fails_is_rolled_back(self, harness):
        harness.creation = "failed"
        with pytest.raises(NoCapacityError):
            launched(harness)
        assert not harness.everything()

    def test_a_refusal_with_the_status_200_is_no_success(self, harness):
        harness.fail("create", harness.no_capacity)
        with pytest.raises(NoCapacityError, match="Plan is not available"):
            launched(harness)
        provider, spec, _machines = launched(harness)
        harness.fail("delete", error(200, "The server is protected"))
        with pytest.raises(StillBillingError, match="protected"):
            ensure_absent(provider, spec.key)


@pytest.mark.parametrize(
    ("label", "name"),
    [("A100 80GB", "A100"), ("L40s 48GB", "L40S"), ("RTX A6000 48GB", "RTXA6000"), ("H200 141GB", "H200")],
)
def test_gpus_are_named_as_in_price_lists(label, name):
    server = {"plan": "ECS1GPU", "location": "it-fr2", "plan_size": {**SIZE, "core": 4, "gpu_label": label}}
    assert plans.offer_of(server, None).accelerator.name == name
