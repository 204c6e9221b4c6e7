"""Who is logged in to this machine."""

from __future__ import annotations

import contextlib
from pathlib import Path

from . import processes


def _name(pid: int) -> str:
    with contextlib.suppress(OSError):
        return Path(f"/proc/{pid}/comm").read_text(errors="replace")
    return ""


def logins() -> list[int]:
    """The children of sshd that have a terminal. A connection that is merely kept open, as Ansible's are, has none."""
    found = []
    for pid, parent in processes.parents().items():
        if _name(parent).startswith("sshd"):
            with contextlib.suppress(OSError, IndexError):
                if int(Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()[4]):
                    found.append(pid)
    return found
