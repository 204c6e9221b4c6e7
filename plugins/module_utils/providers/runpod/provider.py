"""RunPod's pods, over its GraphQL API."""

from __future__ import annotations

import shlex
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any

from ...cluster.abilities import OpensPorts, Stoppable
from ...cluster.failures import DeniedError, ProviderError
from ...cluster.model import Lifetime, Machine, Spec
from ..common.calls import ReplyError, SoldOutError
from ..common.container import INSTALL, OwnKey, outside_or_inside, own_settings, start_line
from ..common.json_api import TIMEOUT_SECONDS, JsonApi
from ..common.keyed import KeyedProvider
from ..common.mapped_ports import mapped_endpoints, refuse_other_ports
from ..common.names import MachineName
from ..common.ssh_keys import StoredKey
from . import pods, queries
from .about import ABOUT, KEY

# GraphQL answers 200, and RunPod gives most errors one code, so only the wording tells them apart.
_WORDINGS: dict[str, type[ProviderError]] = {
    "instances available": SoldOutError,
    "not enough free gpus": SoldOutError,
    "does not have the resources": SoldOutError,
    "balance is too low": DeniedError,
    "unauthorized": DeniedError,
}
_LARGEST_VOLUME = 1_000_000  # gigabytes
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
        if reply.status != 200:
            return None
        # An unknown error may be this data centre's alone, so others are still tried.
        return next((kind for words, kind in _WORDINGS.items() if words in reply.text.lower()), ProviderError)

    def identity(self) -> str:
        return f"user {self._ask('read the account', queries.USER)['myself']['id']}"

    def validate(self, spec: Spec) -> list[str]:
        pods.hardware(spec.offer)
        warnings = super().validate(spec)
        if self._volume_size:
            warnings.append(f"A RunPod pod that stops keeps {pods.VOLUME_PATH} and loses every other file.")
        return warnings

    def can_stop(self, spec: Spec) -> bool:
        has_volume = bool(self._volume_size and spec.offer.accelerator)
        return super().can_stop(spec) and has_volume and not spec.offer.use_spot

    def why_not_stop(self, machine: Machine) -> str | None:
        if machine.record and machine.record.use_spot:
            return "it is a spot pod"
        if not machine.details["volume"]:
            return "RunPod erases a pod's disk when it stops, and this one has no volume (config.runpod.volume_size)"
        return super().why_not_stop(machine)

    def listing(self) -> Iterable[Machine | None]:
        return map(pods.machine_of, self._ask("list the pods", queries.PODS)["myself"]["pods"])

    def make(self, spec: Spec, name: MachineName, key: StoredKey | None) -> None:
        # RunPod puts its own tool into pods. That one knows the way if a pod's key may not use GraphQL.
        stop, delete = (
            f'{{ {self._curl(mutation)}; }} || RUNPOD_API_KEY="$key" runpodctl {verb} pod "$id"'
            for mutation, verb in ((queries.stop, "stop"), (queries.terminate, "remove"))
        )
        own = OwnKey("RUNPOD_POD_ID", "RUNPOD_API_KEY", stop, delete)
        command = f"sh -c '{start_line(spec, own, [_SSHD])}; exec sleep infinity'"
        gpus = spec.offer.accelerator
        if spec.offer.use_spot and not (gpus and spec.offer.price):
            raise SoldOutError(f"RunPod needs a bid for a spot pod, and {spec.offer.instance_type} has no spot price.")
        bid = (spec.offer.price or 0) / gpus.count if gpus and spec.offer.use_spot else None
        query = queries.deploy(pods.options(spec, name, command, self._volume_size), bid)
        self._ask("deploy a pod", query, repeatable=False)

    def remove(self, machine: Machine) -> None:
        try:
            self._ask(f"terminate {machine.id}", queries.terminate(machine.id))
        except ProviderError:
            if any(each.id == machine.id for each in self.machines(machine.key)):
                raise

    def start(self, machines: Sequence[Machine], lifetime: Lifetime) -> None:
        self.change_lifetime(machines, lifetime)
        for machine in machines:
            self._ask(f"resume {machine.id}", queries.resume(machine.id, int(machine.details["gpus"])))

    def stop(self, machines: Sequence[Machine]) -> None:
        self.for_each(machines, lambda machine: self._ask(f"stop {machine.id}", queries.stop(machine.id)))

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
        return self.options.whole_number("volume_size", 0, _LARGEST_VOLUME, default=0)

    def _curl(self, mutation: queries.Mutation) -> str:
        """A shell line that sends the mutation for the pod `$id`, and fails if the reply holds an error."""
        body = shlex.quote(queries.body(" ".join(mutation("POD_ID").split()))).replace("POD_ID", "'\"$id\"'")
        url = shlex.quote(f"{self.endpoint}/graphql")
        return (
            f'said=$(curl -fsS -m 50 -H "Authorization: Bearer $key" -H "Content-Type: application/json"'
            f' -d {body} {url}) && echo "$said" && ! echo "$said" | grep -q \'"errors"\''
        )

    def _ask(self, what: str, query: str, repeatable: bool = True) -> dict[str, Any]:
        api = self._api

        def send() -> dict[str, Any]:
            reply = api.session.post(api.url, json={"query": query}, headers=api.headers, timeout=TIMEOUT_SECONDS)
            reply.raise_for_status()
            answer = reply.json()
            if answer.get("errors"):
                raise ReplyError(200, " ".join(error["message"] for error in answer["errors"]))
            return answer["data"]

        return self.caller.call(what, send, repeatable=repeatable)

    @cached_property
    def _api(self) -> JsonApi:
        return JsonApi(self.caller, f"{self.endpoint}/graphql", {"Authorization": f"Bearer {self.api_key}"})


PROVIDER = outside_or_inside(RunPod)
