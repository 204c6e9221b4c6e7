"""Shows a job's log."""

from __future__ import annotations

from typing import Any

from ..module_utils.engine import jobs, locate
from ..module_utils.engine.environment import Environment
from ..module_utils.engine.request import Request
from ..plugin_utils.job_step import RETURN_OUTPUT, FollowingAction
from ..plugin_utils.options import (
    CLUSTER_OPTIONS,
    options_from_variables,
)


class ActionModule(FollowingAction):
    argument_spec = options_from_variables(*CLUSTER_OPTIONS, "job", "follow", "tail", "log_limit", **RETURN_OUTPUT)

    def step(self, env: Environment, request: Request, options: dict[str, Any]) -> dict[str, Any]:
        jobs.show_log(env, request, locate.find(env, request))
        return {}
