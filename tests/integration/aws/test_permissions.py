"""Credentials, the documented policy, and what a cluster's machines may do."""

import json
import re
from dataclasses import replace

import botocore.session
import pytest
import requests
from ansible_collections.skylaunch.cluster.plugins.module_utils.cluster.failures import DeniedError
from ansible_collections.skylaunch.cluster.plugins.module_utils.cluster.model import Lifetime
from ansible_collections.skylaunch.cluster.plugins.module_utils.cluster.reconcile import ensure_present
from ansible_collections.skylaunch.cluster.plugins.module_utils.cluster.teardown import (
    end_from_inside,
    ensure_absent,
    ensure_stopped,
)
from ansible_collections.skylaunch.cluster.plugins.module_utils.providers.aws import permissions
from ansible_collections.skylaunch.cluster.plugins.module_utils.task.model import Volume
from ansible_collections.skylaunch.cluster.plugins.module_utils.waiting import wait_for
from botocore.exceptions import ClientError

from tests.contract.suite import take_down
from tests.fakes.aws.server import OWNER_KEY
from tests.integration.aws.harness import REGION, ZONE
from tests.support.paths import REPOSITORY


@pytest.fixture
def documented():
    return json.loads(re.search(r"```json\n(.*?)```", (REPOSITORY / "docs/providers/aws.md").read_text(), re.S)[1])


def as_head(aws, home):
    """The provider as the oldest instance runs it, with a stale key in its environment."""
    settings = aws.provider(home).node_settings(aws.provider(home).machines()[0])
    return aws.provider(home, {**aws.machine_environment(), "AWS_ACCESS_KEY_ID": "stale"}, **settings)


def test_the_documented_policy_allows_every_call_and_has_nothing_to_spare(aws, harness, documented):
    assert documented == permissions.document(permissions.for_controller())
    ec2 = aws.client("ec2")
    vpc = ec2.create_vpc(CidrBlock="10.9.0.0/16")["Vpc"]["VpcId"]
    ec2.create_tags(Resources=[vpc], Tags=[{"Key": "Name", "Value": "lab"}])
    ec2.create_subnet(VpcId=vpc, CidrBlock="10.9.1.0/24", AvailabilityZone=ZONE)
    gateway = ec2.create_internet_gateway()["InternetGateway"]["InternetGatewayId"]
    table = ec2.describe_route_tables(Filters=[{"Name": "vpc-id", "Values": [vpc]}])["RouteTables"][0]["RouteTableId"]
    ec2.create_route(RouteTableId=table, DestinationCidrBlock="0.0.0.0/0", GatewayId=gateway)
    aws.user_policy = documented

    provider = harness.provider(vpc_name="lab", security_group_name="default", prioritize_reservations=True)
    assert not provider.check().problems
    provider.localize([harness.offer()])
    spec = harness.spec_for("p4d.24xlarge", network_tier="best", ports=("80",))
    assert {one.verdict for one in provider.rehearse(spec)} == {"passed"}
    machines = ensure_present(provider, spec).machines
    provider.bootstrap(spec)
    provider.open_ports(spec, machines)
    provider.open_ports(harness.spec_for(ports=("81",)), machines, exactly=True)
    provider.relabel(machines[0], {}, ["Name"])
    provider.authorize(machines, spec.public_key)
    provider.host_keys(machines[0])
    ensure_stopped(provider, spec.key)
    ensure_present(provider, replace(spec, lifetime=Lifetime(2e9, 3600, delete=True)))
    take_down(harness, spec)
    ensure_present(provider, harness.spec_for(use_spot=True))
    take_down(harness, spec)
    ensure_present(provider, replace(harness.spec(num_nodes=1), volumes=(Volume("/data", "data", {"size": 1}),)))
    ensure_absent(provider, spec.key)
    provider.volume_store.grow(*provider.volume_store.ours(), 2)
    provider.volume_store.delete(*provider.volume_store.ours())

    allowed = {action for statement in documented["Statement"] for action in statement["Action"]}
    assert aws.permissions_used == allowed
    source = "".join(path.read_text() for path in (REPOSITORY / "plugins/module_utils/providers/aws").glob("*.py"))
    named = set(re.findall(r'"((?:ec2|iam|ssm|servicequotas|ec2-instance-connect):[A-Z]\w+)",', source))
    assert len(named) > 30 and named <= allowed


def test_a_head_ends_its_own_cluster_and_reaches_its_own_buckets_only(aws, harness, tmp_path):
    own, other = harness.spec(buckets=("s3://first/path", "gs://other", "s3://*")), harness.spec("other", num_nodes=1)
    for spec in (own, other):
        ensure_present(harness.provider(), spec)
    assert harness.provider().bootstrap(replace(own, buckets=("s3://second",)))
    keys = {"aws_access_key_id": aws.key_of(aws.instances()[0]), "aws_secret_access_key": "secret"}
    s3 = botocore.session.Session().create_client("s3", REGION, endpoint_url=aws.url, **keys)
    for name in ("first", "second", "other"):
        aws.client("s3").create_bucket(Bucket=name)
    for name in ("first", "second"):
        s3.put_object(Bucket=name, Key="a/b", Body=b"text")
        assert aws.client("s3").get_object(Bucket=name, Key="a/b")["Body"].read() == b"text"
    with pytest.raises(ClientError, match="AccessDenied"):
        s3.put_object(Bucket="other", Key="a", Body=b"text")

    head = as_head(aws, tmp_path)
    for end in (head.stop, head.delete):
        with pytest.raises(DeniedError):
            end(head.machines(other.key))
    end_from_inside(head, own.key, own.place, delete=True)
    wait_for(lambda: not aws.instances(own.key), "the cluster to end", 60)
    assert [instance.state for instance in aws.instances()] == ["running"]
    kinds = sorted(item.kind for item in harness.provider().leftovers() if item.key == own.key and item.created_at)
    assert kinds == ["instance profile", "role", "security group"]
    take_down(harness, own, other)


