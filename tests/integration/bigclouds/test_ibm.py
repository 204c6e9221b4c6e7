from dataclasses import replace

import pytest
from ansible_collections.skylaunch.cluster.plugins.module_utils.cluster.failures import NoCapacityError, QuotaError
from ansible_collections.skylaunch.cluster.plugins.module_utils.cluster.reconcile import ensure_present
from ansible_collections.skylaunch.cluster.plugins.module_utils.cluster.teardown import ensure_stopped
from ansible_collections.skylaunch.cluster.plugins.module_utils.task.model import Accelerator, Resources

from tests.contract.suite import take_down
from tests.fakes.common.cloud import API_KEY
from tests.fakes.ibm import sdk
from tests.fakes.ibm.cloud import ADDRESSES, GROUPS, PROFILE, FakeIbm
from tests.integration.bigclouds.suite import BigCloud, launched


class TestIbm(BigCloud):
    fake = FakeIbm

    def open_ports(self, cloud):
        (group,) = cloud.resources[GROUPS].values()
        return [(rule["port_min"], rule["port_max"]) for rule in group["rules"] if rule.get("port_min", 22) != 22]

    def test_skypilots_file_gives_the_key_and_the_resource_group(self, harness, tmp_path):
        (tmp_path / ".ibm").mkdir()
        (tmp_path / ".ibm/credentials.yaml").write_text(f"iam_api_key: {API_KEY}\nresource_group_id: 5018a8564e\n")
        provider = harness.provider({"HOME": str(tmp_path)}, remote_identity="NO_UPLOAD")
        (machine,) = ensure_present(provider, harness.spec(num_nodes=1)).machines
        named = [request.body for name, kind, request in harness.calls if "name" in (request.body or {})]
        assert [body["resource_group"] for body in named] == [{"id": "5018a8564e"}] * 6
        assert named[-1]["image"] == {"id": "r006-new"}
        assert provider.node_settings(machine) is None

    @pytest.mark.parametrize("right", ["may_make_profiles", "may_grant"])
    def test_fault_51_where_no_identity_can_be_had_the_launch_goes_on_and_reap_is_needed(self, harness, right):
        setattr(harness, right, False)
        provider, spec, (machine,) = launched(harness)
        assert provider.node_settings(machine) is None and provider.needs_reap(machine)
        take_down(harness, spec)

    def test_fault_51_a_cluster_gets_a_profile_for_its_own_machines_even_after_a_lost_reply(self, harness):
        harness.lose_next_create_reply()
        provider, _spec, (machine,) = launched(harness)
        assert provider.node_settings(machine)
        granted = {grant[1:] for grant in harness.policies}
        assert granted == {("instanceId", machine.id), ("floatingIpId", machine.details["address"])}

    def test_the_users_own_profile_is_used_and_none_is_made(self, harness):
        launched(harness, {"trusted_profile_id": PROFILE})
        link = harness.bodies("create_instance")[0]["default_trusted_profile"]
        assert link == {"target": {"id": PROFILE}, "auto_link": True}
        assert not harness.profiles

    def test_fault_16_a_wrong_key_is_reported_and_not_shown(self, harness):
        (problem,) = harness.provider({"IC_API_KEY": "wrong-key-123"}).check().problems
        assert "BXNIM0415E" in problem and "Set IBMCLOUD_API_KEY" in problem
        assert "wrong-key-123" not in problem

    def test_a_preempted_instance_is_replaced_at_the_address_that_it_left(self, harness):
        provider, spec, (first,) = launched(harness, offer={"use_spot": True})
        assert harness.bodies("create_instance")[0]["availability_policy"] == {"preemption": "delete"}
        assert provider.why_not_stop(first)
        harness.delete_instance(None, "us-east", first.id)
        assert "floating IP" in [leftover.kind for leftover in provider.leftovers()]

        (second,) = ensure_present(provider, spec).machines
        (address,) = harness.resources[ADDRESSES].values()
        assert harness.addresses_of(harness.machines[second.id]) == [address]
        take_down(harness, spec)

    def test_a_preempted_instance_is_replaced_in_another_zone_and_its_old_address_is_released(self, harness):
        provider, spec, (first,) = launched(harness, offer={"use_spot": True})
        harness.delete_instance(None, "us-east", first.id)
        ensure_present(provider, replace(spec, offer=harness.next_offer()))
        assert [each["zone"]["name"] for each in harness.resources[ADDRESSES].values()] == ["us-east-3"]

    def test_fault_17_the_quota_of_floating_ips_rules_out_only_the_zone(self, harness):
        harness.addresses_per_zone = 0
        with pytest.raises(QuotaError) as refusal:
            launched(harness)
        assert refusal.value.scope == "zone"
        assert not harness.everything()

    def test_the_default_image_is_known_to_have_no_driver_and_the_plan_says_so(self, harness):
        provider, offer = harness.provider(), replace(harness.offer(), accelerator=Accelerator("L4"))
        assert provider.validate(replace(harness.spec(), offer=offer)) == [provider.why_no_driver(offer, Resources())]
        assert provider.why_no_driver(offer, Resources(images={None: "r006-mine"})) is None

    def test_fault_05_an_instance_that_finds_no_capacity_is_rolled_back(self, harness):
        harness.cannot_start = True
        with pytest.raises(NoCapacityError, match="cannot_start_capacity"):
            launched(harness)
        assert not harness.everything()

    def test_a_start_that_found_no_capacity_keeps_the_machine(self, harness):
        provider, spec, machines = launched(harness)
        ensure_stopped(provider, spec.key)
        harness.cannot_start = True
        provider.start(machines, spec.lifetime)
        harness.cannot_start = False
        assert ensure_present(provider, spec).machines[0].id == machines[0].id


@pytest.mark.parametrize("rule", [{"protocol": "tcp"}, {"protocol": "all", "direction": "inbound"}, {"port": 22}])
def test_the_fake_refuses_what_the_sdk_has_not(rule):
    with pytest.raises(AssertionError):
        sdk.assert_request_fits("create_security_group_rule", rule)
