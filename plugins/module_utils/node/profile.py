"""What kind of node this is. The runtime stage writes it; whatever starts a job reads it."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path

from .job_environment import SYSTEM_PATH
from .layout import Layout
from .stages import read_record, write_private

FORMAT = 1


def wrappers(layout: Layout) -> Path:
    """Scripts that a job calls in place of the programs in `layout.bin`."""
    return layout.root / "wrappers"


@dataclass(frozen=True)
class Profile:
    own_machine: bool = True  # the user's: nothing is written outside the node's folder
    environment: dict[str, str] = field(default_factory=dict)  # what every job inherits
    job_python: str = "private"  # where a job's `python` comes from: "private", "conda" or "machine"

    def home(self, layout: Layout) -> Path:
        """What `~` means to a job."""
        return layout.private_home if self.own_machine else Path.home()

    def workdir(self, layout: Layout) -> Path:
        return self.home(layout) / "sky_workdir"

    def path(self, layout: Layout) -> str:
        """A job's PATH."""
        private, conda = str(layout.job_env / "bin"), str(layout.conda / "bin")
        tools = [str(wrappers(layout)), str(layout.bin), str(self.home(layout) / ".local/bin")]
        machine = self.environment.get("PATH") or ":".join(SYSTEM_PATH)
        order = {
            "private": [private, conda, *tools, machine],
            "conda": [conda, private, *tools, machine],
            "machine": [*tools, machine, conda, private],
        }
        return ":".join(order[self.job_python])

    def save(self, layout: Layout) -> None:
        write_private(layout.profile, json.dumps({"format": FORMAT, **asdict(self)}))

    @classmethod
    def load(cls, layout: Layout) -> Profile:
        stored = read_record(layout.profile)
        return cls(**{known.name: stored[known.name] for known in fields(cls) if known.name in stored})
