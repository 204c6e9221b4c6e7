"""A cluster's own identity: a dynamic group of its instances, and a policy that lets them end only each other.

Both know the instances by a defined tag, since rules and policies can't read free-form ones.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from ...cluster.failures import BadRequestError, DeniedError, QuotaError
from ...cluster.model import Leftover
from ...cluster.record import CLUSTER_LABEL
from ...plan.offer import Place
from ..common.calls import ConflictError
from ..common.keyed import epoch
from .api import Api, HiddenError, Json
from .network import WouldChangeError, key_of

NAMESPACE, TAG = "skylaunch", "cluster"
# The tenancy does not allow it, or has as many groups or policies as it may.
NOT_ALLOWED = (HiddenError, DeniedError, QuotaError, BadRequestError)
_KINDS = {"policy": "/policies", "dynamic group": "/dynamicGroups"}  # in the order of deletion
_DETACHING = ("VNIC_DELETE", "SUBNET_DETACH", "VOLUME_ATTACHMENT_DELETE", "VOLUME_WRITE")


def defined_tags(key: str) -> Json:
    return {NAMESPACE: {TAG: key}}


def is_member(instance: Json) -> bool:
    return TAG in (instance.get("definedTags") or {}).get(NAMESPACE, {})


def statements(name: str, key: str, compartment: str) -> list[str]:
    allow, where = f"Allow dynamic-group {name} to", f"in {compartment}"
    return [
        f"{allow} manage instances {where} where target.resource.tag.{NAMESPACE}.{TAG} = '{key}'",
        # A listing has no single target, so no tag can narrow it.
        f"{allow} read instances {where}",
        f"{allow} inspect vnic-attachments {where}",
        f"{allow} inspect vnics {where}",
        f"{allow} {{{', '.join(_DETACHING)}}} {where} where request.operation = 'TerminateInstance'",
    ]


class Identities:
    def __init__(self, api: Api, check_mode: bool = False) -> None:
        self.api = api
        self.check_mode = check_mode
        self.changed = False

    def ensure(self, key: str, region: str) -> None:
        """Raises one of `NOT_ALLOWED` where the user may not make it."""
        tenancy, compartment = self.api.login.tenancy, self.api.compartment(region)
        in_tenancy, name = {"compartmentId": tenancy}, f"{key}-{region}"
        namespace = self._ensure("/tagNamespaces", NAMESPACE, in_tenancy, {})
        self._ensure(f"/tagNamespaces/{namespace['id']}/tags", TAG, {}, {})
        ours = {"freeformTags": {CLUSTER_LABEL: key}}
        rule = f"All {{instance.compartment.id = '{compartment}', tag.{NAMESPACE}.{TAG}.value = '{key}'}}"
        self._ensure(_KINDS["dynamic group"], name, in_tenancy, {**ours, "matchingRule": rule})
        scope = "tenancy" if compartment == tenancy else f"compartment id {compartment}"
        self._ensure(_KINDS["policy"], name, in_tenancy, {**ours, "statements": statements(name, key, scope)})

    def leftovers(self, key: str | None, region: str | None) -> list[Leftover]:
        return [
            Leftover(owner, kind, each["id"], Place("oci", its_region), epoch(each["timeCreated"]))
            for kind, owner, each in self._owned()
            if key in (None, owner) and region in (None, its_region := each["name"].removeprefix(f"{owner}-"))
        ]

    def remove(self, leftover: Leftover) -> None:
        self._call(f"delete a {leftover.kind}", "DELETE", f"{_KINDS[leftover.kind]}/{leftover.name}", ignore=(404,))

    def _owned(self) -> Iterator[tuple[str, str, Json]]:
        for kind, path in _KINDS.items():
            try:
                found = self._list(path, {"compartmentId": self.api.login.tenancy})
            except (HiddenError, DeniedError):  # whoever may not list them made none
                continue
            yield from ((kind, owner, each) for each in found if (owner := key_of(each)))

    def _ensure(self, path: str, name: str, within: dict[str, str], fields: Json) -> Json:
        def find() -> Json | None:
            return next((each for each in self._list(path, within) if each["name"].lower() == name), None)

        if found := find():
            return found
        if self.check_mode:
            raise WouldChangeError
        body = {"name": name, "description": "Lets Skylaunch's machines end themselves", **within, **fields}
        try:
            made = self._call(f"create {name} in {path}", "POST", path, body)
        except ConflictError:  # a racing launch made it
            if not (made := find()):
                raise
        self.changed = True
        return made

    def _list(self, path: str, query: dict[str, str]) -> list[Json]:
        found = self.api.items(f"list {path}", self.api.home_region, path, service="identity", **query)
        return [each for each in found if each["lifecycleState"] not in ("DELETING", "DELETED")]

    def _call(self, what: str, method: str, path: str, body: Json | None = None, ignore: tuple[int, ...] = ()) -> Any:
        return self.api.call(what, self.api.home_region, method, path, body, service="identity", ignore=ignore)
