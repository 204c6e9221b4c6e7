"""Shows a job's output while it runs, and keeps a whole copy on the controller."""

from __future__ import annotations

import contextlib
import re
import time
from collections.abc import Sequence
from dataclasses import replace

from ..errors import SkyError
from ..remote.connect import is_passing
from ..waiting import Say, backoff
from . import last_lines, locate
from .environment import Environment
from .log_copy import LogCopy, LogCopyError
from .model import Cluster, Job
from .nodes import Node
from .request import Request

# AWX shows 1 MiB of a job's output, and the outcome must still fit after the log.
_AWX_LIMIT = 768 * 1024
_TERMINAL_LIMIT = 32 * 1024 * 1024


class JobFailedError(SkyError):
    """The job ended, and not well. `brief` is for a reader who has just seen its output."""

    def __init__(self, failures: Sequence[tuple[str, str | None]]) -> None:
        """For each job, how it ended and where its log is."""
        wheres = [(how, f"\nThe whole log is in {log_file}") for how, log_file in failures]
        super().__init__("\n".join(how + where for how, where in wheres))
        self.brief = "\n".join(last_lines.unless_shown(how) + where for how, where in wheres)


def with_prefix(env: Environment, prefix: str) -> Environment:
    """Every line that is said or shown begins with `prefix`, which tells apart the jobs of a sweep."""
    reporter, at_start = env.reporter, True

    def say(text: str) -> None:
        reporter.say(re.sub(r"(^|\n|\r)(?=[^\r\n])", lambda found: found[1] + prefix, text))

    def output(data: bytes) -> None:
        nonlocal at_start
        begins = rb"(^|\n|\r)(?=[^\r\n])" if at_start else rb"(\n|\r)(?=[^\r\n])"
        at_start = data.endswith((b"\n", b"\r")) if data else at_start
        if reporter.output:
            reporter.output(re.sub(begins, lambda found: found[1] + prefix.encode(), data))

    return replace(env, reporter=replace(reporter, say=say, output=reporter.output and output))


def log_limit(request: Request) -> int:
    """How many bytes of a job's output are shown."""
    return request.get("log_limit", _AWX_LIMIT if request.awx else _TERMINAL_LIMIT)


class Echo:
    """Prints a log's lines, up to a limit in bytes."""

    def __init__(self, env: Environment, request: Request, copy: LogCopy) -> None:
        self._say: Say = env.say
        self._output = env.reporter.output
        self._copy = copy
        self._room = log_limit(request)
        self._unfinished = b""

    @property
    def is_cut(self) -> bool:
        return self._room < 0

    def show(self, data: bytes) -> None:
        if self.is_cut:
            return
        text, self._room = self._unfinished + data[: self._room], self._room - len(data)
        cut = max(text.rfind(b"\n"), text.rfind(b"\r")) + 1
        self._unfinished = text[cut:]
        if cut and self._output:
            self._output(text[:cut])
        elif cut:
            self._say(text[: cut - 1].decode(errors="replace"))
        if self.is_cut:
            self._unfinished = b""
            whole = "" if self._copy.failure else f" All of it goes to {self._copy.path}"
            self._say(f"The rest of the output is not shown (sky_log_limit).{whole}")

    def close(self) -> None:
        if self._unfinished and self._output:
            self._output(self._unfinished + b"\n")
        elif self._unfinished:
            self._say(self._unfinished.decode(errors="replace"))


def follow(
    env: Environment,
    request: Request,
    head: Node,
    queued: Job,
    until_end: bool = True,
    tail: int = 0,
    relay: str = "jobs",
) -> Job:
    """Returns the job as it stands at the end. After a dropped connection the log resumes at the very byte."""
    job = queued.state
    stamp = time.strftime("%Y%m%d-%H%M%S", time.gmtime(job["submitted_at"]))
    path = env.home / "logs" / head.machine.key / f"{stamp}-job-{job['id']}{'-tail' if tail else ''}.log"
    env.note(followed := replace(queued, log_file=str(path), was_followed=True))
    copy = LogCopy(path, bool(tail), env.say)
    echo = Echo(env, request, copy)
    position = failures = 0
    pauses = backoff()
    with contextlib.closing(copy):

        def receive(offset: int, data: bytes) -> None:
            nonlocal position, failures, pauses
            copy.write(data)
            position, failures, pauses = offset, 0, backoff()
            echo.show(data)

        while True:
            asked = {"job_id": job["id"], "offset": position, "until_end": until_end, "tail": 0 if position else tail}
            began = time.monotonic()
            try:
                job = head.runtime_agent.call_once(f"{relay}.follow", asked, receive)
                break
            except SkyError as error:
                # A quiet job can be followed for days, and its drops must not add up.
                failures, pauses = (1, backoff()) if time.monotonic() - began > 60 else (failures + 1, pauses)
                if lost := locate.losses(env, head.machine.place, head.machine.slot):
                    raise SkyError(
                        f"{lost[0]}\nJob {job['id']} ended with it. Run launch to repair the cluster."
                    ) from error
                if not is_passing(error) or failures >= head.channel.tries:
                    raise SkyError(f"{error}\nJob {job['id']} may still be running: logs follows it again.") from error
                env.say(f"The connection dropped; job {job['id']} goes on. Reconnecting.")
                time.sleep(next(pauses))
        copy.close(flush=bool(request.get("down")))
    echo.close()
    followed = replace(followed, state=job, log_file=None if copy.failure else str(path), was_cut=echo.is_cut)
    env.note(followed)
    if copy.failure:
        outcome = f"Job {job['id']} is {job['status']}. {job['message'] or ''}".strip()
        verb = "logs" if relay == "jobs" else "jobs_logs"
        raise LogCopyError(f"{copy.failure}\n{outcome}\nThe cluster has its whole log. Make room, and run {verb}.")
    return followed


def raise_unless_succeeded(env: Environment, cluster: Cluster, ended: Job) -> None:
    job = ended.state
    if job["status"] == "SUCCEEDED":
        return
    parts = [f"Job {job['id']} ended as {job['status']}. {job['message'] or ''}".strip()]
    if job["reason"] not in ("setup", "cancelled"):  # a lost node may also show as another rank's failed command
        parts += locate.losses(env, cluster.place)
    how = last_lines.added("\n".join(parts), job["last_lines"])
    raise JobFailedError([(last_lines.not_shown(how) if ended.was_cut else how, ended.log_file)])
