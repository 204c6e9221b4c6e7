"""What the user asked for: the variables, and the task with the variables laid over it."""

from __future__ import annotations

import contextlib
import getpass
import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from ..cluster.identity import ClusterId
from ..errors import InputError
from ..masking import credentials_in
from ..node.git_checkout import Commit
from ..plan import fit
from ..plan.offer import Place
from ..task import documents, keys, overlay, reader, service_values, settings, text
from ..task.infra import Infra, parse_infra
from ..task.model import Resources, Task, TaskFile
from ..task.overrides import Overrides, apply
from ..url_masking import passwords_in
from . import standing_config, variables

JOBS_CONTROLLER = "jobs-controller"
CONTROLLERS = (JOBS_CONTROLLER, f"{JOBS_CONTROLLER}-local")


class Purpose(NamedTuple):
    """What a cluster works for, as the history of costs shows it."""

    kind: str  # job, pool, service or controller
    name: str
    account: str | None = None  # the same for all clusters under one budget


@dataclass(frozen=True, eq=False)
class Request:
    given: Mapping[str, Any] = field(repr=False)  # the variables, without their prefix
    environ: Mapping[str, str] = field(repr=False)
    awx: Mapping[str, str] = field(default_factory=dict)  # the `user_name` and `job_id` that AWX sets
    resources: Mapping[str, Any] = field(default_factory=dict)  # keys of a task's `resources`, laid over the task's
    settled_tasks: tuple[Task, ...] | None = None  # in place of those that the variables give
    commits: Mapping[str, Commit] = field(default_factory=dict)  # of git workdirs, where they were settled earlier
    purpose: Purpose | None = None

    def __post_init__(self) -> None:
        _checked = self.values  # a bad value is refused at once

    @cached_property
    def values(self) -> Mapping[str, Any]:
        """Of the variables that are set."""
        values = variables.read({"ledger": self.environ.get("SKYLAUNCH_LEDGER")}) | variables.read(self.given)
        return {"infra": "local", **values} if values.get("providers") == ["local"] else values

    def with_variables(self, **more: Any) -> Request:
        return replace(self, given={**self.given, **more})

    def get(self, name: str, default: Any = None) -> Any:
        return self.values.get(name, default)

    @cached_property
    def home(self) -> Path:
        given = self.environ.get("SKYLAUNCH_HOME") or "~/.skylaunch"
        try:
            return Path(given).expanduser().resolve()
        except RuntimeError:  # no such user, or a loop of links
            raise InputError(f"Can't find the folder {given}. Set SKYLAUNCH_HOME to a folder's full path.") from None

    @cached_property
    def owner(self) -> str:
        if owner := self.get("owner") or self.awx.get("user_name"):
            return owner
        with contextlib.suppress(KeyError, OSError):  # a container may run as a user that has no name
            return getpass.getuser()
        return f"uid-{os.getuid()}"

    @property
    def origin(self) -> str | None:
        return (
            f"awx-job-{self.awx['job_id']}" if self.awx.get("job_id") else JOBS_CONTROLLER if self._is_managed else None
        )

    @property
    def _is_managed(self) -> bool:
        return self.purpose is not None and self.purpose.kind != "controller"

    @property
    def names_a_cluster(self) -> bool:
        return "cluster" in self.values or "task" in self.values

    @cached_property
    def cluster(self) -> ClusterId:
        name = self.get("cluster")
        if name is None and "task" in self.values:
            name = self.task_file.tasks[0].name or self.task_file.name or (self.task_path and self.task_path.stem)
        return ClusterId(self.owner, name or "sky")

    @property
    def name_is_a_default(self) -> bool:
        """Whether nobody chose it: it is the stem of the task's file, or `sky`."""
        return not ("cluster" in self.values or self.task_file.tasks[0].name or self.task_file.name)

    @cached_property
    def folder(self) -> str:
        """Where the task comes from. Each AWX job has a copy of the project, so there it starts at the project."""
        folder = os.path.realpath(self.task_path.parent if self.task_path else os.curdir)
        return os.path.relpath(folder) if self.awx else folder

    @cached_property
    def infra(self) -> Infra:
        """From `sky_infra` alone. A task file's says where to launch, and not which cluster is meant."""
        return parse_infra(self.values["infra"], "sky_infra") if "infra" in self.values else Infra()

    def covers(self, place: Place) -> bool:
        """Whether `sky_infra` allows the place. A part that the provider does not tell contradicts nothing."""
        provider, region, zone = self.infra
        return (
            provider in (None, place.provider)
            and (not region or not place.region or fit.same_name(region, place.region))
            and (not place.zone or fit.zone_fits(Resources(zone=zone), place))
        )

    @cached_property
    def task_path(self) -> Path | None:
        """None when `sky_task` is the task itself, as a mapping or as YAML text."""
        given = self.get("task")
        if not isinstance(given, str):
            return None
        is_text = "\n" in given.strip() or given.lstrip().startswith("{") or ": " in given
        path = Path(os.path.expanduser(given.strip()))
        return None if is_text and not os.path.exists(path) else path

    @cached_property
    def task_file(self) -> TaskFile:
        given = self.get("task")
        if given is None:
            return TaskFile((Task(),))
        if self.task_path:
            return reader.read_file(str(self.task_path))
        return (reader.read_text if isinstance(given, str) else reader.read_mapping)(given, "sky_task")

    @property
    def task_text(self) -> str | None:
        """`sky_task` as YAML text, however it was given."""
        given = self.get("task")
        if self.task_path:
            return text.read(str(self.task_path), str(self.task_path)) + "\n#\n"  # so that it is never taken for a path
        if given is None or isinstance(given, str):
            return given
        import yaml

        tasks = given if isinstance(given, list) else [given]
        return yaml.safe_dump_all(tasks, sort_keys=False, explicit_start=True) + "#\n"  # `--- {}` is one line

    @cached_property
    def tasks(self) -> list[Task]:
        if self.settled_tasks is not None:
            return list(self.settled_tasks)
        overrides = Overrides(**{name: self.get(name) for name in variables.OVERRIDES})
        tasks = [apply(self._with_resources(task), overrides, self.environ) for task in self.task_file.tasks]
        return [replace(task, config=self._over_standing(merged(task.config, self._given_config))) for task in tasks]

    @property
    def task(self) -> Task:
        if len(self.tasks) > 1:
            raise InputError(
                f"{self.tasks[0].origin} holds {len(self.tasks)} tasks, and a cluster runs one. "
                "Give it to jobs_launch, which runs pipelines and groups."
            )
        return self.tasks[0]

    @property
    def gives_node_count(self) -> bool:
        """A bare command takes a cluster as it is."""
        return "task" in self.values or "num_nodes" in self.values

    @property
    def states_node_count(self) -> bool:
        """Only then may a cluster change its size: the default of one node must not cost it its workers."""
        return "num_nodes" in self.values or ("task" in self.values and "num_nodes" in self.task.lines)

    @property
    def config(self) -> Mapping[str, Any]:
        return self.tasks[0].config if "task" in self.values else self._over_standing(self._given_config)

    @cached_property
    def standing_config(self) -> Mapping[str, Any]:
        return standing_config.read(self.home)

    @property
    def stated_config(self) -> Mapping[str, Any]:
        """Without `config.yaml`, a change to which must not hide a cluster that was launched before it."""
        if not self.standing_config or self.settled_tasks is not None:
            return self.config
        return merged(self.task_file.tasks[0].config, self._given_config)

    def _over_standing(self, config: Mapping[str, Any]) -> Mapping[str, Any]:
        return merged(self.standing_config, config)

    @property
    def named_providers(self) -> list[str]:
        if "infra" in self.values:
            named = [self.infra.provider]
        else:
            named = (
                [each.provider for task in self.tasks for each in task.resources]
                if self.resources or "task" in self.values
                else []
            )
        return list(dict.fromkeys(filter(None, named)))

    def named_place(self, provider: str) -> Place | None:
        """The one region, context or group of that provider that the task allows, if there is just one."""
        regions = {each.region for task in self.tasks for each in task.resources if each.provider == provider}
        return Place(provider, regions.pop()) if len(regions) == 1 and None not in regions else None

    @property
    def service_token(self) -> str | None:
        return self.get("service_token") or self.environ.get(service_values.TOKEN_VARIABLE, "").strip() or None

    def secrets(self) -> list[str]:
        """Every value that must not be shown."""
        found = [self.environ.get("GIT_TOKEN")]
        found += [] if self.service_token == service_values.NO_TOKEN else [self.service_token]
        if any(name in self.values for name in ("task", "envs", "secrets", "env_file")):
            for task in self.tasks:
                found += [*task.secrets.values(), *credentials_in(task.envs).values()]
                found += passwords_in(repr(task))
        return list(filter(None, found))

    def _with_resources(self, task: Task) -> Task:
        keys = {name: self.get(name) for name in variables.RESOURCE_KEYS if name in self.values} | {**self.resources}
        if not keys:
            return task
        # So that `infra` beside `region` is refused, as it is in a file.
        infra = {"infra": self.get("infra")} if "infra" in self.values else {}
        return overlay.with_resources(task, {**infra, **keys})

    @cached_property
    def _given_config(self) -> Mapping[str, Any]:
        if "config" not in self.values:
            return {}
        return settings.read_config(documents.from_variable(self.values["config"], "sky_config"), keys.Sorter())


def merged(base: Mapping[str, Any], over: Mapping[str, Any]) -> dict[str, Any]:
    result = dict(base)
    for key, value in over.items():
        both_nest = isinstance(value, Mapping) and isinstance(base.get(key), Mapping)
        result[key] = merged(base[key], value) if both_nest else value
    return result
