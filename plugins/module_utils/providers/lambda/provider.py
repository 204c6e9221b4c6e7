"""Lambda's on-demand cloud, over its REST API."""

from __future__ import annotations

import json
import re
import time
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

from ...cluster.abilities import OpensPorts
from ...cluster.failures import BadRequestError, BusyError, ProviderError, QuotaError
from ...cluster.model import Address, Leftover, Machine, Spec, State
from ...cluster.provider import Context
from ...cluster.record import Record
from ...plan.offer import Offer, Place
from ..common.boot import cloud_config
from ..common.calls import ConflictError, Pace, ReplyError, SoldOutError
from ..common.ending import Orders, Search, new_mark, watchdog_options
from ..common.json_api import JsonApi
from ..common.keyed import ALONE, KeyedProvider
from ..common.names import MachineName
from ..common.ssh_keys import KeyRing, StoredKey
from .about import ABOUT, KEY
from .firewall import Firewall, has_rules

_CREATED_TAG = "skylaunch-created"  # Lambda keeps no such time
_LONGEST_TAG_VALUE = 128
# An unhealthy instance may recover, so it is not given up with its disk.
_STATES: dict[str, State] = {"active": "running", "terminating": "deleting", "preempted": "failed"}
_KINDS: dict[str, type[ProviderError]] = {
    "instance-operations/launch/insufficient-capacity": SoldOutError,
    "global/quota-exceeded": QuotaError,
    "global/duplicate": ConflictError,
    "firewall-rulesets/firewall-ruleset-in-use": BusyError,
}


