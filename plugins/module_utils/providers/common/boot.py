"""What a rented machine runs on every boot: its watchdog, its login user and the controller's key."""

from __future__ import annotations

import math
import re
import shlex
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

from ...cluster.model import Lifetime
from ...errors import InputError
from ...node import boot, layout
from ...template_folder import TEMPLATES

WATCHDOG_PROGRAM = "/usr/local/sbin/skylaunch-watchdog"
RESTART_GRACE_SECONDS = 900
_USER_NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.-]{0,31}")


def boot_script(
    lifetime: Lifetime,
    user: str,
    public_key: str,
    end_command: str | Sequence[str] | None = None,
    *,
    power_off: bool = True,
    commands: Sequence[str] = (),
    restart_grace: int = RESTART_GRACE_SECONDS,
    volumes: Sequence[str] = (),
    runs_once: bool = False,
) -> str:
    """A POSIX shell script for root to run on every boot. It returns at once and leaves the watchdog running.

    To end the machine the watchdog tries `end_command` (a shell line, or a program and its arguments), and powers off
    if the machine is still there. With `power_off=False`, for machines that bill while off, it keeps trying instead.
    An `end_command` that deletes must only stop the machine when the variable KEEP_DISKS is set.
    `user` is made, with sudo, if the image lacks it. `commands` are shell lines that run last, and `volumes` the paths
    that they mount for every job. `runs_once` is for a provider that may not run the script again after a restart.
    """
    if not _USER_NAME.fullmatch(user):
        raise InputError(f"{user!r} can't be the SSH user. Use up to 32 letters, digits, dots, hyphens or underscores.")
    if len(public_key.strip().splitlines()) > 1:
        raise InputError("The SSH public key has several lines. Give one key, in OpenSSH's format.")
    watchdog = _render(
        "watchdog.sh.j2",
        heartbeat_file=layout.HEARTBEAT_FILE,
        keep_disks_file=boot.KEEP_DISKS_FILE,
        deadline_file=layout.DEADLINE_FILE,
        patience_file=layout.PATIENCE_FILE,
        end_now_file=layout.END_NOW_FILE,
        deadline="none" if lifetime.expires_at is None else math.ceil(lifetime.expires_at),
        patience="none" if lifetime.watchdog_seconds is None else math.ceil(lifetime.watchdog_seconds),
        restart_grace=restart_grace,
        end_command=["sh", "-c", end_command] if isinstance(end_command, str) else end_command,
        power_off=power_off,
    )
    unit = _render("watchdog.service.j2")
    return _render(
        "boot.sh.j2",
        watchdog=watchdog,
        unit=unit,
        user=user,
        public_key=public_key.strip(),
        commands=commands,
        deletes=lifetime.delete,
        volumes=volumes,
        runs_once=runs_once,
        node=boot,
    )


def cloud_config(
    lifetime: Lifetime,
    user: str,
    public_key: str,
    end_command: str | Sequence[str] | None = None,
    *,
    power_off: bool = True,
    commands: Sequence[str] = (),
    restart_grace: int = RESTART_GRACE_SECONDS,
    volumes: Sequence[str] = (),
    first_boot_commands: Sequence[str | Sequence[str]] = (),
    extra: Mapping[str, Any] | None = None,
) -> str:
    """cloud-init user data that runs `boot_script` on every boot, before sshd starts. `extra` adds top-level keys."""
    import yaml

    script = boot_script(
        lifetime,
        user,
        public_key,
        end_command,
        power_off=power_off,
        commands=commands,
        restart_grace=restart_grace,
        volumes=volumes,
    )
    config: dict[str, Any] = {"bootcmd": [["sh", "-c", script]], "package_update": False, "package_upgrade": False}
    if user == "root":
        config["disable_root"] = False
    if first_boot_commands:
        config["runcmd"] = [line if isinstance(line, str) else list(line) for line in first_boot_commands]
    return "#cloud-config\n" + yaml.safe_dump({**config, **(extra or {})}, width=math.inf, sort_keys=False)


def _render(name: str, **values: Any) -> str:
    return _template(name).render(folder=layout.WATCHDOG_DIR, program=WATCHDOG_PROGRAM, **values)


@cache
def _template(name: str) -> Any:
    import jinja2

    environment = jinja2.Environment(undefined=jinja2.StrictUndefined, trim_blocks=True, keep_trailing_newline=True)
    environment.filters["quote"] = lambda value: shlex.quote(str(value))
    return environment.from_string((TEMPLATES / name).read_text(encoding="utf-8"))
