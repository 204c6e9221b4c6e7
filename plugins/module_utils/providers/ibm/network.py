"""One VPC for all clusters of a region, which costs nothing and stays; and a cluster's firewall and addresses.

All have fixed names, which IBM keeps unique. So a call that is repeated, or races another, makes nothing twice.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

from ...cluster.failures import BadRequestError, BusyError, NoCapacityError, QuotaError
from ...cluster.model import Leftover
from ...plan.offer import Place
from ...waiting import wait_for
from ..common import firewall
from ..common.calls import ConflictError
from ..common.keyed import epoch
from ..common.names import MachineName, PartName
from .api import Api, Json

INTERFACES = "virtual_network_interfaces"
ADDRESSES = "floating_ips"
GROUPS = "security_groups"
# In the order in which they can be deleted.
_OWNED = {ADDRESSES: "floating IP", INTERFACES: "network interface", GROUPS: "security group"}
_SHARED = "skylaunch"
_ANYWHERE = {"cidr_block": "0.0.0.0/0"}
_SETTLE_SECONDS = 300


class WouldChangeError(Exception):
    """Ends a walk in check mode at the first thing that is missing."""


def _state(resource: Json) -> str:
    return resource.get("lifecycle_state") or resource.get("status") or "stable"


class Network:
    def __init__(self, api: Api, region: str, check_mode: bool = False) -> None:
        self.api = api
        self.region = region
        self.check_mode = check_mode
        self.changed = False

    def prepare(self, key: str, zone: str) -> tuple[str, str]:
        """The ids of the subnet and of the cluster's security group."""
        vpc = {"id": self._ensure("vpcs", _SHARED, {})["id"]}
        within = {"vpc.id": vpc["id"]}
        fields = {"vpc": vpc, "zone": {"name": zone}, "total_ipv4_address_count": 4096}
        subnet = self._ensure("subnets", f"{_SHARED}-{zone}", fields, within)
        sources = self.api.options.ssh_source_ranges()
        rules = [_port_rule(rule) for rule in firewall.for_ssh([], sources or [firewall.ANYWHERE]).add]
        rules.append({"direction": "outbound", "protocol": "any", "remote": _ANYWHERE})
        group = self._ensure(GROUPS, _group_name(key), {"vpc": vpc, "rules": rules}, within)
        if not any(rule["remote"].get("id") == group["id"] for rule in group["rules"]):
            self._add_rule(group, {"direction": "inbound", "protocol": "any", "remote": {"id": group["id"]}})
        if sources:
            self._converge(group, lambda present: firewall.for_ssh(present, sources))
        return subnet["id"], group["id"]

    def interface(self, key: str, slot: int, subnet: str, group: str) -> tuple[Json, str]:
        """The slot's interface, and the id of its floating IP. Only one instance can have that interface."""
        name = str(MachineName(key, slot))
        fields = {"subnet": {"id": subnet}, "security_groups": [{"id": group}], "auto_delete": True}
        interface = self._ensure(INTERFACES, name, fields)
        target = {"target": {"id": interface["id"]}}
        address = self._address(name, target)
        if address["zone"]["name"] != interface["zone"]["name"]:  # a reclaimed instance left it, and it can't move
            self._delete(ADDRESSES, address)
            wait_for(lambda: not self._named(ADDRESSES, name), "a floating IP to be released", _SETTLE_SECONDS)
            address = self._address(name, target)
        if address.get("target", {}).get("id") != interface["id"]:  # it outlived the slot's last instance
            self._write("bind a floating IP", "PATCH", f"/{ADDRESSES}/{address['id']}", target)
        return interface, address["id"]

    def is_taken(self, interface: Json) -> bool:
        return "target" in self.api.call("read an interface", self.region, "GET", f"/{INTERFACES}/{interface['id']}")

    def instance_named(self, name: str) -> Json | None:
        return self._named("instances", name, {"name": name})

    def open_ports(self, key: str, ports: Sequence[str], exactly: bool, sources: Sequence[str] = ()) -> bool:
        return self._converge(self._group(key), lambda present: firewall.for_ports(present, ports, exactly, sources))

    def restrict_ssh(self, key: str) -> bool:
        sources = self.api.options.ssh_source_ranges()
        return bool(sources) and self._converge(self._group(key), lambda present: firewall.for_ssh(present, sources))

    def leftovers(self, key: str | None) -> list[Leftover]:
        return [
            Leftover(owner, _OWNED[kind], each["name"], Place("ibm", self.region), epoch(each["created_at"]))
            for kind, owner, each in self._owned(key)
        ]

    def remove(self, key: str) -> bool:
        owned = self._owned(key)
        if any(kind == INTERFACES and "target" in each for kind, owner, each in owned):
            raise BusyError("An instance still uses one of the cluster's interfaces.")
        todo = [(kind, each) for kind, owner, each in owned if _state(each) != "deleting"]
        for kind, each in todo:
            try:
                # A group that a rule names can't be deleted, and ours names itself.
                for rule in (rule for rule in each.get("rules", ()) if rule["remote"].get("id") == each["id"]):
                    self._remove_rule(each, rule["id"])
                self._delete(kind, each)
            except ConflictError as error:
                raise BusyError(str(error)) from error
        return bool(todo)

    def _address(self, name: str, target: Json) -> Json:
        try:
            return self._ensure(ADDRESSES, name, target)
        except QuotaError as error:
            raise QuotaError(str(error), "zone") from error

    def _delete(self, kind: str, resource: Json) -> None:
        self.api.call(f"delete {resource['name']}", self.region, "DELETE", f"/{kind}/{resource['id']}", ignore=(404,))

    def _remove_rule(self, group: Json, rule_id: str) -> None:
        path = f"/{GROUPS}/{group['id']}/rules/{rule_id}"
        self.api.call("remove a firewall rule", self.region, "DELETE", path, ignore=(404,))

    def _group(self, key: str) -> Json:
        group = self._named(GROUPS, _group_name(key))
        if not group:
            raise BadRequestError("The cluster's security group is gone. Run down, and launch again.")
        return group

    def _converge(self, group: Json, decide: Callable[[list[firewall.Rule]], firewall.Change]) -> bool:
        ids = {
            each["id"]: firewall.Rule(each.get("port_min", 1), each.get("port_max", 65535), source)
            for each in group["rules"]
            if (each["direction"], each["protocol"]) == ("inbound", "tcp")
            if (source := each["remote"].get("cidr_block") or each["remote"].get("address"))
        }
        change = decide(list(ids.values()))
        self.changed |= bool(change)
        if not self.check_mode:
            for rule in change.add:
                self._add_rule(group, _port_rule(rule))
            for rule_id in (rule_id for rule_id, rule in ids.items() if rule in change.remove):
                self._remove_rule(group, rule_id)
        return bool(change)

    def _owned(self, key: str | None) -> list[tuple[str, str, Json]]:
        found = []
        for kind in _OWNED:
            for each in self.api.items(self.region, kind):
                name = (PartName if kind == GROUPS else MachineName).read(each["name"])
                if name and key in (None, name.key):
                    found.append((kind, name.key, each))
        return found

    def _named(self, kind: str, name: str, query: Mapping[str, str] | None = None) -> Json | None:
        return next((each for each in self.api.items(self.region, kind, query) if each["name"] == name), None)

    def _ensure(self, kind: str, name: str, fields: Json, query: Mapping[str, str] | None = None) -> Json:
        def ready() -> Json | None:
            found = self._named(kind, name, query)
            if not found:
                body = {"name": name, **fields, **self.api.in_resource_group}
                try:
                    found = self._write(f"create {name} in {kind}", "POST", f"/{kind}", body)
                except (BadRequestError, ConflictError):
                    if not (found := self._named(kind, name, query)):
                        raise
            if _state(found) == "failed":
                raise NoCapacityError(f"IBM Cloud reports {name} in {kind} as failed.")
            return found if _state(found) in ("available", "stable") else None

        return wait_for(ready, f"{name} in {kind}", _SETTLE_SECONDS, self.api.context.say, 2)

    def _add_rule(self, group: Json, rule: Json) -> None:
        try:
            self._write("add a firewall rule", "POST", f"/{GROUPS}/{group['id']}/rules", rule)
        except ConflictError:  # a racing launch added it
            return

    def _write(self, what: str, method: str, path: str, body: Json) -> Json:
        if self.check_mode:
            raise WouldChangeError
        self.changed = True
        return self.api.call(what, self.region, method, path, body)


def _group_name(key: str) -> str:
    return str(PartName(key, "fw"))


def _port_rule(rule: firewall.Rule) -> Json:
    remote = {"cidr_block" if "/" in rule.source else "address": rule.source}
    return {"direction": "inbound", "protocol": "tcp", "port_min": rule.first, "port_max": rule.last, "remote": remote}