def test_a_jobs_controller_launches_with_its_own_identity(aws, harness, tmp_path):
    controller, job = harness.spec("controller", num_nodes=1, manages_clusters=True), harness.spec_for(use_spot=True)
    ensure_present(harness.provider(), controller)
    head = as_head(aws, tmp_path)
    aws.calls.clear()
    assert len(ensure_present(head, job).machines) == 2
    ensure_absent(head, job.key)
    assert {call.by_machine for call in aws.calls} == {aws.instances()[0].id}
    take_down(harness, controller)


def test_a_given_profile_needs_no_other_rights_in_iam(aws, harness, documented):
    statements = [one for one in documented["Statement"] if not one["Action"][0].startswith("iam:")]
    aws.user_policy = permissions.document(
        [*statements, {"Effect": "Allow", "Action": "iam:PassRole", "Resource": "*"}]
    )
    iam = aws.client("iam")
    iam.create_role(RoleName="theirs", AssumeRolePolicyDocument="{}")
    iam.create_instance_profile(InstanceProfileName="theirs")
    iam.add_role_to_instance_profile(InstanceProfileName="theirs", RoleName="theirs")
    spec = harness.spec()
    ensure_present(harness.provider(remote_identity="theirs"), spec)
    assert aws.instances()[0].request["IamInstanceProfile"] == {"Name": "theirs"}
    ensure_absent(harness.provider(), spec.key)
    assert aws.left() == ["role theirs", "instance profile theirs"]


@pytest.mark.parametrize(
    ("trouble", "cure"),
    [
        (
            {"AWS_ACCESS_KEY_ID": "", "AWS_SECRET_ACCESS_KEY": ""},
            "No AWS credentials were found. Set AWS_ACCESS_KEY_ID",
        ),
        ({"AWS_SECRET_ACCESS_KEY": ""}, "AWS_SECRET_ACCESS_KEY. Renew the credentials"),
        ({"AWS_ACCESS_KEY_ID": "AKIAWRONG"}, "Renew the credentials"),
        ({"AWS_PROFILE": "absent"}, "(absent) could not be found"),
        (lambda aws: aws.fail("*", "ExpiredToken", None), "aws sso login"),
        (lambda aws: aws.fail("*", "OptInRequired", None), "Finish the account's sign-up"),
        (lambda aws: aws.deny("ec2:RunInstances"), "Allow ec2:RunInstances for this identity"),
    ],
)
def test_each_trouble_with_credentials_gives_one_message_with_the_cure(aws, harness, tmp_path, trouble, cure):
    environ = {**aws.environment, **((trouble(aws) or {}) if callable(trouble) else trouble)}
    (problem,) = aws.provider(tmp_path, environ).check().problems
    assert cure in problem
    with pytest.raises(DeniedError, match=re.escape(cure)):
        ensure_present(aws.provider(tmp_path, environ), harness.spec())
    assert not aws.left()


def test_a_profile_in_the_usual_file_is_used(aws, tmp_path):
    (tmp_path / ".aws").mkdir()
    lines = [f"{name.lower()} = {value}" for name, value in aws.environment.items()]
    (tmp_path / ".aws/credentials").write_text("\n".join(["[lab]", *lines]))
    (tmp_path / ".aws/config").write_text("[profile lab]\nregion = us-west-2\n")
    assert aws.provider(tmp_path, {}, profile="lab", api_endpoint=aws.url).machines() == []
    assert aws.calls[0].region == "us-west-2"


def test_a_forbidden_region_is_named_and_skipped_but_not_all_of_them(aws, tmp_path):
    said = []
    aws.deny("*", "us-east-2")
    assert aws.provider(tmp_path, say=said.append).machines() == []
    assert "us-east-2" in said[0]
    aws.deny("ec2:DescribeInstances")
    with pytest.raises(DeniedError, match="ec2:DescribeInstances"):
        aws.provider(tmp_path).machines()


@pytest.mark.parametrize(
    "wrong", [{"Colour": "red"}, {"InstanceInitiatedShutdownBehavior": "sleep"}, {"MinCount": None}]
)
def test_the_fake_refuses_what_the_service_model_does_not_allow(aws, wrong):
    image = next(iter(aws.ec2(REGION).images))
    form = {"Action": "RunInstances", "Version": "2016-11-15", "ImageId": image, "InstanceType": "m5.large"}
    form |= {"MinCount": 1, "MaxCount": 1}
    headers = {"Authorization": f"AWS4-HMAC-SHA256 Credential={OWNER_KEY}/20260101/{REGION}/ec2/aws4_request"}
    with requests.Session() as session:
        session.trust_env = False
        assert [session.post(aws.url, data, headers=headers).status_code for data in (form | wrong, form)] == [400, 200]
