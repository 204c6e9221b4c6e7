"""Puts `reap` in the user's crontab, for those who have no AWX."""

from __future__ import annotations

import json
import shlex
import shutil
import subprocess
import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..cluster.provider import About
from ..errors import InputError, SkyError
from ..masking import looks_like_credential
from ..node.stages import write_private
from .environment import Environment
from .request import Request

FORMAT = 1
_PLAYBOOK = Path(__file__).resolve().parents[3] / "playbooks" / "reap.yml"
_VARIABLES = ("cluster", "owner", "infra", "providers", "ssh_key", "ledger")
_ENVIRONMENT = ("PATH", "HOME", "LANG", "LC_ALL", "XDG_CONFIG_HOME", "ANSIBLE_CONFIG", "ANSIBLE_COLLECTIONS_PATH")
_CRONTAB_SECONDS = 60


def ensure_timer(env: Environment, request: Request, minutes: int, providers: Sequence[About]) -> bool:
    """Every so many minutes, with the scope and the settings of this run. -1 removes the timer."""
    folder = env.home / "reap-timer"
    script = folder / "run.sh"
    if "%" in str(script) or not str(script).isprintable():
        raise InputError(f"cron can't run a program in {folder}. Set SKYLAUNCH_HOME to a path without a % sign.")
    command = f"sh {shlex.quote(str(script))}"
    files = _files(env, request, folder, providers) if minutes > 0 else {}
    before = _crontab()
    after = [line for line in before if not line.endswith(f" {command}")]
    after += [f"{f'*/{minutes}' if minutes < 60 else 0} * * * * {command}"] if files else []
    stale = {path: text for path, text in files.items() if not path.exists() or path.read_text() != text}
    changed = bool(stale) or sorted(after) != sorted(before)
    if changed:
        env.differs(f"+ a timer that runs reap every {minutes} min" if files else "- the timer of reap")
    if changed and not env.check_mode:
        for path, text in stale.items():
            write_private(path, text)
        _run_crontab("-", given="".join(f"{line}\n" for line in after))
        if not files:
            shutil.rmtree(folder, ignore_errors=True)
    env.say(
        f"Timer: cron runs reap every {minutes} min while this machine is on. Its last output is in {folder}/last.log."
        if files
        else "Timer: none."
    )
    return changed


def _files(env: Environment, request: Request, folder: Path, providers: Sequence[About]) -> dict[Path, str]:
    names = [*_ENVIRONMENT, *(name for about in providers for name in about.credential_variables)]
    environ = _without_secrets({name: request.environ[name] for name in names if request.environ.get(name)})
    config = {name: _without_secrets(settings) for name, settings in request.config.items()}
    for about in providers:
        bare = replace(env.context(about.name), environ=environ, settings=config.get(about.name, {}))
        if about.capabilities.rented and not about.has_credentials(bare):
            raise InputError(
                f"sky_timer_minutes: the timer stores no secret, so it needs {about.title}'s credentials in a file. "
                f"{about.credentials_hint} Or leave {about.name} out, with sky_providers."
            )
    variables = {f"sky_{name}": request.values[name] for name in _VARIABLES if name in request.values}
    variables |= {"sky_cluster": request.cluster.name} if request.names_a_cluster else {}
    variables |= {"sky_config": config} if config else {}
    if (seconds := request.get("stopped_age")) is not None:
        variables["sky_stopped_age"] = f"{seconds:.0f}s"
    settings = [f"{name}={value}" for name, value in {**environ, "SKYLAUNCH_HOME": request.home}.items()]
    argv = [sys.executable, "-m", "ansible", "playbook", str(_PLAYBOOK), "-e", "@variables.json"]
    script = [
        f"# Written by skylaunch.cluster.reap, format {FORMAT}.",
        f"cd {shlex.quote(str(folder))} || exit",
        f"{shlex.join(['env', 'LANG=C.UTF-8', *settings, *argv])} </dev/null >last.log 2>&1 && exit",
        "cat last.log  # cron mails what is printed",
        "exit 1\n",
    ]
    as_json = json.dumps(_never_templated(json.loads(json.dumps(variables, default=str))), indent=1)
    return {folder / "run.sh": "\n".join(script), folder / "variables.json": as_json}


def _without_secrets(named: Any) -> Any:
    if not isinstance(named, Mapping):
        return named
    kept = {name: value for name, value in named.items() if not _is_secret(str(name), value)}
    return {name: _without_secrets(value) for name, value in kept.items()}


def _is_secret(name: str, value: object) -> bool:
    is_path = isinstance(value, str) and value.startswith(("/", "~/"))
    return not (is_path or isinstance(value, bool)) and looks_like_credential(name.replace("-", "_"), str(value))


def _never_templated(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _never_templated(member) for name, member in value.items()}
    if isinstance(value, list):
        return [_never_templated(member) for member in value]
    return {"__ansible_unsafe": value} if isinstance(value, str) else value


def _crontab() -> list[str]:
    return _run_crontab("-l").splitlines()


def _run_crontab(argument: str, given: str = "") -> str:
    try:
        done = subprocess.run(
            ["crontab", argument], input=given, capture_output=True, text=True, timeout=_CRONTAB_SECONDS, check=False
        )
    except FileNotFoundError:
        raise InputError("sky_timer_minutes needs cron. Install the package cron, or cronie, and start it.") from None
    except subprocess.TimeoutExpired:
        raise SkyError(f"crontab did not answer within {_CRONTAB_SECONDS} s.") from None
    # Any other failure to list must not be taken for an empty table, which would then replace the user's.
    if done.returncode and not (argument == "-l" and "no crontab for" in done.stderr):
        raise SkyError(f"crontab {argument} failed: {done.stderr.strip()}")
    return done.stdout
