"""Fluidstack's instances, through its SDK."""

from __future__ import annotations

import contextlib
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, partial
from typing import Any

from ... import sdk
from ...cluster.abilities import Stoppable
from ...cluster.failures import ProviderError
from ...cluster.model import Address, Leftover, Lifetime, Machine, Spec, State
from ...cluster.provider import Context
from ...plan.offer import Offer, Place
from ...task.accelerators import canonical_name
from ...task.model import Accelerator, Resources
from ..common.calls import SoldOutError
from ..common.keyed import ALONE, KeyedProvider, epoch
from ..common.names import MachineName
from ..common.ssh_keys import KeyRing, StoredKey
from .about import ABOUT, KEY

IMAGE = "ubuntu_22_04_lts_nvidia"  # the newest that the SDK knows
# The SDK takes a success with an empty body for an error.
_GONE = (200, 202, 204, 404)
_STATES: dict[str, State] = {"running": "running", "stopping": "stopping", "stopped": "stopped", "failed": "failed"}


class Fluidstack(KeyedProvider, Stoppable):
    about = ABOUT
    key_source = KEY
    default_endpoint = "https://platform.fluidstack.io"
    user = "ubuntu"
    renames = False
    boot_timeout = 1800.0

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.keys = KeyRing(ABOUT.name, self._stored_keys, self._upload_key, self._delete_key, refuses_copies=True)
        self._released_keys: set[str] = set()  # the names of those that deleted instances had

    def offers(self, wanted: Resources, num_nodes: int) -> list[Offer]:
        """Types are named as in SkyPilot's lists. The API tells neither their CPUs nor their memory."""
        return [
            Offer(
                Place(ABOUT.name, region),
                f"{each.gpu_type}::{count}",
                accelerator=Accelerator(accelerator_name(each.gpu_type), count),
                price=float(each.price_per_gpu_hr) * count,
            )
            for each in self.caller.call("list the configurations", self._client.configurations.list)
            for count in each.gpu_counts
            for region in each.regions
        ]

    def listing(self) -> Iterable[Machine | None]:
        return map(_machine, self._instances())

    def make(self, spec: Spec, name: MachineName, key: StoredKey | None) -> None:
        wanted = spec.offer
        # The SDK knows no error for a lack of stock.
        if not any(
            (each.place, each.instance_type) == (wanted.place, wanted.instance_type)
            for each in self.offers(spec.resources, 1)
        ):
            raise SoldOutError(f"Fluidstack has no {wanted.instance_type} free in {wanted.place.region}.")
        gpu_type, count = str(wanted.instance_type).split("::")
        create = partial(
            self._client.instances.create,
            name=str(name),
            gpu_type=gpu_type,
            gpu_count=int(count),
            region=wanted.place.region,
            ssh_key=key and key.name,
            operating_system_label=IMAGE,
        )
        self.caller.call("create an instance", create, repeatable=False)

    def remove(self, machine: Machine) -> None:
        self._on(machine, "delete", ignore=_GONE)
        self._released_keys.update(machine.details["keys"].splitlines())

    def leftovers(self, key: str | None = None, near: Place | None = None) -> list[Leftover]:
        keys = super().leftovers(key, near)
        in_use = self._keys_in_use() if keys else set()
        return [each for each in keys if each.name not in in_use]

    def remove_leftovers(self, key: str, near: Place | None = None) -> bool:
        """Deleting a key locks its owner out of all instances that have it, so a shared one goes with the last."""
        had_failed = self._remove_failed(key)
        ours = [each for each in self._stored_keys() if each.cluster]
        released = [each for each in ours if each.cluster == key or each.name in self._released_keys]
        in_use = self._keys_in_use() if released else set()
        unused = [each for each in released if each.name not in in_use]
        for each in unused:
            self._delete_key(each)
        self._released_keys.clear()
        return had_failed or bool(unused)

    def start(self, machines: Sequence[Machine], lifetime: Lifetime) -> None:
        self.change_lifetime(machines, lifetime)
        self.for_each(machines, lambda machine: self._on(machine, "start"))

    def stop(self, machines: Sequence[Machine]) -> None:
        self.for_each(machines, lambda machine: self._on(machine, "stop"))

    def _instances(self, **query: str) -> Iterator[Any]:
        # Nothing marks the last page, and the SDK does not say that they count from 1: one with nothing new ends it.
        seen: set[str] = set()
        fetch = partial(self._client.instances.list, request_options={"additional_query_parameters": query})
        for page in itertools.chain([None], itertools.count(1)):
            instances = self.caller.call("list the instances", partial(fetch, page=page))
            new = [instance for instance in instances if instance.id not in seen]
            if not instances or (not new and page != 1):
                return
            seen.update(instance.id for instance in new)
            yield from new

    def _remove_failed(self, key: str) -> bool:
        """They are listed only on request. Nothing says that one can be deleted, so none is waited for."""
        removed = False
        with contextlib.suppress(ProviderError):
            for machine in list(map(_machine, self._instances(include_failed_instances="true"))):
                if machine and (machine.key, machine.state) == (key, "failed"):
                    self.remove(machine)
                    removed = True
        return removed

    def _keys_in_use(self) -> set[str]:
        return {name for each in self._instances() if each.status != "terminated" for name in each.ssh_keys or ()}

    def _on(self, machine: Machine, verb: str, **options: Any) -> None:
        self.caller.call(f"{verb} {machine.id}", partial(getattr(self._client.instances, verb), machine.id), **options)

    def _stored_keys(self) -> list[StoredKey]:
        keys = self.caller.call("list the SSH keys", self._client.ssh_keys.list)
        return [StoredKey(key.name, key.name, key.public_key or "") for key in keys]

    def _upload_key(self, name: str, public_key: str) -> None:
        create = partial(self._client.ssh_keys.create, name=name, public_key=public_key)
        self.caller.call("add an SSH key", create, repeatable=False)

    def _delete_key(self, key: StoredKey) -> None:
        delete = partial(self._client.ssh_keys.delete, key.name)
        self.caller.call(f"delete the SSH key {key.name}", delete, ignore=_GONE)

    @cached_property
    def _client(self) -> Any:
        return sdk.require("FluidStack.client", "fluidstack").FluidStack(base_url=self.endpoint, api_key=self.api_key)


