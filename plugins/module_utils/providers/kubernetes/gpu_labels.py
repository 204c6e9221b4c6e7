"""Accelerator names in the node labels of GKE, NVIDIA, Karpenter, EKS, Nebius, CoreWeave and SkyPilot."""

from __future__ import annotations

import re
from collections.abc import Mapping
from functools import cache

from ...task.accelerators import canonical_name

SKYPILOT = "skypilot.co/accelerator"
GKE = "cloud.google.com/gke-accelerator"
KARPENTER = "karpenter.k8s.aws/instance-gpu-name"
EKS = "eks.amazonaws.com/instance-gpu-name"
NEBIUS = "nebius.com/gpu-name"
NVIDIA = "nvidia.com/gpu.product"
COREWEAVE = "gpu.nvidia.com/class"
# On a node with several, the first counts: SkyPilot's is set by hand, and Karpenter's omits the memory.
KEYS = (SKYPILOT, GKE, NVIDIA, COREWEAVE, KARPENTER, EKS, NEBIUS)
RESOURCES = ("nvidia.com/gpu", "amd.com/gpu")
# For nodes that have the resource, and no label that tells the model.
UNNAMED = dict(zip(RESOURCES, ("NVIDIA-GPU", "AMD-GPU"), strict=True))

_MODEL = re.compile(r"(G?[BH]\d{3}|[ALTVPKM]\d{1,4}[GS]?|MI\d{2,3}[AX]?)")
_BRANDS = ("NVIDIA", "TESLA", "GEFORCE", "QUADRO", "AMD", "INSTINCT")
_FILLERS = ("GENERATION", "BLACKWELL", "SERVER", "EDITION")
# Words that make another accelerator of the same model.
_VARIANTS = {("A100", "80GB"): "A100-80GB", ("V100", "32GB"): "V100-32GB", ("H100", "MEGA"): "H100-MEGA"}

# Values that can't be derived from the name, for when the nodes can't be read.
_KNOWN_VALUES = {
    GKE: ("nvidia-h100-80gb", "nvidia-h100-mega-80gb", "nvidia-h200-141gb", "nvidia-rtx-pro-6000"),
    COREWEAVE: ("H100_NVLINK_80GB", "H100_PCIE", "A100_NVLINK_80GB", "A100_NVLINK", "A100_PCIE_40GB", "A100_PCIE_80GB"),
    NVIDIA: (
        *("NVIDIA-H100-80GB-HBM3", "NVIDIA-H100-PCIe", "NVIDIA-H100-NVL", "NVIDIA-H200-NVL", "NVIDIA-GH200-480GB"),
        *("NVIDIA-A100-SXM4-40GB", "NVIDIA-A100-SXM4-80GB", "NVIDIA-A100-PCIE-40GB", "NVIDIA-A100-80GB-PCIe"),
        *("Tesla-V100-SXM2-16GB", "Tesla-V100-SXM2-32GB", "Tesla-V100-PCIE-16GB", "Tesla-V100-PCIE-32GB"),
        *("NVIDIA-RTX-A4000", "NVIDIA-RTX-A5000", "NVIDIA-RTX-A6000", "NVIDIA-RTX-6000-Ada-Generation"),
        *("NVIDIA-GeForce-RTX-3090", "NVIDIA-GeForce-RTX-4090", "NVIDIA-GeForce-RTX-5090"),
        "NVIDIA-RTX-PRO-6000-Blackwell-Server-Edition",
    ),
}


def label_of(labels: Mapping[str, str]) -> tuple[str, str] | None:
    """The key and value that name a node's accelerator."""
    return next(((key, labels[key]) for key in KEYS if labels.get(key)), None)


@cache
def name_of(key: str, value: str) -> str:
    """The usual spelling: `NVIDIA-A100-SXM4-80GB`, `nvidia-a100-80gb` and `A100_NVLINK_80GB` are all `A100-80GB`."""
    words = [word for word in re.split(r"[-_ ]+", value.upper()) if word not in _BRANDS]
    model = next((word for word in words if _MODEL.fullmatch(word)), None)
    if key == SKYPILOT and value.upper() != "H100-80GB":
        name = value.upper()
    elif model:
        name = next((_VARIANTS[model, word] for word in words if (model, word) in _VARIANTS), model)
        if "MIG" in words:  # a slice is not the whole GPU
            name = "-".join([model, *words[words.index("MIG") :]])
    else:
        name = "-".join(word for word in words if word not in _FILLERS) or value.upper()
        name = name.replace("RTX-PRO-", "RTXPRO").replace("RTX-", "RTX").replace("GTX-", "GTX")
    return canonical_name(name)


def likely_labels(name: str) -> dict[str, list[str]]:
    """The values by which each scheme is known to mean this accelerator."""
    lower, upper = name.lower(), name.upper()
    if upper in UNNAMED.values():
        return {}
    derived = {
        SKYPILOT: [lower],
        GKE: [f"nvidia-{lower}", f"nvidia-tesla-{lower}"],
        NVIDIA: [f"NVIDIA-{upper}", f"Tesla-{upper}"],
        COREWEAVE: [upper],
        KARPENTER: [lower],
        EKS: [lower],
        NEBIUS: [upper],
    }
    for key, values in _KNOWN_VALUES.items():
        derived[key] += [value for value in values if name_of(key, value).upper() == upper]
    return derived


def likely_resource(name: str) -> str:
    return RESOURCES[1] if name.upper().startswith(("MI", "AMD")) else RESOURCES[0]
