"""Questions about clusters and their jobs."""

from __future__ import annotations

from typing import Any

from ansible_collections.skylaunch.cluster.plugins.module_utils.engine import jobs, locate
from ansible_collections.skylaunch.cluster.plugins.module_utils.engine.request import Request

from ..call import Call


def queue(call: Call, request: Request, whole: bool) -> list[dict[str, Any]]:
    env = call.env(request)
    with call.stage(f"Reaching {request.cluster.name}", keeps_line=False):
        return jobs.list_jobs(env, request, locate.find(env, request), whole)


def logs(call: Call, request: Request) -> None:
    env = call.env(request)
    with call.stage(f"Reaching {request.cluster.name}", keeps_line=False):
        jobs.show_log(env, request, locate.find(env, request))


def cancel(call: Call, request: Request) -> list[int]:
    env = call.env(request)
    with call.stage("Cancelling", keeps_line=False):
        return jobs.cancel_jobs(env, request, locate.require_named(env, request))
