"""Chooses the network that machines join, or makes our own."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from ...cluster.failures import BadRequestError, ProviderError
from ...parallel import each
from . import marks
from .api import Api
from .failures import ExistsError, Json
from .firewalls import Ingress, Target
from .settings import ANYWHERE, Settings

OWN_VPC = "skylaunch"
_AUTOMATIC_SUBNETS = "10.128.0.0/9"
_SSH_PORT, _RAY_PORT = 22, 6380
_GPU_DIRECT_MTU = 8244
_EVERYTHING = [{"IPProtocol": "all"}]


@dataclass(frozen=True)
class Subnet:
    network: str  # projects/PROJECT/global/networks/NAME
    subnetwork: str


class Networks:
    """`changed` says afterwards whether anything was made, or would have been."""

    def __init__(self, api: Api, settings: Settings, region: str, check_mode: bool = False) -> None:
        self._api, self._settings, self._region, self._check_mode = api, settings, region, check_mode
        self.changed = False

    def main(self, target: Target) -> Subnet:
        project, name = (self._settings.vpc_name or "").rpartition("/")[::2]
        subnets = self._subnets(project or self._api.project, name)
        if name or self._settings.subnet_names:
            return self._named(subnets, target)
        for subnet in subnets:
            if marks.last(subnet["network"]) != OWN_VPC:
                ingress = self._ingress(subnet, target)
                if not self._lacks(ingress, subnet, named=False) and not ingress.admits(ANYWHERE, _RAY_PORT):
                    return _as_subnet(subnet)
        return self._own()

    def for_gpu_direct(self, count: int) -> list[Subnet]:
        """Each data interface needs a VPC to itself."""
        return each(self._data_network, range(1, count + 1))

    def _subnets(self, project: str, vpc: str) -> list[Json]:
        names = self._settings.subnet_names
        usable = [
            subnet
            for subnet in self._api.items("compute.subnetworks.list", project=project, region=self._region)
            if subnet.get("purpose", "PRIVATE") in ("PRIVATE", "PRIVATE_RFC_1918")
            and "ipCidrRange" in subnet
            and vpc in ("", marks.last(subnet["network"]))
            and (not names or subnet["name"] in names)
        ]
        if names:
            return sorted(usable, key=lambda subnet: names.index(subnet["name"]))
        return sorted(usable, key=lambda subnet: (marks.last(subnet["network"]) != "default", subnet["name"]))

    def _named(self, subnets: list[Json], target: Target) -> Subnet:
        if not subnets:
            vpc = self._settings.vpc_name
            project, name = (vpc or "").rpartition("/")[::2]
            if vpc and not self._api.find("compute.networks.get", project=project or self._api.project, network=name):
                raise BadRequestError(f"config.gcp.vpc_name: there is no VPC named {vpc}. Correct it or leave it out.")
            wanted = " or ".join(self._settings.subnet_names) or "subnet"
            raise ProviderError(
                f"{f'The VPC {vpc}' if vpc else 'The project'} has no {wanted} in {self._region}. "
                "Add a subnet there, or choose another region.",
                "region",
            )
        if lacking := self._lacks(self._ingress(subnets[0], target), subnets[0], named=True):
            raise BadRequestError(
                f"The VPC {marks.last(subnets[0]['network'])} lacks a firewall rule that allows "
                f"{' and one that allows '.join(lacking)}. A VPC that you name is never edited: "
                f"add that for the network tag {marks.NODE_TAG}, or leave config.gcp.vpc_name out."
            )
        return _as_subnet(subnets[0])

    def _ingress(self, subnet: Json, target: Target) -> Ingress:
        network = {"project": marks.project_in(subnet["network"]), "network": marks.last(subnet["network"])}
        return Ingress(self._api.call("compute.networks.getEffectiveFirewalls", **network), target)

    def _lacks(self, ingress: Ingress, subnet: Json, named: bool) -> list[str]:
        sources = self._settings.ssh_source_ranges
        inside = self._settings.use_internal_ips or bool(self._settings.ssh_proxy_command)
        if not sources and (named or self._settings.use_internal_ips):
            # The controller's address is unknown, and the user knows this network: any source may be the right one.
            ssh = ingress.admits_anyone(_SSH_PORT, from_outside=not inside)
        else:
            ssh = all(ingress.admits(source, _SSH_PORT) for source in sources or [ANYWHERE])
        lacking = [] if ssh else [f"SSH (tcp:22) from {', '.join(sources) or 'the controller'}"]
        if not ingress.admits_all_from_peers(subnet["ipCidrRange"]):
            lacking.append(f"all TCP and UDP traffic between nodes (from {subnet['ipCidrRange']})")
        return lacking

    def _own(self) -> Subnet:
        network = self._ensure_vpc(OWN_VPC, {"autoCreateSubnetworks": True})
        ssh = [{"IPProtocol": "tcp", "ports": [str(_SSH_PORT)]}]
        rules: list[tuple[str, list[str], list[Json]]] = [
            (f"{OWN_VPC}-ssh", [*self._settings.ssh_source_ranges] or [ANYWHERE], ssh),
            (f"{OWN_VPC}-internal", [_AUTOMATIC_SUBNETS], _EVERYTHING),
        ]
        each(lambda rule: self._ensure_rule(network, *rule), rules)
        return Subnet(network, f"projects/{self._api.project}/regions/{self._region}/subnetworks/{OWN_VPC}")

    def _data_network(self, number: int) -> Subnet:
        name, addresses = f"{OWN_VPC}-{self._region}-gpu{number}", f"192.168.{number * 16}.0/20"
        network = self._ensure_vpc(name, {"autoCreateSubnetworks": False, "mtu": _GPU_DIRECT_MTU})
        if not self._api.find("compute.subnetworks.get", region=self._region, subnetwork=name):
            body = {"name": name, "network": network, "ipCidrRange": addresses}
            self._insert("subnetworks", body, region=self._region)
        self._ensure_rule(network, name, [addresses], _EVERYTHING)
        return Subnet(network, f"projects/{self._api.project}/regions/{self._region}/subnetworks/{name}")

    def _ensure_vpc(self, name: str, fields: Json) -> str:
        found = self._api.find("compute.networks.get", network=name)
        if found is None:
            self._insert("networks", {"name": name, **fields})
        elif not marks.facts(found):
            raise BadRequestError(f"The VPC {name} was not made by Skylaunch. Choose one with config.gcp.vpc_name.")
        return f"projects/{self._api.project}/global/networks/{name}"

    def _ensure_rule(self, network: str, name: str, sources: list[str], allowed: list[Json]) -> None:
        found = self._api.find("compute.firewalls.get", firewall=name)
        if found is None:
            self._insert("firewalls", {"name": name, "network": network, "sourceRanges": sources, "allowed": allowed})
        elif ANYWHERE not in (present := found.get("sourceRanges", [])) and {*sources} - {*present} - {ANYWHERE}:
            # A rule that somebody narrowed gains the ranges that are named, and is never opened to everyone again.
            self.changed = True
            if not self._check_mode:
                body = {"name": name, "sourceRanges": sorted({*present, *sources})}
                self._api.change("compute.firewalls.patch", f"the firewall rule {name}", firewall=name, body=body)

    def _insert(self, collection: str, body: Json, **where: str) -> None:
        self.changed = True
        if not self._check_mode:
            body = {**body, "description": marks.description()}
            with suppress(ExistsError):
                self._api.change(f"compute.{collection}.insert", f"GCP to make {body['name']}", body=body, **where)


def narrow_shared_ssh_rule(api: Api, sources: Sequence[str], is_shared: Callable[[], bool], check_mode: bool) -> bool:
    """Our VPC has one SSH rule for all its machines. It loses a range only when nobody else would be locked out."""
    name = f"{OWN_VPC}-ssh"
    rule = api.find("compute.firewalls.get", firewall=name)
    if not rule or not marks.facts(rule) or (present := {*rule.get("sourceRanges", ())}) == {*sources}:
        return False
    wanted = {*sources}
    if is_shared():
        wanted = present if ANYWHERE in present else present | wanted
    if wanted != present and not check_mode:
        body = {"name": name, "sourceRanges": sorted(wanted)}
        api.change("compute.firewalls.patch", f"the firewall rule {name}", firewall=name, body=body)
    return wanted != present


def _as_subnet(subnet: Json) -> Subnet:
    return Subnet(marks.relative(subnet["network"]), marks.relative(subnet["selfLink"]))
