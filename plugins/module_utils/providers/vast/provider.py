"""Vast's market of containers, through vastai."""

from __future__ import annotations

import contextlib
import shlex
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any

from ... import sdk
from ...cluster.abilities import OpensPorts, Stoppable
from ...cluster.failures import BadRequestError, DeniedError, ProviderError
from ...cluster.model import Lifetime, Machine, Spec
from ...cluster.provider import Context
from ...plan.offer import Offer
from ...task.model import Resources
from ..common.calls import ReplyError, SoldOutError
from ..common.container import OwnKey, outside_or_inside, own_settings, start_line
from ..common.keyed import KeyedProvider
from ..common.mapped_ports import each_port, mapped_endpoints, refuse_other_ports
from ..common.names import MachineName
from ..common.ssh_keys import StoredKey
from . import market
from .about import ABOUT, KEY

DEFAULT_IMAGE = "vastai/base-image:@vastai-automatic-tag"
_MOST_OFFERS = 200
_PAGE_SIZE = 25
_CODES: dict[str, type[ProviderError]] = {
    "no_such_ask": SoldOutError,
    "resources_unavailable": SoldOutError,
    "insufficient_credit": DeniedError,
}


class Vast(KeyedProvider, Stoppable, OpensPorts):
    about = ABOUT
    key_source = KEY
    default_endpoint = "https://console.vast.ai"
    user = "root"
    boot_timeout = 1500.0  # a host may pull the image over a slow line

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._unproven: set[str] = set()  # clusters whose instance was rented here, and has not run yet

    def kind_of(self, reply: ReplyError) -> type[ProviderError] | None:
        return next((kind for code, kind in _CODES.items() if code in reply.text), None)

    def identity(self) -> str:
        user = self._call("read the account", "billing.show_user")
        return str(user.get("email") or user["id"])

    def offers(self, wanted: Resources, num_nodes: int) -> list[Offer]:
        found = self._call(
            "search the offers",
            "offers.search_offers",
            query=market.query_for(wanted, self.options),
            offer_type="bid" if wanted.use_spot else "on-demand",
            order=[["dph_total", "asc"]],
            limit=_MOST_OFFERS,
            storage=wanted.disk_size,
        )
        return [market.offer_of(each, wanted.use_spot) for each in found]

    def can_stop(self, spec: Spec) -> bool:
        return not spec.offer.use_spot

    def why_not_stop(self, machine: Machine) -> str | None:
        return "it is a spot instance" if machine.record and machine.record.use_spot else None

    def listing(self) -> Iterable[Machine | None]:
        # The SDK's own loop fails on an instance that has no start date yet.
        query = {"select_filters": {}, "order_by": [{"col": "id", "dir": "asc"}], "limit": _PAGE_SIZE}
        while True:
            page = self._call("list the instances", "instances.show_instances_v1", params=query)
            for instance in page["instances"] or ():
                machine = market.machine_of(instance, self._unproven)
                if machine and machine.state == "running":
                    self._unproven.discard(machine.key)
                yield machine
            if not page.get("next_token"):
                return
            query = {**query, "after_token": page["next_token"]}

    def make(self, spec: Spec, name: MachineName, key: StoredKey | None) -> None:
        if "id" not in spec.offer.details:
            raise SoldOutError(
                f"Vast no longer offers {spec.offer.instance_type} at that price. Run down, then launch."
            )
        curl = 'curl -fsS -m 50 -H "Authorization: Bearer $key" -H "Content-Type: application/json"'
        url = shlex.quote(f"{self.endpoint}/api/v0/instances/") + '"$id"/'
        stop, delete = f"""{curl} -X PUT -d '{{"state": "stopped"}}' {url}""", f"{curl} -X DELETE -d {{}} {url}"
        own = OwnKey("CONTAINER_ID", "CONTAINER_API_KEY", stop, delete)
        ports = {f"-p {port}:{port}": "1" for port in each_port(spec.resources.ports)}
        self._unproven.add(spec.key)
        self._call(
            "rent an instance",
            "instances.create_instance",
            repeatable=False,
            id=int(spec.offer.details["id"]),
            image=spec.resources.docker_image or DEFAULT_IMAGE,
            disk=spec.resources.disk_size,
            label=str(name),
            env={**market.variables(spec), **ports},
            # Without that file, Vast puts every login into tmux.
            onstart_cmd=start_line(spec, own, ["touch /root/.no_auto_tmux"]),
            price=float(spec.offer.details["bid"]) if spec.offer.use_spot else None,
            ssh=True,
            direct=True,
            cancel_unavail=True,  # or a taken offer would give a stopped instance, which bills for its disk
        )

    def remove(self, machine: Machine) -> None:
        self._call(f"destroy {machine.id}", "instances.destroy_instance", ignore=[404], id=int(machine.id))

    def rename(self, machine: Machine, name: MachineName) -> None:
        self._call(f"label {machine.id}", "instances.label_instance", id=int(machine.id), label=str(name))

    def start(self, machines: Sequence[Machine], lifetime: Lifetime) -> None:
        self.change_lifetime(machines, lifetime)
        for machine in machines:
            try:
                self._call(f"start {machine.id}", "instances.start_instance", id=int(machine.id))
            except SoldOutError:
                # Vast has queued the start, and would begin to bill whenever the GPUs fall free.
                self.stop([machine])
                raise

    def stop(self, machines: Sequence[Machine]) -> None:
        self.for_each(machines, lambda each: self._call(f"stop {each.id}", "instances.stop_instance", id=int(each.id)))

    def authorize(self, machines: Sequence[Machine], public_key: str) -> None:
        for machine in machines:
            # A key that is attached already is refused too. Whether SSH lets us in settles it.
            with contextlib.suppress(BadRequestError):
                what = f"add a key to {machine.id}"
                self._call(what, "keys.attach_ssh", instance_id=int(machine.id), ssh_key=public_key)

    def open_ports(
        self, spec: Spec, machines: Sequence[Machine], exactly: bool = False, check_mode: bool = False
    ) -> bool:
        refuse_other_ports(ABOUT.title, machines[0], spec.resources.ports, exactly)
        return False

    def endpoints(self, machines: Sequence[Machine], ports: Sequence[str]) -> dict[str, str]:
        return mapped_endpoints(ABOUT.title, machines[0], ports)

    def node_settings(self, machine: Machine) -> dict[str, Any] | None:
        return own_settings(machine)

    def _call(self, what: str, name: str, repeatable: bool = True, ignore: Sequence[int] = (), **arguments: Any) -> Any:
        module, function = name.split(".")
        operation, client = getattr(sdk.require(f"vastai.api.{module}", "vast"), function), self._client

        def send() -> Any:
            reply = operation(client, **arguments)
            if isinstance(reply, dict) and reply.get("success") is False:
                raise ReplyError(200, f"{reply.get('error', '')} {reply.get('msg', '')}")
            return reply

        return self.caller.call(what, send, repeatable=repeatable, ignore=ignore)

    @cached_property
    def _client(self) -> Any:
        # One try: the SDK would send a rental again after a lost reply.
        return sdk.require("vastai.api.client", "vast").VastClient(self.api_key, self.endpoint, retry=1, timeout=60)


PROVIDER = outside_or_inside(Vast)
