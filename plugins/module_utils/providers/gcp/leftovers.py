"""Finds and removes what clusters own besides their machines."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from ...cluster.failures import DeniedError
from ...cluster.model import Leftover
from ...errors import SkyError
from ...parallel import each, outcomes
from ...plan.offer import Place
from . import identity, marks, tpus
from .api import Api
from .failures import Json, NotFoundError
from .mig import Group, Snapshot

EVERYWHERE = Place("gcp")
ACCOUNT = "service account"
STANDALONE = "mig:"  # starts the key of a group that gcp_mig made, which is no cluster's


@dataclass(frozen=True)
class Found:
    leftover: Leftover
    remove: Callable[[], object]


class Leftovers:
    """Those of one cluster, or of all; in one region, or in any."""

    def __init__(self, api: Api, key: str | None, region: str | None) -> None:
        self._api, self._key, self._region = api, key, region

    def find(self) -> list[Found]:
        """In the order in which they can be removed."""
        if self._key and self._key.startswith(STANDALONE):
            return self.requests()
        return self._gather(
            self._groups, self._tpu_requests, self._templates, self._placements, self._rules, self.accounts
        )

    def requests(self) -> list[Found]:
        """What could still bring machines into being."""
        found = self._gather(self._groups, self._tpu_requests)
        return [item for item in found if item.leftover.kind in ("resize request", "queued TPU")]

    def _gather(self, *finders: Callable[[], list[Found]]) -> list[Found]:
        return [
            item
            for found in each(lambda finder: finder(), finders)
            for item in found
            if self._key in (None, item.leftover.key)
            and (self._region is None or item.leftover.place.region in (None, self._region))
        ]

    def _marked(self, collection: str) -> list[tuple[str | None, Json]]:
        listed = self._api.everywhere(collection, self._region, **self._name_filter())
        return [(marks.facts(resource).get("cluster"), resource) for resource in listed if marks.facts(resource)]

    def _name_filter(self) -> Json:
        return {"filter": f"name eq '{self._key}.*'"} if self._key and not self._key.startswith(STANDALONE) else {}

    def _groups(self) -> list[Found]:
        found = []
        for cluster, resource in self._marked("instanceGroupManagers"):
            zone = marks.last(resource["zone"])
            group, place = Group(self._api, zone, resource["name"], cluster), marks.place_of(zone)
            key = cluster or f"{STANDALONE}{zone}/{group.name}"
            for request in Snapshot(requests=group.requests()).queued:
                deadline = marks.facts(request).get("deadline")
                if cluster or deadline:
                    leftover = Leftover(key, "resize request", request["name"], place, _created(request), deadline)
                    found.append(Found(leftover, partial(_cancel, group, request)))
            if cluster:
                found.append(
                    Found(Leftover(key, "instance group", group.name, place, _created(resource)), group.ensure_absent)
                )
        return found

    def _templates(self) -> list[Found]:
        return self._regional("instanceTemplates", "instance template", "regionInstanceTemplates", "instanceTemplate")

    def _placements(self) -> list[Found]:
        return self._regional("resourcePolicies", "placement policy", "resourcePolicies", "resourcePolicy")

    def _regional(self, collection: str, kind: str, deleter: str, parameter: str) -> list[Found]:
        found = []
        for key, resource in self._marked(collection):
            if key and "region" in resource:
                region, name = marks.last(resource["region"]), resource["name"]
                leftover = Leftover(key, kind, name, Place("gcp", region), _created(resource))
                found.append(Found(leftover, partial(self._delete, deleter, {"region": region, parameter: name})))
        return found

    def _rules(self) -> list[Found]:
        rules = self._api.items("compute.firewalls.list", **self._name_filter())
        # The rules of a shared VPC live in its host project. Whoever may not list them there made none.
        if host := self._api.call("compute.projects.getXpnHost").get("name"):
            with suppress(DeniedError):
                rules += self._api.items("compute.firewalls.list", project=host, **self._name_filter())
        found = []
        for rule in rules:
            facts = marks.facts(rule)
            if facts.get("cluster") and facts.get("project") == self._api.project:
                where = {"project": marks.project_in(rule["selfLink"]), "firewall": rule["name"]}
                leftover = Leftover(facts["cluster"], "firewall rule", rule["name"], EVERYWHERE, _created(rule))
                found.append(Found(leftover, partial(self._delete, "firewalls", where)))
        return found

    def _tpu_requests(self) -> list[Found]:
        found, service = [], tpus.Tpus(self._api)
        for request in service.requests(self._region):
            if key := marks.key_of(tpus.requested_node(request)):
                waits = request.get("state", {}).get("state") in tpus.WAITING
                deadline = marks.seconds(request.get("queueingPolicy", {}).get("validUntilTime")) if waits else None
                leftover = Leftover(
                    key,
                    "queued TPU" if waits else "queued resource",
                    marks.last(request["name"]),
                    marks.place_of(tpus.zone_of(request)),
                    marks.seconds(request.get("createTime")),
                    deadline,
                )
                found.append(Found(leftover, partial(service.withdraw, request["name"])))
        return found

    def accounts(self) -> list[Found]:
        try:
            accounts = identity.accounts(self._api, self._key)
        except DeniedError:  # those who bring their own service account need no rights in IAM
            return []
        return [
            Found(
                Leftover(facts["cluster"], ACCOUNT, email, EVERYWHERE, facts.get("created")),
                partial(identity.remove, self._api, facts["cluster"]),
            )
            for email, facts in ((account["email"], marks.facts(account)) for account in accounts)
        ]

    def _delete(self, collection: str, where: Json) -> None:
        with suppress(NotFoundError):
            self._api.change(f"compute.{collection}.delete", "the cluster's other resources to be deleted", **where)


def remove(found: Sequence[Found]) -> bool:
    """One after the other. A failure stops nothing, and the first is raised at the end."""
    for outcome in outcomes(lambda item: item.remove(), found, limit=1):
        if isinstance(outcome, Exception):
            raise outcome
    return bool(found)


def _cancel(group: Group, request: Json) -> None:
    if problems := group.cancel([request]):
        raise SkyError(problems[0])


def _created(resource: Json) -> float | None:
    return marks.seconds(resource.get("creationTimestamp"))
