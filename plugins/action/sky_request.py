"""Begins a playbook's run, and checks its variables."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from ..module_utils.engine import spelling, variables
from ..module_utils.engine.environment import Environment
from ..module_utils.engine.request import Request
from ..plugin_utils import internals, limit
from ..plugin_utils.options import options_from_variables
from ..plugin_utils.step import StepAction
from ..plugin_utils.store import Store

_COLLECTION = Path(__file__).resolve().parents[2]
_ENDING_VERBS = ("down", "stop", "cancel", "autostop", "storage_delete")


def _only_our_playbooks_run() -> bool:
    def is_ours(word: str) -> bool:
        return word.startswith("skylaunch.cluster.") or Path(word).resolve().parent in (
            _COLLECTION / "playbooks",
            _COLLECTION,
        )

    return all(map(is_ours, internals.named_playbooks()))


class ActionModule(StepAction):
    argument_spec = options_from_variables(verb={"type": "str", "required": True})

    def open_store(self, options: dict[str, Any]) -> Store:
        Store.clear()
        return Store(str(options["verb"]))

    def ends_things(self, options: dict[str, Any]) -> bool:
        return options["verb"] in _ENDING_VERBS

    def slips(self, request: Request) -> list[spelling.Slip]:
        extra_names = self.extra_variable_names()
        variables.review_extra_variables(extra_names)
        are_all_for_us = _only_our_playbooks_run() and not request.get("roles")
        named = self.named(request)
        misspelt = spelling.misspelt(self.variables, self.variable, variables.READERS, named)
        return misspelt + spelling.unprefixed(extra_names, named, are_all_for_us)

    def step(self, env: Environment, request: Request, options: dict[str, Any]) -> dict[str, Any]:
        limit.require_controller(self.variables["groups"], options["verb"])
        return {"cluster": request.cluster.name, "owner": request.owner}
