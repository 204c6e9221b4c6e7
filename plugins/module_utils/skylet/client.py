"""Talks to a skylet. It starts afresh for every `exec`, so it imports little."""

from __future__ import annotations

import json
import time
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

from ..errors import InputError, SkyError

if TYPE_CHECKING:
    from .job_spec import JobSpec

SERVICE = "skylaunch.v1.SkyletService"
OFFSET_BYTES = 8  # each piece of a log starts with the offset after it
_CALL_SECONDS = 180.0
_OPTIONS = (
    ("grpc.enable_http_proxy", 0),
    ("grpc.max_receive_message_length", -1),
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 500),
    ("grpc.http2.bdp_probe", 0),  # keeps what is in flight, and so the skylet's memory, small
)


class NoSuchJobError(SkyError):
    pass


class SkyletUnreachableError(SkyError):
    pass


class _OlderSkyletError(SkyError):
    """It lacks the call."""


class Client:
    """Every call is safe to repeat, and is repeated for up to `patience` seconds while the skylet is away."""

    def __init__(self, address: str, patience: float = 60.0) -> None:
        import grpc

        self._address, self._patience = address, patience
        self._channel = grpc.insecure_channel(address, _OPTIONS)

    def close(self) -> None:
        self._channel.close()

    def submit(self, spec: JobSpec | dict[str, Any]) -> int:
        return self._call("Submit", spec if isinstance(spec, dict) else spec.to_json())

    def job(self, job_id: int | None = None) -> dict[str, Any]:
        """The latest, without an id."""
        return self._call("GetJob", {"id": job_id})

    def wait(self, job_id: int) -> dict[str, Any]:
        while not (job := self._call("GetJob", {"id": job_id, "wait": True}))["ended"]:
            pass
        return job

    def jobs(self, all_jobs: bool = True) -> list[dict[str, Any]]:
        """Newest first."""
        return self._call("ListJobs", {"all": all_jobs})

    def newest(self, limit: int) -> dict[str, Any]:
        """`jobs` are that many and all unfinished ones, and `left_out` counts the others."""
        try:
            return self._call("ListSome", {"limit": limit})
        except _OlderSkyletError:
            every = self.jobs()
            jobs = every[:limit] + [job for job in every[limit:] if not job["ended"]]
            return {"jobs": jobs, "left_out": len(every) - len(jobs)}

    def named(self, name: str) -> list[dict[str, Any]]:
        """Newest first. Older ones that have ended may be left out."""
        try:
            return self._call("ListSome", {"name": name})["jobs"]
        except _OlderSkyletError:
            return [job for job in self.jobs() if job["name"] == name]

    def idle_seconds_left(self) -> float | None:
        try:
            return self._call("GetIdleTime", {})
        except _OlderSkyletError:
            return None

    def cancel(self, ids: Iterable[int] | None = None, all_jobs: bool = False) -> list[int]:
        """With neither, the latest job. Returns those that had not ended, once their processes have gone."""
        return self._call("Cancel", {"ids": list(ids or ()), "all": all_jobs})

    def follow(
        self, job_id: int | None, offset: int = 0, follow: bool = True, tail: int = 0, rank: int | None = None
    ) -> Iterator[tuple[int, bytes]]:
        """Yields the offset after each piece of the log, and the piece. An empty one means that the job is quiet."""
        import grpc

        request = {"id": job_id or self.job()["id"], "offset": offset, "follow": follow, "tail": tail, "rank": rank}
        last_heard = time.monotonic()
        while True:
            stream = self._channel.unary_stream(f"/{SERVICE}/Follow")(json.dumps(request).encode())
            try:
                for number, message in enumerate(stream):
                    offset = int.from_bytes(message[:OFFSET_BYTES], "big")
                    request.update(offset=offset, tail=0)
                    if number:  # the first only says where the log starts
                        yield offset, message[OFFSET_BYTES:]
                    last_heard = time.monotonic()
                return
            except grpc.RpcError as error:
                self._pause_or_raise(error, last_heard)
            finally:
                stream.cancel()

    def _call(self, method: str, request: dict[str, Any]) -> Any:
        import grpc

        call = self._channel.unary_unary(f"/{SERVICE}/{method}")
        away_since = None
        while True:
            try:
                return json.loads(call(json.dumps(request).encode(), timeout=_CALL_SECONDS))
            except grpc.RpcError as error:
                away_since = away_since or time.monotonic()
                self._pause_or_raise(error, away_since)

    def _pause_or_raise(self, error: Any, away_since: float) -> None:
        code = error.code().name
        if code in ("UNAVAILABLE", "CANCELLED") and time.monotonic() - away_since < self._patience:
            time.sleep(0.1)
        elif code in ("UNAVAILABLE", "CANCELLED", "DEADLINE_EXCEEDED"):
            raise SkyletUnreachableError(f"The skylet does not answer at {self._address}. Run launch to restart it.")
        elif code == "UNIMPLEMENTED":
            raise _OlderSkyletError(f"{error.details()} Run launch to upgrade the skylet.")
        else:
            raise {"NOT_FOUND": NoSuchJobError, "INVALID_ARGUMENT": InputError}.get(code, SkyError)(error.details())
