"""Ends what nobody came back for."""

from __future__ import annotations

from typing import Any

from ..module_utils.engine import reap_timer, reaping
from ..module_utils.engine.environment import Environment
from ..module_utils.engine.request import Request
from ..plugin_utils.options import CLUSTER_OPTIONS, options_from_variables
from ..plugin_utils.step import StepAction


class ActionModule(StepAction):
    argument_spec = options_from_variables(*CLUSTER_OPTIONS, "stopped_age", "timer_minutes")
    shows = ("reaped", "unchecked")

    def ends_things(self, options: dict[str, Any]) -> bool:
        return True

    def step(self, env: Environment, request: Request, options: dict[str, Any]) -> dict[str, Any]:
        minutes = request.get("timer_minutes")
        new_timer = bool(minutes) and reap_timer.ensure_timer(env, request, minutes, reaping.scope_of(env, request)[1])
        return {"changed": bool(reaping.reap(env, request)) or new_timer}
