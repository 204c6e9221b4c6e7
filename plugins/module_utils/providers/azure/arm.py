"""Azure Resource Manager, through the pipeline of the SDK, whose generated clients would take seconds to import."""

from __future__ import annotations

import json
import re
import threading
import time
from collections.abc import Collection, Iterator, Mapping
from functools import cached_property
from typing import Any
from urllib.parse import urlencode

from ... import sdk
from ...cluster.failures import DeniedError, ProviderError, QuotaError, UnknownRefusalError
from ...cluster.provider import Context
from ...waiting import wait_for
from ..common.calls import Caller, NotYetError, ReplyError, SoldOutError, read_error
from ..common.options import Options
from . import credentials, inside
from .about import SECRET

Json = dict[str, Any]

# By the last resource provider that a path names.
VERSIONS = {
    "Microsoft.Compute/skus": "2021-07-01",
    "Microsoft.Compute": "2026-04-01",
    "Microsoft.Network": "2026-05-01",
    "Microsoft.ManagedIdentity": "2024-11-30",
    "Microsoft.Authorization": "2022-04-01",
    "Microsoft.Resources": "2026-06-01",
    "": "2025-04-01",
}
OPERATION_TIMEOUT = 1200.0
_ACCEPTED = 202


class ClosedRegionError(ProviderError):
    default_scope = "region"
    outcome = DeniedError.outcome


class FamilyQuotaError(QuotaError):
    default_scope = "family"


_KINDS: dict[str, type[ProviderError]] = {
    **dict.fromkeys(("AllocationFailed", "ZonalAllocationFailed", "SkuNotAvailable"), SoldOutError),
    **dict.fromkeys(("OverconstrainedAllocationRequest", "OverconstrainedZonalAllocationRequest"), SoldOutError),
    **dict.fromkeys(("QuotaExceeded", "ResourceQuotaExceeded", "PublicIPCountLimitReached"), QuotaError),
    **dict.fromkeys(("AnotherOperationInProgress", "PrincipalNotFound", "RetryableError"), NotYetError),
    **dict.fromkeys(("LocationNotAvailableForResourceGroup", "LocationNotAvailableForResourceType"), ClosedRegionError),
    **dict.fromkeys(("RequestDisallowedByPolicy", "RequestDisallowedByAzure"), ClosedRegionError),
    **dict.fromkeys(("SubscriptionNotFound", "MissingSubscriptionRegistration"), DeniedError),
    **dict.fromkeys(("ReadOnlyDisabledSubscription", "DisabledSubscription"), DeniedError),
}


def _kind_of(reply: ReplyError) -> type[ProviderError] | None:
    if reply.code in ("OperationNotAllowed", "QuotaExceeded") and "quota" in reply.text.lower():
        # Only the words tell a family's quota from the region's.
        return FamilyQuotaError if re.search(r"family\s+cores", reply.text, re.IGNORECASE) else QuotaError
    return _KINDS.get(reply.code)


def _read(error: Exception) -> ReplyError:
    reply = read_error(error)
    if isinstance(error, sdk.require("azure.core.exceptions", "azure").ClientAuthenticationError):
        # The SDK wraps a failure to reach the sign-in service in the same class.
        refused = "AADSTS" in str(error) or not error.__cause__
        return ReplyError(401 if refused else None, str(error))
    try:
        said = json.loads(reply.text)["error"]
        while said["code"] == "InvalidTemplateDeployment" and said.get("details"):  # it says only "see the details"
            said = said["details"][0]
        return ReplyError(reply.status, f"{said['code']}: {said['message']}", said["code"], reply.retry_after)
    except (ValueError, LookupError, TypeError):
        return reply


def version_of(path: str) -> str:
    last = "".join(re.findall(r"/providers/(Microsoft\.\w+/\w+)", path)[-1:])
    return VERSIONS.get(last) or VERSIONS[last.partition("/")[0]]


