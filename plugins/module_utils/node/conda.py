"""Miniforge, for tasks that use conda without installing it."""

from __future__ import annotations

import os
import re
import shutil
from pathlib import Path
from typing import TYPE_CHECKING, Mapping

from ..errors import SkyError
from . import programs
from .layout import Layout

if TYPE_CHECKING:  # every launch asks `is_mentioned`, and needs no HTTP client for that
    from .package_source import PackageSource

_INSTALLER = "https://github.com/conda-forge/miniforge/releases/latest/download/Miniforge3-Linux-{}.sh"
_MENTION = re.compile(
    r"(?<![\w-])(conda(?![\w-])|mamba (activate|create|env|install|run)\b)|\bsource\s+activate\b|/miniconda3/"
)


def is_mentioned(script: str) -> bool:
    return any(_MENTION.search(line) for line in script.splitlines() if not line.lstrip().startswith("#"))


def adopt(layout: Layout, path: str) -> bool:
    """Use the conda that the machine's image came with, if there is one."""
    program = shutil.which("conda", path=path)
    base = Path(os.path.realpath(program)).parents[1] if program else None
    if base is None or os.path.lexists(layout.conda) or not (base / "etc/profile.d/conda.sh").exists():
        return False
    layout.conda.symlink_to(base)
    return True


def install(layout: Layout, home: Path, installer: str | None, source: PackageSource, env: Mapping[str, str]) -> None:
    installer = installer or _INSTALLER.format(os.uname().machine)
    download = layout.root / "miniforge.sh"
    if layout.conda.is_symlink():
        layout.conda.unlink()
    shutil.rmtree(layout.conda, ignore_errors=True)
    try:
        if "://" in installer:
            source.download(installer, download)
        argv = ["bash", str(download) if "://" in installer else installer, "-b", "-p", str(layout.conda)]
        programs.run(argv, "install conda", {**env, "HOME": str(home)}, timeout=1800)
    except SkyError:
        shutil.rmtree(layout.conda, ignore_errors=True)  # half a conda would be first on a job's path
        raise
    finally:
        download.unlink(missing_ok=True)


def link_from_home(layout: Layout, home: Path) -> None:
    """Many task files expect it at ~/miniconda3."""
    if not os.path.lexists(home / "miniconda3"):
        (home / "miniconda3").symlink_to(layout.conda)