class Lambda(KeyedProvider, OpensPorts):
    about = ABOUT
    key_source = KEY
    default_endpoint = "https://cloud.lambda.ai"
    user = "ubuntu"
    boot_timeout = 1500.0

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.caller.pace = Pace(1.0)
        self.launch_pace = Pace(12.0)
        self.firewall = Firewall(self._request)
        self.keys = KeyRing(ABOUT.name, self._stored_keys, self._upload_key, self._delete_key)
        self._joining: set[tuple[str, int | None]] = set()  # slots of larger clusters, filled here and not yet running

    def kind_of(self, reply: ReplyError) -> type[ProviderError] | None:
        try:
            return _KINDS.get(json.loads(reply.text)["error"]["code"])
        except (ValueError, LookupError, TypeError):
            return None

    def localize(self, offers: Sequence[Offer]) -> list[Offer]:
        """Those in stock, as each try costs 12 s. With none in stock all stay, so that a launch can wait for one."""
        in_stock = self._in_stock()
        return [offer for offer in offers if (offer.instance_type, offer.place.region) in in_stock] or list(offers)

    def validate(self, spec: Spec) -> list[str]:
        warnings = super().validate(spec)
        if spec.resources.ports and not has_rules(spec.place):
            warnings.append(f"Lambda's firewall rules do not apply in {spec.place.region}, so none is made for ports.")
        return warnings

    def bootstrap(self, spec: Spec, check_mode: bool = False) -> bool:
        return super().bootstrap(spec, check_mode) | self.firewall.ensure(spec, check_mode)

    def listing(self) -> Iterable[Machine | None]:
        machines = [*filter(None, map(_machine, self._request("list the instances", "GET", "/instances")))]
        sizes = Counter(machine.key for machine in machines if machine.state != "deleting")
        return [self._with_inner_address(machine, sizes[machine.key]) for machine in machines]

    def create(self, spec: Spec, slots: Sequence[int]) -> None:
        if spec.record.num_nodes > 1:
            for machine in self.machines(spec.key):
                if machine.state == "running" and machine.hosts[0].internal_ip in (None, ALONE):
                    raise BadRequestError(
                        f"Lambda lists no private address for {machine.id}, so other nodes could not reach it. "
                        "Keep num_nodes as it is, or run down and launch again."
                    )
        super().create(spec, slots)

    def make(self, spec: Spec, name: MachineName, key: StoredKey | None) -> None:
        if (spec.offer.instance_type, spec.place.region) not in self._in_stock():
            raise SoldOutError(f"Lambda has no {spec.offer.instance_type} free in {spec.place.region}.")
        mark = new_mark()
        body: dict[str, Any] = {
            "region_name": spec.place.region,
            "instance_type_name": spec.offer.instance_type,
            "ssh_key_names": [key and key.name],
            "name": str(name),
            "user_data": cloud_config(spec.lifetime, self.user, "", **watchdog_options(self._end_orders(mark))),
        }
        if image := spec.resources.image_in(spec.place.region):
            body["image"] = {"id" if re.fullmatch(r"[0-9a-f-]{32,36}", image) else "family": image}
        if spec.resources.ports and has_rules(spec.place):
            body["firewall_rulesets"] = [{"id": self.firewall.id_for(spec)}]
        self.launch_pace.wait()
        tags = {**spec.record.labels(_LONGEST_TAG_VALUE), _CREATED_TAG: f"{time.time():.3f}", "skylaunch-mark": mark}
        body["tags"] = [{"key": tag, "value": value} for tag, value in tags.items()]
        (self._joining.add if spec.record.num_nodes > 1 else self._joining.discard)((spec.key, name.slot))
        self._request("launch an instance", "POST", "/instance-operations/launch", body, repeatable=False)

    def remove(self, machine: Machine) -> None:
        body = {"instance_ids": [machine.id]}
        self._request(f"terminate {machine.id}", "POST", "/instance-operations/terminate", body, ignore=[404])

    def rename(self, machine: Machine, name: MachineName) -> None:
        self._request(f"rename {machine.id}", "POST", f"/instances/{machine.id}", {"name": str(name)})

    def open_ports(
        self, spec: Spec, machines: Sequence[Machine], exactly: bool = False, check_mode: bool = False
    ) -> bool:
        if spec.resources.ports and has_rules(spec.place) and not machines[0].details["rulesets"]:
            raise BadRequestError(
                "Lambda attaches firewall rules only to a new instance, and this cluster was made without ports. "
                "Run down and launch again, or use an SSH tunnel."
            )
        return self.firewall.ensure(spec, check_mode, exactly)

    def leftovers(self, key: str | None = None, near: Place | None = None) -> list[Leftover]:
        return super().leftovers(key, near) + self.firewall.leftovers(key)

    def remove_leftovers(self, key: str, near: Place | None = None) -> bool:
        return self.firewall.remove(key) | super().remove_leftovers(key, near)

    def _with_inner_address(self, machine: Machine, cluster_size: int) -> Machine:
        """Lambda may list no private address. One node does without; several could not reach each other."""
        address, slot = machine.hosts[0], (machine.key, machine.slot)
        if machine.state != "running":
            return machine
        if address.internal_ip:
            self._joining.discard(slot)
        elif slot in self._joining:  # only a new one fails, as a failed machine is deleted with its disk
            return replace(machine, state="failed", reason="Lambda gave it no private address, which nodes need")
        elif cluster_size == 1:
            return replace(machine, hosts=(replace(address, internal_ip=ALONE),))
        return machine

    def _end_orders(self, mark: str) -> Orders | None:
        if not self.key_may_travel:
            return None
        url, search = self._api.url, Search(f"{self._api.url}/instances", "data", "id", mark)
        body = {"instance_ids": ["{id}"]}
        return Orders("POST", f"{url}/instance-operations/terminate", self._api.headers, body, search)

    def _in_stock(self) -> set[tuple[str, str]]:
        types = self._request("list the instance types", "GET", "/instance-types")
        return {
            (name, region["name"]) for name, each in types.items() for region in each["regions_with_capacity_available"]
        }

    def _stored_keys(self) -> list[StoredKey]:
        keys = self._request("list the SSH keys", "GET", "/ssh-keys")
        return [StoredKey(key["id"], key["name"], key["public_key"]) for key in keys]

    def _upload_key(self, name: str, public_key: str) -> None:
        self._request("add an SSH key", "POST", "/ssh-keys", {"name": name, "public_key": public_key}, repeatable=False)

    def _delete_key(self, key: StoredKey) -> None:
        # The API answers 400 for a key that is gone.
        try:
            self._request(f"delete the SSH key {key.name}", "DELETE", f"/ssh-keys/{key.id}")
        except BadRequestError:
            if key in self._stored_keys():
                raise

    def _request(self, what: str, method: str, path: str, body: object = None, **options: Any) -> Any:
        return (self._api.request(what, method, path, body, **options) or {}).get("data")

    @cached_property
    def _api(self) -> JsonApi:
        return JsonApi(self.caller, f"{self.endpoint}/api/v1", {"Authorization": f"Bearer {self.api_key}"})


def _machine(instance: dict[str, Any]) -> Machine | None:
    name, status = MachineName.read(instance.get("name")), instance["status"]
    if not name or status == "terminated":
        return None
    tags = {tag["key"]: tag["value"] for tag in instance.get("tags") or ()}
    state = _STATES.get(status, "starting")
    return Machine(
        instance["id"],
        name.key,
        name.slot,
        "starting" if state == "running" and not instance.get("ip") else state,
        Place(ABOUT.name, instance["region"]["name"]),
        (Address(instance.get("private_ip") or None, instance.get("ip")),),
        Record.from_labels(tags),
        created_at=float(tags.get(_CREATED_TAG, 0)) or None,
        expires_at=name.expires_at,
        reason=f"Lambda lists it as {status}" if status in ("unhealthy", "preempted") else None,
        details={"rulesets": ",".join(each["id"] for each in instance.get("firewall_rulesets") or ())},
    )


PROVIDER = Lambda
