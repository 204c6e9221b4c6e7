"""Reads a task file, its text, or the same as data. Paths and `$VARIABLES` stay as written."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from ..errors import InputError
from . import documents, values
from .environment import read_envs, read_secrets
from .fields import Field
from .keys import HEADER, HINTS, HONOURED, Sorter
from .limits import MOST_ALTERNATIVES, MOST_DOCUMENTS, MOST_RESOURCE_VALUES
from .model import GitWorkdir, Task, TaskFile
from .mounts import Mounts
from .resources import read_resources
from .service import read_pool, read_service
from .settings import read_config
from .text import read

_GROUP_KEYS = {*HONOURED[HEADER], *HINTS[HEADER]} - {"name"}


def read_file(path: str | os.PathLike[str]) -> TaskFile:
    origin = os.fspath(path)
    return read_text(read(origin, origin), origin)


def read_text(text: str, origin: str) -> TaskFile:
    return _read(documents.from_text(text, origin), origin)


def read_mapping(mapping: Mapping[str, Any] | Sequence[Mapping[str, Any]], origin: str) -> TaskFile:
    """A list of mappings stands for several documents."""
    data = documents.from_data(mapping, origin)
    if not data.is_list:
        return _read([data], origin)
    if len(data.node.value) > MOST_DOCUMENTS:
        raise InputError(f"{origin}: a file holds at most {MOST_DOCUMENTS} documents. Split it into several.")
    numbered = enumerate(data.node.value, start=1)
    return _read([Field(node, f"{origin}, document {at}") for at, node in numbered if node.value is not None], origin)


def read_workdir(field: Field, sorter: Sorter) -> str | GitWorkdir | None:
    if not field.is_mapping:
        return field.text() or None
    keys = sorter.honoured(field, "workdir")
    if "url" not in keys:
        field.fail("a git workdir needs a `url`. Add it, or write a local path.")
    return GitWorkdir(keys["url"].text(), keys["ref"].text() if "ref" in keys else None)


def script(text: str) -> str | None:
    """Bash must not see the CR of a script that was pasted from Windows."""
    return text.replace("\r\n", "\n") or None


def _read(found: list[Field], origin: str) -> TaskFile:
    if not found:
        raise InputError(f"{origin} holds no task. Write at least `run: COMMAND`.")
    _refuse_vast_resources(found)
    sorter = Sorter()
    first = dict(found[0].items()).keys()
    is_task = bool((first - {"name"}) & {*HONOURED[""]})
    has_header = not is_task and bool(first & _GROUP_KEYS or (len(found) > 1 and first == {"name"}))
    header = sorter.honoured(found[0], HEADER) if has_header else {}
    tasks = tuple(_task(document, sorter) for document in found[has_header:])
    name = tasks[0].name if len(found) == 1 and tasks else None
    if "name" in header:
        name = values.without_password(header["name"].text(), header["name"].where)
    file = TaskFile(tasks or (Task(name, origin=origin),), name, unsupported=tuple(sorter.unsupported.values()))
    if "execution" in header and header["execution"].parse(values.choice, ("serial", "parallel")) == "parallel":
        return _group(file, header, found[1:])
    for key in ("primary_tasks", "termination_delay"):
        if key in header:
            header[key].fail("only a job group has it. Add `execution: parallel`, or remove it.")
    return file


def _refuse_vast_resources(found: list[Field]) -> None:
    """Each entry of `any_of` gets a copy of the keys beside it, so a small file can mean a great deal."""
    total = 0
    for document in found:
        if (resources := dict(document.items()).get("resources")) and resources.is_mapping:
            lists = [field for key, field in resources.items() if key in ("any_of", "ordered") and field.is_list]
            shared = resources.count() - sum(field.count() for field in lists)
            total += resources.count() + shared * min(sum(len(field.node.value) for field in lists), MOST_ALTERNATIVES)
            if total > MOST_RESOURCE_VALUES:
                resources.fail(
                    f"with each alternative written out, the file has more than {MOST_RESOURCE_VALUES} values "
                    "under `resources`. Use fewer alternatives, labels or ports."
                )


def _group(file: TaskFile, header: dict[str, Field], members: list[Field]) -> TaskFile:
    if not members:
        header["execution"].fail("the group has no task. Add one below a line `---`.")
    names: list[str] = []
    for task, document in zip(file.tasks, members, strict=True):
        if not task.name or task.name in names:
            document.fail("the tasks of a group find each other by name. Give this one a `name` of its own.")
        names.append(task.name)

    def member(name: str, field: Field) -> str:
        if name not in names:
            advice = values.did_you_mean(name, names) or f" Its tasks are: {', '.join(names)}."
            field.fail(f"the group has no task named {name!r}.{advice}")
        return name

    primary = header["primary_tasks"].elements() if "primary_tasks" in header else []
    delays = {}
    if delay := header.get("termination_delay"):
        for name, field in delay.items() if delay.is_mapping else [("default", delay)]:
            delays[name if name == "default" else member(name, field)] = field.parse(values.duration)
    primary_tasks = tuple(member(field.text(), field) for field in primary)
    return replace(file, parallel=True, primary_tasks=primary_tasks, termination_delay=delays)


def _task(document: Field, sorter: Sorter) -> Task:
    keys = sorter.honoured(document, "")
    found: dict[str, Any] = {}
    mounts = Mounts(sorter)
    for key, field in keys.items():
        if key == "name":
            found[key] = values.without_password(field.text(), field.where) or None
        elif key in ("setup", "run"):
            found[key] = script(field.text())
        elif key == "num_nodes":
            found[key] = field.parse(values.node_count)
        elif key == "workdir":
            found[key] = read_workdir(field, sorter)
        elif key == "envs":
            found[key] = read_envs(field)
        elif key == "secrets":
            found[key] = read_secrets(field)
        elif key == "config":
            found[key] = read_config(field, sorter)
        elif key in ("inputs", "outputs"):
            found[key] = {url: size.parse(values.number, 0) for url, size in field.items()}
        elif key == "estimated_runtime":
            found["estimated_seconds"] = field.parse(values.duration)
        elif key == "pool":
            found[key], found["pool_workers"] = read_pool(field, sorter)
        elif key == "service":
            if "pool" in keys:
                field.fail("a file describes a service or a pool, not both. Move one to a file of its own.")
            sorter.ignore(field, "One replica runs. For replicas behind a load balancer, use the playbook serve_up.")
            found[key] = read_service(field, sorter)
        elif key == "file_mounts":
            mounts.read_file_mounts(field)
        elif key == "volumes":
            mounts.read_volumes(field)
        elif key == "resources":
            found[key], found["ordered"] = read_resources(field, sorter)
            if len(found[key]) > MOST_ALTERNATIVES:
                field.fail(
                    f"it has more than {MOST_ALTERNATIVES} alternatives. Leave more of the choice to the planner."
                )
            if (disks := dict(field.items()).get("volumes")) and not disks.is_null:
                mounts.read_disks(disks)
    return Task(
        **found,
        file_mounts=tuple(mounts.files),
        buckets=tuple(mounts.buckets),
        volumes=tuple(mounts.volumes),
        origin=document.origin,
        lines=_lines(document),
    )


def _lines(document: Field) -> dict[str, int]:
    lines = dict(document.lines())
    if "resources.gpus" in lines:
        lines.setdefault("resources.accelerators", lines["resources.gpus"])
    return lines
