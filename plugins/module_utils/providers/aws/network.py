"""A cluster's subnet, security group, placement group and network interfaces."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from ...cluster.failures import ProviderError
from ...cluster.model import Leftover, Spec
from ...waiting import wait_for
from ..common import firewall
from ..common.options import choose
from . import errors, tags
from .api import PROPAGATION_SECONDS, Api, Json, exact, filters

_ANYWHERE = "0.0.0.0/0"
# Protocol, first port, last port, and the address range or group at the other end.
Rule: TypeAlias = "tuple[str, int | None, int | None, str]"


@dataclass(frozen=True)
class Network:
    subnet: str
    groups: tuple[str, ...]  # the cluster's own comes first


def ensure(api: Api, spec: Spec, check_mode: bool) -> tuple[Network, bool]:
    """The network and whether it changed. Each cluster has a group: AWS won't delete it while an instance lives."""
    region = spec.place.region
    own = _groups(api, region, spec.key)
    subnet = _subnet(api, spec, [group["VpcId"] for group in own])
    vpc = subnet["VpcId"]
    users = _users_group(api, spec, vpc)
    group = next((group for group in own if group["VpcId"] == vpc), None)
    if group is None and check_mode:
        return Network(subnet["SubnetId"], ()), True
    changed = group is None
    group = group or _create_group(api, spec, vpc)
    inside: Rule = ("-1", None, None, group["GroupId"])
    # A later launch that leaves out the settings must not open SSH wider than the first did.
    sources = api.settings.ssh_source_ranges or ([] if inside in _rules(group, "Ingress") else [_ANYWHERE])
    if sources and not users:
        changed |= _apply(api, region, group, firewall.for_ssh(_tcp_rules(group), sources), check_mode)
    changed |= _allow(api, region, group, "Ingress", [inside], check_mode)
    if users or wants_efa(spec):  # EFA's traffic is not IP, so the usual rule for all addresses does not cover it
        changed |= _allow(api, region, group, "Egress", [inside], check_mode)
    everything: Rule = ("-1", None, None, _ANYWHERE)
    if users and everything in _rules(group, "Egress"):  # it would undo the limits of the user's group
        changed = True
        if not check_mode:
            api.call(
                "ec2:RevokeSecurityGroupEgress",
                region,
                ("InvalidPermission.NotFound",),
                GroupId=group["GroupId"],
                IpPermissions=[_permission(everything)],
            )
    return Network(subnet["SubnetId"], (group["GroupId"], *users)), changed


def wants_efa(spec: Spec) -> bool:
    return spec.resources.network_tier == "best"


def _groups(api: Api, region: str | None, key: str | None) -> list[Json]:
    wanted = tags.owned_by(key)
    return list(api.items("ec2:DescribeSecurityGroups", region, "SecurityGroups", Filters=wanted, MaxResults=1000))


def _subnet(api: Api, spec: Spec, vpcs_in_use: Sequence[str]) -> Json:
    settings, region, zone = api.settings, spec.place.region, spec.place.zone
    wanted = [exact("tag:Name", settings.subnet_names)] if settings.subnet_names else []
    # A replacement joins the others, whatever the settings say now.
    if vpcs_in_use or settings.vpc_names:
        wanted += filters(vpc_id=vpcs_in_use or _named_vpc(api, region))
    elif not wanted:
        wanted = filters(default_for_az="true")
    subnets = list(api.items("ec2:DescribeSubnets", region, "Subnets", Filters=wanted))
    if not subnets:
        named = settings.subnet_names or settings.vpc_names
        lack = f"no subnet in or named {', '.join(named)}" if named else "no default VPC"
        raise ProviderError(
            f"{region} has {lack}. Set config.aws.vpc_name, or run `aws ec2 create-default-vpc --region {region}`.",
            "region",
        )
    here = [one for one in subnets if zone in (None, one["AvailabilityZone"], one.get("AvailabilityZoneId"))]
    if here and not (settings.use_internal_ips or settings.subnet_names):
        here = [one for one in here if one.get("DefaultForAz")] or _public(api, region, here)
    if not here:
        kind = "subnet" if settings.use_internal_ips else "subnet with a route to an internet gateway"
        raise ProviderError(f"{spec.place} has no {kind}. Add one, or see use_internal_ips in docs/providers/aws.md.")
    # Racing controllers must choose alike.
    return min(here, key=lambda one: (bool(one.get("MapPublicIpOnLaunch")), one["AvailabilityZone"], one["SubnetId"]))


