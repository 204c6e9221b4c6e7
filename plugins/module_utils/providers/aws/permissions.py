"""IAM policy statements: what a controller needs, and what a cluster's machines may do."""

from __future__ import annotations

import re
from urllib.parse import urlsplit

from ...cluster.model import Spec
from ...cluster.record import CLUSTER_LABEL
from ...cluster.volumes import VOLUME_LABEL
from .api import Json

PATH = "/skylaunch/"
_TAG = f"aws:ResourceTag/{CLUSTER_LABEL}"
_BUCKET_NAME = re.compile(r"[A-Za-z0-9._-]+")  # and so no wildcard


def _allow(service: str, actions: str, resource: str | list[str] = "*", condition: Json | None = None) -> Json:
    statement = {"Effect": "Allow", "Action": [f"{service}:{name}" for name in actions.split()], "Resource": resource}
    return {**statement, "Condition": condition} if condition else statement


def document(statements: list[Json]) -> Json:
    return {"Version": "2012-10-17", "Statement": statements}


def partition_of(region: str) -> str:
    return "aws-cn" if region.startswith("cn-") else "aws-us-gov" if region.startswith("us-gov-") else "aws"


def for_controller(partition: str = "aws") -> list[Json]:
    ours = {"Null": {_TAG: "false"}}
    creations = ["RunInstances", "CreateSecurityGroup", "CreatePlacementGroup", "AllocateAddress", "CreateVolume"]
    return [
        _allow(
            "ec2",
            "DescribeAddresses DescribeAvailabilityZones DescribeCapacityReservations DescribeImages DescribeInstances "
            "DescribeInstanceTypes DescribePlacementGroups DescribeRegions DescribeRouteTables DescribeSecurityGroups "
            "DescribeSubnets DescribeVolumes DescribeVpcs " + " ".join(creations),
        ),
        _allow("ec2", "CreateTags", condition={"StringEquals": {"ec2:CreateAction": creations}}),
        _allow(
            "ec2",
            "AssociateAddress AttachVolume AuthorizeSecurityGroupEgress AuthorizeSecurityGroupIngress CreateTags "
            "DeletePlacementGroup DeleteSecurityGroup DeleteTags GetConsoleOutput ModifyInstanceAttribute "
            "ReleaseAddress RevokeSecurityGroupEgress RevokeSecurityGroupIngress StartInstances StopInstances "
            "TerminateInstances",
            condition=ours,
        ),
        _allow(
            "ec2",
            "AttachVolume CreateTags DeleteVolume ModifyVolume",
            condition={"Null": {f"aws:ResourceTag/{VOLUME_LABEL}": "false"}},
        ),
        _allow("ec2-instance-connect", "SendSSHPublicKey", condition=ours),
        _allow("ssm", "GetParameter", f"arn:{partition}:ssm:*::parameter/aws/service/*"),
        _allow("servicequotas", "GetServiceQuota"),
        _allow("iam", "ListInstanceProfiles ListRoles"),
        _allow(
            "iam",
            "AddRoleToInstanceProfile CreateInstanceProfile CreateRole DeleteInstanceProfile DeleteRole "
            "DeleteRolePolicy GetRolePolicy PassRole PutRolePolicy RemoveRoleFromInstanceProfile TagInstanceProfile "
            "TagRole",
            [f"arn:{partition}:iam::*:{kind}{PATH}*" for kind in ("role", "instance-profile")],
        ),
        _allow(
            "iam", "CreateServiceLinkedRole", condition={"StringEquals": {"iam:AWSServiceName": "spot.amazonaws.com"}}
        ),
    ]


def for_machines(spec: Spec) -> list[Json]:
    partition = partition_of(spec.place.region or "")
    statements = [
        _allow("ec2", "DescribeInstances DescribeRegions"),
        _allow("ec2", "StopInstances TerminateInstances", condition={"StringEquals": {_TAG: spec.key}}),
    ]
    for name in sorted({url.netloc for url in map(urlsplit, spec.buckets) if url.scheme == "s3"}):
        if _BUCKET_NAME.fullmatch(name):
            actions = "AbortMultipartUpload CreateBucket DeleteObject GetBucketLocation GetObject ListBucket PutObject"
            actions += " PutObjectAcl"  # rclone before 1.61 sends an ACL with every upload
            statements.append(_allow("s3", actions, [f"arn:{partition}:s3:::{name}{part}" for part in ("", "/*")]))
    return statements + (for_controller(partition) if spec.manages_clusters else [])
