"""Nebius's gRPC API through its SDK, with requests and replies as plain mappings."""

from __future__ import annotations

import json
import os
import uuid
from collections.abc import Collection, Iterator, Mapping
from functools import cached_property, partial
from typing import Any
from urllib.parse import urlsplit

from ... import sdk
from ...cluster.failures import (
    BusyError,
    DeniedError,
    ProviderError,
    QuotaError,
    RateLimitError,
    UnknownRefusalError,
    UnreachableError,
)
from ...cluster.provider import Context
from ...errors import InputError, SkyError
from ...waiting import wait_for
from ..common.api_key import read_user_file, user_file
from ..common.calls import Caller, ConflictError, NotYetError, ReplyError, SoldOutError
from .about import ABOUT, KEY_FILE, PROFILES_FILE, TOKEN

Resource = dict[str, Any]
NOT_FOUND, ALREADY_EXISTS = 5, 6  # gRPC's status codes
_PACKAGES = {
    "Instance": "compute.v1",
    "GpuCluster": "compute.v1",
    "Subnet": "vpc.v1",
    "SecurityGroup": "vpc.v1",
    "SecurityRule": "vpc.v1",
    "Project": "iam.v2",
    "Profile": "iam.v1",
}
# First by the detail of a ServiceError, then by the status code.
_KINDS: dict[str, type[ProviderError]] = {
    "quota_failure": QuotaError,
    "not_enough_resources": SoldOutError,
    "too_many_requests": RateLimitError,
    "operation_conflict": NotYetError,
    "UNAUTHENTICATED": DeniedError,
    "PERMISSION_DENIED": DeniedError,
    "ALREADY_EXISTS": ConflictError,
    "RESOURCE_EXHAUSTED": SoldOutError,
    "FAILED_PRECONDITION": BusyError,
    "ABORTED": NotYetError,
    **dict.fromkeys(("UNAVAILABLE", "DEADLINE_EXCEEDED", "INTERNAL", "UNKNOWN", "CANCELLED"), UnreachableError),
}
_LIMITS = {
    "retries": 1,  # one try: the retries are ours
    "timeout": 60.0,
    "per_retry_timeout": 60.0,
    "auth_timeout": 90.0,
    # Without this the SDK keeps offering a revoked key until its time is up.
    "auth_options": {"token_renew_report_error": "true", "max_fetch_token_retries": "1"},
}
_PAGE_SIZE = 100
_OPERATION_SECONDS = 900.0


def _reply_of(status: Any) -> ReplyError:
    details = [error.which_field_in_oneof("details") for error in getattr(status, "service_errors", ())]
    code = next((detail for detail in details if detail in _KINDS), status.code.name)
    return ReplyError(status.code.value[0], str(status), code)


def _read(error: Exception) -> ReplyError:
    status = getattr(error, "status", None)
    if hasattr(status, "code"):
        return _reply_of(status)
    return ReplyError(None, f"{type(error).__name__}: {error}", "UNAVAILABLE")


def _kind_of(reply: ReplyError) -> type[ProviderError]:
    return _KINDS.get(reply.code, UnknownRefusalError)


def _module(name: str) -> Any:
    return sdk.require(f"nebius.{name}", "nebius")


def _plain(message: Any) -> Resource:
    return json.loads(message.to_json(preserving_proto_field_name=True))


