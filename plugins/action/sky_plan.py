"""Checks a task and chooses its machines."""

from __future__ import annotations

from typing import Any

from ..module_utils.control import hosts, jobs, locate, namesakes, planning
from ..module_utils.control.nodes import node_name
from ..module_utils.control.run import Run
from ..plugin_utils import limit, user_roles
from ..plugin_utils.verb import CLUSTER_OPTIONS, PLAN_OPTIONS, TASK_OPTIONS, VerbAction, options_from_variables


class ActionModule(VerbAction):
    argument_spec = options_from_variables(*CLUSTER_OPTIONS, *TASK_OPTIONS, *PLAN_OPTIONS)
    stage = "plan"
    shows = ("plan", "cluster")

    def step(self, run: Run, options: dict[str, Any]) -> dict[str, Any]:
        run.journal.notes.pop("plan is used", None)
        if run.request.is_example:
            run.say("No task was given, so this is the bundled example. To run your own, add -e sky_task=FILE.")
        for role in run.request.get("roles", ()):
            user_roles.resolve(role)
        {"exec": jobs.plan_exec, "start": planning.plan_restart}.get(run.journal.verb or "", planning.plan)(run)
        if run.journal.verb == "exec":
            namesakes.review_reuse(run.request, run.journal.machines, run.warn)
            if run.request.get("down"):
                locate.require_named(run)
        if run.journal.verb in ("launch", "start"):
            choice, name = run.journal.choices[0], run.request.cluster.name
            # One TPU machine may turn out to be several hosts.
            is_tpu = choice.offer.accelerator and choice.offer.accelerator.is_tpu
            indexes = range(max(choice.num_nodes, 2 if is_tpu else 1))
            nodes = {node_name(run.key, index): hosts.groups_of(name, index) for index in indexes}
            limit.require_nodes(self.variables["groups"], nodes)
        return {}
