"""A task's `environment:`, laid over the shell's so that the account which it names is the one that is used."""

from __future__ import annotations

from collections.abc import Mapping

from ..cluster.provider import About
from ..providers import registry


class TaskEnvironment(dict[str, str]):
    """The shell's variables and the task's `own`, without those of the shell that would outrank one of the task's."""

    def __init__(self, shell: Mapping[str, str], own: Mapping[str, str]) -> None:
        self.own = own
        rivals = {name for each in registry.names() for name in self.rivals_in(registry.about(each))} if own else ()
        super().__init__({name: value for name, value in shell.items() if name not in rivals}, **own)

    def rivals_in(self, about: About) -> set[str]:
        return {name for group in about.rival_sources if any(map(self.own.get, group)) for name in group}


def displaced_settings(environ: Mapping[str, str], about: About) -> set[str]:
    """The settings that a launch left in the cache, and that must give way to the task's environment."""
    return environ.rivals_in(about) if isinstance(environ, TaskEnvironment) else set()


def chooses_account(environ: Mapping[str, str], about: About) -> bool:
    return isinstance(environ, TaskEnvironment) and any(name in environ.own for name in about.credential_variables)
