"""A task's files, buckets and container, at each step of a cluster's life.

The work is in `sending/`, which is loaded only for a task that needs it.
"""

from __future__ import annotations

import contextlib
import json
from dataclasses import asdict, replace
from typing import TYPE_CHECKING

from ..errors import InputError
from ..protocol.agent import OUR_CODE
from ..providers import registry
from ..task.model import GitWorkdir, Task
from . import containers, gpu_check, history
from .environment import Environment
from .model import Cluster, Nodes, Sources
from .nodes import Node
from .request import Request

if TYPE_CHECKING:
    from ..plan.choice import Choice

# Every job ends with this, as a bare command can write to the mounts of an earlier task.
_FLUSH = ("sh", "-c", '[ ! -d "$0/buckets" ] || exec "$@"', "{root}", *OUR_CODE, "node.bucket_flush", "{root}")
_LAUNCHED_HERE = "launched-here"


def _images(task: Task) -> set[str]:
    return {resources.docker_image for resources in task.resources if resources.docker_image}


def preflight(env: Environment, request: Request, workdir_only: bool = False) -> Sources:
    """Refuse what would fail on the nodes."""
    task = request.task
    if not (task.workdir or task.file_mounts or task.buckets or _images(task) or request.get("log_bucket")):
        return Sources()
    from .sending import checks

    sources = checks.check_task(env, request, task, workdir_only)
    for image in _images(task):
        checks.container_request(task, image, gpus=False)
    return sources


def with_access(env: Environment, sources: Sources, choices: list[Choice]) -> list[Choice]:
    """Those whose machines could open the task's buckets."""
    if not sources.private_buckets:
        return choices
    from .sending import buckets

    providers = dict.fromkeys(choice.offer.place.provider for choice in choices)
    obstacles = {name: why for name in providers if (why := buckets.why_out_of_reach(sources, registry.about(name)))}
    if obstacles and len(obstacles) == len(providers):
        raise InputError("\n".join(obstacles.values()))
    for why in obstacles.values():
        env.warn(f"{why} Until then they are left out of the plan.")
    return [choice for choice in choices if choice.offer.place.provider not in obstacles]


def bucket_urls(request: Request) -> tuple[str, ...]:
    """The buckets that the nodes' identity should reach."""
    task = request.task
    if not (task.buckets or request.get("log_bucket")):
        return ()
    from .sending import buckets

    used = (*buckets.of_task(request, task), *buckets.for_logs(request, task))
    return tuple(dict.fromkeys(bucket.location.url for bucket in used))


def package_needs(request: Request) -> dict[str, bool]:
    """Arguments for `remote.packages.node_packages`. `send` adds rclone and Podman where they are missing."""
    task = request.task
    needs = {"git": isinstance(task.workdir, GitWorkdir), "fuse": any(mount.mode != "COPY" for mount in task.buckets)}
    return {name: True for name, needed in needs.items() if needed}


def send(env: Environment, request: Request, known: Nodes, workdir_only: bool = False) -> Nodes:
    """Bring the nodes' files up to date and, unless `workdir_only`, their mounts and their container."""
    with contextlib.nullcontext() if workdir_only else gpu_check.starting_containers(env, request, known):
        sent = _deliver(env, request, known, workdir_only, spare_patches=bool(request.task.setup))
    if not workdir_only:
        if not request.get("roles"):  # they may install the driver, so the job's step checks after them
            sent = gpu_check.require_visible(env, request, sent)
        equipped = containers.equip(env, request, sent)
        sent = replace(equipped, changed=sent.changed or equipped.changed)
    env.note(sent)
    return sent


def undo_patches(env: Environment, request: Request, known: Nodes) -> Nodes:
    """Put back the files that the last `setup` patched."""
    return _deliver(env, request, known, workdir_only=False, spare_patches=False)


def _deliver(env: Environment, request: Request, known: Nodes, workdir_only: bool, spare_patches: bool) -> Nodes:
    task, cluster = request.task, known.cluster
    if cluster.created and env.cache.folder.is_dir():
        (env.cache.folder / _LAUNCHED_HERE).touch()
    had_files = any("files" in facts["stages"] for facts in known.facts.values())
    # A task that is launched replaces the mounts and the container. A bare command takes them as they are.
    replaces = cluster.choice is not None and "task" in request.values
    workdir_only = workdir_only or not (task.file_mounts or task.buckets or _images(task) or (replaces and had_files))
    if workdir_only and not (task.workdir or request.get("log_bucket") or history.bucket_of_controller(request)):
        return replace(known, changed=False)
    from .sending.delivery import deliver

    return deliver(env, request, with_commit(request, known), workdir_only, replaces, spare_patches)


def with_commit(request: Request, known: Nodes) -> Nodes:
    """Settles the commit of a git workdir, where no plan has."""
    task, sources = request.task, known.cluster.sources
    if sources.commit or not isinstance(task.workdir, GitWorkdir):
        return known
    from .sending import checks

    sources = replace(sources, commit=checks.commit_of(request, task, task.workdir))
    return replace(known, cluster=replace(known.cluster, sources=sources))


def job_fields(request: Request, head: Node) -> dict[str, object]:
    """The fields of a `JobSpec` that files decide."""
    fields: dict[str, object] = {"finish_command": list(_FLUSH)}
    if request.get("log_bucket"):
        from .sending import buckets

        access = buckets.for_logs(request, request.task)[0].access_for(request.environ, head.channel.is_local)
        where = json.dumps(asdict(replace(access, given={})))
        fields["archive_command"] = [*OUR_CODE, "node.log_archive", "{root}", where, head.machine.key]
        fields["archive_env"] = dict(access.given)
    return fields


def before_down(env: Environment, cluster: Cluster) -> None:
    """While the head is still there, learn from it which buckets end with the cluster."""
    if not cluster.machines or cluster.machines[0].state != "running" or (env.cache.folder / _LAUNCHED_HERE).exists():
        return
    if registry.about(cluster.place.provider).capabilities.own_machines:
        from .sending import temporary_buckets

        temporary_buckets.ask_the_head(env, cluster)


def after_down(env: Environment, request: Request) -> bool:
    """Delete the buckets that end with the cluster. Returns whether there were any."""
    is_noted = (env.home / "buckets" / f"{env.key}.json").exists()
    if not (is_noted or any(not mount.persistent for task in request.tasks for mount in task.buckets)):
        return False
    from .sending import temporary_buckets

    return temporary_buckets.delete(env, request)
