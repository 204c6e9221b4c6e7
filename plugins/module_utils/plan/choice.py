"""One way to run a task."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from ..task.model import Resources
from . import default_size
from .offer import Offer


def whole(number: float | None) -> float | None:
    """8 for 8.0, so that results read as people write them."""
    return int(number) if number is not None and number == int(number) else number


@dataclass(slots=True)
class Choice:
    offer: Offer
    resources: Resources  # the task's alternative that the offer satisfies
    num_nodes: int = 1
    is_sized_by_us: bool = False  # a machine that is yet to be rented, so the default size applies
    experimental: bool = False  # its provider is

    @property
    def hourly_cost(self) -> float | None:
        """US dollars for all nodes. None is unknown."""
        return None if self.offer.price is None else round(self.offer.price * self.num_nodes, 8)

    @property
    def notes(self) -> list[str]:
        """What one should know before renting it, in sentences."""
        offer = self.offer
        small = default_size.shortfall(self.resources, offer) if self.is_sized_by_us else None
        return list(filter(None, [small, offer.why_unpriced if offer.price is None else None]))

    def as_result(self) -> dict[str, Any]:
        offer = self.offer
        return {
            "infra": str(offer.place),
            "instance_type": offer.instance_type,
            "accelerators": {offer.accelerator.name: whole(offer.accelerator.count)} if offer.accelerator else {},
            "use_spot": offer.use_spot,
            "hourly_cost": self.hourly_cost,
            "cpus": whole(offer.cpus),
            "memory": whole(offer.memory),
            "num_nodes": self.num_nodes,
            **({"experimental": True} if self.experimental else {}),
            **({"notes": notes} if (notes := self.notes) else {}),
        }
