"""Shows what a cluster's nodes use of their hardware."""

from __future__ import annotations

from typing import Any

from ..module_utils.engine import metrics
from ..module_utils.engine.environment import Environment
from ..module_utils.engine.request import Request
from ..plugin_utils.options import CLUSTER_OPTIONS, options_from_variables
from ..plugin_utils.step import StepAction


class ActionModule(StepAction):
    argument_spec = options_from_variables(*CLUSTER_OPTIONS)
    shows = ("metrics",)

    def step(self, env: Environment, request: Request, options: dict[str, Any]) -> dict[str, Any]:
        metrics.show(env, request)
        return {}
