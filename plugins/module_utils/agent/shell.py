"""A person's shell or command, started as a job's script is: `agent.shell ROOT TERM COMMAND`."""

from __future__ import annotations

import os
import signal
import sys
from typing import Any

from ..node import containers, holds, job_shell, stages
from ..node.job_prelude import PRELUDE
from ..node.layout import Layout
from .reply import Reply

# The script comes through a pipe, so that a full disk keeps nobody out.
_PIPED_PRELUDE = f'exec 6< <(printf "exec 6<&-; %s\\n" "$3")\n{PRELUDE}'
_PIPE = "/dev/fd/6"
_IN_A_CONTAINER = 'export "PATH=$PATH:$1"; shift; exec "$BASH" --norc -c "$@"'
_OF_THE_LOGIN = ("SSH_AUTH_SOCK", "SSH_CONNECTION", "SSH_TTY", "DISPLAY")


def describe(layout: Layout, reply: Reply) -> dict[str, Any]:
    rule = holds.idle_rule(layout)
    return {"root": str(layout.root), "logins_count": not rule or rule["wait_for"] == "jobs_and_ssh"}


def command(layout: Layout, term: str, script: str) -> job_shell.Command:
    script = script or 'exec "$BASH"'
    if layout.container.exists():
        containers.revive(layout)
        record = stages.read_record(layout.container)
        terminal = ["--tty", f"--env=TERM={term}"] if os.isatty(0) and os.isatty(1) else []
        enter = [
            *record["engine"],
            "exec",
            "--interactive",
            *terminal,
            f"--workdir={record['workdir']}",
            record["name"],
        ]
        inside = ["bash", "-c", _IN_A_CONTAINER, "bash", record["programs"], _PIPED_PRELUDE, "bash", "", _PIPE, script]
        return job_shell.Command([*enter, *inside], record["env"], "/")
    kept = {name: os.environ[name] for name in _OF_THE_LOGIN if name in os.environ}
    job = job_shell.command(layout, os.devnull, {**kept, "TERM": term})
    argv = [_PIPED_PRELUDE if word == PRELUDE else word for word in job.argv[:-1]]
    return job_shell.Command([*argv, _PIPE, script], job.env, job.cwd)


def main(root: str, term: str, script: str) -> None:
    found = command(Layout(root), term, script)
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores them, and a program would inherit that
        signal.signal(number, signal.SIG_DFL)
    os.chdir(found.cwd)
    os.execvpe(found.argv[0], found.argv, found.env)


if __name__ == "__main__":
    main(*sys.argv[1:])
