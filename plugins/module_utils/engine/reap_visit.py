"""Logs in to a cluster that can't end itself, to learn whether its idle rule or its watchdog would have ended it."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Iterator, Sequence

from ..cluster.identity import ClusterId
from ..cluster.model import Machine
from ..remote.agent import NoPythonError
from . import rules
from .environment import Environment
from .model import Cluster
from .nodes import open_nodes

_HOST_KEY_SECONDS = 10


@contextlib.contextmanager
def overdue(env: Environment, running: Sequence[Machine]) -> Iterator[str | None]:
    """See `agent.overdue.verdict`. Within the block, a cluster that is overdue takes no new work."""
    first = running[0]
    # The cluster may be anybody's, and many providers keep only its key, not its name.
    with open_nodes(env.about_cluster(first.key), Cluster(ClusterId("", first.key), (first,))) as (node, *_others):
        node.admit(_HOST_KEY_SECONDS, add_key=False)
        try:
            found = node.agent.call("overdue.verdict", patience=rules.WATCHDOG_SECONDS, check_mode=env.check_mode)
        except NoPythonError:  # no launch got far on it
            started_at = first.started_at or first.created_at or time.time()
            found = "forgotten" if time.time() - started_at >= rules.WATCHDOG_SECONDS else None
        yield found
