"""A cluster's resource group, which holds all that it owns: network, firewall and identity."""

from __future__ import annotations

import uuid
from dataclasses import dataclass

from ...cluster.failures import BadRequestError, DeniedError
from ...cluster.identity import KEY_PATTERN
from ...cluster.model import Spec
from ...cluster.record import CLUSTER_LABEL, Record
from ...errors import InputError
from ...waiting import wait_for
from ..common import firewall
from ..common.calls import ConflictError
from .arm import OPERATION_TIMEOUT, Arm, Json

LONGEST_TAG = 256
NO_IDENTITY = "NO_UPLOAD"
_OWN_IDENTITY = (None, "SERVICE_ACCOUNT", "LOCAL_CREDENTIALS")
_VIRTUAL_MACHINE_CONTRIBUTOR = "9980e02c-c2be-4d73-94e8-173b1dc7cf3c"
_ADDRESSES = "10.84.0.0/16"
_SAME_LAUNCH_SECONDS = 60


def named_identity(arm: Arm) -> str | None:
    """The id of the user's own identity, `NO_IDENTITY`, or None for one that is made with the cluster."""
    named = arm.options.text("remote_identity")
    if named in _OWN_IDENTITY:
        return None
    if named != NO_IDENTITY and "/providers/Microsoft.ManagedIdentity/userAssignedIdentities/" not in str(named):
        raise arm.options.refusal("remote_identity", f"the whole id of a user-assigned identity, or {NO_IDENTITY}")
    return named


def is_deleting(found: Json) -> bool:
    return found["properties"]["provisioningState"] == "Deleting"


