"""Lets Python keep this collection's bytecode. Ansible's loader compiles each file anew, in every run and fork."""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec
from importlib.util import spec_from_file_location
from types import ModuleType

_OURS = tuple(f"{__name__.rsplit('.', 2)[0]}.{folder}." for folder in ("module_utils", "plugin_utils"))


class _Finder:
    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name.startswith(_OURS):
            for folder in path or ():
                stem = os.path.join(folder, name.rpartition(".")[2])
                for file in (f"{stem}.py", os.path.join(stem, "__init__.py")):
                    if os.path.isfile(file):
                        return spec_from_file_location(name, file)
        return None


def keep() -> None:
    """Goes just before Ansible's own finder."""
    for position, finder in enumerate(sys.meta_path):
        if type(finder).__name__ == "_AnsibleCollectionFinder":
            sys.meta_path.insert(position, _Finder())
            return
