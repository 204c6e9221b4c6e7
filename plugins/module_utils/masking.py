"""Hides secrets in text that people will see."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from typing import Any

from .url_masking import MASK, mask_urls

_CREDENTIAL_NAME = re.compile(r"(^|_)(TOKEN|KEY|SECRET|PASSWORD|PASSWD|CREDENTIALS?)$|(^|_)SECRET_", re.IGNORECASE)
# A shorter guess, such as USE_KEY=1, would blank out half of a log.
_SHORTEST_GUESS = 6
_PASSWORD_NAME = re.compile(r"(PASSWORD|PASSWD|SECRET)$", re.IGNORECASE)
_FIELD_NAME = re.compile(r"(?!.*(API|ACCESS|SECRET|PRIVATE)).*KEY", re.IGNORECASE)  # such as SORT_KEY
_LONGEST_WORD = 12
_WORD = re.compile(r"[A-Za-z][a-z]+|</?[a-z]+>|<\|[a-z]+\|>")  # the last two are a tokenizer's
_WORDS = re.compile(r"[a-z]+([_-][a-z]+)+")
_PATH = re.compile(r"((s3|gs|r2|file)://)?[\w~./=+-]+", re.ASCII)
_FILE_TYPE = re.compile(r"\.(csv|tsv|txt|jsonl?|ya?ml|toml|ini|parquet|pem|key|pub|crt|p12|pt|bin|npy|tar|gz|zip)$")
_PART_OF_A_PATH = re.compile(r"[A-Z]?[a-z]{0,20}\d{0,8}|[A-Z]{1,8}\d{0,4}|\d{1,4}[A-Za-z]")


def looks_like_credential(name: str, value: str) -> bool:
    """By its name and length alone."""
    return bool(_CREDENTIAL_NAME.search(name)) and len(value) >= _SHORTEST_GUESS


def _is_path(value: str) -> bool:
    """A key in base64 has slashes too, but no file type, and no words between them."""
    if not _PATH.fullmatch(value):
        return False
    is_wordy = all(_PART_OF_A_PATH.fullmatch(part) for part in re.split(r"[\W_]", value))
    return bool(_FILE_TYPE.search(value)) or ("/" in value and is_wordy)


def _is_plain(name: str, value: str) -> bool:
    if _PASSWORD_NAME.search(name):  # people do choose words for those
        return value.startswith(("/", "~/", "./")) and _is_path(value)
    is_word = _WORD.fullmatch(value) or (_FIELD_NAME.fullmatch(name) and _WORDS.fullmatch(value))
    return _is_path(value) or bool(is_word and len(value.strip("<|/>")) <= _LONGEST_WORD)


def credentials_in(envs: Mapping[str, str | None]) -> dict[str, str]:
    """The values under `envs` that are treated as secrets."""
    suspects = {name: value for name, value in envs.items() if value and looks_like_credential(name, value)}
    return {name: value for name, value in suspects.items() if not _is_plain(name, value)}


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
