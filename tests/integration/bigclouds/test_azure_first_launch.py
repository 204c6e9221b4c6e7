"""What a first launch meets in a real subscription, by the sources that the fake names."""

from dataclasses import replace

import pytest
from ansible_collections.skylaunch.cluster.plugins.module_utils.cluster.failures import ProviderError, QuotaError
from ansible_collections.skylaunch.cluster.plugins.module_utils.plan.offer import Offer, Place
from ansible_collections.skylaunch.cluster.plugins.module_utils.task.model import Resources

from tests.fakes.azure.cloud import FakeAzure, error
from tests.integration.bigclouds.suite import launched
from tests.support import price_lists
from tests.support.engine import Caller

T4, T4_FAMILY, A10 = "Standard_NC4as_T4_v3", "Standard NCASv3_T4 Family", "Standard_NV36ads_A10_v5"


@pytest.fixture
def azure():
    with FakeAzure() as fake:
        yield fake


@pytest.mark.parametrize("size", [T4, "Standard_ND40rs_v2", "Standard_ND96isr_MI300X_v5", A10])
def test_each_gpu_gets_a_driver_that_runs_it(azure, size):
    provider, spec, _machines = launched(azure, offer={"instance_type": size})
    assert [azure.sees_its_gpus(machine) for machine in azure.machines.values()] == [True]
    assert provider.why_no_driver(spec.offer, spec.resources) is None


@pytest.mark.parametrize("size", ["Standard_NV8as_v4", "Standard_NV24ads_V710_v5", "Standard_NC6", "Standard_NV12s_v3"])
def test_sizes_without_a_default_driver_are_known(azure, size):
    offer = Offer(Place("azure", "eastus"), size)
    assert "image_id" in azure.provider().why_no_driver(offer, Resources())
    assert azure.provider().why_no_driver(offer, Resources(images={None: "a:b:c:1"})) is None


def test_a_machine_whose_driver_does_not_install_is_not_kept(azure):
    azure.extension_fails = True
    with pytest.raises(ProviderError, match=r"GRID driver.*Exit code: 14"):
        launched(azure, offer={"instance_type": A10})
    assert not azure.everything()


def test_a_users_image_gets_no_extension_and_a_cpu_size_keeps_secure_boot(azure):
    launched(azure, offer={"instance_type": A10}, resources=Resources(images={None: "/subscriptions/x/images/mine"}))
    launched(azure, offer={"instance_type": "Standard_D2ps_v5"}, name="cpu")
    assert "extension_put" not in azure.write_calls()
    assert ["securityProfile" in body["properties"] for body in azure.bodies("vm_put")] == [True, False]


def test_a_subscription_that_refuses_the_standard_type_gets_its_own_default(azure):
    azure.takes_standard_security = False
    assert len(launched(azure)[2]) == 1


def test_a_size_that_the_region_denies_this_subscription_is_passed_over_before_anything_is_made(azure):
    azure.restrictions["eastus", T4] = "Location"
    with pytest.raises(ProviderError, match="NotAvailableForSubscription") as caught:
        launched(azure)
    assert (caught.value.scope, azure.write_calls()) == ("offer", [])
    azure.restrictions["eastus", T4] = "Zone"
    assert len(launched(azure)[2]) == 1


@pytest.mark.parametrize(("quota", "spot"), [("cores", False), ("lowPriorityCores", True)])
def test_fault_17_a_regions_quota_rules_out_the_region(azure, quota, spot):
    azure.quotas["eastus", quota] = 0
    with pytest.raises(QuotaError) as caught:
        launched(azure, offer={"use_spot": spot})
    assert caught.value.scope == "region"


def test_fault_17_a_familys_quota_rules_out_that_family_in_that_region(azure, tmp_path):
    azure.quotas["eastus", T4_FAMILY] = 0
    rows = [
        {"InstanceType": size, "vCPUs": 4, "MemoryGiB": 28, "Region": region, "Price": price}
        | {"AcceleratorName": gpu, "AcceleratorCount": 1}
        for price, (size, gpu, region) in enumerate(
            [
                (T4, "T4", "eastus"),
                ("Standard_NC8as_T4_v3", "T4", "eastus"),
                (A10, "T4", "eastus"),
                (T4, "T4", "westus2"),
            ],
            1,
        )
    ]
    price_lists.write_rows(tmp_path, "azure", rows)
    given = {"infra": "azure", "gpus": "T4:1", "catalog_dir": tmp_path, "config": {"azure": azure.settings}}
    caller = Caller(given, {**azure.environment, "HOME": str(tmp_path), "SKYLAUNCH_HOME": str(tmp_path / "home")})
    caller.ensure_machines()
    tried = [(one["instance_type"], one["infra"], one.get("blocked")) for one in caller.result["plan"]["attempts"]]
    assert tried == [(T4, "azure/eastus", "family"), (A10, "azure/eastus", None)]


def rehearse(azure, spec=None):
    before = azure.write_calls()
    findings = azure.provider().rehearse(replace(spec or azure.spec(), public_key=""))
    assert azure.write_calls() == before
    return {one.subject: f"{one.verdict}: {one.detail}" for one in findings}


def test_a_rehearsal_has_the_launchs_own_vms_validated(azure):
    found = rehearse(azure, azure.spec(resources=Resources(labels={"note": "[concat('a')]"})))
    assert {subject: text[:6] for subject, text in found.items()} == dict.fromkeys(
        ("hardware", "image", "quota", "dry run"), "passed"
    )
    (body,) = azure.bodies("deployment_validate")
    machines = body["properties"]["template"]["resources"][1]["properties"]["template"]["resources"]
    assert [vm["properties"]["hardwareProfile"]["vmSize"] for vm in machines] == [T4, T4]


def test_a_rehearsal_counts_what_runs_against_the_familys_quota(azure):
    azure.quotas["eastus", T4_FAMILY] = 8
    assert rehearse(azure)["quota"].startswith("passed")
    launched(azure, name="other")
    found = rehearse(azure)
    assert found["quota"].startswith(f"failed: {T4_FAMILY} vCPUs: 8 needed, 4 of 8 free.")
    assert found["dry run"].startswith("failed") and "Family Cores quota" in found["dry run"]


def test_a_rehearsal_finds_a_missing_image_and_a_closed_size(azure):
    azure.images.remove("microsoft-dsvm:ubuntu-hpc:2204")
    assert rehearse(azure)["image"].startswith("failed: eastus has no image microsoft-dsvm:ubuntu-hpc:2204:latest")
    azure.restrictions["eastus", T4] = "Location"
    assert [text[:6] for text in rehearse(azure).values()] == ["failed"]


def test_a_disabled_subscription_rules_out_azure(azure):
    azure.fail("write", error(409, "ReadOnlyDisabledSubscription", "The subscription is disabled."))
    with pytest.raises(ProviderError) as caught:
        launched(azure)
    assert caught.value.scope == "provider"
