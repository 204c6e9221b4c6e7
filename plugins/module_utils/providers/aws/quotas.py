"""EC2's quotas, which count the vCPUs of a class of instance types in a region."""

from __future__ import annotations

import re
from collections import Counter

from ...cluster.failures import ProviderError
from ...cluster.model import Spec
from ...cluster.rehearsal import Allowance, CannotTellError, require_room
from . import errors, zones
from .api import Api, filters

_STANDARD = "standard"
# The codes of each class's on-demand and spot quota.
_CODES = {
    _STANDARD: ("L-1216C47A", "L-34B43A08"),
    "g": ("L-DB2E81BA", "L-3819A6DF"),
    "p": ("L-417A185B", "L-7212CCBC"),
    "inf": ("L-1945791B", "L-B5D1601B"),
    "trn": ("L-2C3B7624", "L-6B0D517C"),
    "dl": ("L-6E869C2A", "L-85EED4F7"),
    "f": ("L-74FC7D96", "L-88CF9481"),
    "x": ("L-7295265B", "L-E3A00192"),
}
_CLASSES = {**dict.fromkeys(("a", "c", "d", "h", "i", "im", "is", "m", "r", "t", "z"), _STANDARD), "gr": "g", "vt": "g"}


def class_of(instance_type: str) -> str:
    letters = re.split("[^a-z]", instance_type)[0]
    return _CLASSES.get(letters, letters)


def room_for(api: Api, spec: Spec, cpus_of_a_node: int) -> str:
    region, offer = spec.place.region, spec.offer
    if offer.details.get(zones.RESERVATION):
        return "The reservation holds the quota already."
    kind = class_of(offer.instance_type or "")
    if kind not in _CODES:
        raise CannotTellError(f"See the quota of {offer.instance_type} in the Service Quotas console of {region}.")
    code = _CODES[kind][offer.use_spot]
    try:
        quota = api.call("servicequotas:GetServiceQuota", region, ServiceCode="ec2", QuotaCode=code)["Quota"]
    except ProviderError as error:
        why = " A launch does not need it." if errors.code_of(error) in errors.NOT_ALLOWED else ""
        raise CannotTellError(f"{error}{why}") from error
    needed, used = cpus_of_a_node * spec.record.num_nodes, _cpus_in_use(api, region, kind, offer.use_spot)
    allowance = Allowance(f"{quota['QuotaName']} (vCPUs)", needed, quota["Value"], used)
    return require_room([allowance], f"Ask for more of {code} in the Service Quotas console of {region}.")


def _cpus_in_use(api: Api, region: str | None, kind: str, spot: bool) -> int:
    awake = filters(instance_state_name=("pending", "running"))
    counts = Counter(
        instance["InstanceType"]
        for group in api.items("ec2:DescribeInstances", region, "Reservations", Filters=awake, MaxResults=1000)
        for instance in group["Instances"]
        if class_of(instance["InstanceType"]) == kind and (instance.get("InstanceLifecycle") == "spot") == spot
    )
    types = api.items("ec2:DescribeInstanceTypes", region, "InstanceTypes", InstanceTypes=[*counts]) if counts else ()
    return sum(one["VCpuInfo"]["DefaultVCpus"] * counts[one["InstanceType"]] for one in types)
