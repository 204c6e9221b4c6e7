import json
import time
from dataclasses import replace

import pytest
from ansible_collections.skylaunch.cluster.plugins.module_utils.cluster.failures import (
    QuotaError,
    UnknownRefusalError,
    UnreachableError,
)
from ansible_collections.skylaunch.cluster.plugins.module_utils.cluster.model import Lifetime
from ansible_collections.skylaunch.cluster.plugins.module_utils.cluster.reconcile import ensure_present
from ansible_collections.skylaunch.cluster.plugins.module_utils.cluster.teardown import end_from_inside, ensure_stopped
from ansible_collections.skylaunch.cluster.plugins.module_utils.errors import InputError
from ansible_collections.skylaunch.cluster.plugins.module_utils.plan.offer import Place
from ansible_collections.skylaunch.cluster.plugins.module_utils.task.model import Resources
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from tests.contract.suite import ApiContract, take_down
from tests.fakes.common.cloud import API_KEY
from tests.fakes.common.journey import Journey
from tests.fakes.nebius.cloud import ACCOUNT, PROJECT, FakeNebius
from tests.fakes.nebius.server import refusal


def launched(harness, settings=None, offer=None, **more):
    spec = harness.spec(num_nodes=1, **more)
    spec = replace(spec, offer=replace(spec.offer, **offer or {}))
    provider = harness.provider(**settings or {})
    return provider, spec, ensure_present(provider, spec).machines


