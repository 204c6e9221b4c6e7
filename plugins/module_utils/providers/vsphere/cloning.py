"""Plans the clones of a template: where each goes, its hardware, and what cloud-init is told."""

from __future__ import annotations

import base64
import json
import math
from collections.abc import Mapping
from functools import cached_property
from typing import Any

from ...cluster.failures import BadRequestError, DeniedError, NoCapacityError
from ...cluster.model import Lifetime, Spec
from ..common.boot import cloud_config
from . import hosts
from .vcenter import VCenter, types

USER = "ubuntu"
RECORD_KEY, EXPIRY_KEY, ZONE_KEY = "skylaunch.record", "skylaunch.expires", "skylaunch.zone"
_MAPPED_GIB_PER_GPU = 256  # address space only; it must exceed a card's memory
_STORE_PATHS = ("name", "summary.accessible", "summary.maintenanceMode", "summary.freeSpace")
_FIRST_HARDWARE_WITH_GPUS = 17  # that of vSphere 7, which brought Dynamic DirectPath I/O


def options(values: Mapping[str, str]) -> list[Any]:
    return [types().option.OptionValue(key=key, value=value) for key, value in values.items()]


def expiry(lifetime: Lifetime) -> dict[str, str]:
    return {EXPIRY_KEY: str(math.ceil(lifetime.expires_at)) if lifetime.expires_at else "none"}


class Cloning:
    def __init__(self, vcenter: VCenter, template: Any, spec: Spec, settings: Mapping[str, Any]) -> None:
        self.vcenter = vcenter
        self.template = template
        self.spec = spec
        self.settings = settings
        self.hosts = [host for host in hosts.survey(vcenter) if spec.place.zone in (None, host.cluster["name"])]

    def review_template(self) -> None:
        """A clone keeps its template's virtual hardware and firmware, and GPUs need recent ones."""
        if not self.spec.offer.accelerator:
            return
        for found in self.vcenter.read([self.template], "config.version", "config.firmware"):
            version = found.get("config.version", "").removeprefix("vmx-")
            if version.isdecimal() and int(version) < _FIRST_HARDWARE_WITH_GPUS:
                raise BadRequestError(
                    f"The template on {self.vcenter.login.name} has virtual hardware {version}, and a GPU needs "
                    f"{_FIRST_HARDWARE_WITH_GPUS} or later. Upgrade its VM compatibility.",
                    "family",
                )
            if found.get("config.firmware") == "bios":
                self.vcenter.say("The template boots with BIOS, so a large GPU may not work. Use one with EFI.")

    def plan(self, name: str) -> tuple[Any, Any]:
        """The folder and the CloneSpec of one more VM. Labels and lifetime are part of that one call."""
        offer, vim = self.spec.offer, types()
        host = max(self.hosts, key=lambda each: each.room_for(offer), default=None)
        if not host or not host.room_for(offer):
            raise NoCapacityError(f"No host in {offer.place} has the free memory or GPUs for another VM.")
        gpus = host.take(offer)
        config = vim.vm.ConfigSpec(
            numCPUs=math.ceil(offer.cpus or 1),
            numCoresPerSocket=1,
            memoryMB=math.ceil((offer.memory or 1) * 256) * 4,  # a multiple of 4
            annotation=f"Skylaunch cluster {self.spec.record.id.name} of {self.spec.record.id.owner}. Keep its name.",
            extraConfig=options({**self._extra_config(name, len(gpus)), ZONE_KEY: host.cluster["name"]}),
            deviceChange=[*self._larger_disk, *(_passthrough(gpu, number) for number, gpu in enumerate(gpus, 1))],
            memoryReservationLockedToMax=bool(gpus),  # passthrough needs it
            vAppConfigRemoved=True,  # or, in a template made from an OVA, cloud-init reads that and not our user data
        )
        where = vim.vm.RelocateSpec(pool=host.cluster["resourcePool"], host=host.reference, datastore=self._store(host))
        return self._folder(host), vim.vm.CloneSpec(location=where, template=False, powerOn=False, config=config)

    def _extra_config(self, name: str, gpus: int) -> dict[str, str]:
        values = {RECORD_KEY: self.spec.record.encode(), **expiry(self.spec.lifetime)}
        for key, text in {
            "guestinfo.metadata": json.dumps({"instance-id": name, "local-hostname": name}),
            "guestinfo.userdata": cloud_config(self.spec.lifetime, USER, self.spec.public_key),
        }.items():
            values |= {key: base64.b64encode(text.encode()).decode(), f"{key}.encoding": "base64"}
        if gpus:
            mapped = _MAPPED_GIB_PER_GPU << (gpus - 1).bit_length()
            values |= {"pciPassthru.use64bitMMIO": "TRUE", "pciPassthru.64bitMMIOSizeGB": str(mapped)}
        return values

    @cached_property
    def _larger_disk(self) -> list[Any]:
        """The change to the boot disk, if any: a disk can only grow."""
        found = self.vcenter.read([self.template], "config.hardware.device")
        devices = [device for each in found for device in each.get("config.hardware.device", ())]
        disk = next((each for each in devices if isinstance(each, types().vm.device.VirtualDisk)), None)
        wanted = self.spec.resources.disk_size * 2**20
        if disk is None or disk.capacityInKB >= wanted:
            return []
        disk.capacityInKB, disk.capacityInBytes = wanted, wanted * 1024
        return [types().vm.device.VirtualDeviceSpec(operation="edit", device=disk)]

    def _store(self, host: hosts.Host) -> Any:
        name = self.settings.get("datastore")
        usable = [
            store
            for store in self.vcenter.read(host.datastores, *_STORE_PATHS)
            if store.get("summary.accessible") and store.get("summary.maintenanceMode") in (None, "normal")
            if name in (None, store["name"])
        ]
        if not usable:
            which = f" {name!r} (config.vsphere.datastore)" if name else ""
            raise NoCapacityError(f"The host {host.name} can reach no datastore{which} that is in service.")
        return max(usable, key=lambda store: store["summary.freeSpace"])["self"]

    def _folder(self, host: hosts.Host) -> Any:
        vcenter, vim = self.vcenter, types()
        if path := self.settings.get("folder"):
            folder = vcenter.call("find the folder", lambda: vcenter.content.searchIndex.FindByInventoryPath(str(path)))
            if not isinstance(folder, vim.Folder):
                raise DeniedError(f"config.vsphere.folder: there is no {path!r}. Write DATACENTER/vm/NAME.", "region")
            return folder
        above = host.cluster.get("parent")
        while above is not None:
            path = "vmFolder" if isinstance(above, vim.Datacenter) else "parent"
            above = next((each.get(path) for each in vcenter.read([above], path)), None)
            if path == "vmFolder" and above is not None:
                return above
        raise DeniedError(f"You may not see the data centre of {host.name}. Set config.vsphere.folder.", "region")


def _passthrough(gpu: hosts.Gpu, number: int) -> Any:
    """Dynamic DirectPath I/O: vSphere picks a free card of this model at each power-on."""
    devices = types().vm.device
    card = devices.VirtualPCIPassthrough
    allowed = card.AllowedDevice(vendorId=gpu.vendor_id, deviceId=gpu.device_id)
    backing = card.DynamicBackingInfo(deviceName="", allowedDevice=[allowed])
    return devices.VirtualDeviceSpec(operation="add", device=card(key=-number, backing=backing))
