"""Hides secrets in output that arrives in pieces of any size."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable

from ..url_masking import MASK

# Shorter lines of a secret, such as the "}" of a JSON key, turn up in any log.
_SHORTEST_LINE = 8


def _forms(secret: str) -> set[str]:
    """A shell strips the ends of a value and joins its lines, and a terminal puts a CR between them."""
    lines = (line.strip() for line in secret.splitlines())
    forms = {secret, secret.strip(), " ".join(secret.split()), *(line for line in lines if len(line) >= _SHORTEST_LINE)}
    return {form for form in forms if form.strip()}


class StreamMasker:
    def __init__(self, secrets: Iterable[str]) -> None:
        forms = {os.fsencode(form) for secret in secrets for form in _forms(secret)}
        self._secrets = sorted(forms, key=len, reverse=True)
        self._pattern = re.compile(b"|".join(map(re.escape, self._secrets)) or b"(?!)")
        self._held = b""

    def feed(self, data: bytes) -> bytes:
        """Keeps back only an end that may be the start of a secret."""
        data = self._held + data
        pieces, position = [], 0
        cut = self._undecided_from(data, 0)
        for match in self._pattern.finditer(data):
            if match.start() >= cut:
                break
            pieces += [data[position : match.start()], MASK.encode()]
            position = match.end()
            if position > cut:
                cut = self._undecided_from(data, position)
        self._held = data[cut:]
        return b"".join([*pieces, data[position:cut]])

    def flush(self) -> bytes:
        held, self._held = self._held, b""
        return self._pattern.sub(MASK.encode(), held)

    def _undecided_from(self, data: bytes, start: int) -> int:
        cut = len(data)
        for secret in self._secrets:
            at = data.find(secret[0], max(start, len(data) - len(secret) + 1), cut)
            while at >= 0 and not secret.startswith(data[at:]):
                at = data.find(secret[0], at + 1, cut)
            if at >= 0:
                cut = at
        return cut
