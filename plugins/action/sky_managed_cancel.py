"""Cancels managed jobs."""

from __future__ import annotations

from typing import Any

from ..module_utils.control import outcomes, targets
from ..module_utils.control.interruption import MANAGED
from ..module_utils.control.run import Run
from ..module_utils.managed import job_verbs
from ..plugin_utils.verb import CLUSTER_OPTIONS, VerbAction, options_from_variables


class ActionModule(VerbAction):
    argument_spec = options_from_variables(*CLUSTER_OPTIONS, "controller", "job", "all", "pool", "detach")
    shows = ("cancelled",)
    if_interrupted = MANAGED

    def ends_things(self, options: dict[str, Any]) -> bool:
        return True

    def step(self, run: Run, options: dict[str, Any]) -> dict[str, Any]:
        targets.refuse_empty_jobs(run.request, self.blank, "job", "pool", "cluster")
        targets.prefer_named_jobs(run.request)
        cancelled = job_verbs.cancel(run)
        run.say(outcomes.of_cancel(cancelled, run.journal.result.get("job"), "the jobs controller", run.check_mode))
        if cancelled and run.request.get("detach") and not run.check_mode:
            run.say("Their machines go on billing until the jobs controller has deleted them.")
        return {"changed": bool(cancelled)}
