"""What a context's nodes could give: offers for a task, and the rows of `gpus`."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any

from ...plan.offer import Offer, Place, Stock
from ...task.model import Accelerator, Resources
from . import gpu_labels, usage
from .api import NODE, Api, ForbiddenError, Object
from .settings import Settings
from .usage import Amounts

GIB = 1024**3
_CPUS, _CPUS_PER_GPU = 2.0, 4.0
_GIB_PER_CPU, _GIB_PER_CPU_WITH_GPU = 1.0, 4.0
_QUEUE = "kueue.x-k8s.io/queue-name"
_LEAST_GIB = 2.0  # for Ray and the skylet


@dataclass(frozen=True)
class GpuChoice:
    resource: str
    labels: Mapping[str, Sequence[str]]  # a node with any of these values will do


@dataclass(frozen=True)
class Node:
    name: str
    labels: Mapping[str, str]
    taints: Sequence[Object]
    is_up: bool  # ready, and not cordoned
    allocatable: Amounts
    used: Amounts | None  # None is unknown
    gpu: str | None
    gpu_resource: str

    @property
    def gpus(self) -> float:
        return self.allocatable.get(self.gpu_resource, 0.0)

    def has(self, accelerator: str) -> bool:
        return self.gpu is not None and self.gpu.upper() == accelerator.upper()

    def free(self, resource: str) -> float:
        return max(self.allocatable.get(resource, 0.0) - (self.used or {}).get(resource, 0.0), 0.0)

    def admits(self, pod_spec: Mapping[str, Any], with_gpu: bool) -> bool:
        """Whether its labels and taints let in a pod with the user's node selector and tolerations."""
        tolerations = [*(pod_spec.get("tolerations") or ()), *(gpu_tolerations(self.gpu_resource) if with_gpu else ())]
        # Those of Kubernetes itself pass with the node's condition, which `is_up` covers.
        blocking = (t for t in self.taints if t["effect"] != "PreferNoSchedule" and not _is_conditional(t))
        selected = all(self.labels.get(key) == value for key, value in (pod_spec.get("nodeSelector") or {}).items())
        return selected and all(any(_tolerates(given, taint) for given in tolerations) for taint in blocking)


def gpu_tolerations(resource: str) -> list[Object]:
    on_aks = {"key": "sku", "operator": "Equal", "value": "gpu", "effect": "NoSchedule"}
    return [{"key": resource, "operator": "Exists", "effect": "NoSchedule"}, on_aks]


def _is_conditional(taint: Object) -> bool:
    return str(taint["key"]).startswith("node.kubernetes.io/")


def _tolerates(toleration: Mapping[str, Any], taint: Object) -> bool:
    if toleration.get("effect") not in (None, "", taint["effect"]):
        return False
    if toleration.get("operator") == "Exists":
        return toleration.get("key") in (None, "", taint["key"])
    return (toleration.get("key"), toleration.get("value") or "") == (taint["key"], taint.get("value") or "")


def read_nodes(api: Api) -> list[Node] | None:
    """None where nodes may not be listed."""
    try:
        return [_node(node) for node in api.items(NODE, None)]
    except ForbiddenError:
        return None


def read_nodes_in_use(api: Api) -> list[Node] | None:
    """The nodes with what pods have reserved of them, where all pods may be listed."""
    with ThreadPoolExecutor(1) as pool:
        reading = pool.submit(usage.by_node, api)
        nodes = read_nodes(api)
        try:
            used = reading.result()
        except ForbiddenError:
            return nodes
    return nodes and [replace(node, used=used.get(node.name, {})) for node in nodes]


def _node(node: Object) -> Node:
    labels, spec, status = node["metadata"].get("labels") or {}, node.get("spec") or {}, node.get("status") or {}
    allocatable = usage.amounts(status.get("allocatable"))
    taints = spec.get("taints") or ()
    ready = any(item["type"] == "Ready" and item["status"] == "True" for item in status.get("conditions") or ())
    resource = next((name for name in gpu_labels.RESOURCES if allocatable.get(name)), None)
    label = gpu_labels.label_of(labels)
    return Node(
        name=node["metadata"]["name"],
        labels=labels,
        taints=taints,
        is_up=ready and not spec.get("unschedulable") and not any(map(_is_conditional, taints)),
        allocatable=allocatable,
        used=None,
        gpu=resource and (gpu_labels.name_of(*label) if label else gpu_labels.UNNAMED[resource]),
        gpu_resource=resource or gpu_labels.RESOURCES[0],
    )


