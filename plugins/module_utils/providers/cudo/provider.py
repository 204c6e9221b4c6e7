"""Cudo Compute's virtual machines, through cudo-compute."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from functools import cached_property, partial
from typing import Any

from ... import sdk
from ...cluster.abilities import Resizable, Stoppable
from ...cluster.failures import BadRequestError, DeniedError, ProviderError
from ...cluster.model import Address, Lifetime, Machine, Spec, State
from ...cluster.record import Record
from ...plan.offer import Place
from ..common.api_key import read_user_file
from ..common.boot import boot_script
from ..common.calls import NotYetError, ReplyError, SoldOutError
from ..common.ending import Orders, watchdog_options
from ..common.keyed import KeyedProvider, epoch
from ..common.names import MachineName
from ..common.plain_images import HasPlainImages
from ..common.ssh_keys import StoredKey
from .about import ABOUT, CONFIG_FILE, KEY, current_context

# A machine's id never changes, so that Cudo itself refuses a twin. Its deadline is in its metadata.
_DEADLINE = "skylaunch-deadline"
_TYPE = re.compile(r"(.+)_(\d+)x(\d+)v(\d+)gb")
_FAILED_PRECONDITION = 9
_STATES: dict[str, State] = {
    **dict.fromkeys(("ACTIVE", "CREATING_SNAPSHOT", "DELETING_SNAPSHOT", "HOTPLUGGING", "RESIZING_DISK"), "running"),
    **dict.fromkeys(("STOPPING", "SUSPENDING"), "stopping"),
    **dict.fromkeys(("STOPPED", "SUSPENDED"), "stopped"),
    "DELETING": "deleting",
    "FAILED": "failed",
}


class Cudo(KeyedProvider, Stoppable, Resizable, HasPlainImages):
    about = ABOUT
    key_source = KEY
    default_endpoint = "https://rest.compute.cudo.org"
    user = "root"
    plain_image = r"(ubuntu|debian)-\d+"

    def kind_of(self, reply: ReplyError) -> type[ProviderError] | None:
        if "no hosts available" in reply.text.lower():
            return SoldOutError
        try:
            return NotYetError if json.loads(reply.text)["code"] == _FAILED_PRECONDITION else None
        except (ValueError, LookupError, TypeError):
            return None

    def identity(self) -> str:
        self.machines()
        return f"{self._call('read the account', 'UserApi.get').email_address} (project {self._project})"

    def validate(self, spec: Spec) -> list[str]:
        _size(spec)
        return super().validate(spec)

    def can_stop(self, spec: Spec) -> bool:
        """Cudo's own expiry needs no key on the machine, but it keeps no disk."""
        return self.key_may_travel or not spec.record.has_lifetime

    def why_not_stop(self, machine: Machine) -> str | None:
        return "Cudo deletes it when its lifetime is over, stopped or not" if machine.details["expires"] else None

    def listing(self) -> Iterable[Machine | None]:
        return map(_machine, self._call("list the VMs", "VirtualMachinesApi.list_vms", self._project).vms or ())

    def make(self, spec: Spec, name: MachineName, key: StoredKey | None) -> None:
        vm_id, lifetime, orders = str(MachineName(name.key, name.slot)), spec.lifetime, None
        if self.key_may_travel:
            vm = f"{self.endpoint}/v1/projects/{self._project}/vms/{vm_id}"
            url = f"{vm}/terminate" if lifetime.delete else f"{vm}/stop"
            orders = Orders("POST", url, {"Authorization": f"Bearer {self.api_key}"}, stop_url=f"{vm}/stop")
        body = self._sdk.CreateVMBody(
            **_size(spec),
            vm_id=vm_id,
            data_center_id=spec.place.region,
            boot_disk_image_id=spec.resources.image_in(spec.place.region) or self._newest_ubuntu(spec),
            boot_disk=self._sdk.Disk(size_gib=spec.resources.disk_size, storage_class="STORAGE_CLASS_NETWORK"),
            ssh_key_source="SSH_KEY_SOURCE_NONE",
            custom_ssh_keys=[spec.public_key],
            start_script=boot_script(lifetime, self.user, "", runs_once=True, **watchdog_options(orders)),
            metadata={**spec.record.labels(), **_deadline(name.expires_at)},
            expire_time=_moment(lifetime.expires_at) if lifetime.delete else None,
        )
        self._call("create a VM", "VirtualMachinesApi.create_vm", self._project, body, repeatable=False)

    def remove(self, machine: Machine) -> None:
        self._on(machine, "terminate", ignore=[404])

    def start(self, machines: Sequence[Machine], lifetime: Lifetime) -> None:
        self.change_lifetime(machines, lifetime)
        self.for_each(machines, lambda machine: self._on(machine, "start"))

    def stop(self, machines: Sequence[Machine]) -> None:
        self.for_each(machines, lambda machine: self._on(machine, "stop"))

    def rename(self, machine: Machine, name: MachineName) -> None:
        what = f"move the deadline of {machine.id}"
        if machine.details["expires"]:
            if name.expires_at is None:
                raise BadRequestError("Cudo can move a VM's expiry but not lift it. Give sky_max_hours a high value.")
            expiry = self._sdk.UpdateVMExpireTimeBody(expire_time=_moment(name.expires_at))
            self._call(what, "DefaultApi.update_vm_expire_time", self._project, machine.id, expiry)
        body = self._sdk.UpdateVMMetadataBody(metadata=_deadline(name.expires_at), merge=True)
        self._call(what, "VirtualMachinesApi.update_vm_metadata", self._project, machine.id, body)

    def rewrite_record(self, machine: Machine, record: Record) -> None:
        body = self._sdk.UpdateVMMetadataBody(metadata=record.labels_over(machine.record), merge=True)
        what = f"record the cluster's size on {machine.id}"
        self._call(what, "VirtualMachinesApi.update_vm_metadata", self._project, machine.id, body)

    def node_settings(self, machine: Machine) -> dict[str, Any] | None:
        settings = super().node_settings(machine)
        return settings and {**settings, "project_id": self._project}

    def _newest_ubuntu(self, spec: Spec) -> str:
        pattern = r"ubuntu-\d{4}-nvidia-.*" if _size(spec)["gpus"] else r"ubuntu-\d{4}"
        images = self._call("list the images", "VirtualMachinesApi.list_public_vm_images").images or ()
        fitting = [image.id for image in images if re.fullmatch(pattern, image.id)]
        if not fitting:
            raise ProviderError("Cudo lists no Ubuntu image that fits. Name one in resources.image_id.", "provider")
        return max(fitting)

    def _on(self, machine: Machine, verb: str, **options: Any) -> None:
        self._call(f"{verb} {machine.id}", f"VirtualMachinesApi.{verb}_vm", self._project, machine.id, **options)

    def _call(self, what: str, name: str, *arguments: Any, **options: Any) -> Any:
        api, method = name.split(".")
        operation = getattr(getattr(self._sdk, api)(self._client), method)
        return self.caller.call(what, partial(operation, *arguments, _request_timeout=60), **options)

    @cached_property
    def _project(self) -> str:
        project = (
            self.context.settings.get("project_id")
            or self.context.environ.get("CUDO_PROJECT_ID")
            or read_user_file(self.context, CONFIG_FILE, lambda text: current_context(text).get("project"))
        )
        if not project:
            raise DeniedError(f"No Cudo project is chosen. {ABOUT.credentials_hint}")
        return str(project)

    @property
    def _sdk(self) -> Any:
        return sdk.require("cudo_compute", "cudo")

    @cached_property
    def _client(self) -> Any:
        configuration = self._sdk.Configuration()
        configuration.host = self.endpoint
        configuration.api_key = {"Authorization": f"Bearer {self.api_key}"}
        configuration.api_key_prefix = {}
        client = self._sdk.ApiClient(configuration)
        client.rest_client.pool_manager.connection_pool_kw["retries"] = False
        return client


