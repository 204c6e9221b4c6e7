"""The life of one job from its placement to its end. A new skylet takes it up wherever the old one left it."""

from __future__ import annotations

import contextlib
import logging
import time
from collections.abc import Callable, Iterator
from typing import Any

from ..node.processes import SURVIVORS
from . import job_env, merged_log, store
from .bell import Bell
from .context import Context
from .job_spec import JobSpec
from .merged_log import MergedLog
from .ray_link import AwayError
from .settings import Host
from .step_watch import StepWatch
from .store import Job

log = logging.getLogger(__name__)

# Ranks start a little apart. This lets those that were about to end anyway keep their own exit codes.
PEER_GRACE_SECONDS = 3.0
_CANCEL_ENDINGS = {
    "cancelled": (store.CANCELLED, "It was cancelled."),
    "expired": (store.CANCELLED, "It was cancelled because the cluster reached the end of its lifetime."),
    "idle_gpus": (store.CANCELLED, "It was cancelled because its GPUs were unused (sky_idle_gpu_minutes)."),
    "skylet": (store.FAILED_DRIVER, "A client asked the skylet to fail all unfinished jobs."),
}


def cancelled(reason: str) -> dict[str, Any]:
    status, message = _CANCEL_ENDINGS[reason]
    return {"status": status, "reason": reason, "message": message}


def _name(host: Host) -> str:
    return f"node {host.index} ({host.ip})"


