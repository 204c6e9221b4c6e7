"""What a node uses of its hardware. It needs neither Ray nor the skylet."""

from __future__ import annotations

from typing import Any

from ..node import usage
from ..node.layout import Layout
from .reply import Reply


def report(layout: Layout, reply: Reply) -> dict[str, Any]:
    return usage.report(layout)
