"""`config.slurm`, as it holds for one cluster and partition."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ...errors import InputError
from ..common.options import Options
from .about import ABOUT

_FOR_A_PARTITION = ("account", "qos", "quota", "reservation", "sbatch_options")
_FOR_A_CLUSTER = (*sorted(set(ABOUT.settings) - {"allowed_clusters", "cluster_configs"}), "partition_configs")
# Options that follow from the task, or that would make the job something else than one allocation that we can find.
_OURS = (
    "array", "chdir", "clusters", "comment", "cpus-per-gpu", "cpus-per-task", "dependency", "error", "export",
    "export-file", "external", "gpus", "gpus-per-node", "gpus-per-socket", "gpus-per-task", "gres", "help", "hold",
    "input", "job-name", "mem", "mem-per-cpu", "mem-per-gpu", "no-kill", "no-requeue", "nodes", "ntasks",
    "ntasks-per-gpu", "ntasks-per-node", "output", "partition", "quiet", "requeue", "tasks-per-node", "test-only",
    "tres-per-task", "usage", "version", "wait", "wait-all-nodes", "wrap",
)  # fmt: skip
_PLAIN_PATH = r"/[\w./+-]{0,200}"
_WATCHDOG_MINUTES = 15.0


@dataclass(frozen=True)
class Settings:
    options: Mapping[str, str | None]  # for sbatch; None is an option without a value
    cpu_partition: str | None
    gpu_partitions: Mapping[str, list[str]]  # for GPUs whose GRES has no type
    queue_seconds: float | None  # negative is without end
    python: str
    tmpdir: str
    workdir: str | None
    watchdog_seconds: float


def allowed_clusters(given: Mapping[str, Any]) -> list[str] | None:
    names = Options("config.slurm", given).texts("allowed_clusters")
    return None if names in ([], ["all"]) else names


def read(given: Mapping[str, Any], cluster: str, partition: str | None = None) -> Settings:
    top = Options("config.slurm", given)
    of_cluster = top.section("cluster_configs").section(cluster).only(_FOR_A_CLUSTER)
    of_partition = of_cluster.section("partition_configs").section(partition or "").only(_FOR_A_PARTITION)

    def holder(name: str) -> Options:
        return of_cluster if of_cluster.given.get(name) is not None else top

    options = {**_options(top), **_options(of_cluster), **_options(of_partition)}
    gpus = holder("gpu_partition_map").section("gpu_partition_map")
    minutes = _number(holder("watchdog_minutes"), "watchdog_minutes", "minutes")
    return Settings(
        {name: None if value is True else value for name, value in options.items() if value is not False},
        holder("cpu_partition").text("cpu_partition"),
        {str(name): gpus.texts(name) for name in gpus.given},
        _number(holder("provision_timeout"), "provision_timeout", "seconds"),
        _path(holder("python"), "python") or "python3",
        _path(holder("tmpdir"), "tmpdir") or "/tmp",
        _path(holder("workdir"), "workdir"),
        max(_WATCHDOG_MINUTES if minutes is None else minutes, 0) * 60,
    )


def for_user(path: str, user: str) -> str:
    return re.sub(r"\$(USER\b|\{USER\})", lambda found: user, path)


def _options(level: Options) -> dict[str, str | bool]:
    """False takes back what a wider level gave."""
    given, found = level.section("sbatch_options"), dict[str, str | bool]()
    for key, value in given.given.items():
        name = str(key).removeprefix("--").replace("_", "-")
        if not re.fullmatch(r"[a-z][a-z0-9-]+", name):
            raise InputError(f"{given.where}: {key!r} is not the long name of an option, such as constraint.")
        if name not in ("time", "exclude") and any(ours.startswith(name) for ours in _OURS):  # sbatch takes a prefix
            raise InputError(f"{given.where}.{key}: Skylaunch sets that itself. Remove it, and use resources or infra.")
        found[name] = bool(value) if isinstance(value, bool | None) else given.text(key) or False
    quota = level.section("quota").only(("account", "queue"))
    named = {
        "account": level.text("account") or quota.text("account"),
        "qos": level.text("qos") or quota.text("queue"),
        "reservation": level.text("reservation"),
    }
    found |= {name: value for name, value in named.items() if value}
    for name, value in found.items():
        if not str(value).isprintable():
            raise InputError(f"{level.where}: the value for {name} has a line break or a control character. Remove it.")
    return found


def _number(level: Options, name: str, unit: str) -> float | None:
    text = level.text(name)
    if text is not None and not re.fullmatch(r"-?[0-9]{1,9}(\.[0-9]+)?", text):
        raise level.refusal(name, f"a number of {unit}, or -1 for no limit")
    return None if text is None else float(text)


def _path(level: Options, name: str) -> str | None:
    text = level.text(name)
    if text is not None and not re.fullmatch(_PLAIN_PATH, for_user(text, "user"), re.ASCII):
        raise level.refusal(name, "an absolute path of letters, digits and _./+-, in which $USER may stand")
    return text and (text.rstrip("/") or "/")
