"""Python environments for programs that can't share the development environment."""

import subprocess
import sys
import tomllib

from tests.support.paths import CACHE, REPOSITORY

SETTINGS = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())
OWN_PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"


def _interpreter(version):
    if version == OWN_PYTHON:
        return sys.executable
    home = CACHE / f"python-{version}"
    if not (home / "ready").exists():
        create = ["micromamba", "create", "--quiet", "--yes", "--override-channels", "--channel", "conda-forge"]
        subprocess.run([*create, "--prefix", home, f"python={version}"], check=True)
        (home / "ready").touch()
    return home / "bin" / "python"


def build(home, wanted, python=OWN_PYTHON):
    """Leaves the file `ready` in `home`."""
    pins = SETTINGS["tool"]["uv"]["constraint-dependencies"]
    ready, recipe = home / "ready", "\n".join([python, *wanted, *pins])
    if ready.exists() and ready.read_text() == recipe:
        return
    uv = [sys.executable, "-m", "uv", "--quiet", "--no-config"]
    subprocess.run([*uv, "venv", "--clear", "--python", _interpreter(python), home], check=True)
    (home / "pins.txt").write_text("\n".join(pins))
    install = ["pip", "install", "--python", home / "bin" / "python", "--constraint", home / "pins.txt"]
    subprocess.run([*uv, *install, *wanted], check=True)
    ready.write_text(recipe)