def _named_vpc(api: Api, region: str | None) -> str:
    names = api.settings.vpc_names
    vpcs = list(api.items("ec2:DescribeVpcs", region, "Vpcs", Filters=[exact("tag:Name", names)]))
    for name in names:
        ids = [vpc["VpcId"] for vpc in vpcs if tags.read(vpc).get("Name") == name]
        if len(ids) > 1:
            raise ProviderError(f"{region} has several VPCs named {name}: {', '.join(ids)}. Rename one.", "region")
        if ids:
            return ids[0]
    raise ProviderError(f"{region} has no VPC named {' or '.join(names)}. Check config.aws.vpc_name.", "region")


def _public(api: Api, region: str | None, subnets: list[Json]) -> list[Json]:
    is_public: dict[str, bool] = {}
    for table in api.items(
        "ec2:DescribeRouteTables", region, "RouteTables", Filters=filters(vpc_id=subnets[0]["VpcId"])
    ):
        leads_out = any(route.get("GatewayId", "").startswith("igw-") for route in table.get("Routes", []))
        for link in table.get("Associations", []):
            is_public["main" if link.get("Main") else link.get("SubnetId", "")] = leads_out
    return [subnet for subnet in subnets if is_public.get(subnet["SubnetId"], is_public.get("main"))]


def _users_group(api: Api, spec: Spec, vpc: str) -> list[str]:
    name = choose(api.settings.security_group_name, spec.record.id.name)
    if not name:
        return []
    wanted = filters(vpc_id=vpc, group_name=name)
    found = list(api.items("ec2:DescribeSecurityGroups", spec.place.region, "SecurityGroups", Filters=wanted))
    if not found:
        raise ProviderError(
            f"{vpc} has no security group named {name}. Check config.aws.security_group_name.", "region"
        )
    return [found[0]["GroupId"]]


def _create_group(api: Api, spec: Spec, vpc: str) -> Json:
    region = spec.place.region
    made = api.call(
        "ec2:CreateSecurityGroup",
        region,
        ("InvalidGroup.Duplicate",),
        GroupName=spec.key,
        Description="One Skylaunch cluster",
        VpcId=vpc,
        TagSpecifications=[tags.at_creation("security-group", tags.of_cluster(spec, api.settings))],
    )
    if made:
        return {"GroupId": made["GroupId"], "IpPermissionsEgress": [_permission(("-1", None, None, _ANYWHERE))]}
    return wait_for(
        lambda: next((group for group in _groups(api, region, spec.key) if group["VpcId"] == vpc), None),
        f"the security group {spec.key} to be listed with its tags",
        PROPAGATION_SECONDS,
        api.context.say,
    )


def _rules(group: Json, direction: str) -> set[Rule]:
    found: set[Rule] = set()
    for rule in group.get("IpPermissionsEgress" if direction == "Egress" else "IpPermissions", []):
        ports = (None, None) if rule["IpProtocol"] == "-1" else (rule.get("FromPort"), rule.get("ToPort"))
        ends = [end["CidrIp"] for end in rule.get("IpRanges", [])]
        ends += [end["GroupId"] for end in rule.get("UserIdGroupPairs", [])]
        found.update((rule["IpProtocol"], *ports, end) for end in ends)
    return found


def _permission(rule: Rule) -> Json:
    protocol, first, last, end = rule
    ports = {} if first is None else {"FromPort": first, "ToPort": last}
    peer = {"UserIdGroupPairs": [{"GroupId": end}]} if end.startswith("sg-") else {"IpRanges": [{"CidrIp": end}]}
    return {"IpProtocol": protocol, **ports, **peer}


def _allow(api: Api, region: str | None, group: Json, direction: str, rules: Iterable[Rule], check_mode: bool) -> bool:
    present = _rules(group, direction)
    missing = [rule for rule in dict.fromkeys(rules) if rule not in present]

    def authorize(some: Sequence[Rule]) -> Json:
        return api.once_known(
            lambda: api.call(
                f"ec2:AuthorizeSecurityGroup{direction}",
                region,
                ("InvalidPermission.Duplicate",),
                GroupId=group["GroupId"],
                IpPermissions=[_permission(rule) for rule in some],
            ),
            lambda error: errors.code_of(error) == "InvalidGroup.NotFound",
            "the new security group",
        )

    # One rule that a racing controller has added fails the whole call.
    if missing and not check_mode and not authorize(missing) and len(missing) > 1:
        for rule in missing:
            authorize([rule])
    return bool(missing)


