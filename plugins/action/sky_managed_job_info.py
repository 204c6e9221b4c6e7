"""Lists managed jobs and pools."""

from __future__ import annotations

from typing import Any

from ..module_utils.engine.environment import Environment
from ..module_utils.engine.request import Request
from ..module_utils.managed import job_verbs
from ..plugin_utils.options import CLUSTER_OPTIONS, options_from_variables
from ..plugin_utils.step import StepAction


class ActionModule(StepAction):
    argument_spec = options_from_variables(*CLUSTER_OPTIONS, "controller", "all", "pool")
    shows = ("jobs", "pools")

    def step(self, env: Environment, request: Request, options: dict[str, Any]) -> dict[str, Any]:
        job_verbs.queue(env, request)
        return {}
