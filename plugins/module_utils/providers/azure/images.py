"""The image that a VM boots, and where its GPU's driver comes from."""

from __future__ import annotations

import re
from enum import Enum

from ...cluster.model import Spec
from ...errors import InputError
from ...plan.offer import Offer
from ...task.model import Resources
from .arm import Json
from .sizes import Size

# Microsoft's extension, which installs the driver that a virtual GPU needs. It may restart the machine.
GRID_EXTENSION = {
    "publisher": "Microsoft.HpcCompute",
    "type": "NvidiaGpuDriverLinux",
    "typeHandlerVersion": "1.6",
    "autoUpgradeMinorVersion": True,
}


class Driver(Enum):
    """The first three are the SKUs of Microsoft's Ubuntu-HPC image."""

    OPEN = "2204"
    CLOSED = "2204-v100"
    ROCM = "2204-rocm"
    GRID = "grid"
    NONE = "none"


# The first pattern that fits a size's name decides.
_DRIVERS = {
    r"_A10_": Driver.GRID,
    r"_MI300X_": Driver.ROCM,
    r"_(NC\d+r?s_v[23]|ND\d+r?s(_v2)?)$": Driver.CLOSED,  # V100, P100, P40
    r"_(NV|NG|NC\d+r?(_Promo)?$)|_RTXPRO|_GB\d00_": Driver.NONE,  # other virtual GPUs, the K80, and Arm
    r"_N[CD]": Driver.OPEN,
}


def driver_of(size_name: str) -> Driver | None:
    """None for a size without a GPU."""
    return next((driver for name, driver in _DRIVERS.items() if re.search(name, size_name, re.IGNORECASE)), None)


def needs_grid_extension(spec: Spec) -> bool:
    return driver_of(spec.offer.instance_type or "") is Driver.GRID and not named(spec.offer, spec.resources)


def named(offer: Offer, resources: Resources) -> Json | None:
    """The user's own."""
    image = resources.own_image_in(offer.place.region)
    if not image:
        return None
    if image.lower().startswith("/subscriptions/"):
        return {"id": image}
    if image.lower().startswith("/communitygalleries/"):
        return {"communityGalleryImageId": image}
    if len(parts := image.split(":")) == 4 and all(parts):
        return _marketplace(*parts)
    raise InputError(
        f"resources.image_id: {image!r} is no Azure image. "
        "Give PUBLISHER:OFFER:SKU:VERSION, /subscriptions/... or /CommunityGalleries/..."
    )


def chosen(spec: Spec, size: Size) -> Json:
    if image := named(spec.offer, spec.resources):
        return image
    if size.able.get("CpuArchitectureType") == "Arm64":
        return _marketplace("Canonical", "ubuntu-24_04-lts", "server-arm64")
    if "V2" not in size.able.get("HyperVGenerations", ""):
        return _marketplace("Canonical", "ubuntu-24_04-lts", "server-gen1")
    driver = driver_of(size.name)
    if driver is Driver.GRID:  # by the extension's docs, the driver fails on the newer kernels of 24.04
        return _marketplace("Canonical", "0001-com-ubuntu-server-jammy", "22_04-lts-gen2")
    if driver and driver is not Driver.NONE:
        return _marketplace("microsoft-dsvm", "ubuntu-hpc", driver.value)
    return _marketplace("Canonical", "ubuntu-24_04-lts", "server")


def _marketplace(publisher: str, offer: str, sku: str, version: str = "latest") -> Json:
    return {"publisher": publisher, "offer": offer, "sku": sku, "version": version}