class Arm:
    def __init__(self, context: Context, options: Options) -> None:
        self.context = context
        self.options = options
        self.caller = Caller("Azure", _kind_of, _read, secrets=[credentials.variable(context, SECRET) or ""], tries=7)
        self.poll_seconds = 3.0
        self._lock = threading.Lock()
        self._token: Any = None

    @cached_property
    def endpoint(self) -> str:
        return self.options.url("api_endpoint") or "https://management.azure.com"

    @cached_property
    def subscription(self) -> str:
        return credentials.subscription(self.context, self.options)

    @cached_property
    def credential(self) -> tuple[Any, str]:
        return credentials.credential(self.context, self.options)

    def get(self, what: str, path: str, query: Mapping[str, str] | None = None) -> Json | None:
        reply = self.send(what, "GET", path, query=query, ignore=(404,))
        return None if reply is None else reply.json()

    def items(self, what: str, path: str, query: Mapping[str, str] | None = None) -> Iterator[Json]:
        """Nothing, if the resource group is gone."""
        page = self.get(what, path, query)
        while page:
            yield from page["value"]
            page = self._follow(what, page["nextLink"]).json() if page.get("nextLink") else None

    def send(
        self,
        what: str,
        method: str,
        path: str,
        body: Json | None = None,
        *,
        query: Mapping[str, str] | None = None,
        headers: Mapping[str, str] | None = None,
        ignore: Collection[int] = (),
    ) -> Any:
        url = f"{self.endpoint}{path}?{urlencode({'api-version': version_of(path), **(query or {})})}"

        def attempt() -> Any:
            try:
                return self._exchange(method, url, body, headers)
            except Exception as error:
                # This is a 404 too, and must not pass for a cluster that is gone.
                if (reply := _read(error)).code == "SubscriptionNotFound":
                    raise DeniedError(f"Azure could not {what}: {reply.text}") from None
                raise

        return self.caller.call(what, attempt, ignore=ignore)

    def finish(self, what: str, reply: Any) -> None:
        """Wait for the operation that `reply` began. Most failures to find a machine are told only here."""
        url = None if reply is None else reply.headers.get("Azure-AsyncOperation")
        if not url:
            return

        def outcome() -> Json | None:
            state = self._follow(what, url).json()
            return state if state["status"] in ("Succeeded", "Failed", "Canceled") else None

        ended = wait_for(outcome, f"Azure to {what}", OPERATION_TIMEOUT, self.context.say, self.poll_seconds)
        # One that was cancelled gave way to a later call, whose result the next listing shows.
        if ended["status"] == "Failed":
            error = ended.get("error") or {}
            failure = ReplyError(None, error.get("message", ""), error.get("code", ""))
            raise (_kind_of(failure) or UnknownRefusalError)(f"Azure could not {what}: {failure.code}: {failure.text}")

    def finish_at_location(self, what: str, reply: Any) -> None:
        """For an operation that answers 202 at its `Location` until it has an answer."""
        if reply.status_code == _ACCEPTED:
            url, say = reply.headers["Location"], self.context.say

            def has_ended() -> bool:
                return self._follow(what, url).status_code != _ACCEPTED

            wait_for(has_ended, f"Azure to {what}", OPERATION_TIMEOUT, say, self.poll_seconds)

    def _follow(self, what: str, url: str) -> Any:
        return self.caller.call(what, lambda: self._exchange("GET", url))

    def _exchange(
        self, method: str, url: str, body: Json | None = None, headers: Mapping[str, str] | None = None
    ) -> Any:
        request = sdk.require("azure.core.rest", "azure").HttpRequest(method, url, json=body, headers=headers)
        reply = self._client.send_request(request)
        reply.raise_for_status()
        return reply

    def _sign(self, request: Any) -> None:
        """The SDK's own policy would refuse an `api_endpoint` that is a plain HTTP proxy."""
        with self._lock:
            if self._token is None or self._token.expires_on < time.time() + 120:
                self._token = self.credential[0].get_token(f"{inside.AUDIENCE}.default")
        request.http_request.headers["Authorization"] = f"Bearer {self._token.token}"

    @cached_property
    def _client(self) -> Any:
        # A new subscription has to be registered with each resource provider first.
        register = sdk.require("azure.mgmt.core.policies", "azure").ARMAutoResourceProviderRegistrationPolicy()
        sign = sdk.require("azure.core.pipeline.policies", "azure").CustomHookPolicy(raw_request_hook=self._sign)
        client = sdk.require("azure.mgmt.core", "azure").ARMPipelineClient
        return client(self.endpoint, policies=[register, sign], connection_timeout=20, read_timeout=90)
