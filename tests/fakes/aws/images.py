"""The public images and their parameters, which moto lacks."""

import hashlib

_UBUNTU = "/aws/service/canonical/ubuntu/server/24.04/stable/current/{}/hvm/ebs-gp3/ami-id"
_NVIDIA = "/aws/service/deeplearning/ami/{}/base-oss-nvidia-driver-gpu-ubuntu-24.04/latest/ami-id"
DEBIAN = "/aws/service/debian/release/12/latest/amd64"
# Name, architecture, root device and its size in GiB.
_PUBLIC = {
    _UBUNTU.format("amd64"): ("ubuntu-noble-24.04-amd64-server", "x86_64", "/dev/sda1", 8),
    _UBUNTU.format("arm64"): ("ubuntu-noble-24.04-arm64-server", "arm64", "/dev/sda1", 8),
    _NVIDIA.format("x86_64"): ("Deep Learning Base OSS Nvidia (Ubuntu 24.04)", "x86_64", "/dev/sda1", 75),
    _NVIDIA.format("arm64"): ("Deep Learning ARM64 Base OSS Nvidia (Ubuntu 24.04)", "arm64", "/dev/sda1", 75),
    "/aws/service/neuron/dlami/multi-framework/ubuntu-24.04/latest/image_id": (
        "Deep Learning AMI Neuron (Ubuntu 24.04)", "x86_64", "/dev/sda1", 100,
    ),
    DEBIAN: ("debian-12-amd64", "x86_64", "/dev/xvda", 8),
}  # fmt: skip


# Under no parameter that we could find, and deprecated, as EC2 does to public images after two years.
_BY_NAME_ONLY = {
    f"ami-{number:017x}": {
        "Name": f"Deep Learning Base Proprietary Nvidia Driver GPU AMI (Ubuntu 20.04) {day.replace('-', '')}",
        "CreationDate": f"{day}T00:00:00.000Z",
        "DeprecationTime": f"{int(day[:4]) + 2}{day[4:]}T00:00:00.000Z",
        "ImageOwnerAlias": owner,
    }
    for number, (day, owner) in enumerate([("2024-04-29", "amazon"), ("2024-02-01", "amazon"), ("2024-12-01", "")], 1)
}


def driver_runs(instance_type, image):
    """By the `supported_ec2_instances` of the Deep Learning images' release notes."""
    return ("Proprietary" if instance_type.startswith(("p3", "g3")) else "OSS Nvidia") in image["Name"]


def image_id(region, parameter):
    """None for an unknown parameter."""
    return "ami-" + hashlib.sha256(f"{region}{parameter}".encode()).hexdigest()[:17] if parameter in _PUBLIC else None


def in_region(region):
    found = _with_parameters(region)
    like = found[image_id(region, _NVIDIA.format("x86_64"))]
    return found | {id: {**like, **own, "ImageId": id} for id, own in _BY_NAME_ONLY.items()}


def _with_parameters(region):
    return {
        image_id(region, parameter): {
            "ImageId": image_id(region, parameter),
            "Name": name,
            "Architecture": architecture,
            "RootDeviceType": "ebs",
            "RootDeviceName": device,
            "BlockDeviceMappings": [{"DeviceName": device, "Ebs": {"VolumeSize": size, "DeleteOnTermination": False}}],
        }
        for parameter, (name, architecture, device, size) in _PUBLIC.items()
    }
