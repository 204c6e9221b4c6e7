"""Shows a managed job's log."""

from __future__ import annotations

from typing import Any

from ..module_utils.control.interruption import MANAGED
from ..module_utils.control.run import Run
from ..module_utils.managed import job_verbs
from ..plugin_utils.verb import CLUSTER_OPTIONS, VerbAction, options_from_variables


class ActionModule(VerbAction):
    argument_spec = options_from_variables(*CLUSTER_OPTIONS, "controller", "job", "follow", "tail", "log_limit")
    shows = ("job",)
    if_interrupted = MANAGED

    def step(self, run: Run, options: dict[str, Any]) -> dict[str, Any]:
        job_verbs.logs(run)
        return {}
