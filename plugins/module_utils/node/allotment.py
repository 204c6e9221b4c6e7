"""What Slurm has given to a node that shares its machine with other users. The node's job step says so."""

from __future__ import annotations

from typing import Mapping

GPUS = "SKYLAUNCH_ALLOTTED_GPUS"  # as in CUDA_VISIBLE_DEVICES, and empty for none
# With these, a job's own `srun --overlap` stays in the allocation. With more, frameworks would take ranks from Slurm.
_OF_SLURM = ("SLURM_JOB_ID", "SLURM_CONF", "SLURM_CONF_SERVER")


def gpus(environ: Mapping[str, str]) -> list[str] | None:
    """None where the whole machine is the node's."""
    return [device for device in environ[GPUS].split(",") if device] if GPUS in environ else None


def variables(environ: Mapping[str, str]) -> dict[str, str]:
    """For Ray, which hands out only the GPUs that it sees, and for jobs."""
    if GPUS not in environ:
        return {}
    return {"CUDA_VISIBLE_DEVICES": environ[GPUS], **{name: environ[name] for name in _OF_SLURM if name in environ}}
