"""IBM's VPC API, through the core of its SDK, which is small enough for a head to install."""

from __future__ import annotations

import json
import threading
from collections.abc import Callable, Collection, Mapping
from functools import cached_property
from typing import Any
from urllib.parse import parse_qs, urlsplit

from ... import sdk
from ...cluster.failures import DeniedError, ProviderError, QuotaError
from ...cluster.provider import Context
from ..common.api_key import read_user_file
from ..common.calls import Caller, ReplyError, read_error
from ..common.options import Options
from ..common.retry_after import seconds_asked
from .about import ABOUT, CREDENTIALS_FILE, KEY, field_of

Json = dict[str, Any]

VERSION = "2026-10-06"
_FIRST_REGION = "us-south"


def _kind_of(reply: ReplyError) -> type[ProviderError] | None:
    if reply.code.startswith("BXNIM") and reply.status == 400:  # IAM's refusal of a key
        return DeniedError
    return QuotaError if "quota" in reply.code else None


def _read(error: Exception) -> ReplyError:
    response = getattr(error, "http_response", None)
    if response is None:
        return read_error(error)
    try:
        said = response.json()
        code, text = (
            (said["errorCode"], said["errorMessage"])
            if "errorCode" in said
            else (said["errors"][0]["code"], said["errors"][0]["message"])
        )
    except (ValueError, LookupError, TypeError):
        code, text = "", response.text
    return ReplyError(response.status_code, f"{code}: {text}".lstrip(": "), code, seconds_asked(response.headers))


class Api:
    def __init__(self, context: Context, options: Options) -> None:
        self.context = context
        self.options = options
        self.caller = Caller(ABOUT.title, _kind_of, _read)
        self._lock = threading.Lock()
        self._service: Any = None

    @cached_property
    def key(self) -> tuple[str, str]:
        """The key and where it was found."""
        found = KEY.read(self.context)
        if not found:
            raise DeniedError(f"There is no API key for {ABOUT.title}. {ABOUT.credentials_hint}")
        self.caller.secrets.append(found[0])
        return found

    @cached_property
    def in_resource_group(self) -> Json:
        """For the body of what is created. Without it, the account's default group is used."""
        name = "resource_group_id"
        group = self.options.text(name) or read_user_file(self.context, CREDENTIALS_FILE, field_of(name))
        return {"resource_group": {"id": str(group)}} if group else {}

    @cached_property
    def regions(self) -> list[str]:
        listed = self.call("list the regions", _FIRST_REGION, "GET", "/regions")["regions"]
        return [each["name"] for each in listed if each["status"] == "available"]

    @property
    def iam_endpoint(self) -> str:
        return self.options.url("iam_endpoint") or "https://iam.cloud.ibm.com"

    @cached_property
    def account(self) -> str:
        def read_token() -> str:
            with self._lock:
                service, self._service = self._service or self._new_service(), None
                token = service.authenticator.token_manager.get_token()
                self._service = service
            return sdk.require("jwt", "ibm").decode(token, options={"verify_signature": False})["account"]["bss"]

        return self.caller.call("sign in", read_token)

    def endpoint(self, region: str) -> str:
        template = self.options.url("api_endpoint") or "https://{region}.iaas.cloud.ibm.com/v1"
        return template.replace("{region}", region)

    def items(self, region: str, kind: str, query: Mapping[str, str] | None = None) -> list[Json]:
        found: list[Json] = []
        query = {**(query or {}), "limit": "100"}
        while True:
            page = self.call(f"list the {kind.replace('_', ' ')}", region, "GET", f"/{kind}", query=query)
            found += page[kind]
            if not page.get("next"):
                return found
            query = {**query, "start": parse_qs(urlsplit(page["next"]["href"]).query)["start"][0]}

    def call(
        self,
        what: str,
        region: str,
        method: str,
        path: str,
        body: Json | None = None,
        *,
        query: Mapping[str, str] | None = None,
        ignore: Collection[int] = (),
    ) -> Any:
        parameters = {"version": VERSION, "generation": "2", **(query or {})}
        return self.send(what, method, self.endpoint(region) + path, parameters, body, ignore)

    def edit(self, what: str, region: str, path: str, patch_for: Callable[[Json], Json]) -> None:
        """A patch that holds an array must name the version that it was made from."""
        url, parameters = self.endpoint(region) + path, {"version": VERSION, "generation": "2"}

        def read_and_patch() -> None:
            found = self._exchange("GET", url, parameters)
            self._exchange("PATCH", url, parameters, patch_for(found.get_result()), found.get_headers()["ETag"])

        self.caller.call(what, read_and_patch)

    def send(
        self,
        what: str,
        method: str,
        url: str,
        parameters: Mapping[str, str],
        body: Json | None = None,
        ignore: Collection[int] = (),
    ) -> Any:
        return self.caller.call(what, lambda: self._exchange(method, url, parameters, body).get_result(), ignore=ignore)

    def _exchange(
        self, method: str, url: str, parameters: Mapping[str, str], body: Json | None = None, etag: str | None = None
    ) -> Any:
        kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
        headers = {"Accept": "application/json", **({"Content-Type": kind} if body else {})}
        headers |= {"If-Match": etag} if etag else {}
        with self._lock:
            # After a failure the SDK's authenticator would wait for a minute, so the next try gets a new one.
            service, self._service = self._service or self._new_service(), None
            request = service.prepare_request(
                method, "", headers=headers, params=parameters, data=json.dumps(body) if body else None
            )
            self._service = service
        return service.send({**request, "url": url})

    def _new_service(self) -> Any:
        ways = sdk.require("ibm_cloud_sdk_core.authenticators", "ibm")
        if self.options.flag("use_instance_identity"):
            authenticator = ways.VPCInstanceAuthenticator(url=self.options.url("metadata_endpoint"))
        else:
            try:
                authenticator = ways.IAMAuthenticator(self.key[0], url=self.options.url("iam_endpoint"))
            except ValueError as error:
                raise DeniedError(f"{self.key[1]} can't be used: {error}") from None
        core = sdk.require("ibm_cloud_sdk_core", "ibm")
        return core.BaseService(service_url=self.endpoint(_FIRST_REGION), authenticator=authenticator)
