"""Finds the roles that `sky_roles` names, as the user's own playbook would, before anything is created."""

from __future__ import annotations

from pathlib import Path

from ..module_utils.errors import InputError
from . import internals


def resolve(role: str) -> str:
    """A path, so that a role named like one of ours is still the user's; or a collection's role by its full name."""
    playbooks = [Path(word).absolute().parent for word in internals.named_playbooks() if Path(word).is_file()]
    starts = [Path.cwd(), *playbooks]
    folders = [*(start / "roles" for start in starts), *internals.role_folders(), *starts]
    for folder in folders:
        found = folder / Path(role).expanduser()
        if any((found / part).is_dir() for part in ("tasks", "meta")):
            return str(found.resolve())
    if internals.is_collection_role(role):
        return role
    searched = ", ".join(dict.fromkeys(map(str, folders)))
    raise InputError(f"sky_roles: there is no role {role!r} in {searched}. Give its path, or install it.")
