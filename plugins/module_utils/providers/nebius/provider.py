"""Nebius AI Cloud's virtual machines."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

from ...cluster.abilities import Labelled, OpensPorts, Resizable, Stoppable
from ...cluster.failures import BusyError, DeniedError, ProviderError, UnknownRefusalError
from ...cluster.model import Access, Health, Leftover, Lifetime, Machine, Spec, SshAccess
from ...cluster.provider import Context, Provider
from ...cluster.record import CLUSTER_LABEL, Record
from ...errors import InputError
from ...plan.offer import Offer, Place
from ..common.keyed import epoch
from ..common.names import MachineName
from . import instances, projects
from .about import ABOUT
from .api import Api
from .network import GPU_CLUSTER, GROUP, Network, port_numbers
from .settings import Settings

_INSTANCE = "Instance"
_PARTS = {GROUP: "security group", GPU_CLUSTER: "GPU cluster"}
_MOST_PORTS = 256


class Nebius(Provider, Stoppable, OpensPorts, Labelled, Resizable):
    about = ABOUT
    listing_lag = 3.0

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.api = Api(context)
        self.caller = self.api.caller

    def check(self) -> Health:
        identity = None
        try:
            identity = projects.identity(self.api)
            self.machines()
        except DeniedError as error:
            hint = "" if identity or ABOUT.credentials_hint in str(error) else f" {ABOUT.credentials_hint}"
            return Health(identity, (f"{error}{hint}",))
        return Health(identity, () if self._projects else ("The tenant has no project. Create one.",))

    def localize(self, offers: Sequence[Offer]) -> list[Offer]:
        return [offer for offer in offers if offer.place.region in self._projects]

    def validate(self, spec: Spec) -> list[str]:
        wanted, warnings = spec.resources, []
        if len(port_numbers(wanted.ports)) > _MOST_PORTS:
            raise InputError(f"resources.ports: Nebius's rules have no ranges. Open at most {_MOST_PORTS} ports.")
        size = instances.disk(spec, self._settings)["size_gibibytes"]
        if size != wanted.disk_size:
            warnings.append(f"resources.disk_size is raised to {size} GiB, the next size of that disk_tier on Nebius.")
        if wanted.network_tier == "best" and not instances.fabric(spec, self._settings):
            warnings.append(
                "These machines get no InfiniBand: it takes 8 GPUs, and here perhaps "
                f"config.nebius.region_configs.{spec.place.region}.fabric."
            )
        if self._settings.key_may_travel:
            warnings.append("Your Nebius credentials go onto the head, where every job can read them.")
        elif spec.lifetime.delete:
            warnings.append(
                "Without config.nebius.allow_api_key_on_node a machine can only stop itself. "
                "Its disk bills until down or reap."
            )
        return warnings

    def can_stop(self, spec: Spec) -> bool:
        return not spec.offer.use_spot

    def why_not_stop(self, machine: Machine) -> str | None:
        return "a stopped spot machine can't be told from a preempted one" if machine.details.get("spot") else None

    def bootstrap(self, spec: Spec, check_mode: bool = False) -> bool:
        network, fabric = self._network(spec), instances.fabric(spec, self._settings)
        group = network.find(GROUP, spec.key)
        lacks_gpu_cluster = bool(fabric) and not network.find(GPU_CLUSTER, spec.key)
        if check_mode:
            return lacks_gpu_cluster or not group or bool(network.missing_rules(group))
        if not group:
            subnet = network.subnet(self._settings.of(spec.place.region).subnet_id)
            group = network.add(GROUP, spec, {"network_id": subnet["spec"]["network_id"]})
        network.add_rules(group, rules := network.missing_rules(group))
        if lacks_gpu_cluster:
            network.add(GPU_CLUSTER, spec, {"infiniband_fabric": fabric})
        return lacks_gpu_cluster or bool(rules)

    def machines(self, key: str | None = None, near: Place | None = None) -> list[Machine]:
        found = (
            instances.machine_of(instance, region)
            for region, project in self._near(near).items()
            for instance in self.api.items(_INSTANCE, project)
        )
        return list({machine.id: machine for machine in found if machine and key in (None, machine.key)}.values())

    def create(self, spec: Spec, slots: Sequence[int]) -> None:
        network = self._network(spec)
        subnet = network.subnet(self._settings.of(spec.place.region).subnet_id)["metadata"]["id"]
        group = self._group(network, spec.key)
        gpu_cluster = network.find(GPU_CLUSTER, spec.key) if instances.fabric(spec, self._settings) else None
        begun = []
        try:
            for slot in slots:
                name = str(MachineName(spec.key, slot))
                body = instances.describe(spec, self._settings, name, subnet, group, gpu_cluster)
                begun.append(self.api.create(_INSTANCE, network.project, name, instances.labels(spec, slot), body))
            # Only the operation tells that no host was found: the instance just stays stopped.
            for operation in begun:
                self.api.finish(operation, "create an instance")
        except BusyError as error:  # a failed precondition, which here does not say which
            raise UnknownRefusalError(str(error)) from error

    def start(self, machines: Sequence[Machine], lifetime: Lifetime) -> None:
        self.change_lifetime(machines, lifetime)
        for operation in self._act("start", machines):
            self.api.finish(operation, "start an instance")

    def stop(self, machines: Sequence[Machine]) -> None:
        self._act("stop", machines)

    def delete(self, machines: Sequence[Machine]) -> None:
        for operation in self._act("delete", machines):
            self.api.finish(operation, "delete an instance")

    def change_lifetime(self, machines: Sequence[Machine], lifetime: Lifetime) -> bool:
        stale = [each for each in machines if abs((each.expires_at or 0) - (lifetime.expires_at or 0)) >= 1]
        for operation in [self.api.add_labels(_INSTANCE, each.id, instances.expiry_label(lifetime)) for each in stale]:
            self.api.finish(operation, "label an instance")
        return bool(stale)

    def leftovers(self, key: str | None = None, near: Place | None = None) -> list[Leftover]:
        return [
            Leftover(
                part["labels"][CLUSTER_LABEL],
                title,
                part["id"],
                Place(ABOUT.name, region),
                epoch(part.get("created_at")),
            )
            for region, project in self._near(near).items()
            for kind, title in _PARTS.items()
            for part in Network(self.api, project).parts(kind, key)
        ]

    def remove_leftovers(self, key: str, near: Place | None = None) -> bool:
        networks = [Network(self.api, project) for project in self._near(near).values()]
        doomed = [(network, kind, part) for network in networks for kind in _PARTS for part in network.parts(kind, key)]
        for network, kind, part in doomed:
            network.remove(kind, part["id"])
        return bool(doomed)

    def open_ports(
        self, spec: Spec, machines: Sequence[Machine], exactly: bool = False, check_mode: bool = False
    ) -> bool:
        network = self._network(spec)
        group = self._group(network, spec.key)
        ports, sources = spec.resources.ports, spec.port_sources
        surplus = network.surplus_rules(group, ports, sources) if exactly or sources else []
        missing = network.missing_rules(group, ports, surplus, sources)
        if not check_mode:
            network.add_rules(group, missing)
            network.remove_rules(surplus)
        return bool(missing or surplus)

    def labels_for(self, spec: Spec) -> Mapping[str, str]:
        return spec.resources.labels

    def relabel(self, machine: Machine, put: Mapping[str, str], drop: Sequence[str]) -> None:
        self.api.finish(self.api.add_labels(_INSTANCE, machine.id, put, drop), "label an instance")

    def rewrite_record(self, machine: Machine, record: Record) -> None:
        self.relabel(machine, record.labels_over(machine.record), ())

    def access(self, machine: Machine, host: int = 0) -> Access:
        address = machine.hosts[host]
        outer = None if self._settings.use_internal_ips else address.external_ip
        proxy = self._settings.proxy_command(machine.place.region)
        return SshAccess(outer or address.internal_ip or "", instances.USER, proxy_command=proxy)

    def node_settings(self, machine: Machine) -> dict[str, Any] | None:
        if not (self._settings.key_may_travel and self.api.secret):
            return None
        regions = {region: {"project_id": project} for region, project in self._projects.items()}
        return {**self.api.secret, **self.api.address, "region_configs": regions}

    def _act(self, verb: str, machines: Sequence[Machine]) -> list[Any]:
        """One machine's failure must not keep the others billing."""
        begun, failures = [], []
        for machine in machines:
            try:
                begun.append(self.api.act(verb, _INSTANCE, machine.id))
            except ProviderError as error:
                failures.append(error)
        if failures:
            raise failures[0]
        return begun

    def _group(self, network: Network, key: str) -> str:
        if not (group := network.find(GROUP, key)):
            raise BusyError("The cluster's security group was deleted meanwhile. Launch again.")
        return group

    def _network(self, spec: Spec) -> Network:
        region = spec.place.region or ""
        if region not in self._projects:
            cure = f"Create one, or set config.nebius.region_configs.{region}.project_id."
            raise DeniedError(f"No Nebius project is known in {region}. {cure}", "region")
        return Network(self.api, self._projects[region])

    def _near(self, near: Place | None) -> dict[str, str]:
        wanted = near.region if near else None
        return {region: project for region, project in self._projects.items() if wanted in (None, region)}

    @cached_property
    def _settings(self) -> Settings:
        return Settings(self.context.settings)

    @cached_property
    def _projects(self) -> dict[str, str]:
        return projects.by_region(self.api, self._settings)


PROVIDER = Nebius
