"""The container in which a `docker:` task runs. It lives on between jobs, so what `setup` installs stays."""

from __future__ import annotations

import contextlib
import csv
import glob
import io
import json
import os
import re
import shlex
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Mapping, Sequence

from ..errors import InputError, NoToolkitError, SkyError
from ..waiting import Say, say_nothing, wait_for
from . import container_engine, processes, programs, stages, views, volumes
from .container_engine import Engine
from .job_environment import SYSTEM_PATH
from .layout import Layout
from .profile import Profile
from .stages import Outcome

STAGE = "container"
_TOOLS_STAGE = "container-tools"  # see control/containers.py
HOME = "/root"
WORKDIR = f"{HOME}/sky_workdir"
_PRIVATE = "/.skylaunch"
SSH_FOLDER = f"{_PRIVATE}/ssh"
_ENGINE_START_SECONDS = 300
# A container is thrown away, so pip may install into the system's Python.
VARIABLES = ("DEBIAN_FRONTEND=noninteractive", "LANG=C.UTF-8", "PIP_BREAK_SYSTEM_PACKAGES=1")
_START_SSHD = f"[ ! -e {SSH_FOLDER}/start ] || bash {SSH_FOLDER}/start {SSH_FOLDER} || true"
_IDLE = "trap exit TERM; while :; do sleep 86400 & wait; done"  # as process 1, bash also reaps orphans
_LINK = f'chmod a+x {HOME}; while [ $# -gt 0 ]; do mkdir -p "${{2%/*}}/" && ln -sfn "$1" "$2" || exit; shift 2; done'
_GIVE_BACK = 'owner=$(stat -c %u:%g "$1"); find "$@" -xdev ! -user "${owner%:*}" -exec chown -h "$owner" {} +'


@dataclass(frozen=True)
class ContainerRequest:
    image: str | None = None
    run_options: Sequence[str] = ()
    username: str | None = None
    password: str | None = field(default=None, repr=False)
    server: str | None = None
    gpus: bool = False
    engine: str | None = None

    def check(self) -> None:
        if self.image is not None and not re.fullmatch(r"\w[\w.:/@-]*", self.image):
            raise InputError(f"resources.image_id: {self.image!r} is not the name of an image, such as ubuntu:24.04.")
        if bool(self.username) != bool(self.password):
            raise InputError("A registry login needs both SKYPILOT_DOCKER_USERNAME and SKYPILOT_DOCKER_PASSWORD.")
        if self.engine not in (None, *container_engine.NAMES):
            raise InputError(f"The container engine must be docker or podman, not {self.engine!r}.")
        self.option_words()

    def option_words(self) -> list[str]:
        """Task files write an option and its value as one item: `-v /a:/b`."""
        try:
            return [word for option in self.run_options for word in shlex.split(option)]
        except ValueError as error:
            raise InputError(f"config.docker.run_options: {error}.") from None

    def full_image(self) -> str:
        """With its registry, which Podman does not guess."""
        image = str(self.image)
        first, slash, _rest = image.partition("/")
        if slash and ("." in first or ":" in first or first == "localhost"):
            return image
        server = re.sub(r"^\w+://|/+$", "", self.server or "")
        if server and not re.match(r"([\w-]+\.)?docker\.io\b", server):
            return f"{server}/{image}"
        return f"docker.io/{image}" if slash else f"docker.io/library/{image}"

    def login(self) -> tuple[str, str, str] | None:
        registry = self.full_image().partition("/")[0]
        return (self.username, self.password, registry) if self.username and self.password else None


def login_from(env: Mapping[str, str]) -> dict[str, str | None]:
    return {name: env.get(f"SKYPILOT_DOCKER_{name.upper()}") or None for name in ("username", "password", "server")}


def engine_missing() -> bool:
    return container_engine.is_missing()


def generation(layout: Layout) -> str | None:
    """Changes whenever the container is made anew, and so has lost what `setup` did."""
    return stages.read_record(layout.container).get("id")


def _inside(destination: str) -> str:
    return HOME + destination[1:] if destination.startswith("~") else destination


def sources_of(layout: Layout) -> dict[str, Path]:
    """For each path in the container, what it shows."""
    profile = Profile.load(layout)
    found = {_inside(one): views.real_path(layout, profile, one) for one in ["~/sky_workdir", *views.recorded(layout)]}
    home = Path.home()
    for path in volumes.recorded(layout):
        found[f"{HOME}/{path.relative_to(home)}" if home in path.parents else str(path)] = path
    return {inside: source for inside, source in found.items() if os.path.exists(source)}


def _mounts_and_links(layout: Layout) -> tuple[dict[str, str], list[str]]:
    """A mounted file would not follow an update, which replaces it; so a file is a link into its mounted folder."""
    sources = sources_of(layout)
    mounts = {str(layout.jobs): str(layout.jobs), f"{_PRIVATE}/uv": os.path.realpath(layout.bin / "uv")}
    links = []
    for inside in views.outermost(sources):
        source = sources[inside]
        if source.is_dir():
            mounts[inside] = str(source)
        else:
            folder = f"{_PRIVATE}/{stages.digest_of(str(source.parent))}"
            mounts[folder] = str(source.parent)
            links += [f"{folder}/{source.name}", inside]
    return mounts, links


