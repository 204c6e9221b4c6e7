"""Turns YAML text, or data that Ansible has loaded, into fields.

The tree is built from the parser's events, because PyYAML's own composer lets a key appear twice, follows aliases
without a limit, and in C overflows the stack on deep nesting.
"""

from __future__ import annotations

import math
import re
from collections.abc import Mapping
from typing import Any, NoReturn

from ..errors import InputError
from .fields import Field, Node
from .limits import MOST_BYTES, MOST_DOCUMENTS, MOST_LEVELS
from .text import tidy, too_large

_LONGEST_NUMBER = 100
_STANDARD = "tag:yaml.org,2002:"
_TYPED_TAGS = {_STANDARD + name for name in ("null", "bool", "int", "float")}
_QUOTE_IT = "If it is meant as text, put the whole value in quotes."


def from_text(text: str, origin: str) -> list[Field]:
    """One field for each document that is not blank."""
    import yaml

    data = tidy(text).encode(errors="replace")
    if len(data) > MOST_BYTES:
        raise too_large(origin)
    try:
        nodes = _Builder(getattr(yaml, "CSafeLoader", yaml.SafeLoader)(data), origin).documents()
    except yaml.MarkedYAMLError as error:
        raise InputError(_syntax_message(error, data.split(b"\n"), origin)) from None
    except yaml.reader.ReaderError as error:
        line = data.count(b"\n", 0, error.position) + 1
        raise InputError(f"{origin}, line {line}: YAML allows no control character here. Remove it.") from None
    return [Field(node, origin) for node in nodes]


def from_data(data: object, origin: str) -> Field:
    remaining = MOST_BYTES

    def convert(value: object, depth: int) -> Node:
        nonlocal remaining
        remaining -= 1 + (len(value) if isinstance(value, str) else 0)
        if remaining < 0:
            raise too_large(origin)
        if depth > MOST_LEVELS:
            raise InputError(f"{origin} is nested more than {MOST_LEVELS} levels deep. Flatten it.")
        if isinstance(value, Mapping):
            return Node({_exact_text(key): convert(member, depth + 1) for key, member in value.items()})
        if isinstance(value, list | tuple):
            return Node([convert(member, depth + 1) for member in value])
        if value is None or isinstance(value, bool):
            return Node(value, typed=str(value).lower())
        if isinstance(value, int):
            if abs(value) >= 10**_LONGEST_NUMBER:
                raise InputError(f"{origin} holds a number of more than {_LONGEST_NUMBER} digits. Quote it.")
            return Node(int(value), typed=str(int(value)))
        if isinstance(value, float) and math.isfinite(value):
            return Node(float(value), typed=str(float(value)))
        return Node(_exact_text(value), typed=_exact_text(value))

    return Field(convert(data, 0), origin)


def from_variable(value: object, name: str) -> Field:
    """A variable that holds data, or the same as YAML or JSON text."""
    if not isinstance(value, str):
        return from_data(value, name)
    documents = from_text(_exact_text(value), name)
    if len(documents) > 1:
        raise InputError(f"{name} holds several YAML documents. Remove the `---` between them.")
    return documents[0] if documents else from_data({}, name)


def _exact_text(value: object) -> str:
    """Ansible's string subclasses carry a tag that allows templating, and `str` would keep it."""
    return "null" if value is None else str(value).encode(errors="surrogatepass").decode(errors="surrogatepass")


def _syntax_message(error: Any, lines: list[bytes], origin: str) -> str:
    # PyYAML's own text quotes the line, which may hold a secret.
    index = min(error.problem_mark.line, len(lines) - 1)
    indentation = lines[index][: len(lines[index]) - len(lines[index].lstrip())]
    if b"\t" in indentation:
        return f"{origin}, line {index + 1}: a tab is used for indentation. Replace it with spaces."
    # Text that was copied from a web page. The parser stumbles some lines below the cause.
    for number, line in enumerate(lines[: index + 1], start=1):
        if re.match(rb" *([\w-]+:)?\xc2\xa0", line):
            return f"{origin}, line {number}: a no-break space stands for a space. Replace it with a plain one."
    if lines[index].startswith(b"```"):
        return f"{origin}, line {index + 1}: this is Markdown's code fence. Remove the lines that start with ```."
    start = error.context_mark.line if error.context_mark else index
    context = f" {error.context} that starts on line {start + 1}" if start != index else ""
    return (
        f"{origin}, line {index + 1}: this is not valid YAML ({error.problem}{context}). "
        "Check the indentation, and quote a value that holds `: ` or starts with a symbol."
    )


