"""The command's exit statuses. Those for a job's outcome are SkyPilot's."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

FAILED = 1
WRONG_USAGE = 2
JOB_FAILED, JOB_NOT_FINISHED, JOB_NOT_FOUND, JOB_CANCELLED = 100, 101, 102, 103

# An error comes from a node as text.
_NO_SUCH_JOB = re.compile(r"(The cluster ('.*' )?has no|There is no managed|and so no managed) jobs?\b")


def of_job(job: Mapping[str, Any]) -> int:
    if job["status"] == "SUCCEEDED":
        return 0
    if job["status"] == "CANCELLED":
        return JOB_CANCELLED
    return JOB_FAILED if job["status"].startswith("FAILED") else JOB_NOT_FINISHED


def of_failed_jobs(result: Mapping[str, Any]) -> int:
    """Of a sweep, a failure outranks a cancellation."""
    statuses = {of_job(job) for job in (*result.get("jobs", ()), result.get("job")) if job}
    return JOB_CANCELLED if statuses - {0} == {JOB_CANCELLED} else JOB_FAILED


def of_error(message: str) -> int:
    return JOB_NOT_FOUND if _NO_SUCH_JOB.search(message) else FAILED
