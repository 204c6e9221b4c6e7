"""Sends a task's files to every node."""

from __future__ import annotations

from typing import Any

from ..module_utils.engine import files, finishing, locate
from ..module_utils.engine.environment import Environment
from ..module_utils.engine.model import Nodes
from ..module_utils.engine.request import Request
from ..plugin_utils.options import (
    CLUSTER_OPTIONS,
    TASK_OPTIONS,
    options_from_variables,
)
from ..plugin_utils.step import StepAction


class ActionModule(StepAction):
    argument_spec = options_from_variables(
        *CLUSTER_OPTIONS, *TASK_OPTIONS, workdir_only={"type": "bool", "default": False}, nodes={"type": "dict"}
    )
    stage = "files"
    if_interrupted = ""

    def step(self, env: Environment, request: Request, options: dict[str, Any]) -> dict[str, Any]:
        nodes = self.passed_nodes() or Nodes(locate.find(env, request))
        if self.only_foresees(nodes.cluster):
            return self.returning(nodes, changed=False)
        with finishing.undoing_without_gpus(env, request, nodes.cluster):
            sent = files.send(env, request, nodes, options["workdir_only"])
        return self.returning(sent, sent.changed)
