"""What can be known of a task's files before any machine exists."""

from __future__ import annotations

import os
from typing import Any
from urllib.parse import urlsplit

from ...errors import InputError, SkyError
from ...node.git_checkout import Commit
from ...node.stages import digest_of
from ...task.model import GitWorkdir, Task
from ..environment import Environment
from ..model import Sources
from ..request import Request
from . import copies


def check_task(env: Environment, request: Request, task: Task, workdir_only: bool) -> Sources:
    if isinstance(task.workdir, str) and not os.path.isdir(copies.real(task.workdir)):
        raise InputError(
            f"{task.locate('workdir')}: {task.workdir} is not a folder. Paths start where the command is typed."
        )
    if not workdir_only:
        _check_mounts(task)
    commit = commit_of(request, task, task.workdir) if isinstance(task.workdir, GitWorkdir) else None
    if not (request.get("log_bucket") or (task.buckets and not workdir_only)):
        return Sources(commit)
    from . import buckets

    used = [*([] if workdir_only else buckets.of_task(request, task)), *buckets.for_logs(request, task)]
    return Sources(commit, buckets.check(env, request, task, used))


def destinations(task: Task) -> dict[str, str]:
    """Each mount's destination in its normal form, by the way that it was written."""
    files = {mount.destination: copies.destination_of(task, mount) for mount in task.file_mounts}
    return files | {mount.destination: copies.normal(task, mount.destination) for mount in task.buckets}


def _check_mounts(task: Task) -> None:
    for mount in task.file_mounts:
        where = copies.locate(task, mount.destination)
        if not copies.is_web(mount):
            copies.check_source(where, mount.source)
        elif not _has_host(mount.source):
            raise InputError(f"{where}: the URL names no host. Write it as https://HOST/PATH.")
    places = destinations(task)
    mounted = {mount.destination for mount in task.buckets if mount.mode != "COPY"}
    for written, place in places.items():
        where = copies.locate(task, written)
        if place == "/" or (written in mounted and place in ("~", copies.WORKDIR)):
            raise InputError(f"{where}: this would hide all that is in {place}. Choose a folder below it.")
        for other in mounted - {written}:
            if f"{place}/".startswith(f"{places[other]}/"):
                raise InputError(
                    f"{where}: it lies in the bucket that is mounted at {other}. Choose another destination."
                )


def _has_host(url: str) -> bool:
    try:
        return bool(urlsplit(url).hostname)
    except ValueError:
        return False


def git_environment(request: Request, task: Task) -> dict[str, str]:
    given = {**task.envs, **task.secrets}
    return {
        **request.environ,
        **{name: given[name] or "" for name in ("GIT_TOKEN", "GIT_SSH_KEY_PATH") if given.get(name)},
    }


def commit_name(workdir: GitWorkdir) -> str:
    """Its key in `Request.commits`, and in a managed job's order. A stored format."""
    return f"commit {digest_of([workdir.url, workdir.ref])}"


def commit_of(request: Request, task: Task, workdir: GitWorkdir) -> Commit:
    from ...remote.git import Repository

    if settled := request.commits.get(commit_name(workdir)):
        return settled
    try:
        return Repository(workdir.url, git_environment(request, task)).resolve(workdir.ref)
    except SkyError as error:
        raise InputError(f"{task.locate('workdir')}: {error}") from None


def container_request(task: Task, image: str, gpus: bool) -> dict[str, Any]:
    """The fields of a `ContainerRequest`, checked."""
    from ...node import containers

    login = containers.login_from({name: value or "" for name, value in {**task.envs, **task.secrets}.items()})
    fields: dict[str, Any] = {
        "image": image,
        "run_options": list(task.config.get("docker", {}).get("run_options", ())),
        "gpus": gpus,
        **login,
    }
    try:
        containers.ContainerRequest(**fields).check()
    except InputError as error:
        key, _colon, complaint = str(error).partition(": ")
        raise InputError(f"{task.locate(key)}: {complaint}" if complaint else f"{task.origin}: {error}") from None
    return fields
