"""Makes a destination ready to be written to."""

from __future__ import annotations

import os
from pathlib import Path

from ..errors import SkyError
from . import programs, views
from .keepsakes import Keepsakes
from .layout import Layout
from .profile import Profile

_MAKE_FOLDER = 'mkdir -p -- "$1" && chown -- "$2" "$1"'
_MAKE_FILE = 'mkdir -p -- "${1%/*}/" && touch -- "$1" && chown -- "$2" "$1"'


def find(layout: Layout, destination: str) -> Path:
    """Where it is or would be. Changes nothing."""
    return views.real_path(layout, Profile.load(layout), views.normal(destination))


def _claim(layout: Layout, script: str, path: Path) -> None:
    if Profile.load(layout).own_machine:
        raise SkyError(f"can't write to {path}. Give it back to the login user, as with sudo chown -R.")
    try:
        owner = f"{os.getuid()}:{os.getgid()}"
        programs.run([*programs.as_root(), "sh", "-c", script, "sh", path, owner], f"make {path} as root")
    except SkyError as error:
        raise SkyError(f"file_mounts: {error} Use a destination under ~/ instead.") from None


def folder(layout: Layout, destination: str, keepsakes: Keepsakes) -> Path:
    path = views.place(layout, destination)
    if os.path.isfile(path):  # an earlier task had a file here, or a job wrote one
        keepsakes.make_way(str(path))
        path.unlink()
    try:
        path.mkdir(parents=True, exist_ok=True)
    except PermissionError:
        _claim(layout, _MAKE_FOLDER, path)
    if not os.access(path, os.W_OK):
        _claim(layout, _MAKE_FOLDER, path)
    return path


def file(layout: Layout, destination: str) -> Path:
    """In a folder that is root's, such as /etc, only the file becomes ours, and must be written in place."""
    path = views.place(layout, destination)
    if path.is_dir():
        raise SkyError(
            f"file_mounts: {destination} is a folder, and its source is a file. Write {destination}/ instead."
        )
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except PermissionError:
        _claim(layout, _MAKE_FOLDER, path.parent)
    if not os.access(path.parent, os.W_OK) and not (path.exists() and path.stat().st_uid == os.getuid()):
        _claim(layout, _MAKE_FILE, path)
    return path
