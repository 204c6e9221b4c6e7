"""Seeweb's cloud servers, through ecsapi."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any
from urllib.parse import urlsplit

from ... import sdk
from ...cluster.abilities import Stoppable
from ...cluster.failures import ProviderError
from ...cluster.model import Address, Lifetime, Machine, Spec, State
from ...cluster.provider import Context
from ...cluster.record import Record
from ...plan.offer import Offer, Place
from ..common.boot import boot_script
from ..common.calls import SoldOutError
from ..common.ending import Orders, Search, new_mark, watchdog_options
from ..common.keyed import ALONE, KeyedProvider, epoch
from ..common.names import MachineName
from ..common.ssh_keys import KeyRing, StoredKey
from .about import ABOUT, KEY

_STATES: dict[str, State] = {"Booted": "running", "Deleting": "deleting", "Fail": "failed"}


class Seeweb(KeyedProvider, Stoppable):
    """Seeweb names a server itself, so ours is the first word of its notes. The record and a mark follow."""

    about = ABOUT
    key_source = KEY
    default_endpoint = "https://api.seeweb.it"
    user = "ecuser"

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.keys = KeyRing(ABOUT.name, self._stored_keys, self._upload_key, self._delete_key, refuses_copies=True)

    def localize(self, offers: Sequence[Offer]) -> list[Offer]:
        """Price lists hold Windows plans too, and give no region for a plan that was sold out."""
        plans = self._plans()
        placed = [
            replace(offer, place=Place(ABOUT.name, region))
            for offer in offers
            for region in _regions(plans.get(offer.instance_type or ""))
            if offer.place.region in (None, region)
        ]
        # With none in stock a launch fails over, or waits for one.
        return placed or [offer for offer in offers if offer.place.region]

    def listing(self) -> Iterable[Machine | None]:
        return map(self._machine, self._call("list the servers", "fetch_servers"))

    def make(self, spec: Spec, name: MachineName, key: StoredKey | None) -> None:
        plan = self._plans().get(spec.offer.instance_type or "")
        if spec.place.region not in _regions(plan):
            raise SoldOutError(f"Seeweb has no {spec.offer.instance_type} for Linux free in {spec.place.region}.")
        mark, orders = new_mark(), None
        if self.key_may_travel:
            url = f"{self.endpoint}/ecs/v2/servers"
            search = Search(url, "server", "name", mark)
            orders = Orders("DELETE", url + "/{id}", {"X-APITOKEN": self.api_key}, search=search)
        request = _sdk().ServerCreateRequest(
            plan=spec.offer.instance_type,
            location=spec.place.region,
            image=spec.resources.image_in(spec.place.region) or _newest_ubuntu(plan, spec),
            notes=f"{name} {spec.record.encode()} {mark if orders else ''}".strip(),
            ssh_key=key and key.name,
            user_customize=boot_script(spec.lifetime, self.user, "", runs_once=True, **watchdog_options(orders)),
        )
        self._call("create a server", "create_server", request, False, repeatable=False)

    def remove(self, machine: Machine) -> None:
        self._call(f"delete {machine.id}", "delete_server", machine.id, ignore=[404])

    def rename(self, machine: Machine, name: MachineName) -> None:
        self._call(
            f"change the notes of {machine.id}", "update_server", machine.id, f"{name} {machine.details['notes']}"
        )

    def start(self, machines: Sequence[Machine], lifetime: Lifetime) -> None:
        self.change_lifetime(machines, lifetime)
        self.for_each(machines, lambda machine: self._call(f"start {machine.id}", "turn_on_server", machine.id))

    def stop(self, machines: Sequence[Machine]) -> None:
        self.for_each(machines, lambda machine: self._call(f"stop {machine.id}", "turn_off_server", machine.id))

    def _machine(self, server: Any) -> Machine | None:
        words = server.notes.split() or [""]
        name = MachineName.read(words[0])
        if not name or server.status == "Deleted":
            return None
        state = _STATES.get(server.status, "starting")
        if state == "running":  # a server that is off is listed as booted too
            power = self._call(f"read the state of {server.name}", "fetch_server_status", server.name, ignore=[404])
            state = "deleting" if power is None else "stopped" if power == "SHUTOFF" else state
        return Machine(
            server.name,
            name.key,
            name.slot,
            state,
            Place(ABOUT.name, server.location),
            (Address(ALONE, server.ipv4),),
            Record.decode("".join(words[1:2])),
            created_at=epoch(server.creation_date),
            expires_at=name.expires_at,
            details={"notes": " ".join(words[1:])},
        )

    def _plans(self) -> dict[str, Any]:
        return {plan.name: plan for plan in self._call("list the plans", "fetch_plans_available") if not plan.windows}

    def _stored_keys(self) -> list[StoredKey]:
        return [StoredKey(str(key.id), key.label, key.key) for key in self._call("list the SSH keys", "fetch_ssh_keys")]

    def _upload_key(self, name: str, public_key: str) -> None:
        self._call("add an SSH key", "create_ssh_key", public_key, name, repeatable=False)

    def _delete_key(self, key: StoredKey) -> None:
        self._call(f"delete the SSH key {key.name}", "delete_ssh_key", int(key.id), ignore=[404])

    def _call(self, what: str, method: str, *arguments: Any, **options: Any) -> Any:
        return self.caller.call(what, partial(getattr(self._client, method), *arguments), **options)

    @cached_property
    def _client(self) -> Any:
        url = urlsplit(self.endpoint)
        port = url.port or (443 if url.scheme == "https" else 80)
        client = _sdk().Api(self.api_key, url.hostname, port, f"{url.path}/ecs".lstrip("/"), 2, url.scheme, timeout=60)
        send = client._Api__request

        def checked(*arguments: Any, **options: Any) -> Any:
            reply = send(*arguments, **options)
            reply.raise_for_status()
            return reply

        # Several of the SDK's calls, deletion among them, never look at the status.
        client._Api__request = checked
        return client


def _sdk() -> Any:
    # On import the SDK would load the `.env` of the current folder into this process.
    os.environ.setdefault("ECSAPI_ENV_FILE", os.devnull)
    return sdk.require("ecsapi", "seeweb")


def _regions(plan: Any) -> list[str]:
    return [each.region for each in plan.region_available] if plan else []


def _newest_ubuntu(plan: Any, spec: Spec) -> str:
    pattern = r"ubuntu-\d{4}(-uefi)?" + ("-nvidia-driver" if spec.offer.accelerator else "")
    fitting = [image.name for image in plan.os_available if re.fullmatch(pattern, image.name)]
    if plan.default_image in fitting:
        return plan.default_image
    if not fitting:
        raise ProviderError(f"Seeweb lists no Ubuntu image for {plan.name}. Name one in resources.image_id.", "offer")
    return max(fitting)


PROVIDER = Seeweb
