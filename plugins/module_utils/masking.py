"""Hides secrets in text that people will see."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from typing import Any

from .url_masking import MASK, mask_urls

_CREDENTIAL_NAME = re.compile(r"(^|_)(TOKEN|KEY|SECRET|PASSWORD|PASSWD|CREDENTIALS?)$|(^|_)SECRET_", re.IGNORECASE)
# A shorter guess, such as USE_KEY=1, would blank out half of a log.
_SHORTEST_GUESS = 6


def looks_like_credential(name: str, value: str) -> bool:
    """Whether a value under `envs` is to be treated as a secret."""
    return bool(_CREDENTIAL_NAME.search(name)) and len(value) >= _SHORTEST_GUESS


def credentials_in(envs: Mapping[str, str | None]) -> dict[str, str]:
    return {name: value for name, value in envs.items() if value and looks_like_credential(name, value)}


class Masker:
    def __init__(self, secrets: Iterable[str] = ()) -> None:
        self._secrets: list[str] = []
        self.add(secrets)

    def add(self, secrets: Iterable[str]) -> None:
        # Longest first, so that a secret which holds another is hidden whole.
        self._secrets = sorted({*self._secrets, *filter(None, secrets)}, key=len, reverse=True)

    def mask(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, MASK)
        return mask_urls(text)

    def mask_all(self, data: Any) -> Any:
        """A copy of nested data. Very short secrets are left, as masking them would garble ids and states."""
        if data is None or isinstance(data, int | float):  # most of a long result
            return data
        if isinstance(data, str):
            is_exposed = any(len(each) >= _SHORTEST_GUESS and each in data for each in self._secrets)
            return self.mask(data) if is_exposed else mask_urls(data)
        if isinstance(data, Mapping):
            return {key: self.mask_all(value) for key, value in data.items()}
        return [self.mask_all(item) for item in data] if isinstance(data, list | tuple) else data
