"""Cancels jobs."""

from __future__ import annotations

from typing import Any

from ..module_utils.control import jobs, locate, outcomes, targets
from ..module_utils.control.run import Run
from ..plugin_utils.verb import CLUSTER_OPTIONS, VerbAction, options_from_variables


class ActionModule(VerbAction):
    argument_spec = options_from_variables(*CLUSTER_OPTIONS, "job", "all")
    shows = ("cancelled",)

    def ends_things(self, options: dict[str, Any]) -> bool:
        return True

    def step(self, run: Run, options: dict[str, Any]) -> dict[str, Any]:
        targets.refuse_empty_cluster(run.request, self.blank)
        targets.refuse_empty_jobs(run.request, self.blank, "job")
        targets.prefer_named_jobs(run.request)
        locate.require_named(run)
        cancelled = jobs.cancel_jobs(run)
        whose = f"the cluster {run.request.cluster.name!r}"
        run.say(outcomes.of_cancel(cancelled, run.journal.result.get("job"), whose, run.check_mode))
        return {"changed": bool(cancelled)}
