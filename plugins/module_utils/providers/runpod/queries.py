"""The GraphQL queries. The SDK's own call drops the HTTP status, which tells a rate limit from a lost reply."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping
from typing import Any

Mutation = Callable[[str], str]

USER = "query { myself { id } }"
PODS = """query { myself { pods {
    id name desiredStatus lastStatusChange env gpuCount volumeInGb
    runtime { ports { ip isIpPublic privatePort publicPort type } }
} } }"""


class Symbol(str):
    """A member of an enumeration, which GraphQL writes without quotes."""


def _literal(value: Any) -> str:
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{name}: {_literal(member)}" for name, member in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(_literal, value))}]"
    return value if isinstance(value, Symbol) else json.dumps(value)


def _mutation(name: str, given: Mapping[str, Any], selection: str = "{ id }") -> str:
    return f"mutation {{ {name}(input: {_literal(given)}) {selection} }}"


def body(query: str) -> str:
    return json.dumps({"query": query})


def deploy(pod: Mapping[str, Any], bid_per_gpu: float | None) -> str:
    if bid_per_gpu is not None:
        return _mutation("podRentInterruptable", {**pod, "bidPerGpu": round(bid_per_gpu, 4)})
    return _mutation("podFindAndDeployOnDemand" if "gpuTypeId" in pod else "deployCpuPod", pod)


def stop(pod_id: str) -> str:
    return _mutation("podStop", {"podId": pod_id})


def resume(pod_id: str, gpu_count: int) -> str:
    return _mutation("podResume", {"podId": pod_id, "gpuCount": gpu_count})


def terminate(pod_id: str) -> str:
    return _mutation("podTerminate", {"podId": pod_id}, selection="")
