"""The base of the actions that follow a job's log."""

from __future__ import annotations

from typing import Any

from ..module_utils.engine.following import log_limit
from ..module_utils.engine.interruption import JOB_GOES_ON
from ..module_utils.engine.request import Request
from . import job_output
from .step import StepAction

RETURN_OUTPUT = {"return_output": {"type": "bool", "default": True}}


class FollowingAction(StepAction):
    shows = ("job",)
    if_interrupted = JOB_GOES_ON
    _limit = 0

    def request_from(self, given: dict[str, Any], resources: dict[str, Any]) -> Request:
        request = super().request_from(given, resources)
        self._limit = log_limit(request) if self.options["return_output"] else 0
        return request

    def act(self, options: dict[str, Any]) -> dict[str, Any]:
        return super().act(options) | self._output()

    def failure(self, message: str) -> dict[str, Any]:
        if self._task.no_log:  # Ansible prints the message all the same, and its later lines quote the job's output
            message = message.partition("\n")[0]
        return self._output() | super().failure(message)

    def _output(self) -> dict[str, Any]:
        return self.masker.mask_all(job_output.as_result(getattr(self, "reported", ()), self._limit))
