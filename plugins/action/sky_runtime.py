"""Sets up every node of a cluster, and describes them as inventory hosts."""

from __future__ import annotations

import time
from typing import Any

from ..module_utils.engine import hosts, locate, preparation
from ..module_utils.engine.environment import Environment
from ..module_utils.engine.interruption import HALF_BUILT
from ..module_utils.engine.model import Nodes
from ..module_utils.engine.request import Request
from ..plugin_utils import user_roles
from ..plugin_utils.host_variables import own_variable_names
from ..plugin_utils.options import (
    CLUSTER_OPTIONS,
    SITE_OPTIONS,
    TASK_OPTIONS,
    options_from_variables,
)
from ..plugin_utils.step import StepAction


class ActionModule(StepAction):
    argument_spec = options_from_variables(
        *CLUSTER_OPTIONS,
        *TASK_OPTIONS,
        *SITE_OPTIONS,
        "idle_minutes",
        "down",
        "package_index",
        "wheel_dir",
        "python_mirror",
        "conda_installer",
        "ray_options",
        machines={"type": "dict"},
        nodes={"type": "dict"},
        keep_groups={"type": "bool"},
    )
    stage = "runtime"
    if_interrupted = HALF_BUILT

    def step(self, env: Environment, request: Request, options: dict[str, Any]) -> dict[str, Any]:
        nodes = self.passed_nodes() or Nodes(locate.find(env, request))
        if self.only_foresees(nodes.cluster):
            nothing: dict[str, Any] = {"hosts": [], "pending": [], "user_roles": [], "kept_variables": {}}
            return self.returning(nodes, not nodes.cluster.machines) | nothing
        roles = [user_roles.resolve(role) for role in request.get("roles", ())]
        nodes = preparation.ensure_runtime(env, request, nodes)
        described = hosts.describe_hosts(env, nodes)
        busy = [
            host for host in described if roles or host["sky_node"]["start_ray"] or host["sky_node"]["start_skylet"]
        ]
        self.store.entry.handed_over_at = time.time() if busy else None
        pending = [host["name"] for host in busy]
        keeps = bool(roles) if options["keep_groups"] is None else options["keep_groups"]
        own_hosts = {host["name"]: host["sky_node"]["inventory_host"] for host in described if keeps}
        kept = {node: own_variable_names(self, host) for node, host in own_hosts.items() if host}
        answer = {"hosts": described, "pending": pending, "user_roles": roles, "kept_variables": kept}
        return self.returning(nodes, nodes.changed) | answer
