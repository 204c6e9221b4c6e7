"""IBM Cloud: virtual server instances in a VPC."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from ... import parallel
from ...cluster.abilities import KnowsDrivers, OpensPorts, Resizable, Stoppable
from ...cluster.failures import BadRequestError, DeniedError, NoCapacityError, QuotaError
from ...cluster.model import Access, Health, Leftover, Lifetime, Machine, Spec, SshAccess
from ...cluster.provider import Context, Provider
from ...cluster.record import Record
from ...errors import InputError, SkyError
from ...plan.offer import Offer, Place
from ...task.model import Resources
from ..common.calls import ConflictError
from ..common.names import MachineName
from ..common.options import Options
from . import instances
from .about import ABOUT
from .api import Api, Json
from .identity import NO_IDENTITY, NOT_ALLOWED, Profiles
from .network import ADDRESSES, Network, WouldChangeError

T = TypeVar("T")

_AT_ONCE = 8
_HAS_RUN = ("running", "stopping", "stopped")


class Ibm(Provider, Stoppable, OpensPorts, Resizable, KnowsDrivers):
    about = ABOUT
    # An instance that listings hide still holds its slot's interface.
    listing_lag = 0.0

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.options = Options("config.ibm", context.settings)
        self.api = Api(context, self.options)
        self.caller = self.api.caller
        self._prepared: dict[tuple[str, Place], tuple[str, str, Json | None]] = {}
        # IBM describes a new instance that found no capacity just as an old one that could not start again.
        self._never_ran: set[str] = set()

    def check(self) -> Health:
        try:
            self.machines()
            is_instance = self.options.flag("use_instance_identity")
            return Health("this instance's trusted profile" if is_instance else f"the API key in {self.api.key[1]}")
        except SkyError as error:
            needs_hint = isinstance(error, DeniedError) and ABOUT.credentials_hint not in str(error)
            return Health(problems=(f"{error} {ABOUT.credentials_hint}" if needs_hint else str(error),))

    def validate(self, spec: Spec) -> list[str]:
        resources, warnings = spec.resources, []
        if not re.fullmatch(r"[a-z0-9-]+", spec.place.region or "") or not spec.offer.instance_type:
            raise InputError("IBM Cloud needs a region and an instance type. Name both, as in `infra: ibm/us-south`.")
        # The default size is a little more than fits, and is cut to fit.
        if resources.disk_size > max(instances.LARGEST_DISK, Resources.disk_size):
            raise InputError(
                f"resources.disk_size: IBM Cloud allows at most {instances.LARGEST_DISK} GB. Ask for less."
            )
        self.options.ssh_source_ranges()
        if self.options.text("remote_identity") not in (None, NO_IDENTITY):
            raise self.options.refusal("remote_identity", f"{NO_IDENTITY}, or name a profile in trusted_profile_id")
        instances.chosen_image(spec)
        if spec.offer.accelerator and (reason := self.why_no_driver(spec.offer, resources)):
            warnings.append(reason)
        if resources.labels:
            warnings.append("resources.labels is ignored on IBM Cloud.")
        return warnings

    def why_no_driver(self, offer: Offer, resources: Resources) -> str | None:
        if resources.image_in(offer.place.region):
            return None
        return "IBM's Ubuntu has no GPU driver. Install one in setup, or set resources.image_id."

    def can_stop(self, spec: Spec) -> bool:
        return not spec.offer.use_spot

    def why_not_stop(self, machine: Machine) -> str | None:
        return "a spot instance is only ever deleted" if machine.details.get("class") == "spot" else None

    def bootstrap(self, spec: Spec, check_mode: bool = False) -> bool:
        network = Network(self.api, str(spec.place.region), check_mode)
        profiles = Profiles(self.api, check_mode)
        try:
            subnet, group = network.prepare(spec.key, instances.zone_of(spec))
            self._prepared[spec.key, spec.place] = subnet, group, self._own_profile(profiles, spec)
        except WouldChangeError:
            return True
        return network.changed or profiles.changed

    def machines(self, key: str | None = None, near: Place | None = None) -> list[Machine]:
        def in_region(region: str) -> list[Machine]:
            named = {each["id"]: (each, MachineName.read(each["name"])) for each in self.api.items(region, "instances")}
            ours = [(each, name) for each, name in named.values() if name and key in (None, name.key)]
            addresses = {each["name"]: each for each in self.api.items(region, ADDRESSES)} if ours else {}
            volumes = {each["id"]: each for each in self.api.items(region, "volumes")} if ours else {}
            self._never_ran.difference_update(each["id"] for each, name in ours if each["status"] in _HAS_RUN)
            return [
                instances.as_machine(each, name, region, addresses, volumes, each["id"] in self._never_ran)
                for each, name in ours
            ]

        return self._everywhere(in_region, near)

    def create(self, spec: Spec, slots: Sequence[int]) -> None:
        if (spec.key, spec.place) not in self._prepared:
            self.bootstrap(spec)
        region, (subnet, group, own) = str(spec.place.region), self._prepared.pop((spec.key, spec.place))
        network = Network(self.api, region)
        image = instances.chosen_image(spec) or instances.default_image(self.api, region)

        def make(slot: int) -> None:
            # The address comes first: without it, an instance could not reach the API to end itself.
            interface, address = network.interface(spec.key, slot, subnet, group)
            if "target" in interface:
                return
            if interface["subnet"]["id"] != subnet:
                raise NoCapacityError("An earlier launch left this cluster's interfaces in another zone.")
            # Granted first, so that a machine gets the profile only where it can be given rights.
            has_own = own is not None and self._grant(own, "floatingIpId", address)
            profile = own["id"] if own and has_own else self.options.text("trusted_profile_id")
            body = instances.request(self.api, spec, slot, image, interface["id"], address, profile)
            try:
                made = self.api.call("create an instance", region, "POST", "/instances", body)
                self._never_ran.add(made["id"])
            except (BadRequestError, ConflictError, QuotaError):
                if not network.is_taken(interface):
                    raise
                made = network.instance_named(body["name"])
            if own and has_own and made:
                self._grant(own, "instanceId", made["id"])

        parallel.each(make, slots, _AT_ONCE)

    def start(self, machines: Sequence[Machine], lifetime: Lifetime) -> None:
        self.change_lifetime(machines, lifetime)
        self._each(machines, "start", "POST", "/actions", {"type": "start"})

    def stop(self, machines: Sequence[Machine]) -> None:
        self._each(machines, "stop", "POST", "/actions", {"type": "stop"})

    def delete(self, machines: Sequence[Machine]) -> None:
        def delete(machine: Machine) -> None:
            self._each([machine], "delete", "DELETE")
            if address := machine.details.get("address"):
                region = str(machine.place.region)
                self.api.call("release a floating IP", region, "DELETE", f"/{ADDRESSES}/{address}", ignore=(404,))

        parallel.each(delete, machines, _AT_ONCE)

    def change_lifetime(self, machines: Sequence[Machine], lifetime: Lifetime) -> bool:
        deadline = lifetime.expires_at and math.ceil(lifetime.expires_at)
        stale = [machine for machine in machines if machine.expires_at != deadline]
        for machine in stale:
            name = MachineName(machine.key, machine.slot or 0, deadline)
            self._each([machine], "set the lifetime of", "PATCH", body={"name": str(name)})
        return bool(stale)

    def rewrite_record(self, machine: Machine, record: Record) -> None:
        self.api.edit(
            f"record the cluster's size on {machine.id}",
            str(machine.place.region),
            f"/volumes/{machine.details['volume']}",
            lambda volume: {"user_tags": instances.with_record(volume["user_tags"], record)},
        )

    def leftovers(self, key: str | None = None, near: Place | None = None) -> list[Leftover]:
        parts = self._everywhere(lambda region: Network(self.api, region).leftovers(key), near)
        return parts + self._profiles(key, near)

    def remove_leftovers(self, key: str, near: Place | None = None) -> bool:
        # The network comes first. While an instance that listings hide holds a part of it, the profile stays too.
        removed = any(self._everywhere(lambda region: [Network(self.api, region).remove(key)], near))
        profiles = self._profiles(key, near)
        for profile in profiles:
            Profiles(self.api).remove(profile.name)
        return removed or bool(profiles)

    def open_ports(
        self, spec: Spec, machines: Sequence[Machine], exactly: bool = False, check_mode: bool = False
    ) -> bool:
        region = str((machines[0].place if machines else spec.place).region)
        return Network(self.api, region, check_mode).open_ports(
            spec.key, spec.resources.ports, exactly, spec.port_sources
        )

    def restrict_ssh(self, spec: Spec, machines: Sequence[Machine], check_mode: bool = False) -> bool:
        return Network(self.api, str(machines[0].place.region), check_mode).restrict_ssh(spec.key)

    def access(self, machine: Machine, host: int = 0) -> Access:
        address = machine.hosts[host]
        return SshAccess(address.external_ip or address.internal_ip or "", instances.USER)

    def node_settings(self, machine: Machine) -> dict[str, Any] | None:
        if not machine.details.get("has_identity"):
            return None
        endpoints = {name: url for name in ("api_endpoint", "metadata_endpoint") if (url := self.options.url(name))}
        return {"use_instance_identity": True, **endpoints}

    def _own_profile(self, profiles: Profiles, spec: Spec) -> Json | None:
        wants_none = self.options.text("remote_identity") == NO_IDENTITY
        if wants_none or self.options.text("trusted_profile_id") or self.options.flag("use_instance_identity"):
            return None
        try:
            return profiles.ensure(spec.key, str(spec.place.region))
        except NOT_ALLOWED as error:
            self._say_no_identity(error)
            return None

    def _grant(self, profile: Json, attribute: str, resource_id: str) -> bool:
        try:
            Profiles(self.api).grant(profile, attribute, resource_id)
        except NOT_ALLOWED as error:
            self._say_no_identity(error)
            return False
        return True

    def _say_no_identity(self, error: SkyError) -> None:
        self.context.say(f"These machines get no identity of their own, so only down and reap can end them. {error}")

    def _profiles(self, key: str | None, near: Place | None) -> list[Leftover]:
        if self.options.flag("use_instance_identity"):
            return []
        return Profiles(self.api).leftovers(key, near.region if near else None)

    def _each(
        self, machines: Sequence[Machine], verb: str, method: str, part: str = "", body: Json | None = None
    ) -> None:
        def send(machine: Machine) -> None:
            path = f"/instances/{machine.id}{part}"
            self.api.call(f"{verb} {machine.id}", str(machine.place.region), method, path, body, ignore=(404,))

        parallel.each(send, machines, _AT_ONCE)

    def _everywhere(self, work: Callable[[str], list[T]], near: Place | None) -> list[T]:
        regions = [near.region] if near and near.region else self.api.regions
        return [item for found in parallel.each(work, regions) for item in found]


PROVIDER = Ibm
