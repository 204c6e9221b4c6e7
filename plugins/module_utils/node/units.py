"""Runs a node's daemons as systemd units."""

from __future__ import annotations

import os
import pwd
import re
import resource
from pathlib import Path

from . import programs
from .layout import Layout

GIVE_UP = 3  # a daemon that ends with this status is not started again
_FOLDER = Path("/etc/systemd/system")
_PLAIN_PATH = re.compile(r"[\w./@+-]+", re.ASCII)  # means the same in a unit as in a shell
_SYSTEMCTL_SECONDS = 300
# A login gets these from the image's limits.conf, which no unit reads. RDMA needs the first.
_LOGIN_LIMITS = {"MEMLOCK": resource.RLIMIT_MEMLOCK, "STACK": resource.RLIMIT_STACK, "NPROC": resource.RLIMIT_NPROC}

# Jobs live in the unit's control group. They must outlive the daemon, and one that runs out of memory must not end it.
_UNIT = """[Unit]
Description=Skylaunch: {name}
Wants=network-online.target
After=network-online.target remote-fs.target nss-user-lookup.target docker.service
ConditionPathExists={script}
StartLimitIntervalSec=0

[Service]
User={user}
ExecStart=/bin/sh {script}
ExecStopPost=-/bin/sh -c '[ "$$(systemctl is-system-running)" != stopping ] || exec {on_shutdown}'
TimeoutStopSec=45
Restart=always
RestartSec=2
SuccessExitStatus=143
RestartPreventExitStatus={give_up}
KillMode=process
OOMPolicy=continue
IgnoreSIGPIPE=no
TasksMax=infinity
LimitNOFILE=1048576
{limits}
[Install]
WantedBy=multi-user.target
"""

# Takes the unit's file and its user. Unless that user lingers, logind erases jobs' shared memory at the last logout.
_INSTALL = """set -e
umask 022
cat >"$1.new"
sync "$1.new"
mv "$1.new" "$1"
loginctl enable-linger "$2" || true
systemctl enable "${1##*/}"
systemctl --no-block restart "${1##*/}"
"""
_REMOVE = 'systemctl disable "${1##*/}" && rm "$1" && systemctl daemon-reload'


def _unit(name: str) -> str:
    return f"skylaunch-{name}.service"


def are_possible(layout: Layout) -> bool:
    if not os.path.isdir("/run/systemd/system") or not _PLAIN_PATH.fullmatch(str(layout.root)):
        return False
    return programs.output_of([*programs.as_root(), "true"]) is not None


def _limit(kind: int) -> str:
    return ":".join("infinity" if value == resource.RLIM_INFINITY else str(value) for value in resource.getrlimit(kind))


def start(name: str, script: Path, on_shutdown: list[str]) -> None:
    """Now, whenever it dies, and at every boot for as long as `script` exists."""
    user = pwd.getpwuid(os.geteuid()).pw_name
    limits = "".join(f"Limit{title}={_limit(kind)}\n" for title, kind in _LOGIN_LIMITS.items())
    text = _UNIT.format(
        name=name, script=script, user=user, on_shutdown=" ".join(on_shutdown), give_up=GIVE_UP, limits=limits
    )
    argv = [*programs.as_root(), "sh", "-c", _INSTALL, "sh", str(_FOLDER / _unit(name)), user]
    programs.run(argv, f"start {_unit(name)}", stdin=text, timeout=_SYSTEMCTL_SECONDS)


def is_enabled(name: str) -> bool:
    return (_FOLDER / "multi-user.target.wants" / _unit(name)).exists()


def remove(name: str) -> None:
    """After `stop`."""
    if (_FOLDER / _unit(name)).exists():
        argv = [*programs.as_root(), "sh", "-c", _REMOVE, "sh", str(_FOLDER / _unit(name))]
        programs.run(argv, f"remove {_unit(name)}", timeout=_SYSTEMCTL_SECONDS)


def stop(name: str) -> None:
    if os.path.isdir("/run/systemd/system") and (_FOLDER / _unit(name)).exists():
        argv = [*programs.as_root(), "systemctl", "stop", _unit(name)]
        programs.run(argv, f"stop {_unit(name)}", timeout=_SYSTEMCTL_SECONDS)
