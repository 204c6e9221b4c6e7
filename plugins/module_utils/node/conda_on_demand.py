"""Stands in for conda on a node that has none yet, and installs it when a job or a login first calls it."""

from __future__ import annotations

import contextlib
import re
import shlex
from pathlib import Path

from .job_prelude import EXPORT_CONDA
from .layout import Layout

_WORD = re.compile(r"""[^\s"'`;|&<>()=]+""")
_CHANGE_OF_FOLDER = re.compile(r"""\b(?:cd|pushd)[ \t]+["']?([^\s"';|&)]+)""")
_BASE = re.compile(r"^((~|\$HOME|\$\{HOME\})/sky_workdir|\$\w+|\$\{\w+\})?/")
_INSTALLS_ITS_OWN = re.compile(r"(Miniconda|Anaconda|Miniforge)\d?-|Mambaforge")
_BYPASSES_THE_COMMAND = re.compile(r"/miniconda3/|\bsource\s+activate\b|(?<![\w-])mamba (activate|create|env|install)")
_MOST_SCRIPTS, _MOST_WORDS, _MOST_BYTES = 30, 2000, 100_000

_INSTALL = """#!/bin/sh
exec {python} -I {bundle} node.conda_install {root}
"""
_PROGRAM = """#!/bin/sh
{install} && exec {conda} "$@"
"""
# The empty helpers are exported, so that the real ones are too when a script loads some conda's own.
_FUNCTION = """conda() {{
    local program
    if ! program=$(type -P conda) || [ "$program" -ef {stand_in} ]; then
        {install} || return
        program={conda}
    fi
    program=$(readlink -f "$program")
    if [ -r "${{program%/*/*}}/etc/profile.d/conda.sh" ]; then
        unset -f conda
        . "${{program%/*/*}}/etc/profile.d/conda.sh"
        {export} || :
        conda "$@"
    else
        "$program" "$@"
    fi
}}
__conda_activate() {{ :; }}; __conda_exe() {{ :; }}; __conda_hashr() {{ :; }}; __conda_reactivate() {{ :; }}
"""


class StandIn:
    """Laid out like a conda, so that whatever finds the program finds the shell function too."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        folder = layout.root / "conda-on-demand"
        self.bin = folder / "bin"
        self.profile_script = folder / "etc/profile.d/conda.sh"
        self.install = folder / "install"
        self.request = folder / "request.json"  # where to get conda

    def files(self) -> dict[Path, str]:
        layout = self._layout
        paths = {"python": layout.python, "bundle": layout.bundles / "current", "root": layout.root}
        paths.update(install=self.install, conda=layout.conda / "bin/conda", stand_in=self.bin / "conda")
        words = {name: shlex.quote(str(path)) for name, path in paths.items()}
        texts = {self.install: _INSTALL, self.bin / "conda": _PROGRAM, self.profile_script: _FUNCTION}
        return {path: text.format(**words, export=EXPORT_CONDA) for path, text in texts.items()}


def _shell_text(path: Path, is_known: bool) -> str:
    """Without comments. Empty for what is no shell script."""
    with contextlib.suppress(OSError, ValueError):
        if path.is_file():
            with path.open("rb") as file:
                if is_known or path.suffix in (".sh", ".bash") or re.match(rb"#!.*sh\b", file.readline(200)):
                    file.seek(0)
                    return re.sub(r"(?m)^\s*#.*", "", file.read(_MOST_BYTES).decode(errors="replace"))
    return ""


def called_scripts(script: Path, workdir: Path) -> str:
    """The text of `script`, of the workdir's shell scripts that it names, and of those that they name."""
    found = [(workdir, _shell_text(script, is_known=True))]
    unread = list(found)
    tried: set[Path] = set()
    while unread:
        beside, text = unread.pop(0)
        folders = [workdir, beside, *(workdir / _BASE.sub("", name) for name in _CHANGE_OF_FOLDER.findall(text))]
        for word in dict.fromkeys(_WORD.findall(text)):
            for path in (folder / _BASE.sub("", word).lstrip("/") for folder in folders):
                if path not in tried and len(tried) < _MOST_WORDS and len(found) < _MOST_SCRIPTS:
                    tried.add(path)
                    if called := _shell_text(path, is_known=False):
                        found.append((path.parent, called))
                        unread.append(found[-1])
    return "\n".join(text for _beside, text in found)


def installs_its_own(scripts: str) -> bool:
    """Then it must find neither a `conda` nor a ~/miniconda3."""
    return bool(_INSTALLS_ITS_OWN.search(scripts))


def cannot_wait(scripts: str) -> bool:
    """Whether they use conda in a way that the stand-in would not notice."""
    return bool(_BYPASSES_THE_COMMAND.search(scripts))
