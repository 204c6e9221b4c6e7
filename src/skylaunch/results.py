"""What the Python API returns. `details` is the matching part of `sky_result`, which has more."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal


@dataclass(frozen=True)
class Cluster:
    name: str
    owner: str | None
    status: Literal["INIT", "UP", "STOPPED", "ABSENT"]
    infra: str | None
    hourly_cost: float | None  # US dollars, for all nodes
    addresses: tuple[str, ...]  # in rank order
    endpoints: Mapping[str, str]
    details: Mapping[str, Any] = field(repr=False)

    @classmethod
    def of(cls, part: Mapping[str, Any]) -> Cluster:
        addresses = tuple(filter(None, (node["external_ip"] or node["internal_ip"] for node in part.get("nodes", ()))))
        where = (part.get("infra"), part.get("hourly_cost"), addresses, part.get("endpoints") or {})
        return cls(part["name"], part["owner"], part["status"], *where, part)


@dataclass(frozen=True)
class Job:
    id: int
    name: str | None
    status: str  # such as PENDING, RUNNING, SUCCEEDED, FAILED or CANCELLED
    exit_codes: tuple[int | None, ...]  # in rank order
    log_file: Path | None  # the copy on this machine, of a job that was followed
    details: Mapping[str, Any] = field(repr=False)

    @classmethod
    def of(cls, part: Mapping[str, Any]) -> Job:
        name, log = None if part["name"] == "-" else part["name"], part.get("log_file")
        return cls(
            part["id"], name, part["status"], tuple(part.get("exit_codes") or ()), Path(log) if log else None, part
        )


@dataclass(frozen=True)
class Result:
    cluster: Cluster | None
    job: Job | None
    details: Mapping[str, Any] = field(repr=False)

    @classmethod
    def of(cls, result: Mapping[str, Any]) -> Result:
        cluster, job = result.get("cluster"), result.get("job")
        return cls(Cluster.of(cluster) if cluster else None, Job.of(job) if job else None, result)
