"""From the names in price lists to RunPod's own ids for GPUs, CPUs and places."""

from __future__ import annotations

import re
from dataclasses import dataclass

from ...cluster.failures import ProviderError
from ...plan.offer import Offer

_GPU_TYPE = re.compile(r"(\d+)x_(.+)_(SECURE|COMMUNITY)")
_CPU_TYPE = re.compile(r"(cpu[0-9a-z]+)-([1-9]\d*)-\d+")
_PRO_6000 = "NVIDIA RTX PRO 6000 Blackwell"
# Price lists use RunPod's display names, with hyphens for spaces, and a few older names. These ids follow no rule.
_GPU_IDS = {
    **dict.fromkeys(("A100-80GB", "A100-PCIe"), "NVIDIA A100 80GB PCIe"),
    **dict.fromkeys(("A100-80GB-SXM", "A100-SXM"), "NVIDIA A100-SXM4-80GB"),
    "B300": "NVIDIA B300 SXM6 AC",
    "H100": "NVIDIA H100 PCIe",
    "H100-SXM": "NVIDIA H100 80GB HBM3",
    "H200-SXM": "NVIDIA H200",
    "MI300X": "AMD Instinct MI300X OAM",
    "PRO-6000-MIG-24GB": f"{_PRO_6000} Server Edition MIG 1g.24gb",
    "PRO-6000-MIG-48GB": f"{_PRO_6000} Server Edition MIG 2g.48gb",
    "RTX4000-Ada-SFF": "NVIDIA RTX 4000 SFF Ada Generation",
    "RTXPRO6000": f"{_PRO_6000} Server Edition",
    "RTXPRO6000-MaxQ": f"{_PRO_6000} Max-Q Workstation Edition",
    "RTXPRO6000-WK": f"{_PRO_6000} Workstation Edition",
    "V100-16GB-FHHL": "Tesla V100-FHHL-16GB",
    **dict.fromkeys(("V100-16GB-PCIe", "Tesla-V100"), "Tesla V100-PCIE-16GB"),
    **dict.fromkeys(("V100-16GB-SXM2", "V100-SXM2"), "Tesla V100-SXM2-16GB"),
    **dict.fromkeys(("V100-32GB-SXM2", "V100-SXM2-32GB"), "Tesla V100-SXM2-32GB"),
}


@dataclass(frozen=True)
class Gpus:
    id: str
    count: int
    cloud: str


@dataclass(frozen=True)
class Cpus:
    flavor: str
    count: int

    @property
    def disk_per_cpu(self) -> int:
        return 15 if self.flavor == "cpu5c" else 10

    @property
    def largest_disk(self) -> int:
        return self.count * self.disk_per_cpu


def read_type(instance_type: str | None) -> Gpus | Cpus | None:
    if found := _GPU_TYPE.fullmatch(instance_type or ""):
        return Gpus(_gpu_id(found[2]), int(found[1]), found[3])
    found = _CPU_TYPE.fullmatch(instance_type or "")
    return Cpus(found[1], int(found[2])) if found else None


def hardware_of(offer: Offer) -> Gpus | Cpus:
    hardware = read_type(offer.instance_type)
    if not hardware:
        raise ProviderError(f"{offer.instance_type!r} is not a RunPod type like 1x_A40_SECURE or cpu3c-2-4.", "offer")
    return hardware


def _gpu_id(name: str) -> str:
    if name in _GPU_IDS:
        return _GPU_IDS[name]
    if found := re.fullmatch(r"RTX(\d{4})-Ada", name):
        return f"NVIDIA RTX {found[1]} Ada Generation"
    if found := re.fullmatch(r"RTXPRO(\d{4})", name):
        return f"NVIDIA RTX PRO {found[1]} Blackwell"
    if found := re.fullmatch(r"RTX(\d{4})-?(Ti|SUPER)?", name):
        return f"NVIDIA GeForce RTX {found[1]} {found[2] or ''}".strip()
    return "NVIDIA " + name.removeprefix("NVIDIA-").replace("RTX", "RTX ").replace("-", " ")


def country_of(data_centre: str) -> str:
    """`US-CA-1` and `CA-MTL-1` begin with their country; `EU-RO-1` and `OC-AU-1` with a part of the world."""
    first, *rest = data_centre.upper().split("-")
    return first if first in ("US", "CA") or not rest else rest[0]
