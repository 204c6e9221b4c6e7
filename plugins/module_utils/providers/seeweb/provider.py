"""Seeweb's cloud servers, over its REST API. Its SDK never looks at the status of a deletion, so the calls are ours."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

from ...cluster.abilities import Stoppable
from ...cluster.failures import ProviderError, UnreachableError
from ...cluster.model import Address, Lifetime, Machine, Spec, State
from ...cluster.provider import Context
from ...cluster.record import Record
from ...plan.offer import Offer, Place
from ..common.boot import boot_script
from ..common.calls import SoldOutError
from ..common.ending import Orders, Search, new_mark, watchdog_options
from ..common.json_api import JsonApi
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
        return map(self._machine, self._list("servers", "/servers", "server"))

    def make(self, spec: Spec, name: MachineName, key: StoredKey | None) -> None:
        plan = self._plans().get(spec.offer.instance_type or "")
        if spec.place.region not in _regions(plan):
            raise SoldOutError(f"Seeweb has no {spec.offer.instance_type} for Linux free in {spec.place.region}.")
        mark, orders = new_mark(), None
        if self.key_may_travel:
            url = f"{self._api.url}/servers"
            search = Search(url, "server", "name", mark)
            orders = Orders("DELETE", url + "/{id}", dict(self._api.headers), search=search)
        server = {
            "plan": spec.offer.instance_type,
            "location": spec.place.region,
            "image": spec.resources.image_in(spec.place.region) or _newest_ubuntu(plan, spec),
            "notes": f"{name} {spec.record.encode()} {mark if orders else ''}".strip(),
            "user_customize": boot_script(spec.lifetime, self.user, "", runs_once=True, **watchdog_options(orders)),
            **({"ssh_key": key.name} if key else {}),
        }
        self._api.request("create a server", "POST", "/servers", server, repeatable=False)

    def remove(self, machine: Machine) -> None:
        self._api.request(f"delete {machine.id}", "DELETE", f"/servers/{machine.id}", ignore=[404])

    def rename(self, machine: Machine, name: MachineName) -> None:
        notes = {"notes": f"{name} {machine.details['notes']}"}
        self._api.request(f"change the notes of {machine.id}", "PUT", f"/servers/{machine.id}", notes)

    def start(self, machines: Sequence[Machine], lifetime: Lifetime) -> None:
        self.change_lifetime(machines, lifetime)
        self.for_each(machines, lambda machine: self._act("start", machine, "power_on"))

    def stop(self, machines: Sequence[Machine]) -> None:
        self.for_each(machines, lambda machine: self._act("stop", machine, "power_off"))

    def _act(self, verb: str, machine: Machine, action: str) -> None:
        self._api.request(f"{verb} {machine.id}", "POST", f"/servers/{machine.id}/actions", {"type": action})

    def _machine(self, server: Any) -> Machine | None:
        server_id, words = server["name"], server["notes"].split() or [""]
        name = MachineName.read(words[0])
        if not name or server["status"] == "Deleted":
            return None
        state = _STATES.get(server["status"], "starting")
        if state == "running":  # a server that is off is listed as booted too
            now = self._api.request(
                f"read the state of {server_id}", "GET", f"/servers/{server_id}/status", ignore=[404]
            )
            state = "deleting" if now is None else "stopped" if now["server"]["current_status"] == "SHUTOFF" else state
        return Machine(
            server_id,
            name.key,
            name.slot,
            state,
            Place(ABOUT.name, server["location"]),
            (Address(ALONE, server["ipv4"]),),
            Record.decode("".join(words[1:2])),
            created_at=epoch(server["creation_date"]),
            expires_at=name.expires_at,
            details={"notes": " ".join(words[1:])},
        )

    def _plans(self) -> dict[str, Any]:
        plans = self._list("plans", "/plans/availables", "plans")
        return {plan["name"]: plan for plan in plans if not plan["windows"]}

    def _stored_keys(self) -> list[StoredKey]:
        return [
            StoredKey(str(key["id"]), key["label"], key["key"]) for key in self._list("SSH keys", "/sshkeys", "pubkeys")
        ]

    def _upload_key(self, name: str, public_key: str) -> None:
        self._api.request("add an SSH key", "POST", "/sshkeys", {"key": public_key, "label": name}, repeatable=False)

    def _delete_key(self, key: StoredKey) -> None:
        self._api.request(f"delete the SSH key {key.name}", "DELETE", f"/sshkeys/{key.id}", ignore=[404])

    def _list(self, what: str, path: str, field: str) -> list[Any]:
        reply = self._api.request(f"list the {what}", "GET", path)
        if not isinstance(reply, dict) or not isinstance(reply.get(field), list):
            raise UnreachableError(f"Seeweb lists its {what} in an unknown form.")
        return reply[field]

    @cached_property
    def _api(self) -> JsonApi:
        return JsonApi(self.caller, f"{self.endpoint}/ecs/v2", {"X-APITOKEN": self.api_key})


def _regions(plan: Any) -> list[str]:
    return [each["region"] for each in plan["region_availables"]] if plan else []


def _newest_ubuntu(plan: Any, spec: Spec) -> str:
    pattern = r"ubuntu-\d{4}(-uefi)?" + ("-nvidia-driver" if spec.offer.accelerator else "")
    fitting = [image["name"] for image in plan["os_availables"] if re.fullmatch(pattern, image["name"])]
    if plan.get("default_image") in fitting:
        return plan["default_image"]
    if not fitting:
        raise ProviderError(
            f"Seeweb lists no Ubuntu image for {plan['name']}. Name one in resources.image_id.", "offer"
        )
    return max(fitting)


PROVIDER = Seeweb
