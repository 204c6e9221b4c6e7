"""Starts a cluster's agents while the command is still loading, which takes about as long as they do.

It goes by what the last command wrote down, and only over connections that are still open. An agent does nothing until
it is asked, and it is used only if the engine then wants exactly that one. This file imports nothing that is slow.
"""

from __future__ import annotations

import json
import os
import subprocess
import tempfile

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from typing import IO, Any

FILE = "agents.json"  # in a cluster's cache
FORMAT = 1
_started: list[tuple[list[str], dict[str, str] | None, subprocess.Popen[bytes], IO[bytes]]] = []


def begin(words: list[str]) -> None:
    """`words` are the command line's, not yet parsed. A wrong guess costs a little time."""
    if words[:1] not in (["launch"], ["exec"]) or {"--dryrun", "--help", "-h"} & set(words):
        return
    sends_files = any(word.endswith((".yaml", ".yml")) or word.startswith("--workdir") for word in words)
    modules = [*[".nodes"] * (words[0] == "launch"), *[".files"] * sends_files]
    clusters = os.path.join(os.path.expanduser(os.environ.get("SKYLAUNCH_HOME") or "~/.skylaunch"), "clusters")
    try:
        records = [_read(os.path.join(clusters, key, FILE)) for key in os.listdir(clusters)]
        named = [each for field in ("name", "task") for each in records if each and each[field] in words[1:]]
        for agent in named[0]["agents"] if named else ():
            if (agent["for_jobs"] or modules) and (agent["socket"] is None or os.path.exists(agent["socket"])):
                _start(agent, [".jobs", "grpc"] if agent["for_jobs"] else modules)
    except (OSError, LookupError, TypeError, ValueError):
        return


def take(command: list[str], env: Mapping[str, str] | None) -> tuple[subprocess.Popen[bytes], IO[bytes]] | None:
    for started in list(_started):
        if started[:2] == (command, env):
            _started.remove(started)
            return started[2:]
    return None


def end() -> None:
    """Those that were not taken."""
    while _started:
        _command, _env, process, errors = _started.pop()
        with process, errors:
            process.kill()


def _read(path: str) -> dict[str, Any] | None:
    try:
        with open(path) as file:
            record = json.load(file)
    except (OSError, ValueError):
        return None
    return record if isinstance(record, dict) and record.get("format") == FORMAT else None


def _start(agent: dict[str, Any], modules: list[str]) -> None:
    names = agent["variables"]
    env = None if names is None else {name: os.environ[name] for name in names if name in os.environ}
    errors = tempfile.TemporaryFile()  # noqa: SIM115 - it lives as long as the process
    process = subprocess.Popen(agent["command"], env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=errors)
    _started.append((agent["command"], env, process, errors))
    if process.stdin:
        call = {"call": "early.load", "arguments": {"modules": modules}}
        os.write(process.stdin.fileno(), json.dumps(call).encode() + b"\n")
