"""Cancels a job whose GPUs have all been unused for as long as it allows. In any doubt, they count as in use."""

from __future__ import annotations

import logging
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from ..errors import SkyError
from . import store
from .context import Context
from .scheduler import Scheduler
from .store import Job

log = logging.getLogger(__name__)
REASON = "idle_gpus"
_ROUND_SECONDS = 5.0


class UnknownUseError(SkyError):
    pass


def unused_seconds(answer: dict[str, Any], own: Sequence[str], others: Sequence[str]) -> float:
    """On one node. A job may reach past the GPUs that it was given, so only other jobs' GPUs are left out."""
    gpus = answer["gpus"]
    if answer["problem"]:
        raise UnknownUseError(answer["problem"])
    if not gpus:  # the watch has only begun
        return 0

    def is_among(gpu: dict[str, Any], ids: Sequence[str]) -> bool:
        return str(gpu["index"]) in ids or gpu["uuid"] in ids

    # The tool's numbers are a job's only for NVIDIA's GPUs of one model.
    is_nvidia = all(gpu["uuid"] for gpu in gpus)
    if (listed := sum(is_among(gpu, own) or not is_nvidia for gpu in gpus)) < len(own):
        raise UnknownUseError(f"The driver lists {listed} of the job's {len(own)} GPUs.")
    if is_nvidia and len({gpu["name"] for gpu in gpus}) == 1:
        gpus = [gpu for gpu in gpus if is_among(gpu, own) or not is_among(gpu, others)]
    if unread := [str(gpu["index"]) for gpu in gpus if gpu["unused_seconds"] is None]:
        raise UnknownUseError(f"The driver does not tell the use of GPU {', '.join(unread)}.")
    return float(min(gpu["unused_seconds"] for gpu in gpus))


class IdleGpuWatch:
    def __init__(self, context: Context, scheduler: Scheduler) -> None:
        self._context, self._scheduler = context, scheduler
        self._running_since: dict[str, float] = {}
        self._warned: set[str] = set()

    def keep_watching(self) -> None:
        while True:
            self.check()
            time.sleep(_ROUND_SECONDS)

    def check(self) -> None:
        running = self._context.store.jobs((store.RUNNING,))
        watched = [job for job in running if job.idle_gpu_minutes and any(job.gpus) and not job.cancel_reason]
        self._running_since = {job.key: self._running_since.get(job.key, time.monotonic()) for job in watched}
        self._warned &= self._running_since.keys()
        for job in watched:
            self._judge(job, running)

    def _judge(self, job: Job, running: list[Job]) -> None:
        run, minutes = self._scheduler.run_of(job.id), job.idle_gpu_minutes or 0
        if run is None:
            return
        try:
            seconds = self._unused_seconds(job, running)
        except SkyError as error:
            if isinstance(error, UnknownUseError) and job.key not in self._warned:
                self._warned.add(job.key)
                run.note(f"The GPUs can't be read, and sky_idle_gpu_minutes waits until they can. {error}")
            return
        if min(seconds, time.monotonic() - self._running_since[job.key]) >= minutes * 60:
            log.info("The GPUs of job %s have been unused for %g minutes", job.id, minutes)
            with self._scheduler.lock:  # not `scheduler.cancel`, whose wait would starve the other jobs' gauges
                run.note(f"Cancelling the job: its GPUs have been unused for {minutes:g} min (sky_idle_gpu_minutes).")
                run.cancel(REASON)

    def _unused_seconds(self, job: Job, running: list[Job]) -> float:
        def ask(index: int) -> dict[str, Any]:
            return dict(self._context.link.call(self._context.host(index), "look_at_gpus", key=f"{job.key}.rank"))

        with ThreadPoolExecutor(32) as pool:
            answers = list(pool.map(ask, job.nodes))
        if not any(answer["is_running"] for answer in answers):  # it has not begun, or its files are being uploaded
            return 0
        seconds = []
        for index, own, answer in zip(job.nodes, job.gpus, answers, strict=True):
            others = [other.gpus[other.nodes.index(index)] for other in running if index in other.nodes]
            try:
                seconds.append(unused_seconds(answer, own, [gpu for gpus in others for gpu in gpus]))
            except UnknownUseError as error:
                raise UnknownUseError(f"Node {index}: {error}") from None
        return min(seconds)
