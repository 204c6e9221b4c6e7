from dataclasses import replace

import pytest
from ansible_collections.skylaunch.cluster.plugins.module_utils.cluster.failures import NoCapacityError, QuotaError
from ansible_collections.skylaunch.cluster.plugins.module_utils.cluster.reconcile import ensure_present
from ansible_collections.skylaunch.cluster.plugins.module_utils.cluster.teardown import (
    StillBillingError,
    ensure_absent,
    ensure_stopped,
)
from ansible_collections.skylaunch.cluster.plugins.module_utils.providers.do import droplets
from ansible_collections.skylaunch.cluster.plugins.module_utils.task.model import Resources

from tests.contract.harness import new_public_key
from tests.fakes.do.cloud import SIZES, FakeDigitalOcean, error
from tests.integration.markets.suite import EndsItself, Keyed, KeyMayTravel, launched


class TestDigitalOcean(Keyed, KeyMayTravel, EndsItself):
    fake = FakeDigitalOcean
    key_file = (".config/doctl/config.yaml", "access-token: other\ncontext: work\nauth-contexts:\n  work: {key}\n")

    def test_droplets_with_and_without_gpus_are_both_listed_and_get_their_own_images(self, harness):
        provider, spec, machines = launched(harness)
        plain = next(offer for offer in provider.offers(Resources(), 1) if not offer.accelerator)
        ensure_present(provider, replace(harness.spec("plain", num_nodes=1), offer=plain))
        assert [body["image"] for body in harness.bodies("droplets_create")] == ["gpu-h100x1-base", "ubuntu-24-04-x64"]
        assert len(provider.machines()) == 2
        assert machines[0].record == spec.record

    def test_a_key_that_the_user_has_uploaded_is_used_and_kept(self, harness):
        harness.keys["7"] = theirs = {"id": 7, "name": "laptop", "public_key": new_public_key()}
        provider, spec, machines = launched(harness, public_key=theirs["public_key"])
        assert harness.machines[machines[0].id].data["ssh_keys"] == [7]
        ensure_absent(provider, spec.key)
        assert harness.everything() == ["key 7"]

    def test_a_droplet_that_ignores_the_shutdown_is_powered_off(self, harness):
        provider, spec, machines = launched(harness)
        harness.obeys_shutdown, provider.shutdown_seconds = False, 0.1
        harness.fail("write", harness.pending, times=2)
        ensure_stopped(provider, spec.key)
        assert not harness.machines[machines[0].id].running

    @pytest.mark.parametrize(
        "words", ["creating this droplet will exceed your droplet limit", "This size is currently restricted"]
    )
    def test_fault_17_the_teams_limits_are_quotas_in_every_region(self, harness, words):
        harness.fail("create", error(422, "unprocessable_entity", words))
        with pytest.raises(QuotaError) as refusal:
            launched(harness)
        assert refusal.value.scope == "provider"

    def test_fault_05_a_droplet_that_is_still_being_made_is_rolled_back_once_it_is_unlocked(self, harness):
        provider = harness.provider()
        harness.locked_for = 3 * provider.caller.tries
        harness.limit_capacity(1)
        with pytest.raises(NoCapacityError):
            ensure_present(provider, harness.spec())
        assert not harness.everything()

    def test_fault_07_a_droplet_that_stays_locked_is_named_and_keeps_no_other_billing(self, harness):
        provider, spec = harness.provider(), harness.spec()
        head = ensure_present(provider, spec).machines[0]
        harness.machines[head.id].data["locked_for"], provider.unlock_seconds = 10**6, 0
        with pytest.raises(StillBillingError, match=head.id):
            ensure_absent(provider, spec.key)
        assert harness.machine_ids() == [head.id]

    def test_check_says_that_an_account_is_locked(self, harness):
        harness.account_status = "locked"
        assert "locked this account" in harness.provider().check().problems[0]

    def test_only_a_plain_distribution_is_known_to_have_no_driver(self, harness):
        def why(image):
            return harness.provider().why_no_driver(harness.offer(), Resources(images={None: image} if image else {}))

        assert "resources.image_id" in why("ubuntu-24-04-x64")
        assert why(None) is why("gpu-h100x1-base") is why("123456") is None

    def test_the_longest_record_fits_in_tags(self, harness):
        spec = harness.spec(new_public_key()[-60:] * 2 + new_public_key(), new_public_key(), num_nodes=1)
        assert ensure_present(harness.provider(), spec).machines[0].record == spec.record
        assert len(harness.tags) > 1


@pytest.mark.parametrize(
    ("model", "name"), [("nvidia_h100", "H100"), ("nvidia_rtx6000_ada", "RTX6000-Ada"), ("amd_mi300x", "MI300X")]
)
def test_gpus_are_named_as_tasks_name_them(model, name):
    size = {**SIZES["gpu-l40sx1-48gb"], "regions": ["tor1"], "gpu_info": {"count": 1, "model": model}}
    assert [offer.accelerator.name for offer in droplets.offers_of(size)] == [name]
