"""Which TCP rules a cluster's own firewall must gain and lose (pure)."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple, TypeAlias

ANYWHERE = "0.0.0.0/0"
SSH_PORT = 22
Span: TypeAlias = "tuple[int, int]"  # the first and the last port
_SSH = (SSH_PORT, SSH_PORT)


class Rule(NamedTuple):
    first: int
    last: int
    source: str = ANYWHERE

    @property
    def span(self) -> Span:
        return self.first, self.last


class Change(NamedTuple):
    """Add before removing, so that a port which stays open is never closed in between."""

    add: list[Rule]
    remove: list[Rule]

    def __bool__(self) -> bool:
        return bool(self.add or self.remove)

    def applied_to(self, present: Iterable[Rule]) -> list[Rule]:
        return sorted({*present, *self.add} - {*self.remove})


def span_of(text: str) -> Span:
    """From `8000` or `8080-8081`."""
    return int(text.split("-", 1)[0]), int(text.rsplit("-", 1)[-1])


def as_text(span: Span) -> str:
    return str(span[0]) if span[0] == span[1] else f"{span[0]}-{span[1]}"


def merged(spans: Iterable[Span]) -> list[Span]:
    runs: list[Span] = []
    for first, last in sorted(spans):
        if runs and first <= runs[-1][1] + 1:
            runs[-1] = (runs[-1][0], max(runs[-1][1], last))
        else:
            runs.append((first, last))
    return runs


def for_ports(present: Iterable[Rule], ports: Sequence[str], exactly: bool, sources: Sequence[str] = ()) -> Change:
    """Opens `ports` to everyone and, with `exactly`, closes the others. SSH is left as it is.

    With `sources`, they are open to those alone, and nothing else is.
    """
    others = [rule for rule in present if rule.span != _SSH]
    wanted = _around_ssh(merged(map(span_of, ports)))
    if sources:
        narrow = [Rule(*span, source) for span in wanted for source in dict.fromkeys(sources)]
        return Change([rule for rule in narrow if rule not in others], [rule for rule in others if rule not in narrow])
    kept = [rule for rule in others if not exactly or _covered(_around_ssh([rule.span]), wanted)]
    public = merged(rule.span for rule in kept if rule.source == ANYWHERE)
    add = [Rule(*span) for span in wanted if not _covered([span], public)]
    return Change(add, [rule for rule in others if rule not in kept])


def for_ssh(present: Iterable[Rule], sources: Sequence[str]) -> Change:
    """Lets SSH in from `sources` alone. A range of ports that holds 22 is cut in two."""
    present = list(present)
    remove = [rule for rule in present if rule.first <= SSH_PORT <= rule.last and rule.source not in sources]
    rest = [Rule(*span, rule.source) for rule in remove for span in _around_ssh([rule.span])]
    wanted = [*(Rule(*_SSH, source) for source in sources), *rest]
    return Change([rule for rule in dict.fromkeys(wanted) if rule not in present], remove)


def _around_ssh(spans: Iterable[Span]) -> list[Span]:
    halves = [((first, min(last, SSH_PORT - 1)), (max(first, SSH_PORT + 1), last)) for first, last in spans]
    return [(first, last) for pair in halves for first, last in pair if first <= last]


def _covered(spans: Iterable[Span], runs: Sequence[Span]) -> bool:
    return all(any(low <= first and last <= high for low, high in runs) for first, last in spans)
