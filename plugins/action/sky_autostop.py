"""Changes a cluster's idle rule and lifetime."""

from __future__ import annotations

from typing import Any

from ..module_utils.engine import autostop, locate, targets
from ..module_utils.engine.environment import Environment
from ..module_utils.engine.request import Request
from ..plugin_utils.options import CLUSTER_OPTIONS, options_from_variables
from ..plugin_utils.step import StepAction


class ActionModule(StepAction):
    argument_spec = options_from_variables(
        *CLUSTER_OPTIONS, "idle_minutes", "down", "wait_for", "max_hours", "max_total_cost"
    )
    shows = ("cluster",)

    def ends_things(self, options: dict[str, Any]) -> bool:
        return True

    def step(self, env: Environment, request: Request, options: dict[str, Any]) -> dict[str, Any]:
        targets.refuse_empty_cluster(request, self.blank)
        return {"changed": autostop.set_autostop(env, request, locate.require_named(env, request))}
