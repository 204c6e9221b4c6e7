"""Takes one managed job, with all its tasks, to its end. It has a thread of its own."""

from __future__ import annotations

import contextlib
import os
import threading
import time
from collections.abc import Iterator

from ..errors import SkyError
from ..node.backlog import Backlog
from ..parallel import each
from . import submission
from .interfaces import Scheduling
from .model import LIVE, Job
from .step_driver import StepDriver

_STATUS_ORDER = ("CANCELLING", "RECOVERING", "STARTING", "RUNNING")


class JobDriver:
    def __init__(self, scheduler: Scheduling, job: Job) -> None:
        self.scheduler = scheduler
        self.clusters = scheduler.clusters
        self.job = job
        self.lock = threading.RLock()
        self.steps = [StepDriver(self, step, position) for position, step in enumerate(job.steps)]
        self.is_cancelled = False
        self.is_saved = True
        self._backlog = Backlog(self._write_log)
        self._lost_before = job.lost_log_bytes
        self._is_ending = False

    def cancel(self) -> None:
        self.is_cancelled = True
        for driver in self.steps:
            driver.stop.set()

    @property
    def launches_wanted(self) -> int:
        """How many launch slots the job holds, or is about to ask for."""
        waiting = [driver for driver in self.steps if driver.step.phase != "done"]
        return sum(driver.wants_slot for driver in (waiting if self.job.parallel else waiting[:1]))

    def run(self) -> None:
        if self.job.parallel:
            each(self._run_in_group, self.steps)
        else:
            for driver in self.steps:
                driver.run()
                if driver.step.status != "SUCCEEDED":
                    self._stop_all()
        # First, so that an ended job never has its secrets, whenever the controller dies.
        submission.retire(self.scheduler.store.submission(self.job.folder))
        with self.change():
            self._is_ending = True
            if self._backlog.is_waiting:
                self.scheduler.disk.make_room()
                self.append(b"")
            verdicts = [step.status for step in self.job.steps if step.is_primary and step.status != "SUCCEEDED"]
            self.job.status = next(
                (each for each in verdicts if each != "CANCELLED"), "CANCELLED" if verdicts else "SUCCEEDED"
            )
            self.job.ended_at = time.time()

    @contextlib.contextmanager
    def change(self) -> Iterator[None]:
        with self.lock:
            yield
            if self.job.ended_at is None:
                statuses = {step.status for step in self.job.steps}
                self.job.status = next((each for each in _STATUS_ORDER if each in statuses), self.job.status)
            self.save()

    def save(self) -> bool:
        """Returns whether that worked. If not, the job goes on from memory, and the scheduler tries again."""
        with self.lock:
            try:
                self.scheduler.store.save(self.job)
                self.is_saved = True
            except (OSError, SkyError):
                if self.is_saved:
                    self.scheduler.disk.make_room()
                self.is_saved = False
            return self.is_saved

    def append(self, data: bytes) -> None:
        """Call within `change`, which makes the bytes count."""
        self._backlog.add(data)
        self.job.lost_log_bytes = self._lost_before + self._backlog.missing

    def _write_log(self, data: bytes) -> int:
        if not self._is_ending:
            self.scheduler.disk.require_room_for_logs()
        handle = os.open(self.scheduler.store.log_file(self.job.id), os.O_WRONLY | os.O_CREAT, 0o600)
        try:
            os.ftruncate(handle, self.job.log_size)
            written = os.pwrite(handle, data, self.job.log_size)
        finally:
            os.close(handle)
        self.job.log_size += written
        return written

    def group_names(self) -> dict[str, str]:
        """`TASK-INDEX.GROUP` for every node, as in SkyPilot, and `TASK` for each head."""
        names = {step.name: step.addresses[0] for step in self.job.steps if step.addresses}
        for step in self.job.steps:
            names |= {f"{step.name}-{index}.{self.job.name}": ip for index, ip in enumerate(step.addresses)}
        return names

    def _run_in_group(self, driver: StepDriver) -> None:
        driver.run()
        never_ran = driver.step.status not in ("SUCCEEDED", "CANCELLED") and not driver.step.run_seconds
        if never_ran:
            self._stop_all()
        elif not any(step.is_primary and step.status in LIVE for step in self.job.steps):
            for other in self.steps:
                timer = threading.Timer(other.step.termination_delay, other.stop.set)
                timer.daemon = True
                timer.start()

    def _stop_all(self) -> None:
        for driver in self.steps:
            driver.stop.set()
