"""The rules of a `.gitignore` or `.skyignore`, with the meaning that git gives them.

A folder that is ignored is never entered, so a rule is only ever asked about an entry itself and not about its
parents. That keeps negation exact, and lets one regular expression stand for a whole file.

pathspec 1.1 and dulwich 1.2 both hang on a rule with many stars, and pathspec misreads some brackets.
"""

from __future__ import annotations

import re

_CLASSES = {
    "alnum": "a-zA-Z0-9",
    "alpha": "a-zA-Z",
    "blank": r" \t",
    "cntrl": r"\x00-\x1f\x7f",
    "digit": "0-9",
    "graph": "!-~",
    "lower": "a-z",
    "print": " -~",
    "punct": r"!-/:-@\[-`{-~",
    "space": r" \t\n\r",
    "upper": "A-Z",
    "xdigit": "0-9a-fA-F",
}
_TOKEN = re.compile(r"\\.|\*+|\[[!^]?+\]?+(?:\[:\w+:\]|\\.|[^\]\\])*+\]|.", re.DOTALL)
_MEMBER = re.compile(r"\[:(\w+):\]|(\\.|.)(?:-(\\.|.))?", re.DOTALL)
_UP_TO_TRAILING_SPACES = re.compile(r"(?: *(?:\\.?|[^ \\]))*", re.DOTALL)
_NEVER = "(?!)"


def _one_of(members: str) -> str:
    negated = members[0] in "!^"
    parts = []
    for name, low, high in _MEMBER.findall(members[negated:]):
        if name and name not in _CLASSES:
            return _NEVER
        is_range = high and low[-1] <= high[-1]
        parts.append(_CLASSES[name] if name else re.escape(low[-1]) + (f"-{re.escape(high[-1])}" if is_range else ""))
    return f"(?!/)[{'^' * negated}{''.join(parts)}]"


def _translate(pattern: str) -> str:
    tokens = _TOKEN.findall(pattern)
    parts: list[str] = []
    skip_slash = False
    star: int | None = None
    for before, token, after in zip(["/", *tokens], tokens, [*tokens[1:], None], strict=False):
        if skip_slash:
            skip_slash = False
        elif token.startswith("**") and before == "/" and after in ("/", None):
            parts.append("(?:.*/)?" if after else ".*")
            skip_slash, star = True, None
        elif token[0] == "*":
            if star is not None:  # the first fit between two stars is as good as any, and trying all takes for ever
                parts[star:] = [f"(?>[^/]*?{''.join(parts[star + 1 :])})"]
            star = len(parts)
            parts.append("[^/]*")
        elif token in ("[", "\\"):  # left open
            return _NEVER
        else:
            parts.append("[^/]" if token == "?" else _one_of(token[1:-1]) if token[0] == "[" else re.escape(token[-1]))
    return "".join(parts)


class _Choice:
    """Finds the last of several patterns that matches."""

    def __init__(self, patterns: dict[int, str]) -> None:
        self._numbers = sorted(patterns, reverse=True)
        either = "|".join(f"{patterns[number]}\\Z()" for number in self._numbers)
        self._match = re.compile(either or _NEVER, re.DOTALL).match

    def last(self, text: str) -> int:
        found = self._match(text)
        return self._numbers[found.lastindex - 1] if found and found.lastindex else -1


class Rules:
    """One file's rules. `base` is its folder's path from the top: empty, or with a slash at the end."""

    def __init__(self, text: str, base: str = "") -> None:
        self._base = len(base)
        self._ignores: dict[int, bool] = {}
        patterns: dict[tuple[bool, bool], dict[int, str]] = {(a, b): {} for a in (False, True) for b in (False, True)}
        # Among other line ends, a lone CR is part of a name: macOS has a file called "Icon\r".
        for number, raw in enumerate(text.removeprefix("\ufeff").split("\n" if "\n" in text else "\r")):
            line = _UP_TO_TRAILING_SPACES.findall(raw.removesuffix("\r"))[0]
            pattern = line.removeprefix("!").removesuffix("/")
            if not pattern or line.startswith("#"):
                continue
            self._ignores[number] = not line.startswith("!")
            for is_folder in (True,) if line.endswith("/") else (True, False):
                patterns[is_folder, "/" in pattern][number] = _translate(pattern.removeprefix("/"))
        self._choices = {kind: _Choice(found) for kind, found in patterns.items()}

    def ignores(self, path: str, name: str, is_folder: bool) -> bool | None:
        """None if no rule speaks of the entry."""
        by_name, by_path = self._choices[is_folder, False], self._choices[is_folder, True]
        return self._ignores.get(max(by_name.last(name), by_path.last(path[self._base :])))
