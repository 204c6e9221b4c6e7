"""RunPod's pods, over its REST API v2."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any
from urllib.parse import quote

from ...cluster.abilities import OpensPorts, Stoppable
from ...cluster.failures import BadRequestError, DeniedError, ProviderError, UnknownRefusalError, UnreachableError
from ...cluster.model import Lifetime, Machine, Spec
from ...plan.offer import Offer, Place
from ..common.calls import ConflictError, ReplyError, SoldOutError
from ..common.container import INSTALL, outside_or_inside, own_settings, start_line
from ..common.json_api import JsonApi
from ..common.keyed import KeyedProvider
from ..common.mapped_ports import mapped_endpoints, refuse_other_ports
from ..common.names import MachineName
from ..common.ssh_keys import StoredKey
from . import pods
from .about import ABOUT, KEY, VOLUME_PATH
from .hardware import Cpus, Gpus, country_of, hardware_of, read_type
from .own_key import own_key

# A lack of capacity has no code of its own, so only the wording tells it from a broken rule.
_WORDINGS: dict[str, type[ProviderError]] = {
    "instances available": SoldOutError,
    "not enough free gpus": SoldOutError,
    "does not have the resources": SoldOutError,
    "balance is too low": DeniedError,
}
_SMALLEST_VOLUME, _LARGEST_VOLUME = 10, 1_000_000  # gigabytes
_SSHD = (
    f"[ -x /usr/sbin/sshd ] || {INSTALL.format('openssh-server')}; "
    "mkdir -p /run/sshd; ssh-keygen -A; /usr/sbin/sshd -o PasswordAuthentication=no"
)


class RunPod(KeyedProvider, Stoppable, OpensPorts):
    about = ABOUT
    key_source = KEY
    default_endpoint = "https://api.runpod.io"
    user = "root"
    renames = False

    def kind_of(self, reply: ReplyError) -> type[ProviderError] | None:
        return next((kind for words, kind in _WORDINGS.items() if words in reply.text.lower()), None)

    def localize(self, offers: Sequence[Offer]) -> list[Offer]:
        """Leaves out GPUs that their data centre has none of. With none in stock all stay, so a launch can wait."""
        try:
            catalog = self._data_centres()
        except DeniedError:  # a restricted key may still make pods
            return list(offers)

        def is_sold_out(offer: Offer) -> bool:
            gpus = read_type(offer.instance_type)
            if not (isinstance(gpus, Gpus) and gpus.cloud == "SECURE" and offer.place.zone):
                return False
            return gpus.id not in catalog.get(offer.place.zone, ())

        return [offer for offer in offers if not is_sold_out(offer)] or list(offers)

    def validate(self, spec: Spec) -> list[str]:
        hardware, warnings = hardware_of(spec.offer), super().validate(spec)
        if reason := pods.why_no_pod(spec):
            warnings.append(reason)
        elif isinstance(hardware, Cpus) and hardware.largest_disk < spec.resources.disk_size:
            warnings.append(f"On RunPod {spec.offer.instance_type} has {hardware.largest_disk} GB of disk.")
        if self._volume_size and isinstance(hardware, Cpus):
            warnings.append("config.runpod.volume_size is ignored: a RunPod pod without a GPU can't have a volume.")
        elif self._volume_size:
            warnings.append(f"A RunPod pod that stops keeps {VOLUME_PATH} and loses every other file, the workdir too.")
        return warnings

    def can_stop(self, spec: Spec) -> bool:
        return super().can_stop(spec) and bool(self._volume_size and spec.offer.accelerator)

    def needs_reap(self, machine: Machine) -> bool:
        """RunPod may refuse a pod's own key, and the pods of earlier versions know only APIs that it retires."""
        return True

    def why_not_stop(self, machine: Machine) -> str | None:
        if machine.record and machine.record.use_spot:
            return "it is a spot pod"
        if not machine.details["volume"]:
            return "RunPod erases a pod's disk when it stops, and this one has no volume (config.runpod.volume_size)"
        return super().why_not_stop(machine)

    def listing(self) -> Iterable[Machine | None]:
        path, asked = "/pods", set()
        while path not in asked:
            asked.add(path)
            page = self._api.request("list the pods", "GET", path)
            yield from map(pods.machine_of, page["pods"])
            if not (page.get("pagination") or {}).get("hasNextPage"):
                return
            path = f"/pods?cursor={quote(page['pagination']['nextCursor'], safe='')}"
        raise UnreachableError("RunPod's list of pods has no last page.")

    def make(self, spec: Spec, name: MachineName, key: StoredKey | None) -> None:
        if reason := pods.why_no_pod(spec):
            raise BadRequestError(reason)

        def kind_of(reply: ReplyError) -> type[ProviderError] | None:
            # Here 403 is about one pool of machines, not about the key.
            return self.kind_of(reply) or (UnknownRefusalError if reply.status == 403 else None)

        command = f"sh -c '{start_line(spec, own_key(self.endpoint), [_SSHD])}; exec sleep infinity'"
        body = pods.request_for(spec, name, command, self._volume_size, self._data_centres_in(spec.place))
        api = JsonApi(replace(self.caller, kind_of=kind_of), self._api.url, self._api.headers)
        api.request("create a pod", "POST", "/pods", body, repeatable=False)

    def remove(self, machine: Machine) -> None:
        self._api.request(f"terminate {machine.id}", "DELETE", f"/pods/{machine.id}", ignore=[404])

    def start(self, machines: Sequence[Machine], lifetime: Lifetime) -> None:
        self.change_lifetime(machines, lifetime)
        for machine in machines:
            self._act(machine, "start", ("starting", "running"))

    def stop(self, machines: Sequence[Machine]) -> None:
        self.for_each(machines, lambda machine: self._act(machine, "stop", ("stopped",)))

    def open_ports(
        self, spec: Spec, machines: Sequence[Machine], exactly: bool = False, check_mode: bool = False
    ) -> bool:
        refuse_other_ports(ABOUT.title, machines[0], spec.resources.ports, exactly)
        return False

    def endpoints(self, machines: Sequence[Machine], ports: Sequence[str]) -> dict[str, str]:
        return mapped_endpoints(ABOUT.title, machines[0], ports)

    def node_settings(self, machine: Machine) -> dict[str, Any] | None:
        return own_settings(machine)

    @property
    def _volume_size(self) -> int:
        size = self.options.whole_number("volume_size", 0, _LARGEST_VOLUME, default=0)
        return size and max(size, _SMALLEST_VOLUME)

    def _act(self, machine: Machine, action: str, done: Sequence[str]) -> None:
        try:
            self._api.request(f"{action} {machine.id}", "POST", f"/pods/{machine.id}/action", {"action": action})
        except ConflictError:
            # RunPod refuses an action that has happened already, as after a lost reply.
            if not any(each.id == machine.id and each.state in done for each in self.machines(machine.key)):
                raise

    def _data_centres(self) -> dict[str, set[str]]:
        """Each with the ids of the GPUs that it has in stock."""
        reply = self._api.request("list the data centres", "GET", "/catalog/datacenters?include=GPU_AVAILABILITY")
        try:
            return {
                each["id"]: {gpu["id"] for gpu in each.get("gpuAvailability") or () if gpu["availability"] != "NONE"}
                for each in reply["dataCenters"]
            }
        except (LookupError, TypeError) as error:
            raise UnreachableError(f"RunPod lists its data centres in an unknown form: {error!r}") from error

    def _data_centres_in(self, place: Place) -> list[str]:
        """The API takes no country. An empty list lets RunPod choose."""
        if place.zone or not place.region:
            return [place.zone] if place.zone else []
        found = [each for each in self._data_centres() if country_of(each) == place.region.upper()]
        if not found:
            raise SoldOutError(f"RunPod lists no data centre in {place.region}.", "region")
        return found

    @cached_property
    def _api(self) -> JsonApi:
        return JsonApi(self.caller, f"{self.endpoint}/v2", {"Authorization": f"Bearer {self.api_key}"})


PROVIDER = outside_or_inside(RunPod)
