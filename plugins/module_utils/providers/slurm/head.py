"""How a cluster ends itself: the head's resident leaves, the batch script ends with it, and so does the allocation."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path

from ...cluster.failures import BadRequestError
from ...cluster.model import HEAD_SLOT, Access, Health, Machine, Spec
from ...cluster.provider import Provider
from ...plan.offer import Place
from .about import ABOUT
from .resident import DOOR

_NEEDS_CONTROLLER = "Only a controller can do that."


class HeadProvider(Provider):
    """Lists the head alone, and deleting it takes the workers along."""

    about = ABOUT

    def check(self) -> Health:
        return Health("the cluster's head")

    def machines(self, key: str | None = None, near: Place | None = None) -> list[Machine]:
        head = Machine(os.uname().nodename, key or "", HEAD_SLOT, "running", near or Place(ABOUT.name))
        return [head] if self._door.exists() else []

    def create(self, spec: Spec, slots: Sequence[int]) -> None:
        raise BadRequestError(_NEEDS_CONTROLLER)

    def access(self, machine: Machine, host: int = 0) -> Access:
        raise BadRequestError(_NEEDS_CONTROLLER)

    def delete(self, machines: Sequence[Machine]) -> None:
        if machines:
            self._door.unlink(missing_ok=True)

    @property
    def _door(self) -> Path:
        return Path(self.context.settings["head_root"], DOOR)
