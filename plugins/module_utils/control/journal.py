"""What the steps of one playbook run tell each other.

Ansible runs each task in a process of its own. Passing this through variables would show it at -v, and would hand
one inclusion's state to the next. It holds no secret and lives in Ansible's private folder for the run.
"""

from __future__ import annotations

import os
import pickle
import uuid
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..cluster.model import Machine

if TYPE_CHECKING:
    from ..cluster.identity import ClusterId
    from ..plan.choice import Choice

# A task may fit 100,000. Failover ranks the rest only once these have failed.
SAVED_CHOICES = 100


@dataclass
class Journal:
    verb: str | None = None  # None when a module is used alone
    id: str = field(default_factory=lambda: uuid.uuid4().hex)
    result: dict[str, Any] = field(default_factory=dict)  # becomes `sky_result`
    cluster: ClusterId | None = None  # whose `machines` these are; None until it was looked for
    machines: list[Machine] = field(default_factory=list)
    choices: list[Choice] = field(default_factory=list)
    unsaved_providers: set[str] = field(default_factory=set)  # those of the choices that were cut off
    first_status: str | None = None  # the cluster's, when it was first seen
    failed: bool = False
    created: bool = False
    deadline: tuple[float | None] | None = None  # set when the watchdogs must be told a new one
    holding: bool = False  # the idle rule is held off
    down_when_done: bool = False
    nodes: dict[int, dict[str, Any]] = field(default_factory=dict)  # each host's facts, by index
    notes: dict[str, Any] = field(default_factory=dict)  # for a step's own use
    handed_over_at: float | None = None  # when the nodes' own play began

    def add_time(self, stage: str, seconds: float) -> None:
        timings = self.result.setdefault("timings", {})
        timings[stage] = round(timings.get(stage, 0) + seconds, 3)

    def cut_choices(self) -> None:
        self.unsaved_providers |= {choice.offer.place.provider for choice in self.choices[SAVED_CHOICES:]}
        self.choices = self.choices[:SAVED_CHOICES]

    def save(self, path: Path) -> None:
        self.cut_choices()
        draft = path.with_name(f".{path.name}.{os.getpid()}")
        draft.write_bytes(pickle.dumps(self))
        os.replace(draft, path)

    @classmethod
    def load(cls, path: Path) -> Journal:
        return pickle.loads(path.read_bytes()) if path.exists() else cls()
