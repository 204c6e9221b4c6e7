"""Lays single keys of `resources`, as a module's options give them, over a task."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ..errors import InputError
from .model import Task
from .reader import read_mapping

_ORIGIN = "the options"
# The fields of `Resources` that a key sets, where their names differ from the key's.
_FIELDS = {
    "infra": (),  # a variable, which is applied later
    "cloud": ("provider",),
    "accelerators": ("accelerator",),
    "image_id": ("images", "docker_image"),
    "job_recovery": ("recovery",),
    "volumes": (),
}


def with_resources(task: Task, keys: Mapping[str, Any]) -> Task:
    """Options that name several alternatives take the place of the task's own."""
    file = read_mapping({"resources": dict(keys)}, _ORIGIN)
    if refused := [key.message for key in file.unsupported if not key.is_hint]:
        raise InputError("\n".join(refused))
    given = file.tasks[0]
    task = replace(task, volumes=given.volumes) if "volumes" in keys else task
    if keys.keys() & {"any_of", "ordered"}:
        return replace(task, resources=given.resources, ordered=given.ordered)
    names = [name for key in keys for name in _FIELDS.get(key, (key,))]
    alternatives = [
        replace(own, **{name: getattr(wanted, name) for name in names})
        for wanted in given.resources
        for own in task.resources
    ]
    return replace(task, resources=tuple(alternatives), ordered=task.ordered or given.ordered)
