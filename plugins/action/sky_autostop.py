"""Changes a cluster's idle rule and lifetime."""

from __future__ import annotations

from typing import Any

from ..module_utils.control import autostop, locate, targets
from ..module_utils.control.run import Run
from ..plugin_utils.verb import CLUSTER_OPTIONS, VerbAction, options_from_variables


class ActionModule(VerbAction):
    argument_spec = options_from_variables(*CLUSTER_OPTIONS, "idle_minutes", "down", "wait_for", "max_hours")
    shows = ("cluster",)

    def ends_things(self, options: dict[str, Any]) -> bool:
        return True

    def step(self, run: Run, options: dict[str, Any]) -> dict[str, Any]:
        targets.refuse_empty_cluster(run.request, self.blank)
        locate.require_named(run)
        return {"changed": autostop.set_autostop(run)}
