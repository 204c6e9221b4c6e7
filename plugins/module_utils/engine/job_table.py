"""What `queue` shows of a job."""

from __future__ import annotations

import re
import time
from collections.abc import Mapping, Sequence
from typing import Any

from ..masking import Masker, credentials_in
from ..plan.columns import render
from ..waiting import Say
from .describe import span

MOST_ROWS = 200
_KEPT, _SHOWN = 200, 60  # characters of a command
_ASSIGNMENT = re.compile(r"""([A-Za-z_][\w-]*)(?:=|(?<=token|sword|i-key|ecret) )["']?([^\s"'$][^\s"']*)""")
_NO_NEWS = re.compile(r"#|set [-+]")


def command_of(script: str | None, secrets: Sequence[str]) -> str:
    """The start of a script on one line. It outlasts the job, so whatever may be a secret is masked."""
    lines = (line.strip() for line in Masker(secrets).mask(script or "").replace("\\\n", " ").splitlines())
    text = "; ".join(" ".join(line.split()) for line in lines if line and not _NO_NEWS.match(line))[: 10 * _KEPT]
    typed = [credentials_in({name.replace("-", "_"): value}) for name, value in _ASSIGNMENT.findall(text)]
    text = Masker(value for found in typed for value in found.values()).mask(text)
    return _cut("".join(filter(str.isprintable, text)), _KEPT)


def show(jobs: Sequence[Mapping[str, Any]], left_out: int, most_rows: int, say: Say) -> None:
    """An unfinished job is shown however old it is."""
    now = time.time()
    rows = [_row(job, now) for position, job in enumerate(jobs) if position < most_rows or not job["ended"]]
    header = ("ID", "NAME", "USER", "STATUS", "RESOURCES", "SUBMITTED", "RAN FOR", "COMMAND")
    say(render(header, rows) if jobs else "No jobs.")
    if hidden := len(jobs) - len(rows) + left_out:
        say(f"{hidden} older {'jobs have' if hidden > 1 else 'job has'} ended. sky_limit=0 lists all.")


def _row(job: Mapping[str, Any], now: float) -> tuple[object, ...]:
    ran_for = job["started_at"] and (job["ended_at"] or now) - job["started_at"]
    about = (job[key] for key in ("id", "name", "username", "status", "resources"))
    return (*about, f"{span(now - job['submitted_at'])} ago", span(ran_for), _cut(job["command"], _SHOWN) or None)


def _cut(text: str, length: int) -> str:
    return text if len(text) <= length else f"{text[: length - 3]}..."
