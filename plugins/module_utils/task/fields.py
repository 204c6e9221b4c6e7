"""Values that remember how and where they were written, so that a message can name the line."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, NoReturn, TypeVar

from ..errors import InputError
from .values import reject

T = TypeVar("T")
_LONGEST_PATH = 512  # every value below a key carries a copy of it


class Node(NamedTuple):
    value: Any  # a scalar, a list of nodes, or a dictionary of nodes
    line: int | None = None
    typed: str = ""  # a scalar's text: `3.10`, where the value is 3.1


@dataclass(frozen=True)
class Field:
    node: Node
    origin: str
    path: str = ""

    @property
    def where(self) -> str:
        place = f"{self.origin}, line {self.node.line}" if self.node.line else self.origin
        return f"{place}: {self.path}" if self.path else place

    @property
    def is_null(self) -> bool:
        return self.node.value is None

    @property
    def is_mapping(self) -> bool:
        return isinstance(self.node.value, dict)

    @property
    def is_list(self) -> bool:
        return isinstance(self.node.value, list)

    def fail(self, message: str) -> NoReturn:
        raise InputError(f"{self.where}: {message}")

    def items(self) -> Iterator[tuple[str, Field]]:
        if not self.is_mapping:
            # The value is not quoted: `envs: TOKEN=abc` is a common slip.
            raise InputError(f"{self.where} must be a mapping. Write each entry as `key: value`, on a line of its own.")
        for key, node in self.node.value.items():
            yield key, self._below(node, f"{self.path}.{key[:_LONGEST_PATH]}" if self.path else key)

    def elements(self) -> list[Field]:
        """The members of a list. Any other value counts as a list of one."""
        if not self.is_list:
            return [self]
        return [self._below(node, f"{self.path}[{index}]") for index, node in enumerate(self.node.value)]

    def _below(self, node: Node, path: str) -> Field:
        return Field(node, self.origin, self.path if len(self.path) == _LONGEST_PATH else path[:_LONGEST_PATH])

    def text(self) -> str:
        """A scalar as it was typed."""
        if self.is_null or self.is_mapping or self.is_list:
            reject(self.node.value, self.where, "text", " Quote it, or write several lines under `|`.")
        if "\0" in self.node.typed:
            self.fail("it holds a NUL character, which no command or path can. Remove it.")
        return self.node.typed

    def parse(self, parser: Callable[..., T], *arguments: Any) -> T:
        """Applies a parser that takes a value and its place."""
        return parser(self.plain(), self.where, *arguments)

    def plain(self) -> Any:
        return _plain(self.node)

    def count(self) -> int:
        """The values from here down."""
        return _count(self.node)

    def lines(self) -> Iterator[tuple[str, int]]:
        """The line of each dotted path, from here down."""
        if self.node.line and self.path:
            yield self.path, self.node.line
        children = dict(self.items()).values() if self.is_mapping else self.elements() if self.is_list else ()
        if len(self.path) < _LONGEST_PATH:
            for child in children:
                yield from child.lines()


def _plain(node: Node) -> Any:
    if isinstance(node.value, dict):
        return {key: _plain(member) for key, member in node.value.items()}
    return [_plain(member) for member in node.value] if isinstance(node.value, list) else node.value


def _count(node: Node) -> int:
    if isinstance(node.value, dict | list):
        return 1 + sum(map(_count, node.value.values() if isinstance(node.value, dict) else node.value))
    return 1 + len(node.typed) // 16  # a long text may be a list, as `ports` is
