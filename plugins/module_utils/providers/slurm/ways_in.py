"""Which Slurm clusters the user can reach, and by what. Looks at files and the inventory alone."""

from __future__ import annotations

import re
import shutil
from pathlib import Path
from typing import Literal

from ...cluster.provider import Context

GROUP = "slurm_login"
CONFIG_VARIABLE = "SKYLAUNCH_SLURM_CONFIG"
THIS_MACHINE = "local"
Way = Literal["config", "inventory", "here"]
_HOST_LINE = re.compile(r"^[ \t]*host[ \t=]+([^#\n]*)", re.IGNORECASE | re.MULTILINE)
_JUMP_LINE = re.compile(r"^[ \t]*proxyjump[ \t=]+([^#\n]*)", re.IGNORECASE | re.MULTILINE)
_HOP = re.compile(r"(?:ssh://)?(?:[^,\s]*@)?([^,:\s]+)(?::\d+)?")


def config_file(context: Context) -> Path:
    usual = Path(context.environ.get("HOME") or Path.home(), ".slurm/config")
    return Path(context.environ.get(CONFIG_VARIABLE) or usual).expanduser().absolute()


def read_config(context: Context) -> str:
    try:
        return config_file(context).read_text(encoding="utf-8-sig", errors="replace")
    except OSError:
        return ""


def find(context: Context) -> dict[str, Way]:
    """This machine counts only where nothing else is named, as it is likely to be one of those."""
    text = read_config(context).replace('"', " ")
    # ssh reads no other file, so a bastion has to be described here too.
    hops = {hop for line in _JUMP_LINE.findall(text) for hop in _HOP.findall(line)}
    lines = (line.split() for line in _HOST_LINE.findall(text))
    # A `Host` line's further names lead to the same cluster.
    named = (next((name for name in line if name not in hops and not set(name) & set("*?!")), None) for line in lines)
    found: dict[str, Way] = {name: "config" for name in named if name}
    for name in context.inventory(GROUP):
        found[name] = "inventory"
    if not found and shutil.which("sbatch", path=context.environ.get("PATH", "")):
        found[THIS_MACHINE] = "here"
    return found
