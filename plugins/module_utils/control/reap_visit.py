"""Logs in to a cluster that can't end itself, to learn whether its idle rule or its watchdog would have ended it."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ..cluster.model import Machine
from ..remote.agent import NoPythonError
from . import rules
from .nodes import open_nodes
from .run import Run

_HOST_KEY_SECONDS = 10


@dataclass
class _Visit(Run):
    """The cluster may be anybody's, and many providers keep only its key, not its name."""

    cluster_key: str = ""

    @property
    def key(self) -> str:
        return self.cluster_key


@contextlib.contextmanager
def overdue(run: Run, running: Sequence[Machine]) -> Iterator[str | None]:
    """See `agent.overdue.verdict`. Within the block, a cluster that is overdue takes no new work."""
    first = running[0]
    visit = _Visit(
        run.request, cluster_key=first.key, _providers={first.place.provider: run.provider(first.place.provider)}
    )
    with open_nodes(visit, [first]) as (node, *_others):
        node.admit(_HOST_KEY_SECONDS, add_key=False)
        try:
            found = node.agent.call("overdue.verdict", patience=rules.WATCHDOG_SECONDS, check_mode=run.check_mode)
        except NoPythonError:  # no launch got far on it
            started_at = first.started_at or first.created_at or time.time()
            found = "forgotten" if time.time() - started_at >= rules.WATCHDOG_SECONDS else None
        yield found
