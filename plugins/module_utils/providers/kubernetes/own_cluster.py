"""A cluster as its own head sees it. The head's role names each pod, and a right to list can't be limited so."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ...cluster.model import HEAD_SLOT, Machine
from ...parallel import each
from ...plan.offer import Place
from . import pods
from .about import ABOUT
from .api import POD, ROLE, Api
from .sites import Sites
from .sources import IN_CLUSTER

OWN_CLUSTER = "own_cluster"  # the key in the head's settings


@dataclass(frozen=True)
class OwnCluster:
    api: Api
    key: str
    context: str  # as the controller calls it
    namespace: str
    num_nodes: int

    @staticmethod
    def describe(head: Machine) -> dict[str, Any]:
        num_nodes = head.record.num_nodes if head.record else 1
        return {
            "key": head.key,
            "context": head.place.region,
            "namespace": head.details["namespace"],
            "num_nodes": num_nodes,
        }

    @classmethod
    def from_settings(cls, settings: Mapping[str, Any], sites: Sites) -> OwnCluster | None:
        return cls(sites.api(IN_CLUSTER), **settings[OWN_CLUSTER]) if OWN_CLUSTER in settings else None

    def machines(self) -> list[Machine]:
        """The head's own pod says how large the cluster is by now. The role names no pod beyond that."""
        head = self._in_slots(range(1))
        size = head[0].record.num_nodes if head and head[0].record else self.num_nodes
        return head + self._in_slots(range(1, size))

    def _in_slots(self, slots: range) -> list[Machine]:
        names = [pods.name_of(self.key, slot) for slot in slots]
        found = each(lambda name: self.api.get(POD, self.namespace, name), names, limit=16)
        return [pods.as_machine(pod, Place(ABOUT.name, self.context)) for pod in found if pod and pods.is_node(pod)]

    def delete(self, machines: Sequence[Machine]) -> None:
        for machine in sorted(machines, key=lambda machine: machine.slot == HEAD_SLOT):
            # Nobody is there to force the deletion later, should a worker's node be dead.
            grace = None if machine.slot == HEAD_SLOT else 0
            self.api.delete(POD, self.namespace, machine.id, machine.details["uid"], grace)
        if any(machine.slot == HEAD_SLOT for machine in machines):
            # Within the head's grace period. This ends our rights, and Kubernetes collects what the role owns.
            self.api.delete(ROLE, self.namespace, self.key)
