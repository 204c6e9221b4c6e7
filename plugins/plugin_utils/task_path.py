"""Finds a task file that an importing playbook names."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

from . import internals

_OUR_PLAYBOOKS = Path(__file__).resolve().parents[2] / "playbooks"


def beside_the_playbook(task: Any) -> Any:
    """Inside an import, `playbook_dir` is our own folder, so a path from there is taken as relative too."""
    if not isinstance(task, str) or "\n" in task or os.path.exists(os.path.expanduser(task)):
        return task
    path = Path(task)
    for folder in path.parents if path.is_absolute() else ():
        if Path(os.path.realpath(folder)) in (_OUR_PLAYBOOKS / "plays", _OUR_PLAYBOOKS):
            path = path.relative_to(folder)
            break
    playbooks = [Path(word).absolute() for word in internals.named_playbooks() if os.path.isfile(word)]
    return next((str(found) for one in playbooks if os.path.isfile(found := one.parent / path)), task)
