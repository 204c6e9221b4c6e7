from dataclasses import replace

import pytest
from ansible_collections.skylaunch.cluster.plugins.module_utils.cluster.failures import NoCapacityError
from ansible_collections.skylaunch.cluster.plugins.module_utils.plan.offer import Place
from ansible_collections.skylaunch.cluster.plugins.module_utils.task.model import Resources

from tests.contract.suite import take_down
from tests.fakes.oci import sdk
from tests.fakes.oci.cloud import FakeOci, pem_of
from tests.integration.bigclouds.suite import BigCloud, launched


class TestOci(BigCloud):
    fake = FakeOci

    def open_ports(self, cloud):
        (rules,) = cloud.rules.values()
        spans = [rule["tcpOptions"]["destinationPortRange"] for rule in rules if "tcpOptions" in rule]
        return [(span["min"], span["max"]) for span in spans if span["min"] != 22]

    @pytest.mark.parametrize(
        ("name", "shape", "config"),
        [
            ("VM.Standard.E4.Flex$_8_32", "VM.Standard.E4.Flex", {"ocpus": 4, "memoryInGBs": 32}),
            ("VM.Standard.A1.Flex$_4_24", "VM.Standard.A1.Flex", {"ocpus": 4, "memoryInGBs": 24}),
            ("VM.GPU.A10.1", "VM.GPU.A10.1", None),
        ],
    )
    def test_a_price_lists_name_becomes_a_shape_with_oracles_own_image(self, harness, name, shape, config):
        launched(harness, offer={"instance_type": name}, resources=Resources(disk_size=20, disk_tier="high"))
        (body,) = harness.bodies("launch_instance")
        assert (body["shape"], body.get("shapeConfig")) == (shape, config)
        disk = {"bootVolumeSizeInGBs": 50, "bootVolumeVpusPerGB": 100}
        assert body["sourceDetails"] == {"sourceType": "image", "imageId": "ocid1.image.oc1..ubuntu", **disk}

    def test_a_preemptible_instance_leaves_no_disk_and_is_never_stopped(self, harness):
        provider, _spec, machines = launched(harness, offer={"use_spot": True})
        action = harness.bodies("launch_instance")[0]["preemptibleInstanceConfig"]["preemptionAction"]
        assert action == {"type": "TERMINATE", "preserveBootVolume": False}
        assert provider.why_not_stop(machines[0])

    def test_no_capacity_comes_as_a_500_and_is_not_retried(self, harness):
        harness.limit_capacity(0)
        with pytest.raises(NoCapacityError):
            launched(harness)
        assert len(harness.bodies("launch_instance")) == 1

    @pytest.mark.parametrize("obstacle", ["is_administrator", "tags_have_spread"])
    def test_fault_51_where_no_identity_can_be_had_the_launch_goes_on_and_reap_is_needed(self, harness, obstacle):
        setattr(harness, obstacle, False)
        provider, spec, (machine,) = launched(harness)
        assert provider.node_settings(machine) is None and provider.needs_reap(machine)
        take_down(harness, spec)

    @pytest.mark.parametrize("setting", [None, True])
    def test_fault_51_an_identity_is_made_unless_the_user_has_one(self, harness, setting):
        provider, _spec, (machine,) = launched(harness, {"instance_principal": setting})
        assert provider.node_settings(machine)
        assert len(harness.iam["policies"]) == len(harness.iam["groups"]) == (setting is None)

    def test_only_subscribed_regions_are_offered(self, harness):
        elsewhere = replace(harness.offer(), place=Place("oci", "eu-frankfurt-1"))
        assert harness.provider().localize([elsewhere, harness.offer()]) == [harness.offer()]

    def test_the_users_own_compartment_and_private_subnet_are_used(self, harness):
        subnet = harness.store("subnet", "us-phoenix-1", {"vcnId": "theirs", "prohibitPublicIpOnVnic": True})["id"]
        configs = {"default": {"compartment_ocid": "ocid1.compartment.oc1..ml"}, "us-phoenix-1": {"vcn_subnet": subnet}}
        provider, _spec, machines = launched(harness, {"region_configs": configs, "instance_principal": False})
        (body,) = harness.bodies("launch_instance")
        assert body["compartmentId"] == "ocid1.compartment.oc1..ml"
        assert (body["createVnicDetails"]["subnetId"], body["createVnicDetails"]["assignPublicIp"]) == (subnet, False)
        assert "create_vcn" not in harness.write_calls()
        assert provider.node_settings(machines[0]) is None

    def test_the_session_of_a_named_profile_signs_and_a_wrong_key_is_reported(self, harness, tmp_path):
        (tmp_path / "token").write_text("of-a-session\n")
        (tmp_path / "other.pem").write_text(pem_of("someone else"))
        more = f"[session]\nsecurity_token_file={tmp_path}/token\n[other]\nkey_file={tmp_path}/other.pem\n"
        harness.config.write_text(harness.config.read_text() + more)
        assert not harness.provider(oci_config_profile="session").check().problems
        assert 'keyId="ST$of-a-session"' in harness.calls[-1][2].headers["Authorization"]
        assert "NotAuthenticated" in harness.provider(oci_config_profile="other").check().problems[0]
        assert "absent" in harness.provider(oci_config_profile="absent").check().problems[0]

    def test_a_variable_names_the_key_where_the_profile_can_not(self, harness):
        moved = harness.config.with_name("key.pem").rename(harness.config.with_name("moved.pem"))
        assert "key.pem" in harness.provider().check().problems[0]
        assert not harness.provider({**harness.environment, "OCI_CLI_KEY_FILE": str(moved)}).check().problems

    def test_fault_16_a_broken_configuration_is_not_quoted(self, harness):
        harness.config.write_text("pass_phrase=hunter2\n")
        (problem,) = harness.provider().check().problems
        assert str(harness.config) in problem and "hunter2" not in problem

    def test_the_endpoints_are_oracles(self, harness):
        api = harness.provider(api_endpoint=None).api
        assert [api.endpoint(service, "us-phoenix-1") for service in ("iaas", "identity", "auth")] == [
            "https://iaas.us-phoenix-1.oraclecloud.com",
            "https://identity.us-phoenix-1.oci.oraclecloud.com",
            "https://auth.us-phoenix-1.oraclecloud.com",
        ]


@pytest.mark.parametrize("body", [{"protocol": "6"}, {"protocol": "6", "direction": "IN"}, {"port": 22}])
def test_the_fake_refuses_what_the_sdk_has_not(body):
    with pytest.raises(AssertionError):
        sdk.assert_fits("core", body, "AddSecurityRuleDetails", True)
