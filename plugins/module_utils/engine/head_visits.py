"""What `status` learns from a cluster itself: its idle rule, its jobs and its endpoints. No answer is no failure."""

from __future__ import annotations

import contextlib
import threading
import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from ..cluster.identity import ClusterId
from ..cluster.model import Machine
from ..errors import SkyError
from . import remembered, ssh_names
from .environment import Environment, Reporter
from .model import Cluster
from .nodes import open_nodes

PATIENCE_SECONDS = 8.0
_AT_ONCE = 32


def visit_each(env: Environment, clusters: Sequence[tuple[dict[str, Any], Sequence[Machine]]]) -> None:
    """Adds to each description. Only clusters that this controller has logged in to are asked: no key is added."""
    room, visits = threading.Semaphore(_AT_ONCE), []

    def visit(own: Environment, cluster: Cluster, learnt: dict[str, Any]) -> None:
        with room, contextlib.suppress(SkyError, OSError):
            _visit(own, cluster, learnt)

    for described, machines in clusters:
        own = replace(env.about_cluster(machines[0].key), reporter=Reporter())
        if described["status"] == "UP" and ssh_names.is_familiar(own, machines):
            cluster = Cluster(ClusterId(described["owner"] or "", described["name"]), tuple(machines))
            learnt: dict[str, Any] = {"head_answers": False}
            thread = threading.Thread(target=visit, args=(own, cluster, learnt), daemon=True)
            thread.start()
            visits.append((described, thread, learnt))
    deadline = time.monotonic() + PATIENCE_SECONDS
    for described, thread, learnt in visits:
        thread.join(max(0, deadline - time.monotonic()))
        described.update(learnt.copy())


def _visit(env: Environment, cluster: Cluster, learnt: dict[str, Any]) -> None:
    if not env.check_mode:
        ssh_names.refresh(env, cluster)
    with open_nodes(env, cluster) as nodes:
        with contextlib.suppress(SkyError):
            learnt.update(nodes[0].runtime_agent.call_once("jobs.glance", {}), head_answers=True)
        if ports := remembered.ports_of(env.cache):
            learnt["endpoints"] = nodes[0].provider.endpoints(cluster.machines, ports)
