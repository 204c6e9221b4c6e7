"""A cluster's Slurm jobs as `squeue` lists them. Their name and comment are a stored format."""

from __future__ import annotations

import re
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace

from ...cluster.identity import short_hash
from ...cluster.model import HEAD_SLOT, Address, Machine, State
from ...cluster.record import Record
from ...plan.offer import Place
from .about import ABOUT

FIELDS = "%i|%j|%T|%P|%D|%N|%V|%S|%e|%r|%k|%Z"
_MARK = "skylaunch1"
_COMMENT = re.compile(rf"{_MARK},(\d+),([0-9a-f]{{12}}),(\d*),([^,]+),([^,]+),([a-z2-7]+)(?:,via=(\w+))?(,.*)?")
_ENDED = (
    "BOOT_FAIL", "CANCELLED", "COMPLETED", "DEADLINE", "FAILED", "NODE_FAIL", "OUT_OF_MEMORY", "PREEMPTED", "REVOKED",
    "TIMEOUT",
)  # fmt: skip
_STATES: dict[str, State] = {
    "RUNNING": "running",
    "RESIZING": "running",
    "SIGNALING": "running",
    "COMPLETING": "deleting",
    "STAGE_OUT": "deleting",
}
_BARRED = re.compile(
    r"PartitionTimeLimit|(QOS|Account)NotAllowed|(QOS|Assoc)Max\w+Per(Job|Node)(Limit)?|QOSMin\w+"
    r"|MaxMemPerLimit|BadConstraints|Reservation(Deleted|Invalid)"
    # squeue prints a sentence in place of the reason's name where slurmctld has one.
    r"|.* permitted to use this partition.*|Reservation \S+ (was deleted|is invalid)"
)
_UNDECIDED = ("None", "SchedDefer")  # the latter where the site has the scheduler take new jobs in batches
# Slurm reckons a job without a time limit as one of a year, also where it estimates when another can start.
_NEVER_SECONDS = 300 * 24 * 3600


def job_name(key: str, first_slot: int) -> str:
    return f"{key}.{first_slot}" if first_slot else key


def way_mark(cluster: str) -> str:
    """Stands in a comment for the user's name of a way in, which may hold any character."""
    return short_hash(cluster, 8)


@dataclass(frozen=True)
class Comment:
    """The job's nodes fill the slots from `first_slot` on, in Slurm's order. Later formats may append fields."""

    first_slot: int
    token: str  # in the name of each node's folder
    seconds: int | None  # the lifetime that the user asked for, from the job's start
    tmpdir: str
    python: str
    record: Record
    via: str = ""  # the mark of the way in that submitted it

    def encode(self) -> str:
        fields = self.first_slot, self.token, self.seconds or "", self.tmpdir, self.python, self.record.encode()
        return ",".join(map(str, [_MARK, *fields])) + (f",via={self.via}" if self.via else "")

    @classmethod
    def decode(cls, text: str) -> Comment | None:
        found = _COMMENT.fullmatch(text)
        if not found or not (record := Record.decode(found[6])):
            return None
        seconds = int(found[3]) if found[3] else None
        return cls(int(found[1]), found[2], seconds, found[4], found[5], record, found[7] or "")

    def root_on(self, node: str) -> str:
        return f"{self.tmpdir.rstrip('/')}/skylaunch-{node}-{self.token}"


