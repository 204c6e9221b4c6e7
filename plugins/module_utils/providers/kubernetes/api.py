"""One context's API server, through the official client: retries, paging, and errors of the shared kinds.

Objects stay plain dictionaries. The client's typed models take seconds to load, and drop fields newer than they are.
"""

from __future__ import annotations

import json
import threading
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import IO, Any, TypeVar
from urllib.parse import quote, urlencode

from ... import sdk
from ...cluster.failures import (
    DeniedError,
    ProviderError,
    QuotaError,
    RateLimitError,
    UnknownRefusalError,
    UnreachableError,
)
from ...version import VERSION
from ...waiting import retry
from ..common.retry_after import with_retry_after
from .endpoint import Endpoint

T = TypeVar("T")
Object = dict[str, Any]

JSON = "application/json"
PAGE_SIZE = 500
_TIMEOUTS = (4.0, 60.0)  # to connect, and between the bytes of a reply
_TRIES = 6
_TRIES_WITHOUT_AN_ANSWER = 3


@dataclass(frozen=True)
class Kind:
    name: str
    plural: str
    group: str = ""

    def path(self, namespace: str | None, name: str | None = None) -> str:
        parts = ["apis", self.group, "v1"] if self.group else ["api", "v1"]
        parts += ["namespaces", namespace] if namespace else []
        return "".join(f"/{quote(part, safe='')}" for part in (*parts, self.plural, name) if part)


POD = Kind("Pod", "pods")
NODE = Kind("Node", "nodes")
EVENT = Kind("Event", "events")
SERVICE = Kind("Service", "services")
CLAIM = Kind("PersistentVolumeClaim", "persistentvolumeclaims")
ACCOUNT = Kind("ServiceAccount", "serviceaccounts")
INGRESS = Kind("Ingress", "ingresses", "networking.k8s.io")
ROLE = Kind("Role", "roles", "rbac.authorization.k8s.io")
BINDING = Kind("RoleBinding", "rolebindings", "rbac.authorization.k8s.io")
_ACCESS_REVIEW = Kind("SelfSubjectAccessReview", "selfsubjectaccessreviews", "authorization.k8s.io")
_SELF_REVIEW = Kind("SelfSubjectReview", "selfsubjectreviews", "authentication.k8s.io")


class ForbiddenError(DeniedError):
    """The server knows who we are, and says no."""


class NotFoundError(UnknownRefusalError):
    pass


class ExistsError(ProviderError):
    pass


class ConflictError(ProviderError):
    """Another writer was quicker."""


class _RejectedError(DeniedError):
    """The credentials are wrong or have expired."""


class _SilenceError(UnreachableError):
    pass


