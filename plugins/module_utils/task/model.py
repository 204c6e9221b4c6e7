"""What a task file means, as typed values."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from .service_model import Scaling, Service

WaitFor = Literal["jobs_and_ssh", "jobs", "none"]
BucketMode = Literal["MOUNT", "COPY", "MOUNT_CACHED"]


@dataclass(frozen=True)
class Amount:
    """`8` (exactly), `8+` (at least) or, for memory, `4x` (at least that much for each CPU)."""

    value: float
    at_least: bool = False
    per_cpu: bool = False

    def __str__(self) -> str:
        return f"{self.value:.15g}" + ("x" if self.per_cpu else "+" if self.at_least else "")


@dataclass(frozen=True)
class Accelerator:
    name: str
    count: float = 1

    @property
    def is_tpu(self) -> bool:
        return self.name.lower().startswith("tpu-")

    def __str__(self) -> str:
        return f"{self.name}:{self.count:.15g}"


@dataclass(frozen=True)
class Autostop:
    """An idle rule. Negative minutes turn it off."""

    idle_minutes: int
    down: bool = False
    wait_for: WaitFor = "jobs_and_ssh"


@dataclass(frozen=True)
class Recovery:
    strategy: str = "EAGER_NEXT_REGION"
    max_restarts_on_errors: int = 0
    recover_on_exit_codes: tuple[int, ...] = ()


@dataclass(frozen=True)
class Resources:
    """One alternative for a task's machines. None leaves the choice to the planner."""

    provider: str | None = None
    region: str | None = None  # also a Kubernetes context or an inventory group
    zone: str | None = None
    instance_type: str | None = None
    accelerator: Accelerator | None = None
    cpus: Amount | None = None
    memory: Amount | None = None  # GiB
    use_spot: bool = False
    max_hourly_cost: float | None = None  # for each node
    disk_size: int = 256  # GiB
    disk_tier: str | None = None
    network_tier: str | None = None
    ports: tuple[str, ...] = ()  # "8000" or "8080-8081"
    images: Mapping[str | None, str] = field(default_factory=dict)  # by region; None stands for any
    docker_image: str | None = None
    accelerator_args: Mapping[str, Any] = field(default_factory=dict)
    labels: Mapping[str, str] = field(default_factory=dict)
    autostop: Autostop | None = None
    recovery: Recovery = Recovery()
    priority: int | None = None

    def image_in(self, region: str | None) -> str | None:
        return self.images.get(region) or self.images.get(None)

    def own_image_in(self, region: str | None) -> str | None:
        """Without SkyPilot's tags, which mean nothing to a provider."""
        image = self.image_in(region)
        return image if image and not image.startswith("skypilot:") else None


@dataclass(frozen=True)
class GitWorkdir:
    url: str
    ref: str | None = None


@dataclass(frozen=True)
class FileMount:
    """A local path or an http(s) URL, copied to `destination`."""

    destination: str
    source: str


@dataclass(frozen=True)
class BucketMount:
    """`source` is a bucket's URL, or local paths that fill the bucket `name`, or empty."""

    destination: str
    mode: BucketMode = "MOUNT"
    source: tuple[str, ...] = ()
    name: str | None = None
    store: str | None = None
    persistent: bool = True
    read_only: bool = False


@dataclass(frozen=True)
class Volume:
    """A named volume, or a disk described in place. `options` holds the provider's own keys."""

    path: str
    name: str | None = None
    options: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Task:
    name: str | None = None
    num_nodes: int = 1
    setup: str | None = None
    run: str | None = None
    workdir: str | GitWorkdir | None = None
    envs: Mapping[str, str | None] = field(default_factory=dict)  # None must be supplied at launch
    secrets: Mapping[str, str | None] = field(default_factory=dict, repr=False)
    resources: tuple[Resources, ...] = (Resources(),)
    ordered: bool = False
    file_mounts: tuple[FileMount, ...] = ()
    buckets: tuple[BucketMount, ...] = ()
    volumes: tuple[Volume, ...] = ()
    config: Mapping[str, Any] = field(default_factory=dict)
    inputs: Mapping[str, float] = field(default_factory=dict)  # URL to gigabytes
    outputs: Mapping[str, float] = field(default_factory=dict)
    estimated_seconds: float | None = None
    pool_workers: int | None = None
    # Not in `repr`, from which a pool's digest is made: to scale otherwise replaces no machine.
    pool: Scaling | None = field(default=None, repr=False)
    service: Service | None = field(default=None, repr=False)
    # Where it was written, for messages. Two tasks that mean the same are equal wherever they stand.
    origin: str = field(default="the task", compare=False)
    lines: Mapping[str, int] = field(default_factory=dict, compare=False, repr=False)

    def locate(self, key: str) -> str:
        """The start of a message about a dotted key: `train.yaml, line 7: resources.accelerators`."""
        line = self.lines.get(key)
        return f"{self.origin}, line {line}: {key}" if line else f"{self.origin}: {key}"


@dataclass(frozen=True)
class Unsupported:
    """A key that SkyPilot knows and we do not act on. A hint earns a warning; any other stops a launch."""

    path: str
    is_hint: bool
    message: str


@dataclass(frozen=True)
class TaskFile:
    tasks: tuple[Task, ...]
    name: str | None = None
    parallel: bool = False
    primary_tasks: tuple[str, ...] = ()
    termination_delay: Mapping[str, float] = field(default_factory=dict)  # seconds by task name, or "default"
    unsupported: tuple[Unsupported, ...] = ()
