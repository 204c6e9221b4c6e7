"""Seeweb's cloud servers, over its REST API. Its SDK never looks at the status of a deletion, so the calls are ours."""

from __future__ import annotations

import contextlib
import time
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
from ..common.calls import ReplyError, SoldOutError
from ..common.ending import Orders, Search, new_mark, watchdog_options
from ..common.json_api import JsonApi
from ..common.keyed import ALONE, KeyedProvider, epoch
from ..common.names import MachineName
from ..common.plain_images import HasPlainImages
from ..common.ssh_keys import KeyRing, StoredKey
from . import plans
from .about import ABOUT, KEY

_STATES: dict[str, State] = {"Booted": "running", "Deleting": "deleting", "Fail": "failed"}
_MARK_LENGTH = 12  # with the longest name it makes 60 characters, which notes are known to hold


class Seeweb(KeyedProvider, Stoppable, HasPlainImages):
    """Seeweb names a server itself, so ours is the first word of its notes. A mark and the record may follow."""

    about = ABOUT
    key_source = KEY
    default_endpoint = "https://api.seeweb.it"
    user = "ecuser"
    plain_image = r"(ubuntu|debian)-\d+(-uefi)?"
    boot_timeout = 1800.0

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.keys = KeyRing(ABOUT.name, self._stored_keys, self._upload_key, self._delete_key, refuses_copies=True)

    def kind_of(self, reply: ReplyError) -> type[ProviderError] | None:
        return SoldOutError if reply.status in (200, 400) and "not available" in reply.text.lower() else None

    def localize(self, offers: Sequence[Offer]) -> list[Offer]:
        """Price lists hold Windows plans too, and give no region for a plan that was sold out."""
        in_stock = self._plans()
        placed = [
            replace(offer, place=Place(ABOUT.name, region))
            for offer in offers
            for region in plans.regions(in_stock.get(offer.instance_type or ""))
            if offer.place.region in (None, region)
        ]
        # With none in stock a launch fails over, or waits for one.
        return placed or [offer for offer in offers if offer.place.region]

    def listing(self) -> Iterable[Machine | None]:
        return map(self._machine, self._list("servers", "/servers", "server"))

    def make(self, spec: Spec, name: MachineName, key: StoredKey | None) -> None:
        plan = self._plans().get(spec.offer.instance_type or "")
        if spec.place.region not in plans.regions(plan):
            raise SoldOutError(f"Seeweb has no {spec.offer.instance_type} for Linux free in {spec.place.region}.")
        mark, orders = new_mark()[-_MARK_LENGTH:], None
        if self.key_may_travel:
            url = f"{self._api.url}/servers"
            search = Search(url, "server", "name", mark)
            orders = Orders("DELETE", url + "/{id}", dict(self._api.headers), search=search)
        notes = f"{name} {mark}" if orders else str(name)
        server = {
            "plan": spec.offer.instance_type,
            "location": spec.place.region,
            "image": spec.resources.image_in(spec.place.region)
            or plans.default_image(plan, bool(spec.offer.accelerator)),
            "notes": notes,
            "user_customize": boot_script(spec.lifetime, self.user, "", runs_once=True, **watchdog_options(orders)),
            **({"ssh_key": key.name} if key else {}),
        }
        made = self._api.request("create a server", "POST", "/servers", server, repeatable=False)
        # Notes may have no room for the record, and the cluster can do without it.
        with contextlib.suppress(ProviderError, LookupError, TypeError):
            path, whole = f"/servers/{made['server']['name']}", {"notes": f"{notes} {spec.record.encode()}"}
            self._api.request("store the cluster's record", "PUT", path, whole, repeatable=False)

    def remove(self, machine: Machine) -> None:
        self._api.request(f"delete {machine.id}", "DELETE", f"/servers/{machine.id}", ignore=[404])

    def rename(self, machine: Machine, name: MachineName) -> None:
        notes = {"notes": f"{name} {machine.details['notes']}".strip()}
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
        record = next(filter(None, map(Record.decode, words[1:])), None)
        return Machine(
            server_id,
            name.key,
            name.slot,
            self._state(server),
            Place(ABOUT.name, server["location"]),
            (Address(ALONE, server["ipv4"]),),
            record,
            created_at=epoch(server["creation_date"]),
            expires_at=name.expires_at,
            details={"notes": " ".join(words[1:])},
            offer=None if record else plans.offer_of(server, self._prices.get(server["plan"])),
        )

    def _state(self, server: Any) -> State:
        server_id, state = server["name"], _STATES.get(server["status"], "starting")
        is_new = time.time() - (epoch(server["creation_date"]) or 0) < 2 * self.boot_timeout
        if is_new and state in ("starting", "running"):  # only its action tells when it is ready, or has failed
            creation = self._creation_status(server_id)
            state = "failed" if creation == "failed" else "starting" if creation == "in-progress" else state
        if state != "running":
            return state
        # A server that is off is listed as booted too.
        now = self._api.request(f"read the state of {server_id}", "GET", f"/servers/{server_id}/status", ignore=[404])
        return "deleting" if now is None else "stopped" if now["server"]["current_status"] == "SHUTOFF" else state

    def _creation_status(self, server_id: str) -> str | None:
        try:
            actions = self._list("actions", f"/actions?start=0&length=50&resource={server_id}", "actions")
        except ProviderError:  # must not keep a server from being found and deleted
            return None
        ours = (each for each in actions if (each["resource"], each["type"]) == (server_id, "create_server"))
        return next((each["status"] for each in ours), None)

    @cached_property
    def _prices(self) -> dict[str, float]:
        try:
            return {plan["name"]: plan["hourly_price"] for plan in self._list("plans", "/plans", "plans")}
        except ProviderError:
            return {}

    def _plans(self) -> dict[str, Any]:
        listed = self._list("plans", "/plans/availables", "plans")
        return {plan["name"]: plan for plan in listed if not plan["windows"]}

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
        api = JsonApi(self.caller, f"{self.endpoint}/ecs/v2", {"X-APITOKEN": self.api_key})
        api.session.hooks["response"].append(_raise_hidden_error)
        return api


def _raise_hidden_error(reply: Any, **options: Any) -> None:
    """A refusal may come with the status 200."""
    with contextlib.suppress(ValueError, AttributeError):
        if reply.ok and reply.json().get("status") == "error":
            raise ReplyError(reply.status_code, reply.text)


PROVIDER = Seeweb
