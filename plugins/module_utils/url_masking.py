"""Finds the passwords in URLs, wherever a URL was put."""

from __future__ import annotations

import re

MASK = "********"
# One slash is enough, as a URL that was taken for a path has lost the other. People leave `@`, `/` and `#` in a
# password unescaped, so it reaches to the last `@`; digits and a slash are a port and a path.
_PASSWORD = re.compile(r":/+(?P<login>[^\s:/]{0,256}:(?!\d*/)(?P<secret>(?:(?!://)\S){1,4096}))@")
# A token may stand in the user's place. No account has so long a name.
_TOKEN = re.compile(r":/+(?P<secret>[\w.%~+=-]{20,4096})(?::[\w-]{0,64})?@")


def _secret_spans(text: str) -> list[tuple[int, int]]:
    if "@" not in text:
        return []
    return sorted(found.span("secret") for pattern in (_PASSWORD, _TOKEN) for found in pattern.finditer(text))


def passwords_in(text: str) -> list[str]:
    """For a `Masker`, as a message may quote a URL without its scheme. With its user, so that it hides no more."""
    logins = [found["login"] for found in _PASSWORD.finditer(text)] if "@" in text else []
    return logins + [found["secret"] for found in _TOKEN.finditer(text)]


def mask_urls(text: str) -> str:
    pieces, position = [], 0
    for start, end in _secret_spans(text):
        if start >= position:
            pieces += [text[position:start], MASK]
        position = max(position, end)
    return "".join([*pieces, text[position:]])
