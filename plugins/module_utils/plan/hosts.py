"""What price lists leave unsaid about instance types: which accelerators they carry or accept, and their CPU.

The GPU facts are from https://cloud.google.com/compute/docs/gpus.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from itertools import filterfalse

from ..task.model import Accelerator
from .fit import Hardware

TPU_VM = "TPU-VM"

_BUILT_IN = {
    **{f"a2-highgpu-{count}g": Accelerator("A100", count) for count in (1, 2, 4, 8)},
    "a2-megagpu-16g": Accelerator("A100", 16),
    **{f"a2-ultragpu-{count}g": Accelerator("A100-80GB", count) for count in (1, 2, 4, 8)},
    **{f"a3-highgpu-{count}g": Accelerator("H100", count) for count in (1, 2, 4, 8)},
    "a3-megagpu-8g": Accelerator("H100-MEGA", 8),
    "a3-ultragpu-8g": Accelerator("H200", 8),
    "a4-highgpu-8g": Accelerator("B200", 8),
    **{f"g2-standard-{cpus}": Accelerator("L4", 1) for cpus in (4, 8, 12, 16, 32)},
    **{f"g2-standard-{12 * count}": Accelerator("L4", count) for count in (2, 4, 8)},
    **{f"g4-standard-{48 * count}": Accelerator("RTXPRO6000", count) for count in (1, 2, 4, 8)},
}
_ACCELERATED_FAMILY = re.compile(r"a\d+x?-[a-z]+gpu-|g[2-9]-standard-|ct\d[a-z]*-|tpu\d[a-z]*-")
_ATTACHABLE_FAMILY = re.compile(r"n1-(standard|highmem|highcpu)-\d+")

# For each count of an attached GPU, the most CPUs and GiB that its host may have.
_LARGEST_HOST: Mapping[str, Mapping[float, tuple[int, int]]] = {
    "K80": {1: (8, 52), 2: (16, 104), 4: (32, 208), 8: (64, 208)},
    "P4": {1: (24, 156), 2: (48, 312), 4: (96, 624)},
    "P100": {1: (16, 104), 2: (32, 208), 4: (96, 624)},
    "T4": {1: (48, 312), 2: (48, 312), 4: (96, 624)},
    "V100": {1: (12, 78), 2: (24, 156), 4: (48, 312), 8: (96, 624)},
}
_OTHER_ARCH = re.compile("arm|aarch|mac")
# Arm on GCP, Azure and OCI; Graviton and Macs on AWS; IBM's mainframes.
_OTHER_ARCH_TYPE = re.compile(
    r"(t2a|c4a|n4a)-|Standard_[A-Z]+\d+p|(VM|BM)\.Standard\.A\d|(a1|[a-z]+\d+g[-a-z]*|mac[-\w]+)\.|[bcm]z2e?-"
)
_ARM_ACCELERATORS = ("GH200", "GB200", "GB300")


def built_in(instance_type: str | None) -> Accelerator | None:
    """The GPUs that come with this type, though its row does not show them."""
    return _BUILT_IN.get(instance_type or "")


def hiding_accelerators(instance_types: Iterable[str]) -> list[str]:
    """The types whose own price leaves out an accelerator that they can't be had without."""
    return list(filter(_ACCELERATED_FAMILY.match, instance_types))


def taking_attachments(instance_types: Iterable[str]) -> list[str]:
    return list(filter(_ATTACHABLE_FAMILY.fullmatch, instance_types))


def can_attach(accelerator: Accelerator, host: Hardware) -> bool:
    """For a host that takes attachments."""
    if accelerator.is_tpu:
        return True
    cpus, memory = _LARGEST_HOST.get(accelerator.name.upper(), {}).get(accelerator.count, (0, 0))
    return 0 < (host.cpus or 1) <= cpus and (host.memory or 0) <= memory


def usual_cpus(accelerator: Accelerator) -> float:
    """The least for the host of an attached accelerator, as task files written for SkyPilot expect."""
    if (accelerator.name.upper(), accelerator.count) == ("T4", 4):
        return 48
    return accelerator.count * (4 if accelerator.name.upper() in ("K80", "T4") else 8)


def running_x86_linux(instance_types: Iterable[str], size: Hardware, details: Mapping[str, str]) -> list[str]:
    """Task files take it for granted, in their wheels and images."""
    is_arm = size.accelerator and size.accelerator.name.upper().startswith(_ARM_ACCELERATORS)
    if is_arm or _OTHER_ARCH.search(details.get("Arch", "").lower()):
        return []
    return list(filterfalse(_OTHER_ARCH_TYPE.match, instance_types))
