"""Sizes and public images, and which image's driver runs which GPU."""

_USUAL = {"HyperVGenerations": "V2", "PremiumIO": "True", "CpuArchitectureType": "x64"}
# The family and the capabilities of each.
SIZES = {
    name: (family, {**_USUAL, "vCPUs": str(cpus), **other})
    for name, family, cpus, other in [
        ("Standard_NC4as_T4_v3", "Standard NCASv3_T4 Family", 4, {"HyperVGenerations": "V1,V2"}),
        ("Standard_NC8as_T4_v3", "Standard NCASv3_T4 Family", 8, {"HyperVGenerations": "V1,V2"}),
        ("Standard_ND40rs_v2", "standardNDSv2Family", 40, {}),
        ("Standard_ND96isr_MI300X_v5", "standardNDISv5MI300XFamily", 96, {}),
        ("Standard_NV36ads_A10_v5", "StandardNVADSA10v5Family", 36, {}),
        ("Standard_D2_v3", "standardDv3Family", 2, {"HyperVGenerations": "V1", "PremiumIO": "False"}),
        ("Standard_D2ps_v5", "standardDPSv5Family", 2, {"CpuArchitectureType": "Arm64"}),
    ]
}
_JAMMY = "Canonical:0001-com-ubuntu-server-jammy:22_04-lts-gen2"
# From the README of Azure/azhpc-images.
_HPC = {"T4": "2204", "ND40rs_v2": "2204-v100", "MI300X": "2204-rocm"}
IMAGES = {
    _JAMMY,
    *(f"Canonical:ubuntu-24_04-lts:{sku}" for sku in ("server", "server-gen1", "server-arm64")),
    *(f"microsoft-dsvm:ubuntu-hpc:{sku}" for sku in _HPC.values()),
}


def name_of(image):
    return ":".join(image.get(part, "") for part in ("publisher", "offer", "sku"))


def driver_runs(vm, extensions):
    """By "Trusted Launch as default" and "NVIDIA GPU Driver Extension for Linux" in Azure's docs."""
    size, image = vm["hardwareProfile"]["vmSize"], name_of(vm["storageProfile"]["imageReference"])
    if vm.get("securityProfile", {}).get("securityType") != "Standard":
        return False
    if "A10" in size:
        return image == _JAMMY and "NvidiaGpuDriverLinux" in extensions
    return any(gpu in size and image == f"microsoft-dsvm:ubuntu-hpc:{sku}" for gpu, sku in _HPC.items())
