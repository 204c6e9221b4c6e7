"""What `RunInstances` is asked for."""

from __future__ import annotations

import gzip
from collections.abc import Sequence
from dataclasses import dataclass

from ...cluster.failures import ProviderError
from ...cluster.model import Spec
from ...errors import InputError
from ..common import boot
from . import disks, images, network, tags, zones
from .api import Api, Json
from .settings import Settings

_MOST_USER_DATA = 16384
# cloud-init prints the host keys on the first boot only, and a stop empties the console.
_PRINT_HOST_KEYS = {
    "path": "/var/lib/cloud/scripts/per-boot/skylaunch-host-keys",
    "permissions": "0755",
    "content": """#!/bin/sh
echo '-----BEGIN SSH HOST KEY KEYS-----'
cat /etc/ssh/ssh_host_*_key.pub
echo '-----END SSH HOST KEY KEYS-----'
""",
}


@dataclass(frozen=True)
class Request:
    params: Json
    labels: dict[str, str]

    def for_slots(self, slots: list[int], token: str) -> Json:
        """All of the slots or none, tagged by the same call."""
        own = {**self.labels, tags.SLOTS: tags.write_slots(slots)}
        others = [tags.at_creation(kind, self.labels) for kind in ("volume", "network-interface")]
        labels = [tags.at_creation("instance", own), *others]
        return {
            **self.params,
            "MinCount": len(slots),
            "MaxCount": len(slots),
            "ClientToken": token,
            "TagSpecifications": labels,
        }


def user_data(spec: Spec, settings: Settings, user: str, commands: Sequence[str] = ()) -> bytes:
    text = boot.cloud_config(
        spec.lifetime,
        user,
        spec.public_key,
        commands=commands,
        first_boot_commands=settings.post_provision_runcmd,
        extra={"write_files": [_PRINT_HOST_KEYS]},
    )
    data = text.encode()
    data = data if len(data) <= _MOST_USER_DATA else gzip.compress(data, mtime=0)
    if len(data) > _MOST_USER_DATA:
        raise InputError("config.aws.post_provision_runcmd is too long for EC2's 16 KB of user data. Move it to setup.")
    return data


def instance_type(api: Api, spec: Spec) -> Json:
    region, name = spec.place.region, spec.offer.instance_type
    reply = api.call("ec2:DescribeInstanceTypes", region, ("InvalidInstanceType",), InstanceTypes=[name])
    if not reply.get("InstanceTypes"):
        raise ProviderError(f"{region} has no instance type {name}.", "offer")
    return reply["InstanceTypes"][0]


def build(api: Api, spec: Spec, net: network.Network, profile: Json | None, more: Sequence[disks.Disk] = ()) -> Request:
    settings, offer = api.settings, spec.offer
    kind = instance_type(api, spec)
    image = images.find(api, spec, kind)
    user = settings.ssh_user or images.login_user(image)
    interfaces = network.interfaces(net, kind, network.wants_efa(spec), public=not settings.use_internal_ips)
    labels = {**tags.of_cluster(spec, settings), **tags.of_lifetime(spec.lifetime, not offer.use_spot), tags.USER: user}
    wiring = disks.wire(more, image, user, settings.disk_encrypted)
    labels |= wiring.labels
    if len(interfaces) > 1 and not settings.use_internal_ips:
        labels[tags.ADDRESS] = "wanted"
    params: Json = {
        "ImageId": image["ImageId"],
        "InstanceType": offer.instance_type,
        "BlockDeviceMappings": images.disks(image, spec, settings.disk_encrypted) + wiring.mappings,
        "NetworkInterfaces": interfaces,
        "UserData": user_data(spec, settings, user, wiring.commands),
        "InstanceInitiatedShutdownBehavior": labels[tags.ENDS_BY],
        # The second hop is a container on the machine.
        "MetadataOptions": {"HttpEndpoint": "enabled", "HttpTokens": "required", "HttpPutResponseHopLimit": 2},
    }
    if profile:
        params["IamInstanceProfile"] = profile
    if offer.use_spot:
        # A persistent request would outlive the instance and bring it back.
        options = {"SpotInstanceType": "one-time", "InstanceInterruptionBehavior": "terminate"}
        params["InstanceMarketOptions"] = {"MarketType": "spot", "SpotOptions": options}
    if reservation := offer.details.get(zones.RESERVATION):
        params["CapacityReservationSpecification"] = {
            "CapacityReservationTarget": {"CapacityReservationId": reservation}
        }
        if offer.details.get(zones.RESERVATION_TYPE) == "capacity-block":
            params["InstanceMarketOptions"] = {"MarketType": "capacity-block"}
    if not any("InterfaceType" in interface for interface in interfaces):
        if network.wants_efa(spec):
            api.context.say(f"{offer.instance_type} has no EFA, so network_tier: best changes nothing.")
    elif not reservation:  # a reservation has its own place in the data centre
        params["Placement"] = {"GroupName": network.ensure_placement_group(api, spec)}
    return Request(params, labels)
