"""Cancels managed jobs."""

from __future__ import annotations

from typing import Any

from ..module_utils.engine import targets
from ..module_utils.engine.environment import Environment
from ..module_utils.engine.interruption import MANAGED
from ..module_utils.engine.request import Request
from ..module_utils.managed import job_verbs
from ..plugin_utils.options import CLUSTER_OPTIONS, options_from_variables
from ..plugin_utils.step import StepAction


class ActionModule(StepAction):
    argument_spec = options_from_variables(*CLUSTER_OPTIONS, "controller", "job", "all", "pool", "detach")
    shows = ("cancelled",)
    if_interrupted = MANAGED

    def ends_things(self, options: dict[str, Any]) -> bool:
        return True

    def step(self, env: Environment, request: Request, options: dict[str, Any]) -> dict[str, Any]:
        targets.refuse_empty_jobs(request, self.blank, "job", "pool", "cluster")
        return {"changed": bool(job_verbs.cancel(env, targets.prefer_named_jobs(request)))}
