"""What only some providers can do. A provider inherits each that it has, and callers ask with `isinstance`.

The rules of `Provider` hold here too.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import ClassVar

from ..plan.offer import Offer
from ..task.model import Resources
from .failures import BadRequestError
from .model import Lifetime, Machine, Spec
from .provider import Provider
from .record import Record


class Stoppable(ABC):
    """Goes with `Capabilities.stop`, which the planner reads without loading the provider."""

    @abstractmethod
    def start(self, machines: Sequence[Machine], lifetime: Lifetime) -> None:
        """Start stopped machines, with their lifetime armed anew."""

    @abstractmethod
    def stop(self, machines: Sequence[Machine]) -> None:
        """Begin to stop machines, keeping their disks."""


class OpensPorts(ABC):
    """For a provider whose ports are closed until they are asked for."""

    @abstractmethod
    def open_ports(
        self, spec: Spec, machines: Sequence[Machine], exactly: bool = False, check_mode: bool = False
    ) -> bool:
        """Open `spec.resources.ports` and, with `exactly`, close the others. Returns whether something changed."""


class Labelled(ABC):
    """Its machines carry the user's labels, and list all of theirs in `Machine.labels`."""

    @abstractmethod
    def labels_for(self, spec: Spec) -> Mapping[str, str]:
        """The user's labels for the machines, from the settings and the task."""

    @abstractmethod
    def relabel(self, machine: Machine, put: Mapping[str, str], drop: Sequence[str]) -> None:
        """Set and remove labels, and leave the others."""


class Resizable(ABC):
    """Its clusters can shrink. Growing needs only `Provider.create`."""

    rewrites_all: ClassVar[bool] = True  # if not, it keeps the old record and takes only the size from the new one

    @abstractmethod
    def rewrite_record(self, machine: Machine, record: Record) -> None:
        """Give the machine a record of another size or budget. Cut off anywhere, it leaves the old or the new."""


class KeepsBetweenPlaces(ABC):
    """Part of what a cluster needs costs nothing, belongs to no place, and is slow to make again."""

    @abstractmethod
    def keep_between_places(self, key: str) -> None:
        """From now on, that part is not among the cluster's leftovers, so a roll-back spares it."""

    @abstractmethod
    def release_kept(self, key: str) -> None:
        """Stop sparing it, and remove what was spared unless the cluster has machines here."""


class KnowsDrivers(ABC):
    """It knows which images have no driver. Elsewhere, a node that shows no GPU fails its launch."""

    @abstractmethod
    def why_no_driver(self, offer: Offer, resources: Resources) -> str | None:
        """A sentence with the cure, if such machines are known to boot without a driver. It makes no call.

        The launch then only warns, so that `setup` can install one.
        """


def stoppable(provider: Provider) -> Stoppable:
    if not isinstance(provider, Stoppable):
        raise BadRequestError(f"{provider.about.title} can't stop a machine or start it again. Use down instead.")
    return provider