def offers(place: Place, nodes: list[Node] | None, settings: Settings, wanted: Resources) -> list[Offer]:
    """A pod cut to `wanted`. Where no node could hold it, the nearest that one could, for the planner's hints."""
    pod_spec = settings.pod_config.get("spec") or {}
    name = wanted.accelerator.name if wanted.accelerator else None
    open_nodes = [node for node in nodes or () if node.admits(pod_spec, with_gpu=bool(name))]
    suitable = [node for node in open_nodes if not name or node.has(name)]
    # An autoscaler's nodes may not exist yet.
    if nodes is None or settings.autoscaler:
        return [_cut(place, wanted, [])]
    offer = _cut(place, wanted, suitable)
    large_enough = [node for node in suitable if _pods_within(node.allocatable, offer, node)]
    if not large_enough:
        return _largest(place, open_nodes)
    # A pod that waits for room, or pushes others out, does not need it to be free now.
    labels = {**settings.labels, **wanted.labels, **((settings.pod_config.get("metadata") or {}).get("labels") or {})}
    takes_its_turn = settings.provision_timeout is not None or "priorityClassName" in pod_spec or _QUEUE in labels
    if large_enough[0].used is not None and not takes_its_turn:
        free = [(node, {name: node.free(name) for name in node.allocatable}) for node in large_enough if node.is_up]
        offer = replace(offer, available_nodes=sum(_pods_within(room, offer, node) for node, room in free))
    return [offer]


def _cut(place: Place, wanted: Resources, nodes: Sequence[Node]) -> Offer:
    """What the task leaves open is modest, and at most half of the largest node."""

    def half_of(resource: str, unit: float) -> float:
        largest = max((node.allocatable.get(resource, 0.0) for node in nodes), default=None)
        return math.inf if largest is None else max(largest / unit // 2, 1.0)

    gpus = math.ceil(wanted.accelerator.count) if wanted.accelerator else 0
    cpus = wanted.cpus.value if wanted.cpus else min(gpus * _CPUS_PER_GPU or _CPUS, half_of("cpu", 1))
    if wanted.memory:
        memory = wanted.memory.value * (cpus if wanted.memory.per_cpu else 1)
    else:
        usual = cpus * (_GIB_PER_CPU_WITH_GPU if gpus else _GIB_PER_CPU)
        memory = min(max(usual, _LEAST_GIB), half_of("memory", GIB))
    return Offer(place, cpus=cpus, memory=memory, accelerator=wanted.accelerator, price=0.0)


def _pods_within(room: Amounts, offer: Offer, node: Node) -> int:
    needs = {"cpu": offer.cpus, "memory": (offer.memory or 0) * GIB, "pods": 1}
    needs[node.gpu_resource] = math.ceil(offer.accelerator.count) if offer.accelerator else 0
    # The margin keeps 0.3 / 0.1 from being 2.
    return min(int(room.get(resource, 0.0) / need + 1e-9) for resource, need in needs.items() if need)


def gpu_choice(name: str, nodes: Sequence[Node] | None, settings: Settings) -> GpuChoice:
    """How a pod asks for an accelerator: by the nodes' own labels where they are known, else by the usual ones."""
    holders = [node for node in nodes or () if node.has(name)]
    labels = defaultdict(list, gpu_labels.likely_labels(name) if settings.autoscaler or not holders else {})
    for key, value in sorted({label for node in holders if (label := gpu_labels.label_of(node.labels))}):
        labels[key] += [] if value in labels[key] else [value]
    return GpuChoice(holders[0].gpu_resource if holders else gpu_labels.likely_resource(name), dict(labels))


def _largest(place: Place, nodes: Sequence[Node]) -> list[Offer]:
    """Each kind of node whole. The planner finds that none fits, and says why."""
    kinds: dict[tuple[Any, ...], Offer] = {}
    for node in nodes:
        cpus, memory = node.allocatable.get("cpu", 0.0), node.allocatable.get("memory", 0.0) // GIB
        accelerator = Accelerator(node.gpu, node.gpus) if node.gpu else None
        offer = Offer(place, cpus=cpus, memory=memory, accelerator=accelerator, price=0.0, available_nodes=0)
        kinds.setdefault((cpus, memory, accelerator), offer)
    return list(kinds.values())


def stock(place: Place, nodes: Sequence[Node], settings: Settings) -> list[Stock]:
    """A row for each accelerator, followed by one for each of its nodes."""
    pod_spec = settings.pod_config.get("spec") or {}
    by_name: dict[str, list[Stock]] = defaultdict(list)
    for node in sorted(nodes, key=lambda node: node.name):
        if node.gpu:
            is_usable = node.is_up and node.admits(pod_spec, with_gpu=True)
            free = None if node.used is None else node.free(node.gpu_resource) if is_usable else 0.0
            by_name[node.gpu].append(Stock(place, node.gpu, _usual_counts(node.gpus), node.gpus, free, node.name))
    rows = []
    for name, each in sorted(by_name.items()):
        requestable = tuple(sorted({count for row in each for count in row.requestable}))
        free = None if each[0].free is None else sum(row.free or 0 for row in each)
        rows += [Stock(place, name, requestable, sum(row.total or 0 for row in each), free), *each]
    return rows


def _usual_counts(gpus: float) -> tuple[float, ...]:
    """The powers of two that fit on a node, and all that it has."""
    return tuple(sorted({*(2**power for power in range(int(gpus).bit_length())), int(gpus)}))
