"""The keywords of the Python API: the `sky_*` variables without their prefix, and how a call behaves."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypedDict

Path = str | os.PathLike[str]
Task = Path | Mapping[str, Any] | Sequence[Mapping[str, Any]]  # a file, YAML text, or the same as data


class Common(TypedDict, total=False):
    """Every function takes these."""

    owner: str
    infra: str
    providers: Sequence[str]
    config: Mapping[str, Any]
    ssh_key: Path
    ledger: str
    result_file: Path
    catalog_dir: Path
    catalog_mirror: str
    controller: str
    log_limit: int
    inventory: Path | Sequence[Path]
    dryrun: bool  # change nothing
    quiet: bool  # keep a job's output off standard output


class Lifetime(Common, total=False):
    idle_minutes: int | str
    down: bool
    max_hours: float | str
    max_total_cost: float
    wait_for: Literal["jobs_and_ssh", "jobs", "none"]


class Options(Lifetime, total=False):
    """For what runs a task."""

    run: str
    job_name: str
    gpus: str | Mapping[str, float] | Sequence[str]
    cpus: float | str
    memory: float | str
    num_nodes: int
    use_spot: bool
    instance_type: str
    image_id: str
    disk_size: int | str
    disk_tier: str
    network_tier: Literal["standard", "best"]
    ports: Sequence[int | str]
    envs: Mapping[str, object] | Sequence[str]
    secrets: Mapping[str, str | None] | Sequence[str]
    env_file: Path
    workdir: Path
    git_url: str
    git_ref: str
    roles: Sequence[Path]
    setup: Literal["auto", "always", "never"]
    detach: bool
    task_id: str
    log_bucket: str
    max_hourly_cost: float
    minimize: Literal["cost", "time"]
    retry_for: float | str
    watchdog_minutes: int
    idle_gpu_minutes: float | str
    priority: int
    num_jobs: int
    forward_credentials: bool
    apt_mirrors: Sequence[str]
    apt_timeout: int
    package_index: str
    proxy: str
    wheel_dir: Path
    python_mirror: str
    conda_installer: str
    check_gpus: bool
    nvidia_mirror: str
    ray_options: Sequence[str]
    skylet_port: int
