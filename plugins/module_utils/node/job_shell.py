"""The command line and the environment in which a job's script runs."""

from __future__ import annotations

import os
import pwd
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Mapping

from . import conda_on_demand, interfaces, processes, ray_templates, stages, views
from .job_environment import SYSTEM_PATH, with_mounted_driver
from .job_prelude import FIRST, OWN_NAMES, PRELUDE, TEMPLATES
from .layout import Layout
from .profile import Profile


@dataclass(frozen=True)
class Command:
    argv: list[str]
    env: dict[str, str]
    cwd: str


def _account() -> dict[str, str]:
    try:
        return dict.fromkeys(("USER", "LOGNAME"), pwd.getpwuid(os.geteuid()).pw_name)
    except KeyError:  # a pod may run under a number that has no name
        return {}


def _conda(layout: Layout, script: Path, workdir: Path) -> tuple[list[str], dict[str, str]]:
    """What a node without conda adds to the path, and tells the prelude."""
    if "conda" in stages.finished(layout):
        return [], {}
    stand_in, scripts = conda_on_demand.StandIn(layout), conda_on_demand.called_scripts(script, workdir)
    if conda_on_demand.installs_its_own(scripts) or not stand_in.install.exists():
        return [], {}
    was_cut_off = layout.conda.exists()
    is_due = was_cut_off or conda_on_demand.cannot_wait(scripts)
    return [str(stand_in.bin)], {FIRST: str(stand_in.install)} if is_due else {}


def command(layout: Layout, script_path: str | Path, env: Mapping[str, str], on_host: bool = False) -> Command:
    """`env` holds the job's own variables. Nothing of the caller's environment is passed on.

    With `on_host`, the script runs outside the node's container.
    """
    profile = Profile.load(layout)
    workdir = profile.workdir(layout)
    workdir.mkdir(parents=True, exist_ok=True)
    job = {"PYTHONUNBUFFERED": "1", **env, processes.MARKER: str(layout.root)}
    ray_templates.offer_token(layout)
    own_names = " ".join(name for name in job if name.isascii() and name.isidentifier())
    job.update({OWN_NAMES: own_names, TEMPLATES: str(ray_templates.folder(layout))})
    job.update(interfaces.job_defaults({**profile.environment, **env}))
    if layout.container.exists() and not on_host:
        # The variables travel in the environment and then by standard input; see container_entry.py.
        entry = os.path.join(os.path.dirname(__file__), "container_entry.py")
        argv = [sys.executable, "-I", "-S", entry, str(layout.container), str(script_path), PRELUDE]
        packed = {f"SKYLAUNCH_JOB_{name}": value for name, value in job.items()}
        markers = {name: value for name, value in job.items() if name.startswith("SKYLAUNCH_")}
        return Command(argv, {**packed, **markers}, str(workdir))
    if layout.unpacked_image.exists() and not on_host:
        from . import unpacked_image

        return Command(*unpacked_image.job_command(layout, str(script_path), job), str(workdir))
    bash = shutil.which("bash", path=":".join(SYSTEM_PATH)) or "bash"
    last_on_path, for_conda = _conda(layout, Path(script_path), workdir)
    path = ":".join([profile.path(layout), *last_on_path])
    machine = with_mounted_driver({**profile.environment, **_account(), **for_conda, "SHELL": bash, "PATH": path})
    shell = [bash, "--norc", "-c", PRELUDE, "bash", str(layout.conda / "etc/profile.d/conda.sh"), str(script_path)]
    home = {"HOME": str(profile.home(layout)), "PWD": str(workdir)}
    return Command([*views.wrapper(layout, profile), *shell], {**machine, **home, **job}, str(workdir))
