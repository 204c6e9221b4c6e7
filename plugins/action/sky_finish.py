"""Ends a launch, whatever its outcome."""

from __future__ import annotations

from typing import Any

from ..module_utils.control import ending, spelling
from ..module_utils.control.journal import Journal
from ..module_utils.control.request import Request
from ..module_utils.control.run import Run
from ..plugin_utils.verb import VerbAction, options_from_variables, run_folder


class ActionModule(VerbAction):
    argument_spec = options_from_variables()
    stage = "teardown"
    if_interrupted = ""

    def act(self, options: dict[str, Any]) -> dict[str, Any]:
        # With no cluster in hand there is nothing to do, and bad variables need not be reported twice.
        has_cluster = any(Journal.load(path).machines for path in run_folder().glob("journal-*"))
        return super().act(options) if has_cluster else {}

    def request_from(self, given: dict[str, Any]) -> Request:
        """It has no options, so where a module's option named the cluster, the latest one is meant."""
        request, latest = super().request_from(given), self.journal.cluster
        if latest and not self.named(request) & {"cluster", "task"}:
            request.cluster = latest
        return request

    def slips(self, request: Request) -> list[spelling.Slip]:
        """None may keep a cluster billing."""
        return []

    def step(self, run: Run, options: dict[str, Any]) -> dict[str, Any]:
        return {"changed": ending.finish_launch(run)}
