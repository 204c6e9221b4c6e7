"""Copies a job's results to the controller."""

from __future__ import annotations

from typing import Any

from ..module_utils.control import files, outcomes
from ..module_utils.control.run import Run
from ..plugin_utils.verb import CLUSTER_OPTIONS, VerbAction, options_from_variables


class ActionModule(VerbAction):
    argument_spec = options_from_variables(*CLUSTER_OPTIONS, "job", "paths", "dest")
    stage = "download"
    shows = ("downloaded",)

    def step(self, run: Run, options: dict[str, Any]) -> dict[str, Any]:
        run.journal.result["downloaded"], changed = files.download(run)
        if changed:
            run.differences += run.journal.result["downloaded"]
        run.say(outcomes.of_download(run.journal.result["downloaded"], changed, run.check_mode))
        return {"changed": changed}
