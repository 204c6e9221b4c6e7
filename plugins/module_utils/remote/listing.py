"""Lists what is to be sent from a folder on the controller."""

from __future__ import annotations

import os
import stat
from collections.abc import Collection
from typing import TYPE_CHECKING

from ..decoding import decode
from ..errors import InputError
from ..node.trees import Entries, entry_of

if TYPE_CHECKING:
    from .ignore import Rules

_LARGEST_RULES = 2**20


def _rules(path: str, base: str) -> tuple[Rules, ...]:
    if not os.path.isfile(path):
        return ()
    from .ignore import Rules

    with open(path, "rb") as file:
        content = file.read(_LARGEST_RULES + 1)
    if len(content) > _LARGEST_RULES:
        raise InputError(f"{path} is larger than 1 MiB. Ignore folders or patterns, not each file.")
    return (Rules(decode(content, lenient=True), base),)


def _is_ignored(rules: tuple[Rules, ...], path: str, name: str, is_folder: bool) -> bool:
    for nearest in rules:
        if (verdict := nearest.ignores(path, name, is_folder)) is not None:
            return verdict
    return False


def list_folder(top: str, never: Collection[str] = ()) -> Entries:
    """Folders come before what they hold. `top` and the folders in `never` are real paths."""
    by_git = not os.path.isfile(f"{top}/.skyignore")
    rules_name = ".gitignore" if by_git else ".skyignore"
    entries: Entries = {}
    try:
        todo: list[tuple[str, tuple[Rules, ...]]] = [("", _rules(f"{top}/.git/info/exclude", "") if by_git else ())]
        while todo:
            base, rules = todo.pop()
            with os.scandir(os.path.join(top, base)) as scan:
                found = {item.name: item for item in scan}
            if rules_name in found:
                rules = _rules(found[rules_name].path, base) + rules
            for name, item in sorted(found.items()):
                path, is_folder = base + name, item.is_dir(follow_symlinks=False)
                applying = () if by_git and name == ".git" else rules  # half of a repository is of no use
                if (applying and _is_ignored(applying, path, name, is_folder)) or (is_folder and item.path in never):
                    continue
                if is_folder:
                    todo.append((path + "/", applying))
                if entry := entry_of(item.path):
                    entries[path] = entry
    except OSError as error:
        raise InputError(
            f"can't read {error.filename}: {error.strerror}. Allow that, or list it in {rules_name}."
        ) from None
    return entries


def total_size(entries: Entries) -> int:
    return sum(entry[1] for entry in entries.values() if stat.S_ISREG(entry[0]))
