"""The engine's values as module results, and back from the options that they are passed to."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, TypeVar

from ..module_utils.cluster.identity import ClusterId
from ..module_utils.engine import codec
from ..module_utils.engine.model import Cluster, Nodes, Plan
from ..module_utils.errors import InputError

Value = TypeVar("Value", Plan, Cluster, Nodes)
OPTION = {Plan: "plan", Cluster: "machines", Nodes: "nodes"}


def cluster_of(value: Plan | Cluster | Nodes) -> Cluster:
    return value if isinstance(value, Cluster) else value.cluster


def to_result(value: Plan | Cluster | Nodes) -> dict[str, Any]:
    """`value` is one text, so that Ansible neither templates nor censors its parts."""
    cluster = cluster_of(value)
    return {"cluster": cluster.id.name, "ids": [each.id for each in cluster.machines], "value": codec.encode(value)}


def from_option(given: Mapping[str, Any], kind: type[Value], meant: ClusterId | None) -> Value:
    option = OPTION[kind]
    value = codec.decode(str(given.get("value")), kind, option)
    its = cluster_of(value).id
    if meant and its != meant:
        raise InputError(
            f"{option}: this is about {its.owner}'s cluster {its.name!r}, and the task about {meant.owner}'s "
            f"{meant.name!r}. Nothing was changed. Pass on what a step for the same cluster returned."
        )
    return value
