"""Azure: virtual machines with fixed names, in a resource group for each cluster."""

from __future__ import annotations

import re
import shlex
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from ... import parallel
from ...cluster.abilities import KnowsDrivers, Labelled, OpensPorts, Resizable, Stoppable
from ...cluster.failures import DeniedError, UnknownRefusalError
from ...cluster.model import Access, Address, Health, Leftover, Lifetime, Machine, Spec, SshAccess
from ...cluster.provider import Context, Provider
from ...cluster.record import CLUSTER_LABEL, Record
from ...cluster.rehearsal import Finding, Rehearses
from ...errors import InputError, SkyError
from ...plan.offer import Offer, Place
from ...task.model import Resources
from ..common import own_identity
from ..common.options import Options
from . import images, vms
from .about import ABOUT
from .arm import Arm, Json
from .group import LONGEST_TAG, NO_IDENTITY, Group, is_deleting, named_identity
from .rehearsal import Rehearsal
from .sizes import Sizes

_AT_ONCE = 8
_LARGEST_DISK = 4095  # GiB
_MOST_USER_TAGS = 35  # of 50
_TAG_NAME = re.compile(r"(?!skylaunch-)[^<>%&\\?/]{1,512}", re.IGNORECASE)


class Azure(Provider, Stoppable, OpensPorts, Labelled, Resizable, Rehearses, KnowsDrivers):
    about = ABOUT
    # A name can be taken only once, and deleting the group takes along whatever listings hide.
    listing_lag = 0.0

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.options = Options("config.azure", context.settings)
        self.arm = Arm(context, self.options)
        self.caller = self.arm.caller
        self._sizes = Sizes(self.arm)
        self._identities: dict[str, Json | None] = {}  # of the groups that are ready for machines

    def check(self) -> Health:
        try:
            self._groups(None, None)
            return Health(f"{self.arm.credential[1]}, in the subscription {self.arm.subscription}")
        except SkyError as error:
            needs_hint = isinstance(error, DeniedError) and ABOUT.credentials_hint not in str(error)
            return Health(problems=(f"{error} {ABOUT.credentials_hint}" if needs_hint else str(error),))

    def rehearse(self, spec: Spec) -> list[Finding]:
        return Rehearsal(self._group(spec), self._sizes, spec, self._tags(spec)).findings()

    def family_of(self, offer: Offer) -> str | None:
        size = self._sizes.find(str(offer.place.region), str(offer.instance_type))
        return size.family if size else offer.instance_type

    def why_no_driver(self, offer: Offer, resources: Resources) -> str | None:
        if images.driver_of(offer.instance_type or "") is images.Driver.NONE and not images.named(offer, resources):
            return f"The default image has no driver for {offer.instance_type}. Set image_id, or install one."
        return None

    def validate(self, spec: Spec) -> list[str]:
        resources, warnings = spec.resources, []
        if not re.fullmatch(r"[a-z0-9]+", spec.place.region or "") or not spec.offer.instance_type:
            raise InputError("Azure needs a region and an instance type. Name both, as in `infra: azure/eastus`.")
        if spec.place.zone:
            raise InputError("resources.infra: zones can't be chosen on Azure. Name only the region.")
        if resources.disk_size > _LARGEST_DISK:
            raise InputError(f"resources.disk_size: Azure's boot disks hold at most {_LARGEST_DISK} GiB. Ask for less.")
        self.labels_for(spec)
        self.options.ssh_source_ranges()
        self.options.url("metadata_endpoint")
        self._proxy(spec.place)
        if not images.named(spec.offer, resources) and (image := resources.image_in(spec.place.region)):
            warnings.append(f"resources.image_id: {image} is one of SkyPilot's own images. The default Ubuntu is used.")
        if resources.disk_tier in ("high", "ultra"):
            warnings.append("resources.disk_tier: the boot disk is a Premium SSD, whose speed grows with disk_size.")
        if named_identity(self.arm) == NO_IDENTITY:
            warnings.append("Without an identity the machines can't end themselves. They bill until down or reap.")
        return warnings

    def can_stop(self, spec: Spec) -> bool:
        return not spec.offer.use_spot

    def can_end_itself(self, spec: Spec) -> bool:
        return named_identity(self.arm) != NO_IDENTITY

    def needs_reap(self, machine: Machine) -> bool:
        return not machine.details.get("client_id")

    def why_not_stop(self, machine: Machine) -> str | None:
        return "an Azure spot machine is only ever deleted" if machine.details.get("priority") == "Spot" else None

    def bootstrap(self, spec: Spec, check_mode: bool = False) -> bool:
        group = self._group(spec)
        if not check_mode:  # first: a group takes minutes to delete again
            self._sizes.usable(group.region, str(spec.offer.instance_type))
        changed = group.ensure(spec, self._tags(spec), check_mode)
        steps: list[Callable[[], Any]] = [
            lambda: group.ensure_network(check_mode),
            lambda: group.ensure_identity(check_mode),
        ]
        new_network, (identity, new_identity) = parallel.each(lambda step: step(), steps)
        if not check_mode:
            self._identities[group.name] = identity
        return changed or new_network or new_identity

    def machines(self, key: str | None = None, near: Place | None = None) -> list[Machine]:
        groups = [group for group, found in self._groups(key, near)]
        return [machine for found in parallel.each(self._machines_in, groups, _AT_ONCE) for machine in found]

    def create(self, spec: Spec, slots: Sequence[int]) -> None:
        group = self._group(spec)
        if group.name not in self._identities:
            self.bootstrap(spec)
        identity, size = (
            self._identities.pop(group.name),
            self._sizes.usable(group.region, str(spec.offer.instance_type)),
        )

        def make(slot: int) -> Any:
            return self._put_vm(
                vms.path_of(group, slot), vms.request(group, spec, slot, self._tags(spec), identity, size)
            )

        for reply in parallel.each(make, slots, _AT_ONCE):
            self.arm.finish("create a VM", reply)
        if images.needs_grid_extension(spec):
            self._install_grid_driver(group, slots)

    def start(self, machines: Sequence[Machine], lifetime: Lifetime) -> None:
        self.change_lifetime(machines, lifetime)
        for reply in self._each(machines, "start", "POST", "/start"):
            self.arm.finish("start a VM", reply)

    def stop(self, machines: Sequence[Machine]) -> None:
        self._each(machines, "deallocate", "POST", "/deallocate")

    def delete(self, machines: Sequence[Machine]) -> None:
        self._each(machines, "delete", "DELETE")

    def change_lifetime(self, machines: Sequence[Machine], lifetime: Lifetime) -> bool:
        def retag(machine: Machine) -> bool:
            return self._retag(machine, own_identity.lifetime_labels(lifetime, not self.why_not_stop(machine)))

        return any(parallel.each(retag, machines, _AT_ONCE))

    def leftovers(self, key: str | None = None, near: Place | None = None) -> list[Leftover]:
        groups = [(group, Record.from_labels(found["tags"])) for group, found in self._groups(key, near)]
        return [
            Leftover(
                group.key,
                "resource group",
                group.name,
                Place("azure", group.region),
                record.created_at if record else None,
            )
            for group, record in groups
        ]

    def remove_leftovers(self, key: str, near: Place | None = None) -> bool:
        groups = [group for group, found in self._groups(key, near) if not is_deleting(found)]
        for group in groups:
            self.arm.send(f"delete the resource group {group.name}", "DELETE", group.path, ignore=(404,))
        return bool(groups)

    def open_ports(
        self, spec: Spec, machines: Sequence[Machine], exactly: bool = False, check_mode: bool = False
    ) -> bool:
        region = (machines[0].place if machines else spec.place).region
        return Group(self.arm, spec.key, str(region)).open_ports(spec, exactly, check_mode)

    def restrict_ssh(self, spec: Spec, machines: Sequence[Machine], check_mode: bool = False) -> bool:
        return Group(self.arm, spec.key, str(machines[0].place.region)).restrict_ssh(check_mode)

    def labels_for(self, spec: Spec) -> Mapping[str, str]:
        labels = {**self.options.labels(), **spec.resources.labels}
        if len(labels) > _MOST_USER_TAGS:
            raise InputError(f"labels: Azure has room for {_MOST_USER_TAGS} labels, not {len(labels)}. Remove some.")
        for name, value in labels.items():
            if not _TAG_NAME.fullmatch(name) or len(value) > LONGEST_TAG:
                raise InputError(
                    f"labels.{name}: on Azure a name can't hold <>%&\\?/ or start with skylaunch-, "
                    f"and a value has at most {LONGEST_TAG} characters. Change it."
                )
        return labels

    def relabel(self, machine: Machine, put: Mapping[str, str], drop: Sequence[str]) -> None:
        self._retag(machine, put, drop)

    def rewrite_record(self, machine: Machine, record: Record) -> None:
        self._retag(machine, record.labels_over(machine.record, LONGEST_TAG))

    def authorize(self, machines: Sequence[Machine], public_key: str) -> None:
        line = f"printf '\\n%s\\n' {shlex.quote(public_key.strip())} >>~{vms.USER}/.ssh/authorized_keys"
        body = {"commandId": "RunShellScript", "script": [line]}
        for reply in self._each(machines, "add a key to", "POST", "/runCommand", body):
            self.arm.finish("add a key", reply)

    def access(self, machine: Machine, host: int = 0) -> Access:
        address = machine.hosts[host]
        return SshAccess(
            address.external_ip or address.internal_ip or "", vms.USER, proxy_command=self._proxy(machine.place)
        )

    def node_settings(self, machine: Machine) -> dict[str, Any] | None:
        if not machine.details.get("client_id"):
            return None
        endpoints = {name: url for name in ("api_endpoint", "metadata_endpoint") if (url := self.options.url(name))}
        own = {"subscription_id": self.arm.subscription, "client_id": machine.details["client_id"]}
        return {"use_instance_identity": True, **own, **endpoints}

    def _put_vm(self, path: str, body: Json) -> Any:
        put = partial(self.arm.send, "create a VM", "PUT", path, headers={"If-None-Match": "*"}, ignore=(412,))
        try:
            return put(body)
        except UnknownRefusalError as error:
            # An image may demand Trusted Launch, and some subscriptions must first register to name Standard.
            if "securitytype" not in str(error).lower().replace(" ", "") or "securityProfile" not in body["properties"]:
                raise
            return put(vms.without_security_type(body))

    def _install_grid_driver(self, group: Group, slots: Sequence[int]) -> None:
        what, body = "install NVIDIA's GRID driver", {"location": group.region, "properties": images.GRID_EXTENSION}
        paths = [f"{vms.path_of(group, slot)}/extensions/gpu-driver" for slot in slots]
        for reply in parallel.each(lambda path: self.arm.send(what, "PUT", path, body), paths, _AT_ONCE):
            self.arm.finish(what, reply)

    def _retag(self, machine: Machine, put: Mapping[str, str], drop: Sequence[str] = ()) -> bool:
        path, what = machine.details["path"], f"set the tags of {machine.id}"
        before = self.arm.send(what, "GET", path).json()["tags"]
        after = {**{name: value for name, value in before.items() if name not in drop}, **put}
        if after != before:
            self.arm.finish(what, self.arm.send(what, "PATCH", path, {"tags": after}))
        return after != before

    def _proxy(self, place: Place) -> str | None:
        if isinstance(self.options.given.get("ssh_proxy_command"), str):
            return self.options.text("ssh_proxy_command")
        return self.options.section("ssh_proxy_command").text(place.region or "")

    def _group(self, spec: Spec) -> Group:
        return Group(self.arm, spec.key, str(spec.place.region))

    def _tags(self, spec: Spec) -> dict[str, str]:
        return {**self.options.labels(), **spec.resources.labels, **spec.record.labels(LONGEST_TAG)}

    def _groups(self, key: str | None, near: Place | None) -> list[tuple[Group, Json]]:
        region = near.region if near else None
        if key and region:
            # All that a machine's own identity may read.
            listed = list(filter(None, [Group(self.arm, key, region).read()]))
        else:
            path = f"/subscriptions/{self.arm.subscription}/resourcegroups"
            listed = list(
                self.arm.items("list the resource groups", path, {"$filter": f"tagName eq '{CLUSTER_LABEL}'"})
            )
        groups = ((Group.of(self.arm, found), found) for found in listed)
        return [(group, found) for group, found in groups if group and key in (None, group.key)]

    def _machines_in(self, group: Group) -> list[Machine]:
        def with_power(vm: Json) -> Json | None:
            return self.arm.get("read a VM", f"{vms.collection(group)}/{vm['name']}", {"$expand": "instanceView"})

        listed = [vm for vm in self.arm.items("list the VMs", vms.collection(group)) if vms.is_ours(group, vm)]
        found = list(filter(None, parallel.each(with_power, listed, _AT_ONCE)))
        addresses = vms.addresses(group) if found else {}
        return [vms.as_machine(group, vm, addresses.get(vm["id"].lower(), Address())) for vm in found]

    def _each(
        self, machines: Sequence[Machine], verb: str, method: str, action: str = "", body: Json | None = None
    ) -> list[Any]:
        def send(machine: Machine) -> Any:
            return self.arm.send(f"{verb} {machine.id}", method, machine.details["path"] + action, body, ignore=(404,))

        return parallel.each(send, machines, _AT_ONCE)


PROVIDER = Azure
