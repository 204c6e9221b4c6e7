"""Queued GPUs: an instance template, a managed instance group and its resize requests."""

from __future__ import annotations

import hashlib
import json
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from ...cluster.failures import BadRequestError, BusyError, NoCapacityError, ProviderError, QuotaError
from ...errors import InputError, SkyError, WaitTimeoutError
from ...waiting import wait_for
from . import failures, marks
from .api import OPERATION_TIMEOUT, Api
from .failures import ExistsError, Json, NotFoundError
from .vms import Vms

_REQUESTS = "compute.instanceGroupManagerResizeRequests"
_GROUPS = "compute.instanceGroupManagers"
_TEMPLATES = "compute.regionInstanceTemplates"
_QUEUED = ("CREATING", "ACCEPTED")
_SETTLE_SECONDS = 120
_POLL_SECONDS = 10.0


@dataclass(frozen=True)
class Wanted:
    properties: Json  # of the template
    size: int
    run_duration: int
    timeout: int
    # The part of `properties` that machines in use must match, where that is not all of it.
    essentials: Json | None = None


@dataclass
class Snapshot:
    template: Json | None = None
    group: Json | None = None
    requests: list[Json] = field(default_factory=list)
    members: list[Json] = field(default_factory=list)

    @property
    def queued(self) -> list[Json]:
        return [request for request in self.requests if request.get("state") in _QUEUED]

    @property
    def machines(self) -> list[str]:
        """A queued request shows up as members too, but they have no status."""
        real = [member for member in self.members if "instanceStatus" in member or not self.queued]
        return sorted(marks.last(m.get("instance") or m["name"]) for m in real if m.get("currentAction") != "DELETING")

    @property
    def promised(self) -> int:
        return len(self.machines) + sum(request.get("resizeBy", 0) for request in self.queued)


def queueable(properties: Json, run_duration: int) -> Json:
    """The template's duration and the request's are always the same, so it can't matter which of them GCP goes by."""
    scheduling = {
        "provisioningModel": "FLEX_START",
        "maxRunDuration": {"seconds": str(run_duration)},
        "instanceTerminationAction": "DELETE",
        "onHostMaintenance": "TERMINATE",
        "automaticRestart": False,
    }
    return {**properties, "scheduling": scheduling, "reservationAffinity": {"consumeReservationType": "NO_RESERVATION"}}


