"""Brings a service to the state that its file describes, or takes it down."""

from __future__ import annotations

from typing import Any

from ..module_utils.engine.environment import Environment
from ..module_utils.engine.interruption import SERVED
from ..module_utils.engine.request import Request
from ..plugin_utils.controller_step import HandingOverAction
from ..plugin_utils.options import CLUSTER_OPTIONS, TASK_OPTIONS, options_from_variables


class ActionModule(HandingOverAction):
    argument_spec = options_from_variables(
        *CLUSTER_OPTIONS,
        *TASK_OPTIONS,
        *("minimize", "catalog_dir", "catalog_mirror", "retry_for", "controller", "forward_credentials", "detach"),
        *("max_total_cost", "service", "service_token", "source_ranges", "update_mode"),
        state={"choices": ["present", "absent"], "default": "present"},
    )
    shows = ("service", "plan")
    if_interrupted = SERVED

    def ends_things(self, options: dict[str, Any]) -> bool:
        return options["state"] == "absent"

    def step(self, env: Environment, request: Request, options: dict[str, Any]) -> dict[str, Any]:
        if options["state"] == "absent":
            from ..module_utils.managed import serve_verbs

            return {"changed": serve_verbs.down(env, request)}
        from ..module_utils.managed import serve_up

        return {"changed": serve_up.up(env, request)}
