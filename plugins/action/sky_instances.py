"""Brings a cluster's machines to the wanted state."""

from __future__ import annotations

from typing import Any

from ..module_utils.cluster.fleet import status_of
from ..module_utils.control import ending, provision, remembered, targets
from ..module_utils.control.interruption import HALF_BUILT, NOT_ENDED
from ..module_utils.control.run import Run
from ..module_utils.managed import controller
from ..plugin_utils.verb import CLUSTER_OPTIONS, PLAN_OPTIONS, TASK_OPTIONS, VerbAction, options_from_variables

_SHAPE_THE_PLAN = ("task", "infra", "providers", *TASK_OPTIONS, *PLAN_OPTIONS)


def _bring_up(run: Run, is_part_of_a_launch: bool) -> bool:
    """Machines that a launch makes or starts are half built until its job's step begins."""
    if run.check_mode or not is_part_of_a_launch or status_of(run.journal.machines) == "UP":
        return provision.provision(run)
    remembered.begin_building(run.request.home, run.key)
    try:
        return provision.provision(run)
    finally:
        if run.cache.place is None:
            remembered.end_building(run.request.home, run.key)


class ActionModule(VerbAction):
    argument_spec = options_from_variables(
        *CLUSTER_OPTIONS,
        *TASK_OPTIONS,
        *PLAN_OPTIONS,
        "retry_for",
        state={"choices": ["present", "stopped", "absent"], "default": "present"},
        workers_only={"type": "bool", "default": False},
    )
    stage = "provision"
    shows = ("cluster", "plan")

    def ends_things(self, options: dict[str, Any]) -> bool:
        return options["state"] != "present"

    def act(self, options: dict[str, Any]) -> dict[str, Any]:
        self.if_interrupted = NOT_ENDED if self.ends_things(options) else HALF_BUILT
        return super().act(options)

    def step(self, run: Run, options: dict[str, Any]) -> dict[str, Any]:
        state, workers_only = options["state"], options["workers_only"]
        journal = run.journal
        # An earlier step's plan holds for the variables, and is good for one use.
        if journal.notes.get("plan is used") or any(options[name] is not None for name in _SHAPE_THE_PLAN):
            journal.choices, journal.nodes, journal.first_status, journal.created = [], {}, None, False
            journal.cluster, journal.machines = None, []
        journal.notes["plan is used"] = True
        if state == "present":
            changed = _bring_up(run, is_part_of_a_launch=bool(journal.choices) and journal.verb in ("launch", "start"))
        else:
            targets.refuse_empty_cluster(run.request, self.blank)
            controller.refuse_while_busy(run)
            changed = (ending.stop if state == "stopped" else ending.down)(run, workers_only)
        before = run.journal.first_status or "ABSENT"
        after = "INIT" if workers_only else {"present": "UP", "stopped": "STOPPED", "absent": "ABSENT"}[state]
        return {
            "changed": changed,
            "diff": {"before": {"status": before}, "after": {"status": after if changed else before}},
        }
