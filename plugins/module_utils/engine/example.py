"""The bundled example, which a launch runs when nothing describes a task."""

from __future__ import annotations

from pathlib import Path

from .request import Request
from .variables import RESOURCE_KEYS

EXAMPLE = Path(__file__).resolve().parents[3] / "playbooks" / "files" / "example" / "task.yaml"
_DESCRIBE_A_TASK = ("task", "run", "gpus", "cpus", "memory", "num_nodes", "use_spot", "workdir", "git_url")


def is_needed(request: Request) -> bool:
    return not request.resources and not any(name in request.values for name in (*_DESCRIBE_A_TASK, *RESOURCE_KEYS))


def request_for(request: Request) -> Request:
    """It runs on this machine and cleans up, unless the variables say otherwise."""
    defaults: dict[str, object] = {"down": "cluster" not in request.values}
    defaults |= {} if "providers" in request.values else {"infra": "local"}
    unset = {name: value for name, value in defaults.items() if name not in request.values}
    return request.with_variables(task=str(EXAMPLE), workdir=str(EXAMPLE.parent), **unset)
