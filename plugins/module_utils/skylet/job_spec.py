"""What a client asks the skylet to run."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field, fields
from typing import Any

from ..errors import InputError

FORMAT = 1
SETUP_STAGE = "setup"


@dataclass(frozen=True)
class JobSpec:
    request_id: str  # a repeated submit gives the same job
    name: str = "-"
    username: str = ""
    setup: str | None = None  # bash, on every node of the cluster that lacks `setup_digest`
    setup_digest: str | None = None  # None: `setup` always runs
    run: str | None = None  # bash
    num_nodes: int | None = None  # None: all
    accelerator: str | None = None
    accelerator_count: float = 0  # on each node
    envs: dict[str, str] = field(default_factory=dict, repr=False)
    secrets: dict[str, str] = field(default_factory=dict, repr=False)
    task_id: str | None = None
    idle_gpu_minutes: float | None = None  # `run` is cancelled once all of its GPUs have been unused for so long
    finish_command: list[str] | None = None  # on each node after `run`, before the job counts as done
    archive_command: list[str] | None = None  # on the head once the job has ended, with the log folder appended
    archive_env: dict[str, str] = field(default_factory=dict, repr=False)  # secrets for that command alone
    command: str = ""  # what `queue` shows of `run`

    def __post_init__(self) -> None:
        if not self.request_id:
            raise InputError("A job needs a request_id.")
        if self.num_nodes is not None and self.num_nodes < 1:
            raise InputError(f"num_nodes must be at least 1, not {self.num_nodes}.")
        if self.idle_gpu_minutes is not None and not self.idle_gpu_minutes > 0:
            raise InputError(f"idle_gpu_minutes must be above 0, not {self.idle_gpu_minutes}.")
        count = self.accelerator_count
        if not count >= 0 or (count > 1 and count % 1):
            raise InputError(f"A job can take a part of one accelerator or a whole number of them, not {count}.")
        for name, value in {**self.envs, **self.secrets, **self.archive_env}.items():
            if not name or "=" in name or "\0" in name or not isinstance(value, str) or "\0" in value:
                raise InputError(f"The variable {name!r} needs a name without '=' and a text without NUL bytes.")

    def to_json(self) -> dict[str, Any]:
        return {"format": FORMAT, **asdict(self)}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> JobSpec:
        if stored.get("format", FORMAT) > FORMAT:
            raise InputError("This job comes from a newer Skylaunch than the skylet's. Run launch to upgrade it.")
        given = {known.name: stored[known.name] for known in fields(cls) if stored.get(known.name) is not None}
        return cls(**{"request_id": "", **given})
