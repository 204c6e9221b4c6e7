"""What follows from the name of a machine type or an accelerator."""

from __future__ import annotations

from ...errors import InputError
from ...plan.offer import Offer
from ...task.model import Accelerator

_GPU_TYPES = {
    "T4": "nvidia-tesla-t4",
    "P4": "nvidia-tesla-p4",
    "P100": "nvidia-tesla-p100",
    "V100": "nvidia-tesla-v100",
    "A100": "nvidia-tesla-a100",
    "A100-80GB": "nvidia-a100-80gb",
    "L4": "nvidia-l4",
    "H100": "nvidia-h100-80gb",
    "H100-MEGA": "nvidia-h100-mega-80gb",
    "H200": "nvidia-h200-141gb",
    "B200": "nvidia-b200",
    "GB200": "nvidia-gb200",
    "RTXPRO6000": "nvidia-rtx-pro-6000",
}
_BUILT_IN_GPUS = ("a2-", "a3-", "a4-", "a4x-", "g2-", "g4-")
_ARM = ("t2a-", "c4a-", "n4a-", "a4x-")
_HYPERDISK_ONLY = ("a3-ultragpu-", "a4", "c4", "g4-", "h4d-", "m4-", "n4", "x4-")
_NO_STANDARD_DISKS = ("a3-", "c3", "g2-", "h3-", "m3-", "z3-")
_BUILT_IN_SSDS = ("a2-ultragpu-", "a3-", "a4", "z3-")
_GPU_DIRECT_NICS = {"a3-highgpu-8g": 4, "a3-edgegpu-8g": 4, "a3-megagpu-8g": 8}
_DISK_TYPES = {
    "low": "pd-standard",
    "medium": "pd-balanced",
    "high": "pd-ssd",
    "ultra": "pd-extreme",
    "best": "pd-extreme",
}
DISK_TIERS = tuple(_DISK_TYPES)
_TPU_RUNTIMES = {"v5litepod": "v2-alpha-tpuv5-lite", "v5p": "v2-alpha-tpuv5", "v6e": "v2-alpha-tpuv6e"}
_LARGEST_SINGLE_HOST_TPU = 8


def is_tpu(offer: Offer) -> bool:
    return offer.accelerator is not None and offer.accelerator.is_tpu


def has_gpus(machine_type: str, accelerator: Accelerator | None) -> bool:
    return accelerator is not None or machine_type.startswith(_BUILT_IN_GPUS)


def attached_gpu(machine_type: str, accelerator: Accelerator | None) -> tuple[str, int] | None:
    """The accelerator type and count to ask for, where they are not part of the machine type."""
    if accelerator is None or machine_type.startswith(_BUILT_IN_GPUS):
        return None
    if accelerator.count != int(accelerator.count):
        raise InputError(f"GCP attaches only whole GPUs, not {accelerator}. Round the count up.")
    return _GPU_TYPES.get(accelerator.name.upper(), f"nvidia-{accelerator.name.lower()}"), int(accelerator.count)


def gpu_named(accelerator_type: str, count: int) -> Accelerator | None:
    return next((Accelerator(name, count) for name, known in _GPU_TYPES.items() if known == accelerator_type), None)


def is_arm(machine_type: str) -> bool:
    return machine_type.startswith(_ARM)


def series(machine_type: str) -> str:
    return machine_type.partition("-")[0]


def disk_type(machine_type: str, tier: str | None, boot: bool) -> str:
    if machine_type.startswith(_HYPERDISK_ONLY):
        return "hyperdisk-balanced"
    wanted = _DISK_TYPES[tier or "medium"]
    if wanted == "pd-standard" and machine_type.startswith(_NO_STANDARD_DISKS):
        return "pd-balanced"
    if wanted == "pd-extreme" and (boot or not machine_type.startswith(("n2-", "m1-", "m2-", "m3-"))):
        return "pd-ssd"
    return wanted


def has_built_in_ssds(machine_type: str) -> bool:
    return machine_type.startswith(_BUILT_IN_SSDS) or machine_type.endswith("lssd")


def gpu_direct_nics(machine_type: str) -> int:
    return _GPU_DIRECT_NICS.get(machine_type, 0)


def gpu_direct_types() -> str:
    return ", ".join(_GPU_DIRECT_NICS)


def tpu_type(accelerator: Accelerator) -> str:
    return accelerator.name.lower().removeprefix("tpu-").replace("v5e-", "v5litepod-")


def tpu_runtime(accelerator_type: str) -> str:
    return _TPU_RUNTIMES.get(accelerator_type.partition("-")[0], "tpu-ubuntu2204-base")


def is_slice(accelerator_type: str) -> bool:
    size = accelerator_type.rpartition("-")[2]
    return size.isdigit() and int(size) > _LARGEST_SINGLE_HOST_TPU
