"""A `docker:` image on a node without root. It is unpacked into a folder that keeps what `setup` installs.

Nothing runs between jobs: each starts a container of its own in that folder, so its processes are the job's children.
"""

from __future__ import annotations

import os
import re
import shutil
from pathlib import Path
from typing import Mapping

from ..errors import SkyError
from ..waiting import Say, retry, say_nothing
from . import cleanup, containers, processes, programs, stages
from .containers import ContainerRequest
from .job_prelude import PRELUDE
from .layout import Layout
from .profile import Profile
from .stages import Outcome

PROGRAM = "apptainer"
_PULL_SECONDS = 3600
_PROGRAMS = "/.skylaunch"
_SITE_SETTINGS = re.compile(r"PATH|HOME|USER|APPTAINER_(NO_?HTTPS|DOCKER_\w+)|SSL_\w+|(?i:\w+_proxy)")
# The image's root is the account itself, which can become no other user.
_FILES = {
    f"{_PROGRAMS}/sudo": '#!/bin/sh\nwhile case $1 in -*) true ;; *) false ;; esac; do shift; done\nexec env "$@"\n',
    "/etc/apt/apt.conf.d/99skylaunch": 'APT::Sandbox::User "root";\n',
}
_ENTER = f'HOME={containers.HOME} exec "$BASH" --norc -c "$0" bash "" "$1"'
# A site's own mounts would need their places in the image.
_OPTIONS = ("--writable", "--fakeroot", "--cleanenv", "--no-eval", "--no-mount=home,cwd,bind-paths,hostfs")


def _folder(layout: Layout) -> Path:
    return layout.root / "apptainer"


def generation(layout: Layout) -> str | None:
    """Changes whenever the image is unpacked anew, and so has lost what `setup` did."""
    return stages.read_record(layout.apptainer).get("id")


def _inside(layout: Layout, path: str) -> Path:
    """An image's links lead to its own root, and followed from here they would lead out of it."""
    image = (_folder(layout) / "image").resolve()
    found = Path(os.path.realpath(image / path.lstrip("/")))
    if image not in found.parents:
        raise SkyError(f"Nothing can be put at {path} in the image, where that lies behind an absolute link.")
    return found


def _unpack(layout: Layout, request: ContainerRequest, env: dict[str, str]) -> None:
    folder, login = _folder(layout), request.login()
    (folder / "tmp").mkdir(parents=True)
    secrets = {"APPTAINER_DOCKER_USERNAME": login[0], "APPTAINER_DOCKER_PASSWORD": login[1]} if login else {}
    words = [PROGRAM, "--quiet", "build", "--force", "--sandbox", "--fix-perms", "--disable-cache"]
    words += [str(folder / "image"), f"docker://{request.full_image()}"]
    what = f"pull {request.full_image()}"
    retry(lambda: programs.run(words, what, {**env, **secrets}, timeout=_PULL_SECONDS), lambda error: True, tries=2)
    for path, text in _FILES.items():
        stages.write_private(_inside(layout, path), text)
        _inside(layout, path).chmod(0o755)


def ensure(layout: Layout, request: ContainerRequest, say: Say = say_nothing, check_mode: bool = False) -> Outcome:
    request.check()
    wanted = [request.full_image(), request.gpus] if request.image else None
    with programs.exclusively(layout.root / "container.lock"):
        current = stages.read_record(layout.apptainer).get("wanted") == wanted
        if current or check_mode:
            return Outcome(not current)
        layout.apptainer.unlink(missing_ok=True)
        cleanup.remove_tree(_folder(layout))
        if not wanted:
            return Outcome(True)
        env = {name: value for name, value in os.environ.items() if _SITE_SETTINGS.fullmatch(name)}
        env.update({f"APPTAINER_{name}DIR": str(_folder(layout) / "tmp") for name in ("TMP", "CACHE", "CONFIG")})
        env[processes.MARKER] = str(layout.root)
        say(f"Pulling {request.full_image()}")
        _unpack(layout, request, env)
        record = {
            "wanted": wanted,
            "gpus": request.gpus,
            "program": shutil.which(PROGRAM),
            "env": env,
            "id": os.urandom(8).hex(),
        }
        try:
            programs.run([*_exec(layout, record), "bash", "-c", ":"], f"start {request.image}", env)
        except SkyError as error:
            raise SkyError(f"{error}\nThe image must have bash, and the node must allow user namespaces.") from None
        stages.write_record(layout.apptainer, record)
    return Outcome(
        True, ("config.docker.run_options is ignored: Apptainer has other options.",) * bool(request.run_options)
    )


def _exec(layout: Layout, record: Mapping[str, object]) -> list[str]:
    """Makes the places that the mounts need, which Apptainer does not do in an image that can be written to."""
    layout.jobs.mkdir(mode=0o700, exist_ok=True)
    Profile.load(layout).workdir(layout).mkdir(parents=True, exist_ok=True)
    mounts = {str(path): path for path in (Path.home(), layout.jobs, Path("/etc/hosts")) if path.exists()}
    mounts.pop(containers.HOME, None)
    mounts.update({f"{_PROGRAMS}/uv": (layout.bin / "uv").resolve(), **containers.sources_of(layout)})
    words = [str(record["program"]), "--silent", "exec", *_OPTIONS, f"--pwd={containers.WORKDIR}"]
    for target, source in sorted(mounts.items()):
        place = _inside(layout, target)
        (place if source.is_dir() else place.parent).mkdir(parents=True, exist_ok=True)
        place.touch()
        words.append(containers.mount_option(str(source), target))
    if record["gpus"]:
        words.append("--rocm" if os.path.exists("/dev/kfd") else "--nv")
        _inside(layout, "/usr/bin/nvidia-smi").parent.mkdir(parents=True, exist_ok=True)
        _inside(layout, "/usr/bin/nvidia-smi").touch()
    return [*words, str(_folder(layout) / "image")]


def job_command(layout: Layout, script: str, job: Mapping[str, str]) -> tuple[list[str], dict[str, str]]:
    """Its words and its environment, in which the job's variables travel."""
    record = stages.read_record(layout.apptainer)
    devices = {name: text for name, text in Profile.load(layout).environment.items() if name == "CUDA_VISIBLE_DEVICES"}
    defaults = dict(variable.split("=") for variable in containers.VARIABLES)
    inside = {**defaults, **devices, "APPEND_PATH": _PROGRAMS, **job}
    markers = {name: value for name, value in job.items() if name.startswith("SKYLAUNCH_")}
    env = {**record["env"], **markers, **{f"APPTAINERENV_{name}": value for name, value in inside.items()}}
    return [*_exec(layout, record), "bash", "-c", _ENTER, PRELUDE, script], env
