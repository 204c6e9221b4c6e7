"""The permissions that our calls need, by what they are needed for. docs/providers/gcp.md shows the same lists."""

from __future__ import annotations


def _names(prefix: str, **verbs: str) -> tuple[str, ...]:
    return tuple(f"{prefix}.{kind}.{verb}" for kind, words in verbs.items() for verb in words.split())


ALWAYS = (
    *_names(
        "compute",
        acceleratorTypes="list",
        disks="create setLabels",
        firewalls="list",
        globalOperations="list",
        instanceGroupManagers="list",
        instanceTemplates="list",
        instances="create delete get getGuestAttributes list setLabels setMetadata setScheduling setServiceAccount "
        "setTags start stop",
        machineTypes="list",
        networks="get getEffectiveFirewalls",
        projects="get",
        resourcePolicies="list",
        subnetworks="list use useExternalIp",
        zoneOperations="get",
    ),
    "iam.serviceAccounts.actAs",
    "tpu.nodes.list",
)
OWN_IDENTITY = (
    *_names("iam", roles="create get undelete update", serviceAccounts="create delete get list"),
    *_names("resourcemanager", projects="getIamPolicy setIamPolicy"),
)
NETWORK = _names(
    "compute", firewalls="create delete get update", globalOperations="get", networks="create updatePolicy"
)
QUEUED_GPUS = _names(
    "compute",
    instanceGroupManagers="create delete get update",
    instanceTemplates="create delete get useReadOnly",
    regionOperations="get",
)
TPUS = _names("tpu", nodes="create delete get start stop update", operations="get")
OPTIONS = _names(
    "compute",
    disks="delete get list resize use useReadOnly",
    images="useReadOnly",
    machineImages="useReadOnly",
    regionOperations="get",
    reservations="list",
    resourcePolicies="create delete get use",
    subnetworks="create get",
)
GROUPS = {
    "Every cluster": ALWAYS,
    "A service account for each cluster": OWN_IDENTITY,
    "Ports, and a network of our own": NETWORK,
    "Queued GPUs": QUEUED_GPUS,
    "TPUs": TPUS,
    "Volumes, images, reservations, placement and GPUDirect": OPTIONS,
}
