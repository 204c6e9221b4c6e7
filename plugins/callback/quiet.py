"""Shows of a playbook only what the `skylaunch` command would."""

from __future__ import annotations

DOCUMENTATION = r"""
name: quiet
type: stdout
short_description: Show a job's output, the summary and errors, and little else
version_added: 0.2.0
description:
- Leaves out the banners of plays and tasks, whatever was skipped or left as it was, and the recap.
- An error is shown once, as plain text. Warnings, C(debug) messages and C(--diff) are shown as usual.
- With C(-v), and under AWX, the output is Ansible's own.
author: The Skylaunch maintainers (@skylaunch)
extends_documentation_fragment:
- ansible.builtin.default_callback
- ansible.builtin.result_format_callback
requirements:
- set as stdout in configuration
options:
  terminal_only:
    description:
    - Whether output that does not go to a terminal is Ansible's own.
    - It does not apply when E(ANSIBLE_STDOUT_CALLBACK) names this callback.
    type: bool
    default: false
    ini:
    - section: callback_skylaunch_quiet
      key: terminal_only
"""

import functools
import os
import re
import time
from collections.abc import Callable
from typing import Any

from ansible.plugins.callback.default import CallbackModule as AnsiblesOwn

_OURS = "skylaunch.cluster."
_STAGES = ("sky_instances", "sky_packages", "sky_runtime", "sky_files", "ray_start", "skylet")
_JUST_SHOWN = re.compile(r"^Its last lines:\n.*?\n(?=The whole log is in )", re.MULTILINE | re.DOTALL)
_ONLY_REPEATS = "The launch failed, as said above"
# AWX runs a playbook in a pseudo-terminal.
_SET_BY_AWX = ("AWX_PRIVATE_DATA_DIR", "AWX_ISOLATED_DATA_DIR")


def _when_quiet(method: Callable[..., None]) -> Callable[..., None]:
    @functools.wraps(method)
    def either(self: CallbackModule, *arguments: Any, **named: Any) -> None:
        (method if self.is_quiet else getattr(AnsiblesOwn, method.__name__))(self, *arguments, **named)

    return either


def _parts(result: Any) -> tuple[Any, Any, Any]:
    """The host, the task and what it returned. They have public names since ansible-core 2.19."""
    host, task, data = (getattr(result, n if hasattr(result, n) else f"_{n}") for n in ("host", "task", "result"))
    return host, task, data


def _action(task: Any) -> str:
    return str(task.resolved_action or task.action)


class CallbackModule(AnsiblesOwn):
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "stdout"
    CALLBACK_NAME = "skylaunch.cluster.quiet"

    def __init__(self) -> None:
        super().__init__()
        self._began: float | None = None  # of the task in hand, until its line has been printed
        self._errors: list[str] = []

    @functools.cached_property
    def is_quiet(self) -> bool:
        if self._display.verbosity or any(name in os.environ for name in _SET_BY_AWX):
            return False
        is_asked_for = os.environ.get("ANSIBLE_STDOUT_CALLBACK") == self.CALLBACK_NAME
        return is_asked_for or os.isatty(1) or not self.get_option("terminal_only")

    @_when_quiet
    def v2_playbook_on_task_start(self, task: Any, is_conditional: bool) -> None:
        self._began = time.monotonic()

    @_when_quiet
    def v2_playbook_on_handler_task_start(self, task: Any) -> None:
        self._began = time.monotonic()

    @_when_quiet
    def v2_runner_on_ok(self, result: Any) -> None:
        _host, task, data = _parts(result)
        self._show_remarks(result)
        action = _action(task)
        is_a_stage = action.removeprefix(_OURS) in _STAGES and task.args.get("state") not in ("absent", "stopped")
        has_spoken = action.startswith(_OURS) and not is_a_stage
        if data.get("changed") and self._began is not None and not has_spoken and not task.check_mode:
            self._display.display(f"{task.name or action}: done in {time.monotonic() - self._began:.0f} s", "dark gray")
            self._began = None

    @_when_quiet
    def v2_runner_item_on_ok(self, result: Any) -> None:
        self._show_remarks(result)

    @_when_quiet
    def v2_runner_on_failed(self, result: Any, ignore_errors: bool = False) -> None:
        _host, task, data = _parts(result)
        self._handle_warnings(data)
        items = [item for item in data.get("results", ()) if item.get("failed")] if task.loop else []
        for failed in items or [data]:
            self._show_error(result, failed, ignore_errors)

    @_when_quiet
    def v2_runner_on_unreachable(self, result: Any) -> None:
        _host, task, data = _parts(result)
        self._show_error(result, data, bool(task.ignore_unreachable))

    def _show_remarks(self, result: Any) -> None:
        _host, task, data = _parts(result)
        self._handle_warnings(data)
        if _action(task) == "ansible.builtin.debug" and not (task.loop and "results" in data):
            self._clean_results(data, task.action)
            message = data.get("msg")
            self._display.display(message if isinstance(message, str) else self._dump_results(data, indent=2))

    def _show_error(self, result: Any, data: Any, is_ignored: bool) -> None:
        host, task, _data = _parts(result)
        said = [str(data[key]).strip() for key in ("msg", "censored", "stderr", "module_stderr") if data.get(key)]
        message = _JUST_SHOWN.sub("", "\n".join(said)) or "It failed. Run with -v for more."
        if not is_ignored:
            # A launch gathers what failed on its nodes, and fails with that once more.
            gathers = _action(task) == f"{_OURS}sky_job" and not task.loop
            is_known = gathers and any(earlier in message for earlier in self._errors)
            if is_known or (self._errors and message.startswith(_ONLY_REPEATS)):
                return
            self._errors.append(said[0] if said else message)
        if host.name != "localhost" or not _action(task).startswith(_OURS):
            message = f"{host.name}: {task.name or task.action}: {message}"
        label, color = ("Ignored", "cyan") if is_ignored else ("Error", "red")
        self._display.display(f"{label}: {message}", color, stderr=True)


def _say_nothing_of(event: str) -> None:
    def nothing(self: CallbackModule, *arguments: Any, **named: Any) -> None:
        pass

    nothing.__name__ = event
    setattr(CallbackModule, event, _when_quiet(nothing))


for _event in (
    *("v2_playbook_on_play_start", "v2_playbook_on_include", "v2_playbook_on_stats", "v2_runner_retry"),
    *("v2_playbook_on_no_hosts_matched", "v2_playbook_on_no_hosts_remaining"),
    *("v2_runner_on_skipped", "v2_runner_item_on_skipped", "v2_runner_item_on_failed"),
):
    _say_nothing_of(_event)
