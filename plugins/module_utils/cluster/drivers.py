"""How a provider says that its image has no driver for a machine's accelerators."""

from __future__ import annotations

from abc import ABC, abstractmethod

from ..plan.offer import Offer
from ..task.model import Resources


class KnowsDrivers(ABC):
    """An ability of a provider, like those in `abilities`. Without it, a node that shows no GPU fails its launch."""

    @abstractmethod
    def why_no_driver(self, offer: Offer, resources: Resources) -> str | None:
        """A sentence with the cure, if such machines are known to boot without a driver. It makes no call.

        The launch then only warns, so that `setup` can install one.
        """
