"""The jobs, in SQLite. A job's variables and whole scripts are in no row, but in a private file until it starts."""

from __future__ import annotations

import json
import logging
import time
import uuid
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

from ..errors import SkyError
from ..node import reserve
from ..node.layout import Layout
from ..node.stages import write_private
from .database import Database
from .job_spec import JobSpec

log = logging.getLogger(__name__)

SCHEMA_VERSION = 1
INIT, PENDING, SETTING_UP, RUNNING = UNFINISHED = ("INIT", "PENDING", "SETTING_UP", "RUNNING")
SUCCEEDED, FAILED, FAILED_SETUP, FAILED_DRIVER, CANCELLED = (
    "SUCCEEDED", "FAILED", "FAILED_SETUP", "FAILED_DRIVER", "CANCELLED",
)  # fmt: skip

_SCHEMA = f"""
CREATE TABLE jobs (
    id INTEGER PRIMARY KEY AUTOINCREMENT, request_id TEXT UNIQUE NOT NULL, username TEXT NOT NULL,
    status TEXT NOT NULL, details TEXT NOT NULL
);
CREATE INDEX jobs_by_status ON jobs (status);
PRAGMA user_version = {SCHEMA_VERSION}
"""


@dataclass
class Job:
    id: int = 0
    status: str = INIT
    username: str = ""
    token: str = field(default_factory=lambda: uuid.uuid4().hex[:12])  # ids repeat when a head is replaced
    name: str = "-"
    submitted_at: float = field(default_factory=time.time)
    started_at: float | None = None
    ended_at: float | None = None
    run_timestamp: str = ""
    resources: str = ""
    metadata: str = "{}"
    task_id: str | None = None
    managed_job: dict[str, Any] | None = None
    log_dir: str | None = None  # where the client chose one
    log_start: int = 0  # that folder's log may hold an earlier job's output
    script_path: str | None = None  # set by QueueJob; such a job runs on the head and its log has no marks
    nodes: list[int] = field(default_factory=list)  # hosts, in rank order
    gpus: list[list[str]] = field(default_factory=list)
    gpu_share: float = 0
    pid: int | None = None
    launched: bool = False  # every rank has been started
    cancel_reason: str | None = None
    exit_codes: list[int] = field(default_factory=list)
    failed_rank: int | None = None
    failed_log: str | None = None
    reason: str | None = None
    message: str = ""
    archive_due: bool = False
    idle_gpu_minutes: float | None = None
    command: str = ""  # the start of `run`, without secrets, for `queue`

    @property
    def ended(self) -> bool:
        return self.status not in UNFINISHED

    @property
    def key(self) -> str:
        return f"{self.id}-{self.token}"


_FIELDS = frozenset(known.name for known in fields(Job))


