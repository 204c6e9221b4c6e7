"""VMs on the user's own vCenters. A vCenter is a region, and each of its clusters a zone."""

from __future__ import annotations

import contextlib
import ipaddress
import os
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

from ...cluster.abilities import Resizable, Stoppable
from ...cluster.failures import DeniedError, ProviderError
from ...cluster.model import Access, Address, Health, Lifetime, Machine, Spec, SshAccess, State
from ...cluster.provider import Context, Provider
from ...cluster.record import Record
from ...errors import WaitTimeoutError
from ...plan.offer import Offer, Place, Stock
from ...task.model import Resources
from ...waiting import wait_for
from ..common.calls import Caller
from ..common.keyed import epoch
from ..common.names import MachineName
from . import cloning, hosts, library, logins
from .about import ABOUT
from .vcenter import Properties, VCenter, kind_of, read_fault, types

_GONE, _ALREADY = "ManagedObjectNotFound", "InvalidPowerState"
_PATHS = (
    "name",
    "runtime.powerState",
    "runtime.connectionState",
    "config.extraConfig",
    "config.createDate",
    "guest.net",
)


class VSphere(Provider, Stoppable, Resizable):
    about = ABOUT
    listing_lag = 2.0
    shutdown_seconds = 120.0

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.caller = Caller(ABOUT.title, kind_of, read_fault)

    def check(self) -> Health:
        names, problems = [], []
        try:
            for name, vcenter in self._vcenters.items():
                if not hosts.survey(vcenter):
                    problems.append(f"{name} shows no usable host. Check your clusters and your privileges.")
                names.append(f"{vcenter.login.username} on {name}")
                library.find_template(vcenter, self._template_name(None))
        except DeniedError as error:
            problems.append(str(error))
        return Health(", ".join(names) or None, tuple(problems))

    def offers(self, wanted: Resources, num_nodes: int) -> list[Offer]:
        near = self._near(wanted.region)
        return [offer for name in near for offer in hosts.offers(name, hosts.survey(near[name]), wanted)]

    def stock(self, region: str | None = None) -> list[Stock]:
        rows = []
        for name, vcenter in self._near(region).items():
            machines = hosts.survey(vcenter)
            place = Place(ABOUT.name, name)
            for model in sorted({gpu.model for host in machines for gpu in host.gpus}):
                totals = Counter(host.name for host in machines for gpu in host.gpus if gpu.model == model)
                free = Counter(
                    host.name for host in machines for gpu in host.gpus if gpu.model == model and gpu.is_free
                )
                rows.append(
                    Stock(place, model, tuple(range(1, max(totals.values()) + 1)), totals.total(), free.total())
                )
                rows += [Stock(place, model, (), total, free[host], host) for host, total in totals.items()]
        return rows

    def machines(self, key: str | None = None, near: Place | None = None) -> list[Machine]:
        found = []
        for region, vcenter in self._near(near.region if near else None).items():
            named = (
                (MachineName.read(vm.get("name")), vm["self"]) for vm in vcenter.every(types().VirtualMachine, "name")
            )
            ours = [vm for name, vm in named if name and key in (None, name.key)]
            here = [machine for vm in vcenter.read(ours, *_PATHS) if (machine := _machine_of(vm, region))]
            # A VM that shows no configuration has no zone, and must not pass for a twin in another place.
            places = {machine.key: machine.place for machine in here if machine.place.zone}
            found += [
                each if each.place.zone else replace(each, place=places.get(each.key, each.place)) for each in here
            ]
        return found

    def create(self, spec: Spec, slots: Sequence[int]) -> None:
        region = spec.place.region or ""
        vcenter = self._vcenter(region)
        template = library.find_template(vcenter, self._template_name(spec))
        plans = cloning.Cloning(vcenter, template, spec, self.context.settings)
        plans.review_template()
        # Looked at after the hosts: a racing launch's VM must not count both as taken room and as one to make.
        present = {machine.slot for machine in self.machines(spec.key, spec.place)}
        names = [str(MachineName(spec.key, slot)) for slot in slots if slot not in present]
        tasks, failures = [], []
        for name, (folder, clone) in [(name, plans.plan(name)) for name in names]:
            # A folder holds each name once, which makes the call safe to repeat.
            send = partial(template.CloneVM_Task, folder, name, clone)
            try:
                tasks.append(vcenter.call(f"clone {name}", send, ["DuplicateName"]))
            except ProviderError as error:
                failures.append(error)
                break
        failures += _finish_all([(vcenter, "clone the template", task) for task in tasks], ["DuplicateName"])
        if failures:
            raise failures[0]

        def cloned() -> list[Machine]:
            ready = [each for each in self.machines(spec.key, spec.place) if each.record and each.slot in slots]
            return ready if {machine.slot for machine in ready} == set(slots) else []

        made = wait_for(cloned, "the clones", self.boot_timeout, self.context.say, self.poll_seconds)
        self._each("power on", "PowerOnVM_Task", [each for each in made if each.state == "stopped"], [_ALREADY])

    def start(self, machines: Sequence[Machine], lifetime: Lifetime) -> None:
        self.change_lifetime(machines, lifetime)
        self._each("power on", "PowerOnVM_Task", machines, [_ALREADY])

    def stop(self, machines: Sequence[Machine]) -> None:
        """A guest may ignore the request to shut down, so the power is cut after a while."""
        ids = {(machine.place.region, machine.id) for machine in machines}  # each vCenter numbers its own

        def awake() -> list[Machine]:
            listed = (
                each for region in {pair[0] for pair in ids} for each in self.machines(near=Place(ABOUT.name, region))
            )
            return [each for each in listed if (each.place.region, each.id) in ids and each.state != "stopped"]

        self._each("shut down", "ShutdownGuest", machines, [_GONE, _ALREADY, "ToolsUnavailable"])
        with contextlib.suppress(WaitTimeoutError):
            wait_for(lambda: not awake(), "the VMs to shut down", self.shutdown_seconds, self.context.say)
        self._each("power off", "PowerOffVM_Task", awake(), [_GONE, _ALREADY])

    def delete(self, machines: Sequence[Machine]) -> None:
        with contextlib.suppress(ProviderError):  # the next call then says why a VM stays
            self._each("power off", "PowerOffVM_Task", machines, [_GONE, _ALREADY])
        self._each("delete", "Destroy_Task", machines, [_GONE])

    def change_lifetime(self, machines: Sequence[Machine], lifetime: Lifetime) -> bool:
        stale = [each for each in machines if abs((each.expires_at or 0) - (lifetime.expires_at or 0)) >= 1]
        change = types().vm.ConfigSpec(extraConfig=cloning.options(cloning.expiry(lifetime)))
        self._each("set the lifetime of", "ReconfigVM_Task", stale, [], change)
        return bool(stale)

    def rewrite_record(self, machine: Machine, record: Record) -> None:
        change = types().vm.ConfigSpec(extraConfig=cloning.options({cloning.RECORD_KEY: record.encode()}))
        self._each("record the cluster's size on", "ReconfigVM_Task", [machine], [], change)

    def access(self, machine: Machine, host: int = 0) -> Access:
        proxy = self.context.settings.get("ssh_proxy_command")
        return SshAccess(machine.hosts[host].internal_ip or "", cloning.USER, proxy_command=proxy)

    def _each(self, verb: str, method: str, machines: Sequence[Machine], ignore: Collection[str], *more: Any) -> None:
        """Call a method on all VMs at once. One's failure does not keep it from the others."""
        tasks, failures = [], []
        for machine in machines:
            vcenter, what = self._vcenter(machine.place.region or ""), f"{verb} {machine.id}"
            send = partial(getattr(vcenter.vm(machine.id), method), *more)
            try:
                tasks.append((vcenter, what, vcenter.call(what, send, ignore)))
            except ProviderError as error:
                failures.append(error)
        if failures := failures + _finish_all(tasks, ignore):
            raise failures[0]

    def _template_name(self, spec: Spec | None) -> str | None:
        name = (spec and spec.resources.image_in(spec.place.region)) or self.context.settings.get("template")
        return str(name) if name else None

    def _vcenter(self, region: str) -> VCenter:
        if region not in self._vcenters:
            raise DeniedError(f"There is no login for the vCenter {region}. {ABOUT.credentials_hint}", "region")
        return self._vcenters[region]

    def _near(self, region: str | None) -> dict[str, VCenter]:
        return {name: each for name, each in self._vcenters.items() if (region or name).lower() == name.lower()}

    @cached_property
    def _vcenters(self) -> dict[str, VCenter]:
        ca_file = self.context.settings.get("ca_file")
        ca_file = os.path.expanduser(str(ca_file)) if ca_file else None
        return {each.name: VCenter(each, ca_file, self.caller, self.context.say) for each in logins.find(self.context)}


