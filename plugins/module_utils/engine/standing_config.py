"""`config.yaml` in the home: provider settings that hold wherever a task and `sky_config` say nothing."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..providers import registry
from ..task import documents, keys, settings, text
from ..task.model import Task

NAME = "config.yaml"


def read(home: Path) -> dict[str, Any]:
    path = str(home / NAME)
    if not os.path.lexists(path):
        return {}
    field, sorter = documents.from_variable(text.read(path, path), path), keys.Sorter()
    config = settings.read_config(field, sorter)
    if refused := [key.message for key in sorter.unsupported.values() if not key.is_hint]:
        raise InputError("\n".join(refused))
    # So that a misspelt key is laid at this file's door, and not at the task's.
    settings.review_settings(
        Task(origin=path, config=config), lambda name: registry.about(name).settings if name in registry.names() else ()
    )
    return config
