"""Turns Google's errors into the shared kinds, by status and code, and by wording only where there is no code."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Mapping
from typing import Any

from ...cluster.failures import (
    BusyError,
    DeniedError,
    NoCapacityError,
    ProviderError,
    QuotaError,
    RateLimitError,
    UnknownRefusalError,
    UnreachableError,
)
from ...plan.offer import Scope

Json = dict[str, Any]
SIGN_IN = "Run `gcloud auth application-default login`, or point GOOGLE_APPLICATION_CREDENTIALS at a valid key file."


class NotFoundError(UnknownRefusalError):
    pass


class ExistsError(UnknownRefusalError):
    pass


class StaleError(BusyError):
    """Somebody else wrote between our read and our write."""


class NotReadyError(BusyError):
    """Another operation on the resource has not ended yet."""


class DisabledApiError(DeniedError):
    pass


class RejectedTokenError(DeniedError):
    pass


# Compute Engine spells one code as `rateLimitExceeded` in replies and as `RATE_LIMIT_EXCEEDED` in operations.
_NO_STOCK = {
    "zoneresourcepoolexhausted",
    "zoneresourcepoolexhaustedwithdetails",
    "resourcepoolexhausted",
    "resourceavailability",
    "insufficientcapacity",
}
_RATE_LIMITS = {"ratelimitexceeded", "userratelimitexceeded", "resourceoperationrateexceeded"}
_CREATES = ("instances.insert", "instances.bulkInsert", "nodes.create")
# How an operation ends whose machine was preempted, or found no room, while it was being made. 3 and 9 are a TPU's.
_LOST_WHILE_MADE = {"unsupportedoperation", "resourcenotfound", "3", "9"}
_QUOTA_OF_A_FAMILY = re.compile(r"nvidia_|_family|/[a-z]\d[a-z]?_cpus")
_RPC_EXHAUSTED = 8
_RPC_AS_HTTP = {3: 400, 5: 404, 6: 409, 7: 403, 9: 400, 10: 412, 11: 400, 16: 401}


def _plain(codes: Iterable[Any]) -> set[str]:
    return {str(code).replace("_", "").lower() for code in codes if code}


def from_reply(status: int, content: bytes, method: str, project: str) -> ProviderError:
    try:
        error = dict(json.loads(content)["error"])
    except (ValueError, KeyError, TypeError):
        error = {"message": f"HTTP status {status}"}
    return _classify(status, error, method, project)


def from_operation(operation: Mapping[str, Any], method: str, project: str) -> ProviderError | None:
    """The failure that a finished operation, or a resize request's status, holds."""
    error = operation.get("error")
    if not error:
        return None
    failure = _of_operation(operation, error, method, project)
    if method.endswith(_CREATES):
        codes = _plain(item.get("code") for item in error.get("errors", [error]))
        if isinstance(failure, UnknownRefusalError) and codes & _LOST_WHILE_MADE:
            return NoCapacityError(str(failure))
        if isinstance(failure, UnreachableError):  # GCP did answer, and only of this machine
            return UnknownRefusalError(str(failure))
    return failure


def more_quota(project: str) -> str:
    return f"Ask for more at https://console.cloud.google.com/iam-admin/quotas?project={project}"


def _of_operation(operation: Mapping[str, Any], error: Json, method: str, project: str) -> ProviderError:
    if "errors" in error:
        return _classify(operation.get("httpErrorStatusCode", 400), error, method, project)
    if error.get("code") == _RPC_EXHAUSTED and not any("violations" in item for item in error.get("details", ())):
        return NoCapacityError(f"GCP has no capacity: {error.get('message', '')}")
    status = 429 if error.get("code") == _RPC_EXHAUSTED else _RPC_AS_HTTP.get(error.get("code", 0), 500)
    return _classify(status, error, method, project)


def _classify(status: int, error: Json, method: str, project: str) -> ProviderError:
    items = error.get("errors", [])
    details = [*error.get("details", [])]
    details += [part for item in items for detail in item.get("errorDetails", ()) for part in detail.values()]
    codes = _plain(item.get("reason") or item.get("code") for item in [*items, *details])
    codes |= _plain([error.get("status")])
    words = error.get("message") or " ".join(dict.fromkeys(item.get("message", "") for item in items))
    words = words.strip().rstrip(".") + "."

    if codes & _RATE_LIMITS:
        return RateLimitError(f"GCP limits the rate of {method}: {words}")
    if "quotaexceeded" in codes or (status == 429 and any("violations" in detail for detail in details)):
        return QuotaError(f"GCP quota: {words} {more_quota(project)}", _scope_of_quota(details))
    # A failed bulk insert always has this code, beside the one that says why.
    if codes & _NO_STOCK or codes == {"vmmincountnotreached"}:
        return NoCapacityError(f"GCP has no capacity: {words}")
    if codes & {"alreadyexists", "resourcealreadyexists"}:
        return ExistsError(f"GCP refused {method}: {words}")
    if status == 429:
        return RateLimitError(f"GCP limits the rate of {method}: {words}")
    if status >= 500:
        return UnreachableError(f"GCP failed to answer {method}: {words}")
    if status == 401:
        return RejectedTokenError(f"GCP rejected the credentials: {words} {SIGN_IN}")
    if codes & {"servicedisabled", "accessnotconfigured"}:
        service = f"{method.partition('.')[0]}.googleapis.com"
        cure = f"gcloud services enable {service} --project {project}"
        return DisabledApiError(f"The API {service} is disabled in the GCP project {project}. Enable it: {cure}")
    if "locationpolicyviolated" in codes or "constraints/gcp.resourceLocations" in words:
        return DeniedError(f"The project {project} may not use this location: {words}", "region")
    if status == 403 and "is not found or access is unauthorized" in words:
        return DeniedError(f"The project {project} may not use this location: {words}", "zone")
    if status == 403:
        cure = "Ask for it in that project; the playbook skylaunch.cluster.check lists every missing permission."
        return DeniedError(f"GCP denied {method} in the project {project}: {words} {cure}")
    if "resourceinusebyanotherresource" in codes:
        return BusyError(f"GCP: {words}")
    if "resourcenotready" in codes:
        return NotReadyError(f"GCP: {words}")
    if status == 412 or "aborted" in codes:
        return StaleError(f"GCP: {words}")
    return {404: NotFoundError, 409: ExistsError}.get(status, UnknownRefusalError)(f"GCP refused {method}: {words}")


def _scope_of_quota(details: list[Json]) -> Scope:
    quotas = [detail for detail in details if "metricName" in detail]
    places = [quota.get("dimensions", {}) for quota in quotas]
    if any(place.get("region", place.get("zone", "global")) == "global" for place in places):
        return "provider"
    return "family" if quotas and all(_QUOTA_OF_A_FAMILY.search(one["metricName"]) for one in quotas) else "region"
