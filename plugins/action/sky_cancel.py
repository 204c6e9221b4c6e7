"""Cancels jobs."""

from __future__ import annotations

from typing import Any

from ..module_utils.engine import jobs, locate, targets
from ..module_utils.engine.environment import Environment
from ..module_utils.engine.request import Request
from ..plugin_utils.options import CLUSTER_OPTIONS, options_from_variables
from ..plugin_utils.step import StepAction


class ActionModule(StepAction):
    argument_spec = options_from_variables(*CLUSTER_OPTIONS, "job", "all")
    shows = ("cancelled",)

    def ends_things(self, options: dict[str, Any]) -> bool:
        return True

    def step(self, env: Environment, request: Request, options: dict[str, Any]) -> dict[str, Any]:
        targets.refuse_empty_cluster(request, self.blank)
        targets.refuse_empty_jobs(request, self.blank, "job", "job_name")
        cluster = locate.require_named(env, request)
        return {"changed": bool(jobs.cancel_jobs(env, targets.prefer_named_jobs(request), cluster))}
