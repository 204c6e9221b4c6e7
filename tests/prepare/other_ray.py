"""A release of Ray other than the pinned one: the oldest that pyproject.toml accepts."""

import subprocess
import sys
import sysconfig
import venv

from tests.support.paths import CACHE

VERSION = "2.60.1"
FOLDER = CACHE / f"ray-{VERSION}-{sys.implementation.cache_tag}"


def prepare():
    if not (FOLDER / "ready").exists():
        install = [sys.executable, "-m", "uv", "--quiet", "--no-config", "pip", "install", "--python", sys.executable]
        subprocess.run([*install, "--no-deps", "--target", FOLDER, f"ray=={VERSION}"], check=True)
        (FOLDER / "ready").touch()


def python_with_it(folder):
    """Makes an environment that has this Ray, and otherwise the packages of the tests' own."""
    venv.create(folder, symlinks=True)
    packages = next(folder.glob("lib/python*/site-packages"))
    (packages / "others.pth").write_text(f"{FOLDER}\nimport site; site.addsitedir({sysconfig.get_path('purelib')!r})\n")
    (folder / "bin/uv").symlink_to(f"{sysconfig.get_path('scripts')}/uv")
    return folder / "bin/python"
