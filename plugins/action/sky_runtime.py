"""Sets up every node of a cluster at once."""

from __future__ import annotations

from typing import Any

from ..module_utils.control import preparation
from ..module_utils.control.interruption import HALF_BUILT
from ..module_utils.control.run import Run
from ..plugin_utils import user_roles
from ..plugin_utils.verb import CLUSTER_OPTIONS, TASK_OPTIONS, VerbAction, options_from_variables


class ActionModule(VerbAction):
    argument_spec = options_from_variables(
        *CLUSTER_OPTIONS,
        *TASK_OPTIONS,
        "idle_minutes",
        "down",
        "apt_mirrors",
        "package_index",
        "proxy",
        "wheel_dir",
        "python_mirror",
        "conda_installer",
        "ray_options",
    )
    stage = "runtime"
    if_interrupted = HALF_BUILT

    def step(self, run: Run, options: dict[str, Any]) -> dict[str, Any]:
        if run.check_mode and run.journal.verb:  # a playbook's check is its plan, and logs in nowhere
            return {"hosts": [], "pending": [], "user_roles": []}
        prepared = preparation.prepare(run)
        roles = [user_roles.resolve(role) for role in run.request.get("roles", ())]
        return {
            "changed": bool(run.differences),
            "hosts": prepared.hosts,
            "pending": prepared.pending,
            "user_roles": roles,
        }
