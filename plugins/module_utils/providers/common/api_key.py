"""Finds an API key in the environment or in the files of the maker's tools. Light: `about.py` imports it."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from ...cluster.failures import DeniedError
from ...cluster.provider import Context
from ...decoding import decode

SETTINGS = ("allow_api_key_on_node", "api_endpoint")
BY_REAP = "It bills until down, or until reap finds it idle, forgotten or past its lifetime."


def assigned_key(text: str) -> str | None:
    """From a line `api_key = VALUE`."""
    pairs = (line.partition("=") for line in text.splitlines())
    return next((pair[2].strip().strip("\"'") for pair in pairs if pair[0].strip() == "api_key"), None)


def user_file(context: Context, path: str) -> str:
    if path.startswith("~/.config/") and (folder := context.environ.get("XDG_CONFIG_HOME")):
        moved = os.path.join(folder, path.removeprefix("~/.config/"))
        if os.path.isfile(moved):
            return moved
    return os.path.join(context.environ.get("HOME") or os.path.expanduser("~"), path.removeprefix("~/"))


def read_user_file(context: Context, path: str, parse: Callable[[str], str | None]) -> str | None:
    """None if the file is absent. Messages never quote it."""
    try:
        with open(user_file(context, path), "rb") as file:
            content = file.read()
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        raise DeniedError(f"{path} can't be read: {error.strerror}.") from None
    try:
        return parse(decode(content))
    except Exception:
        raise DeniedError(f"{path} is not in the form that its tool writes. Write it again.") from None


@dataclass(frozen=True)
class KeySource:
    variables: tuple[str, ...]
    files: Mapping[str, Callable[[str], str | None]] = field(default_factory=dict)  # `~/path`: finds the key in it

    def exists(self, context: Context) -> bool:
        return bool(
            context.settings.get("api_key")
            or any(context.environ.get(name) for name in self.variables)
            or any(os.path.isfile(user_file(context, path)) for path in self.files)
        )

    def read(self, context: Context) -> tuple[str, str] | None:
        """The key and where it was found. The setting `api_key` is how a head is given it."""
        for where in ("api_key", *self.variables, *self.files):
            if where in self.files:
                found = read_user_file(context, where, self.files[where])
            else:
                found = (context.settings if where == "api_key" else context.environ).get(where)
            if key := str(found or "").strip():
                if not (key.isascii() and key.isprintable()) or " " in key:
                    raise DeniedError(f"{where} holds more than an API key. Leave only the key in it.")
                return key, where
        return None
