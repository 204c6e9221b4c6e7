"""Shows a job's log."""

from __future__ import annotations

from typing import Any

from ..module_utils.control import jobs
from ..module_utils.control.interruption import JOB_GOES_ON
from ..module_utils.control.run import Run
from ..plugin_utils.verb import CLUSTER_OPTIONS, VerbAction, options_from_variables


class ActionModule(VerbAction):
    argument_spec = options_from_variables(*CLUSTER_OPTIONS, "job", "follow", "tail", "log_limit")
    shows = ("job",)
    if_interrupted = JOB_GOES_ON

    def step(self, run: Run, options: dict[str, Any]) -> dict[str, Any]:
        jobs.show_log(run)
        return {}
