"""Google Cloud: VMs, queued GPUs and TPUs behind the provider contract."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

from ...cluster.abilities import KeepsBetweenPlaces, Labelled, OpensPorts, Resizable, Stoppable
from ...cluster.failures import BadRequestError, BusyError, NoCapacityError, ProviderError
from ...cluster.fleet import wanted_count
from ...cluster.identity import KEY_PATTERN
from ...cluster.model import Health, Leftover, Lifetime, Machine, Spec, SshAccess
from ...cluster.provider import Context, Provider
from ...cluster.record import Record
from ...cluster.rehearsal import Finding, Rehearses, finding
from ...cluster.volumes import KeepsVolumes
from ...errors import InputError
from ...parallel import each
from ...plan.offer import Offer, Place, Scope
from . import (
    hardware,
    health,
    identity,
    images,
    leftovers,
    marks,
    placing,
    ports,
    properties,
    queued,
    settings,
    site,
    tpus,
    validation,
)
from .about import ABOUT
from .api import Api
from .failures import NotFoundError
from .leftovers import Found, Leftovers
from .network import OWN_VPC, Subnet, narrow_shared_ssh_rule
from .tpus import Tpus
from .vms import Vms
from .volumes import Volumes

_HOST_KEYS = "hostkeys/"


class GcpProvider(Provider, Stoppable, OpensPorts, Labelled, Resizable, Rehearses, KeepsBetweenPlaces, KeepsVolumes):
    about = ABOUT
    listing_lag = 3.0

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._api = Api(context)
        self._vms, self._tpus = Vms(self._api), Tpus(self._api)
        self._prepared: tuple[Spec, site.Site] | None = None
        self._spared: dict[str, bool] = {}  # for each cluster in failover: whether a roll-back has left its account
        # Set on a node, whose identity may look at and end its own cluster, and do nothing else.
        self._own_cluster: dict[str, Any] | None = context.settings.get("own_cluster")

    @cached_property
    def _settings(self) -> settings.Settings:
        return settings.read(self.context.settings)

    @property
    def volume_store(self) -> Volumes:
        return Volumes(self._api, self._settings.labels)

    def check(self) -> Health:
        try:
            return health.check(self._api, self._settings)
        except InputError as error:
            return Health(None, (str(error),))

    def rehearse(self, spec: Spec) -> list[Finding]:
        from .rehearsal import Rehearsal

        if not spec.place.zone:  # `localize` found none, and this says why
            return [finding("hardware", lambda: self._zone(spec))]
        return Rehearsal(self._api, self._settings, spec, spec.place.zone).findings()

    def family_of(self, offer: Offer) -> str | None:
        return offer.accelerator.name if offer.accelerator else hardware.series(offer.instance_type or "")

    def keep_between_places(self, key: str) -> None:
        self._spared.setdefault(key, False)

    def release_kept(self, key: str) -> None:
        if self._spared.pop(key, False) and not self.machines(key) and not self._vms.inserts_under_way(key):
            leftovers.remove(Leftovers(self._api, key, None).accounts())

    def localize(self, offers: Sequence[Offer]) -> list[Offer]:
        placed = placing.in_zones(self._api, offers)
        return placing.reserved(self._api, self._settings, placed) + placed

    def uses_reservations(self) -> bool:
        return self._settings.uses_reservations

    def validate(self, spec: Spec) -> list[str]:
        return validation.validate(spec, self._settings)

    def can_stop(self, spec: Spec) -> bool:
        return not (tpus.why_not_stop_spec(spec) if hardware.is_tpu(spec.offer) else self._settings.queue)

    def why_not_stop(self, machine: Machine) -> str | None:
        if machine.details["kind"] == "queued":
            return "the machines of a managed instance group can only be deleted"
        return machine.details.get("why_not_stop") or None

    def bootstrap(self, spec: Spec, check_mode: bool = False) -> bool:
        region = spec.place.region or marks.region_of(self._zone(spec))
        prepared, changed = site.prepare(self._api, self._settings, spec, region, check_mode)
        self._prepared = None if check_mode else (spec, prepared)
        return changed

    def machines(self, key: str | None = None, near: Place | None = None) -> list[Machine]:
        if self._own_cluster:
            return self._own_machines(**self._own_cluster)
        if key and not KEY_PATTERN.fullmatch(key):
            return []
        region = _region(near)
        found = each(lambda kind: kind.listed(key, region), [self._vms, self._tpus])  # type: ignore[attr-defined]
        return [machine for kind in found for machine in kind if region in (None, machine.place.region)]

    def create(self, spec: Spec, slots: Sequence[int]) -> None:
        self.validate(spec)
        zone, prepared = self._zone(spec), self._site(spec)
        if len(slots) < spec.record.num_nodes and (siblings := self.machines(spec.key, spec.place)):
            # A replacement joins the others, whatever network would be chosen today.
            zone, details = siblings[0].place.zone or zone, siblings[0].details
            if details["kind"] != "tpu" and (details["kind"] == "queued") != bool(self._settings.queue):
                raise InputError(
                    f"The cluster was made {'without' if self._settings.queue else 'with'} "
                    "config.gcp.managed_instance_group. Launch it the same way, or run down first."
                )
            main = Subnet(details["network"], details["subnetwork"])
            prepared = replace(prepared, subnets=(main, *prepared.subnets[1:]))
        # Before the machines, so that they are never open to more than was asked for.
        site.restrict_ssh(self._api, self._settings, spec.key, prepared.subnets[0].network, check_mode=False)
        if self._settings.queue or spec.resources.accelerator_args.get("gcp_queued_resource"):
            # A launch that was cut off may have left a request in another zone, which would double the cluster.
            requests = Leftovers(self._api, spec.key, None).requests()
            leftovers.remove([request for request in requests if request.leftover.place.zone != zone])
        identity.once_known(self._api, spec.key, lambda: self._make(spec, prepared, zone, slots))

    def start(self, machines: Sequence[Machine], lifetime: Lifetime) -> None:
        for service, some in self._by_service(machines):
            service.start(some, lifetime)

    def stop(self, machines: Sequence[Machine]) -> None:
        for service, some in self._by_service(machines):
            service.stop(some, wait=not self._own_cluster)

    def delete(self, machines: Sequence[Machine]) -> None:
        members = [] if self._own_cluster else [m for m in machines if m.details["kind"] == "queued"]
        for service, some in self._by_service([machine for machine in machines if machine not in members]):
            service.delete(some, wait=not self._own_cluster)
        for zone, key in {(machine.place.zone or "", machine.key) for machine in members}:
            names = [marks.last(m.id) for m in members if (m.place.zone, m.key) == (zone, key)]
            queued.group_of(self._api, zone, key).delete_members(names)

    def change_lifetime(self, machines: Sequence[Machine], lifetime: Lifetime) -> bool:
        for machine in machines:
            held = marks.seconds(machine.details.get("termination_time"))
            if held and machine.state != "stopped" and (lifetime.expires_at is None or lifetime.expires_at > held):
                raise BadRequestError(
                    f"GCP ends {machine.id} at {marks.timestamp(held)}, and lets that be put off only while the "
                    "machine is stopped. Run stop, then start with the new sky_max_hours."
                )
        changed = [service.set_expiry(some, lifetime) for service, some in self._by_service(machines)]
        return any(changed)

    def leftovers(self, key: str | None = None, near: Place | None = None) -> list[Leftover]:
        return [found.leftover for found in self._removable(key, near)]

    def cancel_requests(self, key: str, near: Place | None = None) -> bool:
        return not self._own_cluster and leftovers.remove(Leftovers(self._api, key, _region(near)).requests())

    def remove_leftovers(self, key: str, near: Place | None = None) -> bool:
        self._prepared = None
        if not self._own_cluster and (self._vms.inserts_under_way(key) or self.machines(key, near)):
            raise BusyError("The cluster still has machines, or is about to.")
        return leftovers.remove(self._removable(key, near))

    def open_ports(
        self, spec: Spec, machines: Sequence[Machine], exactly: bool = False, check_mode: bool = False
    ) -> bool:
        rules = ports.OwnRules(self._api, spec.key, machines[0].details["network"], check_mode)
        return rules.open_ports(spec.resources.ports, exactly, spec.port_sources)

    def restrict_ssh(self, spec: Spec, machines: Sequence[Machine], check_mode: bool = False) -> bool:
        return self._restrict_ssh(spec.key, machines[0].details["network"], check_mode)

    def labels_for(self, spec: Spec) -> Mapping[str, str]:
        return {**self._settings.labels, **settings.checked_labels(spec.resources.labels, "resources.labels")}

    def relabel(self, machine: Machine, put: Mapping[str, str], drop: Sequence[str]) -> None:
        def edited(labels: Mapping[str, str]) -> dict[str, str]:
            return {**{name: value for name, value in labels.items() if name not in drop}, **put}

        for service, some in self._by_service([machine]):
            service.edit_labels(some, edited)

    def rewrite_record(self, machine: Machine, record: Record) -> None:
        self.relabel(machine, record.labels_over(machine.record), ())

    def authorize(self, machines: Sequence[Machine], public_key: str) -> None:
        if not all(machine.details["user"] for machine in machines):
            site.import_key(self._api, public_key)
            self.__dict__.pop("_os_login_user", None)
        for service, some in self._by_service([machine for machine in machines if machine.details["user"]]):
            service.authorize(some, public_key)

    def host_keys(self, machine: Machine) -> list[list[str]] | None:
        service = self._tpus if machine.details["kind"] == "tpu" else self._vms
        return [
            [f"{item['key']} {item['value']}" for item in host.get("queryValue", {}).get("items", ())]
            for host in service.guest_attributes(machine, _HOST_KEYS)
        ]

    def access(self, machine: Machine, host: int = 0) -> SshAccess:
        address = machine.hosts[host]
        outside = None if self._settings.use_internal_ips else address.external_ip
        return SshAccess(
            outside or address.internal_ip or "",
            machine.details["user"] or self._os_login_user,
            proxy_command=self._settings.proxy_in(machine.place.region),
        )

    def node_settings(self, machine: Machine) -> dict[str, Any] | None:
        own = {"use_machine_identity": True, "project_id": machine.details["project"]}
        own |= {"api_endpoint": self._api.endpoint} if self._api.endpoint else {}
        if machine.details["manager"]:
            return {name: value for name, value in self.context.settings.items() if name != "credentials_file"} | own
        size = machine.record.num_nodes if machine.record else 1
        cluster = {"key": machine.key, "kind": machine.details["kind"], "zone": machine.place.zone, "size": size}
        return {**own, "own_cluster": cluster}

    @cached_property
    def _os_login_user(self) -> str:
        return site.import_key(self._api, "")[0]

    def _make(self, spec: Spec, prepared: site.Site, zone: str, slots: Sequence[int]) -> None:
        if hardware.is_tpu(spec.offer):
            self._tpus.create(spec, self._settings, prepared, zone, slots)
            return
        shape = properties.for_cluster(self._api, self._settings, spec, prepared, zone)
        image = spec.resources.own_image_in(marks.region_of(zone))
        try:
            if self._settings.queue:
                queued.create(self._api, spec, zone, slots, shape, self._settings.queue)
            else:
                self._vms.create(spec.key, zone, slots, shape, image if images.is_machine_image(image) else None)
        except (NotFoundError, NoCapacityError) as error:
            if image and image.rpartition("global/")[2] in str(error):
                scope: Scope = "provider" if image == spec.resources.image_in(None) else "region"
                raise BadRequestError(f"resources.image_id: {error} Give an image that exists.", scope) from error
            raise

    def _own_machines(self, key: str, kind: str, zone: str, size: int) -> list[Machine]:
        """By name, because the right to list would show a node every other machine's metadata."""
        if kind == "queued":
            members = queued.group_of(self._api, zone, key).members()
            return self._vms.named(zone, [marks.last(member["instance"]) for member in members if "instance" in member])
        service = self._tpus if kind == "tpu" else self._vms
        found = service.named(zone, [marks.machine_name(key, slot) for slot in range(size)])
        # The cluster may have grown since the head was told its size.
        added = [marks.machine_name(key, slot) for slot in range(size, wanted_count(found))]
        return found + service.named(zone, added) if added else found

    def _restrict_ssh(self, key: str, network: str, check_mode: bool) -> bool:
        def is_shared() -> bool:
            return any(other.key != key and other.details["network"] == network for other in self.machines())

        if not (sources := self._settings.ssh_source_ranges):
            return False
        narrowed = marks.last(network) == OWN_VPC and narrow_shared_ssh_rule(self._api, sources, is_shared, check_mode)
        return site.restrict_ssh(self._api, self._settings, key, network, check_mode) or narrowed

    def _removable(self, key: str | None, near: Place | None) -> list[Found]:
        if self._own_cluster:
            return []
        found = Leftovers(self._api, key, _region(near)).find()
        if key and key in self._spared:
            self._spared[key] = True
            found = [item for item in found if item.leftover.kind != leftovers.ACCOUNT]
        if found and key and near and any(m.place.region != near.region for m in self.machines(key)):
            # The cluster lives on in another region, and needs what belongs to no region.
            return [item for item in found if item.leftover.place.region]
        return found

    def _zone(self, spec: Spec) -> str:
        zone = placing.in_zones(self._api, [spec.offer])[0].place.zone
        if not zone:
            raise ProviderError(
                f"No zone of {spec.place} has {spec.offer.instance_type}"
                f"{f' with {spec.offer.accelerator}' if spec.offer.accelerator else ''}. Check the names.",
                "region",
            )
        return zone

    def _site(self, spec: Spec) -> site.Site:
        while self._prepared is None or self._prepared[0] != spec:
            self.bootstrap(spec)
        return self._prepared[1]

    def _by_service(self, machines: Sequence[Machine]) -> Iterator[tuple[Vms | Tpus, list[Machine]]]:
        for is_tpu in (False, True):
            if some := [machine for machine in machines if (machine.details["kind"] == "tpu") == is_tpu]:
                yield (self._tpus if is_tpu else self._vms), some


def _region(near: Place | None) -> str | None:
    return near.region if near else None


PROVIDER = GcpProvider