class Group:
    """The template is regional, so its name has the zone's letter: one name may be in use in two zones."""

    def __init__(self, api: Api, zone: str, name: str, cluster: str | None = None) -> None:
        self._api, self.zone, self.name, self._cluster = api, zone, name, cluster
        self.template_name = f"{name}-{zone.rpartition('-')[2]}"
        self._group = {"zone": zone, "instanceGroupManager": name}
        self._template = {"region": marks.region_of(zone), "instanceTemplate": self.template_name}

    def look(self) -> Snapshot:
        seen = Snapshot(self._api.find(f"{_TEMPLATES}.get", **self._template), self._find_group())
        for resource in filter(None, (seen.template, seen.group)):
            if not marks.facts(resource) or marks.facts(resource).get("cluster") != self._cluster:
                raise BadRequestError(
                    f"{resource['name']} exists, but was made by something else. Choose another name."
                )
        if seen.group:
            # Requests first: one that succeeds in between is then counted twice, and never missed.
            seen.requests, seen.members = self.requests(), self.members()
        return seen

    def requests(self) -> list[Json]:
        with suppress(NotFoundError):
            return self._api.items(f"{_REQUESTS}.list", **self._group)
        return []

    def members(self) -> list[Json]:
        with suppress(NotFoundError):
            return self._api.items(f"{_GROUPS}.listManagedInstances", "managedInstances", **self._group)
        return []

    def oldest_first(self, names: Sequence[str]) -> list[Json]:
        found = Vms(self._api).read(self.zone, names)
        return sorted(found, key=lambda one: (marks.seconds(one.get("creationTimestamp")) or 0, one["name"]))

    def ensure_present(
        self, wanted: Wanted, wait: bool = True, check_mode: bool = False, may_shrink: bool = False
    ) -> bool:
        """A cluster's group may not shrink here: its slots say which machines go."""
        seen = self.look()
        if seen.promised > wanted.size:  # a request that was granted just then counts twice
            seen = self.look()
        if seen.promised > wanted.size and not may_shrink:
            raise InputError(
                f"The group {self.name} has {seen.promised} machines, running or queued, which is more than the "
                f"{wanted.size} asked for. None was deleted. Ask for that many, or delete the group first."
            )
        stale = self._is_stale(seen, wanted)
        changed = stale or not seen.template or not seen.group or seen.promised != wanted.size
        if check_mode:
            return changed
        if stale:
            self._delete()
            seen = Snapshot()
        self._create(seen, wanted)
        if seen.promised > wanted.size:
            seen = self._shrink(seen, wanted.size, wait)
        while seen.promised < wanted.size:
            before = len(seen.requests)
            self._request(seen, wanted)
            seen = self.look()
            if len(seen.requests) > before and not seen.queued:
                self._raise_unless_granted(max(seen.requests, key=_number))
                break
        if wait:
            self._await([request["name"] for request in seen.queued], wanted.timeout)
        return changed

    def ensure_absent(self, check_mode: bool = False) -> tuple[bool, list[str]]:
        """Whether there was something to delete, and the requests that could not be cancelled, with why."""
        seen = self.look()
        if check_mode or not (seen.template or seen.group):
            return bool(seen.template or seen.group), []
        problems = self.cancel(seen.queued)
        try:
            self._delete()
        except SkyError as error:
            raise type(error)(" ".join([str(error), *problems])) from error
        return True, problems

    def cancel(self, requests: Sequence[Json]) -> list[str]:
        """One failure stops nothing. Returns them."""
        problems = []
        for request in requests:
            try:
                self._cancel(request["name"])
            except SkyError as error:
                problems.append(f"The request {request['name']} could not be cancelled. {error}")
        return problems

    def delete_members(self, names: Sequence[str]) -> None:
        instances = [f"zones/{self.zone}/instances/{name}" for name in names]
        body = {"instances": instances, "skipInstancesOnValidationError": True}
        with suppress(NotFoundError):
            self._api.change(f"{_GROUPS}.deleteInstances", "the group to let go of machines", **self._group, body=body)

    def _shrink(self, seen: Snapshot, size: int, wait: bool) -> Snapshot:
        """Requests go before machines, and the newest first. GCP cancels only whole ones, so this may leave too few."""
        for request in sorted(seen.queued, key=_number, reverse=True):
            if seen.promised > size:
                self._cancel(request["name"])
                seen = self.look()
        running_first = sorted(self.oldest_first(seen.machines), key=lambda one: one["status"] != "RUNNING")
        if leaving := [instance["name"] for instance in running_first[size:]]:
            self.delete_members(leaving)

            def are_gone() -> bool:
                return not (self.oldest_first(leaving) if wait else {*leaving} & {*self.look().machines})

            wait_for(are_gone, f"{len(leaving)} machine(s) to be deleted", OPERATION_TIMEOUT, self._api.say)
        return self.look()

    def _find_group(self) -> Json | None:
        return self._api.find(f"{_GROUPS}.get", **self._group)

    def _is_stale(self, seen: Snapshot, wanted: Wanted) -> bool:
        """A template can't be edited, and GCP adds defaults to it, so its description holds digests."""
        if seen.template is None:
            return False
        made, digests = marks.facts(seen.template), _digests(wanted)
        if made.get("essentials") != digests["essentials"]:
            if seen.promised:
                raise InputError(
                    f"The template {self.template_name} differs from what is asked for, and {seen.promised} "
                    "machine(s), running or queued, use it. Ask for the same, or delete the group first."
                )
            return True
        # One that is only minutes old may be a racing controller's, which is about to use it.
        age = time.time() - (marks.seconds(seen.template.get("creationTimestamp")) or 0)
        return made.get("all") != digests["all"] and not seen.promised and age > _SETTLE_SECONDS

    def _create(self, seen: Snapshot, wanted: Wanted) -> None:
        region = self._template["region"]
        if seen.template is None:
            template = {
                "name": self.template_name,
                "description": marks.description(cluster=self._cluster, zone=self.zone, **_digests(wanted)),
                "properties": queueable(wanted.properties, wanted.run_duration),
            }
            with suppress(ExistsError):
                self._api.change(f"{_TEMPLATES}.insert", "the instance template", region=region, body=template)
        if seen.group is None:
            templates = f"projects/{self._api.project}/regions/{region}/instanceTemplates"
            group = {
                "name": self.name,
                "description": marks.description(cluster=self._cluster),
                "baseInstanceName": self.name,
                "instanceTemplate": f"{templates}/{self.template_name}",
                "targetSize": 0,
                "instanceLifecyclePolicy": {"defaultActionOnFailure": "DO_NOTHING"},
                "updatePolicy": {"type": "OPPORTUNISTIC"},
            }
            with suppress(ExistsError):
                self._api.change(f"{_GROUPS}.insert", "the managed instance group", zone=self.zone, body=group)

    def _request(self, seen: Snapshot, wanted: Wanted) -> None:
        """The name is new each time, yet the same for two controllers that race, so only one gets through."""
        body = {
            "name": f"{self.name}-r{max(map(_number, seen.requests), default=0) + 1}",
            "description": marks.description(deadline=int(time.time()) + wanted.timeout + 1),
            "resizeBy": wanted.size - seen.promised,
            "requestedRunDuration": {"seconds": str(wanted.run_duration)},
        }
        with suppress(ExistsError):
            self._api.change(f"{_REQUESTS}.insert", "the resize request to be accepted", **self._group, body=body)

    def _read(self, name: str) -> Json:
        return self._api.find(f"{_REQUESTS}.get", **self._group, resizeRequest=name) or {
            "name": name,
            "state": "CANCELLED",
        }

    def _await(self, names: list[str], timeout: int) -> None:
        obstacles: list[ProviderError] = []

        def all_granted() -> bool:
            requests = [self._read(name) for name in names]
            for request in requests:
                obstacle = failures.from_operation(
                    request.get("status", {}).get("lastAttempt", {}), "", self._api.project
                )
                if obstacle and str(obstacle) not in map(str, obstacles):
                    obstacles.append(obstacle)
                    self._api.say(f"The request {request['name']} stays queued. {obstacle}")
                if request["state"] not in _QUEUED:
                    self._raise_unless_granted(request)
            return all(request["state"] == "SUCCEEDED" for request in requests)

        try:
            wait_for(
                all_granted, f"GCP to grant the queued machines in {self.zone}", timeout, self._api.say, _POLL_SECONDS
            )
        except WaitTimeoutError as error:
            if {self._cancel(name) for name in names} != {"SUCCEEDED"}:  # unless granted at the last moment
                message = f"{error} The request is cancelled. Allow more time with provision_timeout."
                if obstacles and isinstance(obstacles[-1], QuotaError):
                    raise QuotaError(f"{message} {obstacles[-1]}", obstacles[-1].scope) from error
                raise NoCapacityError(" ".join([message, *map(str, obstacles[-1:])])) from error
        wait_for(self._is_stable, f"the group {self.name} to be stable", OPERATION_TIMEOUT, self._api.say)

    def _is_stable(self) -> bool:
        group = self._find_group()
        if group is None:
            raise NoCapacityError(f"Something else deleted the group {self.name}.")
        return bool(group.get("status", {}).get("isStable"))

    def _raise_unless_granted(self, request: Json) -> None:
        if request["state"] != "SUCCEEDED":
            failure = failures.from_operation(request.get("status", {}), "the resize request", self._api.project)
            raise failure or NoCapacityError(f"The request {request['name']} ended as {request['state']}.")

    def _cancel(self, name: str) -> str:
        """Only an accepted request can be cancelled. Returns the state in which it ended."""

        def past_creating() -> str | None:
            state = self._read(name)["state"]
            return None if state == "CREATING" else state

        state = wait_for(past_creating, f"the request {name} to be accepted", _SETTLE_SECONDS, self._api.say)
        if state != "ACCEPTED":
            return state
        try:
            self._api.change(f"{_REQUESTS}.cancel", "the request to be cancelled", **self._group, resizeRequest=name)
        except ProviderError:
            if (state := self._read(name)["state"]) in _QUEUED:
                raise
            return state
        return "CANCELLED"

    def _delete(self) -> None:
        def template_is_gone() -> bool:
            try:
                with suppress(NotFoundError):
                    self._api.change(f"{_TEMPLATES}.delete", "the template to be deleted", **self._template)
            except BusyError:  # another controller is still deleting the group
                return False
            return True

        with suppress(NotFoundError):
            self._api.change(f"{_GROUPS}.delete", f"the group {self.name} to be deleted", **self._group)
        wait_for(
            template_is_gone, f"the template {self.template_name} to fall out of use", _SETTLE_SECONDS, self._api.say
        )


def _number(request: Json) -> int:
    digits = request["name"].rpartition("-r")[2]
    return int(digits) if digits.isdigit() else 0


def _digests(wanted: Wanted) -> dict[str, str]:
    def digest(properties: Json) -> str:
        return hashlib.sha256(json.dumps([properties, wanted.run_duration], sort_keys=True).encode()).hexdigest()[:16]

    return {"all": digest(wanted.properties), "essentials": digest(wanted.essentials or wanted.properties)}