def _shape(layout: Layout, request: ContainerRequest) -> str:
    """What cannot change without a new container."""
    fixed = [request.full_image(), list(request.run_options), request.gpus, request.engine]
    return stages.digest_of([fixed, _mounts_and_links(layout)])


def _state(layout: Layout, request: ContainerRequest) -> str:
    """Also what needs a restart: a folder that was replaced or mounted over since the container started."""
    folders = {inside: source.stat() for inside, source in sources_of(layout).items() if source.is_dir()}
    return stages.digest_of([_shape(layout, request), {k: (v.st_dev, v.st_ino) for k, v in folders.items()}])


def is_current(layout: Layout, request: ContainerRequest) -> bool:
    if request.image is None:
        return not layout.container.exists()
    running = processes.is_alive(stages.read_record(layout.container).get("process"))
    return running and stages.is_done(layout, STAGE, _state(layout, request))


def _pull(layout: Layout, request: ContainerRequest, engine: Engine, say: Say) -> bool:
    image = request.full_image()
    if engine.has_image(image):
        return False
    say(f"Pulling {image}")
    record = {"image": image, "engine": engine.argv, "env": engine.env}
    stages.write_record(layout.root / "images" / stages.digest_of(image), record)
    engine.pull(image, request.login(), layout.root)
    return True


def pull(layout: Layout, request: ContainerRequest, say: Say = say_nothing) -> bool:
    """`ensure` does this too. On its own it can overlap with sending files."""
    request.check()
    if request.image is None:
        return False
    layout.make_root()
    with programs.exclusively(layout.root / "container.lock"):
        engine = container_engine.find(layout, request.engine, Profile.load(layout).own_machine)
        return _pull(layout, request, engine, say)


def mount_option(source: str, target: str) -> str:
    line = io.StringIO()
    csv.writer(line, lineterminator="").writerow(["type=bind", f"source={source}", f"target={target}"])
    return f"--mount={line.getvalue()}"


def _other_makers_devices() -> list[str]:
    """AMD's and AWS's accelerators need no toolkit, only their device files."""
    if os.path.exists("/proc/driver/nvidia"):  # AMD's would be the processor's own graphics
        return []
    return ["/dev/kfd", "/dev/dri"] if os.path.exists("/dev/kfd") else sorted(glob.glob("/dev/neuron[0-9]*"))


def create_options(layout: Layout, request: ContainerRequest, engine: Engine) -> list[str]:
    given = request.option_words()
    half_the_memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 2
    others = _other_makers_devices() if request.gpus else []
    gpus = "--device=nvidia.com/gpu=all" if engine.is_podman else "--gpus=all"
    defaults: dict[tuple[str, ...], str] = {
        ("--net", "--network"): "--network=host",
        ("--shm-size", "--ipc"): f"--shm-size={half_the_memory}",  # data loaders need more than the usual 64 MB
        ("--user", "-u"): "--user=0",
        ("--gpus",): gpus if request.gpus and not others else "",
    }
    named = {word.partition("=")[0] for word in given}
    options = [option for names, option in defaults.items() if option and named.isdisjoint(names)]
    options += [f"--device={path}" for path in others if path not in " ".join(given)]
    options += [mount_option(source, target) for target, source in _mounts_and_links(layout)[0].items()]
    options += [f"--env={variable}" for variable in VARIABLES]
    if engine.is_podman:  # sshd needs them, and Docker grants them unasked
        options += ["--cap-add=SYS_CHROOT", "--cap-add=AUDIT_WRITE"]
    return [*options, "--security-opt=label=disable", f"--env=HOME={HOME}", *given]


def _create(layout: Layout, request: ContainerRequest, engine: Engine) -> dict[str, Any]:
    # Machines that share an engine may have folders of the same name.
    name = f"skylaunch-{os.urandom(8).hex()}"
    record = {"name": name, "engine": engine.argv, "env": engine.env, "workdir": WORKDIR, "programs": _PRIVATE}
    stages.forget(layout, _TOOLS_STAGE)
    stages.write_record(layout.container, record)  # first, so that a container is never left unrecorded
    ours = [f"--name={name}", f"--label=skylaunch-node={layout.root}", "--entrypoint=bash"]
    words = ["create", *create_options(layout, request, engine), *ours, request.full_image(), "-c", _IDLE]
    created = engine.run(f"make a container of {request.image}", *words)
    record.update(id=created.splitlines()[-1], shape=_shape(layout, request))
    stages.write_record(layout.container, record)
    return record


