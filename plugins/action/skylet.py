"""Runs the module `skylet`, and sends it the controller's code only when the node asks for it."""

from __future__ import annotations

import base64
from collections.abc import Mapping
from typing import Any

from ..module_utils.remote import bundle
from ..module_utils.version import VERSION
from ..plugin_utils.internals import Action


class ActionModule(Action):
    _supports_check_mode = True

    def run(self, tmp: str | None = None, task_vars: Mapping[str, Any] | None = None) -> dict[str, Any]:
        super().run(tmp, task_vars)

        def execute(**more: str) -> dict[str, Any]:
            options = {**self._task.args, "bundle": {"digest": bundle.digest(), "version": VERSION, **more}}
            return self._execute_module("skylaunch.cluster.skylet", module_args=options, task_vars=task_vars)

        try:
            result = execute()
            if result.get("needs_archive"):
                result = execute(archive=base64.b64encode(bundle.archive()).decode())
            return result
        finally:
            self.remove_module_files()