def _size(spec: Spec) -> dict[str, Any]:
    """Price lists name a type `MACHINE-TYPE_1x4v8gb`: GPUs, CPUs and memory."""
    found = _TYPE.fullmatch(spec.offer.instance_type or "")
    if not found:
        raise ProviderError(f"{spec.offer.instance_type!r} is not a Cudo type like ice-lake-a40_1x4v8gb.", "offer")
    return {"machine_type": found[1], "gpus": int(found[2]), "vcpus": int(found[3]), "memory_gib": int(found[4])}


def _deadline(expires_at: float | None) -> dict[str, str]:
    return {_DEADLINE: str(int(expires_at or 0))}


def _moment(seconds: float | None) -> datetime | None:
    return datetime.fromtimestamp(seconds, UTC) if seconds else None


def _machine(vm: Any) -> Machine | None:
    name, metadata = MachineName.read(vm.id), vm.metadata or {}
    if not name or vm.state == "DELETED":
        return None
    address = vm.external_ip_address or vm.public_ip_address
    state = _STATES.get(vm.state, "starting")
    return Machine(
        vm.id,
        name.key,
        name.slot,
        "starting" if state == "running" and not address else state,
        Place(ABOUT.name, vm.datacenter_id),
        (Address(vm.internal_ip_address or None, address or None),),
        Record.from_labels(metadata),
        created_at=epoch(vm.create_time),
        expires_at=int(metadata.get(_DEADLINE, 0)) or None,
        details={"expires": str(vm.expire_time or "")},
    )


PROVIDER = Cudo
