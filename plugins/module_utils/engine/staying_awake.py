"""Holds off the idle rule and the watchdogs for as long as files are on their way, and no longer."""

from __future__ import annotations

import contextlib
import itertools
import threading
import uuid
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from ..errors import SkyError
from ..parallel import outcomes
from ..remote.agent import Agent
from .rules import WATCHDOG_SECONDS

if TYPE_CHECKING:
    from .nodes import Node

# A controller that falls asleep renews nothing, so the cluster ends soon after all the same.
HOLD_SECONDS = 180.0
RENEWAL_SECONDS = 5.0
_RENEWALS_PER_HEARTBEAT = 120


@contextlib.contextmanager
def staying_awake(nodes: Sequence[Node], launch_hold: str | None = None) -> Iterator[dict[str, Any]]:
    """Gives the arguments of `agent.awake.stay`, for the caller's first call to the head.

    That call places the hold, so a short transfer costs no round trip. The head's agent must live to the block's end.
    Check mode gives no nodes.
    """
    hold = {"hold": f"transfer-{uuid.uuid4().hex}", "seconds": HOLD_SECONDS}
    done = threading.Event()
    if nodes:
        threading.Thread(target=_keep_renewing, args=(nodes, hold, launch_hold, done), daemon=True).start()
    try:
        yield hold
    finally:
        done.set()


def _own_agent(node: Node) -> contextlib.closing[Agent]:
    """The node's usual one may be in a single call for hours."""
    return contextlib.closing(Agent(node.channel, node.root, node.python))


def _feed_watchdog(node: Node) -> None:
    with _own_agent(node) as agent:
        agent.call_once("awake.stay", {"hold": None, "seconds": 0})


def _keep_renewing(nodes: Sequence[Node], hold: dict[str, Any], launch_hold: str | None, done: threading.Event) -> None:
    if done.wait(RENEWAL_SECONDS):
        return
    with _own_agent(nodes[0]) as head:
        for count in itertools.count(1):
            with contextlib.suppress(SkyError, OSError):  # the transfer reports a node that is out of reach
                head.call("awake.stay", **hold)
                if launch_hold and not done.is_set():
                    head.call_once("awake.renew", {"hold": launch_hold, "seconds": WATCHDOG_SECONDS})
            if count % _RENEWALS_PER_HEARTBEAT == 0:  # on a first launch, no skylet does it yet
                outcomes(_feed_watchdog, nodes[1:], 8)
            if done.wait(RENEWAL_SECONDS):
                return
