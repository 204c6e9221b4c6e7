"""DigitalOcean's droplets, through pydo."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property, partial
from typing import Any

from ... import sdk
from ...cluster.abilities import Resizable, Stoppable
from ...cluster.failures import DeniedError, ProviderError, QuotaError
from ...cluster.model import Leftover, Lifetime, Machine, Spec
from ...cluster.provider import Context
from ...cluster.record import Record
from ...errors import WaitTimeoutError
from ...plan.offer import Offer, Place, Scope
from ...task.model import Resources
from ...waiting import once_accepted, wait_for
from ..common.boot import cloud_config
from ..common.calls import NotYetError, ReplyError, SoldOutError
from ..common.ending import Orders, new_mark, watchdog_options
from ..common.keyed import KeyedProvider
from ..common.names import MachineName
from ..common.plain_images import HasPlainImages
from ..common.ssh_keys import KeyRing, StoredKey
from . import droplets
from .about import ABOUT, KEY

_PAGE_SIZE = 200


class _TeamQuotaError(QuotaError):
    """The limits on droplets and GPUs count all regions together."""

    def __init__(self, message: str, scope: Scope | None = None) -> None:
        super().__init__(message, scope or "provider")


# All of these are a 422 with one id, so only the wording tells them apart.
_WORDINGS: dict[str, type[ProviderError]] = {
    "pending event": NotYetError,
    "limit": _TeamQuotaError,
    "restricted": _TeamQuotaError,  # a size that the account has not unlocked
    "not available": SoldOutError,
    "unavailable": SoldOutError,
    "capacity": SoldOutError,
}


class DigitalOcean(KeyedProvider, Stoppable, Resizable, HasPlainImages):
    about = ABOUT
    rewrites_all = False
    key_source = KEY
    default_endpoint = "https://api.digitalocean.com"
    user = "root"
    plain_image = r"(ubuntu|debian|fedora|centos|rockylinux|almalinux)-[a-z0-9-]+-x64"
    shutdown_seconds = 90.0
    unlock_seconds = 600.0
    lag_when_unanswered = 60.0  # a new GPU droplet has been seen missing after 10 s

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.keys = KeyRing(ABOUT.name, self._stored_keys, self._upload_key, self._delete_key, refuses_copies=True)

    def kind_of(self, reply: ReplyError) -> type[ProviderError] | None:
        said = reply.text.lower() if reply.status == 422 else ""
        return next((kind for words, kind in _WORDINGS.items() if words in said), None)

    def identity(self) -> str:
        account = self.caller.call("read the account", self._client.account.get)["account"]
        if account.get("status") == "locked":
            raise DeniedError(f"DigitalOcean has locked this account. {account.get('status_message') or ''}".strip())
        team = (account.get("team") or {}).get("name")
        return f"{account['email']} (team {team})" if team else account["email"]

    def offers(self, wanted: Resources, num_nodes: int) -> list[Offer]:
        return [offer for size in self._all("sizes", self._client.sizes.list) for offer in droplets.offers_of(size)]

    def listing(self) -> Iterable[Machine | None]:
        # Those with GPUs are listed only on request, and then alone.
        for kind in ("droplets", "gpus"):
            yield from map(droplets.machine_of, self._all("droplets", self._client.droplets.list, type=kind))

    def make(self, spec: Spec, name: MachineName, key: StoredKey | None) -> None:
        tags, orders = droplets.record_tags(spec.record), None
        if self.key_may_travel:
            tags.append(droplets.tag(spec.record, new_mark()))
            orders = Orders("DELETE", f"{self.endpoint}/v2/droplets?tag_name={tags[-1]}", self._headers)
        body = {
            "name": str(name),
            "region": spec.place.region,
            "size": spec.offer.instance_type,
            "image": droplets.image_for(spec),
            "ssh_keys": [int(key.id)] if key else [],
            "tags": tags,
            "user_data": cloud_config(spec.lifetime, self.user, "", **watchdog_options(orders)),
        }
        self.caller.call("create a droplet", partial(self._client.droplets.create, body), repeatable=False)

    def remove(self, machine: Machine) -> None:
        self._once_unlocked(f"delete {machine.id}", partial(self._client.droplets.destroy, int(machine.id)))

    def rename(self, machine: Machine, name: MachineName) -> None:
        self._act(machine, "rename", name=str(name))

    def start(self, machines: Sequence[Machine], lifetime: Lifetime) -> None:
        self.change_lifetime(machines, lifetime)
        self.for_each(machines, lambda machine: self._act(machine, "power_on"))

    def stop(self, machines: Sequence[Machine]) -> None:
        """An orderly shutdown may fail without a word, so the power is cut after a while."""
        ids = {machine.id for machine in machines}

        def running() -> list[Machine]:
            return [each for each in self.machines() if each.id in ids and each.state == "running"]

        self.for_each(machines, lambda machine: self._act(machine, "shutdown"))
        with contextlib.suppress(WaitTimeoutError):
            wait_for(lambda: not running(), "the droplets to shut down", self.shutdown_seconds, self.context.say)
            return
        self.for_each(running(), lambda machine: self._act(machine, "power_off"))

    def rewrite_record(self, machine: Machine, record: Record) -> None:
        tags, name, what = self._client.tags, droplets.size_tag(record), f"record the cluster's size on {machine.id}"
        droplet = {"resources": [{"resource_id": machine.id, "resource_type": "droplet"}]}
        self.caller.call(what, partial(tags.create, {"name": name}))
        self.caller.call(what, partial(tags.assign_resources, name, droplet))
        for earlier in {*machine.details["size_tags"].split()} - {name}:
            self.caller.call(what, partial(tags.unassign_resources, earlier, droplet))

    def leftovers(self, key: str | None = None, near: Place | None = None) -> list[Leftover]:
        return super().leftovers(key, near) + self._tags(key)

    def remove_leftovers(self, key: str, near: Place | None = None) -> bool:
        tags = self._tags(key)
        for tag in tags:
            self.caller.call("delete a tag", partial(self._client.tags.delete, tag.name))
        return super().remove_leftovers(key, near) or bool(tags)

    def _tags(self, key: str | None) -> list[Leftover]:
        """A tag stays in the account when its last droplet has gone."""
        named = ((droplets.owner_of(tag["name"]), tag["name"]) for tag in self._all("tags", self._client.tags.list))
        return [
            Leftover(owner.key, "tag", name, Place(ABOUT.name), owner.created_at)
            for owner, name in named
            if owner and key in (None, owner.key)
        ]

    def _act(self, machine: Machine, action: str, **more: str) -> None:
        post = partial(self._client.droplet_actions.post, int(machine.id), {"type": action, **more})
        self._once_unlocked(f"{action.replace('_', ' ')} {machine.id}", post)

    def _once_unlocked(self, what: str, send: Callable[[], Any]) -> None:
        """A droplet refuses all calls while it is being made or is busy with an action, which can take minutes."""
        once_accepted(
            partial(self.caller.call, what, send),
            lambda error: isinstance(error, NotYetError),
            f"DigitalOcean to be ready to {what}",
            self.unlock_seconds,
            self.context.say,
            give_up=NotYetError,
        )

    def _stored_keys(self) -> list[StoredKey]:
        keys = self._all("ssh_keys", self._client.ssh_keys.list)
        return [StoredKey(str(key["id"]), key["name"], key["public_key"]) for key in keys]

    def _upload_key(self, name: str, public_key: str) -> None:
        create = partial(self._client.ssh_keys.create, {"name": name, "public_key": public_key})
        self.caller.call("add an SSH key", create, repeatable=False)

    def _delete_key(self, key: StoredKey) -> None:
        self.caller.call(f"delete the SSH key {key.name}", partial(self._client.ssh_keys.delete, key.id))

    def _all(self, field: str, fetch: Callable[..., Any], **filters: str) -> Iterator[dict[str, Any]]:
        for page in itertools.count(1):
            reply = self.caller.call(f"list the {field}", partial(fetch, per_page=_PAGE_SIZE, page=page, **filters))
            yield from reply.get(field) or ()
            if not ((reply.get("links") or {}).get("pages") or {}).get("next"):
                return

    @property
    def _headers(self) -> dict[str, str]:
        return {"Authorization": f"Bearer {self.api_key}"}

    @cached_property
    def _client(self) -> Any:
        pydo = sdk.require("pydo", "do")
        # The SDK's own policy would refuse an `api_endpoint` that is a plain HTTP proxy.
        bearer = sdk.require("azure.core.pipeline.policies", "do").HeadersPolicy(self._headers)
        return pydo.Client(self.api_key, endpoint=self.endpoint, authentication_policy=bearer, retry_total=0)


PROVIDER = DigitalOcean
