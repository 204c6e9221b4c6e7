"""A task as plain data, for people and playbooks. Two tasks that mean the same get equal descriptions."""

from __future__ import annotations

import json
from dataclasses import asdict, replace
from typing import Any

from .expansion import expand
from .model import BucketMount, GitWorkdir, Resources, Task


def describe(task: Task) -> dict[str, Any]:
    """Holds the names of secrets, never their values."""
    task = replace(expand(replace(task, secrets={})), secrets=task.secrets)
    alternatives = [(_machine(resources), _options(resources)) for resources in task.resources]
    if not task.ordered:
        alternatives.sort(key=lambda pair: json.dumps(pair, sort_keys=True))
    return {
        "name": task.name,
        "num_nodes": task.num_nodes,
        "setup": task.setup,
        "run": task.run,
        "envs": {name: value for name, value in task.envs.items() if value is not None},
        "secrets": sorted(task.secrets),
        "required": sorted({name for name, value in (*task.envs.items(), *task.secrets.items()) if value is None}),
        "resources": [machine for machine, options in alternatives],
        "resource_options": [options for machine, options in alternatives],
        "ordered": task.ordered,
        "workdir": asdict(task.workdir) if isinstance(task.workdir, GitWorkdir) else task.workdir,
        "file_mounts": {mount.destination: mount.source for mount in task.file_mounts},
        "buckets": {bucket.destination: _bucket(bucket) for bucket in task.buckets},
        "volumes": {volume.path: {"name": volume.name, **volume.options} for volume in task.volumes},
        "config": dict(task.config),
        "inputs": dict(task.inputs),
        "outputs": dict(task.outputs),
        "estimated_seconds": task.estimated_seconds,
        "pool_workers": task.pool_workers,
        "pool": task.pool and asdict(task.pool),
        "service": task.service and asdict(task.service),
    }


def _bucket(bucket: BucketMount) -> dict[str, Any]:
    return {key: value for key, value in _plain(bucket, "destination").items() if value or key != "read_only"}


def _machine(resources: Resources) -> dict[str, Any]:
    accelerator = resources.accelerator
    return {
        "provider": resources.provider,
        "region": resources.region,
        "zone": resources.zone,
        "instance_type": resources.instance_type,
        "accelerators": {accelerator.name: accelerator.count} if accelerator else None,
        "cpus": str(resources.cpus) if resources.cpus else None,
        "memory": str(resources.memory) if resources.memory else None,
        "use_spot": resources.use_spot,
        "disk_size": resources.disk_size,
        "ports": list(resources.ports),
    }


def _options(resources: Resources) -> dict[str, Any]:
    return {
        "max_hourly_cost": resources.max_hourly_cost,
        "disk_tier": resources.disk_tier,
        "network_tier": resources.network_tier,
        "images": {region or "*": image for region, image in resources.images.items()},
        "docker_image": resources.docker_image,
        "accelerator_args": dict(resources.accelerator_args),
        "labels": dict(resources.labels),
        "autostop": _plain(resources.autostop) if resources.autostop else None,
        "job_recovery": _plain(resources.recovery),
        "priority": resources.priority,
    }


def _plain(record: Any, without: str = "") -> dict[str, Any]:
    items = asdict(record).items()
    return {key: list(value) if isinstance(value, tuple) else value for key, value in items if key != without}
