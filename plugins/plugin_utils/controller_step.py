"""The base of the actions that hand work to the jobs controller."""

from __future__ import annotations

from typing import Any

from ..module_utils.engine.model import Part
from .step import StepAction


class HandingOverAction(StepAction):
    def failure(self, message: str) -> dict[str, Any]:
        """The controller is reported once it is up and takes new work. It stays when that work fails."""
        parts = [each.path for each in getattr(self, "reported", ()) if isinstance(each, Part)]
        return super().failure(message) | {"changed": "controller" in parts}
