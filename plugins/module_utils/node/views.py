"""Where the destinations of `file_mounts` really are. On a user's own machine, all are in the node's folder."""

from __future__ import annotations

import json
import os
import sys
from pathlib import Path
from typing import Iterable, Sequence

from ..errors import InputError, SkyError
from . import programs, view_points
from .layout import Layout
from .profile import Profile
from .stages import digest_of, read_record, write_record


def normal(destination: str) -> str:
    """`~/x` or `/x`."""
    if destination.startswith("/"):
        return os.path.normpath("/" + destination.lstrip("/"))
    in_home = destination == "~" or destination.startswith("~/")
    relative = os.path.normpath("./" + destination[1:] if in_home else f"sky_workdir/{destination}")
    if relative.split("/")[0] == "..":
        raise InputError(f"file_mounts: {destination} leads out of the home folder. Give an absolute path.")
    return "~" if relative == "." else f"~/{relative}"


def real_path(layout: Layout, profile: Profile, destination: str) -> Path:
    if destination.startswith("~"):
        return profile.home(layout) / destination[2:]
    return layout.mounts / os.path.realpath(destination)[1:] if profile.own_machine else Path(destination)


def recorded(layout: Layout) -> list[str]:
    records = (read_record(path) for path in layout.destinations.glob("[!.]*"))
    return sorted(record["destination"] for record in records if record)


def outermost(destinations: Iterable[str]) -> list[str]:
    """Those that lie in no other."""
    unique = set(destinations)
    return sorted(one for one in unique if not any(str(parent) in unique for parent in Path(one).parents))


def _entry(layout: Layout, views: Sequence[tuple[str, str]]) -> list[str]:
    script = os.path.join(os.path.dirname(__file__), "view_entry.py")
    return [sys.executable, "-I", "-S", script, str(layout.root / "covers"), json.dumps(views)]


def _check_private_view(layout: Layout, destination: str) -> None:
    real, root = Path(os.path.realpath(destination)), layout.root.resolve()
    if real == root or real in root.parents:
        raise InputError(f"file_mounts: {destination} would hide the cluster's own folder. Choose a path below it.")
    if any(known.startswith("/") for known in recorded(layout)):
        return
    try:
        programs.run([*_entry(layout, [(str(root), str(root))]), "true"], "try")
    except SkyError:
        raise SkyError(
            f"file_mounts: {destination} is outside the cluster's folder, and this machine allows no private view of it"
            " (user namespaces are turned off). Use a destination under ~/ instead."
        ) from None


def place(layout: Layout, destination: str) -> Path:
    """Records a destination, and returns the path to write to so that jobs find the files there."""
    profile = Profile.load(layout)
    destination = normal(destination)
    path = real_path(layout, profile, destination)
    layout.make_root()
    if profile.own_machine and destination.startswith("/"):
        _check_private_view(layout, destination)
    if profile.own_machine and layout.root.resolve() not in Path(os.path.realpath(path)).parents:
        raise InputError(f"file_mounts: {destination} leads out of the cluster's folder through a symbolic link.")
    if profile.own_machine or destination.startswith("~"):
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise SkyError(f"file_mounts: cannot make the folder for {destination}: {error.strerror}.") from None
    write_record(layout.destinations / digest_of(destination), {"destination": destination})
    return path


def keep_only(layout: Layout, destinations: Iterable[str]) -> None:
    """Jobs stop seeing the others. Their files stay."""
    for destination in set(recorded(layout)) - set(map(normal, destinations)):
        (layout.destinations / digest_of(destination)).unlink(missing_ok=True)


def _absolute(layout: Layout) -> list[str]:
    return outermost(os.path.realpath(known) for known in recorded(layout) if known.startswith("/"))


def leave(layout: Layout) -> None:
    """Takes back what `wrapper` made outside the node's folder."""
    view_points.empty_old_stand_ins(layout, map(Path, _absolute(layout)))
    view_points.remove(layout)


def wrapper(layout: Layout, profile: Profile) -> list[str]:
    """The words to put before a command so that it sees every destination. Makes the mount points that they need."""
    if not profile.own_machine:
        return []
    absolute = _absolute(layout)
    view_points.empty_old_stand_ins(layout, map(Path, absolute))
    views = [(str(layout.mounts / one[1:]), one) for one in absolute if (layout.mounts / one[1:]).exists()]
    for source, destination in views:
        view_points.make(layout, Path(destination), os.path.isdir(source))
    return _entry(layout, views) if views else []
