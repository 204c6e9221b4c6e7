"""Hands a job to the jobs controller."""

from __future__ import annotations

from typing import Any

from ..module_utils.engine.environment import Environment
from ..module_utils.engine.interruption import MANAGED
from ..module_utils.engine.request import Request
from ..module_utils.managed import job_verbs
from ..plugin_utils.controller_step import HandingOverAction
from ..plugin_utils.options import CLUSTER_OPTIONS, PLAN_OPTIONS, TASK_OPTIONS, options_from_variables


class ActionModule(HandingOverAction):
    argument_spec = options_from_variables(
        *CLUSTER_OPTIONS,
        "controller",
        *TASK_OPTIONS,
        *PLAN_OPTIONS,
        "forward_credentials",
        "detach",
        "pool",
        "priority",
        "num_jobs",
        "retry_for",
        "log_limit",
        "idle_gpu_minutes",
    )
    shows = ("job", "jobs", "plan")
    if_interrupted = MANAGED

    def step(self, env: Environment, request: Request, options: dict[str, Any]) -> dict[str, Any]:
        job_verbs.launch(env, request)
        return {"changed": True}