def start_failure(complaint: str) -> SkyError:
    """With its cure. The engines have one exit code for all that keeps a container from starting."""
    if re.search(r"\[\[gpu\]\]|nvidia\.com/gpu|nvidia-container|CDI", complaint):
        cure = "For GPUs, the machine needs NVIDIA's container toolkit, and with Podman its CDI file."
        return NoToolkitError(f"{complaint}\n{cure}")
    return SkyError(f"{complaint}\nThe image must have bash on its path." if "bash" in complaint else complaint)


def _start(layout: Layout, image: str, engine: Engine, record: dict[str, Any]) -> None:
    name = record["name"]
    if processes.is_alive(record.get("process")):
        engine.run("stop the container", "stop", "--time=2", name)
    try:
        engine.run(f"start {image}", "start", name)
    except SkyError as error:
        raise start_failure(str(error)) from None
    links = _mounts_and_links(layout)[1]
    script = f"{_LINK}; {_START_SSHD}"
    engine.run("prepare the container", "exec", "--user=0", name, "bash", "-c", script, "bash", *links)
    pid = engine.run("inspect the container", "container", "inspect", "--format={{.State.Pid}}", name)
    stages.write_record(layout.container, {**record, "process": processes.identity(int(pid))})


def ensure(layout: Layout, request: ContainerRequest, say: Say = say_nothing, check_mode: bool = False) -> Outcome:
    request.check()
    current = is_current(layout, request)
    if current or check_mode:
        return Outcome(not current)
    layout.make_root()
    layout.jobs.mkdir(mode=0o700, exist_ok=True)
    with programs.exclusively(layout.root / "container.lock"):
        if is_current(layout, request):
            return Outcome(False)
        stages.forget(layout, STAGE)
        if request.image is None:
            return Outcome(_remove_container(layout))
        engine = container_engine.find(layout, request.engine, Profile.load(layout).own_machine)
        record = stages.read_record(layout.container)
        notes: tuple[str, ...] = ()
        if record.get("shape") != _shape(layout, request) or not engine.ask("container", "inspect", record["name"]):
            _pull(layout, request, engine, say)
            if _remove_container(layout) and "id" in record:
                notes = ("The container was made anew for its changed image, options or mounts.",)
            record = _create(layout, request, engine)
        _start(layout, request.image, engine, record)
        stages.mark_done(layout, STAGE, _state(layout, request))
    return Outcome(True, notes)


def revive(layout: Layout) -> None:
    """Starts the recorded container again, as after a reboot, when the engine's daemon may still be starting."""
    if not layout.container.exists():
        return
    with programs.exclusively(layout.root / "container.lock"):
        record = stages.read_record(layout.container)
        if "id" in record and not processes.is_alive(record.get("process")):
            engine = Engine(record["engine"], record["env"])
            wait_for(lambda: engine.ask("ps", "--quiet") is not None, engine.argv[-1], _ENGINE_START_SECONDS)
            _start(layout, "the task's image", engine, record)


def way_in(layout: Layout) -> list[str]:
    """The words that run a command in the container as root, with standard input."""
    record = stages.read_record(layout.container)
    return [*record["engine"], "exec", "--interactive", "--user=0", record["name"]]


def environment(layout: Layout) -> dict[str, str]:
    """The variables of the image and of the options, as a job gets them."""
    record = stages.read_record(layout.container)
    words = ["container", "inspect", "--format={{json .Config.Env}}", record["name"]]
    entries = json.loads(Engine(record["engine"], record["env"]).run("inspect the container", *words))
    found = {"PATH": ":".join(SYSTEM_PATH), **dict(entry.split("=", 1) for entry in entries if "=" in entry)}
    return {**found, "PATH": f"{found['PATH']}:{_PRIVATE}"}


def _give_files_back(layout: Layout, engine: Engine, name: str) -> None:
    """What root wrote from inside could not be updated or deleted from outside."""
    folders = [
        inside for inside, source in sources_of(layout).items() if source.is_dir() and not os.path.ismount(source)
    ]
    engine.ask("start", name)
    engine.ask("exec", "--user=0", name, "bash", "-c", _GIVE_BACK, "bash", str(layout.jobs), *folders)


def _remove_container(layout: Layout) -> bool:
    record = stages.read_record(layout.container)
    if record:
        engine, name = Engine(record["engine"], record["env"]), record["name"]
        if os.path.exists(engine.argv[-1]) and engine.run("list containers", "ps", "-aq", f"--filter=name={name}"):
            if os.geteuid() != 0:
                _give_files_back(layout, engine, name)
            engine.run("remove the container", "rm", "--force", "--volumes", name)
    layout.container.unlink(missing_ok=True)
    return bool(record)


def remove(layout: Layout) -> bool:
    """Also removes the images that we pulled, unless another container uses them."""
    stages.forget(layout, STAGE)
    removed = _remove_container(layout)
    for path in layout.root.glob("images/[!.]*"):
        record = stages.read_record(path)
        with contextlib.suppress(SkyError, KeyError):
            Engine(record["engine"], record["env"]).run("remove the image", "rmi", record["image"])
        path.unlink()
    return removed
