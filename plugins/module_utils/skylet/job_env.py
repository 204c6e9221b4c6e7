"""The variables that a job sees."""

from __future__ import annotations

import json
import math

from ..masking import credentials_in
from .job_spec import JobSpec
from .settings import Host, Settings
from .store import Job

# As SkyPilot spells them. `local` and `inventory` are ours alone.
_CLOUDS = {
    name.lower(): name
    for name in (
        *("AWS", "Azure", "Cudo", "DO", "Fluidstack", "GCP", "Hyperbolic", "IBM", "Kubernetes", "Lambda", "Nebius"),
        *("OCI", "RunPod", "Seeweb", "Slurm", "Vast", "vSphere"),
    )
}


def secrets_of(spec: JobSpec) -> list[str]:
    return [value for value in (*spec.secrets.values(), *credentials_in(spec.envs).values()) if value]


def _common(settings: Settings, job: Job, spec: JobSpec, hosts: list[Host], rank: int) -> dict[str, str]:
    place = {
        "cloud": _CLOUDS.get(settings.cloud or "", settings.cloud),
        "region": settings.region,
        "zone": settings.zone,
    }
    gpus = str(math.ceil(spec.accelerator_count))
    return {
        **spec.envs,
        **spec.secrets,
        "SKYPILOT_NUM_NODES": str(len(hosts)),
        "SKYPILOT_NODE_RANK": str(rank),
        "SKYPILOT_NODE_IPS": "\n".join(host.ip for host in hosts),
        "SKYPILOT_NUM_GPUS_PER_NODE": gpus,
        "SKYPILOT_SETUP_NUM_GPUS_PER_NODE": gpus,
        "SKYPILOT_TASK_ID": job.task_id or spec.envs.get("SKYPILOT_TASK_ID") or task_id(settings, job),
        "SKYPILOT_USER": job.username,
        "SKYPILOT_INTERNAL_JOB_ID": str(job.id),
        "SKYPILOT_CLUSTER_INFO": json.dumps({"cluster_name": settings.cluster_name, **place}),
    }


def task_id(settings: Settings, job: Job) -> str:
    return job.task_id or f"{job.run_timestamp}_{settings.cluster_name}_{job.id}"


def for_setup(settings: Settings, job: Job, spec: JobSpec, hosts: list[Host], rank: int) -> dict[str, str]:
    common = _common(settings, job, spec, hosts, rank)
    return {**common, "SKYPILOT_SETUP_NODE_RANK": str(rank), "SKYPILOT_SETUP_NODE_IPS": common["SKYPILOT_NODE_IPS"]}


def for_run(settings: Settings, job: Job, spec: JobSpec, hosts: list[Host], rank: int) -> dict[str, str]:
    """A job that was given no GPU sees none, unless its own variables say otherwise."""
    common = _common(settings, job, spec, hosts, rank)
    return {**common, "CUDA_VISIBLE_DEVICES": ",".join(job.gpus[rank]) or common.get("CUDA_VISIBLE_DEVICES", "")}
