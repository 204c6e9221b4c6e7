"""The engine's values as text, to pass from one process to the next. Unlike a pickle, reading it runs nothing."""

from __future__ import annotations

import base64
import json
import zlib
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from typing import Any, TypeVar

from ..cluster import identity, record
from ..cluster import model as cluster_model
from ..errors import InputError
from ..node import git_checkout
from ..plan import blocks, choice, offer
from ..task import model as task_model
from . import model

T = TypeVar("T")

FORMAT = 1
_MODULES = (model, cluster_model, identity, record, git_checkout, blocks, choice, offer, task_model)
_CLASSES = {name: kind for module in _MODULES for name, kind in vars(module).items() if is_dataclass(kind)}


def encode(value: object) -> str:
    return base64.b64encode(zlib.compress(json.dumps([FORMAT, _plain(value)]).encode())).decode()


def decode(text: str, kind: type[T], where: str) -> T:
    try:
        stored_format, stored = json.loads(zlib.decompress(base64.b64decode(text)))
        value = _typed(stored) if stored_format == FORMAT else None
    except (ValueError, TypeError, LookupError, zlib.error):
        value = None
    if not isinstance(value, kind):
        raise InputError(f"{where}: this is not what an earlier step returned. Pass that on unchanged.")
    return value


def _plain(value: Any) -> Any:
    """Every container becomes its kind's name and its members."""
    if is_dataclass(value):
        return [type(value).__name__, {each.name: _plain(getattr(value, each.name)) for each in fields(value)}]
    if isinstance(value, Mapping):
        return ["dict", [[key, _plain(member)] for key, member in value.items()]]
    if isinstance(value, tuple | list):
        return ["tuple" if isinstance(value, tuple) else "list", [_plain(member) for member in value]]
    return value


def _typed(stored: Any) -> Any:
    match stored:
        case ["dict", pairs]:
            return {key: _typed(member) for key, member in pairs}
        case ["tuple" | "list" as kind, members]:
            return (tuple if kind == "tuple" else list)(map(_typed, members))
        case [name, dict() as named]:
            return _CLASSES[name](**{key: _typed(member) for key, member in named.items()})  # type: ignore[operator]
    return stored
