"""AWS: EC2 instances, found by their tags."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any, TypeVar

from ... import parallel
from ...cluster.abilities import KnowsDrivers, Labelled, OpensPorts, Resizable, Stoppable
from ...cluster.failures import BadRequestError, DeniedError, ProviderError
from ...cluster.model import Access, Health, Leftover, Lifetime, Machine, Spec, SshAccess
from ...cluster.provider import Context, Provider
from ...cluster.record import Record
from ...cluster.rehearsal import Finding, Rehearses
from ...cluster.volumes import KeepsVolumes
from ...errors import InputError, SkyError
from ...plan.offer import Offer, Place
from ...task.model import Resources
from ..common.options import choose
from . import (
    addresses,
    attaching,
    disks,
    errors,
    identity,
    images,
    instances,
    network,
    permissions,
    quotas,
    request,
    tags,
    zones,
)
from .about import ABOUT
from .api import Api, Json
from .launch import Launch
from .rehearsal import Rehearsal
from .settings import Settings
from .volumes import Volumes

T = TypeVar("T")

_LARGEST_DISK = 65536  # GiB


class Aws(Provider, Stoppable, OpensPorts, Labelled, Resizable, Rehearses, KnowsDrivers, KeepsVolumes):
    about = ABOUT
    # Listings are late, but `down` need not wait for them: a hidden instance holds its security group.
    listing_lag = 0.0
    token_patience = 15.0  # how long `create` waits for another call's instances to be listed
    poll_seconds = 3.0

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._prepared: dict[tuple[str, Place], tuple[network.Network, Json | None]] = {}

    @cached_property
    def api(self) -> Api:
        return Api(self.context, Settings.read(self.context.settings))

    @property
    def volume_store(self) -> Volumes:
        return Volumes(self.api)

    def check(self) -> Health:
        try:
            who = self.api.call("sts:GetCallerIdentity")["Arn"]
        except SkyError as error:
            return Health(None, (str(error),))
        probes: list[Callable[[], object]] = [
            self.api.regions,
            lambda: self.api.call("ec2:DescribeInstances", MaxResults=5),
            self._rehearse_launch,
        ]
        if not self.api.settings.remote_identity:
            probes.append(lambda: self.api.call("iam:ListInstanceProfiles", PathPrefix=permissions.PATH, MaxItems=1))
        failed = [
            outcome for outcome in parallel.outcomes(lambda probe: probe(), probes) if isinstance(outcome, Exception)
        ]
        # A service that is off refuses every call alike; each missing permission is news.
        distinct = {
            str(one) if errors.code_of(one) in errors.NOT_ALLOWED else errors.code_of(one): one for one in failed
        }
        return Health(who, tuple(map(str, distinct.values())))

    def _rehearse_launch(self) -> None:
        parameter = images.default_parameter({"ProcessorInfo": {"SupportedArchitectures": ["x86_64"]}})
        try:
            image = self.api.call("ssm:GetParameter", Name=parameter)["Parameter"]["Value"]
            self.api.call(
                "ec2:RunInstances", DryRun=True, ImageId=image, InstanceType="m5.large", MinCount=1, MaxCount=1
            )
        except ProviderError as error:  # a dry run always ends in one
            if isinstance(error, DeniedError):
                raise

    def rehearse(self, spec: Spec) -> list[Finding]:
        return Rehearsal(self.api, spec).findings()

    def family_of(self, offer: Offer) -> str | None:
        return quotas.class_of(offer.instance_type or "")

    def why_no_driver(self, offer: Offer, resources: Resources) -> str | None:
        if images.lacks_driver(offer, resources):
            return f"The default image has no driver for {offer.instance_type}. Set image_id, or install one."
        return None

    def localize(self, offers: Sequence[Offer]) -> list[Offer]:
        return zones.localize(self.api, offers) if ABOUT.has_credentials(self.context) else list(offers)

    def uses_reservations(self) -> bool:
        return self.api.settings.uses_reservations

    def validate(self, spec: Spec) -> list[str]:
        settings, resources = self.api.settings, spec.resources
        if not spec.place.region or not spec.offer.instance_type:
            raise InputError("AWS needs a region and an instance type. Name both, as in `infra: aws/us-east-1`.")
        if resources.disk_size > _LARGEST_DISK:
            raise InputError(f"resources.disk_size: an EBS disk holds at most {_LARGEST_DISK} GiB. Ask for less.")
        tags.check_labels({**settings.labels, **resources.labels})
        disks.read(spec.volumes, spec.record.num_nodes)
        request.user_data(spec, settings, settings.ssh_user or "ubuntu")
        image = resources.image_in(spec.place.region)
        if image and not resources.own_image_in(spec.place.region):
            return [f"resources.image_id: {image} is one of SkyPilot's own images. The default Ubuntu is used instead."]
        if image and not image.startswith(("ami-", "/")):
            raise InputError(
                f"resources.image_id: {image!r} is no AWS image. Give ami-..., or an SSM parameter's path."
            )
        return []

    def can_stop(self, spec: Spec) -> bool:
        return not spec.offer.use_spot

    def why_not_stop(self, machine: Machine) -> str | None:
        return "AWS can't stop a one-time spot instance" if instances.is_spot(machine) else None

    def bootstrap(self, spec: Spec, check_mode: bool = False) -> bool:
        net, new_network = network.ensure(self.api, spec, check_mode)
        if check_mode and new_network:
            return True
        profile, new_identity = identity.ensure(self.api, spec, net.groups[0], check_mode)
        if not check_mode:
            self._prepared[spec.key, spec.place] = net, profile
        return new_identity or new_network

    def machines(self, key: str | None = None, near: Place | None = None) -> list[Machine]:
        def in_region(region: str) -> list[Machine]:
            found = instances.describe(self.api, region, key)
            return [instances.as_machine(one, region) for one in found if one["State"]["Name"] != "terminated"]

        return self._everywhere(in_region, near)

    def create(self, spec: Spec, slots: Sequence[int]) -> None:
        if (spec.key, spec.place) not in self._prepared:
            self.bootstrap(spec)
        net, profile = self._prepared.pop((spec.key, spec.place))
        launch = Launch(self.api, spec, net.groups[0], self.token_patience)
        with attaching.prepared(self.api, spec) as more:
            made = launch.run(request.build(self.api, spec, net, profile, more), slots)
        addresses.attach(self.api, spec, made)
        attaching.attach(self.api, spec, made)

    def start(self, machines: Sequence[Machine], lifetime: Lifetime) -> None:
        instances.set_lifetime(self.api, machines, lifetime)
        instances.change_state(self.api, "ec2:StartInstances", machines)

    def stop(self, machines: Sequence[Machine]) -> None:
        instances.change_state(self.api, "ec2:StopInstances", machines)

    def delete(self, machines: Sequence[Machine]) -> None:
        instances.change_state(self.api, "ec2:TerminateInstances", machines)
        attaching.note_last_use(self.api, machines)

    def change_lifetime(self, machines: Sequence[Machine], lifetime: Lifetime) -> bool:
        return instances.set_lifetime(self.api, machines, lifetime)

    def leftovers(self, key: str | None = None, near: Place | None = None) -> list[Leftover]:
        found = self._everywhere(
            lambda region: network.leftovers(self.api, region, key) + addresses.leftovers(self.api, region, key), near
        )
        try:
            roles = identity.leftovers(self.api, key, near.region if near else None)
        except DeniedError as error:
            if errors.code_of(error) not in errors.NOT_ALLOWED:
                raise
            roles = []  # whoever launches with `remote_identity` needs no rights in IAM, and made no role
        # A role may still be in use in a region that the settings leave out.
        allowed = () if near and near.region else self.api.settings.regions
        return found + [role for role in roles if not allowed or role.place.region in allowed]

    def remove_leftovers(self, key: str, near: Place | None = None) -> bool:
        found = self.leftovers(key, near)
        # Security groups come first. While a hidden instance holds one, its role and address stay too.
        for leftover in sorted(found, key=lambda one: one.kind != "security group"):
            if leftover.kind in identity.KINDS:
                identity.remove(self.api, leftover)
            elif leftover.kind == "Elastic IP":
                addresses.remove(self.api, leftover)
            else:
                network.remove(self.api, leftover)
        return bool(found)

    def open_ports(
        self, spec: Spec, machines: Sequence[Machine], exactly: bool = False, check_mode: bool = False
    ) -> bool:
        region = (machines[0].place if machines else spec.place).region
        return network.open_ports(self.api, region, spec, exactly, check_mode)

    def restrict_ssh(self, spec: Spec, machines: Sequence[Machine], check_mode: bool = False) -> bool:
        return network.restrict_ssh(self.api, machines[0].place.region, spec, check_mode)

    def labels_for(self, spec: Spec) -> Mapping[str, str]:
        labels = {**self.api.settings.labels, **spec.resources.labels}
        tags.check_labels(labels)
        return labels

    def relabel(self, machine: Machine, put: Mapping[str, str], drop: Sequence[str]) -> None:
        region, which = machine.place.region, [machine.id]
        if drop:  # first, as an instance has room for 50
            self.api.call("ec2:DeleteTags", region, Resources=which, Tags=[{"Key": name} for name in drop])
        if put:
            self.api.call("ec2:CreateTags", region, Resources=which, Tags=tags.listed(put))

    def rewrite_record(self, machine: Machine, record: Record) -> None:
        self.relabel(machine, record.labels_over(machine.record, tags.LONGEST_VALUE), ())

    def authorize(self, machines: Sequence[Machine], public_key: str) -> None:
        if not public_key.startswith(("ssh-ed25519 ", "ssh-rsa ")):
            raise BadRequestError("EC2 Instance Connect takes only Ed25519 and RSA keys. Set sky_ssh_key to one.")

        def send(machine: Machine) -> None:
            self.api.call(
                "ec2-instance-connect:SendSSHPublicKey",
                machine.place.region,
                InstanceId=machine.id,
                InstanceOSUser=self._user(machine),
                SSHPublicKey=public_key.strip(),
            )

        parallel.each(send, machines, limit=8)

    def host_keys(self, machine: Machine) -> list[list[str]] | None:
        keys = instances.host_keys(self.api, machine)
        return None if keys is None else [keys] if keys else []

    def access(self, machine: Machine, host: int = 0) -> Access:
        settings, address = self.api.settings, machine.hosts[host]
        public = None if settings.use_internal_ips else address.external_ip
        proxy = choose(settings.ssh_proxy_command, machine.place.region)
        return SshAccess(public or address.internal_ip or "", self._user(machine), proxy_command=proxy)

    def node_settings(self, machine: Machine) -> dict[str, Any] | None:
        if not machine.details.get("profile"):
            return None
        endpoint = self.api.settings.api_endpoint
        return {"use_instance_identity": True, **({"api_endpoint": endpoint} if endpoint else {})}

    def _user(self, machine: Machine) -> str:
        return machine.details.get(tags.USER) or "ubuntu"

    def _everywhere(self, work: Callable[[str], Iterable[T]], near: Place | None) -> list[T]:
        return self.api.in_regions(work, [near.region] if near and near.region else self.api.regions())


PROVIDER = Aws
