"""The queue: takes jobs, starts them in order as soon as Ray has room, and cancels them.

The one exception to the order: a job that needs no GPU passes those that wait for GPUs.
"""

from __future__ import annotations

import logging
import threading
import time
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Any

from ..errors import InputError, SkyError
from ..node import holds, ray_keeper, reserve
from . import demand, store
from .archive import archive
from .bell import Bell
from .client import NoSuchJobError
from .context import Context
from .job_run import JobRun, cancelled
from .job_spec import JobSpec
from .overtaking import Overtaking
from .ray_link import AwayError
from .store import Job

log = logging.getLogger(__name__)

# A pending job keeps the idle rule from firing, so it waits without a limit only for jobs that run.
ABSENCE_SECONDS = 45.0  # for the head's Ray
STALL_SECONDS = 300.0  # for machines that may be booting, and for room that no job of ours has taken
_ANSWER_SECONDS = 15.0
_QUEUEING_SECONDS = 60.0  # between AddJob and QueueJob, a job counts as pending for this long
NEVER_QUEUED_SECONDS = 600.0
_CANCEL_WAIT_SECONDS = 120.0
_FIRST_RETRY, _LAST_RETRY = 0.02, 30.0


class Scheduler:
    def __init__(self, context: Context) -> None:
        self._context, self._store = context, context.store
        self.lock = threading.RLock()  # for every change of a job that has no JobRun, and for the start of the ending
        self.last_busy = time.monotonic()
        self._bell = Bell()
        self._runs: dict[int, JobRun] = {}
        self._workers = 0  # threads that still run or archive a job
        self._blocked: tuple[int, str] | None = None  # the first in the queue, and what it waits for
        self._missing_since: float | None = None
        self._answered_at = 0.0
        self._stalled: tuple[int, float] | None = None  # the first in the queue, and since when no job is in its way
        self._started = time.monotonic()
        self._inherited: set[int] = set()  # the jobs that an earlier skylet took
        self._untidy = True  # Ray may hold a reservation for a job that does not run
        self._overtaking = Overtaking(context.layout, context.store)
        context.link.on_connect = self._bell.ring

    def resume(self) -> None:
        """Take up what an earlier skylet left."""
        jobs = [job for job in self._store.jobs() if not job.ended or job.archive_due]
        self._store.forget_specs_except(jobs)
        self._inherited = {job.id for job in jobs}
        with self.lock:
            for job in jobs:
                if job.ended:
                    self._work(job, None)
                elif job.status in (store.SETTING_UP, store.RUNNING):
                    self._begin(job, resumed=True)

    def find(self, job_id: int | None) -> Job:
        job = self._store.latest() if job_id is None else self._store.get(job_id)
        if job is None:
            raise NoSuchJobError("The cluster has no jobs." if job_id is None else f"The cluster has no job {job_id}.")
        return job

    def run_of(self, job_id: int) -> JobRun | None:
        with self.lock:
            return self._runs.get(job_id)

    def waiting_for(self, job: Job) -> str | None:
        blocked = self._blocked
        if job.status != store.PENDING or blocked is None or blocked[0] > job.id:
            return None
        return blocked[1] if blocked[0] == job.id else "the jobs before it to start"

    def is_busy(self) -> bool:
        with self.lock:
            if self._workers or self._store.oldest(store.PENDING):
                return True
            return any(time.time() - job.submitted_at < _QUEUEING_SECONDS for job in self._store.jobs((store.INIT,)))

    def is_live(self, key: str) -> bool:
        with self.lock:
            return any(run.job.key == key for run in self._runs.values())

    def _admit(self) -> None:
        if holds.is_ending(self._context.layout):
            raise holds.EndingError
        reserve.make_room(self._context.layout)
        self.last_busy = time.monotonic()

    def submit(self, spec: JobSpec) -> Job:
        with self.lock:
            if known := self._store.requested(spec.request_id):
                return known
            self._admit()
            demand.request_for(spec, self._context.hosts)
            job = Job(
                status=store.PENDING,
                name=spec.name,
                username=spec.username,
                run_timestamp=datetime.now(UTC).strftime("sky-%Y-%m-%d-%H-%M-%S-%f"),
                resources=demand.describe(spec, self._context.hosts),
                task_id=spec.task_id,
                command=spec.command,
            )
            try:
                self._store.save_spec(job, spec)
                self._store.add(job, spec.request_id)
            except OSError as error:
                self._store.forget_spec(job)
                raise SkyError(f"The head can't store the job: {error}. Log in to free space, or run down.") from error
        self._bell.ring()
        return job

    def add(self, job: Job) -> Job:
        """A job that has an id, and nothing to run until `queue`."""
        with self.lock:
            self._admit()
            return self._store.add(job)

    def queue(self, job: Job, spec: JobSpec, **details: Any) -> None:
        """The caller holds the lock, and has seen under it that the job is new."""
        self._admit()
        self._store.save_spec(job, spec)
        self._store.update(job.id, status=store.PENDING, **details)
        self._bell.ring()

    def cancel(self, job_ids: Iterable[int], reason: str = "cancelled") -> list[int]:
        """Returns, once their processes have gone, those that did not end by themselves first."""
        with self.lock:
            jobs = [job for job in map(self._store.get, sorted(set(job_ids))) if job and not job.ended]
            for job in jobs:
                if job.id in self._runs:
                    self._runs[job.id].cancel(reason)
                else:
                    self._end_unstarted(job, cancelled(reason))
        deadline = time.monotonic() + _CANCEL_WAIT_SECONDS
        for job in jobs:
            self.await_end(job.id, deadline - time.monotonic())
        return [job.id for job in jobs if self.find(job.id).reason == reason or not self.find(job.id).ended]

    def await_end(self, job_id: int | None, seconds: float) -> Job:
        deadline = time.monotonic() + seconds
        while True:
            rings, job = self._context.news.rings, self.find(job_id)
            if job.ended or time.monotonic() >= deadline:
                return job
            self._context.news.wait(rings, deadline - time.monotonic())

    def expire_unqueued(self) -> None:
        with self.lock:
            while (job := self._store.oldest(store.INIT)) and time.time() - job.submitted_at > NEVER_QUEUED_SECONDS:
                self._fail(job, "skylet", "It was added but never queued.")

    def _fail(self, job: Job, reason: str, message: str) -> None:
        self._end_unstarted(job, {"status": store.FAILED_DRIVER, "reason": reason, "message": message})

    def _end_unstarted(self, job: Job, ending: dict[str, Any]) -> None:
        with self.lock:
            if not self.find(job.id).ended:
                self._store.update(job.id, **ending, ended_at=time.time())
            self._store.forget_spec(job)
            self.last_busy = time.monotonic()
        self._context.news.ring()
        self._bell.ring()

    def keep_starting(self) -> None:
        retry = _FIRST_RETRY
        while True:
            rings = self._bell.rings
            try:
                self._context.vitals.expect("the queue")
                pause = self._start_next()
            except Exception:
                log.exception("Could not start the next job")
                self._untidy, pause = True, 1.0
            if pause:
                # Events start jobs. The retries are for Ray, which learns of freed resources a moment later.
                retry = _FIRST_RETRY if self._bell.wait(rings, min(retry, pause)) else min(retry * 2, _LAST_RETRY)

    def _start_next(self) -> float:
        """Returns the longest that the next look may wait."""
        with self.lock:
            job = self._store.oldest(store.PENDING)
            running = [run.job for run in self._runs.values() if not run.job.ended]
        if job is None:
            self._blocked = self._missing_since = None
            return _LAST_RETRY
        if running:
            self._stalled = None
        try:
            return self._try_to_start(job, running)
        except Exception as error:
            if not running and self._is_stalled(job):
                self._fail(job, "skylet", f"The skylet could not start it: {error}")
            raise

    def _is_stalled(self, job: Job) -> bool:
        if self._stalled is None or self._stalled[0] != job.id:
            self._stalled = (job.id, time.monotonic())
        return time.monotonic() - self._stalled[1] > STALL_SECONDS

    def _try_to_start(self, job: Job, running: list[Job]) -> float:
        asked_at = time.monotonic()
        if preparing := [other.id for other in running if other.status == store.SETTING_UP]:
            return self._block(job, f"the setup of job {preparing[0]}")
        spec = self._store.spec(job)
        try:
            if spec is None:
                raise InputError("Its script was lost from the head's disk. Submit it again.")
            request = demand.request_for(spec, self._context.hosts, on_head=bool(job.script_path))
            answer = self._place(job, request, running)
        except InputError as error:
            self._fail(job, "unschedulable", str(error))
            return 0
        except AwayError as error:
            self._untidy = True
            return self._block_on_absent(job, f"Ray ({error})", asked_at)
        if "missing" in answer:
            nodes = ", ".join(f"node {index} ({self._context.host(index).ip})" for index in answer["missing"])
            return self._block_on_absent(job, f"{nodes} to join the cluster", asked_at, are_workers=True)
        self._missing_since = None
        if "impossible" in answer:
            self._fail(job, "unschedulable", f"It needs {job.resources}, which the cluster does not have.")
            return 0
        if "busy" in answer and not running and self._is_stalled(job):
            self._fail(job, "unschedulable", f"It needs {job.resources}, which something else holds in Ray.")
            return 0
        if "busy" in answer:
            self._untidy = self._untidy or not running
        elif self._take(job, spec, answer, running):
            return 0
        pause = self._block(job, f"running jobs to free {job.resources}")
        waits_for_gpus = request["count"] and any(other.gpu_share for other in running)
        return 0 if waits_for_gpus and self._start_one_without_gpus(running) else pause

    def _start_one_without_gpus(self, running: list[Job]) -> bool:
        """Whatever keeps it from starting is dealt with when its turn comes."""
        job = self._overtaking.candidate(reversed(self._store.jobs((store.PENDING,))))
        if job is None or (spec := self._store.spec(job)) is None:
            return False
        try:
            answer = self._place(job, demand.request_for(spec, self._context.hosts), running)
        except (InputError, AwayError):
            self._untidy = True
            return False
        return "hosts" in answer and self._take(job, spec, answer, running)

    def _place(self, job: Job, request: dict[str, Any], running: list[Job]) -> dict[str, Any]:
        link = self._context.link
        link.ask("greet", timeout=_ANSWER_SECONDS)  # placing may rightly take minutes, and would hide a Ray that hangs
        if self._untidy:
            self._untidy = False
            for key in set(link.ask("reservations")) - {other.key for other in running}:
                link.ask("release", name=key)
        in_use = sorted({index for other in running for index in other.nodes})
        # Jobs that have passed it may hold every share of the CPUs, and must not keep it from its GPUs.
        was_passed = bool(request["count"]) and any(other.id > job.id for other in running)
        request = {**request, "in_use": in_use, "without_cpu": was_passed}
        return link.ask("place", timeout=120.0, name=job.key, request=request)

    def _take(self, job: Job, spec: JobSpec, answer: dict[str, Any], running: list[Job]) -> bool:
        share = min(spec.accelerator_count, 1)
        clash = demand.gpus_clash(answer["hosts"], answer["gpus"], share, running)
        with self.lock:
            if not clash and self.find(job.id).status == store.PENDING:
                log_file = self._store.log_dir(job) / "run.log"
                started = self._store.update(
                    job.id,
                    status=store.SETTING_UP if spec.setup else store.RUNNING,
                    started_at=time.time(),
                    nodes=answer["hosts"],
                    gpus=answer["gpus"],
                    gpu_share=share,
                    archive_due=bool(spec.archive_command),
                    log_start=log_file.stat().st_size if job.script_path and log_file.exists() else 0,
                )
                if self._blocked and self._blocked[0] >= job.id:
                    self._blocked = None
                if self._begin(started):
                    return True
        self._context.link.ask("release", name=job.key)
        return False

    def _block(self, job: Job, what: str) -> float:
        self._blocked = (job.id, what)
        return _LAST_RETRY

    def _block_on_absent(self, job: Job, what: str, asked_at: float, are_workers: bool = False) -> float:
        layout = self._context.layout
        if holds.is_held(layout):
            self._missing_since = time.monotonic()
        self._missing_since = self._missing_since or asked_at
        if are_workers:  # so Ray has answered
            self._answered_at = time.monotonic()
        ray_is_due = max(self._missing_since, self._answered_at) + ABSENCE_SECONDS
        limits = [min(ray_is_due, self._missing_since + STALL_SECONDS)]
        if job.id in self._inherited or (not self._context.link.has_connected and ray_keeper.keeper_lives(layout)):
            limits.append(self._started + STALL_SECONDS)  # the machines may be booting
        if time.monotonic() > max(limits):
            self._fail(job, "node_lost", f"Gave up waiting for {what}. Run launch to repair the cluster.")
        self._block(job, what)
        return 0.25

    def _begin(self, job: Job, resumed: bool = False) -> bool:
        try:
            reserve.make_room(self._context.layout)
            run = JobRun(self._context, job, self._bell.ring, resumed)
            self._work(job, run)
        except (OSError, RuntimeError) as error:  # no room for its log, or for one more thread
            self._fail(job, "skylet", f"The skylet could not start it: {error}")
            return False
        self._runs[job.id] = run
        self._context.news.ring()
        return True

    def _work(self, job: Job, run: JobRun | None) -> None:
        """The caller holds the lock."""

        def work() -> None:
            self._context.vitals.expect(job.key)
            try:
                if run:
                    run.live()
                    if not run.released:
                        self._untidy = True
                        self._bell.ring()
                if job.archive_due:
                    archive(self._context, self.find(job.id), self._store.spec(job))
            finally:
                with self.lock:
                    self._runs.pop(job.id, None)
                    self._context.vitals.forget(job.key)
                    self._workers -= 1
                    self.last_busy = time.monotonic()

        threading.Thread(target=work, daemon=True).start()
        self._workers += 1
