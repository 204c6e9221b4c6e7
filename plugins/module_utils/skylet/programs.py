"""How the skylet starts other programs: its own parts, and the commands that its settings and jobs name."""

from __future__ import annotations

import os
import sys
from pathlib import Path

from ..node import ray_keeper
from ..node.layout import Layout
from ..node.processes import MARKER

CODE_FOLDER = Path(__file__).parents[__name__.count(".")]  # what holds our top package
_KEPT_VARIABLES = ("PATH", "HOME", "LANG", "USER", "LOGNAME", "MALLOC_ARENA_MAX")


def own_environment(layout: Layout) -> dict[str, str]:
    """For a module of this package."""
    kept = {name: os.environ[name] for name in _KEPT_VARIABLES if name in os.environ}
    return {**kept, "PYTHONPATH": str(CODE_FOLDER), MARKER: str(layout.root)}


def expand(argv: list[str], layout: Layout) -> list[str]:
    """Fill in what differs from node to node."""
    return [sys.executable if word == "{python}" else word.replace("{root}", str(layout.root)) for word in argv]


def helper_environment(layout: Layout, variables: dict[str, str]) -> dict[str, str]:
    """For a command that serves a job without being part of it."""
    known = {**os.environ, **variables, **own_environment(layout)}
    # On a worker, this runs in a process of Ray, and what bears Ray's mark is ended when Ray restarts.
    return {name: value for name, value in known.items() if not name.startswith(("PYTHON", "RAY_", ray_keeper.MARKER))}
