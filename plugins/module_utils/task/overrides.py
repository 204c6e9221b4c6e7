"""Lays the `sky_*` variables over a task."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any

from ..errors import InputError
from . import assignments, documents, values
from .accelerators import read_accelerators, with_accelerator
from .environment import NAME, read_dotenv, read_envs, read_secrets
from .expansion import check_expandable, expand
from .infra import parse_infra
from .keys import Sorter
from .limits import MOST_ALTERNATIVES
from .model import Accelerator, GitWorkdir, Resources, Task
from .reader import read_workdir, script
from .resources import with_plain_images_as_containers

_PARSERS = {
    "cpus": values.cpus,
    "memory": values.memory,
    "use_spot": values.boolean,
    "max_hourly_cost": values.positive_number,
}
# The keys of the file that a variable replaces, so that later messages do not point at their lines.
_REPLACES = {
    "infra": ("resources.infra", "resources.cloud", "resources.region", "resources.zone"),
    "gpus": ("resources.accelerators",),
    "num_nodes": ("num_nodes",),
    "workdir": ("workdir",),
    "git_url": ("workdir",),
    **{name: (f"resources.{name}",) for name in _PARSERS},
}


@dataclass(frozen=True)
class Overrides:
    """Each value as its `sky_*` variable arrived. None and an empty string mean "not set"."""

    run: Any = None
    infra: Any = None
    gpus: Any = None
    cpus: Any = None
    memory: Any = None
    num_nodes: Any = None
    use_spot: Any = None
    max_hourly_cost: Any = None
    envs: Any = field(default=None, repr=False)
    secrets: Any = field(default=None, repr=False)
    env_file: Any = None
    workdir: Any = None
    git_url: Any = None
    git_ref: Any = None


def apply(task: Task, overrides: Overrides, environ: Mapping[str, str]) -> Task:
    """The task to launch. Apply once: variables in paths are expanded here."""
    given = {each.name: getattr(overrides, each.name) for each in fields(overrides)}
    given = {name: value for name, value in given.items() if not values.is_unset(value)}
    if "run" in given:
        task = replace(task, run=script(_text(given, "run")))
    if "num_nodes" in given:
        task = replace(task, num_nodes=values.node_count(given["num_nodes"], "sky_num_nodes"))
    replaced = {key for name in given for key in _REPLACES.get(name, ())}
    lines = {key: line for key, line in task.lines.items() if key not in replaced}
    task = replace(task, workdir=_workdir(task, given), lines=lines)
    task = _with_environment(_with_resources(task, given), given, environ)
    check_expandable(task)
    return expand(task)


def require_values(task: Task) -> None:
    sentences = []
    if envs := sorted(name for name, value in task.envs.items() if value is None):
        sentences.append(
            f"{task.locate('envs')}: no value for {', '.join(envs)}. "
            f"""Set each in sky_envs or sky_env_file, as in -e '{{"sky_envs": {{"{envs[0]}": "VALUE"}}}}'."""
        )
    if secrets := sorted(name for name, value in task.secrets.items() if value is None):
        sentences.append(
            f"{task.locate('secrets')}: no value for {', '.join(secrets)}. "
            "Export an environment variable of each name, or set it in sky_secrets or sky_env_file."
        )
    if sentences:
        raise InputError("\n".join(sentences))


def _text(given: Mapping[str, Any], name: str) -> str:
    return documents.from_data(given[name], f"sky_{name}").text()


def _workdir(task: Task, given: Mapping[str, Any]) -> str | GitWorkdir | None:
    workdir = task.workdir
    if "workdir" in given:
        if "git_url" in given:
            raise InputError("sky_workdir and sky_git_url each replace the workdir. Give only one.")
        workdir = read_workdir(documents.from_data(given["workdir"], "sky_workdir"), Sorter())
    if "git_url" in given:
        workdir = GitWorkdir(_text(given, "git_url").strip(), workdir.ref if isinstance(workdir, GitWorkdir) else None)
    if "git_ref" in given:
        if not isinstance(workdir, GitWorkdir):
            raise InputError("sky_git_ref is set, but the workdir is no git repository. Set sky_git_url too.")
        workdir = replace(workdir, ref=_text(given, "git_ref").strip())
    return workdir


def _with_resources(task: Task, given: Mapping[str, Any]) -> Task:
    changes: dict[str, Any] = {key: parse(given[key], f"sky_{key}") for key, parse in _PARSERS.items() if key in given}
    if "max_hourly_cost" in changes:
        # The variable is for all nodes together, the key for each.
        changes["max_hourly_cost"] /= task.num_nodes
    if "infra" in given:
        changes.update(parse_infra(given["infra"], "sky_infra")._asdict())
    alternatives = [replace(resources, **changes) for resources in task.resources]
    ordered = task.ordered
    if "gpus" not in given:
        alternatives = [with_accelerator(resources, resources.accelerator) for resources in alternatives]
    elif str(given["gpus"]).strip().lower() in ("none", "0"):
        alternatives = [with_accelerator(resources, None) for resources in alternatives]
    else:
        gpus = given["gpus"]
        is_yaml = isinstance(gpus, str) and gpus.lstrip().startswith(("{", "["))
        request = (documents.from_variable if is_yaml else documents.from_data)(gpus, "sky_gpus")
        accelerators: list[Accelerator | None] = [*read_accelerators(request)] or [None]
        places = _distinct([with_accelerator(resources, None) for resources in alternatives])
        if len(places) * len(accelerators) > MOST_ALTERNATIVES:
            request.fail(f"with the task's places, it gives more than {MOST_ALTERNATIVES} alternatives. Name fewer.")
        ordered = request.is_list or (ordered and len(places) > 1)
        if request.is_list:
            alternatives = [with_accelerator(place, each) for each in accelerators for place in places]
        else:
            alternatives = [with_accelerator(place, each) for place in places for each in accelerators]
    alternatives = _distinct([one for each in alternatives for one in with_plain_images_as_containers(each)])
    return replace(task, resources=tuple(alternatives), ordered=ordered and len(alternatives) > 1)


def _distinct(alternatives: list[Resources]) -> list[Resources]:
    alike: dict[object, list[Resources]] = {}
    distinct = []
    for each in alternatives:
        earlier = alike.setdefault((each.provider, each.region, each.zone, each.accelerator, each.instance_type), [])
        if each not in earlier:
            earlier.append(each)
            distinct.append(each)
    return distinct


def _with_environment(task: Task, given: Mapping[str, Any], environ: Mapping[str, str]) -> Task:
    """Later wins: the task, `sky_env_file`, `sky_envs`, `sky_secrets`. A name that is a secret anywhere stays one."""
    envs, secrets = dict(task.envs), dict(task.secrets)
    for name in envs.keys() & secrets.keys():
        value = envs.pop(name)
        if secrets[name] is None:
            secrets[name] = value
    sources = []
    if "env_file" in given:
        path = _text(given, "env_file")
        sources.append(read_dotenv(path, f"sky_env_file {path}"))
    if "envs" in given:
        named = assignments.as_mapping(given["envs"], environ, "sky_envs")
        sources.append(read_envs(documents.from_variable(named, "sky_envs")))
    for source in sources:
        for name, value in source.items():
            target = secrets if name in secrets else envs
            target[name] = target.get(name) if value is None else value
    for name, value in _given_secrets(given).items():
        earlier = envs.pop(name, secrets.get(name))
        secrets[name] = environ.get(name, earlier) if value is None else value
    secrets = {name: environ.get(name) if value is None else value for name, value in secrets.items()}
    return replace(task, envs=envs, secrets=secrets)


def _given_secrets(given: Mapping[str, Any]) -> dict[str, str | None]:
    secrets = given.get("secrets", {})
    if isinstance(secrets, str) and re.fullmatch(rf"{NAME}(\s*,\s*{NAME})*", secrets.strip()):
        secrets = [name.strip() for name in secrets.split(",")]
    return read_secrets(documents.from_variable(secrets, "sky_secrets"))
