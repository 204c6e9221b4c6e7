"""The role and instance profile of one cluster in one region. Their path names both, as listings omit tags."""

from __future__ import annotations

import json

from ...cluster.identity import KEY_PATTERN, short_hash
from ...cluster.model import Leftover, Spec
from ...plan.offer import Place
from ..common.options import choose
from . import errors, permissions, tags
from .api import Api, Json

KINDS = ("instance profile", "role")
_POLICY = "skylaunch"
_GONE = ("NoSuchEntity",)
_EXISTS = ("EntityAlreadyExists",)
# SkyPilot's words for `remote_identity`. Keys never travel here, so the first two both mean a role of our own.
_OURS = (None, "LOCAL_CREDENTIALS", "SERVICE_ACCOUNT")
_NONE = "NO_UPLOAD"


def users_profile(api: Api, spec: Spec) -> Json | None:
    chosen = choose(api.settings.remote_identity, spec.record.id.name)
    if not chosen or chosen in (*_OURS, _NONE):
        return None
    return {"Arn" if chosen.startswith("arn:") else "Name": chosen}


def ensure(api: Api, spec: Spec, group: str, check_mode: bool) -> tuple[Json | None, bool]:
    """The `IamInstanceProfile` to launch with, and whether something changed."""
    if (profile := users_profile(api, spec)) or choose(api.settings.remote_identity, spec.record.id.name) == _NONE:
        return profile, False
    # Named after the security group, and so new after `down`: for a while, EC2 remembers a deleted profile by name.
    name = f"{spec.key}-{spec.place.region}-{short_hash(group, 6)}"
    path = f"{permissions.PATH}{spec.key}/{spec.place.region}/"
    profiles = list(api.items("iam:ListInstanceProfiles", None, "InstanceProfiles", PathPrefix=path))
    # The role goes in last, so a profile that holds it is complete.
    complete = any(profile["Roles"] for profile in profiles if profile["InstanceProfileName"] == name)
    granted: list[Json] = []
    if complete:
        policy = api.call("iam:GetRolePolicy", None, _GONE, RoleName=name, PolicyName=_POLICY)
        granted = policy.get("PolicyDocument", {}).get("Statement", [])
    # Earlier jobs may still use their buckets, so rights are only added.
    missing = [statement for statement in permissions.for_machines(spec) if statement not in granted]
    if check_mode or not missing:
        return {"Name": name}, bool(missing)
    labels = tags.listed(spec.record.labels(tags.LONGEST_VALUE))
    if not complete:
        trust = {"Effect": "Allow", "Principal": {"Service": "ec2.amazonaws.com"}, "Action": "sts:AssumeRole"}
        text = json.dumps(permissions.document([trust]))
        api.call("iam:CreateRole", None, _EXISTS, RoleName=name, Path=path, AssumeRolePolicyDocument=text, Tags=labels)
    text = json.dumps(permissions.document(granted + missing))
    _on_new(api, "iam:PutRolePolicy", RoleName=name, PolicyName=_POLICY, PolicyDocument=text)
    if not complete:
        api.call("iam:CreateInstanceProfile", None, _EXISTS, InstanceProfileName=name, Path=path, Tags=labels)
        # A profile holds one role, so "limit exceeded" means that a racing controller was first.
        _on_new(
            api, "iam:AddRoleToInstanceProfile", ("LimitExceeded", *_EXISTS), InstanceProfileName=name, RoleName=name
        )
    return {"Name": name}, True


def _on_new(api: Api, action: str, tolerate: tuple[str, ...] = (), **params: str) -> None:
    api.once_known(
        lambda: api.call(action, None, tolerate, **params), lambda error: errors.code_of(error) in _GONE, "the new role"
    )


def leftovers(api: Api, key: str | None, region: str | None) -> list[Leftover]:
    prefix = permissions.PATH + (f"{key}/" if key else "")
    found = []
    for kind, noun in zip(KINDS, ("InstanceProfile", "Role"), strict=True):
        for item in api.items(f"iam:List{noun}s", None, f"{noun}s", PathPrefix=prefix):
            owner, place = [*item["Path"].removeprefix(permissions.PATH).split("/"), ""][:2]
            name = item[f"{noun}Name"]
            if KEY_PATTERN.fullmatch(owner) and name.startswith(f"{owner}-{place}-") and region in (None, place):
                found.append(Leftover(owner, kind, name, Place("aws", place), item["CreateDate"].timestamp()))
    return found


def remove(api: Api, leftover: Leftover) -> None:
    name = leftover.name
    if leftover.kind == "role":
        api.call("iam:DeleteRolePolicy", None, _GONE, RoleName=name, PolicyName=_POLICY)
        api.call("iam:DeleteRole", None, _GONE, RoleName=name)
    else:
        api.call("iam:RemoveRoleFromInstanceProfile", None, _GONE, InstanceProfileName=name, RoleName=name)
        api.call("iam:DeleteInstanceProfile", None, _GONE, InstanceProfileName=name)
