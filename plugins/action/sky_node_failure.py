"""Carries a failure in the nodes' own play over to the controller's, which must still tidy up and report."""

from __future__ import annotations

from typing import Any, ClassVar

from ..module_utils.cluster.identity import short_hash
from ..plugin_utils.action import SkyAction
from ..plugin_utils.store import run_folder


class ActionModule(SkyAction):
    argument_spec: ClassVar[dict[str, Any]] = {
        "msg": {"type": "str", "required": True},
        "nodes": {"type": "list", "elements": "str"},
    }

    def act(self, options: dict[str, Any]) -> dict[str, Any]:
        for host in [self.variables["inventory_hostname"]] if options["nodes"] is None else options["nodes"]:
            note = run_folder() / f"failure-{short_hash(host, 16)}"
            if not note.exists():  # the first failure is the cause
                note.write_text(f"{host}: {options['msg']}")
        return {}
