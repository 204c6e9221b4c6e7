"""Signed calls to OCI. The SDK knows the endpoints and signs; a head does without it."""

from __future__ import annotations

import configparser
import json
import os
import threading
import uuid
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any
from urllib.parse import quote, urlencode

from ... import sdk
from ...cluster.failures import DeniedError, ProviderError, QuotaError
from ...cluster.provider import Context
from ..common.calls import Caller, NotYetError, ReplyError, SoldOutError, read_error
from ..common.options import Options
from . import inside
from .about import ABOUT, config_file

Json = dict[str, Any]

_HOSTS = {
    "iaas": "https://iaas.{region}.{secondLevelDomain}",
    "identity": "https://identity.{region}.oci.{secondLevelDomain}",
    "auth": None,
}


class HiddenError(ProviderError):
    """OCI gives one answer for what does not exist and what may not be seen."""

    default_scope = "region"
    outcome = DeniedError.outcome


_KINDS: dict[str, type[ProviderError]] = {
    "LimitExceeded": QuotaError,
    "QuotaExceeded": QuotaError,
    "IncorrectState": NotYetError,
    "NotAuthorizedOrNotFound": HiddenError,
}


def _kind_of(reply: ReplyError) -> type[ProviderError] | None:
    # This one comes as an internal error, and must not be retried like one.
    return SoldOutError if "out of host capacity" in reply.text.lower() else _KINDS.get(reply.code)


def _read(error: Exception) -> ReplyError:
    reply = read_error(error)
    try:
        said = json.loads(reply.text)
        return ReplyError(reply.status, f"{said['code']}: {said['message']}", said["code"], reply.retry_after)
    except (ValueError, LookupError, TypeError):
        return reply


@dataclass(frozen=True)
class Login:
    who: str
    tenancy: str
    region: str
    sign: Any  # an `auth` for requests


