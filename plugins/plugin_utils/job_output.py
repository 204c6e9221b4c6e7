"""A followed job's output and status, as modules that run commands return them."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from ..module_utils.engine.model import Job


def as_result(reported: Iterable[object], limit: int) -> dict[str, Any]:
    """Of the last job among the values that were reported. Its log was masked on the cluster."""
    jobs = [value for value in reported if isinstance(value, Job) and value.was_followed]
    if not jobs:
        return {}
    job, text = jobs[-1], ""
    if job.log_file and limit:
        with open(job.log_file, "rb") as log:
            text = log.read(limit).decode(errors="replace").rstrip("\r\n")
    output = {"stdout": text, "stdout_lines": text.splitlines()} if limit else {}
    return output | ({"rc": _status(job)} if job.state.get("ended") else {})


def _status(job: Job) -> int:
    """That of the rank which failed first. A job that was cancelled or lost has none, and gives 1."""
    if job.state["status"] == "SUCCEEDED":
        return 0
    codes, rank = job.state["exit_codes"] or [], job.state["failed_rank"]
    own = codes[rank] if rank is not None and rank < len(codes) else 0
    return own or next((code for code in codes if code), 1)
