"""Why a node is slow to start a pod. The pod says only "ContainerCreating"; the kubelet puts the cause in events."""

from __future__ import annotations

import math
import time
from dataclasses import replace

from ...cluster.failures import ProviderError
from ...cluster.model import Machine
from .api import EVENT, Api, ForbiddenError, Object

# How long a start may take before we ask, and how long an answer is kept.
USUAL_SECONDS = 10.0
_NO_RIGHT = "Its node has yet to start it. Its events say why, and you may not list them."


class Delays:
    def __init__(self) -> None:
        self._causes: dict[str, tuple[float, str | None]] = {}  # by pod, with the time of asking

    def explained(self, api: Api, machine: Machine) -> Machine:
        is_late = machine.started_at and time.time() - machine.started_at > USUAL_SECONDS
        if machine.state != "starting" or machine.reason or not is_late:
            return machine
        uid = machine.details["uid"]
        asked_at, cause = self._causes.get(uid, (-math.inf, None))
        if time.monotonic() - asked_at > USUAL_SECONDS:
            try:
                cause = _cause(list(api.items(EVENT, machine.details["namespace"], fields=f"involvedObject.uid={uid}")))
            except ProviderError as error:  # the pod may start all the same
                cause = _NO_RIGHT if isinstance(error, ForbiddenError) else cause
            self._causes[uid] = time.monotonic(), cause
        return replace(machine, reason=cause)


def _cause(events: list[Object]) -> str | None:
    """The latest trouble in its first wording, since each retry may name a new sandbox."""
    telling = [event for event in events if _is_telling(event)]
    if not telling:
        return None
    reason = max(telling, key=lambda event: event["lastTimestamp"])["reason"]
    first = next(event for event in telling if event["reason"] == reason)  # names, and so listings, go by time
    return f"{reason}: {first['message']}"


def _is_telling(event: Object) -> bool:
    """A pull, or a failure such as FailedMount or FailedCreatePodSandBox. The scheduler's are over by now."""
    reason = event.get("reason", "")
    is_complete = bool(event.get("lastTimestamp") and event.get("message"))
    return is_complete and reason.startswith(("Pulling", "Failed")) and reason != "FailedScheduling"
