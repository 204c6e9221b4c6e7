"""Runs the command that takes an ended job's logs off the cluster."""

from __future__ import annotations

import logging
import subprocess
import time

from ..masking import Masker
from . import job_env, programs
from .context import Context
from .job_spec import JobSpec
from .store import Job

log = logging.getLogger(__name__)
_PAUSES = (0, 2, 10)
_LIMIT_SECONDS = 1800


def archive(context: Context, job: Job, spec: JobSpec | None) -> None:
    """It gives up in the end, because the idle rule waits for it."""
    complaint = ""
    if spec and spec.archive_command:
        argv = [*programs.expand(spec.archive_command, context.layout), str(context.store.log_dir(job))]
        env = programs.helper_environment(context.layout, {**spec.envs, **spec.secrets, **spec.archive_env})
        masker = Masker([*job_env.secrets_of(spec), *spec.archive_env.values()])
        for pause in _PAUSES:
            context.vitals.expect(job.key, 2 * _LIMIT_SECONDS)
            time.sleep(pause)
            complaint = masker.mask(_try(argv, env))[-500:]
            if not complaint:
                break
            log.warning("Could not archive the logs of job %s: %s", job.id, complaint)
    message = f"{job.message} Its logs could not be archived: {complaint}".strip() if complaint else job.message
    context.store.update(job.id, archive_due=False, message=message)
    context.store.forget_spec(job)


def _try(argv: list[str], env: dict[str, str]) -> str:
    """What went wrong, if anything."""
    try:
        done = subprocess.run(
            argv, env=env, stdin=subprocess.DEVNULL, capture_output=True, timeout=_LIMIT_SECONDS, check=False
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        return str(error)
    return (done.stderr.decode(errors="replace").strip() or f"exit code {done.returncode}") if done.returncode else ""