def open_ports(api: Api, region: str | None, spec: Spec, exactly: bool, check_mode: bool) -> bool:
    ports, sources = spec.resources.ports, spec.port_sources
    changes = [
        _apply(api, region, group, firewall.for_ports(_tcp_rules(group), ports, exactly, sources), check_mode)
        for group in _groups(api, region, spec.key)
    ]
    return any(changes)


def restrict_ssh(api: Api, region: str | None, spec: Spec, check_mode: bool) -> bool:
    """With a security group of the user's, that one decides."""
    sources = api.settings.ssh_source_ranges
    if not sources or choose(api.settings.security_group_name, spec.record.id.name):
        return False
    changes = [
        _apply(api, region, group, firewall.for_ssh(_tcp_rules(group), sources), check_mode)
        for group in _groups(api, region, spec.key)
    ]
    return any(changes)


def _tcp_rules(group: Json) -> list[firewall.Rule]:
    return sorted(
        firewall.Rule(first or 0, last or 0, end)
        for protocol, first, last, end in _rules(group, "Ingress")
        if protocol == "tcp" and not end.startswith("sg-")
    )


def _apply(api: Api, region: str | None, group: Json, change: firewall.Change, check_mode: bool) -> bool:
    _allow(api, region, group, "Ingress", [("tcp", *rule) for rule in change.add], check_mode)
    for rule in () if check_mode else change.remove:
        api.call(
            "ec2:RevokeSecurityGroupIngress",
            region,
            ("InvalidPermission.NotFound",),
            GroupId=group["GroupId"],
            IpPermissions=[_permission(("tcp", *rule))],
        )
    return bool(change)


def interfaces(network: Network, instance_type: Json, efa: bool, public: bool) -> list[Json]:
    """One interface or, for EFA, one on each network card that can carry it."""
    first: Json = {"DeviceIndex": 0, "SubnetId": network.subnet, "Groups": network.groups, "DeleteOnTermination": True}
    info = instance_type.get("NetworkInfo", {})
    count = info.get("EfaInfo", {}).get("MaximumEfaInterfaces", 0) if efa else 0
    cards = [card for card in info.get("NetworkCards", []) if "efa" in card.get("InterfaceTypes", ["efa"])][:count]
    more = []
    for card in cards:
        if card["NetworkCardIndex"] == 0:
            first["InterfaceType"] = "efa"
        else:  # without an IP address of its own, it can't confuse the machine's routing
            kind = "efa-only" if "efa-only" in card.get("InterfaceTypes", []) else "efa"
            more.append(
                {**first, "NetworkCardIndex": card["NetworkCardIndex"], "DeviceIndex": 1, "InterfaceType": kind}
            )
    return [first, *more] if more else [{**first, "AssociatePublicIpAddress": public}]


def ensure_placement_group(api: Api, spec: Spec) -> str:
    api.call(
        "ec2:CreatePlacementGroup",
        spec.place.region,
        ("InvalidPlacementGroup.Duplicate",),
        GroupName=spec.key,
        Strategy="cluster",
        TagSpecifications=[tags.at_creation("placement-group", tags.of_cluster(spec, api.settings))],
    )
    return spec.key


def leftovers(api: Api, region: str, key: str | None) -> list[Leftover]:
    placements = api.items("ec2:DescribePlacementGroups", region, "PlacementGroups", Filters=tags.owned_by(key))
    return [
        *tags.as_leftovers(_groups(api, region, key), "security group", "GroupId", region),
        *tags.as_leftovers(
            (one for one in placements if one["State"] != "deleted"), "placement group", "GroupName", region
        ),
    ]


def remove(api: Api, leftover: Leftover) -> None:
    if leftover.kind == "security group":
        api.call("ec2:DeleteSecurityGroup", leftover.place.region, ("InvalidGroup.NotFound",), GroupId=leftover.name)
    else:
        api.call(
            "ec2:DeletePlacementGroup",
            leftover.place.region,
            ("InvalidPlacementGroup.Unknown",),
            GroupName=leftover.name,
        )
