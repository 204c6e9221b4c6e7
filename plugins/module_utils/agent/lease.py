"""What the jobs controller asks of a service's replica."""

from __future__ import annotations

from ..node import lease
from ..node.layout import Layout
from .reply import Reply


def renew(layout: Layout, reply: Reply, seconds: float) -> None:
    lease.renew(layout, seconds)
