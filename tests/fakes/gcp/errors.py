"""Google's error bodies, for replies and for operations."""

STATUS_NAMES = {
    400: "INVALID_ARGUMENT", 401: "UNAUTHENTICATED", 403: "PERMISSION_DENIED", 404: "NOT_FOUND", 409: "ALREADY_EXISTS",
    412: "FAILED_PRECONDITION", 429: "RESOURCE_EXHAUSTED", 500: "INTERNAL", 502: "UNAVAILABLE", 503: "UNAVAILABLE",
}  # fmt: skip
RPC_CODES = {400: 3, 403: 7, 404: 5, 409: 6, 412: 9, 429: 8, 500: 13, 503: 14}


class GoogleError(Exception):
    def __init__(self, status, reason, message, *, info=None, quota=None, status_name=None):
        super().__init__(message)
        self.status, self.reason, self.message, self.info, self.quota = status, reason, message, info, quota
        self.status_name = status_name or STATUS_NAMES[status]

    def body(self, service):
        error = {"code": self.status, "message": self.message}
        if service == "compute":
            error["errors"] = [{"message": self.message, "domain": "global", "reason": self.reason}]
        if service != "compute" or self.info:
            error["status"] = self.status_name
        if details := self._rpc_details():
            error["details"] = details
        return {"error": error}

    def in_compute_operation(self):
        item = {"code": self.reason, "message": self.message}
        if self.quota:
            item["errorDetails"] = [{"quotaInfo": self.quota}]
        return {"error": {"errors": [item]}, "httpErrorStatusCode": self.status}

    def as_rpc_status(self):
        return {"code": RPC_CODES[self.status], "message": self.message, "details": self._rpc_details()}

    def _rpc_details(self):
        details = []
        if self.info:
            details.append({"@type": "type.googleapis.com/google.rpc.ErrorInfo", "reason": self.info})
        if self.quota:
            violations = [{"subject": self.quota["limitName"], "description": self.message}]
            details.append({"@type": "type.googleapis.com/google.rpc.QuotaFailure", "violations": violations})
        return details


def invalid(message):
    return GoogleError(400, "invalid", message)


def not_found(path):
    return GoogleError(404, "notFound", f"The resource '{path}' was not found")


def exists(path, reason="alreadyExists"):
    return GoogleError(409, reason, f"The resource '{path}' already exists")


def in_use(path, user):
    message = f"The resource '{path}' is already being used by '{user}'"
    return GoogleError(400, "resourceInUseByAnotherResource", message)


def stale():
    return GoogleError(412, "conditionNotMet", "Supplied fingerprint does not match current fingerprint.")


def no_stock(zone):
    message = f"The zone '{zone}' does not have enough resources available to fulfill the request."
    return GoogleError(503, "ZONE_RESOURCE_POOL_EXHAUSTED", message)


def closed_region(region):
    """As users' logs have it for me-central2, which only customers of a reseller may use."""
    message = f"Permission denied on 'locations/{region}' (or it may not exist)."
    return GoogleError(403, "forbidden", message, info="LOCATION_POLICY_VIOLATED")


def lost_while_made(code):
    """The ends of a create operation that SkyPilot's `_gcp_handler` has met. The numbers are the TPU API's."""
    status, message = {
        "UNSUPPORTED_OPERATION": (400, "Instance failed to start due to preemption."),
        "RESOURCE_NOT_FOUND": (404, "The resource was not found"),
        "INTERNAL_ERROR": (503, "Internal error. Please try again or contact Google Support."),
        3: (400, "Cloud TPU received a bad request. update is not supported while in state PREEMPTED"),
        9: (412, "Insufficient reserved capacity."),
    }[code]
    return GoogleError(status, str(code), message)


def no_quota(region, metric="CPUS"):
    metric = "GPUS_ALL_REGIONS" if region == "global" else metric
    quota = {"metricName": f"compute.googleapis.com/{metric.lower()}", "limitName": f"{metric}-per-project", "limit": 0}
    quota["dimensions"] = {"global": "global"} if region == "global" else {"region": region}
    return GoogleError(403, "QUOTA_EXCEEDED", f"Quota '{metric}' exceeded. Limit: 0.0 in {region}.", quota=quota)


def injected(status, service):
    if isinstance(status, GoogleError):
        return status
    if status == 429:  # Compute Engine says this with 403
        status = 403 if service == "compute" else 429
        return GoogleError(status, "rateLimitExceeded", "Rate Limit Exceeded", info="RATE_LIMIT_EXCEEDED")
    reasons = {400: "invalid", 401: "authError", 403: "forbidden", 404: "notFound"}
    return GoogleError(status, reasons.get(status, "backendError"), "The service refused or failed. Code: '5F1A'")
