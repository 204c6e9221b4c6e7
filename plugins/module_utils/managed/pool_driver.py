"""Keeps a pool's workers set up and warm. A worker that has a job is never taken away."""

from __future__ import annotations

import logging
import threading
import time
from collections.abc import Collection
from dataclasses import asdict

from ..serving import scaling
from ..task.service_model import Scaling
from ..waiting import backoff
from . import submission
from .clusters import Preference, Target
from .interfaces import Scheduling
from .keeping import Keeper, cluster_name
from .model import PoolOrder, PoolState, Worker

log = logging.getLogger(__name__)
_MOST_BROKEN_WORKERS = 5  # in a row, beyond those that the pool starts at once


class PoolDriver(Keeper[Worker]):
    """Called with the scheduler's lock held, except in the workers' own threads."""

    def __init__(self, scheduler: Scheduling, order: PoolOrder, state: PoolState) -> None:
        super().__init__(scheduler, scheduler.lock, state, state.workers)
        self.order = order
        self.state = state
        self._not_before = 0.0
        self._broken = 0
        self._pauses = backoff(scheduler.first_pause, 600)
        self.take_over()

    def worker(self, number: int | None) -> Worker | None:
        return next((each for each in self.members if each.number == number and each.state != "ending"), None)

    def free_workers(self, busy: Collection[int]) -> list[Worker]:
        ready = [each for each in self.members if each.state == "ready" and each.number not in busy]
        return [each for each in ready if each.folder == self.order.folder]

    def adjust(self, order: PoolOrder, busy: Collection[int], queued: int) -> None:
        """`queued` jobs wait for a worker."""
        if order.folder != self.order.folder:
            self._not_before, self._broken, self.state.failure = 0, 0, None
            self.save()
            self._retire_unless_used(self.order.folder, order)
        self.order = order
        self._follow_queue(len(busy), queued)
        alive = [each for each in self.members if each.state != "ending"]
        # Those most worth keeping come first.
        alive.sort(key=lambda each: (each.number not in busy, each.folder != order.folder, each.state != "ready"))
        for rank, worker in enumerate(alive):
            if worker.number not in busy and (rank >= self._size or worker.folder != order.folder):
                self.end(worker)
        missing = self._size - sum(each.state != "ending" for each in self.members)
        is_due = missing > 0 and order.folder != self.state.failed_folder and time.monotonic() >= self._not_before
        if is_due and not self.scheduler.disk.is_full():
            for _count in range(missing):
                number = self.state.next_number
                self.add(Worker(number, cluster_name(order.name, number, order.folder), order.folder))
        if self.state.applied != order.mark or not self.is_saved:
            self.state.applied = order.mark
            self.save()

    @property
    def _size(self) -> int:
        return 0 if self.order.is_ending else self.state.target["count"] if self.state.target else self.order.size

    def _follow_queue(self, busy: int, queued: int) -> None:
        target = None
        if self.order.scaling:
            rule = Scaling(**self.order.scaling)
            before = scaling.Target(**self.state.target) if self.state.target else scaling.Target(rule.minimum)
            wanted = scaling.wanted_for_queue(rule, queued, busy, before.count)
            target = asdict(scaling.settle(rule, before, wanted, time.time()))
        if target != self.state.target:
            self.state.target = target
            self.save()

    def store(self) -> None:
        self.scheduler.store.save_pool(self.order.name, self.state)

    def forget(self, member: Worker) -> None:
        self.save()  # first, as a worker that is listed can't be deleted without its submission
        self._retire_unless_used(member.folder, self.order)

    def _retire_unless_used(self, folder: str, order: PoolOrder) -> None:
        is_wanted = folder == order.folder and not order.is_ending
        if not is_wanted and not any(each.folder == folder for each in self.members):
            submission.retire(self.scheduler.store.submission(folder))

    def live(self, member: Worker, target: Target, stop: threading.Event) -> None:
        if member.state == "starting":
            self._set_up(member, target, stop)
        if member.state == "ready":
            self.insist(lambda: self.scheduler.clusters.await_loss(target, stop), target, stop)

    def _set_up(self, worker: Worker, target: Target, stop: threading.Event) -> None:
        launched = self.launch(target, Preference(), log.info, stop)
        if launched.outcome == "broken":
            self.note_breakage(launched.message, worker)
        elif launched.outcome not in ("up", "interrupted"):
            self._note_failure(launched.message, launched.outcome == "refused", worker)
        if launched.outcome != "up":
            return
        ended = self.run_setup(target, {}, lambda offset, data: None, stop)
        if ended.status in ("LOST", "BROKEN"):
            self.note_breakage(ended.message, worker)
        elif ended.status not in ("SUCCEEDED", "INTERRUPTED"):
            self._note_failure(ended.message, True, worker)
        with self.lock:
            if ended.status == "SUCCEEDED" and worker.state == "starting":
                worker.state, worker.place, worker.hourly_cost = "ready", launched.place, launched.hourly_cost
                self._broken = 0
                self.state.failure, self._pauses = None, backoff(self.scheduler.first_pause, 600)
                self.save()

    def note_breakage(self, message: str, member: Worker) -> None:
        with self.lock:
            self._broken += 1
            self._note_failure(message, self._broken >= self._size + _MOST_BROKEN_WORKERS, member)

    def note_leftover(self, message: str, member: Worker) -> None:
        self._note_failure(message, False, member)

    def _note_failure(self, message: str, is_final: bool, worker: Worker) -> None:
        """A `setup` that fails would fail again, and machines must not be rented for it over and over."""
        with self.lock:
            self.state.failure = message
            self.state.failed_folder = worker.folder if is_final else self.state.failed_folder
            self._not_before = time.monotonic() + next(self._pauses)
            self.save()
