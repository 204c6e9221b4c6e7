"""What a verb did, in a sentence."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import Any


def of_cancel(cancelled: Sequence[int], only_job: Mapping[str, Any] | None, whose: str, check_mode: bool) -> str:
    """`only_job` is the job that was looked at, if there was just one."""
    if cancelled:
        jobs = f"job{'s' if len(cancelled) > 1 else ''} {', '.join(map(str, cancelled))}"
        return f"{'Would cancel' if check_mode else 'Cancelled'} {jobs} of {whose}."
    if only_job:
        return f"Nothing was cancelled: job {only_job['id']} of {whose} had ended as {only_job['status']}."
    return f"Nothing was cancelled: {whose} has no such job that is unfinished."


def of_download(paths: Sequence[str], changed: bool, check_mode: bool) -> str:
    if not paths:
        return "Nothing was downloaded: there was no file to copy."
    what = paths[0] if len(paths) == 1 else f"{len(paths)} files or folders in {os.path.commonpath(paths)}"
    if not changed:
        return f"Nothing was downloaded, as the copy is up to date: {what}"
    return f"{'Would download' if check_mode else 'Downloaded'} {what}"
