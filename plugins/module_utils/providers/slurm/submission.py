"""Submits an allocation, and waits for it for as long as the user allows."""

from __future__ import annotations

import contextlib
import math
import re
import secrets
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from ...cluster.failures import (
    BadRequestError,
    DeniedError,
    NoCapacityError,
    ProviderError,
    QuotaError,
    UnknownRefusalError,
    UnreachableError,
)
from ...cluster.model import HEAD_SLOT, Spec
from ...errors import SkyError
from ...plan.offer import Scope
from ...waiting import NOTICE_EVERY_SECONDS, Say, retry
from . import capacity, login, settings
from .allocations import Allocation, Comment, clock, job_name, way_mark
from .settings import Settings
from .site import Site

_SHARED_FOLDER = ".skylaunch-slurm"
# The scheduler looks at a new job within seconds, but finds a gap for one behind others only every half minute.
_DECISION_SECONDS = 45.0
_BOOT_SECONDS = 1800.0  # nodes that Slurm has given may have to be powered up first
_OUTAGE_SECONDS = 600.0  # a restart of slurmctld or of the login node must not cost the place in the queue
_REFUSALS: tuple[tuple[str, type[ProviderError], Scope], ...] = (
    (
        r"node configuration is not available|Node count specification|More processors requested",
        NoCapacityError,
        "offer",
    ),
    (r"Memory specification can ?not|Required node not available|nodes are busy", NoCapacityError, "offer"),
    (r"topology configuration is not available|Required nodes (lack|do not fit)", NoCapacityError, "offer"),
    (r"violates accounting/QOS policy", QuotaError, "zone"),
    (r"Invalid account|Invalid qos|not permitted|Access denied to requested reservation", DeniedError, "zone"),
    (r"time limit is invalid|Invalid feature|Invalid partition|Invalid generic resource", BadRequestError, "zone"),
    (r"sbatch: (unrecognized option|option )|Invalid --", BadRequestError, "region"),
)


def classified(error: ProviderError) -> ProviderError:
    """sbatch has one status for all refusals, so only its words tell them apart."""
    for pattern, kind, scope in _REFUSALS if isinstance(error, UnknownRefusalError) else ():
        if re.search(pattern, str(error)):
            return kind(str(error), scope)
    return error


def sbatch_options(spec: Spec, chosen: Settings, comment: Comment, size: int, taken: Sequence[str]) -> list[str]:
    """Words for its command line, where ours come later and so win. `taken` are the nodes that the cluster has."""
    offer = spec.offer
    given = dict(chosen.options)
    if taken:
        given["exclude"] = ",".join(filter(None, [given.get("exclude"), *taken]))
    ours = {
        "job-name": job_name(spec.key, comment.first_slot),
        "comment": comment.encode(),
        "partition": spec.place.zone,
        "nodes": size,
        "ntasks-per-node": 1,
        "cpus-per-task": offer.cpus and math.ceil(offer.cpus),
        "mem": offer.memory and f"{math.ceil(offer.memory * 1024)}M",
        "gres": offer.details.get("gres"),
        "time": comment.seconds and math.ceil(comment.seconds / 60),
        "dependency": "singleton",  # the second job of a race, or of a lost reply, can't start
        "wait-all-nodes": 1,
        "export": "ALL",
        "output": "%j.log",
    }
    words = [f"--{name}={value}" for name, value in (*given.items(), *ours.items()) if value]
    # An option that lacks its value takes the next word for it, which must not be one of ours.
    return [*words, "--no-requeue", "--parsable", *(f"--{name}" for name, value in given.items() if value is None)]


def _lifetime_seconds(spec: Spec, first_slot: int) -> int | None:
    """A new cluster's time in the queue does not count."""
    if spec.lifetime.expires_at is None:
        return None
    if first_slot == HEAD_SLOT and spec.record.max_hours:
        return max(int(spec.record.max_hours * 3600), 1)
    return max(int(spec.lifetime.expires_at - time.time()), 1)


