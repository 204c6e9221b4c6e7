"""Every `sky_*` variable, by its name without the prefix, and how its value is read."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..task import service_values, values
from ..task.resources import DISK_TIERS

PREFIX = "sky_"
# Ours, but results and not inputs. An AWX workflow hands `sky_result` to its next job as an extra variable.
RESULTS = ("sky_result", "sky_results", "sky_node")


def _as_given(value: Any, where: str) -> Any:
    return value


def _text(value: Any, where: str) -> str:
    if isinstance(value, Mapping | list):
        values.reject(value, where, "text")
    return str(value).strip()


def _name(value: Any, where: str) -> str:
    name = _text(value, where)
    if len(name) > 128 or not name.isprintable():
        values.reject(name, where, "one line of at most 128 printable characters")
    return values.without_password(name, where)


def _path(value: Any, where: str) -> Path:
    return Path(os.path.abspath(os.path.expanduser(_text(value, where))))


def _list(value: Any, where: str) -> list[str]:
    """A list, or text with a comma or a line break between the items."""
    items = value if isinstance(value, list) else _text(value, where).strip("[]").replace("\n", ",").split(",")
    return [text for item in items if (text := _text(item, where).removeprefix("- ").strip("'\""))]


def _one_volume(value: Any, where: str) -> Any:
    return values.reject(value, where, "one volume: a name, a file or its keys") if isinstance(value, list) else value


def _mirrors(value: Any, where: str) -> list[str]:
    from ..remote.apt_sources import check_mirrors

    check_mirrors(mirrors := _list(value, where), where)
    return mirrors


def _words(value: Any, where: str) -> list[str]:
    try:
        return [_text(item, where) for item in value] if isinstance(value, list) else shlex.split(_text(value, where))
    except ValueError:
        values.reject(value, where, "words with balanced quotes")


def _hours(value: Any, where: str) -> float:
    if str(value).strip() in ("-1", "-1.0"):
        return -1
    hours = values.duration(value, where, "h") / 3600
    return hours or values.reject(value, where, "above 0, or -1 for no limit")


def _idle_gpu_minutes(value: Any, where: str) -> float | None:
    if str(value).strip() in ("-1", "-1.0"):
        return None
    return values.duration(value, where, "m") / 60 or values.reject(value, where, "above 0, or -1 for no limit")


def _hourly_cap(value: Any, where: str) -> Any:
    """The task reader checks any other value."""
    return None if str(value).strip() in ("-1", "-1.0") else value


def _dollars(value: Any, where: str) -> float:
    amount = values.number(str(value).strip().removeprefix("$"), where)
    return amount if 0 < amount <= 1e9 or amount == -1 else values.reject(value, where, "above 0, or -1 for no budget")


def _moment(value: Any, where: str) -> str:
    from ..ledger.window import moment

    moment(value, where)
    return str(value).strip()


def _grouping(value: Any, where: str) -> str:
    from ..ledger.report import grouping

    return grouping(value, where)


def _timer_minutes(value: Any, where: str) -> int:
    return values.whole_number(value, where, -1, 60) or values.reject(value, where, "from 1 to 60, or -1 for no timer")


def _watchdog_minutes(value: Any, where: str) -> int:
    """The skylet sends a heartbeat each minute, and a boot or a launch may leave longer gaps."""
    minutes = values.idle_minutes(value, where)
    return (
        minutes if minutes == -1 or minutes >= 5 else values.reject(value, where, "at least 5, or -1 for no watchdog")
    )


def _jobs(value: Any, where: str) -> list[int | str]:
    """Ids and names. What looks like a number is an id."""
    return [
        values.whole_number(item, where, 0, 2**62) if re.fullmatch(r"[-+.\d\s]+", item) else _name(item, where)
        for item in _list(value, where)
    ]


def _patterns(value: Any, where: str) -> list[str]:
    """Not read as other lists are, since a pattern may begin or end with a bracket."""
    items = value if isinstance(value, list) else re.split(r"[,\n]", _text(value, where))
    names = [_name(item, where) for item in items if not values.is_unset(item)]
    return names or values.reject(value, where, "at least one name or pattern")


def _ports(value: Any, where: str) -> list[str]:
    return list(values.merge_ports(values.port_ranges(",".join(_list(value, where)), where)))


# These replace the key of their name in the task's `resources`.
RESOURCE_KEYS: dict[str, Callable[[Any, str], Any]] = {
    **dict.fromkeys(("instance_type", "image_id"), _text),
    "disk_size": values.gibibytes,
    "disk_tier": partial(values.choice, choices=DISK_TIERS),
    "network_tier": partial(values.choice, choices=("standard", "best")),
    "ports": _ports,
}
# These replace parts of the task, and the task reader checks them.
OVERRIDES = (
    *("run", "infra", "gpus", "cpus", "memory", "num_nodes", "use_spot", "max_hourly_cost"),
    *("envs", "secrets", "env_file", "workdir", "git_url", "git_ref"),
)
READERS: dict[str, Callable[[Any, str], Any]] = {
    **dict.fromkeys((*OVERRIDES, "task", "config"), _as_given),
    **RESOURCE_KEYS,
    **dict.fromkeys(("cluster", "owner", "pool", "service"), _name),
    **dict.fromkeys(("detach", "down", "follow", "all", "forward_credentials", "deep", "check_gpus"), values.boolean),
    **dict.fromkeys(("catalog_dir", "result_file", "ssh_key", "dest"), _path),
    **dict.fromkeys(("providers", "roles", "paths"), _list),
    **dict.fromkeys(("catalog_mirror", "package_index", "proxy", "python_mirror", "conda_installer"), _text),
    **dict.fromkeys(("wheel_dir", "nvidia_mirror", "log_bucket", "task_id", "controller"), _text),
    **dict.fromkeys(("tail", "log_limit"), partial(values.whole_number, minimum=0)),
    "workers": partial(values.node_count, minimum=0),
    "volume": _one_volume,
    "volume_size": values.gibibytes,
    "storage": _text,
    "apt_mirrors": _mirrors,
    "idle_minutes": values.idle_minutes,
    "wait_for": partial(values.choice, choices=("jobs_and_ssh", "jobs", "none")),
    "max_hours": _hours,
    "max_hourly_cost": _hourly_cap,
    "max_total_cost": _dollars,
    "ledger": _text,
    **dict.fromkeys(("since", "until"), _moment),
    "group_by": _grouping,
    "report_file": lambda value, where: [_path(item, where) for item in _list(value, where)],
    "idle_gpu_minutes": _idle_gpu_minutes,
    "watchdog_minutes": _watchdog_minutes,
    "setup": partial(values.choice, choices=("auto", "always", "never")),
    "minimize": partial(values.choice, choices=("cost", "time")),
    "retry_for": partial(values.duration, unit="m"),
    "stopped_age": partial(values.duration, unit="d"),
    "apt_timeout": partial(values.whole_number, minimum=1),
    "num_jobs": values.job_count,
    "timer_minutes": _timer_minutes,
    "priority": values.whole_number,
    "job": _jobs,
    "job_name": _name,
    "limit": partial(values.whole_number, minimum=0),
    "matching": _patterns,
    "all_clusters": values.boolean,
    "ray_options": _words,
    "service_token": service_values.token,
    "source_ranges": lambda value, where: service_values.source_ranges(_list(value, where), where),
    "update_mode": partial(values.choice, choices=("rolling", "blue_green")),
    "replica": service_values.replica,
    "skylet_port": partial(values.whole_number, minimum=1, maximum=65535),
}


def read(given: Mapping[str, Any]) -> dict[str, Any]:
    """The values of those variables that are set."""
    return {name: READERS[name](value, PREFIX + name) for name, value in given.items() if not values.is_unset(value)}


def review_extra_variables(names: list[str]) -> None:
    """Refuse what would otherwise be ignored in silence: a misspelt name, or a value that Ansible cut short."""
    if "_raw_params" in names or any(name.startswith("-") for name in names):
        raise InputError(
            "Ansible cut a value given with -e at its first space, and stray words were left over. "
            """Quote the value inside the argument, as in -e 'sky_run="echo hi"' or -e '{"sky_run": "echo hi"}'."""
        )
    known = [PREFIX + name for name in READERS]
    for name in names:
        if name.startswith(PREFIX) and name not in known and name not in RESULTS:
            advice = values.did_you_mean(name, known) or " docs/variables.md lists them all."
            raise InputError(f"{name} is not a variable of skylaunch.cluster.{advice}")
