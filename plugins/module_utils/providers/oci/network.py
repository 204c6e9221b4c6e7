"""One VCN for all clusters of a compartment, which costs nothing and stays, and a security group for each cluster."""

from __future__ import annotations

from collections.abc import Sequence

from ...cluster.failures import BusyError, ProviderError
from ...cluster.identity import KEY_PATTERN
from ...cluster.record import CLUSTER_LABEL
from ...waiting import wait_for
from ..common import firewall
from .api import Api, Json

_SHARED = "skylaunch"
_ADDRESSES = "10.85.0.0/16"
_ANYWHERE = "0.0.0.0/0"
_GROUPS = "/networkSecurityGroups"
_TCP = "6"
_RULES_IN_A_CALL = 25


class WouldChangeError(Exception):
    """Ends a walk in check mode at the first thing that is missing."""


def key_of(resource: Json) -> str | None:
    key = (resource.get("freeformTags") or {}).get(CLUSTER_LABEL, "")
    return key if KEY_PATTERN.fullmatch(key) else None


class Network:
    def __init__(self, api: Api, region: str, check_mode: bool = False) -> None:
        self.api = api
        self.region = region
        self.check_mode = check_mode
        self.made: list[str] = []  # the paths that were written, and the ids of what is new

    def subnet(self) -> Json:
        if named := self.api.regional("vcn_subnet", self.region):
            return self.api.call("read the subnet in vcn_subnet", self.region, "GET", f"/subnets/{named}")
        vcn = self._ensure("VCN", "/vcns", _SHARED, {"cidrBlocks": [_ADDRESSES]})
        within = {"vcnId": vcn["id"]}
        gateway = self._ensure("internet gateway", "/internetGateways", _SHARED, {"isEnabled": True}, **within)
        table = f"/routeTables/{vcn['defaultRouteTableId']}"
        if not self.api.call("read the routes", self.region, "GET", table)["routeRules"]:
            rule = {"destination": _ANYWHERE, "destinationType": "CIDR_BLOCK", "networkEntityId": gateway["id"]}
            self._write("add a route", "PUT", table, {"routeRules": [rule]})
        return self._ensure("subnet", "/subnets", _SHARED, {"cidrBlock": _ADDRESSES}, **within)

    def group(self, key: str, vcn: str) -> tuple[str, bool]:
        """Its id, and whether another launch made it."""
        group = self._ensure("security group", _GROUPS, key, {"freeformTags": {CLUSTER_LABEL: key}}, vcnId=vcn)["id"]
        was_there = group not in self.made
        if not self._rules(group):
            inside = {
                "direction": "INGRESS",
                "protocol": "all",
                "sourceType": "NETWORK_SECURITY_GROUP",
                "source": group,
            }
            out = {"direction": "EGRESS", "protocol": "all", "destinationType": "CIDR_BLOCK", "destination": _ANYWHERE}
            self._add_rules(group, [inside, out, _port_rule(22, 22)])
        return group, was_there

    def groups(self, key: str | None) -> list[Json]:
        return [each for each in self._list("security group", _GROUPS) if key_of(each) and key in (None, key_of(each))]

    def open_ports(self, key: str, ports: Sequence[str], exactly: bool, sources: Sequence[str] = ()) -> bool:
        for group in self.groups(key):
            ids = {
                each["id"]: firewall.Rule(span["min"], span["max"], each["source"])
                for each in self._rules(group["id"])
                if each["direction"] == "INGRESS" and each.get("sourceType") == "CIDR_BLOCK"
                if (span := (each.get("tcpOptions") or {}).get("destinationPortRange"))
            }
            change = firewall.for_ports(ids.values(), ports, exactly, sources)
            self._add_rules(group["id"], [_port_rule(*rule) for rule in change.add])
            if closed := [rule_id for rule_id, rule in ids.items() if rule in change.remove]:
                path = f"{_GROUPS}/{group['id']}/actions/removeSecurityRules"
                self._write("remove firewall rules", "POST", path, {"securityRuleIds": closed})
        return bool(self.made)

    def remove(self, group: str) -> None:
        in_use = self.api.call("list a group's members", self.region, "GET", f"{_GROUPS}/{group}/vnics", ignore=(404,))
        if in_use:
            raise BusyError(f"The security group {group} still has members.")
        self.api.call("delete a security group", self.region, "DELETE", f"{_GROUPS}/{group}", ignore=(404,))

    def _rules(self, group: str) -> list[Json]:
        return self.api.items("list the firewall rules", self.region, f"{_GROUPS}/{group}/securityRules")

    def _add_rules(self, group: str, rules: list[Json]) -> None:
        for start in range(0, len(rules), _RULES_IN_A_CALL):
            body = {"securityRules": rules[start : start + _RULES_IN_A_CALL]}
            self._write("add firewall rules", "POST", f"{_GROUPS}/{group}/actions/addSecurityRules", body)

    def _list(self, kind: str, path: str, **query: str) -> list[Json]:
        compartment = self.api.compartment(self.region)
        found = self.api.items(f"list each {kind}", self.region, path, compartmentId=compartment, **query)
        live = (each for each in found if each["lifecycleState"] not in ("TERMINATING", "TERMINATED"))
        return sorted(live, key=lambda each: (each["timeCreated"], each["id"]))

    def _ensure(self, kind: str, path: str, name: str, fields: Json, **within: str) -> Json:
        """Names need not be unique, so racing launches agree on the oldest."""

        def oldest() -> Json | None:
            return next(iter(self._list(kind, path, displayName=name, **within)), None)

        def ready() -> Json | None:
            found = oldest()
            return found if found and found["lifecycleState"] == "AVAILABLE" else None

        if found := ready():
            return found
        if not oldest():
            body = {"compartmentId": self.api.compartment(self.region), "displayName": name, **within, **fields}
            try:
                self.made.append(self._write(f"create the {kind}", "POST", path, body)["id"])
            except ProviderError:
                if not oldest():
                    raise
        return wait_for(ready, f"the {kind} {name}", 300, self.api.context.say, 2)

    def _write(self, what: str, method: str, path: str, body: Json) -> Json:
        if self.check_mode:
            raise WouldChangeError
        self.made.append(path)
        return self.api.call(what, self.region, method, path, body)


def _port_rule(first: int, last: int, source: str = _ANYWHERE) -> Json:
    return {
        "direction": "INGRESS",
        "protocol": _TCP,
        "sourceType": "CIDR_BLOCK",
        "source": source,
        "tcpOptions": {"destinationPortRange": {"min": first, "max": last}},
    }