def _finish_all(tasks: Sequence[tuple[VCenter, str, Any]], ignore: Collection[str]) -> list[ProviderError]:
    """Waits for all, so that no task is still at work when a roll-back looks. Returns the failures."""
    failures = []
    for vcenter, what, task in tasks:
        try:
            vcenter.finish(what, task, ignore)
        except ProviderError as error:
            failures.append(error)
    return failures


def _machine_of(vm: Properties, region: str) -> Machine | None:
    if not (name := MachineName.read(vm.get("name"))):
        return None
    marks = {option.key: option.value for option in vm.get("config.extraConfig", ())}
    # A guest's own bridges, such as Docker's, belong to no virtual card.
    addresses = [ip for card in vm.get("guest.net", ()) if card.deviceConfigId >= 0 for ip in card.ipAddress]
    address = next((ip for ip in addresses if ":" not in ip and not ipaddress.ip_address(ip).is_link_local), None)
    state: State
    reason = None
    if vm.get("runtime.connectionState") == "orphaned":
        state, reason = "failed", "its host no longer knows it"
    elif cloning.RECORD_KEY not in marks:
        state, reason = "starting", "it is being cloned, or its host does not answer"
    elif vm.get("runtime.powerState") != "poweredOn":
        state = "stopped"
    else:
        state, reason = ("running", None) if address else ("starting", "VMware Tools reports no IPv4 address yet")
    expiry = marks.get(cloning.EXPIRY_KEY, "")
    return Machine(
        vm["self"]._moId,
        name.key,
        name.slot,
        state,
        Place(ABOUT.name, region, marks.get(cloning.ZONE_KEY)),
        (Address(address),),
        Record.decode(marks.get(cloning.RECORD_KEY, "")),
        created_at=epoch(vm.get("config.createDate")),
        expires_at=int(expiry) if expiry.isdecimal() else None,
        reason=reason,
    )


PROVIDER = VSphere
