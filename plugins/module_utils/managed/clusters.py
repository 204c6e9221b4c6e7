"""What the scheduler needs of clusters. `playbook_steps` does it with the code of `launch` and `down`."""

from __future__ import annotations

import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

from ..engine import last_lines
from ..waiting import Say


@dataclass(frozen=True)
class Target:
    """A cluster, and the task of a submission that describes it."""

    cluster: str
    folder: str
    position: int = 0


@dataclass(frozen=True)
class ReplicaWish:
    """What a service asks of the launch of one replica."""

    port: int
    use_spot: bool = False
    price_cap: float | None = None
    needs_price: bool = False
    taken: list[str] = field(default_factory=list)  # the places of its spot replicas, and of recent preemptions
    ahead: int = 0  # spot launches that began before this one, and have no place yet
    balancer_place: str = ""
    balancer_addresses: list[str | None] = field(default_factory=list)  # the private one, and the public one


@dataclass(frozen=True)
class Preference:
    """Places, each as `provider/region` or longer."""

    first: str | None = None
    last: str | None = None
    only: str | None = None
    replica: ReplicaWish | None = None

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Preference:
        return cls(**{**data, "replica": data["replica"] and ReplicaWish(**data["replica"])})


@dataclass(frozen=True)
class Launched:
    outcome: Literal["up", "no_resource", "over_cap", "refused", "broken", "interrupted"]
    message: str = ""
    place: str | None = None
    hourly_cost: float | None = None
    addresses: list[str] = field(default_factory=list)
    # The rest is for a replica.
    host: str | None = None
    port: int | None = None  # None on the controller's own machine, where each needs another
    created_at: float | None = None
    accelerator: list[Any] = field(default_factory=list)  # the name and the count


@dataclass(frozen=True)
class Ended:
    """`status` is the cluster's job's own, or one of these.

    LOST: a machine has gone. BROKEN: the run broke off on healthy machines. INTERRUPTED: the watcher was told to leave.
    """

    status: str
    reason: str = ""
    exit_codes: list[int] = field(default_factory=list)
    lines: str = ""  # the last of its output
    limit: Literal["lifetime", "budget", "idle"] | None = None  # that a LOST cluster had reached

    @property
    def message(self) -> str:
        return last_lines.added(self.reason, self.lines)


class Clusters(Protocol):
    def launch(self, target: Target, preference: Preference, say: Say, stop: threading.Event) -> Launched:
        """Bring the cluster up, with its files and without its job."""

    def lend(self, target: Target, say: Say, stop: threading.Event) -> Launched:
        """Send a job's files to a pool's worker."""

    def publish_names(self, target: Target, addresses: Mapping[str, str]) -> None:
        """Make the names resolve on every node."""

    def submit(
        self, target: Target, request_id: str, task_id: str, envs: Mapping[str, str], parts: Sequence[str]
    ) -> int | None:
        """Queue those of `setup` and `run` that are in `parts`. The same request id gives the same job."""

    def watch(
        self, target: Target, job: int, offset: int, on_log: Callable[[int, bytes], None], stop: threading.Event
    ) -> Ended: ...

    def cancel(self, target: Target) -> None:
        """End whatever runs there."""

    def await_loss(self, target: Target, stop: threading.Event) -> None:
        """Keep an idle cluster alive. Returns when it is lost, or on `stop`."""

    def renew_lease(self, target: Target, seconds: float) -> None:
        """Have the cluster delete itself after that long, even mid-job, unless this is called again."""

    def down(self, target: Target) -> None: ...
