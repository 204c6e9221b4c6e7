"""Which job may start while the first in the queue waits for GPUs."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from ..node import stages
from ..node.layout import Layout
from .job_spec import SETUP_STAGE
from .store import Job, Store


@dataclass(frozen=True)
class _Needs:
    gpus: bool
    setup: str | None  # its digest, or an empty text for one that always runs


class Overtaking:
    def __init__(self, layout: Layout, store: Store) -> None:
        self._layout, self._store = layout, store
        self._known: dict[str, _Needs | None] = {}  # or each look at a long queue would read every job's file

    def candidate(self, pending: Iterable[Job]) -> Job | None:
        """The oldest that needs no GPU. It neither brings a `setup` that is due, nor passes one: it may count on it."""
        known, self._known = self._known, {}
        done = stages.finished(self._layout).get(SETUP_STAGE)
        for job in pending:
            needs = self._known[job.token] = known.get(job.token) or self._needs(job)
            if needs is None or (needs.setup is not None and needs.setup != done):
                return None
            if not needs.gpus:
                return job
        return None

    def _needs(self, job: Job) -> _Needs | None:
        """None where that is not known: a program of SkyPilot's asks Ray by itself."""
        spec = None if job.script_path else self._store.spec(job)
        if spec is None:
            return None
        return _Needs(bool(spec.run and spec.accelerator_count), (spec.setup_digest or "") if spec.setup else None)
