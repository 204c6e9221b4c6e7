"""Tells a controller how to prepare the container that a node's jobs run in."""

from __future__ import annotations

import os
import socket
from typing import Any

from ..node import containers, job_shell
from ..node.layout import Layout
from .reply import Reply


def describe(layout: Layout, reply: Reply) -> dict[str, Any]:
    """`way_in` is None where the node is the container itself."""
    about = {"hostname": socket.gethostname()}
    if layout.container.exists():
        way_in, environment = containers.way_in(layout), containers.environment(layout)
        return {**about, "way_in": way_in, "folder": containers.SSH_FOLDER, "user": "root", "environment": environment}
    environment = job_shell.command(layout, os.devnull, {}).env
    return {**about, "way_in": None, "folder": str(layout.root / "ssh"), "environment": environment}
