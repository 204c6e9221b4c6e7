"""Two projects that each have a nameless `task.yaml` arrive at one name. The folder tells their clusters apart."""

from __future__ import annotations

import shlex
from collections.abc import Sequence

from ..cluster.identity import short_hash
from ..cluster.model import Machine
from ..errors import InputError
from ..waiting import Say
from . import remembered
from .cache import ClusterCache
from .request import Request


def mark_of(folder: str) -> str:
    """Short, as it goes into labels; and no path shows there."""
    return short_hash(folder, 6)


def review_reuse(request: Request, machines: Sequence[Machine], warn: Say) -> None:
    """Before a job is put on a cluster that exists."""
    if doubt := _doubt(request, machines):
        if request.get("down"):
            raise InputError(f"{doubt} sky_down would delete it, so nothing was changed. {_cure(request)}")
        warn(f"{doubt} It is used, and its files may be overwritten. {_cure(request)}")


def refuse_anothers(request: Request, machines: Sequence[Machine]) -> None:
    """Before something is ended. With no task there is no project, and the default name is meant as it is."""
    if "task" in request.values and (doubt := _doubt(request, machines)):
        raise InputError(f"{doubt} Nothing was changed. If it is meant, add {_naming(request)}.")


def _doubt(request: Request, machines: Sequence[Machine]) -> str | None:
    if not machines or not request.name_is_a_default:
        return None
    folder = remembered.folder_of(ClusterCache(request.home, request.cluster.key))
    known = folder and mark_of(folder)
    mark = next((machine.record.folder for machine in machines if machine.record), known)
    if mark in (None, mark_of(request.folder)):
        return None
    where = f" ({folder})" if mark == known else ""
    name = request.cluster.name
    return f"The name {name!r} is only a default, and a cluster of that name was launched from another folder{where}."


def _cure(request: Request) -> str:
    return (
        f"For a cluster of its own, give the task a name or set sky_cluster. To share that one, add {_naming(request)}."
    )


def _naming(request: Request) -> str:
    return f"-e {shlex.quote(f'sky_cluster={request.cluster.name}')}"
