"""Sends a task's files to every node."""

from __future__ import annotations

from typing import Any

from ..module_utils.control import files
from ..module_utils.control.run import Run
from ..plugin_utils.verb import CLUSTER_OPTIONS, TASK_OPTIONS, VerbAction, options_from_variables


class ActionModule(VerbAction):
    argument_spec = options_from_variables(
        *CLUSTER_OPTIONS, *TASK_OPTIONS, workdir_only={"type": "bool", "default": False}
    )
    stage = "files"
    if_interrupted = ""

    def step(self, run: Run, options: dict[str, Any]) -> dict[str, Any]:
        if run.check_mode and run.journal.verb == "launch":
            return {}
        return {"changed": files.send(run, options["workdir_only"])}
