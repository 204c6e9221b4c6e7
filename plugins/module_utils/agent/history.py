"""Hands out a jobs controller's ledger. Needs the node's runtime."""

from __future__ import annotations

from typing import Any

from ..ledger.store import Ledger
from ..managed import service
from ..managed.store import Store
from ..node.layout import Layout
from .reply import Reply

_CHUNK = 1024 * 1024


def since(layout: Layout, reply: Reply, offset: int) -> dict[str, Any]:
    """The lines from a byte on, as many as make one reply."""
    folder = service.folder(layout)
    has_work = Store(folder).has_work()  # first, as the last lines are written before the work is over
    lines, end = Ledger(folder / "home").since(offset, _CHUNK)
    return {"lines": [line.decode(errors="replace") for line in lines], "offset": end, "has_work": has_work}
