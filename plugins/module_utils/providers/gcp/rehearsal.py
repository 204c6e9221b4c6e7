"""What `check` tries with `sky_deep`. Compute Engine has no dry run, so each need is looked up."""

from __future__ import annotations

import re

from ...cluster.failures import DeniedError, ProviderError
from ...cluster.model import Spec
from ...cluster.rehearsal import Allowance, CannotTellError, Finding, finding, require_room
from . import failures, hardware, images, marks, site
from .api import Api
from .failures import Json
from .settings import Settings

_IMAGE = re.compile(
    r"(?:(?:.*/)?projects/(?P<project>[^/]+)/)?global/(?P<kind>images/family|images|machineImages)/(?P<name>[^/]+)"
)
_IMAGE_READERS = {
    "images/family": ("compute.images.getFromFamily", "family"),
    "images": ("compute.images.get", "image"),
    "machineImages": ("compute.machineImages.get", "machineImage"),
}
_DISK_QUOTAS = {"pd-standard": "DISKS_TOTAL_GB", "pd-balanced": "SSD_TOTAL_GB", "pd-ssd": "SSD_TOTAL_GB"}
_SERIES_WITHOUT_A_QUOTA = ("e2", "f1", "g1", "n1")  # they count as CPUS


class Rehearsal:
    def __init__(self, api: Api, settings: Settings, spec: Spec, zone: str) -> None:
        self._api, self._settings, self._spec, self._zone = api, settings, spec, zone
        self._region, self._machine_type = marks.region_of(zone), spec.offer.instance_type or ""

    def findings(self) -> list[Finding]:
        if hardware.is_tpu(self._spec.offer):
            probes = {"hardware": self._tpu_type, "image": self._tpu_runtime, "quota": self._tpu_quota}
        else:
            probes = {"hardware": self._hardware, "image": self._image, "quota": self._quota}
        return [finding(subject, probe) for subject, probe in {**probes, "network": self._network}.items()]

    def _look_up(self, method: str, missing: str, **parameters: str) -> Json:
        """A launch does not need the rights to these reads."""
        try:
            found = self._api.find(method, **parameters)
        except DeniedError as error:
            if error.scope != "provider" or isinstance(error, failures.DisabledApiError):
                raise
            raise CannotTellError(f"This account may not call {method}, which a launch does not need.") from error
        if found is None:
            raise ProviderError(missing)
        return found

    def _hardware(self) -> str:
        gpu = hardware.attached_gpu(self._machine_type, self._spec.offer.accelerator)
        wanted = {"machineTypes": self._machine_type, **({"acceleratorTypes": gpu[0]} if gpu else {})}
        for collection, name in wanted.items():
            if not self._api.items(f"compute.{collection}.list", zone=self._zone, filter=f'name = "{name}"'):
                raise ProviderError(f"{self._zone} has no {name}. Name another zone.")
        return f"{self._zone} has {' and '.join(wanted.values())}."

    def _image(self) -> str:
        path = images.chosen(self._spec, self._region)
        if not (parts := _IMAGE.fullmatch(path)):
            raise CannotTellError(f"{path} is not of the form projects/PROJECT/global/images/NAME.")
        method, parameter = _IMAGE_READERS[parts["kind"]]
        where = {"project": parts["project"] or self._api.project, parameter: parts["name"]}
        image = self._look_up(method, f"There is no image {path}. Set image_id to one that exists.", **where)
        if (least := int(image.get("diskSizeGb", 0))) > self._spec.resources.disk_size:
            raise ProviderError(f"The image {path} needs a disk of {least} GB. Raise disk_size.")
        if image.get("architecture") == ("X86_64" if hardware.is_arm(self._machine_type) else "ARM64"):
            raise ProviderError(f"The {image['architecture']} image {path} can't run on {self._machine_type}.")
        return f"{path} exists."

    def _quota(self) -> str:
        if self._spec.offer.available_nodes is not None:
            return "The reservation holds the quota already."
        region = self._look_up("compute.regions.get", f"There is no region {self._region}.", region=self._region)
        quotas = {one["metric"]: one for at in (region, self._api.call("compute.projects.get")) for one in _quotas(at)}
        main, others = self._needs_of_one_node()
        needs = {self._counted_as(metric, quotas): amount for metric, amount in {**main, **others}.items()}
        allowances = [
            Allowance(metric, amount * self._spec.record.num_nodes, quotas[metric]["limit"], quotas[metric]["usage"])
            for metric, amount in needs.items()
            if metric in quotas and amount
        ]
        free = require_room(allowances, failures.more_quota(self._api.project))
        if unlisted := [metric for metric in main if self._counted_as(metric, quotas) not in quotas]:
            raise CannotTellError(f"Compute Engine does not list {unlisted[0]}: see the console's quotas. {free}")
        return free

    def _needs_of_one_node(self) -> tuple[dict[str, float], dict[str, float]]:
        """By metric: the quota of its GPUs or else its CPUs, and those that a project need not have."""
        offer, resources = self._spec.offer, self._spec.resources
        series, cpus = hardware.series(self._machine_type), offer.cpus or 0
        cpu_metric = "CPUS" if series in _SERIES_WITHOUT_A_QUOTA else f"{series.upper()}_CPUS"
        others: dict[str, float] = {"IN_USE_ADDRESSES": int(self._settings.external_ips)}
        if disks := _DISK_QUOTAS.get(hardware.disk_type(self._machine_type, resources.disk_tier, boot=True)):
            others[disks] = resources.disk_size
        if not hardware.has_gpus(self._machine_type, None):  # where they are built in, the GPUs' quota covers the CPUs
            others |= {cpu_metric: cpus, "CPUS_ALL_REGIONS": cpus}
        if not (gpus := offer.accelerator):
            return {cpu_metric: cpus}, others
        gpu_metric = f"NVIDIA_{gpus.name.upper().replace('-', '_')}_GPUS"
        return {gpu_metric: gpus.count}, {"GPUS_ALL_REGIONS": gpus.count, **others}

    def _counted_as(self, metric: str, quotas: dict[str, Json]) -> str:
        """Spot and queued machines use the standard quota only in a project that has no preemptible one."""
        preemptible = "PREEMPTIBLE_CPUS" if metric.endswith("CPUS") else f"PREEMPTIBLE_{metric}"
        applies = self._spec.offer.use_spot or self._settings.queue is not None
        return preemptible if applies and quotas.get(preemptible, {}).get("limit") else metric

    def _tpu_type(self) -> str:
        return self._in_the_tpu_zone("acceleratorTypes", self._tpu_kind)

    def _tpu_runtime(self) -> str:
        named = self._spec.resources.accelerator_args.get("runtime_version")
        return self._in_the_tpu_zone("runtimeVersions", str(named or hardware.tpu_runtime(self._tpu_kind)))

    def _tpu_quota(self) -> str:
        raise CannotTellError("The TPU API does not list its quotas: see the console's.")

    @property
    def _tpu_kind(self) -> str:
        accelerator = self._spec.offer.accelerator
        return hardware.tpu_type(accelerator) if accelerator else ""

    def _in_the_tpu_zone(self, collection: str, name: str) -> str:
        path = f"projects/{self._api.project}/locations/{self._zone}/{collection}/{name}"
        self._look_up(f"tpu.projects.locations.{collection}.get", f"{self._zone} has no {name}.", name=path)
        return f"{self._zone} has {name}."

    def _network(self) -> str:
        prepared, _would_change = site.prepare(self._api, self._settings, self._spec, self._region, check_mode=True)
        return f"The nodes would join the VPC {marks.last(prepared.subnets[0].network)}."


def _quotas(holder: Json) -> list[Json]:
    """A negative limit is none."""
    return [{"usage": 0, "limit": 0, **one} for one in holder.get("quotas", ()) if one.get("limit", 0) >= 0]
