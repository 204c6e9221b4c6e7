"""Which of the machine's own variables a job inherits."""

from __future__ import annotations

import os
import re
from typing import Mapping

from ..errors import SkyError
from . import allotment, programs

SYSTEM_PATH = ("/usr/local/sbin", "/usr/local/bin", "/usr/sbin", "/usr/bin", "/sbin", "/bin")
# Where GKE mounts a node's GPU driver into a pod. It leaves the search paths to the image, and many don't name it.
MOUNTED_LIBRARIES, _MOUNTED_PROGRAMS = "/usr/local/nvidia/lib64", "/usr/local/nvidia/bin"
OWN_COMMAND = "skylaunch-own-command"  # a word by which a node's ~/.bashrc tells our commands from a user's login
# The environment on a user's own machine is that of their login, and may hold anything.
_FROM_OWN_MACHINE = re.compile(
    r"LANG|LC_\w+|TZ|LD_LIBRARY_PATH|CUDA_HOME|CUDA_PATH|SSL_CERT_(FILE|DIR)|REQUESTS_CA_BUNDLE|(?i:(https?|no)_proxy)"
)
# On a machine made for the cluster it is that of the image or the pod, which the job needs, less these.
_NOT_FOR_JOBS = re.compile(
    r"(RAY|SKYLAUNCH|_?ANSIBLE|SSH|SUDO|XDG|AWS|AZURE|CLOUDSDK|BASH_FUNC)_.*|GOOGLE_APPLICATION_CREDENTIALS|\w*API_KEY"
    r"|VIRTUAL_ENV|PYTHONHOME|HOME|PWD|OLDPWD|SHLVL|MAIL|TERM|_"
)


def with_login(environ: Mapping[str, str]) -> dict[str, str]:
    """Adds what a login shell sets up, which is where GPU images name their CUDA and their Python."""
    try:
        printed = programs.run(["bash", "-lc", f": {OWN_COMMAND}; printf '\\0'; env -0"], "log in", environ, timeout=20)
    except SkyError:
        return dict(environ)
    login = dict(entry.split("=", 1) for entry in printed.split("\0")[1:] if "=" in entry)
    # Debian's /etc/profile replaces the path, and with it whatever a container image had put first.
    own = [folder for folder in environ.get("PATH", "").split(":") if folder not in SYSTEM_PATH]
    return {**environ, **login, "PATH": ":".join([*own, login.get("PATH", "")])}


def inherited(environ: Mapping[str, str], own_machine: bool, borrowed_environment: str | None) -> dict[str, str]:
    kept = {
        name: value
        for name, value in environ.items()
        if (_FROM_OWN_MACHINE.fullmatch(name) if own_machine else not _NOT_FOR_JOBS.fullmatch(name))
    }
    hidden = {os.path.realpath(f"{root}/bin") for root in (borrowed_environment, environ.get("VIRTUAL_ENV")) if root}
    folders = [*environ.get("PATH", "").split(":"), *SYSTEM_PATH]
    usable = (folder for folder in folders if folder.startswith("/") and os.path.realpath(folder) not in hidden)
    return {"LANG": "C.UTF-8", **kept, **allotment.variables(environ), "PATH": ":".join(dict.fromkeys(usable))}


def with_mounted_driver(environ: Mapping[str, str]) -> dict[str, str]:
    """Its libraries come first, as an image may hold a libcuda that does not match the kernel's module."""
    if not os.path.exists(f"{MOUNTED_LIBRARIES}/libcuda.so.1"):
        return dict(environ)

    def joined(*paths: str) -> str:
        return ":".join(dict.fromkeys(folder for path in paths for folder in path.split(":") if folder))

    libraries = joined(MOUNTED_LIBRARIES, environ.get("LD_LIBRARY_PATH", ""))
    return {**environ, "LD_LIBRARY_PATH": libraries, "PATH": joined(environ["PATH"], _MOUNTED_PROGRAMS)}
