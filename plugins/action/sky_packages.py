"""Installs the system packages that a cluster's nodes need."""

from __future__ import annotations

from typing import Any

from ..module_utils.engine import locate, system_packages
from ..module_utils.engine.environment import Environment
from ..module_utils.engine.interruption import HALF_BUILT
from ..module_utils.engine.model import Nodes
from ..module_utils.engine.request import Request
from ..plugin_utils.options import (
    CLUSTER_OPTIONS,
    SITE_OPTIONS,
    TASK_OPTIONS,
    options_from_variables,
)
from ..plugin_utils.step import StepAction


class ActionModule(StepAction):
    argument_spec = options_from_variables(*CLUSTER_OPTIONS, *TASK_OPTIONS, *SITE_OPTIONS, machines={"type": "dict"})
    stage = "runtime"
    shows = ("packages",)
    if_interrupted = HALF_BUILT

    def step(self, env: Environment, request: Request, options: dict[str, Any]) -> dict[str, Any]:
        cluster = (self.passed_nodes() or Nodes(locate.find(env, request))).cluster
        if self.only_foresees(cluster):
            return self.returning(Nodes(cluster), changed=not cluster.machines)
        nodes = system_packages.ensure_packages(env, request, cluster)
        return self.returning(nodes, nodes.changed)
