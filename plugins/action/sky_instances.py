"""Brings a cluster's machines to the wanted state."""

from __future__ import annotations

from typing import Any

from ..module_utils.engine import ending, planning, provision, remembered, selection, targets, watchdog
from ..module_utils.engine.environment import Environment
from ..module_utils.engine.interruption import HALF_BUILT, NOT_ENDED
from ..module_utils.engine.model import Cluster
from ..module_utils.engine.request import Request
from ..module_utils.managed import controller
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
        "retry_for",
        "matching",
        "all_clusters",
        state={"type": "str", "choices": ["present", "stopped", "absent"], "default": "present"},
        workers_only={"type": "bool", "default": False},
        wait={"type": "bool", "default": True},
        plan={"type": "dict"},
        **RESOURCE_OPTIONS,
    )
    stage = "provision"
    shows = ("cluster", "clusters", "plan")

    def ends_things(self, options: dict[str, Any]) -> bool:
        return options["state"] != "present"

    def act(self, options: dict[str, Any]) -> dict[str, Any]:
        self.if_interrupted = NOT_ENDED if self.ends_things(options) else HALF_BUILT
        return super().act(options)

    def request_from(self, given: dict[str, Any], resources: dict[str, Any]) -> Request:
        """Whichever way an option picks clusters, a variable for the other way is passed over."""
        one, several = ("cluster", "task"), ("matching", "all_clusters")
        by_name, by_pattern = (any(self.options[name] for name in names) for names in (one, several))
        ignored = () if by_name == by_pattern else several if by_name else (*one, *several)
        return super().request_from(given | {name: None for name in ignored if not self.options[name]}, resources)

    def _end(self, env: Environment, request: Request) -> Cluster:
        controller.refuse_while_busy(env, request)
        operation = ending.stop if self.options["state"] == "stopped" else ending.tear_down
        return operation(env, request, workers_only=self.options["workers_only"])

    def step(self, env: Environment, request: Request, options: dict[str, Any]) -> dict[str, Any]:
        state, workers_only = options["state"], options["workers_only"]
        if state != "present" and selection.is_several(request):
            ended = selection.end_each(env, selection.clusters(env, request), self._end)
            return {"changed": any(cluster.changed for cluster in ended)}
        if state != "present":
            targets.refuse_empty_cluster(request, self.blank)
            if request.get("all") and not request.names_a_cluster:
                env.warn("sky_all is about jobs. For every cluster of yours, set sky_all_clusters.")
            cluster = self._end(env, request)
        elif plan := self.passed_plan():
            self.reported.insert(0, plan.cluster)
            with remembered.building(env, is_needed=self.store.playbook is not None and plan.cluster.status != "UP"):
                cluster = provision.ensure_machines(env, request, plan, wait=options["wait"])
        else:
            plan = planning.plan(env, request)
            exact_ports = "ports" in request.resources or bool(plan.choices[0].resources.ports)
            cluster = provision.ensure_machines(env, request, plan, exact_ports, options["wait"])
            watchdog.renew(env, request, cluster)
        before = next(value.status for value in (*self.reported, cluster) if isinstance(value, Cluster))
        after = "INIT" if workers_only else {"present": "UP", "stopped": "STOPPED", "absent": "ABSENT"}[state]
        diff = {"before": {"status": before}, "after": {"status": after if cluster.changed else before}}
        return self.returning(cluster, cluster.changed) | {"diff": diff}
