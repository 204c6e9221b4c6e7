"""What a first launch meets in a real account, by the sources that the fake names."""

import pytest
from ansible_collections.skylaunch.cluster.plugins.module_utils.cluster.failures import ProviderError, QuotaError
from ansible_collections.skylaunch.cluster.plugins.module_utils.cluster.reconcile import ensure_present
from ansible_collections.skylaunch.cluster.plugins.module_utils.plan.offer import Offer

from tests.fakes.aws import images
from tests.integration.aws.harness import REGION


@pytest.mark.parametrize("instance_type", ["p3dn.24xlarge", "g4dn.xlarge"])  # EC2 lists no other p3, and no g3, now
def test_the_default_image_runs_each_gpu(aws, harness, instance_type):
    ensure_present(harness.provider(), harness.spec_for(instance_type, num_nodes=1))
    image = aws.ec2(REGION).images[aws.instances()[0].request["ImageId"]]
    assert images.driver_runs(instance_type, image)
    if "Proprietary" in image["Name"]:  # AWS's newest, and not a stranger's that is newer
        assert image["Name"].endswith("20240429")


def test_an_old_gpu_is_not_rented_without_an_image_for_it(aws, harness):
    ec2 = aws.ec2(REGION)
    ec2.images = {id: image for id, image in ec2.images.items() if image.get("ImageOwnerAlias") != "amazon"}
    with pytest.raises(ProviderError, match=r"closed kernel module.*Set image_id"):
        ensure_present(harness.provider(), harness.spec_for("p3dn.24xlarge"))
    assert not aws.left()


def test_types_without_a_default_driver_are_known(harness):
    def why(instance_type, **resources):
        spec = harness.spec_for(instance_type, **resources)
        return harness.provider().why_no_driver(spec.offer, spec.resources)

    assert "image_id" in why("g4ad.xlarge")
    assert [why("g4ad.xlarge", images={None: "ami-0"}), why("p3.2xlarge"), why("g4dn.xlarge")] == [None] * 3


def test_fault_17_a_vcpu_quota_rules_out_its_class_of_types(aws, harness):
    aws.quotas[REGION, "L-DB2E81BA"] = 0
    provider = harness.provider()
    with pytest.raises(QuotaError) as caught:
        ensure_present(provider, harness.spec_for("g5.xlarge"))
    assert caught.value.scope == "family"
    classes = [["g5.xlarge", "gr6.4xlarge", "vt1.3xlarge"], ["m5.large", "im4gn.large", "t3.small"], ["inf2.xlarge"]]
    families = [{provider.family_of(Offer(harness.offer().place, name)) for name in names} for names in classes]
    assert [len(family) for family in families] == [1, 1, 1] and len(set().union(*families)) == 3


def rehearse(harness, spec, **settings):
    before = harness.write_calls()
    findings = harness.provider(**settings).rehearse(spec)
    assert harness.write_calls() == before
    return {one.subject: f"{one.verdict}: {one.detail}" for one in findings}


def test_a_rehearsal_sends_the_launchs_own_request_as_a_dry_run(aws, harness):
    found = rehearse(harness, harness.spec_for("p4d.24xlarge", network_tier="best", disk_size=300))
    assert [text.partition(":")[0] for text in found.values()] == ["passed"] * 3
    (sent,) = [call.params for call in aws.calls if call.action == "ec2:RunInstances"]
    assert (sent["DryRun"], sent["InstanceType"], sent["MinCount"]) == (True, "p4d.24xlarge", 2)
    assert sent["BlockDeviceMappings"][0]["Ebs"]["VolumeSize"] == 300
    assert not aws.left()


def test_a_rehearsal_counts_the_running_instances_of_the_same_class_and_market(aws, harness):
    aws.quotas = {(REGION, "L-DB2E81BA"): 12, (REGION, "L-3819A6DF"): 8}
    wanted = harness.spec_for("g5.xlarge")
    ensure_present(harness.provider(), harness.spec("cpus"))
    assert "8 needed, 12 of 12 free" in rehearse(harness, wanted)["quota"]
    ensure_present(harness.provider(), harness.spec_for("g4dn.2xlarge", num_nodes=1))
    assert rehearse(harness, wanted)["quota"].startswith(
        "failed: Running On-Demand G and VT instances (vCPUs): 8 needed, 4"
    )
    assert rehearse(harness, harness.spec_for("g5.xlarge", use_spot=True))["quota"].startswith("passed: All G and VT")


def test_a_rehearsal_finds_what_a_launch_would_meet(aws, harness):
    missing = rehearse(harness, harness.spec_for(images={None: "ami-0123456789abcdef0"}))
    assert missing["image"].startswith("failed") and "dry run" not in missing
    assert "no VPC named typo" in rehearse(harness, harness.spec(), vpc_name="typo")["dry run"]
    assert "iamInstanceProfile" in rehearse(harness, harness.spec(), remote_identity="typo")["dry run"]
    aws.deny("ec2:RunInstances")
    assert rehearse(harness, harness.spec())["dry run"].startswith("failed: AWS answered ec2:RunInstances")
