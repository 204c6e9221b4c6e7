"""Reports what ran in a period, and what it cost."""

from __future__ import annotations

from typing import Any

from ..module_utils.engine.environment import Environment
from ..module_utils.engine.request import Request
from ..module_utils.managed import cost_verb
from ..plugin_utils.options import CLUSTER_OPTIONS, options_from_variables
from ..plugin_utils.step import StepAction


class ActionModule(StepAction):
    argument_spec = options_from_variables(*CLUSTER_OPTIONS, "since", "until", "group_by", "report_file")
    shows = ("costs", "cost_totals", "unreachable")

    def step(self, env: Environment, request: Request, options: dict[str, Any]) -> dict[str, Any]:
        return {"changed": cost_verb.report(env, request)}
