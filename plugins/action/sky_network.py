"""Makes or removes the network, firewall and identity of a cluster."""

from __future__ import annotations

from typing import Any

from ..module_utils.engine import network, planning, targets
from ..module_utils.engine.environment import Environment
from ..module_utils.engine.interruption import HALF_BUILT
from ..module_utils.engine.request import Request
from ..plugin_utils.options import (
    CLUSTER_OPTIONS,
    PLAN_OPTIONS,
    RESOURCE_OPTIONS,
    TASK_OPTIONS,
    options_from_variables,
)
from ..plugin_utils.step import StepAction


class ActionModule(StepAction):
    argument_spec = options_from_variables(
        *CLUSTER_OPTIONS,
        *TASK_OPTIONS,
        *PLAN_OPTIONS,
        "watchdog_minutes",
        state={"type": "str", "choices": ["present", "absent"], "default": "present"},
        plan={"type": "dict"},
        **RESOURCE_OPTIONS,
    )
    stage = "provision"
    if_interrupted = HALF_BUILT

    def ends_things(self, options: dict[str, Any]) -> bool:
        return options["state"] == "absent"

    def step(self, env: Environment, request: Request, options: dict[str, Any]) -> dict[str, Any]:
        if options["state"] == "absent":
            targets.refuse_empty_cluster(request, self.blank)
            return {"changed": network.remove_network(env, request)}
        plan = self.passed_plan() or planning.plan(env, request)
        plan = (network.ensure_network if options["plan"] else network.converge_network)(env, request, plan)
        return self.returning(plan, plan.cluster.changed) | {"infra": str(plan.choices[0].offer.place)}