class TestNebius(Journey, ApiContract):
    fake = FakeNebius

    def test_a_machine_that_powers_itself_off_is_not_restarted_and_lives_in_the_oldest_project(self, harness):
        provider, spec, machines = launched(harness)
        (request,) = harness.bodies("create_instance")
        assert (request["spec"]["recovery_policy"], request["metadata"]["parent_id"]) == ("FAIL", PROJECT)
        assert machines[0].record == spec.record
        assert "/" not in provider.access(machines[0]).host
        elsewhere = replace(spec.offer, place=Place("nebius", "eu-west1"))
        assert provider.localize([elsewhere, spec.offer]) == [spec.offer]

    def test_the_task_and_the_settings_reach_the_request(self, harness):
        region = {"subnet_id": "vpcsubnet-e00z", "filesystems": [{"filesystem_id": "computefilesystem-e00a"}]}
        settings = {"use_internal_ips": True, "disk_encrypted": True, "region_configs": {"eu-north1": region}}
        wanted = Resources(disk_size=100, disk_tier="high", network_tier="best", labels={"team": "vision"})
        whole = {"instance_type": "gpu-h100-sxm_8gpu-128vcpu-1600gb"}
        provider, spec, _machines = launched(harness, settings, whole, resources=wanted)
        (request,), (gpu_cluster,) = harness.bodies("create_instance"), harness.parts_of("GpuCluster")
        assert request["metadata"]["labels"]["team"] == "vision"
        assert request["spec"]["boot_disk"]["managed_disk"]["spec"] == {
            "type": "NETWORK_SSD_IO_M3",
            "size_gibibytes": "186",
            "disk_encryption": {"type": "DISK_ENCRYPTION_MANAGED"},
            "source_image_family": {"image_family": "ubuntu24.04-cuda13.0"},
        }
        (interface,) = request["spec"]["network_interfaces"]
        assert interface["subnet_id"] == "vpcsubnet-e00z" and "public_ip_address" not in interface
        assert request["spec"]["gpu_cluster"]["id"] == gpu_cluster["metadata"]["id"]
        assert gpu_cluster["spec"] == {"infiniband_fabric": "fabric-2"}
        assert request["spec"]["filesystems"][0]["mount_tag"] in request["spec"]["cloud_init_user_data"]
        assert "186 GiB" in provider.validate(spec)[0]
        take_down(harness, spec)

    def test_a_preempted_machine_is_failed_and_is_replaced(self, harness):
        provider, spec, (machine,) = launched(harness, offer={"use_spot": True})
        assert {"preemptible", "follows_spot_price"} <= set(harness.bodies("create_instance")[0]["spec"])
        with pytest.raises(InputError, match="spot"):
            ensure_stopped(provider, spec.key)
        harness.set_power(machine.id, False)
        assert provider.machines()[0].state == "failed"
        assert [ensure_present(provider, spec).machines[0].id] == harness.machine_ids() != [machine.id]

    def test_port_ranges_are_spread_over_rules_once(self, harness):
        provider, spec, machines = launched(harness, resources=Resources(ports=("8000-8009", "443")))
        assert provider.open_ports(spec, machines)
        assert not provider.open_ports(replace(spec, resources=Resources(ports=("8003",))), machines)
        rules = [rule["spec"].get("ingress", {}) for rule in harness.parts_of("SecurityRule")]
        assert sorted(port for rule in rules for port in rule.get("destination_ports", ())) == [
            22,
            443,
            *range(8000, 8010),
        ]
        with pytest.raises(InputError, match=r"resources\.ports"):
            provider.validate(replace(spec, resources=Resources(ports=("1000-9000",))))

    def test_the_lifetime_is_a_label_that_a_restart_sets_anew(self, harness):
        deadline = int(time.time()) + 3600
        provider, spec, machines = launched(harness, lifetime=Lifetime(deadline, 3600))
        assert machines[0].expires_at == deadline
        assert not provider.change_lifetime(machines, spec.lifetime)
        ensure_stopped(provider, spec.key)
        (machine,) = ensure_present(provider, replace(spec, lifetime=Lifetime(None, 3600))).machines
        assert (machine.expires_at, machine.record) == (None, spec.record)

    def test_fault_17_quota_is_told_from_capacity_and_an_outage_is_tried_six_times(self, harness):
        harness.fail("create", harness.over_quota)
        with pytest.raises(QuotaError, match=r"gpu\.h100"):
            launched(harness)
        assert not harness.everything()
        harness.calls.clear()
        harness.fail(None, refusal("UNAVAILABLE", "down"), None)
        with pytest.raises(UnreachableError):
            harness.provider().machines()
        assert len(harness.calls) == 6

    def test_a_service_accounts_key_works_and_goes_to_the_head_only_when_allowed(self, harness, tmp_path):
        key = rsa.generate_private_key(65537, 2048)
        harness.account_key = key.public_key()
        pem = key.private_bytes(
            serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        )
        fields = {"alg": "RS256", "private-key": pem.decode(), "kid": "publickey-e00a", "iss": ACCOUNT, "sub": ACCOUNT}
        (tmp_path / ".nebius").mkdir()
        (tmp_path / ".nebius/credentials.json").write_text(json.dumps({"subject-credentials": fields}))
        provider, spec, machines = launched(harness, {"environ": {"HOME": str(tmp_path)}})
        assert ACCOUNT in provider.check().identity
        assert provider.node_settings(machines[0]) is None
        settings = harness.provider({"HOME": str(tmp_path)}, allow_api_key_on_node=True).node_settings(machines[0])
        end_from_inside(harness.provider({}, **json.loads(json.dumps(settings))), spec.key, spec.place, delete=True)
        assert not harness.machines
        harness.account_key = None  # revoked
        assert "UNAUTHENTICATED" in harness.provider({"HOME": str(tmp_path)}).check().problems[0]

    def test_a_cli_profile_works_and_bad_credentials_name_the_cure(self, harness, tmp_path):
        def check(**environ):
            return harness.provider({"HOME": str(tmp_path), **environ}).check()

        hint = harness.provider().about.credentials_hint
        assert hint in check().problems[0]
        assert hint in check(NEBIUS_IAM_TOKEN="expired").problems[0]
        (tmp_path / ".nebius").mkdir()
        (tmp_path / "token").write_text(API_KEY)
        profiles = {"work": {"token-file": str(tmp_path / "token")}, "broken": {}}
        (tmp_path / ".nebius/config.yaml").write_text(json.dumps({"default": "work", "profiles": profiles}))
        assert check().identity == "ops@example.com"
        assert hint in check(NEBIUS_PROFILE="broken").problems[0]
        (tmp_path / ".nebius/credentials.json").write_text('{"subject-credentials": {"private-key": "hush"}}')
        (problem,) = check().problems
        assert "credentials.json" in problem and "hush" not in problem

    def test_the_fake_refuses_a_service_that_is_being_retired(self, harness):
        with pytest.raises(AssertionError, match="retiring"):
            harness.front._exchange("/nebius.iam.v1.ProjectService/List", b"", {})

    def test_a_failed_precondition_of_a_create_rules_out_only_the_offer(self, harness):
        harness.fail("create", refusal("FAILED_PRECONDITION", "something new"))
        with pytest.raises(UnknownRefusalError, match="something new"):
            launched(harness)
        assert not harness.everything()

    def test_bad_settings_name_their_key(self, harness):
        for key, value in [
            ("use_internal_ips", "perhaps"),
            ("tenant_id", 7),
            ("api_endpoint", "localhost"),
            ("region_configs", ["eu-north1"]),
            ("region_configs", {"eu-north1": {"project": "x"}}),
            ("region_configs", {"eu-north1": {"filesystems": [{"mount_path": "/data"}]}}),
        ]:
            with pytest.raises(InputError, match=rf"config\.nebius\.{key}"):
                harness.provider(**{key: value}).machines()