class Api:
    def __init__(self, context: Context, options: Options) -> None:
        self.context = context
        self.options = options
        self.caller = Caller("OCI", _kind_of, _read, tries=7)
        self._on_instance = options.section("on_instance").given  # what `node_settings` gave a head
        self._lock = threading.Lock()
        self._instance_signer: inside.Signer | None = None

    @cached_property
    def login(self) -> Login:
        if own := self._on_instance:
            return Login("this instance", own["tenancy"], own["region"], self._sign_as_instance)
        path = config_file(self.context)
        if not os.path.isfile(path):
            raise DeniedError(f"There is no configuration for OCI at {path}. {ABOUT.credentials_hint}")
        oci = sdk.require("oci", "oci")
        profile = self.options.text("oci_config_profile") or self.context.environ.get("OCI_CLI_PROFILE") or "DEFAULT"
        try:
            config = _profile(path, profile, self.context.environ.get("OCI_CLI_KEY_FILE"))
            return Login(config.get("user", "a session"), config["tenancy"], config["region"], _signer(oci, config))
        except DeniedError:
            raise
        except KeyError as error:
            raise DeniedError(f"The profile {profile} in {path} lacks {error}. {ABOUT.credentials_hint}") from None
        except (oci.exceptions.ClientError, OSError) as error:
            raise DeniedError(f"The profile {profile} in {path} can't be used: {error}") from None
        except Exception:  # a parser's words could quote a pass phrase
            raise DeniedError(f"{path} is not in the form that its tool writes. {ABOUT.credentials_hint}") from None

    def endpoint(self, service: str, region: str) -> str:
        if self._on_instance:
            return self._on_instance[service]
        if url := self.options.url("api_endpoint"):
            return url.replace("{service}", service).replace("{region}", region)
        return sdk.require("oci", "oci").regions.endpoint_for(
            service, region, service_endpoint_template=_HOSTS[service]
        )

    def regional(self, name: str, region: str) -> str | None:
        configs = self.options.section("region_configs")
        return configs.section(region).text(name) or configs.section("default").text(name)

    def compartment(self, region: str) -> str:
        return self._on_instance.get("compartment") or self.regional("compartment_ocid", region) or self.login.tenancy

    def for_instances(self, region: str) -> Json:
        """All that an instance needs to call OCI as itself."""
        return {
            **{service: self.endpoint(service, region) for service in ("iaas", "auth")},
            "metadata": self.options.url("metadata_endpoint") or inside.METADATA,
            "tenancy": self.login.tenancy,
            "region": region,
            "compartment": self.compartment(region),
        }

    @property
    def is_instance(self) -> bool:
        return bool(self._on_instance)

    @cached_property
    def regions(self) -> list[str]:
        return [each["regionName"] for each in self._subscriptions if each["status"] == "READY"]

    @cached_property
    def home_region(self) -> str:
        """The only one in which groups, policies and tags can be made."""
        return next(each["regionName"] for each in self._subscriptions if each["isHomeRegion"])

    @cached_property
    def _subscriptions(self) -> list[Json]:
        path = f"/tenancies/{self.login.tenancy}/regionSubscriptions"
        return self.call("list the regions", self.login.region, "GET", path, service="identity")

    def call(self, what: str, region: str, method: str, path: str, body: Json | None = None, **more: Any) -> Any:
        reply = self.send(what, region, method, path, body, **more)
        return reply.json() if reply is not None and reply.content else None

    def items(self, what: str, region: str, path: str, service: str = "iaas", **query: str) -> list[Json]:
        found: list[Json] = []
        while True:
            reply = self.send(what, region, "GET", path, query=query, service=service)
            found += reply.json()
            if not (page := reply.headers.get("opc-next-page")):
                return found
            query = {**query, "page": page}

    def send(
        self,
        what: str,
        region: str,
        method: str,
        path: str,
        body: Json | None = None,
        *,
        query: Mapping[str, str] | None = None,
        service: str = "iaas",
        ignore: Collection[int] = (),
    ) -> Any:
        sign = self.login.sign
        url = f"{self.endpoint(service, region)}/20160918{path}"
        url += f"?{urlencode(query, quote_via=quote)}" if query else ""
        # With this token, a call that is sent again takes effect once.
        headers = {"opc-retry-token": uuid.uuid4().hex} if method == "POST" else {}

        def exchange() -> Any:
            reply = self._session.request(method, url, json=body, headers=headers, auth=sign, timeout=(15, 90))
            reply.raise_for_status()
            return reply

        return self.caller.call(what, exchange, ignore=ignore)

    @cached_property
    def _session(self) -> Any:
        import requests

        return requests.Session()

    def _sign_as_instance(self, request: Any) -> Any:
        with self._lock:
            own = self._on_instance
            signer = self._instance_signer or inside.sign_in(own["metadata"], own["auth"], own["tenancy"])
            self._instance_signer = signer
        request.headers.update(signer.headers(request.method, request.url, request.body or b""))
        return request


def _profile(path: str, name: str, key_file: str | None) -> dict[str, str]:
    """The SDK's reader refuses a `key_file` that is absent, even where another takes its place, as under AWX."""
    parser = configparser.ConfigParser(interpolation=None)
    with open(path, encoding="utf-8-sig") as file:
        parser.read_file(file)
    if name not in parser:
        raise DeniedError(f"{path} has no profile {name}. It has: {', '.join(parser)}.")
    return {**parser[name], **({"key_file": key_file} if key_file else {})}


def _signer(oci: Any, config: Mapping[str, str]) -> Any:
    key_file, pass_phrase = os.path.expanduser(config["key_file"]), config.get("pass_phrase")
    if token_file := config.get("security_token_file"):
        with open(os.path.expanduser(token_file), encoding="utf-8") as file:
            token = file.read().strip()
        return oci.auth.signers.SecurityTokenSigner(token, oci.signer.load_private_key_from_file(key_file, pass_phrase))
    return oci.Signer(config["tenancy"], config["user"], config["fingerprint"], key_file, pass_phrase)
