"""A cluster's name on the command line."""

from __future__ import annotations

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

F = TypeVar("F", bound=Callable[..., Any])


def complete(ctx: click.Context, param: click.Parameter, incomplete: str) -> list[str]:
    """From what this machine remembers: asking the providers would take too long."""
    from ansible_collections.skylaunch.cluster.plugins.module_utils.engine import remembered

    home = Path(os.environ.get("SKYLAUNCH_HOME") or "~/.skylaunch").expanduser()
    return [each.name for each in remembered.clusters(home) if each.name.startswith(incomplete)]


def not_empty(ctx: click.Context, param: click.Parameter, value: Any) -> Any:
    """To the engine an empty value is not set, and an unset shell variable must not pick the default or the latest."""
    if any(isinstance(each, str) and not each.strip() for each in (value if isinstance(value, tuple) else [value])):
        raise click.UsageError(f"{param.human_readable_name} is empty, so nothing was done. Give it, or leave it out.")
    return value


def one(function: F) -> F:
    return click.argument("cluster", shell_complete=complete, callback=not_empty)(function)


def several(function: F) -> F:
    return click.argument("clusters", nargs=-1, shell_complete=complete, callback=not_empty)(function)