class JobRun:
    def __init__(self, context: Context, job: Job, on_progress: Callable[[], None], resumed: bool = False) -> None:
        self.job = job
        self._context, self._on_progress, self._resumed = context, on_progress, resumed
        self.spec = context.store.spec(job)
        self._folder = context.store.log_dir(job)
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.merged = None if job.script_path else MergedLog(self._folder)
        self.released = False
        self._bell = Bell()
        self._watches: list[StepWatch] = []
        self._remarks: list[str] = []  # on `setup`, once `run` has begun
        self._cancel_reason = job.cancel_reason
        if self.spec and self.spec.idle_gpu_minutes:  # the spec is forgotten once the job has started
            self.job = context.store.update(job.id, idle_gpu_minutes=self.spec.idle_gpu_minutes)

    def note(self, text: str) -> None:
        """A line of the skylet's own in the job's log."""
        if self.merged:
            with contextlib.suppress(OSError):
                self.merged.note(text)
            self._context.news.ring()

    def cancel(self, reason: str) -> None:
        self._cancel_reason = self._cancel_reason or reason
        self._context.store.update(self.job.id, cancel_reason=self._cancel_reason)
        self._bell.ring()

    def live(self) -> None:
        try:
            ending = self._work()
        except Exception as error:
            log.exception("Job %s failed in the skylet", self.job.id)
            for watch in self._watches:
                watch.stop()
            ending = {"status": store.FAILED_DRIVER, "reason": "skylet", "message": f"The skylet failed: {error}"}
        with contextlib.suppress(AwayError):
            self._context.link.ask("release", timeout=5.0, name=self.job.key)
            self.released = True
        if not self.job.archive_due:
            self._context.store.forget_spec(self.job)
        message = " ".join(filter(None, [ending.get("message"), *self._remarks, *self._remarks_on_steps()]))
        self._advance(**{**ending, "message": message}, ended_at=time.time())
        # Only now: a skylet that found the job unfinished and its steps gone would take them for lost.
        self._close_steps()
        if self.merged:
            self.merged.close()

    def _advance(self, **changes: Any) -> None:
        self.job = self._context.store.update(self.job.id, **changes)
        self._context.news.ring()
        self._on_progress()

    def _remarks_on_steps(self) -> Iterator[str]:
        for watch in self._watches:
            if watch.lost_bytes:
                yield f"{watch.lost_bytes} bytes of the output of {watch.source} were lost to a full disk."
            if watch.merge_is_behind:
                yield f"The disk had no room for the end of the log. More is in {watch.log_file}."
            if watch.survivors:
                yield f"{SURVIVORS} on {_name(watch.host)}: {watch.survivors}. End them as root."

    def _close_steps(self) -> None:
        for watch in self._watches:
            watch.close()
        self._watches = []

    def _work(self) -> dict[str, Any]:
        if self.job.status == store.SETTING_UP:
            ending = self._phase("setup", self._context.hosts)
            if ending["status"] != store.SUCCEEDED:
                return ending
            self._advance(status=store.RUNNING)
            self._remarks = list(self._remarks_on_steps())
            self._close_steps()
            self._resumed = False
        return self._phase("rank", [self._context.host(index) for index in self.job.nodes])

    def _order(self, kind: str, spec: JobSpec, hosts: list[Host], rank: int) -> dict[str, Any]:
        is_setup = kind == "setup"
        variables = job_env.for_setup if is_setup else job_env.for_run
        return {
            "script": (spec.setup if is_setup else spec.run) or "",
            "env": variables(self._context.settings, self.job, spec, hosts, rank),
            "secrets": job_env.secrets_of(spec),
            "is_setup": is_setup,
            "setup_digest": spec.setup_digest if is_setup else None,
            "finish_command": None if is_setup else spec.finish_command,
            "has_watchdog": self._context.settings.has_watchdog,
        }

    def _phase(self, kind: str, hosts: list[Host]) -> dict[str, Any]:
        for rank, host in enumerate(hosts):
            source = f"{kind} {rank}"
            log_file = merged_log.source_file(self._folder, source) if self.merged else self._folder / merged_log.NAME
            key = f"{self.job.key}.{kind}"
            watch = StepWatch(self._context, host, key, source, log_file, self.merged, self._bell.ring)
            self._watches.append(watch)
        for rank, watch in enumerate(self._watches):
            spec = None if self.job.launched or self._cancel_reason else self.spec
            # Rank 0 tends to log in to the others, and a worker's first step takes seconds longer to start.
            after = self._watches[1:] if (kind, rank) == ("rank", 0) else ()
            watch.begin(self._order(kind, spec, hosts, rank) if spec else None, after)
        self._oversee(kind)
        cancel_reason = self._cancel_reason
        # Stopped with nobody to blame: an earlier skylet had given up on a node that is now back.
        culprit = self._culprit() or next((watch for watch in self._watches if watch.how == "stopped"), None)
        for watch in self._watches:
            # A finished `setup` is not run again, so the services that it started must stay.
            if (cancel_reason or culprit) and not (kind == "setup" and (watch.code, watch.how) == (0, "exited")):
                watch.stop()
            watch.collect()
        self._await_watches()
        codes = {"exit_codes": [watch.code for watch in self._watches]}
        if cancel_reason:
            return {**codes, **cancelled(cancel_reason)}
        return {**codes, **(self._failure(kind, culprit) if culprit else {"status": store.SUCCEEDED})}

    def _oversee(self, kind: str) -> None:
        """Until every command has ended."""
        while True:
            rings, pause = self._bell.rings, 60.0
            busy = any(watch.busy for watch in self._watches)
            culprit = self._culprit()
            if kind == "rank":
                self._note_start()
            if not busy:
                return
            if culprit and culprit.how in ("exited", "unfinished"):
                pause = culprit.ended_at + PEER_GRACE_SECONDS - time.monotonic()
            elif culprit:
                pause = 0
            if self._cancel_reason or pause <= 0:
                self._stop_running(kind)
                pause = 60.0
            self._bell.wait(rings, pause)

    def _stop_running(self, kind: str) -> None:
        head_restarted = self._resumed and any(
            not watch.host.index and watch.how in ("lost", "interrupted") for watch in self._watches
        )
        for watch in self._watches:
            watch.give_up = head_restarted
            if watch.how is None or (kind == "rank" and not watch.must_stop):
                watch.stop()
                if not watch.busy:  # what it left in the background gets its grace at the same time
                    watch.collect()

    def _await_watches(self) -> None:
        while True:
            rings = self._bell.rings
            if not any(watch.busy for watch in self._watches):
                return
            self._bell.wait(rings, 60.0)

    def _note_start(self) -> None:
        first = self._watches[0]
        launched = all(watch.started for watch in self._watches)
        if launched and (not self.job.launched or first.pid != self.job.pid):
            self.job = self._context.store.update(self.job.id, launched=True, pid=first.pid)
            if not self.job.archive_due:
                self._context.store.forget_spec(self.job)

    def _culprit(self) -> StepWatch | None:
        """A lost node goes first: its peers often fail on the broken connection before we miss it."""
        failed = [watch for watch in self._watches if watch.failed]
        return min(failed, key=lambda watch: (watch.how not in ("lost", "interrupted"), watch.ended_at), default=None)

    def _failure(self, kind: str, culprit: StepWatch) -> dict[str, Any]:
        rank, host = self._watches.index(culprit), culprit.host
        node = _name(host)
        status, reason, message = store.FAILED, "command", f"Rank {rank} exited with code {culprit.code}."
        if culprit.how in ("lost", "interrupted", "stopped"):
            restarted = self._resumed or not host.index or culprit.how == "interrupted"
            status = store.FAILED_DRIVER if restarted else store.FAILED
            reason, message = "node_lost", f"Lost {node}: {culprit.detail or 'the job was ended there from outside'}."
        elif culprit.how == "refused":
            status, reason, message = store.FAILED_DRIVER, "skylet", f"Could not run on {node}: {culprit.detail}"
        elif culprit.how == "unfinished":
            reason = "finish"
            message = f"Rank {rank} succeeded, but saving its cached files failed with code {culprit.code}."
        elif kind == "setup":
            status, reason, message = store.FAILED_SETUP, "setup", f"setup exited with code {culprit.code} on {node}."
        if culprit.disk_full and reason != "node_lost":
            reason = "disk_full"
            message += f" The disk of {node} is full. Free space with exec, or launch with a larger disk_size."
        blame = {"failed_rank": rank, "failed_log": culprit.log_file.name}
        return {"status": status, "reason": reason, "message": message, **blame}
