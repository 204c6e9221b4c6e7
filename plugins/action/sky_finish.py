"""Lets the idle rule go, and deletes a cluster that a launch is done with."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from ..module_utils.engine import finishing, spelling, summary
from ..module_utils.engine.environment import Environment
from ..module_utils.engine.request import Request
from ..module_utils.engine.result import sky_result
from ..plugin_utils import internals
from ..plugin_utils.options import (
    options_from_variables,
)
from ..plugin_utils.step import StepAction
from ..plugin_utils.store import Store


class ActionModule(StepAction):
    argument_spec = options_from_variables()
    stage = "teardown"

    def act(self, options: dict[str, Any]) -> dict[str, Any]:
        # With no cluster in hand there is nothing to do, and bad variables need not be reported twice.
        self.store = Store.load()
        return super().act(options) if any(entry.progress for entry in self.store.entries.values()) else {}

    def request_from(self, given: dict[str, Any], resources: dict[str, Any]) -> Request:
        """It has no options, so where a module's option named the cluster, the latest one is meant."""
        request, latest = super().request_from(given, resources), self.progress.cluster
        if latest and latest.id != request.cluster and not self.named(request) & {"cluster", "task"}:
            return request.with_variables(cluster=latest.id.name, owner=latest.id.owner)
        return request

    def slips(self, request: Request) -> list[spelling.Slip]:
        """None may keep a cluster billing."""
        return []

    def step(self, env: Environment, request: Request, options: dict[str, Any]) -> dict[str, Any]:
        entry = self.store.entry
        changed = finishing.finish(env, request, self.progress, entry.failed)
        if not env.check_mode and (self.progress.has_job or not entry.failed):
            inventories = [source for source in internals.named_inventories() if Path(source).exists()]
            commands = summary.as_playbooks(request, inventories)
            if lines := summary.lines(sky_result(self.reported, entry.result), commands):
                env.say("\n".join(lines))
        return {"changed": changed}
