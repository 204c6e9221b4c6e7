"""The small files around a job's Python: package settings, conda's stand-in, Ray's templates and the login.

A stage apart from the runtime, so that a node made by an earlier version gains them and installs nothing again.
"""

from __future__ import annotations

import os
import re
import shlex
from dataclasses import replace
from pathlib import Path
from typing import Any, Mapping

from . import login, package_settings, ray_templates, stages
from .conda_on_demand import StandIn
from .layout import Layout
from .profile import Profile, wrappers

STAGE = "job-tools"
# Left alone, uv refuses a Python that is no virtual environment, and with --system passes over the job's.
_UV = """#!/bin/sh
has_venv() {{ [ -e "$1/.venv" ] || {{ [ -n "$1" ] && has_venv "${{1%/*}}"; }}; }}
if [ "$1" = pip ] && [ -z "$UV_PYTHON" ] && python=$(command -v python); then
    case " $* " in
        *" --python"* | *" -p "* | *" --directory"* | *" --project"*) ;;
        *" --system "*) [ "$python" != {python} ] || export UV_PYTHON="$python" ;;
        *) [ -n "$VIRTUAL_ENV" ] || has_venv "$PWD" || export UV_PYTHON="$python" ;;
    esac
fi
exec {uv} "$@"
"""


def _profile(layout: Layout, request: Mapping[str, Any]) -> Profile:
    profile, settings = Profile.load(layout), layout.root / "settings"
    variables = {"XDG_CONFIG_DIRS": f"{settings}:/etc/xdg"}
    named, machines = request["index_url"], package_settings.machine_options({}).get("index-url")
    if named and machines and named != machines:
        # Or the machine's file would win. Spelt apart, since pip ranks a file by the first time that it meets it.
        variables["PIP_CONFIG_FILE"] = f"{settings}/./{package_settings.PIP}"
    return replace(profile, environment={**profile.environment, **variables})


def _files(layout: Layout, profile: Profile, request: Mapping[str, Any]) -> dict[Path, str]:
    environ = {**os.environ, **profile.environment}
    packages = package_settings.files(request["index_url"], request["proxy"], request["wheel_dir"], environ)
    python, uv = (shlex.quote(str(path)) for path in (layout.job_env / "bin/python", layout.bin / "uv"))
    return {
        **{layout.root / "settings" / name: text for name, text in packages.items()},
        wrappers(layout) / "uv": _UV.format(python=python, uv=uv),
        **{ray_templates.folder(layout) / name: text for name, text in ray_templates.SCRIPTS.items()},
        **StandIn(layout).files(),
        **login.files(layout, profile),
    }


def _for_conda(request: Mapping[str, Any]) -> dict[str, Any]:
    return {name: request[name] for name in ("own_machine", "index_url", "proxy", "conda_installer")}


def _digest(files: Mapping[Path, str]) -> str:
    return stages.digest_of({str(path): text for path, text in files.items()})


def is_current(layout: Layout, request: Mapping[str, Any]) -> bool:
    """`request` has the fields of a `RuntimeRequest`."""
    done = stages.finished(layout)
    can_get_conda = "conda" in done or stages.read_record(StandIn(layout).request).get("request") == _for_conda(request)
    return can_get_conda and done.get(STAGE) == _digest(_files(layout, _profile(layout, request), request))


def _show_system_packages(layout: Layout) -> None:
    """pip allows --user only in such an environment."""
    path = layout.job_env / "pyvenv.cfg"
    text = re.sub(r"(?m)^(include-system-site-packages = ).*", r"\1true", path.read_text(encoding="utf-8"))
    stages.replace_file(path, text.encode(), 0o644)


def install(layout: Layout, request: Mapping[str, Any]) -> tuple[str, ...]:
    """Returns warnings."""
    profile = _profile(layout, request)
    files = _files(layout, profile, request)
    stages.forget(layout, STAGE)
    layout.jobs.mkdir(mode=0o700, exist_ok=True)
    (layout.root / "settings" / package_settings.UV).unlink(missing_ok=True)
    for path, text in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        stages.replace_file(path, os.fsencode(text), 0o755 if text.startswith("#!") else 0o600)
    stages.write_record(StandIn(layout).request, {"request": _for_conda(request)})
    profile.save(layout)
    _show_system_packages(layout)
    warnings = []
    if not profile.own_machine:
        try:
            login.hook_into_home(layout, profile.home(layout))
        except OSError as error:
            warnings.append(f"Logins won't have the job's Python: can't write {error.filename}: {error.strerror}.")
    stages.mark_done(layout, STAGE, _digest(files))
    return tuple(warnings)
