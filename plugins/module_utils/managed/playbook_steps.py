"""Drives the clusters of managed jobs with the code of `launch`, `exec`, `cancel` and `down`."""

from __future__ import annotations

import contextlib
import fcntl
import json
import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import IO

from ..engine import codec, ending, jobs, locate, planning
from ..engine.describe import span
from ..engine.model import Nodes
from ..engine.nodes import open_nodes
from ..errors import SkyError
from ..parallel import each
from ..waiting import Say
from . import accounting
from .clusters import Ended, Launched, Preference, Target
from .launcher import OUTCOME_MARK
from .site import IDLE_MINUTES, Site
from .watching import Listings, Watcher


class PlaybookSteps:
    def __init__(self, folder: Path) -> None:
        self.site = Site(folder)
        self._listings = Listings()

    def launch(self, target: Target, preference: Preference, say: Say, stop: threading.Event) -> Launched:
        return self._run_launcher(target, preference, say, stop)

    def lend(self, target: Target, say: Say, stop: threading.Event) -> Launched:
        return self._run_launcher(target, None, say, stop)

    def publish_names(self, target: Target, addresses: Mapping[str, str]) -> None:
        env, request = self.site.open(target)
        with open_nodes(env, locate.require(env, request, up=True)) as nodes:
            each(lambda node: node.agent.call("names.publish", addresses=addresses), nodes)

    def submit(
        self, target: Target, request_id: str, task_id: str, envs: Mapping[str, str], parts: Sequence[str]
    ) -> int | None:
        env, request = self.site.open(target)
        task = replace(
            request.task, envs={**request.task.envs, **envs}, run=request.task.run if "run" in parts else None
        )
        request = replace(request.with_variables(detach=True, task_id=task_id), settled_tasks=(task,))
        path = self.site.nodes_file(target)
        # An earlier version's launcher left none.
        nodes = codec.decode(path.read_text(), Nodes, str(path)) if path.exists() else Nodes(locate.find(env, request))
        return jobs.run_job(env, request, nodes, "setup" in parts, request_id).state.get("id")

    def watch(
        self, target: Target, job: int, offset: int, on_log: Callable[[int, bytes], None], stop: threading.Event
    ) -> Ended:
        env, request = self.site.open(target)
        watcher = Watcher(env, request, self._listings, stop)
        watcher.on_seen = lambda: self._mark_seen(target)
        ended = watcher.follow(job, offset, on_log)
        if ended.status != "LOST":
            return ended
        if spent := accounting.why_spent(env, request, self.site.order(target), target.position):
            return replace(ended, reason=f"{spent}\n{ended.reason}", limit="budget")
        if unknown := self._why_outcome_is_unknown(target):
            return replace(ended, reason=unknown, limit="idle")
        is_due = any(machine.expires_at and machine.expires_at <= time.time() for machine in watcher.cluster.machines)
        return replace(ended, limit="lifetime") if is_due and "max_hours" in request.values else ended

    def _mark_seen(self, target: Target) -> None:
        """In a file's date, which outlives the daemon and takes no room on a full disk."""
        with contextlib.suppress(OSError):
            os.utime(self.site.nodes_file(target), (time.time(),) * 2)

    def _why_outcome_is_unknown(self, target: Target) -> str | None:
        """For a lost cluster that may have deleted itself after its job."""
        path = self.site.nodes_file(target)
        if not path.exists() or (unseen := time.time() - path.stat().st_mtime) < IDLE_MINUTES * 60:
            return None
        record = planning.record_of(codec.decode(path.read_text(), Nodes, str(path)).cluster)
        if record.use_spot or not record.price:  # a preemption, an eviction or Slurm's time-out looks the same
            return None
        if locate.find(*self.site.open(target)).machines:
            return None
        return (
            f"Its outcome is unknown. The jobs controller did not see its cluster for {span(unseen)}, and that is "
            "gone: it deletes itself an hour after its job has ended. The job may well have finished, so it was not "
            "run again. Look at its results, and submit it again if they are missing."
        )

    def await_loss(self, target: Target, stop: threading.Event) -> None:
        Watcher(*self.site.open(target), self._listings, stop).await_loss()

    def renew_lease(self, target: Target, seconds: float) -> None:
        env, _request = self.site.open(target)
        path = self.site.nodes_file(target)
        with open_nodes(env, codec.decode(path.read_text(), Nodes, str(path))) as nodes:
            nodes[0].runtime_agent.call_once("lease.renew", {"seconds": seconds})

    def cancel(self, target: Target) -> None:
        with self._alone_with(target):
            env, request = self.site.open(target)
            if (cluster := locate.find(env, request)).machines:
                jobs.cancel_jobs(env, request.with_variables(all=True), cluster)

    def down(self, target: Target) -> None:
        with self._alone_with(target):
            env, request = self.site.open(target)
            # The place is noted before any create call, and forgotten only once all is confirmed gone.
            if env.cache.place:
                known = None
                with contextlib.suppress(SkyError):  # `tear_down` then looks everywhere
                    known = locate.find(env, request)
                ending.tear_down(env, request, known)
        for path in (self.site.nodes_file(target), self._lock_file(target)):
            path.unlink(missing_ok=True)

    def _lock_file(self, target: Target) -> Path:
        return self.site.folder / f"launch-{target.cluster}.lock"

    @contextlib.contextmanager
    def _alone_with(self, target: Target) -> Iterator[IO[str]]:
        """A launcher that a killed daemon left behind holds this until it has noticed, and ended."""
        with self._lock_file(target).open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield lock

    def _run_launcher(self, target: Target, preference: Preference | None, say: Say, stop: threading.Event) -> Launched:
        orders = {
            "folder": str(self.site.folder),
            "target": asdict(target),
            "preference": preference and asdict(preference),
        }
        command = [sys.executable, "-I", str(Path(__file__).resolve().parents[2]), "managed.launcher"]
        outcome, last_line = None, ""
        done = threading.Event()
        with self._alone_with(target) as lock, subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True,
            errors="replace", pass_fds=[lock.fileno()], start_new_session=True,
        ) as launcher:  # fmt: skip
            threading.Thread(target=_feed, args=(launcher.stdin, json.dumps(orders), stop, done), daemon=True).start()
            try:
                for line in launcher.stdout or ():
                    if line.startswith(OUTCOME_MARK):
                        outcome = Launched(**json.loads(line[1:]))
                        break
                    say(last_line := line.rstrip("\n"))
            finally:
                done.set()
        return (
            Launched("interrupted")
            if stop.is_set()
            else outcome or Launched("broken", f"The launch ended early. {last_line}")
        )


def _feed(pipe: IO[str], orders: str, stop: threading.Event, done: threading.Event) -> None:
    """The launcher ends when its input does."""
    with contextlib.suppress(OSError, ValueError), pipe:
        pipe.write(orders + "\n")
        pipe.flush()
        while not (done.wait(0.2) or stop.is_set()):
            pass
