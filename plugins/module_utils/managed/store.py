"""The jobs controller's state. Submissions and cancellations are written by the agent; all else by the daemon."""

from __future__ import annotations

import json
import time
from pathlib import Path

from ..errors import InputError, SkyError
from ..skylet.database import Database
from .model import LIVE, Job, PoolOrder, PoolState, as_json
from .serve_model import ServiceOrder, ServiceState

FORMAT = 1
_WHAT_IS_LOST = (
    "the list of jobs, pools and services is lost, and their logs stay. status shows the clusters of those that were "
    "live, which you then end with down."
)
_SCHEMA = f"""
CREATE TABLE IF NOT EXISTS jobs (
    id INTEGER PRIMARY KEY AUTOINCREMENT, folder TEXT UNIQUE NOT NULL,
    live INTEGER NOT NULL DEFAULT 1, cancelled INTEGER NOT NULL DEFAULT 0, data TEXT NOT NULL
);
CREATE INDEX IF NOT EXISTS live_jobs ON jobs (live, cancelled);
CREATE TABLE IF NOT EXISTS pools (name TEXT PRIMARY KEY, wanted TEXT NOT NULL, state TEXT NOT NULL DEFAULT '{{}}');
PRAGMA user_version = {FORMAT}
"""
# Apart, as it is added to a database that has none. Earlier versions pass it by, and its rows name their own format.
_SERVICES = "CREATE TABLE IF NOT EXISTS services (name TEXT PRIMARY KEY, wanted TEXT NOT NULL, state TEXT DEFAULT '{}')"


class Store:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        for path in (folder, folder / "logs", folder / "submissions"):
            path.mkdir(mode=0o700, exist_ok=True)
        self._database = Database(folder / "jobs.db", _WHAT_IS_LOST)
        self._rows, self._decode = self._database.rows, self._database.decode
        found = self._database.version
        if found > FORMAT:
            raise SkyError(f"The jobs database has format {found}, from a newer Skylaunch. Upgrade this one.")
        if found == 0:
            self._database.create(_SCHEMA, folder.glob("logs/*"))
        self._rows(_SERVICES)

    def log_file(self, job_id: int) -> Path:
        return self.folder / "logs" / f"{job_id}.log"

    def submission(self, name: str) -> Path:
        return self.folder / "submissions" / name

    def add(self, job: Job) -> int:
        """Adding the same submission again gives the same id."""
        with self._database.transaction():
            if known := self._rows("SELECT id FROM jobs WHERE folder = ?", job.folder):
                return int(known[0][0])
            if job.pool is not None and not any(
                order.name == job.pool and not order.is_ending for order, _state in self.pools()
            ):
                raise InputError(f"sky_pool: there is no pool named {job.pool!r}. Make it with pool_apply.")
            job.id = self._rows("INSERT INTO jobs (folder, data) VALUES (?, '') RETURNING id", job.folder)[0][0]
            job.submitted_at = time.time()
            for step in job.steps:
                step.task_id = step.task_id.replace("{id}", str(job.id))
            self.save(job)
        return job.id

    def save(self, job: Job) -> None:
        data = json.dumps(job.to_json())
        self._rows("UPDATE jobs SET data = ?, live = ? WHERE id = ?", data, job.status in LIVE, job.id)

    def job(self, job_id: int | None) -> tuple[Job, bool]:
        """The job, by default the latest, and whether it was cancelled."""
        rows = self._rows(
            "SELECT data, cancelled FROM jobs WHERE ?1 IS NULL OR id = ?1 ORDER BY id DESC LIMIT 1", job_id
        )
        if not rows:
            raise InputError(f"There is no managed job {job_id or 'yet'}. jobs_queue lists them.")
        return Job.from_json(self._decode(rows[0][0])), bool(rows[0][1])

    def jobs(self, only_live: bool = False, after: int = 0) -> list[tuple[Job, bool]]:
        query = "SELECT data, cancelled FROM jobs WHERE id > ? AND live >= ? ORDER BY id"
        return [(Job.from_json(self._decode(data)), bool(flag)) for data, flag in self._rows(query, after, only_live)]

    def cancel(self, job_id: int) -> None:
        self._rows("UPDATE jobs SET cancelled = 1 WHERE id = ? AND live", job_id)

    def cancelled_ids(self) -> set[int]:
        return {row[0] for row in self._rows("SELECT id FROM jobs WHERE live = 1 AND cancelled = 1")}

    def pools(self) -> list[tuple[PoolOrder, PoolState]]:
        rows = self._rows("SELECT wanted, state FROM pools ORDER BY name")
        return [(PoolOrder(**self._decode(wanted)), PoolState.from_json(self._decode(state))) for wanted, state in rows]

    def order_pool(self, order: PoolOrder) -> None:
        query = "INSERT INTO pools (name, wanted) VALUES (?1, ?2) ON CONFLICT (name) DO UPDATE SET wanted = ?2"
        self._rows(query, order.name, json.dumps(as_json(order)))

    def save_pool(self, name: str, state: PoolState) -> None:
        self._rows("UPDATE pools SET state = ? WHERE name = ?", json.dumps(as_json(state)), name)

    def drop_pool(self, order: PoolOrder) -> None:
        """Unless it has been ordered anew."""
        self._rows("DELETE FROM pools WHERE name = ? AND wanted = ?", order.name, json.dumps(as_json(order)))

    def service_orders(self) -> list[ServiceOrder]:
        return [ServiceOrder.from_json(self._decode(row[0])) for row in self._rows("SELECT wanted FROM services")]

    def services(self) -> list[tuple[ServiceOrder, ServiceState]]:
        rows = [map(self._decode, row) for row in self._rows("SELECT wanted, state FROM services ORDER BY name")]
        return [(ServiceOrder.from_json(wanted), ServiceState.from_json(state)) for wanted, state in rows]

    def order_service(self, order: ServiceOrder) -> None:
        query = "INSERT INTO services (name, wanted) VALUES (?1, ?2) ON CONFLICT (name) DO UPDATE SET wanted = ?2"
        self._rows(query, order.name, json.dumps(order.to_json()))

    def save_service(self, name: str, state: str) -> None:
        """`state` is a `ServiceState` as JSON."""
        self._rows("UPDATE services SET state = ? WHERE name = ?", state, name)

    def drop_service(self, name: str) -> None:
        self._rows("DELETE FROM services WHERE name = ?", name)

    def has_work(self) -> bool:
        tables = ("jobs WHERE live = 1", "pools", "services")
        return bool(self._rows(" UNION ".join(f"SELECT 1 FROM {each}" for each in tables) + " LIMIT 1"))
