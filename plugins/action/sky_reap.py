"""Ends what nobody came back for."""

from __future__ import annotations

from typing import Any

from ..module_utils.control import reap_timer, reaping
from ..module_utils.control.run import Run
from ..plugin_utils.verb import CLUSTER_OPTIONS, VerbAction, options_from_variables


class ActionModule(VerbAction):
    argument_spec = options_from_variables(*CLUSTER_OPTIONS, "stopped_age", "timer_minutes")
    shows = ("reaped", "unchecked")

    def ends_things(self, options: dict[str, Any]) -> bool:
        return True

    def step(self, run: Run, options: dict[str, Any]) -> dict[str, Any]:
        minutes = run.request.get("timer_minutes")
        new_timer = bool(minutes) and reap_timer.ensure_timer(run, minutes, reaping.scope_of(run)[1])
        return {"changed": bool(reaping.reap(run)) or new_timer}
