"""What a Slurm cluster has, from `sinfo`, and the offers that can be cut from it (pure)."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from ...plan.fit import same_name
from ...plan.offer import Offer, Place, Stock
from ...task.model import Accelerator, Resources
from ..gpu_names import model_name
from .about import ABOUT
from .settings import Settings

FIELDS = "NodeList:|,Partition:|,Available:|,StateLong:|,CPUsState:|,Memory:|,AllocMem:|,Gres:|,GresUsed:"
UNTYPED = ""
_GPUS = re.compile(r"(?:^|,)gpu(?::([^:,]+))??(?::no_consume)?:(\d+)(?=,|$)")
_TAKES_JOBS = re.compile(r"(idle|mixed|allocated|completing|planned)[-+~#%]?")
_CPUS, _CPUS_FOR_A_GPU = 2, 4
_GIB_FOR_A_CPU, _GIB_BESIDE_A_GPU = 2, 4


@dataclass(frozen=True)
class Node:
    """One node, as a member of one partition."""

    name: str
    partition: str
    in_default_partition: bool
    takes_jobs: bool
    cpus: int
    free_cpus: int
    memory: float | None  # GiB; None where the site does not count it
    free_memory: float
    gpus: Mapping[str, int]  # by the type of their GRES
    used_gpus: Mapping[str, int]

    @classmethod
    def parse(cls, line: str) -> Node | None:
        fields = [field.strip() for field in line.split("|")]
        if len(fields) != FIELDS.count("|") + 1 or not fields[0]:
            return None
        name, partition, available, state, cpus, memory, used_memory, gres, used_gres = fields
        _taken, idle, _other, total = map(_count, cpus.split("/"))
        return cls(
            name,
            partition.removesuffix("*"),
            partition.endswith("*"),
            available == "up" and bool(_TAKES_JOBS.fullmatch(state)),
            total,
            idle,
            _count(memory) / 1024 if _count(memory) > 1 else None,
            (_count(memory) - _count(used_memory)) / 1024,
            gpus_in(gres),
            gpus_in(used_gres),
        )

    def free_gpus(self, kind: str) -> int:
        return max(self.gpus.get(kind, 0) - self.used_gpus.get(kind, 0), 0) if self.takes_jobs else 0


def _count(text: str) -> int:
    return int(re.sub(r"\D.*", "", text) or 0)


def gpus_in(gres: str) -> dict[str, int]:
    """From `gpu:a100:4(S:0,1),shard:8` and the like."""
    found: Counter[str] = Counter()
    for kind, count in _GPUS.findall(re.sub(r"\([^)]*\)", "", gres.replace(":(null)", ""))):
        found[kind] += int(count)
    return dict(found)


def names_of(kind: str, partition: str, settings: Settings) -> list[str]:
    """What a task may call the GPUs of that GRES type. The first is the name that other providers use."""
    mapped = [name for name, partitions in settings.gpu_partitions.items() if partition in partitions]
    if kind == UNTYPED:
        return mapped
    if re.search(r"\dg\.\d+gb", kind):  # a slice of a GPU must not pass for the whole
        return [kind]
    return [model_name(re.sub(r"[_-]", " ", kind).upper().replace("ADA", "Ada")), kind]


def offers(cluster: str, nodes: Sequence[Node], settings: Settings, wanted: Resources, num_nodes: int) -> list[Offer]:
    """One for each partition and GRES type that could ever hold the task. Those with room now come first."""
    ranked = []
    for partition, members in _by_partition(nodes).items():
        kinds = sorted({kind for node in members for kind in node.gpus})
        if not wanted.accelerator:
            fitting: list[str | None] = [None]
        else:
            name = wanted.accelerator.name
            fitting = [k for k in kinds if any(same_name(name, each) for each in names_of(k, partition, settings))]
        for kind in fitting:
            if offer := _cut(Place(ABOUT.name, cluster, partition), members, kind, wanted, num_nodes):
                wastes_gpus = kind is None and all(node.gpus for node in members)
                ranked.append(((not has_room(offer), wastes_gpus, not members[0].in_default_partition), offer))
    return [offer for _rank, offer in sorted(ranked, key=lambda pair: pair[0])]


def has_room(offer: Offer) -> bool:
    return offer.details.get("room") != "no"


def _by_partition(nodes: Iterable[Node]) -> dict[str, list[Node]]:
    found: dict[str, list[Node]] = {}
    for node in nodes:
        found.setdefault(node.partition, []).append(node)
    return found


def _cut(place: Place, members: Sequence[Node], kind: str | None, wanted: Resources, num_nodes: int) -> Offer | None:
    gpus = math.ceil(wanted.accelerator.count) if wanted.accelerator else 0
    members = [node for node in members if node.gpus.get(kind or UNTYPED, 0) >= gpus]
    if len(members) < num_nodes:
        return None
    # A size that the task leaves open is never more than the GPUs' share of a node.
    shares = [(node, gpus / node.gpus[kind or UNTYPED] if gpus else 1) for node in members]
    most_cpus = sorted(max(int(node.cpus * share), 1) for node, share in shares)[-num_nodes]
    most_memory = sorted((node.memory or 0) * share for node, share in shares)[-num_nodes]
    cpus = max(math.ceil(wanted.cpus.value), 1) if wanted.cpus else min(gpus * _CPUS_FOR_A_GPU or _CPUS, most_cpus)
    memory: float | None = min(cpus * (_GIB_BESIDE_A_GPU if gpus else _GIB_FOR_A_CPU), most_memory)
    if wanted.memory and wanted.memory.value:
        memory = wanted.memory.value * (cpus if wanted.memory.per_cpu else 1)
    if not most_memory:
        memory = None
    able = [node for node in members if node.cpus >= cpus and (node.memory or 0) >= (memory or 0)]
    if len(able) < num_nodes:
        return None
    free = [
        node
        for node in able
        if node.takes_jobs and node.free_cpus >= cpus and (not memory or node.free_memory >= memory)
        if node.free_gpus(kind or UNTYPED) >= gpus
    ]
    accelerator = wanted.accelerator and Accelerator(wanted.accelerator.name, gpus)
    details = {"room": "yes" if len(free) >= num_nodes else "no"}
    if gpus:
        details["gres"] = ":".join(filter(None, ["gpu", kind, str(gpus)]))
    return Offer(place, None, cpus, memory, accelerator, False, 0.0, len(able), details)


def stock(cluster: str, nodes: Sequence[Node], settings: Settings) -> list[Stock]:
    """A row for each partition and GPU, and then one for each node and GPU."""
    totals, singles = [], {}
    for partition, members in _by_partition(nodes).items():
        for kind in sorted({kind for node in members for kind in node.gpus}):
            name = next(iter(names_of(kind, partition, settings)), "unknown")
            having = [node for node in members if kind in node.gpus]
            counts = tuple(range(1, max(node.gpus[kind] for node in having) + 1))
            total, free = sum(node.gpus[kind] for node in having), sum(node.free_gpus(kind) for node in having)
            totals.append(Stock(Place(ABOUT.name, cluster, partition), name, counts, total, free))
            for node in having:
                size = (counts[: node.gpus[kind]], node.gpus[kind], node.free_gpus(kind))
                singles[node.name, kind] = Stock(Place(ABOUT.name, cluster), name, *size, node.name)
    return [*totals, *singles.values()]


def in_words(nodes: Sequence[Node], settings: Settings) -> list[str]:
    """What each partition has, for a message."""
    lines = []
    for partition, members in _by_partition(nodes).items():
        most: dict[str, int] = {}
        for node in members:
            for kind, count in node.gpus.items():
                untyped = "GPUs without a type (name them in config.slurm.gpu_partition_map)"
                name = next(iter(names_of(kind, partition, settings)), untyped)
                most[name] = max(count, most.get(name, 0))
        memory = max(node.memory or 0 for node in members)
        parts = [f"{max(node.cpus for node in members)} CPUs", *([f"{memory:.0f} GiB"] if memory else [])]
        parts += [f"{name}:{count}" for name, count in most.items()] or ["no GPU"]
        lines.append(f"{partition}: {len(members)} node(s) with up to {', '.join(parts)}")
    return lines