class Store:
    """A change that the disk has no room for holds all the same, in memory, until `save` succeeds."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._specs = layout.skylet / "specs"
        self._unsaved: dict[int, Job] = {}
        path = layout.skylet / "jobs.db"
        path.touch(mode=0o600)
        self._db = Database(path, "the list of jobs is lost and unfinished jobs are ended; files and logs stay.")
        if self._db.version > SCHEMA_VERSION:
            raise SkyError(f"{path} was written by a newer Skylaunch (schema {self._db.version}). Upgrade this one.")
        if not self._db.version:
            self._db.create(_SCHEMA, layout.jobs.glob("*"))
        self._db.verify()

    def add(self, job: Job, request_id: str | None = None) -> Job:
        insert = "INSERT INTO jobs (request_id, username, status, details) VALUES (?, ?, ?, ?)"
        job.id = self._db.insert(insert, request_id or job.token, job.username, job.status, json.dumps(vars(job)))
        return job

    def update(self, job_id: int, **changes: Any) -> Job:
        with self._db.lock:
            job = self._unsaved[job_id] = replace(self._select("id = ?", job_id)[0], **changes)
            # The reserve is spent on an outcome only: a job that runs would take it.
            if not self.save() and not (job.ended and reserve.make_room(self._layout) and self.save()):
                log.warning("Job %s is %s, which can't be written to %s for now", job_id, job.status, self._db.path)
        return job

    def save(self) -> bool:
        """Returns whether the disk has every change."""
        with self._db.lock:
            for job in list(self._unsaved.values()):
                row = (job.status, json.dumps(vars(job)), job.id)
                try:
                    self._db.rows("UPDATE jobs SET status = ?, details = ? WHERE id = ?", *row)
                except OSError:
                    return False
                del self._unsaved[job.id]
        return True

    def _select(self, condition: str, *values: Any) -> list[Job]:
        with self._db.lock:
            rows = self._db.rows(f"SELECT id, details FROM jobs WHERE {condition}", *values)
            return [self._unsaved.get(job_id) or self._decode(job_id, details) for job_id, details in rows]

    def _decode(self, job_id: int, details: str) -> Job:
        known = {name: value for name, value in self._db.decode(details).items() if name in _FIELDS}
        return Job(**{**known, "id": job_id})

    def _first(self, condition: str, *values: Any) -> Job | None:
        return next(iter(self._select(f"{condition} LIMIT 1", *values)), None)

    def get(self, job_id: int) -> Job | None:
        return self._first("id = ?", job_id) if abs(job_id) < 1 << 63 else None

    def latest(self, username: str | None = None) -> Job | None:
        return self._first("username = coalesce(?, username) ORDER BY id DESC", username)

    def requested(self, request_id: str) -> Job | None:
        return self._first("request_id = ?", request_id)

    def oldest(self, status: str) -> Job | None:
        with self._db.lock:
            if self._unsaved:
                return next(reversed(self.jobs((status,))), None)
            return self._first("status = ? ORDER BY id", status)

    def jobs(self, statuses: tuple[str, ...] | None = None, username: str | None = None) -> list[Job]:
        """Newest first."""
        with self._db.lock:
            among = ""
            if statuses:
                unsaved = ", ".join(map(str, self._unsaved))
                among = f"(status IN ({', '.join('?' * len(statuses))}) OR id IN ({unsaved})) AND "
            found = self._select(f"{among}username = coalesce(?, username) ORDER BY id DESC", *statuses or (), username)
        return [job for job in found if not statuses or job.status in statuses]

    def newest(self, limit: int) -> tuple[list[Job], int]:
        """That many and all unfinished ones, newest first; and how many others there are."""
        with self._db.lock:
            found = {job.id: job for job in self._select("1 ORDER BY id DESC LIMIT ?", limit) + self.jobs(UNFINISHED)}
            count = self._db.rows("SELECT count(*) FROM jobs")[0][0]
        return [found[job_id] for job_id in sorted(found, reverse=True)], count - len(found)

    def named(self, name: str) -> list[Job]:
        """Newest first."""
        candidates = self._select("instr(details, ?) ORDER BY id DESC", json.dumps({"name": name})[1:-1])
        return [job for job in candidates if job.name == name]

    def log_dir(self, job: Job) -> Path:
        return Path(job.log_dir) if job.log_dir else self._layout.jobs / str(job.id)

    def save_spec(self, job: Job, spec: JobSpec) -> None:
        write_private(self._specs / job.token, json.dumps(spec.to_json()))

    def spec(self, job: Job) -> JobSpec | None:
        try:
            return JobSpec.from_json(json.loads((self._specs / job.token).read_text()))
        except (FileNotFoundError, ValueError):
            return None

    def forget_spec(self, job: Job) -> None:
        try:
            (self._specs / job.token).unlink(missing_ok=True)
        except OSError as error:  # the next skylet tries again
            log.warning("Could not remove the variables of job %s: %s", job.id, error)

    def forget_specs_except(self, jobs: list[Job]) -> None:
        kept = {job.token for job in jobs}
        for path in self._specs.glob("*"):
            if path.name not in kept:
                path.unlink()
