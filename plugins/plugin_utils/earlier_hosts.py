"""`groups` and `hostvars` for an inventory plugin, which runs before Ansible has made them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from . import internals


class HostVariables(Mapping[str, Any]):
    """A value is templated only when it is read."""

    def __init__(self, variables: dict[str, Any], loader: Any) -> None:
        self._variables = variables
        self._loader = loader

    def __getitem__(self, name: str) -> Any:
        return internals.templated_with(self._variables, self._loader, self._variables[name])

    def __iter__(self) -> Iterator[str]:
        return iter(self._variables)

    def __len__(self) -> int:
        return len(self._variables)

    def unrendered(self, names: Iterable[str]) -> dict[str, Any]:
        """As they were written, so that what is in a vault stays there."""
        return {name: self._variables[name] for name in names if name in self._variables}


class EarlierHosts:
    """The hosts of the sources that were read before this one."""

    def __init__(self, inventory: Any, loader: Any) -> None:
        self._inventory = inventory
        self._loader = loader

    def groups(self) -> dict[str, list[str]]:
        return internals.members_so_far(self._inventory)

    def __getitem__(self, name: str) -> HostVariables:
        return HostVariables(internals.variables_so_far(self._inventory, self._loader, name), self._loader)
