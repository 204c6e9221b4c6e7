"""What a cluster's machines carry about it, so that any controller can carry on. A stored format."""

from __future__ import annotations

import base64
import json
import zlib
from collections.abc import Mapping
from dataclasses import astuple, dataclass
from typing import Any

from ..task.model import Accelerator
from .identity import ClusterId, slug

FORMAT = 1
CLUSTER_LABEL = "skylaunch-cluster"
OWNER_LABEL = "skylaunch-owner"
ORIGIN_LABEL = "skylaunch-origin"
FORMAT_LABEL = "skylaunch-format"
SLOT_LABEL = "skylaunch-slot"
_CHUNK_LABEL = "skylaunch-r"


@dataclass(frozen=True)
class Budget:
    limit: float  # dollars
    spent: float  # up to `counted_at`
    counted_at: int
    is_paused: bool = False  # all machines were stopped then
    other_deadline: float | None = None  # what `max_hours` alone would have armed
    revision: int = 0


@dataclass(frozen=True)
class Record:
    """Written by the create call. Only `num_nodes` and `budget` ever change."""

    id: ClusterId
    num_nodes: int = 1
    created_at: int = 0
    instance_type: str | None = None
    cpus: float | None = None
    memory: float | None = None
    accelerator: Accelerator | None = None
    use_spot: bool = False
    disk_size: int | None = None
    price: float | None = None  # an hour, for one node
    max_hours: float | None = None
    origin: str | None = None  # what made it, such as an AWX job
    folder: str | None = None  # a short hash of the folder that its task came from
    budget: Budget | None = None

    @property
    def has_lifetime(self) -> bool:
        return bool(self.max_hours or (self.budget and self.price))

    def encode(self) -> str:
        """The record in lower-case letters and digits, which every provider's labels can hold."""
        accelerator = self.accelerator and [self.accelerator.name, self.accelerator.count]
        fields = [FORMAT, self.id.owner, self.id.name, self.num_nodes, self.created_at, self.instance_type, self.cpus]
        fields += [self.memory, accelerator, self.use_spot, self.disk_size, self.price, self.max_hours, self.origin]
        fields += [self.folder, astuple(self.budget)] if self.budget else [self.folder] if self.folder else []
        packed = zlib.compress(json.dumps(fields, separators=(",", ":")).encode(), 9, wbits=-15)
        return base64.b32encode(packed).decode().rstrip("=").lower()

    @classmethod
    def decode(cls, text: str) -> Record | None:
        """None for anything but a record. Later formats may only append fields, so they open too."""
        try:
            packed = base64.b32decode(text.upper() + "=" * (-len(text) % 8))
            fields = json.loads(zlib.decompress(packed, wbits=-15))
            owner, name, num_nodes, created_at, instance_type, cpus, memory, accelerator = fields[1:9]
            accelerator = Accelerator(*accelerator) if accelerator else None
            identity = ClusterId(owner, name)
            rest: list[Any] = [*fields[9:15], *(Budget(*budget[:6]) for budget in fields[15:16] if budget)]
            return cls(identity, num_nodes, created_at, instance_type, cpus, memory, accelerator, *rest)
        except (ValueError, TypeError, KeyError, zlib.error):
            return None

    def labels(self, longest_value: int = 63) -> dict[str, str]:
        """The labels of every resource that the cluster owns."""
        text = self.encode()
        chunks = [text[start : start + longest_value] for start in range(0, len(text), longest_value)]
        return {
            CLUSTER_LABEL: self.id.key,
            OWNER_LABEL: slug(self.id.owner, 63),
            FORMAT_LABEL: str(FORMAT),
            **({ORIGIN_LABEL: slug(self.origin, 63)} if self.origin else {}),
            **{f"{_CHUNK_LABEL}{index}": chunk for index, chunk in enumerate(chunks)},
        }

    def labels_over(self, old: Record | None, longest_value: int = 63) -> dict[str, str]:
        """The labels that replace `old` in one write. An empty chunk ends a record that has become shorter."""
        return {**dict.fromkeys(old.labels(longest_value) if old else (), ""), **self.labels(longest_value)}

    @classmethod
    def from_labels(cls, labels: Mapping[str, str]) -> Record | None:
        chunks: list[str] = []
        while chunk := labels.get(f"{_CHUNK_LABEL}{len(chunks)}"):
            chunks.append(chunk)
        return cls.decode("".join(chunks))
