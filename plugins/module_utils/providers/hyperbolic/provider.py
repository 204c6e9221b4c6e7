"""Hyperbolic's on-demand virtual machines, over its REST API."""

from __future__ import annotations

import contextlib
import itertools
import time
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any

from ...cluster.abilities import OpensPorts
from ...cluster.failures import BadRequestError, BusyError, DeniedError, ProviderError
from ...cluster.model import Address, Leftover, Machine, Spec, State
from ...cluster.provider import Context
from ...plan.offer import Offer, Place
from ...task.accelerators import canonical_name
from ...task.model import Accelerator, Resources
from ..common.calls import ConflictError, ReplyError, SoldOutError
from ..common.json_api import JsonApi
from ..common.keyed import ALONE, KeyedProvider, epoch
from ..common.mapped_ports import SSH_PORT, each_port, mapped_endpoints, port_details, refuse_other_ports
from ..common.names import MachineName
from ..common.ssh_keys import KeyRing, StoredKey, key_name
from .about import ABOUT, KEY
from .labels import label_for, name_in

_RENTALS = "/on-demand/rentals"
_VIRTUAL = "virtual-machine"
_PAGE_SIZE = 100
_STATES: dict[str, State] = {"Running": "running", "Terminating": "deleting", "Failed": "failed"}


class _GoneError(ProviderError):
    """What was to be deleted does not exist."""


_CODES: dict[str, type[ProviderError]] = {
    "INSUFFICIENT_BALANCE": DeniedError,
    "REGION_DISABLED": SoldOutError,
    "CUSTOM_PORTS_NOT_SUPPORTED_FOR_REGION": SoldOutError,
    "FAILED_TO_CALCULATE_COST_PER_HOUR": SoldOutError,  # nothing of that shape is on offer
    "SSH_PUBLIC_KEY_ALREADY_EXISTS": ConflictError,
    "SSH_PUBLIC_KEY_IN_USE": BusyError,
    **dict.fromkeys(("RENTAL_NOT_FOUND", "ALREADY_TERMINATED", "SSH_PUBLIC_KEY_NOT_FOUND"), _GoneError),
}


