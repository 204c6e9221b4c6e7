"""What a verb that stops or deletes must be sure of: that its target was named, and is not a default in disguise."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import Any

from ..errors import InputError
from ..task.values import is_unset
from .request import Request

_NAMES = {"cluster": "the name", "name": "the name"}
_NARROW_IT = {
    "owner": "the owner",
    "task": "the task",
    "infra": "the place",
    "job": "the job's id",
    "job_name": "the job's name",
    "matching": "the list of names",
    "pool": "the pool's name",
    "service": "the service's name",
    "volume": "the volume",
    "storage": "the name",
    "controller": "the controller's place",
}


def refuse_empty_options(options: Mapping[str, Any], ends_things: bool) -> None:
    """`options` are those that the task spells out. An empty one is a variable that turned out blank."""
    for option, what in (_NAMES | _NARROW_IT if ends_things else _NAMES).items():
        if option in options and is_unset(options[option]):
            raise InputError(f"{option}: {what} is empty, so nothing was changed. Give it, or leave the option out.")


def refuse_empty_cluster(request: Request, blank: Collection[str]) -> None:
    """`blank` holds the variables that are defined and empty. Mostly that means "not set", but here it means `sky`."""
    for name in ("cluster", "task", "matching"):
        if name in blank and not request.names_a_cluster:
            raise InputError(f"sky_{name} is empty, so nothing was changed. Give sky_cluster, the cluster's name.")


def refuse_empty_jobs(request: Request, blank: Collection[str], *selectors: str) -> None:
    """With no selector, `cancel` takes the latest job. Only in AWX's survey is a blank the way to ask for that."""
    if request.get("job") == []:
        raise InputError("sky_job: the list of ids is empty, so nothing was cancelled. Give at least one.")
    if request.awx or any(map(request.get, ("all", *selectors))):
        return
    for name in selectors:
        if name in blank:
            raise InputError(f"sky_{name} is empty, so nothing was cancelled. Give it, or leave it out for the latest.")


def prefer_named_jobs(request: Request) -> Request:
    """`sky_all` also serves `queue`, so it may be a standing variable. It never widens a list of ids."""
    return request.with_variables(all=None) if request.get("job") or request.get("job_name") else request
