"""Runs a task's job on a cluster that is up."""

from __future__ import annotations

import uuid
from typing import Any

from ..module_utils.control import jobs, locate, namesakes, remembered
from ..module_utils.control.interruption import JOB_GOES_ON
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
    if_interrupted = JOB_GOES_ON

    def _given(self, options: dict[str, Any]) -> dict[str, Any]:
        return super()._given({**options, "setup": None})  # this option does not stand in for `sky_setup`

    def step(self, run: Run, options: dict[str, Any]) -> dict[str, Any]:
        jobs.raise_node_failures(run, node_failures())
        if run.journal.verb is None:
            jobs.plan_exec(run)
            namesakes.review_reuse(run.request, run.journal.machines, run.warn)
            if run.request.get("down"):
                locate.require_named(run)
        if run.journal.verb in ("launch", "start") and not run.check_mode:
            remembered.end_building(run.request.home, run.key)
        # Each task, and each item of a loop, is a job of its own.
        run.journal.result.get("job", {}).clear()
        changed = jobs.run_job(run, options["setup"], uuid.uuid4().hex)
        if not run.check_mode:  # another controller may have finished the cluster
            remembered.end_building(run.request.home, run.key)
        return {"changed": changed}
