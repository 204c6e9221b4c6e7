"""How long the nodes' agents live: for one operation or, where one process does several, for all of them."""

from __future__ import annotations

import threading
from collections.abc import Callable, Mapping
from subprocess import Popen
from typing import IO, TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    from ..remote.agent import Agent


class EarlyStarts(Protocol):
    def __call__(
        self, argv: list[str], variables: Mapping[str, str] | None, /
    ) -> tuple[Popen[bytes], IO[bytes]] | None:
        """The process that was started early with this command and environment, and the file of its errors."""


class Agents:
    """Each operation starts its own."""

    def like(self, agent: Agent) -> Agent:
        """The one to use in place of this new one."""
        return agent

    def release(self, agent: Agent) -> None:
        """After an operation that went well."""
        agent.close()

    def close(self) -> None:
        """From now on each operation starts its own."""


class KeptAgents(Agents):
    """Starting one takes longer than all that a warm launch asks of it."""

    def __init__(self, early: EarlyStarts) -> None:
        self._early = early
        self._kept: dict[tuple[str, ...], Agent] = {}
        self._is_over = False
        self._turn = threading.Lock()

    def like(self, agent: Agent) -> Agent:
        with self._turn:
            if self._is_over:
                return agent
            kept = self._kept.setdefault(tuple(agent.command), agent)
        if kept is agent and (started := self._early(agent.command, agent.channel.env)):
            agent.adopt(*started)
        return kept

    def release(self, agent: Agent) -> None:
        if self._is_over:
            agent.close()

    def close(self, spare: Callable[[Agent], bool] = lambda agent: False) -> None:
        """Those that are spared end with the operation that is using them."""
        with self._turn:
            self._is_over, kept, self._kept = True, self._kept, {}
        for agent in kept.values():
            if not spare(agent):
                agent.close()
