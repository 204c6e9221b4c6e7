"""Every key of the format, and its class. docs/task-files.md has the same table."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NoReturn

from .fields import Field
from .model import Unsupported
from .values import did_you_mean

HEADER = "header"
_DISK = ("disk_size", "disk_tier", "storage_type", "attach_mode", "iops")
_DELAYS = ("upscale_delay_seconds", "downscale_delay_seconds")

# By section. `*` stands for a path of the user's choice.
HONOURED = {
    "": (
        "name", "num_nodes", "setup", "run", "workdir", "envs", "secrets", "resources", "file_mounts", "volumes",
        "config", "inputs", "outputs", "estimated_runtime", "pool", "service",
    ),
    HEADER: ("name", "execution", "primary_tasks", "termination_delay"),
    "workdir": ("url", "ref"),
    "pool": ("workers", "min_workers", "max_workers", "queue_length_threshold", *_DELAYS),
    "service": (
        "readiness_probe", "replicas", "workers", "replica_policy", "load_balancing_policy", "load_balancer", "ports",
        "tls",
    ),
    "service.readiness_probe": (
        "path", "initial_delay_seconds", "timeout_seconds", "endpoint_probe_interval_seconds",
        "consecutive_failure_threshold_timeout", "post_data", "headers",
    ),
    "service.replica_policy": (
        "min_replicas", "max_replicas", "target_qps_per_replica", "num_overprovision", "dynamic_ondemand_fallback",
        "base_ondemand_fallback_replicas", "spot_placer", *_DELAYS,
    ),
    "service.load_balancer": ("stream_timeout_seconds",),
    "service.tls": ("keyfile", "certfile"),
    "resources": (
        "infra", "cloud", "region", "zone", "accelerators", "gpus", "cpus", "memory", "instance_type", "use_spot",
        "max_hourly_cost", "labels", "priority", "disk_size", "disk_tier", "network_tier", "ports", "image_id",
        "accelerator_args", "autostop", "job_recovery", "spot_recovery", "volumes", "any_of", "ordered",
    ),
    "resources.accelerator_args": ("runtime_version", "tpu_vm", "gcp_queued_resource"),
    "resources.autostop": ("idle_minutes", "down", "wait_for"),
    "resources.job_recovery": ("strategy", "max_restarts_on_errors", "recover_on_exit_codes"),
    "resources.volumes": ("path", "name", "auto_delete", *_DISK),
    "file_mounts.*": ("name", "source", "store", "mode", "persistent", "config"),
    "file_mounts.*.config": (*_DISK, "mount", "mount_cached"),
    "file_mounts.*.config.mount": ("read_only",),
    "file_mounts.*.config.mount_cached": ("read_only",),
    "volumes.*": ("name", "sub_path", "size", "type", "labels", "config"),
    "config": ("docker", "nvidia_gpus"),
    "config.docker": ("run_options",),
}  # fmt: skip

_INTERNAL = "It is SkyPilot's own bookkeeping."
_CACHE_DEFAULTS = "The mount uses its default cache settings."
_NO_HOOKS = "Put the commands at the end of `run`."
_NO_HOST_PATH = "Use a named volume, or `file_mounts`."

# The launch goes on, with a warning that says what happens instead.
HINTS = {
    "": {
        "api_server_access": "There is no API server, so a job gets no credentials for one.",
        "_metadata": _INTERNAL,
        "_user_specified_yaml": _INTERNAL,
    },
    HEADER: {"inter_connection": "The tasks of a group are always told where the others are."},
    "resources": {
        "ephemeral_storage": "Use `disk_size`.",
        "priority_class": "Use `priority`.",
        **dict.fromkeys(("_no_missing_accel_warnings", "_is_image_managed", "_requires_fuse"), _INTERNAL),
    },
    "resources.accelerator_args": {"tpu_name": "A TPU is named after its cluster."},
    "file_mounts.*": {"type": _CACHE_DEFAULTS, "_is_sky_managed": _INTERNAL, "_force_delete": _INTERNAL},
    "file_mounts.*.config.mount": {"hf_mount_args": "The mount uses its default settings."},
    "file_mounts.*.config.mount_cached": dict.fromkeys(
        (
            "transfers", "buffer_size", "vfs_cache_max_size", "vfs_cache_max_age", "vfs_read_ahead",
            "vfs_read_chunk_size", "vfs_read_chunk_streams", "vfs_write_back",
        ),
        _CACHE_DEFAULTS,
    ),
    "config": {
        "ssh": "It sets up SkyPilot's SSH node pools. For your own hosts, use `infra: inventory/GROUP`.",
    },
    "config.nvidia_gpus": {"disable_ecc": "The GPUs keep their ECC setting."},
}  # fmt: skip

# Without these the job would not do what its author meant, so the launch stops.
REFUSED = {
    "": {
        "event_callback": "Act on `sky_result` in your playbook.",
        "managed_secrets": "List the names under `secrets`, and supply the values at launch.",
        "file_mounts_mapping": "Use `file_mounts`.",
        "volume_mounts": "Use `volumes`.",
    },
    "resources": {
        "local_disk": "Name an `instance_type` that has the disks you need.",
        "_docker_login_config": "Put SKYPILOT_DOCKER_USERNAME, _PASSWORD and _SERVER under `secrets`.",
        "_cluster_config_overrides": "Move its keys under `config`.",
    },
    "service": {"pool": "Write `pool` at the top level, in place of `service`."},
    "resources.autostop": {"hook": _NO_HOOKS, "hook_timeout": _NO_HOOKS},
    "file_mounts.*": {"_bucket_sub_path": "Put the folder in the URL under `source`."},
    "volumes.*": {"host_path": _NO_HOST_PATH, "mode": _NO_HOST_PATH},
    "config": {"hooks": _NO_HOOKS, "active_workspace": "Choose the account with `sky_config` and your credentials."},
}

# SkyPilot's keys in providers' sections. Each is honoured if the provider lists it among its settings, else refused.
PROVIDER_SETTINGS = {
    "azure": ("remote_identity", "vpc_name"),
    "gcp": (
        "enable_gpu_direct", "enable_gvnic", "managed_instance_group", "placement_policy", "subnet_names", "vpc_name",
    ),
    "kubernetes": (
        "custom_metadata", "dws", "enable_docker", "kueue", "pod_config", "provision_timeout", "quota",
        "remote_identity", "set_pod_resource_limits",
    ),
    "slurm": ("cpu_partition", "quota", "sbatch_options"),
    "vast": ("create_instance_kwargs", "datacenter_only"),
}  # fmt: skip

_RETIRED = {"experimental": " Move what is under `experimental.config_overrides` to `config`."}


def hint(path: str, where: str, advice: str) -> Unsupported:
    return Unsupported(path, True, f"{where} is not supported, and is ignored. {advice}")


def refusal(path: str, where: str, advice: str) -> Unsupported:
    return Unsupported(path, False, f"{where} is not supported. Remove it. {advice}".rstrip())


class Sorter:
    """Sorts each key that it is shown into its class, and keeps those that are not supported."""

    def __init__(self) -> None:
        self.unsupported: dict[str, Unsupported] = {}

    def note(self, unsupported: Unsupported) -> None:
        self.unsupported.setdefault(unsupported.path, unsupported)

    def ignore(self, field: Field, advice: str) -> None:
        self.note(Unsupported(field.path, True, f"{field.where} is ignored. {advice}"))

    def honoured(self, field: Field, section: str, also: Iterable[str] = ()) -> dict[str, Field]:
        """The honoured keys of a mapping that have a value."""
        accepted = (*HONOURED.get(section, ()), *also)
        hints, refused = HINTS.get(section, {}), REFUSED.get(section, {})
        found = {}
        for key, member in field.items():
            if key not in accepted and key not in hints and key not in refused:
                _reject_unknown(key, member, [*accepted, *hints, *refused])
            if member.is_null:
                continue
            if key in hints:
                self.note(hint(member.path, member.where, hints[key]))
            elif key in refused:
                self.note(refusal(member.path, member.where, refused[key]))
            else:
                found[key] = member
        return found


def _reject_unknown(key: str, field: Field, known: list[str]) -> NoReturn:
    public = [name for name in known if not name.startswith("_")]
    advice = _RETIRED.get(key) or _misplaced_in_service(key, field.path) or _misplaced(key)
    advice = advice or did_you_mean(key, public)
    if not advice and field.path == key:
        # A mistyped key makes a first document look like a task.
        advice = did_you_mean(key, HONOURED[HEADER])
    field.fail(f"unknown key.{advice or ' The keys here are: ' + ', '.join(sorted(public)) + '.'}")


def _misplaced_in_service(key: str, path: str) -> str:
    if path.startswith("service.") or key in ("readiness_probe", "replicas", "replica_policy"):
        for section in HONOURED:
            if section.startswith("service") and key in HONOURED[section]:
                return f" Did you mean '{section}.{key}'? Check the indentation."
    return ""


def _misplaced(key: str) -> str:
    if key != key.strip():
        return " It has a no-break space at one end. Indent with plain spaces."
    if key in HONOURED[""]:
        return f" Did you mean {key!r} at the top level? Check the indentation."
    if key in HONOURED["resources"]:
        return f" Did you mean 'resources.{key}'? Check the indentation."
    if key in HONOURED[HEADER]:
        return " It belongs in a first document of its own, with `name`, above a line `---`."
    return ""
