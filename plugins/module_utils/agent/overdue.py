"""Tells `reap` whether a machine that can't end itself should have: by the idle rule, or as a forgotten one."""

from __future__ import annotations

import time
from pathlib import Path
from typing import Iterable

from ..node import boot, holds, job_records, lease, skylet_service, stages
from ..node.layout import HEARTBEAT_FILE, Layout
from ..node.logins import logins
from .reply import Reply

_LOGIN_RECORDS = Path("/var/log/wtmp")  # written when a terminal's login begins or ends


def verdict(layout: Layout, reply: Reply, patience: float, check_mode: bool) -> str | None:
    """`forgotten`, or the idle rule's `stop` or `down`. After one, no work is taken until this agent ends."""
    if holds.is_held(layout):
        return None
    found = "down" if lease.has_lapsed(layout) else _idle_verdict(layout)
    if not found and time.time() - _looked_after_at(layout, check_mode) >= patience:
        found = "forgotten"
    return found if found and (check_mode or holds.begin_ending(layout) is not None) else None


def _idle_verdict(layout: Layout) -> str | None:
    rule = holds.idle_rule(layout)
    if not rule:
        return None
    signs = [holds.idle_rule_file(layout), layout.skylet / "holds"]
    if rule["wait_for"] == "jobs_and_ssh":
        if logins():
            return None
        signs.append(_LOGIN_RECORDS)
    active_at = max(_latest(signs), _busy_at(layout))
    if time.time() - active_at < max(rule["idle_minutes"] * 60, 1):
        return None
    return "down" if rule["down"] else "stop"


def _busy_at(layout: Layout) -> float:
    if job_records.unfinished(layout):
        return time.time()
    return max((job["ended_at"] or job["submitted_at"] for job in job_records.ended(layout)), default=0)


def _looked_after_at(layout: Layout, check_mode: bool) -> float:
    settings = stages.read_record(skylet_service.settings_file(layout))
    if not settings:  # a worker, or a head whose launch never finished
        return _latest([HEARTBEAT_FILE, layout.skylet / "holds"])
    if settings.get("has_watchdog"):
        return _latest([HEARTBEAT_FILE])
    # Nothing here keeps a heartbeat, so the time counts from the first visit that found the skylet dead.
    mark = layout.skylet / "found-dead"
    is_alive = skylet_service.state(layout)["alive"]
    if is_alive and not check_mode:
        mark.unlink(missing_ok=True)
    if is_alive or not mark.exists():
        if not (is_alive or check_mode):
            mark.touch()
        return time.time()
    return _latest([mark, layout.skylet / "holds"])


def _latest(paths: Iterable[Path]) -> float:
    """A boot counts too."""
    return max([time.time() - boot.age(), *(path.stat().st_mtime for path in paths if path.exists())])
