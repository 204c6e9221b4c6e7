"""One set of agents for all the steps of a warm `launch` or an `exec`, and a note for the next one's head start."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from ansible_collections.skylaunch.cluster.plugins.module_utils.engine.agents import KeptAgents
from ansible_collections.skylaunch.cluster.plugins.module_utils.engine.environment import Environment
from ansible_collections.skylaunch.cluster.plugins.module_utils.engine.model import Cluster, Job
from ansible_collections.skylaunch.cluster.plugins.module_utils.engine.nodes import Node, open_nodes
from ansible_collections.skylaunch.cluster.plugins.module_utils.engine.request import Request
from ansible_collections.skylaunch.cluster.plugins.module_utils.errors import SkyError
from ansible_collections.skylaunch.cluster.plugins.module_utils.node.stages import read_record, write_record
from ansible_collections.skylaunch.cluster.plugins.module_utils.remote.agent import RUNTIME_PYTHON, Agent
from ansible_collections.skylaunch.cluster.plugins.module_utils.remote.connect import SshChannel

from .. import head_start

_MOST_NODES = 8


@contextlib.contextmanager
def keeping_agents(env: Environment) -> Iterator[Environment]:
    agents = KeptAgents(head_start.take)

    def note(value: object) -> None:
        env.note(value)
        if isinstance(value, Job):  # it may run for days, and only the agent that follows it is needed
            agents.close(spare=lambda agent: agent.python == RUNTIME_PYTHON)
            head_start.end()

    try:
        yield replace(env, agents=agents, reporter=replace(env.reporter, note=note))
    finally:
        agents.close()
        head_start.end()


def note_agents(env: Environment, request: Request, cluster: Cluster) -> None:
    """Logs in nowhere."""
    with contextlib.suppress(SkyError, OSError), open_nodes(env, cluster) as nodes:
        pairs = [(nodes[0], nodes[0].runtime_agent), *((node, node.agent) for node in nodes[:_MOST_NODES])]
        record = {
            "format": head_start.FORMAT,
            "name": cluster.id.name,
            "task": request.get("task") if request.task_path and "cluster" not in request.values else None,
            "agents": [_described(node, agent) for node, agent in pairs if _can_start_early(node)],
        }
        if env.cache.place and record != read_record(env.cache.folder / head_start.FILE):
            write_record(env.cache.folder / head_start.FILE, record)


def _can_start_early(node: Node) -> bool:
    """Not with a password, nor through a provider's own program that would have to log in."""
    if isinstance(node.channel, SshChannel):
        return node.channel.env is None
    return node.channel.is_local or bool(_socket_of(node))


def _socket_of(node: Node) -> str | None:
    return str(node.channel.socket) if isinstance(node.channel, SshChannel) else getattr(node.access, "warm_sign", None)


def _described(node: Node, agent: Agent) -> dict[str, Any]:
    channel = node.channel
    return {
        "command": agent.command,
        "variables": None if channel.env is None else sorted(channel.env),
        "socket": _socket_of(node),
        "for_jobs": agent.python == RUNTIME_PYTHON,
    }
