"""What the drivers of jobs, steps and pools need of those who own them."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any, Protocol

from .clusters import Clusters, Target
from .disk import Disk
from .model import Job, Step, Worker
from .store import Store


class Scheduling(Protocol):
    store: Store
    disk: Disk
    clusters: Clusters
    first_pause: float
    lock: threading.RLock

    def launch_slot(self, stop: threading.Event) -> AbstractContextManager[bool]: ...
    def borrow_worker(self, job: Job, step: Step, stop: threading.Event) -> Worker | None: ...
    def report_lost(self, job: Job, step: Step) -> None: ...
    def vacate_worker(self, job: Job, step: Step, target: Target) -> None: ...


class StepOwner(Protocol):
    scheduler: Scheduling
    clusters: Clusters
    job: Job
    is_cancelled: bool
    is_saved: bool

    @property
    def steps(self) -> Sequence[Any]: ...
    def change(self) -> AbstractContextManager[None]: ...
    def save(self) -> bool: ...
    def append(self, data: bytes) -> None: ...
    def group_names(self) -> dict[str, str]: ...
