"""What the tasks between `sky_request` and `sky_report` have returned, for each cluster. The engine never sees it.

It gathers `sky_result`, tells `sky_finish` how far a launch got, and serves tasks that are passed no value.
"""

from __future__ import annotations

import json
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from . import internals


def run_folder() -> Path:
    """Private to this run of Ansible, which removes it at the end."""
    folder = internals.temporary_folder() / "skylaunch"
    folder.mkdir(mode=0o700, exist_ok=True)
    return folder


@dataclass
class Entry:
    """About one cluster. The engine's values are kept as `codec` writes them."""

    result: dict[str, Any] = field(default_factory=dict)
    values: dict[str, str] = field(default_factory=dict)  # the latest of each kind that no later step has used up
    progress: str | None = None
    failed: bool = False
    handed_over_at: float | None = None  # when the nodes' own play began

    def add_time(self, stage: str, seconds: float) -> None:
        timings = self.result.setdefault("timings", {})
        timings[stage] = round(timings.get(stage, 0) + seconds, 3)


@dataclass
class Store:
    playbook: str | None = None  # None where a module is used alone, and then nothing is kept
    entries: dict[str, Entry] = field(default_factory=dict)
    latest: str = ""

    @classmethod
    def load(cls) -> Store:
        path = run_folder() / "store.json"
        if not path.exists():
            return cls()
        stored = json.loads(path.read_text())
        return cls(**{**stored, "entries": {name: Entry(**entry) for name, entry in stored["entries"].items()}})

    @staticmethod
    def clear() -> None:
        for path in run_folder().iterdir():
            path.unlink()

    @property
    def entry(self) -> Entry:
        return self.entries.setdefault(self.latest, Entry())

    def save(self) -> None:
        if self.playbook:
            entries = {name: vars(entry) for name, entry in self.entries.items()}
            draft = run_folder() / f".store-{os.getpid()}"
            draft.write_text(json.dumps({**vars(self), "entries": entries}))
            draft.replace(run_folder() / "store.json")


def node_failures() -> list[str]:
    return [path.read_text() for path in sorted(run_folder().glob("failure-*"))]
