"""Keeps a cluster from ending while a controller moves files."""

from __future__ import annotations

import atexit
import contextlib

from ..node import holds
from ..node.layout import HEARTBEAT_FILE, Layout
from ..node.profile import Profile
from .reply import Reply

_GRACE_SECONDS = 10.0  # for a dropped connection to come back, or for the job that the files were sent for
_placed: set[str] = set()


def stay(layout: Layout, reply: Reply, hold: str | None, seconds: float) -> None:
    """Feeds the watchdog. `hold` is for the head; it is cut short when this agent's connection ends."""
    if HEARTBEAT_FILE.exists() and not Profile.load(layout).own_machine:
        HEARTBEAT_FILE.touch()
    if hold:
        holds.place(layout, hold, seconds)
        if hold not in _placed:
            _placed.add(hold)
            atexit.register(_let_go, layout, hold)


def _let_go(layout: Layout, hold: str) -> None:
    with contextlib.suppress(OSError):  # it runs out by itself
        holds.cut_short(layout, hold, _GRACE_SECONDS)


def renew(layout: Layout, reply: Reply, hold: str, seconds: float) -> None:
    """A launch's own hold, which outlasts this agent."""
    holds.place(layout, hold, seconds)