@dataclass(frozen=True)
class Group:
    arm: Arm
    key: str
    region: str

    @classmethod
    def of(cls, arm: Arm, found: Json) -> Group | None:
        """None for a group that is not ours."""
        group = cls(arm, (found.get("tags") or {}).get(CLUSTER_LABEL, ""), found["location"])
        return group if KEY_PATTERN.fullmatch(group.key) and found["name"].lower() == group.name else None

    @property
    def name(self) -> str:
        return f"{self.key}-{self.region}"

    @property
    def path(self) -> str:
        return f"/subscriptions/{self.arm.subscription}/resourceGroups/{self.name}"

    @property
    def subnet(self) -> str:
        return f"{self._network}/subnets/nodes"

    @property
    def _network(self) -> str:
        return f"{self.path}/providers/Microsoft.Network/virtualNetworks/network"

    @property
    def _firewall(self) -> str:
        return f"{self.path}/providers/Microsoft.Network/networkSecurityGroups/firewall"

    def read(self) -> Json | None:
        return self.arm.get(f"read the resource group {self.name}", self.path)

    def ensure(self, spec: Spec, tags: dict[str, str], check_mode: bool) -> bool:
        found = self.read()
        if found and not Group.of(self.arm, found):
            raise BadRequestError(f"The resource group {self.name} is not Skylaunch's. Choose another cluster name.")
        record = found and Record.from_labels(found["tags"])
        # With an earlier cluster's age, an empty group would look forgotten to `reap`.
        is_current = record and abs(record.created_at - spec.record.created_at) < _SAME_LAUNCH_SECONDS
        if found and is_current and not is_deleting(found):
            return False
        if not check_mode:
            wait_for(self._is_settled, f"the old {self.name} to be deleted", OPERATION_TIMEOUT, self.arm.context.say)
            self.arm.send(f"create the resource group {self.name}", "PUT", self.path, self._here(tags=tags))
        return True

    def ensure_network(self, check_mode: bool) -> bool:
        ssh = {
            "name": "ssh",
            "properties": _rule(1000, self.arm.options.ssh_source_ranges() or [firewall.ANYWHERE], ["22"]),
        }
        subnet = {"addressPrefix": _ADDRESSES, "networkSecurityGroup": {"id": self._firewall}}
        network = {
            "addressSpace": {"addressPrefixes": [_ADDRESSES]},
            "subnets": [{"name": "nodes", "properties": subnet}],
        }
        changed = self._ensure("security group", self._firewall, {"securityRules": [ssh]}, check_mode)
        changed = changed or self.restrict_ssh(check_mode)
        return self._ensure("virtual network", self._network, network, check_mode) or changed

    def ensure_identity(self, check_mode: bool) -> tuple[Json | None, bool]:
        """It has its role before any machine exists, so that even a launch that is cut off leaves none helpless."""
        named = named_identity(self.arm)
        if named == NO_IDENTITY:
            return None, False
        path = named or f"{self.path}/providers/Microsoft.ManagedIdentity/userAssignedIdentities/nodes"
        identity = self.arm.get("read the machines' identity", path)
        if named:
            if not identity:
                raise InputError(f"config.azure.remote_identity: Azure has no identity {named}. Check its id.")
            return identity, False
        if not identity:
            if check_mode:
                return None, True
            identity = self.arm.send("create the machines' identity", "PUT", path, self._here()).json()
        return identity, self._ensure_role(identity["properties"]["principalId"], check_mode)

    def open_ports(self, spec: Spec, exactly: bool, check_mode: bool) -> bool:
        present = self._port_rules()
        change = firewall.for_ports(present, spec.resources.ports, exactly, spec.port_sources)
        return self._set_ports(present, change, check_mode)

    def restrict_ssh(self, check_mode: bool) -> bool:
        if not (sources := self.arm.options.ssh_source_ranges()):
            return False
        changed = {*_several(self._read_rule("ssh"), "sourceAddressPrefix", "es")} != {*sources}
        if changed and not check_mode:
            self._write_rule("ssh", _rule(1000, sources, ["22"]))
        present = self._port_rules()
        cut = firewall.for_ssh(present, sources)
        around_ssh = cut._replace(add=[rule for rule in cut.add if rule.first != firewall.SSH_PORT])
        return self._set_ports(present, around_ssh, check_mode) or changed

    def _port_rules(self) -> list[firewall.Rule]:
        rule = self._read_rule("ports")
        texts, sources = _several(rule, "destinationPortRange", "s"), _several(rule, "sourceAddressPrefix", "es")
        return [firewall.Rule(*firewall.span_of(text), source) for text in texts for source in sources]

    def _set_ports(self, present: list[firewall.Rule], change: firewall.Change, check_mode: bool) -> bool:
        if change and not check_mode:
            rules = change.applied_to(present)
            texts = [*map(firewall.as_text, firewall.merged(rule.span for rule in rules))]
            sources = sorted({rule.source for rule in rules})
            sources = [firewall.ANYWHERE] if firewall.ANYWHERE in sources else sources
            self._write_rule("ports", _rule(1010, sources, texts) if texts else None)
        return bool(change)

    def _read_rule(self, name: str) -> Json:
        found = self.arm.get(f"read the firewall rule {name}", f"{self._firewall}/securityRules/{name}")
        return (found or {}).get("properties", {})

    def _write_rule(self, name: str, properties: Json | None) -> None:
        what, path = f"change the firewall rule {name}", f"{self._firewall}/securityRules/{name}"
        method, body = ("PUT", {"properties": properties}) if properties else ("DELETE", None)
        self.arm.finish(what, self.arm.send(what, method, path, body))

    def _ensure_role(self, principal: str, check_mode: bool) -> bool:
        name = uuid.uuid5(uuid.NAMESPACE_URL, f"{self.name}/{principal}")
        path = f"{self.path}/providers/Microsoft.Authorization/roleAssignments/{name}"
        if self.arm.get("read the machines' role", path):
            return False
        if check_mode:
            return True
        roles = f"/subscriptions/{self.arm.subscription}/providers/Microsoft.Authorization/roleDefinitions"
        properties = {
            "roleDefinitionId": f"{roles}/{_VIRTUAL_MACHINE_CONTRIBUTOR}",
            "principalId": principal,
            "principalType": "ServicePrincipal",  # spares the wait for a new identity to reach the directory
        }
        try:
            self.arm.send("let the machines end themselves", "PUT", path, {"properties": properties})
        except ConflictError:
            return False
        except DeniedError as error:
            raise DeniedError(
                f"{error} Get the right to assign roles, or set config.azure.remote_identity to an identity's id, "
                f"or to {NO_IDENTITY} for machines that can't end themselves."
            ) from error
        return True

    def _ensure(self, kind: str, path: str, properties: Json, check_mode: bool) -> bool:
        found = self.arm.get(f"read the {kind}", path)
        if found and found["properties"]["provisioningState"] == "Succeeded":
            return False
        if not check_mode:
            what = f"create the {kind}"
            self.arm.finish(what, self.arm.send(what, "PUT", path, self._here(properties=properties)))
        return True

    def _is_settled(self) -> bool:
        found = self.read()
        return not (found and is_deleting(found))

    def _here(self, **fields: object) -> Json:
        return {"location": self.region, **fields}


def _several(rule: Json, field: str, plural_ending: str) -> list[str]:
    """Azure keeps one value in a field of its own."""
    return rule.get(field + plural_ending) or list(filter(None, [rule.get(field)]))


def _rule(priority: int, sources: list[str], ports: list[str]) -> Json:
    return {
        "priority": priority,
        "direction": "Inbound",
        "access": "Allow",
        "protocol": "Tcp",
        "sourceAddressPrefixes": sources,
        "sourcePortRange": "*",
        "destinationAddressPrefix": "*",
        "destinationPortRanges": ports,
    }
