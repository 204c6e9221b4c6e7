"""Ends a playbook's run, and hands out its result."""

from __future__ import annotations

import json
import os
from typing import Any

from ..module_utils.engine import variables
from ..module_utils.errors import InputError
from ..plugin_utils.options import options_from_variables
from ..plugin_utils.step import StepAction
from ..plugin_utils.store import Store


class ActionModule(StepAction):
    argument_spec = options_from_variables("result_file", publish={"type": "bool", "default": False})

    def act(self, options: dict[str, Any]) -> dict[str, Any]:
        """Reads no other variable, so that a result is written even when those are what is wrong."""
        result = Store.load().entry.result
        Store.clear()
        given = options["result_file"] or self.variable("sky_result_file")
        if path := variables.read({"result_file": given}).get("result_file"):
            try:
                os.makedirs(path.parent, exist_ok=True)
                path.write_text(json.dumps(result, indent=2) + "\n")
            except OSError as error:
                raise InputError(
                    f"sky_result_file: can't write {path}: {error.strerror}. Choose another path."
                ) from None
        # A set_stats task would template the whole result once more, which takes long for a thousand rows.
        stats = {"data": {"sky_result": result}, "per_host": False, "aggregate": False}
        return {"result": result, **({"ansible_stats": stats} if options["publish"] else {})}
