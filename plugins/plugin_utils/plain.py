"""Ansible's values as plain data, for code that knows nothing of Ansible."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any


def plain(value: Any) -> Any:
    """Without Ansible's tags, lazy containers and vault wrappers."""
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, Mapping):
        return {plain(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | set):
        return [plain(item) for item in value]
    for kind in (int, float):
        if isinstance(value, kind):
            return kind(value)
    # The methods of Ansible's own kinds of text would return such text again.
    return str.encode(str(value), errors="surrogatepass").decode(errors="surrogatepass")
