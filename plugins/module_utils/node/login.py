"""Gives a person who logs in to a node the job's python, pip, uv and conda."""

from __future__ import annotations

import os
import shlex
from pathlib import Path

from . import stages
from .conda_on_demand import StandIn
from .job_environment import OWN_COMMAND
from .job_prelude import EXPORT_CONDA
from .layout import Layout
from .profile import Profile
from .tuning import with_block

PROGRAM = "login"  # in the node's folder

# A job has all this already, and may have activated an environment before it reads ~/.bashrc again.
_SETTINGS = """case :$PATH: in *:{bin}:*) return 0 ;; esac
export PATH={path}:$PATH:{stand_in_bin} {variables}
if [ -r {conda} ]; then . {conda}; else . {stand_in}; fi
{export} || :
"""
_PROGRAM = """#!/usr/bin/env bash
# Opens a shell like a job's, or runs one command in it.
unset VIRTUAL_ENV PYTHONHOME CONDA_PREFIX CONDA_SHLVL
export HOME={home}
cd {workdir} || exit
. {settings}
[ $# != 0 ] || exec bash -i
. ~/.bashrc >/dev/null 2>&1
if [ $# = 1 ]; then eval "$1"; else "$@"; fi
"""
# Our own commands and Ansible's keep the machine's Python, whatever a job has done to its own.
_IN_BASHRC = """case ${{BASH_EXECUTION_STRING-}} in
    *{own_command}* | "/bin/sh -c "*) ;;
    *) if [ -r {settings} ]; then . {settings}; fi ;;
esac
"""
_PROFILE = '[ -z "${BASH_VERSION-}" ] || . ~/.bashrc\n'


def _settings_file(layout: Layout) -> Path:
    return layout.root / "settings/login.sh"


def files(layout: Layout, profile: Profile) -> dict[Path, str]:
    stand_in = StandIn(layout)
    values = {
        "bin": layout.bin,
        "path": profile.path(layout),
        "conda": layout.conda / "etc/profile.d/conda.sh",
        "stand_in": stand_in.profile_script,
        "stand_in_bin": stand_in.bin,
        "home": profile.home(layout),
        "workdir": profile.workdir(layout),
        "settings": _settings_file(layout),
    }
    words = {name: shlex.quote(str(value)) for name, value in values.items()}
    for_packages = [
        name
        for name in profile.environment
        if name in ("XDG_CONFIG_DIRS", "PIP_CONFIG_FILE") or name.lower().endswith("_proxy")
    ]
    variables = shlex.join(f"{name}={profile.environment[name]}" for name in for_packages)
    return {
        _settings_file(layout): _SETTINGS.format(**words, variables=variables, export=EXPORT_CONDA),
        layout.root / PROGRAM: _PROGRAM.format(**words),
    }


def hook_into_home(layout: Layout, home: Path) -> None:
    """Only on a machine that was created for the cluster. At the top, since `ssh NODE COMMAND` reads no further."""
    bashrc = (home / ".bashrc").resolve()
    block = _IN_BASHRC.format(own_command=OWN_COMMAND, settings=shlex.quote(str(_settings_file(layout))))
    before = os.fsdecode(bashrc.read_bytes()) if bashrc.exists() else ""
    stages.replace_file(bashrc, os.fsencode(with_block(before, block)), 0o644)
    if not any(os.path.lexists(home / name) for name in (".bash_profile", ".bash_login", ".profile")):
        (home / ".profile").write_text(_PROFILE)
