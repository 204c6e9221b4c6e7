"""A job as it was submitted: its task file, its variables and a copy of its local files, in one private folder."""

from __future__ import annotations

import logging
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..engine.request import Request, merged
from ..node.cleanup import remove_tree
from ..node.git_checkout import Commit
from ..node.stages import read_record
from ..task.model import Task
from .accounting import purpose_of

log = logging.getLogger(__name__)
ORDER = "order.json"
SECRETS = "secrets.json"
FILES = "files"
CATALOGS = "catalogs"


def request_for(
    folder: Path, position: int, base: Mapping[str, Any], environ: Mapping[str, str], **more: Any
) -> Request:
    """One task of the submission, as `launch` would be asked for it. `base` holds the controller's own settings."""
    order, hidden = read_record(folder / ORDER), read_record(folder / SECRETS)
    given = {**hidden["variables"], **hidden["values"][position], **more}
    if (folder / CATALOGS).is_dir():
        given["catalog_dir"] = str(folder / CATALOGS)
    commits = {name: Commit(**commit) for name, commit in order["commits"].items()}
    request = Request(given, {**environ, **hidden["environment"]}, commits=commits, purpose=purpose_of(order, folder))
    task = request.tasks[position]
    task = replace(task, origin=order["origin"], config=merged(base, task.config))
    copies = {path: str(folder / FILES / name) for path, name in order["copies"].items()}
    return replace(request, settled_tasks=(_with_copies(task, copies),))


def _with_copies(task: Task, copies: Mapping[str, str]) -> Task:
    return replace(
        task,
        workdir=copies.get(task.workdir, task.workdir) if isinstance(task.workdir, str) else task.workdir,
        file_mounts=tuple(replace(mount, source=copies.get(mount.source, mount.source)) for mount in task.file_mounts),
        buckets=tuple(
            replace(each, source=tuple(copies.get(one, one) for one in each.source)) for each in task.buckets
        ),
    )


def retire(folder: Path) -> None:
    """The secrets and the copies go when the job ends. The task file, with its secrets masked, stays."""
    try:
        (folder / SECRETS).unlink(missing_ok=True)
        for name in (FILES, CATALOGS):
            remove_tree(folder / name)
    except OSError as error:  # no reason to keep the job from ending
        log.warning("Could not clear %s: %s", folder, error)
