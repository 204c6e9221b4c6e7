"""Brings the user's labels on a cluster's machines to what is asked for. Labels that others added stay."""

from __future__ import annotations

import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ..parallel import each
from .abilities import Labelled
from .identity import short_hash
from .model import Machine, Spec
from .provider import Provider

# These labels list which of a machine's labels came from a task, by a hash of each name. A stored format.
_FROM_TASK = "skylaunch-named1-"
_HASH_LENGTH = 4
_VALUE_LENGTH = 60


@dataclass(frozen=True)
class Relabelling:
    machine: Machine
    put: dict[str, str]
    drop: list[str]

    @property
    def differences(self) -> list[str]:
        old = {name: self.machine.labels[name] for name in (*self.drop, *self.put) if name in self.machine.labels}
        return [
            f"{sign} label {name}={value}"
            for sign, labels in (("-", old), ("+", self.put))
            for name, value in labels.items()
            if not name.startswith(_FROM_TASK)
        ]


def relabelling(machine: Machine, wanted: Mapping[str, str], from_task: Sequence[str] | None) -> Relabelling:
    """`from_task` names the task's own labels. Without a task, no label is removed."""
    drop = []
    if from_task is not None:
        lists = {name: value for name, value in machine.labels.items() if name.startswith(_FROM_TASK)}
        earlier = {part for value in lists.values() for part in textwrap.wrap(value, _HASH_LENGTH)}
        hashes = "".join(sorted(short_hash(name, _HASH_LENGTH) for name in from_task))
        chunks = enumerate(textwrap.wrap(hashes, _VALUE_LENGTH))
        wanted = {**wanted, **{f"{_FROM_TASK}{index}": chunk for index, chunk in chunks}}
        named = [name for name in machine.labels if not name.startswith("skylaunch-")]
        ours = [*lists, *(name for name in named if short_hash(name, _HASH_LENGTH) in earlier)]
        drop = [name for name in ours if name not in wanted]
    put = {name: value for name, value in wanted.items() if machine.labels.get(name) != value}
    return Relabelling(machine, put, drop)


def ensure_labels(
    provider: Provider, spec: Spec, machines: Sequence[Machine], has_task: bool, check_mode: bool = False
) -> list[str]:
    """Returns the differences."""
    if not isinstance(provider, Labelled):
        return []
    wanted = provider.labels_for(spec)
    from_task = list(spec.resources.labels) if has_task else None
    changes = [one for machine in machines if (one := relabelling(machine, wanted, from_task)).put or one.drop]
    if not check_mode:
        each(lambda one: provider.relabel(one.machine, one.put, one.drop), changes, limit=8)
    return list(dict.fromkeys(line for one in changes for line in one.differences))