class _Builder:
    def __init__(self, loader: Any, origin: str) -> None:
        import yaml

        self.yaml = yaml
        self.loader = loader
        self.origin = origin
        self.anchors: dict[str, tuple[Node, int, int]] = {}  # with the size and height that an alias adds
        self.size = 0
        self.deepest = 0

    def documents(self) -> list[Node]:
        """Those that are not blank."""
        nodes = []
        while self.loader.check_event():
            if isinstance(self.loader.get_event(), self.yaml.DocumentStartEvent):
                self.anchors.clear()
                if (node := self.node(0)).value is not None:
                    nodes.append(node)
                if len(nodes) > MOST_DOCUMENTS:
                    self.fail(node.line, f"a file holds at most {MOST_DOCUMENTS} documents. Split it into several.")
        return nodes

    def fail(self, line: int | None, message: str) -> NoReturn:
        raise InputError(f"{self.origin}, line {line}: {message}")

    def grow(self, line: int, size: int, depth: int) -> None:
        self.size += size
        self.deepest = max(self.deepest, depth)
        if self.size > MOST_BYTES:
            self.fail(line, "with its aliases expanded, the file is larger than 1 MiB. Use fewer aliases.")
        if depth > MOST_LEVELS:
            self.fail(line, f"this is nested more than {MOST_LEVELS} levels deep. Flatten it.")

    def node(self, depth: int) -> Node:
        event = self.loader.get_event()
        line = event.start_mark.line + 1
        if isinstance(event, self.yaml.AliasEvent):
            if event.anchor not in self.anchors:
                self.fail(line, f"`*` starts an alias, but no finished anchor of that name is above it. {_QUOTE_IT}")
            node, size, height = self.anchors[event.anchor]
            self.grow(line, size, depth + height)
            return node
        if event.tag not in (None, "!", "!unsafe") and not event.tag.startswith(_STANDARD):
            self.fail(line, f"`!` starts a YAML tag, and task files have none. {_QUOTE_IT}")
        size_before, deepest_before, self.deepest = self.size, self.deepest, depth
        self.grow(line, 1 + len(getattr(event, "value", "")), depth)
        if isinstance(event, self.yaml.ScalarEvent):
            node = Node(self.scalar(event), line, event.value)
        else:
            is_list = isinstance(event, self.yaml.SequenceStartEvent)
            node = Node(self.sequence(depth + 1) if is_list else self.mapping(depth + 1), line)
            self.loader.get_event()
        if event.anchor:
            self.anchors[event.anchor] = (node, self.size - size_before, self.deepest - depth)
        self.deepest = max(self.deepest, deepest_before)
        return node

    def scalar(self, event: Any) -> Any:
        """Dates and infinities stay text, so that every value has a form in JSON. So does `1:30`, which is not 90."""
        tag = event.tag or self.loader.resolve(self.yaml.ScalarNode, event.value, event.implicit)
        if tag not in _TYPED_TAGS or ":" in event.value or len(event.value) > _LONGEST_NUMBER:
            return event.value
        try:
            value = self.loader.yaml_constructors[tag](self.loader, self.yaml.ScalarNode(tag, event.value))
            return value if value is None or math.isfinite(value) else event.value
        except (ValueError, LookupError, OverflowError):
            return event.value

    def sequence(self, depth: int) -> list[Node]:
        members = []
        while not self.loader.check_event(self.yaml.SequenceEndEvent):
            members.append(self.node(depth))
        return members

    def mapping(self, depth: int) -> dict[str, Node]:
        own: dict[str, Node] = {}
        merged: dict[str, Node] = {}
        while not self.loader.check_event(self.yaml.MappingEndEvent):
            key, value = self.node(depth), self.node(depth)
            if isinstance(key.value, dict | list):
                self.fail(key.line, f"YAML reads a value that starts with `{{` as a mapping. {_QUOTE_IT}")
            if key.typed == "<<":
                for source in reversed(value.value) if isinstance(value.value, list) else [value]:
                    if not isinstance(source.value, dict):
                        self.fail(key.line, "`<<` merges mappings only. Give it an alias of one, or a list of those.")
                    merged.update(source.value)
            elif key.typed in own:
                first = own[key.typed].line
                self.fail(key.line, f"the key {key.typed!r} is given twice; the first is on line {first}. Keep one.")
            else:
                own[key.typed] = value._replace(line=key.line)
        return {**merged, **own}
