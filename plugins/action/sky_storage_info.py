"""Lists the volumes, buckets and disks that bill while no machine runs."""

from __future__ import annotations

from typing import Any

from ..module_utils.engine import storage
from ..module_utils.engine.environment import Environment
from ..module_utils.engine.request import Request
from ..plugin_utils.options import ACCOUNT_OPTIONS, options_from_variables
from ..plugin_utils.step import StepAction


class ActionModule(StepAction):
    argument_spec = options_from_variables(*ACCOUNT_OPTIONS)
    shows = ("storage", "unreachable")

    def step(self, env: Environment, request: Request, options: dict[str, Any]) -> dict[str, Any]:
        storage.show(env, request)
        return {}
