"""A task's files, buckets and container, at each step of a cluster's life.

The work is in `sending/`, which is loaded only for a task that needs it.
"""

from __future__ import annotations

import json
from dataclasses import asdict, replace
from typing import TYPE_CHECKING

from ..errors import InputError
from ..providers import registry
from ..task.model import GitWorkdir, Task
from . import containers
from .run import Run

if TYPE_CHECKING:
    from ..plan.choice import Choice

_OUR_CODE = ("{python}", "{root}/bundles/current")
# Every job ends with this, as a bare command can write to the mounts of an earlier task.
_FLUSH = ("sh", "-c", '[ ! -d "$0/buckets" ] || exec "$@"', "{root}", *_OUR_CODE, "node.bucket_flush", "{root}")
_LAUNCHED_HERE = "launched-here"


def _images(task: Task) -> set[str]:
    return {resources.docker_image for resources in task.resources if resources.docker_image}


def preflight(run: Run, task: Task) -> None:
    """Refuse what would fail on the nodes."""
    if task.workdir or task.file_mounts or task.buckets or _images(task) or run.request.get("log_bucket"):
        from .sending import checks

        checks.check_task(run, task, workdir_only=run.request.verb == "exec")
        for image in _images(task):
            checks.container_request(task, image, gpus=False)


def with_access(run: Run, choices: list[Choice]) -> list[Choice]:
    """Those whose machines could open the task's buckets."""
    if not (run.request.task.buckets or run.request.get("log_bucket")):
        return choices
    from .sending import buckets

    providers = dict.fromkeys(choice.offer.place.provider for choice in choices)
    obstacles = {name: why for name in providers if (why := buckets.why_out_of_reach(run, registry.about(name)))}
    if obstacles and len(obstacles) == len(providers):
        raise InputError("\n".join(obstacles.values()))
    for why in obstacles.values():
        run.warn(f"{why} Until then they are left out of the plan.")
    return [choice for choice in choices if choice.offer.place.provider not in obstacles]


def bucket_urls(run: Run) -> tuple[str, ...]:
    """The buckets that the nodes' identity should reach."""
    task = run.request.task
    if not (task.buckets or run.request.get("log_bucket")):
        return ()
    from .sending import buckets

    return tuple(
        dict.fromkeys(bucket.location.url for bucket in (*buckets.of_task(run, task), *buckets.for_logs(run, task)))
    )


def package_needs(run: Run) -> dict[str, bool]:
    """Arguments for `remote.packages.node_packages`. `send` adds rclone and Podman where they are missing."""
    task = run.request.task
    needs = {"git": isinstance(task.workdir, GitWorkdir), "fuse": any(mount.mode != "COPY" for mount in task.buckets)}
    return {name: True for name, needed in needs.items() if needed}


def send(run: Run, workdir_only: bool, before_setup: bool = False) -> bool:
    """Bring the nodes up to date. Returns whether something changed, or would.

    `before_setup` also puts back the files that the last `setup` patched.
    """
    sent = _send(run, workdir_only, before_setup)
    return sent if workdir_only or before_setup else containers.equip(run) or sent


def _send(run: Run, workdir_only: bool, before_setup: bool) -> bool:
    task = run.request.task
    if run.journal.created and run.cache.folder.is_dir():
        (run.cache.folder / _LAUNCHED_HERE).touch()
    had_files = any("files" in facts["stages"] for facts in run.journal.nodes.values())
    # A task that is launched replaces the mounts and the container. A bare command takes them as they are.
    replaces = bool(run.journal.choices) and "task" in run.request.values
    workdir_only = workdir_only or not (task.file_mounts or task.buckets or _images(task) or (replaces and had_files))
    if workdir_only and not (task.workdir or run.request.get("log_bucket")):
        return False
    from .sending.delivery import deliver

    return deliver(run, workdir_only, replaces, spare_patches=bool(task.setup) and not before_setup)


def job_fields(run: Run) -> dict[str, object]:
    """The fields of a `JobSpec` that files decide."""
    fields: dict[str, object] = {"finish_command": list(_FLUSH)}
    if run.request.get("log_bucket") and run.journal.machines:
        from .nodes import Node
        from .sending import buckets

        head = Node(run, 0, run.journal.machines[0], 0)
        access = buckets.for_logs(run, run.request.task)[0].access_for(run.request.environ, head.channel.is_local)
        where = json.dumps(asdict(replace(access, given={})))
        fields["archive_command"] = [*_OUR_CODE, "node.log_archive", "{root}", where, run.key]
        fields["archive_env"] = dict(access.given)
    return fields


def setup_inputs(run: Run) -> str | None:
    """The commit of a git workdir. The nodes know what else was sent."""
    task = run.request.task
    if isinstance(task.workdir, GitWorkdir):
        from .sending import checks

        return checks.commit_of(run, task, task.workdir).id
    return None


def before_down(run: Run) -> None:
    """While the head is still there, learn from it which buckets end with the cluster."""
    machines = run.journal.machines
    if not machines or machines[0].state != "running" or (run.cache.folder / _LAUNCHED_HERE).exists():
        return
    if registry.about(machines[0].place.provider).capabilities.own_machines:
        from .sending import temporary_buckets

        temporary_buckets.ask_the_head(run)


def after_down(run: Run) -> bool:
    """Delete the buckets that end with the cluster. Returns whether there were any."""
    request = run.request
    is_noted = (request.home / "buckets" / f"{run.key}.json").exists() or run.journal.notes.get("temporary buckets")
    if not (is_noted or any(not mount.persistent for task in request.tasks for mount in task.buckets)):
        return False
    from .sending import temporary_buckets

    return temporary_buckets.delete(run)


def download(run: Run) -> tuple[list[str], bool]:
    """The paths on the controller, and whether any of them changed."""
    from .downloads import fetch

    return fetch(run)