class Api:
    """Failures rule out this context alone, so their scope is a region."""

    def __init__(self, context: str, load: Callable[[], Endpoint]) -> None:
        self.context = context
        self._load = load
        self._lock = threading.Lock()
        self._session: tuple[Endpoint, Any] | None = None

    @property
    def endpoint(self) -> Endpoint:
        return self._connect()[0]

    def get(self, kind: Kind, namespace: str, name: str) -> Object | None:
        try:
            return self._json("GET", kind.path(namespace, name))
        except NotFoundError:
            return None

    def items(
        self, kind: Kind, namespace: str | None, selector: str | None = None, fields: str = ""
    ) -> Iterator[Object]:
        """Without a namespace, those of all."""
        query = {"limit": str(PAGE_SIZE), **({"labelSelector": selector} if selector else {})}
        query |= {"fieldSelector": fields} if fields else {}
        while True:
            page = self._json("GET", kind.path(namespace), query)
            yield from page.get("items") or ()
            if not page["metadata"].get("continue"):
                return
            query["continue"] = page["metadata"]["continue"]

    def create(self, kind: Kind, namespace: str | None, body: Object, dry_run: bool = False) -> Object:
        query = {"fieldValidation": "Strict", **({"dryRun": "All"} if dry_run else {})}
        return self._json("POST", kind.path(namespace), query, body)

    def patch(self, kind: Kind, namespace: str, name: str, changes: Object) -> Object:
        return self._json("PATCH", kind.path(namespace, name), {"fieldValidation": "Strict"}, changes)

    def delete(self, kind: Kind, namespace: str, name: str, uid: str | None = None, grace: int | None = None) -> None:
        """With `uid`, a newer object of the same name is left alone."""
        try:
            options = {"preconditions": {"uid": uid}, "gracePeriodSeconds": grace, "propagationPolicy": "Background"}
            self._json("DELETE", kind.path(namespace, name), body=options)
        except (NotFoundError, ConflictError):
            return

    def may(self, verb: str, resource: str, namespace: str | None, group: str = "") -> bool:
        resource, _slash, subresource = resource.partition("/")
        action = {"verb": verb, "group": group, "resource": resource, "subresource": subresource}
        review = {"spec": {"resourceAttributes": {**action, "namespace": namespace}}}
        return bool(self.create(_ACCESS_REVIEW, None, review)["status"]["allowed"])

    def user(self) -> str:
        return self.create(_SELF_REVIEW, None, {"metadata": {}})["status"]["userInfo"]["username"]

    def request(
        self,
        method: str,
        path: str,
        read: Callable[[IO[bytes]], T],
        query: Mapping[str, str] | None = None,
        body: Any = None,
        accept: str = JSON,
    ) -> T:
        """`read` gets the reply as it arrives, and starts over on a retry."""
        silences = 0

        def worth_retrying(error: Exception) -> bool:
            nonlocal silences
            if isinstance(error, _SilenceError):
                silences += 1
                return silences < _TRIES_WITHOUT_AN_ANSWER
            # A creation conflicts when several pods draw on one quota at the same moment.
            lost_a_race = isinstance(error, ConflictError) and method == "POST"
            return lost_a_race or isinstance(error, RateLimitError | UnreachableError)

        def send() -> T:
            return self._send(method, f"{path}?{urlencode(query)}" if query else path, read, body, accept)

        try:
            return retry(send, worth_retrying, _TRIES, first=0.3)
        except _RejectedError:  # tokens expire, and whatever issued this one may have another
            self._session = None
            return retry(send, worth_retrying, _TRIES, first=0.3)

    def _json(self, method: str, path: str, query: Mapping[str, str] | None = None, body: Any = None) -> Object:
        try:
            return self.request(method, path, json.load, query, body)
        except ValueError:
            raise UnreachableError(f"{self._where} does not answer as Kubernetes does.", "region") from None

    @property
    def _where(self) -> str:
        return f"The Kubernetes context {self.context} ({self.endpoint.server})"

    def _connect(self) -> tuple[Endpoint, Any]:
        with self._lock:
            if self._session is None:
                endpoint = self._load()
                try:
                    self._session = endpoint, _new_client(endpoint)
                except (OSError, ValueError) as error:
                    raise DeniedError(f"The context {self.context} has a bad certificate: {error}", "region") from None
            return self._session

    def _send(self, method: str, target: str, read: Callable[[IO[bytes]], T], body: Any, accept: str) -> T:
        endpoint, client = self._connect()
        headers = {"Accept": accept, "User-Agent": f"skylaunch/{VERSION}", **endpoint.headers}
        headers["Content-Type"] = "application/merge-patch+json" if method == "PATCH" else JSON
        try:
            reply = client.call_api(method, endpoint.server + target, headers, body, _request_timeout=_TIMEOUTS)
            if reply.status >= 300:
                raise with_retry_after(self._failure(reply.status, reply.read()), reply.response.headers)
            return read(reply.response)
        except sdk.require("kubernetes.client", "kubernetes").ApiException as error:  # raised for TLS alone
            detail = str(error.reason).splitlines()[-1]
            if "CERTIFICATE" not in detail.upper():
                raise _SilenceError(f"{self._where} does not answer: {detail}", "region") from None
            raise DeniedError(f"{self._where} failed TLS: {detail}. Check its certificates.", "region") from None
        except sdk.require("urllib3.exceptions", "kubernetes").HTTPError as error:
            raise _SilenceError(f"{self._where} does not answer: {error}", "region") from None

    def _failure(self, code: int, content: bytes) -> ProviderError:
        try:
            status = json.loads(content)
            reason, message = status.get("reason"), str(status["message"])
        except (ValueError, KeyError, AttributeError):
            reason, message = None, f"HTTP {code}"
        said = f"{self._where} says: {message.rstrip('.')}."
        if code == 401:
            return _RejectedError(f"{said} The credentials are wrong or have expired: log in again.", "region")
        if code == 403:
            # Quotas, admission rules and RBAC all answer "Forbidden"; only the wording tells them apart.
            if "exceeded quota" in message or "failed quota" in message:
                return QuotaError(said)
            cure = " Ask for the roles in docs/providers/kubernetes.md, or set config.kubernetes.namespace."
            return ForbiddenError(said + (cure if " cannot " in message or "RBAC" in message else ""), "region")
        if code == 404:
            return NotFoundError(said, "region" if message.startswith("namespaces ") else None)
        if code == 409:
            return (ExistsError if reason == "AlreadyExists" else ConflictError)(said, "region")
        if code == 429:
            return RateLimitError(said)
        if code in (400, 422):
            return UnknownRefusalError(said)
        return UnreachableError(said, "region")


def _new_client(endpoint: Endpoint) -> Any:
    client = sdk.require("kubernetes.client", "kubernetes")
    settings = client.Configuration()
    settings.host = endpoint.server
    settings.verify_ssl = endpoint.verify
    settings.tls_server_name = endpoint.server_name
    settings.proxy, settings.no_proxy = endpoint.proxy, None
    settings.retries = False
    settings.connection_pool_maxsize = 32
    api = client.ApiClient(settings)
    # Its own settings take a key only as a file, which would have to stay on disk.
    api.rest_client.pool_manager.connection_pool_kw["ssl_context"] = endpoint.tls()
    if not endpoint.verify:
        urllib3 = sdk.require("urllib3", "kubernetes")
        urllib3.disable_warnings(urllib3.exceptions.InsecureRequestWarning)
    return api
