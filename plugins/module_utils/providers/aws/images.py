"""The image that an instance boots, its login user and its root disk."""

from __future__ import annotations

from ...cluster.failures import BadRequestError, ProviderError
from ...cluster.model import Spec
from ...plan.offer import Offer
from ...task.model import Resources
from .api import Api, Json, filters

_UBUNTU = "/aws/service/canonical/ubuntu/server/24.04/stable/current/{}/hvm/ebs-gp3/ami-id"
_NVIDIA = "/aws/service/deeplearning/ami/{}/base-oss-nvidia-driver-gpu-ubuntu-24.04/latest/ami-id"
_NEURON = "/aws/service/neuron/dlami/multi-framework/ubuntu-24.04/latest/image_id"
# NVIDIA's open kernel module runs Turing and later. This is AWS's last Ubuntu with the closed one, found by its name.
_CLOSED_MODULE = "Deep Learning Base Proprietary Nvidia Driver GPU AMI (Ubuntu 20.04) *"
_NEED_THE_CLOSED_MODULE = ("p3.", "p3dn.", "g3.", "g3s.")
_WITHOUT_A_DRIVER = ("p2.", "g2.", "g4ad.", "dl1.", "dl2q.")
_USERS = {
    "ubuntu": "ubuntu",
    "debian": "admin",
    "rocky": "rocky",
    "fedora": "fedora",
    **dict.fromkeys(("amzn", "amazon linux", "al2023", "rhel", "suse", "almalinux", "centos"), "ec2-user"),
}
# Volume type, IOPS and MiB/s. The lower tiers get what gp3 includes in its price.
_TIERS = {
    "medium": ("gp3", 3500, 220),
    "high": ("gp3", 7000, 440),
    "best": ("gp3", 16000, 1000),
    "ultra": ("io2", 20000, None),
}
_MOST_IOPS_PER_GIB = 500


def default_parameter(instance_type: Json) -> str:
    """The public parameter that names the current Ubuntu with this type's drivers."""
    arm = "arm64" in instance_type["ProcessorInfo"]["SupportedArchitectures"]
    if instance_type.get("NeuronInfo"):
        return _NEURON
    if any(gpu.get("Manufacturer") == "NVIDIA" for gpu in instance_type.get("GpuInfo", {}).get("Gpus", [])):
        return _NVIDIA.format("arm64" if arm else "x86_64")
    return _UBUNTU.format("arm64" if arm else "amd64")


def lacks_driver(offer: Offer, resources: Resources) -> bool:
    return not resources.own_image_in(offer.place.region) and (offer.instance_type or "").startswith(_WITHOUT_A_DRIVER)


def _with_the_closed_module(api: Api, spec: Spec) -> Json:
    wanted = [{"Name": "name", "Values": [_CLOSED_MODULE]}, *filters(state="available")]
    region = spec.place.region
    found = api.items("ec2:DescribeImages", region, "Images", Owners=["amazon"], Filters=wanted, IncludeDeprecated=True)
    if not (newest := max(found, key=lambda image: image["CreationDate"], default=None)):
        raise ProviderError(
            f"{spec.offer.instance_type} needs NVIDIA's closed kernel module, and AWS has no Ubuntu with it in "
            f"{region}. Set image_id to an image that has it.",
            "region",
        )
    return newest


def find(api: Api, spec: Spec, instance_type: Json) -> Json:
    region = spec.place.region
    name = spec.resources.own_image_in(spec.place.region)
    if not name and instance_type["InstanceType"].startswith(_NEED_THE_CLOSED_MODULE):
        return _with_the_closed_module(api, spec)
    name = name or default_parameter(instance_type)
    if name.startswith("/"):
        name = api.call("ssm:GetParameter", region, Name=name)["Parameter"]["Value"]
    found = api.call("ec2:DescribeImages", region, ("InvalidAMIID.NotFound",), ImageIds=[name]).get("Images")
    if not found:
        raise ProviderError(
            f"The image {name} is not in {region}. Give image_id for each region, or name one.", "region"
        )
    image = found[0]
    if image.get("RootDeviceType") != "ebs":
        raise BadRequestError(f"The image {name} has no EBS root disk. Choose another image_id.")
    if image["Architecture"] not in instance_type["ProcessorInfo"]["SupportedArchitectures"]:
        raise ProviderError(
            f"The {image['Architecture']} image {name} can't run on {spec.offer.instance_type}.", "offer"
        )
    return image


def login_user(image: Json) -> str:
    """A wrong guess does no harm: the boot script makes the user."""
    words = f"{image.get('Name', '')} {image.get('Description', '')}".lower()
    return next((user for word, user in _USERS.items() if word in words), "ubuntu")


def disk_kind(tier: str | None, size: int) -> Json:
    kind, iops, throughput = _TIERS.get(tier or "", ("gp3", None, None))
    found: Json = {"VolumeType": kind}
    if iops:
        found["Iops"] = min(iops, size * _MOST_IOPS_PER_GIB)
    if throughput:
        found["Throughput"] = min(throughput, found["Iops"] // 4)
    return found


def disks(image: Json, spec: Spec, encrypted: bool) -> list[Json]:
    """The root disk as asked for, and the image's other disks, all deleted with the instance."""
    root_device = image["RootDeviceName"]
    own = {disk["DeviceName"]: disk["Ebs"] for disk in image.get("BlockDeviceMappings", []) if "Ebs" in disk}
    size = max(spec.resources.disk_size, own.get(root_device, {}).get("VolumeSize", 0))
    common = {"DeleteOnTermination": True, **({"Encrypted": True} if encrypted else {})}
    root = {**common, "VolumeSize": size, **disk_kind(spec.resources.disk_tier, size)}
    others = [{"DeviceName": device, "Ebs": common} for device in own if device != root_device]
    return [{"DeviceName": root_device, "Ebs": root}, *others]
