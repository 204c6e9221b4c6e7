"""The watchdog of a machine that bills while it is off, and so can end only through its provider's API."""

from __future__ import annotations

import json
import secrets
import shlex
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

_PROGRAM = "/usr/local/sbin/skylaunch-end.py"
_ORDERS = "/etc/skylaunch-end.json"


@dataclass(frozen=True)
class Search:
    """How a machine learns its id: it is the `id` of the one entry under `items` at `url` that holds `mark`."""

    url: str
    items: str
    id: str
    mark: str


@dataclass(frozen=True)
class Orders:
    """The call that ends a machine. `{id}` in `url` and `body` stands for what `search` finds."""

    method: str
    url: str
    headers: Mapping[str, str] = field(repr=False)
    body: object = None
    search: Search | None = None
    stop_url: str | None = None  # takes the place of a `url` that deletes, once the user wants the disks kept


def new_mark() -> str:
    return f"self-{secrets.token_hex(8)}"


def private_file(path: str, text: str) -> str:
    """A shell line that writes a file for root alone."""
    return f"umask 077; printf %s {shlex.quote(text)} >{shlex.quote(path)}"


def watchdog_options(orders: Orders | None) -> dict[str, Any]:
    """For `boot_script` and `cloud_config`. Without orders it does nothing, as powering off saves nothing."""
    if orders is None:
        return {"power_off": False}
    program = Path(__file__).with_name("end_self.py").read_text(encoding="utf-8")
    return {
        "power_off": False,
        "end_command": ["python3", _PROGRAM, _ORDERS],
        "commands": [private_file(_PROGRAM, program), private_file(_ORDERS, json.dumps(asdict(orders)))],
    }
