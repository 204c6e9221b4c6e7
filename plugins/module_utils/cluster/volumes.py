"""Named volumes, which outlive clusters: what a provider that keeps them offers. The rules of `Provider` hold."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar

from ..plan.offer import Place
from ..task.model import Volume
from ..task.volume_file import WantedVolume
from .identity import slug
from .record import OWNER_LABEL

# A stored format. The first label holds the volume's name, so that a copy under another name is not ours.
VOLUME_LABEL = "skylaunch-volume"
USED_LABEL = "skylaunch-used"  # seconds since the epoch, where the provider does not tell when it was last used
_LONGEST_VALUE = 63


def label_value(text: str) -> str:
    return slug(text, _LONGEST_VALUE)


def own_labels(name: str, owner: str) -> dict[str, str]:
    return {VOLUME_LABEL: label_value(name), OWNER_LABEL: label_value(owner)}


def used_at(marks: Mapping[str, str]) -> float | None:
    return float(marks[USED_LABEL]) if marks.get(USED_LABEL, "").isdecimal() else None


@dataclass(frozen=True)
class StoredVolume:
    name: str
    id: str  # tells two of one name apart
    places: tuple[Place, ...]  # where it can be attached: one, but for GCP's regional disks
    size: float  # GiB
    labels: Mapping[str, str] = field(default_factory=dict)
    config: Mapping[str, str] = field(default_factory=dict)  # as a volume file would give it
    users: tuple[str, ...] = ()  # the machines that hold it, stopped ones too
    created_at: float | None = None
    last_used_at: float | None = None

    @property
    def place(self) -> Place:
        return self.places[0]

    @property
    def is_ours(self) -> bool:
        return self.labels.get(VOLUME_LABEL) in (self.name, label_value(self.name))

    @property
    def owner(self) -> str | None:
        """As a label spells it."""
        return self.labels.get(OWNER_LABEL)


class VolumeStore(ABC):
    config_keys: ClassVar[tuple[str, ...]]

    @abstractmethod
    def ours(self) -> list[StoredVolume]:
        """Those with our label, of every owner, wherever they are."""

    @abstractmethod
    def named(self, wanted: WantedVolume) -> list[StoredVolume]:
        """Those that a task would find under that name, ours or not. Only where names repeat does the place count."""

    @abstractmethod
    def check(self, wanted: WantedVolume) -> None:
        """Raise `InputError` for a name, label or setting that the provider would refuse. Makes no call."""

    @abstractmethod
    def place_for(self, wanted: WantedVolume) -> Place:
        """Where a new one would go. Raises `InputError` if that is not clear."""

    @abstractmethod
    def create(self, wanted: WantedVolume, place: Place, owner: str) -> None:
        """Labelled by the same call. Returns once it is listed. A lost reply or a race makes no second one."""

    @abstractmethod
    def grow(self, volume: StoredVolume, size: int) -> None:
        """Returns once the listing has the new size."""

    @abstractmethod
    def put_labels(self, volume: StoredVolume, labels: Mapping[str, str]) -> None:
        """And leave the others."""

    @abstractmethod
    def delete(self, volume: StoredVolume) -> None:
        """Returns once it has gone. One that is in use is refused."""

    def why_not_for(self, volumes: Sequence[Volume], num_nodes: int) -> str | None:
        """Why a task's volumes could not be attached here, so that it is planned elsewhere."""
        return None


class KeepsVolumes(ABC):
    """An ability, as those in `abilities`. Goes with `Capabilities.volumes`."""

    @property
    @abstractmethod
    def volume_store(self) -> VolumeStore:
        """Getting it touches no network."""
