"""Runs a task's job on a cluster that is up."""

from __future__ import annotations

from typing import Any

from ..module_utils.control import jobs
from ..module_utils.control.run import Run
from ..plugin_utils.verb import CLUSTER_OPTIONS, TASK_OPTIONS, VerbAction, node_failures, options_from_variables


class ActionModule(VerbAction):
    argument_spec = options_from_variables(
        *CLUSTER_OPTIONS,
        *TASK_OPTIONS,
        "detach",
        "down",
        "log_limit",
        "log_bucket",
        setup={"type": "bool", "default": False},
    )
    stage = "job"
    shows = ("job",)

    def _given(self, options: dict[str, Any]) -> dict[str, Any]:
        return super()._given({**options, "setup": None})  # this option does not stand in for `sky_setup`

    def step(self, run: Run, options: dict[str, Any]) -> dict[str, Any]:
        jobs.raise_node_failures(run, node_failures())
        if run.journal.verb is None:
            jobs.plan_exec(run)
        return {"changed": jobs.run_job(run, options["setup"])}
