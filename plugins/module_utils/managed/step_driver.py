"""Takes one task of a managed job through its launches, preemptions and restarts.

Every change is saved before it is acted on, and a cluster is seen gone before the next one is launched. So a
controller that is killed at any point carries on, and the task never runs twice at once.
"""

from __future__ import annotations

import contextlib
import threading
import time

from ..engine import last_lines
from ..errors import SkyError
from ..waiting import backoff
from .clusters import Ended, Launched, Preference, Target
from .interfaces import StepOwner
from .model import Step

_MOST_BROKEN_LAUNCHES = 5
# In a row. A run that lasted long enough starts the count afresh.
_MOST_MISHAPS, _STEADY_SECONDS = 3, 3600
_MOST_SHORT_LIVES, _SHORT_LIFE_SECONDS = 20, 300
_SHORT_LIVES_WITHOUT_PAUSE = 3
_LONGEST_PAUSE = 600


def region_of(place: str | None) -> str | None:
    return place and "/".join(place.split("/")[:2])


class StepDriver:
    def __init__(self, owner: StepOwner, step: Step, position: int) -> None:
        self.owner = owner
        self.job = owner.job
        self.clusters = owner.clusters
        self.step = step
        self.position = position
        self.stop = threading.Event()
        self.wants_slot = step.phase == "launch" and owner.job.pool is None
        self._broken = 0
        self._pauses = backoff(owner.scheduler.first_pause, 600)

    @property
    def target(self) -> Target:
        return Target(self.step.cluster, self.job.folder, self.position)

    def run(self) -> None:
        phases = {"launch": self._launch, "watch": self._watch, "clean": self._clean}
        while self.step.phase != "done":
            try:
                phases[self.step.phase]()
            except Exception as error:
                self._survive(error)

    def _survive(self, error: Exception) -> None:
        """An error of the controller's own says nothing about a job that runs, and a cluster is never given up."""
        problem = str(error) if isinstance(error, (SkyError, OSError)) else repr(error)
        if self.step.phase == "launch":
            self._fail_launch(Launched("broken", problem))
            return
        self.owner.scheduler.disk.make_room()
        pause = min(next(self._pauses), 60)
        if self.step.phase == "clean":
            self.say(f"The cluster could not be cleaned up, so that is tried again: {problem}")
            time.sleep(pause)
        elif self.step.phase == "watch":
            self.say(f"The job goes on, but could not be followed, so that is tried again: {problem}")
            if self.stop.wait(pause):
                self._conclude(Ended("INTERRUPTED"))

    def say(self, message: str) -> None:
        with self.owner.change():
            self._append("".join(f"[controller] {line}\n" for line in message.splitlines()).encode(errors="replace"))

    def _append(self, data: bytes) -> None:
        if len(self.job.steps) > 1:
            mark = f"[{self.step.name}] ".encode(errors="replace")
            data = b"".join(mark + line if line.startswith(b"[") else line for line in data.splitlines(keepends=True))
        self.owner.append(data)

    def _launch(self) -> None:
        step = self.step
        if self.stop.wait(max(min(step.not_before - time.time(), _LONGEST_PAUSE), 0)) or not self._await_disk():
            self._end("CANCELLED")
            return
        launched = self._get_worker() if self.job.pool else self._get_cluster()
        if launched.outcome != "up":
            self._fail_launch(launched)
            return
        with self.owner.change():
            step.place, step.hourly_cost, step.addresses = launched.place, launched.hourly_cost, launched.addresses
            step.billing_since = step.billing_since or time.time()
        if self.job.parallel and not self._meet_group():
            return
        parts = ("run",) if self.job.pool else ("setup", "run")
        job = self.clusters.submit(self.target, f"{step.task_id}-{step.attempt}", step.task_id, self._envs(), parts)
        if job is None:
            self._end("SUCCEEDED")
            return
        with self.owner.change():
            step.status, step.phase, step.cluster_job, step.log_offset = "RUNNING", "watch", job, 0
            step.running_since, step.waiting_since = time.time(), None
        self._broken, self._pauses = 0, backoff(self.owner.scheduler.first_pause, 600)

    def _await_disk(self) -> bool:
        """What is not on the disk would be launched again by the next daemon. False if `stop` came first."""
        disk = self.owner.scheduler.disk
        if disk.make_room() and disk.is_full():
            self.say("The jobs controller's disk is full. The launch waits until it has room.")
        while disk.is_full() or not (self.owner.is_saved or self.owner.save()):
            if self.stop.wait(1):
                return False
        return True

    def _get_cluster(self) -> Launched:
        self._mark_starting()
        try:
            if not self._await_group_leader():
                return Launched("interrupted")
            self.wants_slot = True
            with self.owner.scheduler.launch_slot(self.stop) as granted:
                return (
                    self.clusters.launch(self.target, self._preference(), self.say, self.stop)
                    if granted
                    else Launched("interrupted")
                )
        finally:
            self.wants_slot = False

    def _get_worker(self) -> Launched:
        worker = self.owner.scheduler.borrow_worker(self.job, self.step, self.stop)
        if worker is None:
            return Launched("interrupted")
        self._mark_starting()
        lent = self.clusters.lend(self.target, self.say, self.stop)
        return Launched(lent.outcome, lent.message, worker.place, worker.hourly_cost)

    def _mark_starting(self) -> None:
        with self.owner.change():
            self.step.status = "STARTING" if self.step.status == "PENDING" else self.step.status
            self.step.waiting_since = self.step.waiting_since or time.time()

    def _preference(self) -> Preference:
        step = self.step
        # The tasks of a group reach each other by their private addresses.
        if self.job.parallel and (places := [each.place for each in self.job.steps if each.place and each is not step]):
            return Preference(only=region_of(places[0]))
        if step.preempted_in is None:
            return Preference(first=step.planned_place)
        region = region_of(step.preempted_in)
        return Preference(first=region) if step.strategy == "FAILOVER" else Preference(last=region)

    def _await_group_leader(self) -> bool:
        """The first task of a group settles the region, unless they can only be in one."""
        leader = self.job.steps[0]
        while self.job.parallel and self.position and leader.place is None and "/" in (leader.planned_place or "/"):
            self.wants_slot = False
            if self.stop.wait(0.2):
                return False
        return True

    def _meet_group(self) -> bool:
        """Wait until every task has its machines, and tell all of them where this one is now."""
        while not all(each.addresses or each.phase == "done" for each in self.job.steps):
            if self.stop.wait(0.2):
                return False
        self.clusters.publish_names(self.target, self.owner.group_names())
        for other in self.owner.steps:
            if other.step.phase == "watch":
                with contextlib.suppress(SkyError):  # one that is lost publishes them itself when it is back
                    self.clusters.publish_names(other.target, self.owner.group_names())
        return True

    def _envs(self) -> dict[str, str]:
        envs = {"SKYPILOT_TASK_IDS": "\n".join(step.task_id for step in self.job.steps)}
        envs |= {"SKYPILOT_MANAGED_JOB_ID": str(self.job.id), "SKYPILOT_JOB_RANK": "0", "SKYPILOT_NUM_JOBS": "1"}
        return envs | self.job.envs | ({"SKYPILOT_JOBGROUP_NAME": self.job.name} if self.job.parallel else {})

    def _fail_launch(self, launched: Launched) -> None:
        if launched.outcome == "interrupted":
            return
        self._broken += launched.outcome == "broken"
        waited = time.time() - (self.step.waiting_since or time.time())
        if launched.outcome == "refused":
            self._end("FAILED_PRECHECKS", launched.message)
        elif launched.outcome == "no_resource" and waited >= self.job.retry_seconds:
            self._end("FAILED_NO_RESOURCE", launched.message)
        elif self._broken >= _MOST_BROKEN_LAUNCHES:
            self._end("FAILED_CONTROLLER", launched.message)
        else:
            with self.owner.change():
                self.say(f"{launched.message}\n{self._pause(next(self._pauses))}")
                if launched.outcome == "broken":
                    self._end(None)

    def _pause(self, seconds: float) -> str:
        """Put off the next launch, and return the words for that."""
        self.step.not_before = time.time() + seconds
        return f"Trying again in {seconds:.0f} s."

    def _doubling(self, count: int) -> float:
        return float(min(self.owner.scheduler.first_pause * 2 ** (count - 1), _LONGEST_PAUSE))

    def _watch(self) -> None:
        step = self.step

        def on_log(offset: int, data: bytes) -> None:
            with self.owner.change():
                self._append(data)
                step.log_offset = offset

        self._conclude(self.clusters.watch(self.target, step.cluster_job or 0, step.log_offset, on_log, self.stop))

    def _conclude(self, ended: Ended) -> None:
        step = self.step
        if ended.status in ("LOST", "BROKEN"):
            self.owner.scheduler.report_lost(self.job, step)
        with self.owner.change():
            lasted = step.seconds_so_far() - step.run_seconds
            step.run_seconds, step.running_since = step.run_seconds + lasted, None
            step.exit_codes = ended.exit_codes
            step.mishaps = 0 if lasted >= _STEADY_SECONDS else step.mishaps
            step.short_lives = 0 if lasted >= _SHORT_LIFE_SECONDS else step.short_lives + 1
            self._judge(ended)

    def _judge(self, ended: Ended) -> None:
        step = self.step
        is_listed = any(code in step.recover_on_exit_codes for code in ended.exit_codes)
        cause = "Its lifetime (sky_max_hours) ran out" if ended.limit else "Preempted"
        lost = f"{cause} in {step.place}: {ended.message}"
        if ended.status in ("INTERRUPTED", "CANCELLED"):
            self._end("CANCELLED", None if self.stop.is_set() else ended.reason or None)
        elif ended.status == "BROKEN":
            step.mishaps += 1
            if step.mishaps > _MOST_MISHAPS:
                how = f"It broke off {step.mishaps} times in a row on healthy machines."
                self._end("FAILED", f"{ended.reason}\n{how}", ended.lines)
            else:
                self._recover(f"{ended.reason}\nIts machines are healthy. {self._pause(self._doubling(step.mishaps))}")
        elif ended.limit == "budget":
            self._end("FAILED_PRECHECKS", ended.message)
        elif ended.limit == "idle":
            self._end("FAILED_CONTROLLER", ended.message)
        elif ended.status == "LOST" and step.short_lives >= _MOST_SHORT_LIVES:
            how = f"{step.short_lives} runs in a row ended within {_SHORT_LIFE_SECONDS} s of their start"
            self._end("FAILED_NO_RESOURCE", f"{lost}\n{how}.")
        elif ended.status == "LOST":
            step.preempted_in = step.preempted_in if ended.limit else step.place
            self._recover(lost)
        elif ended.status != "SUCCEEDED" and (is_listed or step.restarts < step.max_restarts):
            step.restarts += not is_listed
            self._recover(f"{ended.reason}\nRunning it again, as job_recovery says.")
        else:
            self._end(ended.status, ended.reason if ended.status != "SUCCEEDED" else None, ended.lines)

    def _recover(self, message: str) -> None:
        step = self.step
        step.status = "RECOVERING"
        step.recoveries += 1
        if step.short_lives > _SHORT_LIVES_WITHOUT_PAUSE and step.not_before <= time.time():
            message += f"\n{self._pause(self._doubling(step.short_lives - _SHORT_LIVES_WITHOUT_PAUSE))}"
        self._end(None, message)

    def _end(self, outcome: str | None, message: str | None = None, lines: str = "") -> None:
        """The job's last `lines` are in its log already."""
        with self.owner.change():
            step = self.step
            never_began = outcome and step.status == "PENDING" and step.worker is None
            step.outcome, step.phase = outcome, "done" if never_began else "clean"
            step.message = outcome and message and last_lines.added(message, lines)
            if never_began:
                step.status = outcome or step.status
            elif outcome == "CANCELLED" and self.owner.is_cancelled:
                step.status = "CANCELLING"
            if message:
                self.say(message)

    def _clean(self) -> None:
        step = self.step
        if self.job.pool is None:
            self.clusters.down(self.target)
        elif step.worker is not None:
            self.owner.scheduler.vacate_worker(self.job, step, self.target)
        with self.owner.change():
            step.cost, step.billing_since, step.worker, step.addresses = step.cost_so_far(), None, None, []
            step.attempt += 1
            step.status, step.phase = (step.outcome, "done") if step.outcome else (step.status, "launch")
