"""A `docker:` image on a node without root. It is unpacked into a folder that keeps what `setup` installs.

Nothing runs between jobs: each starts a container of its own in that folder, so its processes are the job's children.
"""

from __future__ import annotations

import os
import re
import shutil
from pathlib import Path
from typing import Any, Mapping

from ..errors import SkyError
from ..waiting import Say, retry, say_nothing
from . import cleanup, containers, processes, programs, stages
from .apptainer import Apptainer
from .containers import ContainerRequest
from .enroot import Enroot
from .image_runner import PROGRAMS, ImageRunner
from .job_prelude import PRELUDE
from .layout import Layout
from .profile import Profile
from .stages import Outcome

RUNNERS: dict[str, type[ImageRunner]] = {"apptainer": Apptainer, "enroot": Enroot}  # the first that a node has
_SITE_SETTINGS = r"PATH|HOME|USER|SSL_\w+|(?i:\w+_proxy)"
# The image's root is the account itself, which can become no other user.
_FILES = {
    f"{PROGRAMS}/sudo": '#!/bin/sh\nwhile case $1 in -*) true ;; *) false ;; esac; do shift; done\nexec env "$@"\n',
    "/etc/apt/apt.conf.d/99skylaunch": 'APT::Sandbox::User "root";\n',
}
_ENTER = f'HOME={containers.HOME} exec "$BASH" --norc -c "$0" bash "" "$@"'


def _folder(layout: Layout) -> Path:
    return layout.root / "unpacked-image"


def generation(layout: Layout) -> str | None:
    """Changes whenever the image is unpacked anew, and so has lost what `setup` did."""
    return stages.read_record(layout.unpacked_image).get("id")


def _new_record(layout: Layout, request: ContainerRequest) -> dict[str, Any]:
    name = next(filter(shutil.which, RUNNERS), None)
    if name is None:
        raise SkyError(f"A docker: image needs {' or '.join(RUNNERS)}, and this node has neither on the PATH.")
    kept = re.compile(f"{_SITE_SETTINGS}|{RUNNERS[name].site_settings}")
    env = {variable: value for variable, value in os.environ.items() if kept.fullmatch(variable)}
    env[processes.MARKER] = str(layout.root)
    return {"runner": name, "program": shutil.which(name), "env": env, "gpus": request.gpus, "id": os.urandom(8).hex()}


def _runner(layout: Layout, record: Mapping[str, Any]) -> ImageRunner:
    return RUNNERS[record["runner"]](_folder(layout), record["program"], record["env"], record["gpus"])


def _unpack(runner: ImageRunner, request: ContainerRequest) -> None:
    def afresh() -> None:
        cleanup.remove_tree(runner.folder)
        runner.scratch.mkdir(parents=True)
        runner.unpack(request)

    retry(afresh, lambda error: True, tries=2)
    for path, text in _FILES.items():
        stages.write_private(runner.inside(path), text)
        runner.inside(path).chmod(0o755)


def ensure(layout: Layout, request: ContainerRequest, say: Say = say_nothing, check_mode: bool = False) -> Outcome:
    request.check()
    wanted = [request.full_image(), request.gpus] if request.image else None
    with programs.exclusively(layout.root / "container.lock"):
        current = stages.read_record(layout.unpacked_image).get("wanted") == wanted
        if current or check_mode:
            return Outcome(not current)
        layout.unpacked_image.unlink(missing_ok=True)
        if not wanted:
            cleanup.remove_tree(_folder(layout))
            return Outcome(True)
        record = _new_record(layout, request)
        runner = _runner(layout, record)
        say(f"Pulling {request.full_image()}")
        _unpack(runner, request)
        words, env = runner.command(_mounts(layout), {}, [":"])
        try:
            programs.run(words, f"start {request.image}", env)
        except SkyError as error:
            raise SkyError(f"{error}\nThe image must have bash, and the node must allow user namespaces.") from None
        stages.write_record(layout.unpacked_image, {**record, "wanted": wanted})
    note = f"config.docker.run_options is ignored: {record['runner']} has other options."
    return Outcome(True, (note,) * bool(request.run_options))


def _mounts(layout: Layout) -> dict[str, Path]:
    layout.jobs.mkdir(mode=0o700, exist_ok=True)
    Profile.load(layout).workdir(layout).mkdir(parents=True, exist_ok=True)
    mounts = {str(path): path for path in (Path.home(), layout.jobs) if path.exists()}
    mounts.pop(containers.HOME, None)
    return {**mounts, f"{PROGRAMS}/uv": (layout.bin / "uv").resolve(), **containers.sources_of(layout)}


def job_command(layout: Layout, script: str, job: Mapping[str, str]) -> tuple[list[str], dict[str, str]]:
    """Its words and its environment, in which the job's variables travel."""
    runner = _runner(layout, stages.read_record(layout.unpacked_image))
    devices = {name: text for name, text in Profile.load(layout).environment.items() if name == "CUDA_VISIBLE_DEVICES"}
    defaults = dict(variable.split("=") for variable in containers.VARIABLES)
    words, env = runner.command(_mounts(layout), {**defaults, **devices, **job}, [_ENTER, PRELUDE, script])
    markers = {name: value for name, value in job.items() if name.startswith("SKYLAUNCH_")}
    return words, {**markers, **env}
