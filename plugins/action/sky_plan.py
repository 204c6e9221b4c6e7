"""Checks a task, and decides where it runs."""

from __future__ import annotations

from typing import Any

from ..module_utils.engine import hosts, planning
from ..module_utils.engine.environment import Environment
from ..module_utils.engine.model import Plan
from ..module_utils.engine.nodes import node_name
from ..module_utils.engine.request import Request
from ..plugin_utils import limit, user_roles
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
        purpose={"type": "str", "choices": ["launch", "start", "exec"]},
        **RESOURCE_OPTIONS,
    )
    stage = "plan"
    shows = ("plan", "cluster")

    def step(self, env: Environment, request: Request, options: dict[str, Any]) -> dict[str, Any]:
        purpose = options["purpose"] or self.store.playbook
        if self.is_example:
            env.say("No task was given, so this is the bundled example. To run your own, add -e sky_task=FILE.")
        for role in request.get("roles", ()):
            user_roles.resolve(role)
        if purpose == "exec":
            return self.returning(planning.plan_job(env, request), changed=False)
        plan = planning.plan_restart(env, request) if purpose == "start" else planning.plan(env, request)
        if self.store.playbook in ("launch", "start"):
            self._require_nodes_within_limit(plan)
        return self.returning(plan, changed=False)

    def _require_nodes_within_limit(self, plan: Plan) -> None:
        choice, cluster = plan.choices[0], plan.cluster.id
        # One TPU machine may turn out to be several hosts.
        is_tpu = choice.offer.accelerator and choice.offer.accelerator.is_tpu
        indexes = range(max(choice.num_nodes, 2 if is_tpu else 1))
        nodes = {node_name(cluster.key, index): hosts.groups_of(cluster.name, index) for index in indexes}
        limit.require_nodes(self.variables["groups"], nodes)
