"""Keeps a pool's workers set up and warm. A worker that has a job is never taken away."""

from __future__ import annotations

import logging
import threading
import time
from collections.abc import Collection

from ..cluster.identity import slug
from ..errors import SkyError
from ..waiting import backoff
from . import submission
from .clusters import Preference, Target
from .interfaces import Scheduling
from .model import PoolOrder, PoolState, Worker

log = logging.getLogger(__name__)
_MOST_BROKEN_WORKERS = 5  # in a row, beyond those that the pool starts at once


class PoolDriver:
    """Called with the scheduler's lock held, except in the workers' own threads."""

    def __init__(self, scheduler: Scheduling, order: PoolOrder, state: PoolState) -> None:
        self.scheduler = scheduler
        self.order = order
        self.state = state
        self._stops: dict[int, threading.Event] = {}
        self._not_before = 0.0
        self._broken = 0
        self._is_saved = True
        self._pauses = backoff(scheduler.first_pause, 600)
        for worker in state.workers:
            self._tend(worker)

    def worker(self, number: int | None) -> Worker | None:
        return next((each for each in self.state.workers if each.number == number and each.state != "ending"), None)

    def free_workers(self, busy: Collection[int]) -> list[Worker]:
        ready = [each for each in self.state.workers if each.state == "ready" and each.number not in busy]
        return [each for each in ready if each.folder == self.order.folder]

    def adjust(self, order: PoolOrder, busy: Collection[int]) -> None:
        if order.folder != self.order.folder:
            self._not_before, self._broken, self.state.failure = 0, 0, None
            self._save()
            self._retire_unless_used(self.order.folder, order)
        self.order = order
        size = 0 if order.is_ending else order.size
        alive = [each for each in self.state.workers if each.state != "ending"]
        # Those most worth keeping come first.
        alive.sort(key=lambda each: (each.number not in busy, each.folder != order.folder, each.state != "ready"))
        for rank, worker in enumerate(alive):
            if worker.number not in busy and (rank >= size or worker.folder != order.folder):
                self.end(worker)
        missing = size - sum(each.state != "ending" for each in self.state.workers)
        is_due = missing > 0 and order.folder != self.state.failed_folder and time.monotonic() >= self._not_before
        if is_due and not self.scheduler.disk.is_full():
            for _count in range(missing):
                self._add()
        if self.state.applied != [order.folder, order.size] or not self._is_saved:
            self.state.applied = [order.folder, order.size]
            self._save()

    def end(self, worker: Worker) -> None:
        worker.state = "ending"
        self._save()
        self._stops[worker.number].set()

    def _add(self) -> None:
        number, folder = self.state.next_number, self.order.folder
        worker = Worker(number, f"{slug(self.order.name, 40)}-{number}-{folder[:6]}", folder)
        self.state.workers.append(worker)
        self.state.next_number += 1
        self._save()
        if self._is_saved:
            self._tend(worker)
        else:  # the next daemon would not know of its machines
            self.state.workers.remove(worker)
            self.state.next_number -= 1

    def _save(self) -> None:
        """If that fails, the workers go on, and `adjust` tries again."""
        try:
            self.scheduler.store.save_pool(self.order.name, self.state)
            self._is_saved = True
        except (OSError, SkyError):
            if self._is_saved:
                self.scheduler.disk.make_room()
            self._is_saved = False

    def _retire_unless_used(self, folder: str, order: PoolOrder) -> None:
        is_wanted = folder == order.folder and not order.is_ending
        if not is_wanted and not any(each.folder == folder for each in self.state.workers):
            submission.retire(self.scheduler.store.submission(folder))

    def _tend(self, worker: Worker) -> None:
        self._stops[worker.number] = threading.Event()
        threading.Thread(target=self._live, args=(worker,), daemon=True).start()

    def _live(self, worker: Worker) -> None:
        target, stop = Target(worker.cluster, worker.folder), self._stops[worker.number]
        try:
            if worker.state == "starting":
                self._set_up(worker, target, stop)
            if worker.state == "ready":
                self._await_loss(target, stop)
        except Exception as error:
            self._note_breakage(str(error), worker)
        with self.scheduler.lock:
            self.end(worker)
        for pause in backoff(self.scheduler.first_pause, 60):
            try:
                self.scheduler.clusters.down(target)
                break
            except Exception as error:  # a cluster is never given up
                self._note_failure(str(error), is_final=False, worker=worker)
                time.sleep(pause)
        with self.scheduler.lock:
            self.state.workers.remove(worker)
            del self._stops[worker.number]
            self._save()
            self._retire_unless_used(worker.folder, self.order)

    def _await_loss(self, target: Target, stop: threading.Event) -> None:
        """An error of the controller's own must not take a worker from under its job."""
        for pause in backoff(self.scheduler.first_pause, 60):
            try:
                self.scheduler.clusters.await_loss(target, stop)
                return
            except Exception:
                log.exception("Could not watch the worker %s", target.cluster)
            if stop.wait(pause):
                return

    def _set_up(self, worker: Worker, target: Target, stop: threading.Event) -> None:
        clusters = self.scheduler.clusters
        with self.scheduler.launch_slot(stop) as granted:
            launched = clusters.launch(target, Preference(), log.info, stop) if granted else None
        if launched is None or launched.outcome == "interrupted":
            return
        if launched.outcome == "broken":
            self._note_breakage(launched.message, worker)
            return
        if launched.outcome != "up":
            self._note_failure(launched.message, launched.outcome == "refused", worker)
            return
        job = clusters.submit(target, worker.cluster, worker.cluster, {}, ("setup",))
        ended = None if job is None else clusters.watch(target, job, 0, lambda offset, data: None, stop)
        if ended and ended.status != "SUCCEEDED":
            if ended.status in ("LOST", "BROKEN"):
                self._note_breakage(ended.message, worker)
            elif ended.status != "INTERRUPTED":
                self._note_failure(ended.message, True, worker)
            return
        with self.scheduler.lock:
            if worker.state == "starting":
                worker.state, worker.place, worker.hourly_cost = "ready", launched.place, launched.hourly_cost
                self._broken = 0
                self.state.failure, self._pauses = None, backoff(self.scheduler.first_pause, 600)
                self._save()

    def _note_breakage(self, message: str, worker: Worker) -> None:
        """Machines were rented, and never became a worker."""
        with self.scheduler.lock:
            self._broken += 1
            self._note_failure(message, self._broken >= self.order.size + _MOST_BROKEN_WORKERS, worker)

    def _note_failure(self, message: str, is_final: bool, worker: Worker) -> None:
        """A `setup` that fails would fail again, and machines must not be rented for it over and over."""
        with self.scheduler.lock:
            self.state.failure = message
            self.state.failed_folder = worker.folder if is_final else self.state.failed_folder
            self._not_before = time.monotonic() + next(self._pauses)
            self._save()
