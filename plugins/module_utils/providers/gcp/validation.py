"""What can be refused without a call."""

from __future__ import annotations

from ...cluster.model import Spec
from ...errors import InputError
from . import disks, hardware, identity, images, properties
from .settings import Settings

_MOST_LABELS = 64
_LABELS_ADDED_LATER = 4


def validate(spec: Spec, settings: Settings) -> list[str]:
    """Returns warnings."""
    if len(properties.labels_of(spec, settings)) > _MOST_LABELS - _LABELS_ADDED_LATER:
        raise InputError(f"resources.labels: GCP allows {_MOST_LABELS} labels, ours included. Remove some.")
    identity.bucket_names(spec.buckets)
    disks.read(spec)
    warnings = _tpu(spec, settings) if hardware.is_tpu(spec.offer) else _vm(spec, settings)
    if (image := spec.resources.image_in(spec.place.region)) and not spec.resources.own_image_in(spec.place.region):
        warnings.append(f"resources.image_id: {image} is one of SkyPilot's own images. The default is used instead.")
    return warnings


def _tpu(spec: Spec, settings: Settings) -> list[str]:
    if spec.resources.accelerator_args.get("tpu_vm") is False:
        raise InputError(
            "resources.accelerator_args.tpu_vm: Google has deprecated the TPU Node architecture (tpu_vm: false). "
            "Remove the key to get a TPU VM."
        )
    if not spec.place.zone:
        raise InputError("resources.infra: without a price list a TPU needs its zone. Write gcp/*/ZONE.")
    if spec.resources.own_image_in(spec.place.region):
        raise InputError("resources.image_id: a TPU takes no image. Use accelerator_args.runtime_version.")
    warnings = []
    if settings.queue and not spec.resources.accelerator_args.get("gcp_queued_resource"):
        warnings.append("config.gcp.managed_instance_group does not apply to TPUs. Use gcp_queued_resource.")
    if settings.service_account:
        warnings.append(
            f"A TPU bills until it is stopped or deleted, so {settings.service_account} needs tpu.nodes.get, "
            "tpu.nodes.stop and tpu.nodes.delete for the watchdog and the idle rule to work."
        )
    return warnings


def _vm(spec: Spec, settings: Settings) -> list[str]:
    machine_type = spec.offer.instance_type
    if not machine_type:
        raise InputError("resources.instance_type: without a price list GCP needs one, such as n2-standard-4.")
    hardware.attached_gpu(machine_type, spec.offer.accelerator)
    if settings.gpu_direct and not hardware.gpu_direct_nics(machine_type):
        raise InputError(f"config.gcp.enable_gpu_direct: {machine_type} lacks it. Use {hardware.gpu_direct_types()}.")
    machine_image = images.is_machine_image(spec.resources.own_image_in(spec.place.region))
    if machine_image and spec.volumes:
        raise InputError("resources.image_id: a machine image brings its own disks. Use an image, or no volumes.")
    if settings.queue is None:
        return []
    conflicts = {
        "spot machines": spec.offer.use_spot,
        "a machine image": machine_image,
        "a placement policy": settings.compact,
        "a named volume": any(disk.name for disk in disks.read(spec)),
    }
    for what, conflicting in conflicts.items():
        if conflicting:
            raise InputError(f"config.gcp.managed_instance_group can't be used with {what}. Leave one of them out.")
    if settings.reservations or settings.prioritize_reservations:
        return ["A managed instance group uses no reservations, so those in config.gcp are ignored."]
    return []
