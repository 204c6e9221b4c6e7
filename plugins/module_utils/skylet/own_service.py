"""The service that the playbooks use. Its messages are JSON, so that a client starts without loading protobuf."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator
from typing import Any

from ..errors import InputError
from . import job_env, store, wire
from .client import OFFSET_BYTES, SERVICE
from .context import Context
from .idle import IdleWatch
from .job_spec import JobSpec
from .log_reading import LogReader, last_lines
from .scheduler import Scheduler
from .store import Job

_SHOWN = (
    "id", "name", "username", "status", "ended", "submitted_at", "started_at", "ended_at", "resources", "nodes",
    "exit_codes", "failed_rank", "reason", "message", "idle_gpu_minutes", "command",
)  # fmt: skip
_LONGEST_WAIT = 30.0


class OwnService:
    def __init__(self, context: Context, scheduler: Scheduler, logs: LogReader, idle: IdleWatch) -> None:
        self._idle = idle
        self._context, self._store, self._scheduler, self._logs = context, context.store, scheduler, logs

    def handler(self) -> Any:
        import grpc

        calls = {"Submit": self.submit, "GetJob": self.get_job, "ListJobs": self.list_jobs, "Cancel": self.cancel}
        handlers = {name: wire.unary(call, _parse, _pack) for name, call in calls.items()}
        handlers["ListSome"] = wire.unary(self.list_some, _parse, _pack)
        handlers["GetIdleTime"] = wire.unary(lambda request: self._idle.seconds_left(), _parse, _pack)
        handlers["Follow"] = wire.streaming(self.follow, _parse, _pack_piece)
        return grpc.method_handlers_generic_handler(SERVICE, handlers)

    def submit(self, request: dict[str, Any]) -> int:
        return self._scheduler.submit(JobSpec.from_json(request)).id

    def get_job(self, request: dict[str, Any]) -> dict[str, Any]:
        return self._row(self._scheduler.await_end(request.get("id"), _LONGEST_WAIT if request.get("wait") else 0))

    def list_jobs(self, request: dict[str, Any]) -> list[dict[str, Any]]:
        return [self._row(job) for job in self._store.jobs(None if request.get("all") else store.UNFINISHED)]

    def list_some(self, request: dict[str, Any]) -> dict[str, Any]:
        """The `limit` newest, or the newest of one `name`; and either way those that are unfinished."""
        if "name" in request:
            named = self._store.named(request["name"])
            jobs = named[:1] + [job for job in named[1:] if not job.ended]
            left_out = len(named) - len(jobs)
        else:
            jobs, left_out = self._store.newest(request["limit"])
        return {"jobs": [self._row(job, with_lines=False) for job in jobs], "left_out": left_out}

    def cancel(self, request: dict[str, Any]) -> list[int]:
        if request.get("all"):
            return self._scheduler.cancel([job.id for job in self._store.jobs(store.UNFINISHED)])
        return self._scheduler.cancel([self._scheduler.find(job_id).id for job_id in request.get("ids") or [None]])

    def follow(self, request: dict[str, Any], is_wanted: Callable[[], bool]) -> Iterator[tuple[int, bytes]]:
        options = {name: request[name] for name in ("offset", "follow", "tail", "rank") if name in request}
        return self._logs.read(self._scheduler.find(request.get("id")).id, is_wanted=is_wanted, **options)

    def _row(self, job: Job, with_lines: bool = True) -> dict[str, Any]:
        folder = self._store.log_dir(job)
        row = {
            **{name: getattr(job, name) for name in _SHOWN},
            "task_id": job_env.task_id(self._context.settings, job),
            "log_dir": str(folder),
            "last_lines": last_lines(folder / job.failed_log) if job.failed_log and with_lines else "",
            "waiting_for": self._scheduler.waiting_for(job),
        }
        if job.managed_job:
            tasks = [{**task, "status": job.status} for task in job.managed_job["tasks"]]
            row["managed_job"] = {**job.managed_job, "tasks": tasks}
        return row


def _parse(message: bytes) -> dict[str, Any]:
    try:
        request = json.loads(message)
    except ValueError:
        request = None
    if not isinstance(request, dict):
        raise InputError("A request must be a JSON object.")
    return request


def _pack(answer: Any) -> bytes:
    return json.dumps(answer).encode()


def _pack_piece(piece: tuple[int, bytes]) -> bytes:
    return piece[0].to_bytes(OFFSET_BYTES, "big") + piece[1]
