"""Lists services and their replicas."""

from __future__ import annotations

from typing import Any

from ..module_utils.engine.environment import Environment
from ..module_utils.engine.request import Request
from ..module_utils.managed import serve_verbs
from ..plugin_utils.options import CLUSTER_OPTIONS, options_from_variables
from ..plugin_utils.step import StepAction


class ActionModule(StepAction):
    argument_spec = options_from_variables(*CLUSTER_OPTIONS, "controller", "service")
    shows = ("services", "service")

    def step(self, env: Environment, request: Request, options: dict[str, Any]) -> dict[str, Any]:
        serve_verbs.status(env, request)
        return {}
