"""A node's two Python environments: the private one that runs Ray and the skylet, and the job's own."""

from __future__ import annotations

import contextlib
import json
import os
import re
import shlex
import shutil
import sys
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Callable, Sequence

from ..errors import InputError, SkyError
from ..waiting import Say, say_nothing
from . import interpreter_facts, job_environment, job_tools, pins, processes, programs, stages
from .layout import Layout
from .profile import Profile
from .stages import Outcome

STAGE = "runtime"
PYTHON_VERSIONS = ("3.11", "3.12", "3.13", "3.14")  # those that the pinned packages have wheels for
_VERSIONS_FOR_JOBS = ("3.10", *PYTHON_VERSIONS)  # those that the pinned pip runs on
_INSTALL_SECONDS = 1800
_NOT_FOR_INSTALLERS = ("UV_", "PYTHON", "VIRTUAL_", "BASH_FUNC_")
_PIP_SCRIPT = '#!/bin/sh\nexec "$(dirname "$0")/python" -m pip "$@"\n'


@dataclass(frozen=True)
class RuntimeRequest:
    own_machine: bool = True
    borrowed_python: str | None = None  # an interpreter that already has Ray, pip and uv
    python_version: str | None = None
    extra_packages: Sequence[str] = ()
    index_url: str | None = None
    proxy: str | None = None
    wheel_dir: str | None = None
    python_mirror: str | None = None
    conda: bool = False
    conda_installer: str | None = None

    def check(self) -> None:
        if self.python_version not in (None, *PYTHON_VERSIONS) and not self.borrowed_python:
            raise InputError(f"python_version: must be one of {', '.join(PYTHON_VERSIONS)}, not {self.python_version}.")
        for name in "index_url", "proxy":
            if getattr(self, name) and not re.fullmatch(r"\w+://\S+", getattr(self, name)):
                raise InputError(f"{name}: must be a URL without spaces, such as http://host:3128.")
        if self.wheel_dir and not os.path.isdir(self.wheel_dir):
            raise InputError(f"wheel_dir: this node has no folder {self.wheel_dir}. Copy the wheels there first.")


def mentions_conda(*scripts: str | None) -> bool:
    from . import conda

    return any(conda.is_mentioned(script) for script in scripts if script)


def choose_python_version() -> str:
    running = f"{sys.version_info[0]}.{sys.version_info[1]}"
    installed = (version for version in PYTHON_VERSIONS if shutil.which(f"python{version}"))
    return running if running in PYTHON_VERSIONS else next(installed, PYTHON_VERSIONS[0])


def python_version(layout: Layout) -> str | None:
    return stages.read_record(layout.runtime / "ray.json").get("python")


def facts_about(python: str) -> dict[str, Any]:
    loader: Any = interpreter_facts.__loader__
    source = loader.get_data(interpreter_facts.__file__).decode()
    return dict(json.loads(programs.run([python, "-B", "-"], f"run {python}", stdin=source).splitlines()[-1]))


def _digest(request: RuntimeRequest) -> str:
    """conda is a stage of its own, and stays when a later task does not need it."""
    inputs = {**asdict(request), "conda": None, "conda_installer": None}
    return stages.digest_of([inputs, pins.RUNTIME_PACKAGES, pins.UV, pins.PIP])


def _is_installed(layout: Layout, request: RuntimeRequest) -> bool:
    done = stages.finished(layout)
    needed = (layout.python, layout.bin / "uv", layout.job_env / "bin/python", Profile.load(layout).workdir(layout))
    has_conda = "conda" in done or not request.conda
    return done.get(STAGE) == _digest(request) and has_conda and all(path.exists() for path in needed)


def is_current(layout: Layout, request: RuntimeRequest) -> bool:
    return _is_installed(layout, request) and job_tools.is_current(layout, asdict(request))


def _write_program(path: Path, text: str) -> None:
    stages.write_private(path, text)
    path.chmod(0o755)