class Submission:
    """For one run of slots."""

    def __init__(self, site: Site, spec: Spec, chosen: Settings, slots: Sequence[int], say: Say) -> None:
        self.site, self.spec, self.chosen, self.slots, self.say = site, spec, chosen, slots, say
        self._job: int | None = None
        self._submitted: int | None = None  # not a job that was found there

    def submit(self) -> None:
        retry(self._submit_unless_there, login.may_pass, login.TRIES)

    @contextlib.contextmanager
    def withdrawn_on_failure(self) -> Iterator[None]:
        """The engine's undoing misses a job whose partition, name or comment the site has rewritten."""
        try:
            yield
        except SkyError as error:
            if self._submitted and not isinstance(error, UnreachableError):
                with contextlib.suppress(SkyError):
                    self.site.withdraw(self._submitted)
            raise

    def _rivals(self, listed: Sequence[Allocation]) -> list[Allocation]:
        return [each for each in listed if each.state != "deleting" and each.slots.start == self.slots[0]]

    def _submit_unless_there(self) -> None:
        listed = self.site.allocations(self.spec.key)
        if there := self._rivals(listed):
            self._job = there[0].job
            return
        chosen, user, first = self.chosen, self.site.survey().user, self.slots[0]
        tmpdir, python = (settings.for_user(path, user) for path in (chosen.tmpdir, chosen.python))
        seconds = _lifetime_seconds(self.spec, first)
        comment = Comment(
            first, secrets.token_hex(6), seconds, tmpdir, python, self.spec.record, way_mark(self.site.name)
        )
        self._check_time(comment)
        variables = {
            "TOKEN": comment.token,
            "TMPDIR": comment.tmpdir.rstrip("/"),
            "PYTHON": comment.python,
            "PATIENCE": chosen.watchdog_seconds if first == HEAD_SLOT else 0,
            "HEAD": "" if first == HEAD_SLOT else job_name(self.spec.key, HEAD_SLOT),
            "NODE": login.script("node"),
            "RESIDENT": Path(__file__).with_name("resident.py").read_text(encoding="utf-8"),
        }
        taken = [each.node_list for each in listed if each.state == "running"]
        words = [f"SKYLAUNCH_SLURM_{name}={value}" for name, value in variables.items()]
        words += ["sbatch", *sbatch_options(self.spec, chosen, comment, len(self.slots), taken)]
        folder = "/".join(filter(None, [chosen.workdir and settings.for_user(chosen.workdir, user), _SHARED_FOLDER]))
        try:
            self._job = self._submitted = self.site.submit(folder, words, login.script("batch"))
        except ProviderError as error:
            raise classified(error) from None

    def _check_time(self, comment: Comment) -> None:
        """Slurm would take the job, and leave it pending for ever. A QOS may lift the partition's limit."""
        most = self.site.survey().longest_minutes(self.spec.place.zone or "")
        if most and comment.seconds and comment.seconds > most * 60 and "qos" not in self.chosen.options:
            raise BadRequestError(
                f"sky_max_hours: the partition {self.spec.place.zone} allows {most / 60:g} h at most.", "zone"
            )

    def wait(self, deadline: float) -> Allocation:
        """Until it runs. After `deadline`, only while Slurm has yet to decide or its nodes are starting."""
        began = told_at = time.monotonic()
        told, given_at = "", math.inf
        while (allocation := self._look_patiently(deadline)).state != "running":
            now = time.monotonic()
            if allocation.slurm_state == "CANCELLED":  # by `down` or by hand, so no other place is wanted either
                raise SkyError(f"Slurm's job {allocation.job} was cancelled while it waited, so the launch ends here.")
            if allocation.state == "deleting":
                raise self.failure(allocation)
            if allocation.is_barred:
                raise BadRequestError(
                    f"The job {allocation.job} breaks a limit of {allocation.partition} or of your account "
                    f"({allocation.reason}), so it is withdrawn. Change resources, sky_max_hours or config.slurm.",
                    "zone",
                )
            if allocation.slurm_state != "PENDING":
                given_at = min(given_at, now)
                limit = given_at + _BOOT_SECONDS
            else:
                limit = max(deadline, began + _DECISION_SECONDS if self._may_start_soon(allocation) else began)
            if now >= limit:
                cure = " To wait in the queue, set sky_retry_for or config.slurm.provision_timeout."
                raise NoCapacityError(f"{allocation.standing} It is withdrawn." + cure * (deadline <= began))
            if allocation.reason != "None" and (allocation.standing != told or now > told_at + NOTICE_EVERY_SECONDS):
                told, told_at = allocation.standing, now
                self.say(
                    f"{told} Waiting"
                    + (f" until {clock(time.time() + limit - now)} at most." if limit < math.inf else ".")
                )
            time.sleep(self.site.poll_seconds / 4)
        return allocation

    def _may_start_soon(self, allocation: Allocation) -> bool:
        is_behind_others = allocation.reason == "Priority" and capacity.has_room(self.spec.offer)
        return not allocation.is_queued or allocation.reason == "Dependency" or is_behind_others

    def _look_patiently(self, deadline: float) -> Allocation:
        limit, is_told = min(deadline, time.monotonic() + _OUTAGE_SECONDS), False
        while True:
            try:
                return self._look()
            except UnreachableError as error:
                if time.monotonic() >= limit:
                    raise
                if not is_told:
                    is_told = True
                    self.say(f"The job {self._job} keeps its place in the queue while Slurm is asked again. {error}")
                time.sleep(self.site.poll_seconds)

    def _look(self) -> Allocation:
        """The oldest job for these slots is the one. Racing controllers agree on that, and each cancels the others."""
        listed = self.site.allocations(self.spec.key)
        rivals = self._rivals(listed)
        if rivals[1:]:
            self.site.cancel([each.job for each in rivals[1:]])
        found = rivals or [each for each in listed if each.job == self._job]
        if not found:
            raise NoCapacityError(
                f"Slurm does not list the job {self._job} with the name and comment that it was given, so it is "
                "withdrawn. Ask the site's administrators whether a submit plugin rewrites those."
            )
        self._job = found[0].job
        return found[0]

    def failure(self, allocation: Allocation, seen: str = "") -> ProviderError:
        said = self.site.take_log(allocation) or seen or f"It left no log. The nodes must share {allocation.folder}."
        return UnknownRefusalError(f"The allocation did not come up. {allocation.standing}\n{said}")