class Api:
    def __init__(self, context: Context) -> None:
        self.context = context
        self.caller = Caller(ABOUT.title, _kind_of, _read)

    def get(self, kind: str, **request: str) -> Resource:
        return _plain(self._call(f"read the {kind}", kind, "get", f"Get{kind}Request", request))

    def items(self, kind: str, parent: str) -> Iterator[Resource]:
        request = {"parent_id": parent, "page_size": _PAGE_SIZE}
        while True:
            page = _plain(self._call(f"list the {kind}s of {parent}", kind, "list", f"List{kind}sRequest", request))
            yield from page.get("items", ())
            if not page.get("next_page_token"):
                return
            request["page_token"] = page["next_page_token"]

    def create(self, kind: str, parent: str, name: str, labels: Mapping[str, str], spec: Resource) -> Any:
        """The operation, or None if the name is taken: a parent holds each name once."""
        request = {"metadata": {"parent_id": parent, "name": name, "labels": dict(labels)}, "spec": spec}
        return self._call(
            f"create the {kind} {name}", kind, "create", f"Create{kind}Request", request, [ALREADY_EXISTS]
        )

    def act(self, verb: str, kind: str, resource_id: str) -> Any:
        """The operation that starts, stops or deletes a resource, or None if that is gone."""
        message = f"{verb.title()}{kind}Request"
        return self._call(f"{verb} {resource_id}", kind, verb, message, {"id": resource_id}, [NOT_FOUND])

    def add_labels(self, kind: str, resource_id: str, labels: Mapping[str, str], drop: Collection[str] = ()) -> Any:
        found = self.get(kind, id=resource_id)
        metadata = {key: found["metadata"][key] for key in ("id", "parent_id", "name")}
        kept = {name: value for name, value in found["metadata"]["labels"].items() if name not in drop}
        request = {"metadata": {**metadata, "labels": {**kept, **labels}}, "spec": found["spec"]}
        # With an empty mask no field is cleared, not even one that this SDK does not know.
        headers = {"X-ResetMask": ""}
        return self._call(f"label {resource_id}", kind, "update", f"Update{kind}Request", request, headers=headers)

    def finish(self, operation: Any, what: str) -> None:
        """Wait for an operation and raise its failure. `what` completes "could not ..."."""
        if operation is None:
            return

        def is_done() -> bool:
            if not operation.done():
                self.caller.call(f"follow the operation {operation.id}", partial(operation.sync_update, **_LIMITS))
            return bool(operation.done())

        wait_for(is_done, f"Nebius to {what}", _OPERATION_SECONDS, self.context.say)
        if not operation.successful():
            detailed = _module("aio.service_error").RequestStatusExtended.from_rpc_status
            reply = _reply_of(detailed(operation.status().to_rpc_status(), "", ""))
            raise _kind_of(reply)(f"Nebius could not {what}: {reply.text}")

    def _call(
        self,
        what: str,
        kind: str,
        method: str,
        message: str,
        request: Mapping[str, Any],
        ignore: Collection[int] = (),
        headers: Mapping[str, str] | None = None,
    ) -> Any:
        package = _module(f"api.nebius.{_PACKAGES[kind]}")
        send = getattr(getattr(package, f"{kind}ServiceClient")(self.channel), method)
        body = getattr(package, message).from_json(json.dumps(request))
        # Every try carries the same key, so that a lost reply repeats nothing.
        metadata = [("x-idempotency-key", str(uuid.uuid4())), *(headers or {}).items()]
        return self.caller.call(what, lambda: send(body, metadata=metadata, **_LIMITS).wait(), ignore=ignore)

    @cached_property
    def address(self) -> dict[str, str]:
        """The settings that say where the API is."""
        settings = self.context.settings
        domain = settings.get("domain") or read_user_file(self.context, "~/.nebius/NEBIUS_DOMAIN.txt", str.strip)
        found = {
            "domain": domain or self.context.environ.get("NEBIUS_ENDPOINT"),
            "api_endpoint": settings.get("api_endpoint"),
        }
        return {key: str(value) for key, value in found.items() if value}

    @cached_property
    def secret(self) -> dict[str, Any]:
        """A token or a service account's key, as the settings that give it to a head. Empty for a CLI profile."""
        if key := self.context.settings.get("service_account_key"):
            return {"service_account_key": key}
        token = TOKEN.read(self.context)
        # A token in a file is likely to have expired, so a key comes before it.
        if not token or token[1] in TOKEN.files:
            key = read_user_file(self.context, KEY_FILE, lambda text: json.loads(text)["subject-credentials"])
            if key:
                return {"service_account_key": key}
        self.caller.secrets.extend(token[:1] if token else ())
        return {"api_key": token[0]} if token else {}

    @cached_property
    def channel(self) -> Any:
        build = _module("sdk").SDK
        options = {"user_agent_prefix": "skylaunch", "domain": self.address.get("domain"), **self._one_endpoint()}
        try:
            return build(**options, **self._credentials())
        except SkyError:
            raise
        except Exception as error:
            # The SDK's own words may quote the file.
            source = KEY_FILE if self.secret else f"The profile in {PROFILES_FILE}"
            raise DeniedError(f"{source} can't be used ({type(error).__name__}). {ABOUT.credentials_hint}") from None

    def _credentials(self) -> dict[str, Any]:
        if token := self.secret.get("api_key"):
            return {"credentials": token}
        if key := self.secret.get("service_account_key"):
            keys = sdk.require("cryptography.hazmat.primitives.serialization", "nebius")
            private = keys.load_pem_private_key(key["private-key"].encode(), None)
            account = _module("base.service_account.service_account").ServiceAccount(private, key["kid"], key["sub"])
            return {"credentials": _module("base.service_account.static").Reader(account)}
        if not os.path.isfile(path := user_file(self.context, PROFILES_FILE)):
            raise DeniedError(f"There are no credentials for Nebius. {ABOUT.credentials_hint}")
        profile = self.context.environ.get("NEBIUS_PROFILE") or None
        reader = _module("aio.cli_config").Config(config_file=path, profile=profile, no_env=True, no_parent_id=True)
        return {"config_reader": reader}

    def _one_endpoint(self) -> dict[str, Any]:
        if not (url := self.address.get("api_endpoint")):
            return {}
        try:
            parts = urlsplit(url)
            if parts.scheme in ("http", "https") and parts.hostname and parts.port:
                plain = [(_module("base.options").INSECURE, parts.scheme == "http")]
                return {"resolver": _module("base.resolver").Constant(parts.netloc), "options": plain}
        except ValueError:
            pass
        raise InputError(f"config.nebius.api_endpoint: {url!r} is not a URL like https://HOST:PORT.")