class _Installer:
    def __init__(self, layout: Layout, request: RuntimeRequest, say: Say) -> None:
        from .package_source import PackageSource  # urllib is slow to load, and a warm launch has no use for it

        self.layout, self.request, self.say = layout, request, say
        self.source = PackageSource(request.index_url, request.proxy, request.wheel_dir)
        self.home = Profile(request.own_machine).home(layout)
        self.env = {
            **{name: value for name, value in os.environ.items() if not name.startswith(_NOT_FOR_INSTALLERS)},
            **self.source.proxy_variables(),
            "UV_DEFAULT_INDEX": self.source.index,
            "UV_CACHE_DIR": str(self.home / ".cache/uv"),
            "UV_PYTHON_INSTALL_DIR": str(layout.root / "pythons"),
            "UV_NO_CONFIG": "1",
            "UV_SYSTEM_CERTS": "1" if os.path.isdir("/etc/ssl/certs") else "0",
            "TMPDIR": str(layout.root / "tmp"),
            processes.MARKER: str(layout.root),
        }
        if request.python_mirror:
            self.env["UV_PYTHON_INSTALL_MIRROR"] = request.python_mirror

    def _step(self, name: str, inputs: Any, product: Path, make: Callable[[], object]) -> None:
        digest = stages.digest_of(inputs)
        if not (stages.is_done(self.layout, name, digest) and product.exists()):
            stages.forget(self.layout, name)
            make()
            stages.mark_done(self.layout, name, digest)

    def _uv(self, what: str, *arguments: str | Path) -> None:
        programs.run([self.layout.bin / "uv", "--quiet", *arguments], what, self.env, timeout=_INSTALL_SECONDS)

    def _new_environment(self, folder: Path, python: str | Path) -> None:
        shutil.rmtree(folder, ignore_errors=True)
        what = f"get Python {python} (without internet, install it on the node or name a mirror of its builds)"
        self._uv(what, "venv", "--no-project", "--python", python, folder)

    def _install(self, folder: Path, *packages: str) -> None:
        options = ["--python", str(folder / "bin/python"), *self.source.uv_options()]
        self._uv(f"install {', '.join(packages)}", "pip", "install", *options, "--", *packages)

    def _record(self, version: str, ray: str | Path) -> None:
        record = {"python": version, "version_file": os.path.join(ray, "_version.py")}
        stages.write_record(self.layout.runtime / "ray.json", record)

    def _job_env(self, version: str, python: str | Path, add_pip: Callable[[], object]) -> None:
        """It holds what `setup` installed, so it is kept while it works."""

        def make() -> None:
            stages.forget(self.layout, "setup")
            self._new_environment(self.layout.job_env, python)
            add_pip()

        self._step("job-env", version, self.layout.job_env / "bin/python", make)

    def _copy_pip(self, pip: Path) -> None:
        packages = next(self.layout.job_env.glob("lib/python*/site-packages"))
        for folder in [pip, *pip.parent.glob("pip-*.dist-info")]:
            shutil.copytree(folder, packages / folder.name)
        for name in "pip", "pip3":
            _write_program(self.layout.job_env / "bin" / name, _PIP_SCRIPT)

    def borrow(self, python: str) -> str | None:
        """Returns the virtual environment that was borrowed from, if it is one."""
        facts = facts_about(python)
        facts["uv"] = facts["uv"] or shutil.which("uv")
        missing = " ".join(name for name in ("ray", "pip", "uv") if not facts[name])
        if missing:
            raise SkyError(f"{python} lacks packages that a local cluster needs. Run: pip install {missing}")
        # A link would not do: Python finds its environment from the path that it was called by.
        _write_program(self.layout.python, f'#!/bin/sh\nexec {shlex.quote(python)} "$@"\n')
        for program in Path(facts["uv"]), Path(facts["uv"]).with_name("uvx"):
            (self.layout.bin / program.name).unlink(missing_ok=True)
            (self.layout.bin / program.name).symlink_to(program)
        self._record(facts["version"], facts["ray"])
        self._job_env(facts["version"], python, lambda: self._copy_pip(Path(facts["pip"])))
        return facts["environment"]

    def download(self) -> None:
        layout = self.layout
        version = self.request.python_version or python_version(layout) or choose_python_version()
        self.say("Installing the runtime")
        self._step("uv", pins.UV, layout.bin / "uv", lambda: self.source.install_uv(layout.bin))
        self._step("python", version, layout.python, lambda: self._new_environment(layout.runtime, version))
        self._install(layout.runtime, *pins.RUNTIME_PACKAGES, *self.request.extra_packages)
        self._record(version, layout.runtime / f"lib/python{version}/site-packages/ray")
        self._job_env(version, self._base_for_jobs(version), lambda: self._install(layout.job_env, pins.PIP))

    def _base_for_jobs(self, version: str) -> str | Path:
        """The machine's Python, for the packages that it has. Hosts of the user's may differ, and must agree."""
        usable = (version,) if self.request.own_machine else _VERSIONS_FOR_JOBS
        python = shutil.which("python3")
        with contextlib.suppress(SkyError):
            if python and facts_about(python)["version"] in usable:
                return python
        return self.layout.python

    def _job_environment(self, borrowed: str | None) -> dict[str, str]:
        own_machine = self.request.own_machine
        machine = os.environ if own_machine else job_environment.with_login(os.environ)
        environment = job_environment.inherited(machine, own_machine, borrowed)
        if "@" not in (self.request.proxy or ""):  # a job's `env` would print the password
            environment.update(self.source.proxy_variables())
        return environment

    def _job_python(self, path: str) -> str:
        if self.layout.profile.exists():  # `setup` may have installed into it, so it is never swapped
            return Profile.load(self.layout).job_python
        # An image that has its own `python` and `pip` was most likely chosen for what is installed there.
        python = None if self.request.own_machine else shutil.which("python", path=path)
        with contextlib.suppress(SkyError):
            if python and shutil.which("pip", path=path) and facts_about(python)["takes_packages"]:
                return "machine"
        return "conda" if self.request.conda else "private"

    def conda(self, path: str) -> None:
        from . import conda

        if self.request.own_machine or self.request.conda_installer or not conda.adopt(self.layout, path):
            self.say("Installing conda")
            conda.install(self.layout, self.home, self.request.conda_installer, self.source, self.env)
        conda.link_from_home(self.layout, self.home)
        (self.layout.job_env / "bin/activate").unlink(missing_ok=True)  # `source activate NAME` means conda's
        stages.mark_done(self.layout, "conda", "installed")

    def run(self) -> None:
        layout, request = self.layout, self.request
        stages.forget(layout, STAGE)
        stages.forget(layout, job_tools.STAGE)
        for folder in layout.bin, layout.root / "tmp", Profile(request.own_machine).workdir(layout):
            folder.mkdir(parents=True, exist_ok=True)
        borrowed = None
        if request.borrowed_python:
            borrowed = self.borrow(request.borrowed_python)
        else:
            self.download()
        environment = self._job_environment(borrowed)
        if request.conda and "conda" not in stages.finished(layout):
            self.conda(environment["PATH"])
        Profile(request.own_machine, environment, self._job_python(environment["PATH"])).save(layout)
        stages.mark_done(layout, STAGE, _digest(request))


def ensure(layout: Layout, request: RuntimeRequest, say: Say = say_nothing, check_mode: bool = False) -> Outcome:
    current = is_current(layout, request)
    if current or check_mode:
        return Outcome(not current)
    request.check()
    layout.make_root()
    with programs.exclusively(layout.root / "runtime.lock"):
        if is_current(layout, request):
            return Outcome(False)
        if not _is_installed(layout, request):
            _Installer(layout, request, say).run()
        return Outcome(True, job_tools.install(layout, asdict(request)))


def add_conda(layout: Layout, request: RuntimeRequest, say: Say) -> None:
    """To a runtime that is in use. The job's `python` stays what it is."""
    with programs.exclusively(layout.root / "runtime.lock"):
        if "conda" not in stages.finished(layout):
            _Installer(layout, request, say).conda(Profile.load(layout).environment["PATH"])
