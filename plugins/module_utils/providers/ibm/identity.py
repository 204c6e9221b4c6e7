"""A cluster's own trusted profile, which may end that cluster's instances and release their addresses."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any
from urllib.parse import parse_qs, urlsplit

from ...cluster.failures import BadRequestError, DeniedError, QuotaError
from ...cluster.identity import KEY_PATTERN
from ...cluster.model import Leftover
from ...plan.offer import Place
from ..common.calls import ConflictError
from ..common.keyed import epoch
from .api import Api, Json
from .network import WouldChangeError

KIND = "trusted profile"
NO_IDENTITY = "NO_UPLOAD"
# The account does not allow it, or has as many profiles or policies as it may.
NOT_ALLOWED = (DeniedError, QuotaError, BadRequestError)
_DESCRIPTION = "Lets Skylaunch's machines end themselves"  # also what marks a profile as ours
_EDITOR = "crn:v1:bluemix:public:iam::::role:Editor"


class Profiles:
    def __init__(self, api: Api, check_mode: bool = False) -> None:
        self.api = api
        self.check_mode = check_mode
        self.changed = False

    def ensure(self, key: str, region: str) -> Json:
        """Raises one of `NOT_ALLOWED` where the user may not make it."""
        name = f"{key}.{region}"
        if found := self._listed(name=name):
            return found[0]
        if self.check_mode:
            raise WouldChangeError
        body = {"name": name, "account_id": self.api.account, "description": _DESCRIPTION}
        try:
            made = self._call("create a trusted profile", "POST", "/v1/profiles", body)
        except ConflictError:  # a racing launch made it, or a call whose reply was lost
            if not (found := self._listed(name=name)):
                raise
            made = found[0]
        self.changed = True
        return made

    def grant(self, profile: Json, attribute: str, resource_id: str) -> None:
        """`attribute` is what VPC's policies call the kind of resource, such as `instanceId`."""
        target = {"accountId": self.api.account, "serviceName": "is", attribute: resource_id}
        body = {
            "type": "access",
            "subjects": [{"attributes": [{"name": "iam_id", "value": profile["iam_id"]}]}],
            "roles": [{"role_id": _EDITOR}],
            "resources": [{"attributes": [{"name": name, "value": value} for name, value in target.items()]}],
        }
        self._call("let the machines end themselves", "POST", "/v1/policies", body, ignore=(409,))

    def leftovers(self, key: str | None, region: str | None) -> list[Leftover]:
        try:
            named = [(str(each["name"]).partition("."), each) for each in self._listed()]
        except DeniedError:  # whoever may not list them made none
            return []
        return [
            Leftover(owner, KIND, each["id"], Place("ibm", its_region), epoch(each["created_at"]))
            for (owner, _dot, its_region), each in named
            if KEY_PATTERN.fullmatch(owner) and key in (None, owner) and region in (None, its_region)
        ]

    def remove(self, profile_id: str) -> None:
        self._call("delete a trusted profile", "DELETE", f"/v1/profiles/{profile_id}", ignore=(404,))

    def _listed(self, **wanted: str) -> list[Json]:
        found: list[Json] = []
        query = {"account_id": self.api.account, "pagesize": "100", **wanted}
        while True:
            page = self.api.send("list the trusted profiles", "GET", self.api.iam_endpoint + "/v1/profiles", query)
            found += [each for each in page["profiles"] if each.get("description") == _DESCRIPTION]
            if not page.get("next"):
                return found
            query = {**query, "pagetoken": parse_qs(urlsplit(page["next"]).query)["pagetoken"][0]}

    def _call(self, what: str, method: str, path: str, body: Json | None = None, ignore: Collection[int] = ()) -> Any:
        return self.api.send(what, method, self.api.iam_endpoint + path, {}, body, ignore)
