"""Azure: virtual machines with fixed names, in a resource group for each cluster."""

from __future__ import annotations

import re
import shlex
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ... import parallel
from ...cluster.abilities import Labelled, OpensPorts, Resizable, Stoppable
from ...cluster.failures import DeniedError
from ...cluster.model import Access, Address, Health, Leftover, Lifetime, Machine, Spec, SshAccess
from ...cluster.provider import Context, Provider
from ...cluster.record import CLUSTER_LABEL, Record
from ...errors import InputError, SkyError
from ...plan.offer import Place
from ..common import own_identity
from ..common.options import Options
from . import vms
from .about import ABOUT
from .arm import Arm, Json
from .group import LONGEST_TAG, NO_IDENTITY, Group, is_deleting, named_identity

_AT_ONCE = 8
_LARGEST_DISK = 4095  # GiB
_MOST_USER_TAGS = 35  # of 50
_TAG_NAME = re.compile(r"(?!skylaunch-)[^<>%&\\?/]{1,512}", re.IGNORECASE)


class Azure(Provider, Stoppable, OpensPorts, Labelled, Resizable):
    about = ABOUT
    # A name can be taken only once, and deleting the group takes along whatever listings hide.
    listing_lag = 0.0

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.options = Options("config.azure", context.settings)
        self.arm = Arm(context, self.options)
        self.caller = self.arm.caller
        self._prepared: dict[str, tuple[Json | None, dict[str, str]]] = {}

    def check(self) -> Health:
        try:
            self._groups(None, None)
            return Health(f"{self.arm.credential[1]}, in the subscription {self.arm.subscription}")
        except SkyError as error:
            needs_hint = isinstance(error, DeniedError) and ABOUT.credentials_hint not in str(error)
            return Health(problems=(f"{error} {ABOUT.credentials_hint}" if needs_hint else str(error),))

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
        if not vms.chosen_image(spec) and (image := resources.image_in(spec.place.region)):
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
        changed = group.ensure(spec, self._tags(spec), check_mode)
        steps: list[Callable[[], Any]] = [
            lambda: group.ensure_network(check_mode),
            lambda: group.ensure_identity(check_mode),
            lambda: {} if check_mode else vms.abilities(group, str(spec.offer.instance_type)),
        ]
        new_network, (identity, new_identity), able = parallel.each(lambda step: step(), steps)
        if not check_mode:
            self._prepared[group.name] = identity, able
        return changed or new_network or new_identity

    def machines(self, key: str | None = None, near: Place | None = None) -> list[Machine]:
        groups = [group for group, found in self._groups(key, near)]
        return [machine for found in parallel.each(self._machines_in, groups, _AT_ONCE) for machine in found]

    def create(self, spec: Spec, slots: Sequence[int]) -> None:
        group = self._group(spec)
        if group.name not in self._prepared:
            self.bootstrap(spec)
        identity, able = self._prepared.pop(group.name)

        def make(slot: int) -> Any:
            body = vms.request(group, spec, slot, self._tags(spec), identity, able)
            only_if_new = {"If-None-Match": "*"}
            return self.arm.send(
                "create a VM", "PUT", vms.path_of(group, slot), body, headers=only_if_new, ignore=(412,)
            )

        for reply in parallel.each(make, slots, _AT_ONCE):
            self.arm.finish("create a VM", reply)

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
        return Group(self.arm, spec.key, str(region)).open_ports(spec.resources.ports, exactly, check_mode)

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
