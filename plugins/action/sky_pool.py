"""Keeps a pool of warm workers, or takes it down."""

from __future__ import annotations

from typing import Any

from ..module_utils.engine.environment import Environment
from ..module_utils.engine.interruption import MANAGED
from ..module_utils.engine.request import Request
from ..module_utils.managed import pool_verbs
from ..plugin_utils.controller_step import HandingOverAction
from ..plugin_utils.options import CLUSTER_OPTIONS, PLAN_OPTIONS, TASK_OPTIONS, options_from_variables


class ActionModule(HandingOverAction):
    argument_spec = options_from_variables(
        *CLUSTER_OPTIONS,
        "controller",
        *TASK_OPTIONS,
        *PLAN_OPTIONS,
        "forward_credentials",
        "detach",
        "pool",
        "workers",
        state={"choices": ["present", "absent"], "default": "present"},
    )
    shows = ("pool", "plan")
    if_interrupted = MANAGED

    def ends_things(self, options: dict[str, Any]) -> bool:
        return options["state"] == "absent"

    def step(self, env: Environment, request: Request, options: dict[str, Any]) -> dict[str, Any]:
        return {
            "changed": pool_verbs.apply(env, request)
            if options["state"] == "present"
            else pool_verbs.down(env, request)
        }