@dataclass(frozen=True)
class Allocation:
    job: int
    slurm_state: str
    partition: str
    size: int
    node_list: str  # as in n[1-2]
    submitted_at: int | None
    starts_at: int | None  # an estimate, while it waits
    ends_at: int | None
    reason: str
    comment: Comment
    folder: str  # on the shared disk

    @classmethod
    def parse(cls, line: str) -> Allocation | None:
        """None for a job that is not ours."""
        fields = line.split("|", FIELDS.count("|"))
        if len(fields) <= FIELDS.count("|") or not (comment := Comment.decode(fields[10])):
            return None
        job, name, state, partition, size, node_list = fields[:6]
        if not job.isdecimal() or name != job_name(comment.record.id.key, comment.first_slot):
            return None
        submitted, starts, ends = map(_moment, fields[6:9])
        count = int(size) if size.isdecimal() else 1
        return cls(
            int(job), state, partition, count, node_list, submitted, starts, ends, fields[9], comment, fields[11]
        )

    @property
    def key(self) -> str:
        return self.comment.record.id.key

    @property
    def has_ended(self) -> bool:
        return self.slurm_state in _ENDED

    @property
    def is_queued(self) -> bool:
        """Slurm has looked at it, and left it to wait."""
        return self.slurm_state == "PENDING" and self.reason not in _UNDECIDED

    @property
    def is_barred(self) -> bool:
        """Slurm takes a job that breaks a limit by itself, and leaves it pending for as long as the limit stands."""
        return self.is_queued and bool(_BARRED.fullmatch(self.reason))

    @property
    def state(self) -> State:
        return "deleting" if self.has_ended else _STATES.get(self.slurm_state, "starting")

    @property
    def slots(self) -> range:
        return range(self.comment.first_slot, self.comment.first_slot + max(self.size, 1))

    @property
    def expires_at(self) -> int | None:
        """Its time limit. Where that is the user's lifetime in whole minutes, the lifetime itself."""
        asked = (self.starts_at or 0) + (self.comment.seconds or 0)
        return asked if self.ends_at and 0 <= self.ends_at - asked < 60 and self.comment.seconds else self.ends_at

    @property
    def log(self) -> str:
        return f"{self.folder}/{self.job}.log"

    @property
    def standing(self) -> str:
        """Why it does not run, in Slurm's own words."""
        reason = "" if self.reason in ("None", "") else f" ({self.reason})"
        if self.slurm_state != "PENDING":
            return f"Slurm's job {self.job} is {self.slurm_state}{reason}."
        estimate = (
            f"expects it to start at {clock(self.starts_at)}" if self.starts_at else "has no estimate of its start"
        )
        return f"The job {self.job} is pending in {self.partition}{reason}, and Slurm {estimate}."

    def machines(self, cluster: str, nodes: Sequence[tuple[str, str]]) -> list[Machine]:
        """`nodes` has the name and the address of each, while it runs."""
        comment, runs = self.comment, self.state == "running"
        started_at = self.starts_at if runs else None
        found = []
        for slot, (node, address) in zip(self.slots, nodes or [("", "")] * len(self.slots), strict=False):
            # A shrinking that was cut off has rewritten the record of the nodes that should have left, too.
            size = comment.record.num_nodes if slot < comment.record.num_nodes else self.slots.stop
            found.append(
                Machine(
                    f"{self.job}-{slot}",
                    self.key,
                    slot,
                    self.state,
                    Place(ABOUT.name, cluster, self.partition),
                    (Address(address or None),),
                    replace(comment.record, num_nodes=size),
                    created_at=self.submitted_at,
                    started_at=started_at,
                    expires_at=self.expires_at if runs else None,
                    reason=None if runs else self.standing,
                    details={"job": str(self.job), "node": node, "comment": comment.encode(), "folder": self.folder},
                )
            )
        return found


def comment_of(machine: Machine) -> Comment:
    comment = Comment.decode(machine.details["comment"])
    if comment is None:
        raise ValueError(f"{machine.id} was not listed by this provider")
    return comment


def once_each(machines: Sequence[Machine]) -> list[Machine]:
    """Two login nodes of one Slurm list the same jobs. Taken for a twin, the second sight would be cancelled."""
    launched = {(each.key, comment_of(each).via) for each in machines if each.slot == HEAD_SLOT}
    found: dict[tuple[str, str], Machine] = {}
    for machine in sorted(machines, key=lambda each: (each.key, way_mark(each.place.region or "")) not in launched):
        found.setdefault((machine.id, comment_of(machine).token), machine)
    return list(found.values())


def clock(moment: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime(moment))


def _moment(text: str) -> int | None:
    return int(text) if text.isdecimal() and int(text) < time.time() + _NEVER_SECONDS else None
