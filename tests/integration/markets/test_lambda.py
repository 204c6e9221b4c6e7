import importlib
from dataclasses import replace

import pytest
from ansible_collections.skylaunch.cluster.plugins.module_utils.cluster.failures import (
    BadRequestError,
    NoCapacityError,
    QuotaError,
)
from ansible_collections.skylaunch.cluster.plugins.module_utils.cluster.reconcile import ensure_present
from ansible_collections.skylaunch.cluster.plugins.module_utils.plan.offer import Place
from ansible_collections.skylaunch.cluster.plugins.module_utils.task.model import Resources

from tests.contract.suite import sized, take_down
from tests.integration.markets.suite import EndsItself, Keyed, KeyMayTravel, launched

fake = importlib.import_module("tests.fakes.lambda.cloud")


class TestLambda(Keyed, KeyMayTravel, EndsItself):
    fake = fake.FakeLambda
    key_file = (".lambda_cloud/lambda_keys", "api_key = {key}\n")

    def test_ports_get_a_rule_set_that_grows_and_goes_with_the_cluster(self, harness):
        provider, spec, machines = launched(harness, resources=Resources(ports=("8000",)))
        assert not provider.open_ports(spec, machines)
        assert provider.open_ports(replace(spec, resources=Resources(ports=("9000-9002",))), machines)
        ((id, ruleset),) = harness.rulesets.items()
        assert [rule["port_range"] for rule in ruleset["rules"]] == [[22, 22], [8000, 8000], [9000, 9002]]
        assert harness.bodies("launch_instance")[0]["firewall_rulesets"] == [{"id": id}]
        take_down(harness, spec)

    def test_a_port_for_a_cluster_that_was_made_without_any_is_refused(self, harness):
        provider, spec, machines = launched(harness)
        with pytest.raises(BadRequestError, match="Run down"):
            provider.open_ports(replace(spec, resources=Resources(ports=("8000",))), machines)

    def test_us_south_1_gets_no_rule_set_and_says_so(self, harness):
        south = harness.next_offer()
        harness.offer = lambda: south
        provider, spec, machines = launched(harness, resources=Resources(ports=("8000",)))
        assert "do not apply in us-south-1" in provider.validate(spec)[0]
        assert not provider.open_ports(replace(spec, resources=Resources(ports=("9000",))), machines, exactly=True)
        assert not harness.bodies("create_firewall_ruleset")

    def test_one_node_does_without_a_private_address_but_cannot_grow(self, harness):
        harness.lists_private_ips = False
        provider, spec, (machine,) = launched(harness)
        assert (machine.hosts[0].internal_ip, provider.access(machine).host) == (
            "127.0.0.1",
            harness.machines[machine.id].ip,
        )
        with pytest.raises(BadRequestError, match=f"no private address for {machine.id}"):
            ensure_present(provider, sized(spec, 2))
        assert harness.machine_ids() == [machine.id]

    def test_new_nodes_without_private_addresses_are_given_up_but_not_those_that_have_run(self, harness):
        provider, spec = harness.provider(), harness.spec(num_nodes=2)
        harness.lists_private_ips = False
        with pytest.raises(NoCapacityError, match="no private address"):
            ensure_present(provider, spec)
        assert not harness.everything()

        harness.lists_private_ips = True
        ensure_present(provider, spec)
        harness.lists_private_ips = False
        assert not ensure_present(provider, spec).changed

    def test_a_region_without_stock_costs_no_launch_call(self, harness):
        here = harness.offer()
        elsewhere = replace(here, place=Place("lambda", "us-west-1"))
        assert harness.provider().localize([elsewhere, here]) == [here]
        harness.regions_in_stock = []
        with pytest.raises(NoCapacityError):
            launched(harness)
        assert not harness.bodies("launch_instance")

    def test_fault_17_quota_is_told_from_a_lack_of_stock(self, harness):
        harness.fail("create", fake.error(400, "global/quota-exceeded"))
        with pytest.raises(QuotaError):
            launched(harness)

    def test_fault_03_a_killed_launchs_late_machines_are_waited_for_not_made_again(self, harness):
        harness.hide_new_machines(0.4)
        harness.provider().create(harness.spec(), [0, 1])
        provider = harness.provider()
        provider.listing_lag = 0.8
        ensure_present(provider, harness.spec())
        assert len(harness.bodies("launch_instance")) == 2

    def test_an_unhealthy_instance_is_not_given_up(self, harness):
        provider, spec, machines = launched(harness)
        harness.set_power(machines[0].id, False)
        assert [(each.state, each.reason) for each in provider.machines(spec.key)] == [
            ("starting", "Lambda lists it as unhealthy")
        ]

    @pytest.mark.parametrize(("image", "kind"), [("lambda-stack-24-04", "family"), ("0123abcd" * 4, "id")])
    def test_an_image_is_a_family_or_an_id(self, harness, image, kind):
        launched(harness, resources=Resources(images={None: image}))
        assert harness.bodies("launch_instance")[0]["image"] == {kind: image}
