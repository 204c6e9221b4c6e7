"""What the jobs controller knows of a job and of a pool. Stored as JSON, so fields may be added but not renamed."""

from __future__ import annotations

import time
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from ..engine import last_lines

LIVE = ("PENDING", "STARTING", "RUNNING", "RECOVERING", "CANCELLING")
# What a restarted controller does next. Each phase is safe to repeat.
Phase = Literal["launch", "watch", "clean", "done"]
# Left out while unset, as the daemon of an earlier release may still be reading.
_LATER_FIELDS = ("mishaps", "short_lives", "not_before", "lost_log_bytes", "scaling", "target")


def as_json(record: Any) -> dict[str, Any]:
    return asdict(record, dict_factory=lambda pairs: {k: v for k, v in pairs if v or k not in _LATER_FIELDS})


@dataclass
class Step:
    """One task of a job."""

    name: str
    task_id: str  # the same through all recoveries
    cluster: str
    strategy: str = "EAGER_NEXT_REGION"
    max_restarts: int = 0
    recover_on_exit_codes: list[int] = field(default_factory=list)
    planned_place: str | None = None  # the optimizer's choice
    is_primary: bool = True
    termination_delay: float = 0
    status: str = "PENDING"
    phase: Phase = "launch"
    outcome: str | None = None  # the status once its cluster is gone; None to run it again
    message: str | None = None
    attempt: int = 0
    recoveries: int = 0
    restarts: int = 0
    place: str | None = None
    preempted_in: str | None = None
    worker: int | None = None  # in a pool
    addresses: list[str] = field(default_factory=list)
    cluster_job: int | None = None
    log_offset: int = 0
    exit_codes: list[int] = field(default_factory=list)
    waiting_since: float | None = None  # for machines
    running_since: float | None = None
    run_seconds: float = 0
    hourly_cost: float | None = None
    billing_since: float | None = None
    cost: float = 0
    mishaps: int = 0  # runs in a row that broke off on healthy machines
    short_lives: int = 0  # runs in a row that were soon preempted
    not_before: float = 0  # the next launch

    def seconds_so_far(self) -> float:
        return self.run_seconds + (time.time() - self.running_since if self.running_since else 0)

    def cost_so_far(self) -> float:
        hours = (time.time() - self.billing_since) / 3600 if self.billing_since else 0
        return self.cost + hours * (self.hourly_cost or 0)


@dataclass
class Job:
    name: str
    owner: str
    steps: list[Step]
    folder: str  # under `submissions/`
    id: int = 0
    priority: int = 0
    parallel: bool = False
    pool: str | None = None
    envs: dict[str, str] = field(default_factory=dict)  # its rank among jobs that were submitted together
    retry_seconds: float = 24 * 3600
    submitted_at: float = 0
    ended_at: float | None = None
    status: str = "PENDING"
    log_size: int = 0  # bytes beyond this were written by a controller that died before it could say so
    lost_log_bytes: int = 0

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Job:
        return cls(**{**data, "steps": [Step(**step) for step in data["steps"]]})

    def to_json(self) -> dict[str, Any]:
        return as_json(self)

    def describe(self, is_cancelled: bool = False) -> dict[str, Any]:
        """An entry of `sky_result.jobs`."""
        begun = [step for step in self.steps if step.place] or self.steps[:1]
        failed = next((step for step in self.steps if step.status == self.status and step.message), begun[-1])
        lost = self.lost_log_bytes
        gap = f"{lost} bytes of its log could not be written on the jobs controller." if lost else None
        message = failed.message and (last_lines.not_shown(failed.message) if gap else failed.message)
        return {
            "id": self.id,
            "name": self.name,
            "status": "CANCELLING" if is_cancelled and self.status in LIVE else self.status,
            "recoveries": sum(step.recoveries for step in self.steps),
            "owner": self.owner,
            "priority": self.priority,
            "pool": self.pool,
            "infra": begun[-1].place,
            "task_id": begun[-1].task_id,
            "submitted_at": self.submitted_at,
            "ended_at": self.ended_at,
            "run_seconds": round(sum(step.seconds_so_far() for step in self.steps), 1),
            "cost_so_far": round(sum(step.cost_so_far() for step in self.steps), 4),
            "exit_codes": failed.exit_codes,
            "message": "\n".join(filter(None, [message, gap])) or None,
            "tasks": [
                {key: getattr(step, key) for key in ("name", "status", "task_id", "cluster", "recoveries", "restarts")}
                | {"infra": step.place}
                for step in self.steps
            ],
        }


@dataclass
class Worker:
    number: int
    cluster: str
    folder: str  # the submission that it was set up from
    state: Literal["starting", "ready", "ending"] = "starting"
    place: str | None = None
    hourly_cost: float | None = None


@dataclass
class PoolState:
    """The daemon's half of a pool. What the user wants of it is a `PoolOrder`."""

    workers: list[Worker] = field(default_factory=list)
    next_number: int = 1
    applied: list[Any] = field(default_factory=list)  # the mark of the order last acted on
    failure: str | None = None  # why workers can't be made
    failed_folder: str | None = None  # the submission of which that is final
    target: dict[str, Any] | None = None  # the size of a pool that follows its queue, as a `scaling.Target`

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> PoolState:
        return cls(**{**data, "workers": [Worker(**worker) for worker in data.get("workers", ())]})


@dataclass(frozen=True)
class PoolOrder:
    name: str
    size: int
    folder: str
    digest: str  # of all but the size, so that resizing replaces no worker
    providers: list[str] = field(default_factory=list)  # where its workers may be
    is_ending: bool = False
    scaling: dict[str, Any] | None = None  # of a pool that follows its queue; `size` is then its least

    @property
    def mark(self) -> list[Any]:
        return [self.folder, self.size, *filter(None, [self.scaling])]
