"""What a cluster owns in a project besides instances: a security group with its rules, and a GPU cluster."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from ...cluster.failures import DeniedError
from ...cluster.identity import short_hash
from ...cluster.model import Spec
from ...cluster.record import CLUSTER_LABEL
from ...waiting import wait_for
from ..common.names import PartName
from .api import Api, Resource

GROUP, GPU_CLUSTER = "SecurityGroup", "GpuCluster"
_RULE = "SecurityRule"
_PORTS_IN_A_RULE = 8
_ANYWHERE = ("0.0.0.0/0",)


def port_numbers(ports: Iterable[str]) -> set[int]:
    """A rule has no ranges."""
    bounds = (port.split("-") for port in ports)
    return {number for each in bounds for number in range(int(each[0]), int(each[-1]) + 1)}


def _tcp_rule(ports: list[int], sources: Sequence[str] = ()) -> Resource:
    return {"protocol": "TCP", "ingress": {"source_cidrs": [*(sources or _ANYWHERE)], "destination_ports": ports}}


def _opened_by(rule: Resource) -> set[int]:
    is_ours = rule["metadata"].get("name", "").startswith("ports-")
    return {*rule["spec"].get("ingress", {}).get("destination_ports", ())} if is_ours else set()


def _is_from(rule: Resource, sources: Sequence[str]) -> bool:
    return {*rule["spec"].get("ingress", {}).get("source_cidrs", ())} == {*(sources or _ANYWHERE)}


class Network:
    def __init__(self, api: Api, project: str) -> None:
        self.api = api
        self.project = project

    def subnet(self, subnet_id: str | None) -> Resource:
        if subnet_id:
            return self.api.get("Subnet", id=subnet_id)
        subnets = sorted(
            self.api.items("Subnet", self.project), key=lambda each: each["metadata"].get("created_at", "")
        )
        if not subnets:
            raise DeniedError(f"The Nebius project {self.project} has no subnet. Create one.", "region")
        return subnets[0]

    def parts(self, kind: str, key: str | None) -> Iterator[Resource]:
        """The metadata of one cluster's resources of a kind, or of every cluster's."""
        for item in self.api.items(kind, self.project):
            owner = item["metadata"].get("labels", {}).get(CLUSTER_LABEL)
            if owner and key in (None, owner):
                yield item["metadata"]

    def find(self, kind: str, key: str) -> str | None:
        return next((part["id"] for part in self.parts(kind, key)), None)

    def add(self, kind: str, spec: Spec, body: Resource) -> str:
        operation = self.api.create(kind, self.project, str(PartName(spec.key, "net")), spec.record.labels(), body)
        self.api.finish(operation, f"create the {kind}")
        if operation:
            return str(operation.resource_id)
        return wait_for(lambda: self.find(kind, spec.key), f"another launch's {kind}", 60, self.api.context.say)

    def surplus_rules(self, group: str, ports: Iterable[str], sources: Sequence[str] = ()) -> list[Resource]:
        """Those that open a port besides `ports`, or to others than `sources`."""
        wanted = port_numbers(ports)
        ours = filter(_opened_by, self.api.items(_RULE, group))
        return [rule for rule in ours if not (_opened_by(rule) <= wanted and _is_from(rule, sources))]

    def missing_rules(
        self, group: str, ports: Iterable[str] = (), without: Sequence[Resource] = (), sources: Sequence[str] = ()
    ) -> dict[str, Resource]:
        """By name. A group denies whatever no rule allows, in both directions."""
        present = [rule for rule in self.api.items(_RULE, group) if rule not in without]
        wanted = {
            "ssh": _tcp_rule([22]),
            "inside": {"protocol": "ANY", "ingress": {"source_security_group_id": group}},
            "outbound": {"protocol": "ANY", "egress": {"destination_cidrs": ["0.0.0.0/0"]}},
        }
        opened = {port for rule in present if _is_from(rule, sources) for port in _opened_by(rule)}
        closed = sorted(port_numbers(ports) - opened - {22})
        for start in range(0, len(closed), _PORTS_IN_A_RULE):
            chunk = closed[start : start + _PORTS_IN_A_RULE]
            wanted[f"ports-{short_hash(str([*chunk, *sources]), 12)}"] = _tcp_rule(chunk, sources)
        names = {rule["metadata"].get("name") for rule in present}
        return {name: rule for name, rule in wanted.items() if name not in names}

    def add_rules(self, group: str, rules: dict[str, Resource]) -> None:
        begun = [self.api.create(_RULE, group, name, {}, {"access": "ALLOW", **rule}) for name, rule in rules.items()]
        for operation in begun:
            self.api.finish(operation, "add a security rule")

    def remove_rules(self, rules: Iterable[Resource]) -> None:
        for operation in [self.api.act("delete", _RULE, rule["metadata"]["id"]) for rule in rules]:
            self.api.finish(operation, "delete a security rule")

    def remove(self, kind: str, resource_id: str) -> None:
        self.remove_rules(list(self.api.items(_RULE, resource_id)) if kind == GROUP else [])
        self.api.finish(self.api.act("delete", kind, resource_id), f"delete {resource_id}")
