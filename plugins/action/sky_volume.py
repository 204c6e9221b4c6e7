"""Makes, grows or deletes a named volume."""

from __future__ import annotations

from typing import Any

from ..module_utils.engine import volumes
from ..module_utils.engine.environment import Environment
from ..module_utils.engine.request import Request
from ..plugin_utils.options import ACCOUNT_OPTIONS, options_from_variables
from ..plugin_utils.plain import plain
from ..plugin_utils.step import StepAction
from ..plugin_utils.task_path import beside_the_playbook

# Each replaces a key of the volume's file.
_KEYS = {
    "name": {"type": "str"},
    "size": {"type": "str"},
    "type": {"type": "str"},
    "use_existing": {"type": "bool"},
    "volume_labels": {"type": "dict"},
    "volume_config": {"type": "dict"},
}


class ActionModule(StepAction):
    argument_spec = options_from_variables(
        *ACCOUNT_OPTIONS, "volume", **_KEYS, state={"choices": ["present", "absent"], "default": "present"}
    )
    shows = ("volume",)

    def ends_things(self, options: dict[str, Any]) -> bool:
        return options["state"] == "absent"

    def step(self, env: Environment, request: Request, options: dict[str, Any]) -> dict[str, Any]:
        request = request.with_variables(volume=beside_the_playbook(request.get("volume")))
        given = {name.removeprefix("volume_"): (plain(options[name]), f"the option {name}") for name in _KEYS}
        self.store.entry.result.pop("volume", None)  # each task, and each item of a loop, has a volume of its own
        operation = volumes.apply if options["state"] == "present" else volumes.delete
        return {"changed": operation(env, request, volumes.wanted_by(request, **given))}
