"""What the operations take and return: `Request` → `Plan` → `Cluster` → `Nodes` → `Job`. None holds a secret."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from ..cluster.fleet import Status, status_of
from ..cluster.identity import ClusterId
from ..cluster.model import Machine
from ..node.git_checkout import Commit
from ..plan.blocks import Attempt
from ..plan.choice import Choice
from ..plan.offer import Place

# A task may fit 100,000. Failover ranks the rest only once these have failed.
KEPT_CHOICES = 100


@dataclass(frozen=True)
class Sources:
    """What was learnt of a task's files before anything was created."""

    commit: Commit | None = None  # of a git workdir, so that every node gets the same
    private_buckets: tuple[tuple[str, str, str], ...] = ()  # the task's key, the store and the URL of each


@dataclass(frozen=True)
class Deadline:
    expires_at: float | None


@dataclass(frozen=True)
class Cluster:
    """A cluster's machines, in rank order, and what the launch in hand wants of them. With none it does not exist."""

    id: ClusterId
    machines: tuple[Machine, ...] = ()
    is_certain: bool = True  # False where a provider did not answer, so that no machines does not mean absent
    choice: Choice | None = None  # None for a cluster that was only looked up, as for `exec`
    sources: Sources = Sources()
    is_restart: bool = False  # `start`: no task says what the nodes should hold
    created: bool = False
    added: tuple[str, ...] = ()  # the ids of machines that this launch gave to a cluster that existed
    started_at: float = 0  # when this launch created or started machines
    watchdog_deletes: bool = False
    new_deadline: Deadline | None = None  # what the watchdogs have yet to be told
    endpoints: Mapping[str, str] = field(default_factory=dict)
    changed: bool = False

    @property
    def status(self) -> Status:
        return status_of(self.machines)

    @property
    def place(self) -> Place:
        return self.machines[0].place


@dataclass(frozen=True)
class Plan:
    """Where a task will run: on the cluster that exists, or in the first of `choices` that works."""

    cluster: Cluster
    choices: tuple[Choice, ...]
    considered: tuple[Mapping[str, Any], ...] = ()  # the rows that are shown
    unranked_providers: tuple[str, ...] = ()  # those with choices beyond the kept ones
    attempts: tuple[Attempt, ...] = ()
    manages_clusters: bool = False  # a jobs controller: its identity may launch on its provider


@dataclass(frozen=True)
class Daemons:
    """What one node is to run, and which of the two need a start."""

    ray: Mapping[str, Any]
    skylet: Mapping[str, Any] | None  # only on the head
    start_ray: bool
    start_skylet: bool


@dataclass(frozen=True)
class Nodes:
    """The hosts of a running cluster, as far as they have been logged in to. Each mapping is by index."""

    cluster: Cluster
    facts: Mapping[int, Mapping[str, Any]] = field(default_factory=dict)  # see `agent.nodes.facts`
    daemons: Mapping[int, Daemons] = field(default_factory=dict)
    hold: str | None = None  # the name under which this launch holds the idle rule off
    changed: bool = False


@dataclass(frozen=True)
class Job:
    """`state` is as the skylet gives it, and empty where there was nothing to run."""

    state: Mapping[str, Any] = field(default_factory=dict)
    log_file: str | None = None
    was_followed: bool = False
    was_cut: bool = False  # not all of its output was shown
    ends_cluster: bool = False  # `sky_down` is now due
    changed: bool = False


@dataclass(frozen=True)
class Progress:
    """How far a launch got."""

    cluster: Cluster | None = None
    hold: str | None = None
    has_job: bool = False
    ends_cluster: bool = False

    def after(self, values: Iterable[object]) -> Progress:
        """`values` are those that operations have reported since."""
        now = self
        for value in values:
            if isinstance(value, Cluster):
                now = replace(now, cluster=value)
            elif isinstance(value, Nodes):
                now = replace(now, hold=value.hold or now.hold)
            elif isinstance(value, Job):
                taken_over = {"hold": None, "has_job": True} if value.changed else {}
                now = replace(now, ends_cluster=value.ends_cluster, **taken_over)  # type: ignore[arg-type]
        return now


@dataclass(frozen=True)
class Part:
    """Anything else that belongs in `sky_result`, at a path such as `cluster.ssh`."""

    path: str
    value: Any
