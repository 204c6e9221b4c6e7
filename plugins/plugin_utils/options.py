"""The options that our controller-side modules share. Each has a doc fragment."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from ..module_utils.engine import variables

CLUSTER_OPTIONS = ("cluster", "owner", "task", "infra", "providers", "config", "ssh_key", "ledger")
ACCOUNT_OPTIONS = ("owner", "infra", "providers", "config")
TASK_OPTIONS = tuple(name for name in variables.OVERRIDES if name != "infra")
PLAN_OPTIONS = ("minimize", "catalog_dir", "catalog_mirror", "max_hours", "max_total_cost", "idle_minutes", "down")
SITE_OPTIONS = ("apt_mirrors", "apt_timeout", "proxy")
# The keys of a task's `resources` that no variable stands for.
RESOURCE_OPTIONS = {
    **{name: {"type": "str"} for name in ("cloud", "region", "zone", "instance_type", "disk_tier", "network_tier")},
    **{name: {"type": "raw"} for name in ("accelerators", "image_id", "autostop", "job_recovery")},
    **{name: {"type": "dict"} for name in ("labels", "accelerator_args")},
    **{name: {"type": "list", "elements": "dict"} for name in ("any_of", "ordered", "volumes")},
    "disk_size": {"type": "str"},
    "ports": {"type": "list", "elements": "str"},
    "priority": {"type": "int"},
}
_TYPES = {
    "bool": ("use_spot", "down", "detach", "follow", "all", "forward_credentials", "deep", "all_clusters"),
    "int": (
        *("num_nodes", "idle_minutes", "watchdog_minutes", "timer_minutes", "tail", "log_limit", "workers"),
        *("num_jobs", "priority", "apt_timeout", "limit"),
    ),
    "float": ("max_total_cost", "max_hourly_cost", "max_hours", "idle_gpu_minutes"),
    "path": ("ssh_key", "catalog_dir", "env_file", "dest", "result_file", "wheel_dir"),
    "list": ("report_file", "providers", "apt_mirrors", "ray_options", "paths", "job", "matching", "source_ranges"),
    "dict": ("config", "envs", "secrets"),
    "raw": ("task", "gpus", "workdir", "volume"),  # each is a text or a mapping
}
_TYPE_OF = {name: kind for kind, names in _TYPES.items() for name in names}


def options_from_variables(*names: str, **own: Any) -> dict[str, Any]:
    """An argument spec. Each named option stands in for the variable `sky_NAME`, and is read as that is."""
    spec: dict[str, Any] = {}
    for name in names:
        kind = _TYPE_OF.get(name, "str")
        elements = {"elements": "raw" if name == "job" else "str"} if kind == "list" else {}
        spec[name] = {"type": kind, **elements, "is_variable": True}
    if "cluster" in spec:
        spec["cluster"]["aliases"] = ["name"]
    return spec | own


def for_ansible(spec: dict[str, Any]) -> dict[str, Any]:
    """Ansible checks the names of the variables' options, and we their values: `2h` is an idle time too."""
    lenient = {name: {"type": "raw", "aliases": spec[name].get("aliases", [])} for name in variable_options(spec)}
    return spec | lenient


def variable_options(spec: dict[str, Any]) -> Iterable[str]:
    return [name for name, option in spec.items() if option.get("is_variable")]
