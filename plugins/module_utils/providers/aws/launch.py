"""Makes instances exactly once, whoever else is trying and whatever the listings show.

A client token is a digest of the cluster's security group, the slots and a counter. So a racing or restarted
controller arrives at the same token, `down` (which deletes the group) makes all tokens new, and a replacement for a
lost node counts past the tokens that are spent.
"""

from __future__ import annotations

import itertools
import time
from collections.abc import Sequence
from contextlib import suppress

from ...cluster.failures import NoCapacityError
from ...cluster.identity import short_hash
from ...cluster.model import Spec
from ...errors import WaitTimeoutError
from ...waiting import wait_for
from . import errors, instances, tags
from .api import Api, Json
from .request import Request

_TOKEN_IS_TAKEN = ("IdempotentParameterMismatch", "IdempotentInstanceTerminated")
_MOST_TOKENS = 100


class Launch:
    def __init__(self, api: Api, spec: Spec, group: str, patience: float) -> None:
        self.api = api
        self.spec = spec
        self.group = group
        self.patience = patience
        self.known: dict[str, Json] = {}
        self.spent: set[str] = set()

    def run(self, request: Request, slots: Sequence[int]) -> list[Json]:
        """Fill the slots. Returns all of the cluster's instances that are known by then."""
        self._await_listing()
        while missing := self._next_batch(slots):
            token = self._token(missing)
            made = self._send(request.for_slots(missing, token))
            self.spent.add(token)
            self.known.update((instance["InstanceId"], instance) for instance in made)
            if not made:
                # Another call had this token. If listings never show its instances, they ended long ago.
                self._await_listing(token)
            if len(self.spent) > _MOST_TOKENS:
                raise NoCapacityError("The cluster's instances keep ending. Run down, then launch again.")
        return list(self.known.values())

    def _next_batch(self, slots: Sequence[int]) -> list[int]:
        filled = {instances.slot_of(instance) for instance in self.known.values() if instances.is_alive(instance)}
        missing = sorted(set(slots) - filled)
        while len(tags.write_slots(missing)) > tags.LONGEST_VALUE:
            missing.pop()
        return missing

    def _listed_tokens(self) -> set[str]:
        return {instance.get("ClientToken", "") for instance in self.known.values()}

    def _token(self, slots: list[int]) -> str:
        used = self.spent | self._listed_tokens()
        tokens = (f"{self.spec.key}-{short_hash(f'{self.group} {slots} {count}', 24)}" for count in itertools.count())
        return next(token for token in tokens if token not in used)

    def _await_listing(self, token: str | None = None) -> None:
        def look() -> bool:
            listed = instances.describe(self.api, self.spec.place.region or "", self.spec.key, terminated_too=True)
            self.known.update((instance["InstanceId"], instance) for instance in listed)
            return (token is None or token in self._listed_tokens()) and not self._half_listed()

        with suppress(WaitTimeoutError):
            wait_for(look, "AWS to list the instances of another launch", self.patience, self.api.context.say, 1.0)

    def _half_listed(self) -> bool:
        """Whether a recent call shows only some of the instances that it made."""
        tokens = [instance.get("ClientToken") for instance in self.known.values()]
        return any(
            time.time() - instance["LaunchTime"].timestamp() < self.patience + 60
            and tokens.count(instance.get("ClientToken"))
            < len(tags.read_slots(tags.read(instance).get(tags.SLOTS, "")))
            for instance in self.known.values()
        )

    def _send(self, params: Json) -> list[Json]:
        reply = self.api.once_known(
            lambda: self.api.call("ec2:RunInstances", self.spec.place.region, _TOKEN_IS_TAKEN, **params),
            _names_something_too_new,
            "EC2 to learn of the new instance profile and groups",
        )
        # The reply need not repeat the tags.
        return [{**one, "Tags": params["TagSpecifications"][0]["Tags"]} for one in reply.get("Instances", [])]


def _names_something_too_new(error: Exception) -> bool:
    code = errors.code_of(error)
    # EC2 has no code of its own for an unknown profile.
    profile = code == "InvalidParameterValue" and "instanceprofile" in str(error).lower().replace(" ", "")
    return profile or code in (
        "InvalidGroup.NotFound",
        "InvalidSecurityGroupID.NotFound",
        "InvalidPlacementGroup.Unknown",
    )
