"""Decides which managed jobs start: by priority, then by age, and no more at once than memory allows.

It also hands each pool and each service its latest order.
"""

from __future__ import annotations

import contextlib
import os
import threading
from collections.abc import Iterator
from dataclasses import dataclass

from . import submission
from .clusters import Clusters, Target
from .disk import Disk
from .job_driver import JobDriver
from .model import Job, Step, Worker
from .pool_driver import PoolDriver
from .serve_driver import ServiceDriver, Tools
from .store import Store

_MIB_FOR_A_LAUNCH = 150
_MIB_FOR_A_RUNNING_JOB = 20
_LAUNCHES_FOR_A_CPU = 4


@dataclass(frozen=True)
class Limits:
    launching: int
    running: int

    @classmethod
    def of_this_machine(cls) -> Limits:
        """A third of the memory is for launches, and half for following jobs."""
        memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") // 2**20
        launching = min(memory // 3 // _MIB_FOR_A_LAUNCH, len(os.sched_getaffinity(0)) * _LAUNCHES_FOR_A_CPU)
        return cls(max(1, launching), max(1, memory // 2 // _MIB_FOR_A_RUNNING_JOB))


def _turn(job: Job) -> tuple[bool, int, int]:
    """A job that has begun comes before any that has not."""
    return (job.status == "PENDING", -job.priority, job.id)


class Scheduler:
    def __init__(self, store: Store, clusters: Clusters, limits: Limits, first_pause: float = 10.0) -> None:
        self.store = store
        self.disk = Disk(store.folder)
        self.clusters = clusters
        self.limits = limits
        self.first_pause = first_pause  # between tries; it doubles
        self.serving_tools = Tools()
        self.lock = threading.RLock()
        self._slots = threading.Semaphore(limits.launching)
        self._queued: dict[int, Job] = {}
        self._active: dict[int, tuple[JobDriver, threading.Thread]] = {}
        self._pools: dict[str, PoolDriver] = {}
        self._services: dict[str, ServiceDriver] = {}
        self._newest = 0

    def tick(self) -> None:
        with self.lock:
            for job, _is_cancelled in self.store.jobs(only_live=True, after=self._newest):
                self._queued[job.id], self._newest = job, job.id
            for job_id, (driver, thread) in list(self._active.items()):
                has_left = not thread.is_alive()
                if (driver.is_saved or driver.save()) and has_left:
                    del self._active[job_id]
                    if driver.job.ended_at is None:  # its thread failed
                        self._queued[job_id] = self.store.job(job_id)[0]
            self._adjust_pools()
            self._adjust_services()
            self._start_jobs(self.store.cancelled_ids())

    @contextlib.contextmanager
    def launch_slot(self, stop: threading.Event) -> Iterator[bool]:
        """False if `stop` came first."""
        while not self._slots.acquire(timeout=0.2):
            if stop.is_set():
                yield False
                return
        try:
            yield True
        finally:
            self._slots.release()

    def borrow_worker(self, job: Job, step: Step, stop: threading.Event) -> Worker | None:
        """The worker that `tick` gives the step. None if `stop` came first."""
        while True:
            with self.lock:
                if worker := self._worker_of(job, step):
                    return worker
                step.worker = None
            if stop.wait(0.1):
                return None

    def report_lost(self, job: Job, step: Step) -> None:
        with self.lock:
            if worker := self._worker_of(job, step):
                self._pools[job.pool or ""].end(worker)

    def vacate_worker(self, job: Job, step: Step, target: Target) -> None:
        """Returns once the step's job can no longer be running there."""
        with self.lock:
            worker = self._worker_of(job, step)
        if worker is None:
            self.clusters.down(target)
        elif step.outcome in (None, "CANCELLED", "FAILED_CONTROLLER"):
            self.clusters.cancel(Target(worker.cluster, job.folder, target.position))

    def _worker_of(self, job: Job, step: Step) -> Worker | None:
        pool = self._pools.get(job.pool or "")
        return pool.worker(step.worker) if pool else None

    def _jobs(self) -> list[Job]:
        return sorted([*self._queued.values(), *(driver.job for driver, _thread in self._active.values())], key=_turn)

    def _adjust_pools(self) -> None:
        for order, state in self.store.pools():
            pool = self._pools.get(order.name) or self._pools.setdefault(order.name, PoolDriver(self, order, state))
            steps = [job.steps[0] for job in self._jobs() if job.pool == order.name]
            busy = {step.worker for step in steps if step.worker is not None}
            waiting = [step for step in steps if step.worker is None and step.phase == "launch"]
            pool.adjust(order, busy, len(waiting))
            for step, worker in zip(waiting, pool.free_workers(busy), strict=False):
                step.worker, step.cluster = worker.number, worker.cluster
            if order.is_ending and not pool.state.workers:
                submission.retire(self.store.submission(order.folder))
                self.store.drop_pool(order)
                del self._pools[order.name]

    def _adjust_services(self) -> None:
        for order in self.store.service_orders():
            if (driver := self._services.get(order.name)) is None:
                state = next(state for stored, state in self.store.services() if stored.name == order.name)
                self._services[order.name] = ServiceDriver(self, order, state, self.serving_tools)
            elif driver.is_over:
                self.store.drop_service(order.name)
                del self._services[order.name]
            else:
                driver.ordered = order

    def _start_jobs(self, cancelled: set[int]) -> None:
        for job_id in cancelled & self._active.keys():
            self._active[job_id][0].cancel()
        launching = sum(driver.launches_wanted for driver, _thread in self._active.values())
        for job in sorted(self._queued.values(), key=_turn):
            has_room = launching < self.limits.launching and len(self._active) < self.limits.running
            is_due = job.steps[0].worker is not None if job.pool else has_room
            if is_due or job.status != "PENDING" or job.id in cancelled:
                driver = JobDriver(self, self._queued.pop(job.id))
                if job.id in cancelled:
                    driver.cancel()
                launching += driver.launches_wanted
                self._active[job.id] = (driver, threading.Thread(target=driver.run, daemon=True))
                self._active[job.id][1].start()