class Hyperbolic(KeyedProvider, OpensPorts):
    about = ABOUT
    key_source = KEY
    default_endpoint = "https://api.hyperbolic.ai"
    user = "ubuntu"
    boot_timeout = 1800.0
    lag_when_unanswered = 60.0  # as in Hyperbolic's own Kubernetes operator
    keys: KeyRing

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.keys = KeyRing(ABOUT.name, self._stored_keys, self._upload_key, self._delete_key, refuses_copies=True)

    def kind_of(self, reply: ReplyError) -> type[ProviderError] | None:
        # Where in the body the code stands differs from one endpoint to the next.
        return next((kind for code, kind in _CODES.items() if f'"{code}"' in reply.text), None)

    def offers(self, wanted: Resources, num_nodes: int) -> list[Offer]:
        return [
            _offer(option, option["costPerHourCents"])
            for option in self._api.request("list the rental options", "GET", "/on-demand/rental-options")
            if option["machineType"] == _VIRTUAL
            and option["enabled"]
            and (option["supportsCustomPorts"] or not wanted.ports)
        ]

    def listing(self) -> Iterable[Machine | None]:
        for page in itertools.count(1):
            reply = self._api.request("list the rentals", "GET", f"{_RENTALS}/active?page={page}&pageSize={_PAGE_SIZE}")
            yield from map(_machine, reply["items"])
            if page >= reply["totalPages"]:
                return

    def make(self, spec: Spec, name: MachineName, key: StoredKey | None) -> None:
        if not spec.offer.details:
            raise SoldOutError("Hyperbolic has no offer like the machine that was lost. Run down, then launch.")
        body = {
            **spec.offer.details,
            "rentalType": _VIRTUAL,
            "termType": "on-demand",
            "region": spec.place.region,
            "gpuCount": spec.offer.accelerator and int(spec.offer.accelerator.count),
            "label": label_for(name),
            "sshPublicKeyIds": [int(key.id)] if key else [],
            **({"customPorts": each_port(spec.resources.ports)} if spec.resources.ports else {}),
        }
        self._api.request("create a rental", "POST", _RENTALS, body, repeatable=False)

    def remove(self, machine: Machine) -> None:
        with contextlib.suppress(_GoneError):
            body = {"rentalId": machine.id}
            self._api.request(f"terminate {machine.id}", "POST", f"{_RENTALS}/terminate", body, ignore=[404])

    def rename(self, machine: Machine, name: MachineName) -> None:
        body = {"rentalId": machine.id, "label": label_for(name)}
        self._api.request(f"label {machine.id}", "POST", f"{_RENTALS}/update", body)

    def authorize(self, machines: Sequence[Machine], public_key: str) -> None:
        key = self.keys.claim(machines[0].key, public_key)[0]
        for machine in machines:
            body = {"rentalId": machine.id, "sshPublicKeyId": int(key.id)}
            try:
                self._api.request(f"add a key to {machine.id}", "POST", f"{_RENTALS}/ssh-keys/attach", body)
            except BadRequestError as error:  # some rentals allow no change of keys
                raise BadRequestError(f"{error} Set sky_ssh_key to the key that launched it.") from error

    def open_ports(
        self, spec: Spec, machines: Sequence[Machine], exactly: bool = False, check_mode: bool = False
    ) -> bool:
        refuse_other_ports(ABOUT.title, machines[0], spec.resources.ports, exactly)
        return False

    def endpoints(self, machines: Sequence[Machine], ports: Sequence[str]) -> dict[str, str]:
        return mapped_endpoints(ABOUT.title, machines[0], ports)

    def leftovers(self, key: str | None = None, near: Place | None = None) -> list[Leftover]:
        """A key that a rental uses can't be deleted, so it is not left over."""
        in_use = {each["name"] for each in self._key_rows() if each["liveRentalCount"]}
        return [each for each in super().leftovers(key, near) if each.name not in in_use]

    def _key_rows(self) -> list[dict[str, Any]]:
        return self._api.request("list the SSH keys", "GET", "/ssh-keys")

    def _stored_keys(self) -> list[StoredKey]:
        return [StoredKey(str(key["id"]), key["name"] or "", key["publicKey"]) for key in self._key_rows()]

    def _upload_key(self, name: str, public_key: str) -> None:
        body = {"name": name, "publicKey": public_key}
        self._api.request("add an SSH key", "POST", "/ssh-keys", body, repeatable=False)

    def _delete_key(self, key: StoredKey) -> None:
        """One controller's clusters share a key. It passes from one to the next, and goes with the last."""
        try:
            self._api.request(f"delete the SSH key {key.name}", "POST", "/ssh-keys/delete", {"id": int(key.id)})
        except _GoneError:
            pass
        except (BusyError, ConflictError):
            if heir := next((each.key for each in self.machines() if each.key != key.cluster), None):
                body = {"id": int(key.id), "name": key_name(heir, time.time())}
                self._api.request(f"rename the SSH key {key.name}", "POST", "/ssh-keys/update", body)

    @cached_property
    def _api(self) -> JsonApi:
        return JsonApi(self.caller, f"{self.endpoint}/v2", {"Authorization": f"Bearer {self.api_key}"})


def _offer(option: dict[str, Any], cents: float) -> Offer:
    """From a rental option or a rental, which share these fields."""
    node: dict[str, Any] = next(iter(option.get("nodes") or ()), {})
    gpu_type, count = option["gpuType"], option["gpuCount"]
    name = "RTXPRO6000" if gpu_type == "rtx-6000-pro" else canonical_name(gpu_type)
    return Offer(
        Place(ABOUT.name, option["region"]),
        f"{count}x-{gpu_type}-{option['connectionType']}",
        node.get("vcpuCount"),
        node.get("ramGb"),
        Accelerator(name, count),
        price=cents / 100,
        available_nodes=option.get("totalAvailable"),
        details={"gpuType": gpu_type, "networkType": option["connectionType"]},
    )


def _machine(rental: dict[str, Any]) -> Machine | None:
    name = name_in(rental.get("label"))
    if not name or rental["status"] == "Terminated":
        return None
    ssh: dict[str, Any] = next(iter(rental["sshEndpoints"] or ()), {})
    outside = {port: port for port in rental["exposedPorts"] or ()}
    outside |= {each["internalPort"]: each["externalPort"] for each in rental["portMappings"] or ()}
    state = _STATES.get(rental["status"], "starting")
    return Machine(
        rental["rentalId"],
        name.key,
        name.slot,
        "starting" if state == "running" and not ssh else state,
        Place(ABOUT.name, rental["region"]),
        (Address(next((each["privateIp"] for each in rental["networkInterfaces"] or ()), ALONE), ssh.get("host")),),
        created_at=epoch(rental["createdAt"]),
        expires_at=name.expires_at,
        reason=rental.get("terminationReason"),
        details={**port_details({**outside, SSH_PORT: ssh.get("port", "")}), "user": ssh.get("user", "")},
        offer=_offer(rental, rental["currentTerm"]["costPerHour"]),
    )


PROVIDER = Hyperbolic
