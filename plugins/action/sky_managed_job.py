"""Hands a job to the jobs controller."""

from __future__ import annotations

from typing import Any

from ..module_utils.control.interruption import MANAGED
from ..module_utils.control.run import Run
from ..module_utils.managed import job_verbs
from ..plugin_utils.verb import CLUSTER_OPTIONS, PLAN_OPTIONS, TASK_OPTIONS, VerbAction, options_from_variables


class ActionModule(VerbAction):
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
    )
    shows = ("job", "jobs", "plan")
    if_interrupted = MANAGED

    def step(self, run: Run, options: dict[str, Any]) -> dict[str, Any]:
        job_verbs.launch(run)
        return {"changed": True}
