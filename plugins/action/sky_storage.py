"""Deletes a volume, a bucket, or the disks of a stopped cluster."""

from __future__ import annotations

from typing import Any

from ..module_utils.engine import storage
from ..module_utils.engine.environment import Environment
from ..module_utils.engine.request import Request
from ..plugin_utils.options import ACCOUNT_OPTIONS, options_from_variables
from ..plugin_utils.step import StepAction


class ActionModule(StepAction):
    argument_spec = options_from_variables(
        *ACCOUNT_OPTIONS,
        storage={**options_from_variables("storage")["storage"], "aliases": ["name"]},
        state={"type": "str", "choices": ["absent"], "required": True},
    )

    def ends_things(self, options: dict[str, Any]) -> bool:
        return True

    def step(self, env: Environment, request: Request, options: dict[str, Any]) -> dict[str, Any]:
        return {"changed": storage.delete(env, request)}