def accelerator_name(gpu_type: str) -> str:
    """`A100_SXM4_80GB` is an A100-80GB-SXM, as in SkyPilot's lists."""
    words = gpu_type.upper().removeprefix("TESLA_").removeprefix("QUADRO_").replace("RTX_", "RTX").split("_")
    name = words[0].replace("RTXA", "RTX") + "-Ada" if "ADA" in words else words[0]
    if name == "A100" and "80GB" in words:
        name += "-80GB"
    link = re.search(r"SXM|NVLINK", gpu_type)
    return canonical_name(f"{name}-{link[0]}" if link and "80GB" in words else name)


def _machine(instance: Any) -> Machine | None:
    name = MachineName.read(instance.name)
    if not name or instance.status == "terminated":
        return None
    state = _STATES.get(instance.status, "starting")
    return Machine(
        instance.id,
        name.key,
        name.slot,
        "starting" if state == "running" and not instance.ip_address else state,
        Place(ABOUT.name, instance.configuration and instance.configuration.region),
        (Address(ALONE, instance.ip_address),),
        created_at=epoch(instance.created_at),
        expires_at=name.expires_at,
        details={
            "user": instance.username or "",
            "port": instance.ssh_port or "",
            "keys": "\n".join(instance.ssh_keys or ()),
        },
        offer=_offer(instance),
    )


def _offer(instance: Any) -> Offer | None:
    size, gpu_price = instance.configuration, instance.current_gpu_hr_cost
    if not size or not size.gpu_model:
        return None
    gpus = Accelerator(accelerator_name(size.gpu_model.name), size.gpu_count)
    hardware = (f"{size.gpu_model.name}::{size.gpu_count}", size.cpu_count, size.memory_size_gb, gpus)
    return Offer(Place(ABOUT.name, size.region), *hardware, price=gpu_price and gpu_price * size.gpu_count)


PROVIDER = Fluidstack
