"""The image that a VM boots, and the GPU driver that it may still need."""

from __future__ import annotations

from ...cluster.model import Spec
from ...task.model import Accelerator
from . import hardware

# NVIDIA's open kernel module runs Turing and later, and 580 is the last branch whose closed one runs these.
_NEED_THE_CLOSED_MODULE = ("P4", "P100", "V100")

# Canonical's prebuilt module must match both the kernel and the archive's driver. Where none does, DKMS builds one.
INSTALL_CLOSED_DRIVER = """nvidia-smi -L && exit
export DEBIAN_FRONTEND=noninteractive NEEDRESTART_SUSPEND=1
get() { timeout 420 apt-get -qy -o DPkg::Lock::Timeout=120 -o Acquire::Retries=3 --no-install-recommends "$@"; }
kernel=$(uname -r)
get update
get install nvidia-utils-580-server nvidia-headless-no-dkms-580-server "linux-modules-nvidia-580-server-$kernel" ||
    get install nvidia-utils-580-server nvidia-headless-580-server "linux-headers-$kernel" || exit
modprobe -r nouveau
modprobe nvidia && modprobe nvidia-uvm && nvidia-smi -L
"""


def needs_closed_module(accelerator: Accelerator | None) -> bool:
    return accelerator is not None and accelerator.name.upper() in _NEED_THE_CLOSED_MODULE


def default(machine_type: str, with_driver: bool) -> str:
    architecture = "arm64" if hardware.is_arm(machine_type) else "amd64"
    if with_driver:
        family = f"ubuntu-accelerator-2404-{architecture}-with-nvidia-580"
        return f"projects/ubuntu-os-accelerator-images/global/images/family/{family}"
    return f"projects/ubuntu-os-cloud/global/images/family/ubuntu-2404-lts-{architecture}"


def chosen(spec: Spec, region: str | None) -> str:
    machine_type, accelerator = spec.offer.instance_type or "", spec.offer.accelerator
    with_driver = hardware.has_gpus(machine_type, accelerator) and not needs_closed_module(accelerator)
    return spec.resources.own_image_in(region) or default(machine_type, with_driver)


def driver_script(spec: Spec, region: str | None) -> str | None:
    is_needed = needs_closed_module(spec.offer.accelerator) and not spec.resources.own_image_in(region)
    return INSTALL_CLOSED_DRIVER if is_needed else None


def is_machine_image(image: str | None) -> bool:
    return "machineImages/" in (image or "")
