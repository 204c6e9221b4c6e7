"""For an agent that a controller starts before it knows what to ask."""

from __future__ import annotations

import importlib

from ..node.layout import Layout
from .reply import Reply


def load(layout: Layout, reply: Reply, modules: list[str]) -> None:
    """Only imports. A name with a leading dot is of this package."""
    for name in modules:
        importlib.import_module(name, __package__)
