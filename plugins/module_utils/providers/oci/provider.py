"""Oracle Cloud Infrastructure: instances, found by their tags."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from typing import Any, TypeVar

from ... import parallel
from ...cluster.abilities import KnowsDrivers, OpensPorts, Resizable, Stoppable
from ...cluster.failures import BadRequestError, QuotaError, UnknownRefusalError
from ...cluster.model import Access, Address, Health, Leftover, Lifetime, Machine, Spec, SshAccess
from ...cluster.provider import Context, Provider
from ...cluster.record import SLOT_LABEL, Record
from ...errors import InputError, SkyError
from ...plan.offer import Capabilities, Offer, Place
from ...task.model import Resources
from ..common import own_identity
from ..common.creation import create_each
from ..common.keyed import epoch
from ..common.options import Options
from . import instances, shapes
from .about import ABOUT
from .api import Api, HiddenError, Json
from .identity import NOT_ALLOWED, Identities
from .network import Network, WouldChangeError, key_of

T = TypeVar("T")

_AT_ONCE = 8
_NO_DRIVER = "Oracle's Ubuntu has no GPU driver. Install one in setup, or set resources.image_id."


class Oci(Provider, Stoppable, OpensPorts, Resizable, KnowsDrivers):
    about = ABOUT
    listing_lag = 5.0

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.options = Options("config.oci", context.settings)
        self.api = Api(context, self.options)
        self.caller = self.api.caller
        self._shapes = shapes.Shapes(self.api)
        self._prepared: dict[tuple[str, Place], tuple[Json, str, bool, bool]] = {}
        self._addresses: dict[str, Address] = {}  # an instance keeps its own for life

    def check(self) -> Health:
        try:
            self.machines()
            return Health(f"{self.api.login.who}, in {', '.join(self.api.regions)}")
        except SkyError as error:
            return Health(problems=(str(error),))

    def localize(self, offers: Sequence[Offer]) -> list[Offer]:
        """A tenancy can use only the regions that it has subscribed to."""
        if not ABOUT.has_credentials(self.context):
            return list(offers)
        return [offer for offer in offers if offer.place.region in self.api.regions]

    def family_of(self, offer: Offer) -> str | None:
        """Each availability domain has its own limit for a series."""
        return f"{shapes.series_of(shapes.name_in(offer.instance_type))} in {offer.place.zone}"

    def validate(self, spec: Spec) -> list[str]:
        resources, warnings = spec.resources, []
        if not re.fullmatch(r"[a-z0-9-]+", spec.place.region or ""):
            raise InputError("OCI needs a region. Name one, as in `infra: oci/us-ashburn-1`.")
        if resources.disk_size > instances.LARGEST_DISK:
            raise InputError(f"resources.disk_size: OCI allows at most {instances.LARGEST_DISK} GB. Ask for less.")
        instances.shape_of(spec.offer)
        self.options.flag("instance_principal")
        if not instances.chosen_image(spec):
            if image := resources.image_in(spec.place.region):
                warnings.append(f"resources.image_id: {image} is one of SkyPilot's own images. Ubuntu is used instead.")
            if spec.offer.accelerator:
                warnings.append(_NO_DRIVER)
        if resources.labels:
            warnings.append("resources.labels is ignored: the cluster's own tags use up OCI's ten.")
        return warnings

    def why_no_driver(self, offer: Offer, resources: Resources) -> str | None:
        return None if resources.own_image_in(offer.place.region) else _NO_DRIVER

    def capabilities_of(self, subject: Machine | Spec) -> Capabilities:
        shape = shapes.name_in(
            subject.offer.instance_type if isinstance(subject, Spec) else subject.details.get("shape")
        )
        bills = self._shapes.bills_while_stopped(subject.place.region, shape)
        return replace(ABOUT.capabilities, stopped_still_bills=bills)

    def can_stop(self, spec: Spec) -> bool:
        return not spec.offer.use_spot

    def why_not_stop(self, machine: Machine) -> str | None:
        return "OCI can't stop a preemptible instance" if machine.details.get("preemptible") else None

    def bootstrap(self, spec: Spec, check_mode: bool = False) -> bool:
        network = Network(self.api, str(spec.place.region), check_mode)
        identities = Identities(self.api, check_mode)
        try:
            subnet = network.subnet()
            group = network.group(spec.key, subnet["vcnId"])
            self._prepared[spec.key, spec.place] = subnet, *group, self._ensure_identity(identities, spec)
        except WouldChangeError:
            return True
        return bool(network.made) or identities.changed

    def machines(self, key: str | None = None, near: Place | None = None) -> list[Machine]:
        def in_region(region: str) -> list[Machine]:
            listed = self.api.items(
                "list the instances", region, "/instances", compartmentId=self.api.compartment(region)
            )
            ours = {
                each["id"]: each
                for each in listed
                if key_of(each) and key in (None, key_of(each)) and SLOT_LABEL in each["freeformTags"]
                if each["lifecycleState"] != "TERMINATED"
            }
            zone = near.zone if near else None
            return [instances.as_machine(each, region, self._address(region, each), zone) for each in ours.values()]

        return self._everywhere(in_region, near)

    def create(self, spec: Spec, slots: Sequence[int]) -> None:
        if (spec.key, spec.place) not in self._prepared:
            self.bootstrap(spec)
        subnet, group, contested, has_identity = self._prepared.pop((spec.key, spec.place))
        region = str(spec.place.region)

        def launch(slot: int, with_identity: bool) -> None:
            body = instances.for_slot(request(with_identity), spec.key, slot)
            self.api.call("launch an instance", region, "POST", "/instances", body)

        @cache
        def request(with_identity: bool) -> Json:
            return instances.request(self.api, spec, subnet, group, with_identity)

        def make(slot: int) -> None:
            try:
                try:
                    launch(slot, has_identity)
                except (BadRequestError, HiddenError) as error:
                    # A new tag takes minutes to reach the other regions, and a user may lack the right to apply it.
                    if not has_identity or "tag" not in str(error).lower():
                        raise
                    self._say_no_identity(error)
                    launch(slot, with_identity=False)
            except HiddenError as error:
                doubt = f"The shape may not be offered in {spec.place}, or the image or a permission may be missing."
                raise UnknownRefusalError(f"{error} {doubt}") from error
            except QuotaError as error:
                raise QuotaError(str(error), "family" if shapes.names_a_series_limit(str(error)) else None) from error

        create_each(self, spec, slots, make, contested)

    def start(self, machines: Sequence[Machine], lifetime: Lifetime) -> None:
        self.change_lifetime(machines, lifetime)
        parallel.each(lambda one: self._call(one, "start", "POST", query={"action": "START"}), machines, _AT_ONCE)

    def stop(self, machines: Sequence[Machine]) -> None:
        parallel.each(lambda one: self._call(one, "stop", "POST", query={"action": "SOFTSTOP"}), machines, _AT_ONCE)

    def delete(self, machines: Sequence[Machine]) -> None:
        def terminate(machine: Machine) -> None:
            try:
                self._call(machine, "terminate", "DELETE", query={"preserveBootVolume": "false"})
            except HiddenError:
                found = self._call(machine, "read", "GET", ignore=(404,))
                if found and found["lifecycleState"] not in ("TERMINATING", "TERMINATED"):
                    raise

        parallel.each(terminate, machines, _AT_ONCE)

    def change_lifetime(self, machines: Sequence[Machine], lifetime: Lifetime) -> bool:
        def retag(machine: Machine) -> bool:
            before = self._call(machine, "read", "GET")["freeformTags"]
            may_stop = not (self.why_not_stop(machine) or self.capabilities_of(machine).stopped_still_bills)
            after = {**before, **own_identity.lifetime_labels(lifetime, may_stop)}
            if after != before:
                self._call(machine, "set the lifetime of", "PUT", body={"freeformTags": after})
            return after != before

        return any(parallel.each(retag, machines, _AT_ONCE))

    def rewrite_record(self, machine: Machine, record: Record) -> None:
        tags = self._call(machine, "read", "GET")["freeformTags"] | record.labels_over(
            machine.record, instances.LONGEST_TAG
        )
        self._call(machine, "record the cluster's size on", "PUT", body={"freeformTags": tags})

    def leftovers(self, key: str | None = None, near: Place | None = None) -> list[Leftover]:
        def in_region(region: str) -> list[Leftover]:
            place = Place("oci", region)
            return [
                Leftover(str(key_of(group)), "security group", group["id"], place, epoch(group["timeCreated"]))
                for group in Network(self.api, region).groups(key)
            ]

        identities = [] if self.api.is_instance else Identities(self.api).leftovers(key, near.region if near else None)
        return self._everywhere(in_region, near) + identities

    def remove_leftovers(self, key: str, near: Place | None = None) -> bool:
        # The security group comes first. While an instance that listings hide holds it, the identity stays too.
        found = self.leftovers(key, near)
        for item in found:
            if item.kind == "security group":
                Network(self.api, str(item.place.region)).remove(item.name)
            else:
                Identities(self.api).remove(item)
        return bool(found)

    def open_ports(
        self, spec: Spec, machines: Sequence[Machine], exactly: bool = False, check_mode: bool = False
    ) -> bool:
        region = str((machines[0].place if machines else spec.place).region)
        try:
            return Network(self.api, region, check_mode).open_ports(
                spec.key, spec.resources.ports, exactly, spec.port_sources
            )
        except WouldChangeError:
            return True

    def access(self, machine: Machine, host: int = 0) -> Access:
        address = machine.hosts[host]
        return SshAccess(address.external_ip or address.internal_ip or "", instances.USER)

    def node_settings(self, machine: Machine) -> dict[str, Any] | None:
        if not (machine.details.get("has_identity") or self.options.flag("instance_principal")):
            return None
        return {"on_instance": self.api.for_instances(str(machine.place.region))}

    def _ensure_identity(self, identities: Identities, spec: Spec) -> bool:
        """With `instance_principal` the user has made one, or wants none."""
        if self.options.given.get("instance_principal") is not None:
            return False
        try:
            identities.ensure(spec.key, str(spec.place.region))
        except NOT_ALLOWED as error:
            self._say_no_identity(error)
            return False
        return True

    def _say_no_identity(self, error: SkyError) -> None:
        self.context.say(f"These machines get no identity of their own, so only down and reap can end them. {error}")

    def _call(self, machine: Machine, verb: str, method: str, **more: Any) -> Any:
        return self.api.call(
            f"{verb} {machine.id}", str(machine.place.region), method, f"/instances/{machine.id}", **more
        )

    def _address(self, region: str, instance: Json) -> Address | None:
        is_unknown = instance["id"] not in self._addresses and instance["lifecycleState"] != "PROVISIONING"
        if is_unknown and (address := instances.address_of(self.api, region, instance)):
            self._addresses[instance["id"]] = address
        return self._addresses.get(instance["id"])

    def _everywhere(self, work: Callable[[str], list[T]], near: Place | None) -> list[T]:
        regions = [near.region] if near and near.region else self.api.regions
        return [item for found in parallel.each(work, regions) for item in found]


PROVIDER = Oci
