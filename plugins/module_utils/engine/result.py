"""Builds `sky_result` from the values that operations have reported."""

from __future__ import annotations

import copy
from collections.abc import Iterable, Mapping
from typing import Any

from .describe import describe_cluster
from .model import Cluster, Job, Part, Plan

_OF_A_JOB = ("id", "name", "status", "exit_codes", "failed_rank", "reason", "task_id")


def sky_result(values: Iterable[object], earlier: Mapping[str, Any] | None = None) -> dict[str, Any]:
    """A later value takes the place of what an earlier one said of the same thing."""
    result = copy.deepcopy(dict(earlier or {}))
    for value in values:
        match value:
            case Cluster(is_certain=False):
                result.pop("cluster", None)
            case Cluster():
                endpoints = {"endpoints": dict(value.endpoints)} if value.endpoints else {}
                created = {"created": value.created} if value.choice and value.machines else {}
                result["cluster"] = {**describe_cluster(value.machines, value.id), **endpoints, **created}
            case Plan():
                result.setdefault("plan", {}).update(
                    chosen=value.choices[0].as_result(),
                    considered=list(value.considered),
                    attempts=[attempt.as_result() for attempt in value.attempts],
                )
            case Job() if value.state:
                log = {"log_file": value.log_file} if value.was_followed else {}
                result["job"] = {**{key: value.state[key] for key in _OF_A_JOB if key in value.state}, **log}
            case Part():
                *parents, name = value.path.split(".", 2)
                holder = result
                for parent in parents:
                    holder = holder.setdefault(parent, {})
                holder[name] = value.value
    return result
