"""What a new project has: machine types, GPUs, public images, and the default network."""

from tests.fakes.gcp.world import LINK, PROJECT, REGIONS, ZONES

# CPUs, GiB of memory, built-in GPUs
MACHINE_TYPES = {
    **{
        f"{family}-standard-{cpus}": (cpus, cpus * 4, None)
        for family in ("e2", "n2", "n4", "t2a")
        for cpus in (2, 4, 8, 16, 32)
    },
    **{f"n1-standard-{cpus}": (cpus, cpus * 3.75, None) for cpus in (1, 2, 4, 8, 16, 32, 64, 96)},
    **{f"n1-highmem-{cpus}": (cpus, cpus * 6.5, None) for cpus in (2, 4, 8, 16, 32, 64, 96)},
    **{f"n2-highmem-{cpus}": (cpus, cpus * 8, None) for cpus in (2, 4, 8, 16)},
    **{
        f"g2-standard-{cpus}": (cpus, cpus * 4, ("nvidia-l4", max(1, cpus // 12)))
        for cpus in (4, 8, 12, 16, 24, 48, 96)
    },
    **{f"a2-highgpu-{gpus}g": (12 * gpus, 85 * gpus, ("nvidia-tesla-a100", gpus)) for gpus in (1, 2, 4, 8)},
    **{f"a2-ultragpu-{gpus}g": (12 * gpus, 170 * gpus, ("nvidia-a100-80gb", gpus)) for gpus in (1, 2, 4, 8)},
    **{f"a3-highgpu-{gpus}g": (26 * gpus, 234 * gpus, ("nvidia-h100-80gb", gpus)) for gpus in (1, 2, 4, 8)},
    "a3-megagpu-8g": (208, 1872, ("nvidia-h100-mega-80gb", 8)),
}
ATTACHABLE_GPUS = ("nvidia-tesla-t4", "nvidia-tesla-p4", "nvidia-tesla-p100", "nvidia-tesla-v100")
DISK_TYPES = ("pd-standard", "pd-balanced", "pd-ssd", "pd-extreme", "hyperdisk-balanced", "local-ssd")
PUBLIC_IMAGES = {
    f"projects/{project}/global/images/family/{family.format(architecture)}"
    for architecture in ("amd64", "arm64")
    for project, family in [
        ("ubuntu-os-cloud", "ubuntu-2404-lts-{}"),
        ("ubuntu-os-accelerator-images", "ubuntu-accelerator-2404-{}-with-nvidia-580"),
    ]
}
IMAGE_PROJECTS = {path.split("/")[1] for path in PUBLIC_IMAGES}
# Some of `Quota.metric` in the discovery document. It has none for the H100, whose quota is in another API.
QUOTAS = {
    "global": ("CPUS_ALL_REGIONS", "GPUS_ALL_REGIONS"),
    "region": (
        *("CPUS", "N2_CPUS", "SSD_TOTAL_GB", "DISKS_TOTAL_GB", "IN_USE_ADDRESSES", "PREEMPTIBLE_CPUS"),
        *(f"{kind}NVIDIA_{gpu}_GPUS" for kind in ("", "PREEMPTIBLE_") for gpu in ("T4", "V100", "L4", "A100")),
    ),
}
TPU_RUNTIMES = ("tpu-ubuntu2204-base", "tpu-vm-base", "v2-alpha-tpuv5", "v2-alpha-tpuv5-lite", "v2-alpha-tpuv6e")


def has(zone, name):
    """Zone f is the small one: it has no GPUs."""
    return zone in ZONES and not (zone.endswith("-f") and (name in ATTACHABLE_GPUS or MACHINE_TYPES[name][2]))


def driver_runs(gpu, image, startup_script):
    """The accelerator image also serves the B200, so its module is the open one, which runs nothing before Turing."""
    if "nvidia-headless-580-server" in startup_script:
        return "with-nvidia" not in image  # or else the open module has the GPU
    return "with-nvidia" in image and gpu not in ("nvidia-tesla-p4", "nvidia-tesla-p100", "nvidia-tesla-v100")


def offered(collection):
    found = {}
    for zone in ZONES:
        for name in MACHINE_TYPES if collection == "machineTypes" else ATTACHABLE_GPUS:
            if has(zone, name):
                found[f"projects/{PROJECT}/zones/{zone}/{collection}/{name}"] = {
                    "name": name,
                    "zone": zone,
                    **_facts(name),
                }
    return found


def _facts(name):
    if name not in MACHINE_TYPES:
        return {}
    cpus, memory, gpus = MACHINE_TYPES[name]
    built_in = {"accelerators": [{"guestAcceleratorType": gpus[0], "guestAcceleratorCount": gpus[1]}]} if gpus else {}
    return {"guestCpus": cpus, "memoryMb": int(memory * 1024), **built_in}


def add_automatic_subnets(world, network_path):
    project, name = network_path.split("/")[1], network_path.rpartition("/")[2]
    for index, region in enumerate(REGIONS):
        fields = {"network": LINK + network_path, "ipCidrRange": f"10.{128 + 2 * index}.0.0/20", "purpose": "PRIVATE"}
        world.add(f"projects/{project}/regions/{region}/subnetworks/{name}", fields)


def add_network(world, name, project=PROJECT, ssh_from="0.0.0.0/0", internal=True):
    path = f"projects/{project}/global/networks/{name}"
    world.add(path, {"autoCreateSubnetworks": True})
    add_automatic_subnets(world, path)
    everything = [{"IPProtocol": protocol, "ports": ["0-65535"]} for protocol in ("tcp", "udp")]
    rules = {
        "ssh": (ssh_from, [{"IPProtocol": "tcp", "ports": ["22"]}]),
        "internal": (internal and "10.128.0.0/9", everything),
    }
    for purpose, (source, allowed) in rules.items():
        if source:
            rule = {"network": LINK + path, "sourceRanges": [source], "allowed": allowed, "priority": 65534}
            world.add(f"projects/{project}/global/firewalls/{name}-allow-{purpose}", rule)
