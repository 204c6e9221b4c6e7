"""Calls Google's APIs by method id, with retries, pages, batches and operations. Safe to share between threads."""

from __future__ import annotations

import http.client
import json
import threading
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache, cached_property
from typing import Any, TypeAlias, TypeVar

from ... import sdk
from ...cluster.failures import ProviderError, RateLimitError, UnreachableError
from ...cluster.provider import Context
from ...errors import InputError
from ...waiting import retry, wait_for
from ..common.retry_after import with_retry_after
from . import failures
from .about import ENDPOINT_VARIABLE
from .credentials import Login
from .failures import Json, NotFoundError, NotReadyError, RejectedTokenError

T = TypeVar("T")
Outcome: TypeAlias = "Json | ProviderError"

BATCH_SIZE = 500
TRIES = 6
OPERATION_TIMEOUT = 1200.0  # stopping a GPU machine alone can take eight minutes
_SOCKET_TIMEOUT = 60
_VERSIONS = {"compute": "v1", "tpu": "v2", "iam": "v1", "cloudresourcemanager": "v1", "oslogin": "v1"}
_PASSING = (RateLimitError, UnreachableError, NotReadyError)
_loading = threading.RLock()


def _root(endpoint: str, service: str) -> str:
    return (endpoint or "https://{service}.googleapis.com").replace("{service}", service).rstrip("/") + "/"


@cache
def _document(service: str) -> Json:
    documents = sdk.require("googleapiclient.discovery_cache", "gcp")
    return json.loads(documents.get_static_doc(service, _VERSIONS[service]))


@cache
def _resource(endpoint: str, path: tuple[str, ...]) -> tuple[Any, Json]:
    """The client's object for a collection such as `("compute", "instances")`, and its description."""
    if len(path) > 1:
        parent, described = _resource(endpoint, path[:-1])
        return getattr(parent, path[-1])(), described["resources"][path[-1]]
    document = dict(_document(path[0]))
    if endpoint:
        document["rootUrl"] = document["mtlsRootUrl"] = _root(endpoint, path[0])
    discovery = sdk.require("googleapiclient.discovery", "gcp")
    return discovery.build_from_document(document, http=sdk.require("httplib2", "gcp").Http()), document


class Api:
    def __init__(self, context: Context) -> None:
        self._context = context
        self.say = context.say
        self.endpoint = str(context.settings.get("api_endpoint") or context.environ.get(ENDPOINT_VARIABLE) or "")
        self._idle_connections: list[Any] = []

    @cached_property
    def login(self) -> Login:
        with _loading:
            sdk.require("googleapiclient", "gcp")
            return self.__dict__.get("login") or Login(self._context)

    @property
    def project(self) -> str:
        return self.login.project

    def root(self, service: str) -> str:
        return _root(self.endpoint, service)

    def call(self, method: str, **parameters: Any) -> Json:
        """`project` and `requestId` are filled in where the method has them. A retry keeps the id."""
        request = self._request(method, parameters)
        return retry(lambda: self._send(method, request), lambda error: isinstance(error, _PASSING), TRIES)

    def find(self, method: str, **parameters: Any) -> Json | None:
        try:
            return self.call(method, **parameters)
        except NotFoundError:
            return None

    def pages(self, method: str, **parameters: Any) -> Iterator[Json]:
        page = self.call(method, **parameters)
        yield page
        while token := page.get("nextPageToken"):
            page = self.call(method, **parameters, pageToken=token)
            yield page

    def items(self, method: str, field: str = "items", **parameters: Any) -> list[Json]:
        return [item for page in self.pages(method, **parameters) for item in page.get(field, ())]

    def everywhere(self, collection: str, region: str | None = None, field: str = "", **parameters: Any) -> list[Json]:
        """A Compute Engine collection across all zones. With `region`, only that one has to answer."""
        found: list[Json] = []
        for page in self.pages(f"compute.{collection}.aggregatedList", **parameters):
            require_reached(page.get("unreachables", ()), region)
            found += [item for scope in page.get("items", {}).values() for item in scope.get(field or collection, ())]
        return found

    def batch(self, method: str, calls: Sequence[Json]) -> list[Outcome]:
        """Each call's reply or failure. Compute Engine takes many in one HTTP request; the other APIs do not."""
        if len(calls) <= 1 or not method.startswith("compute."):
            return [self._outcome(method, parameters) for parameters in calls]
        requests = [self._request(method, parameters) for parameters in calls]
        results: dict[int, Outcome] = {}

        def send_those_left() -> None:
            todo = [i for i in range(len(requests)) if i not in results or isinstance(results[i], _PASSING)]
            for start in range(0, len(todo), BATCH_SIZE):
                results.update(self._send_batch(method, {i: requests[i] for i in todo[start : start + BATCH_SIZE]}))
            if passing := [result for result in results.values() if isinstance(result, _PASSING)]:
                raise max(passing, key=lambda failure: failure.retry_after)

        with suppress(*_PASSING):  # each is among the results
            retry(send_those_left, lambda error: isinstance(error, _PASSING), TRIES)
        return [results[index] for index in range(len(requests))]

    def change(self, method: str, what: str, **parameters: Any) -> None:
        """Make a call that starts an operation, and wait for its end. `what` completes "Waiting for ..."."""
        raise_first(self.change_each(method, what, [parameters]))

    def change_each(self, method: str, what: str, calls: Sequence[Json]) -> list[Outcome]:
        results = self.batch(method, calls)

        def all_ended() -> bool:
            running = {i: op for i, op in enumerate(results) if isinstance(op, dict) and not _has_ended(op)}
            if running:
                polls = [_poll_of(operation) for operation in running.values()]
                for index, now in zip(running, self.batch(polls[0][0], [poll[1] for poll in polls]), strict=True):
                    if isinstance(now, ProviderError):
                        raise (
                            UnreachableError(f"Lost sight of {what}. {now}") if isinstance(now, NotFoundError) else now
                        )
                    results[index] = now
            return all(isinstance(result, ProviderError) or _has_ended(result) for result in results)

        wait_for(all_ended, what, OPERATION_TIMEOUT, self.say)
        return [
            result
            if isinstance(result, ProviderError)
            else failures.from_operation(result, method, self.project) or result
            for result in results
        ]

    def _outcome(self, method: str, parameters: Json) -> Outcome:
        try:
            return self.call(method, **parameters)
        except ProviderError as error:
            return error

    def _request(self, method: str, parameters: Json) -> Any:
        if self.endpoint and not self.endpoint.startswith(("https://", "http://")):
            raise InputError(f"config.gcp.api_endpoint or {ENDPOINT_VARIABLE}: start {self.endpoint!r} with https://.")
        *path, verb = method.split(".")
        defaults = {"project": self.project, "requestId": str(uuid.uuid4())}
        with _loading:
            resource, described = _resource(self.endpoint, tuple(path))
            accepted = described["methods"][verb].get("parameters", {})
            try:
                return getattr(resource, verb)(**{k: v for k, v in defaults.items() if k in accepted} | parameters)
            except TypeError as error:
                raise InputError(f"GCP would not accept {method}: {error}. Correct that value.") from error

    @contextmanager
    def _connection(self, method: str) -> Iterator[Any]:
        """One that no other thread uses, with the client's errors turned into ours."""
        httplib2, errors = sdk.require("httplib2", "gcp"), sdk.require("googleapiclient.errors", "gcp")
        try:
            connection = self._idle_connections.pop()
        except IndexError:
            connection = httplib2.Http(timeout=_SOCKET_TIMEOUT)
        try:
            yield connection
        except (OSError, http.client.HTTPException, httplib2.HttpLib2Error, errors.BatchError, ValueError) as error:
            connection.close()
            where = self.endpoint or "googleapis.com"
            raise UnreachableError(f"Can't reach GCP at {where} for {method}: {error}") from error
        except errors.HttpError as error:
            raise self._failure(error, method) from error
        finally:
            self._idle_connections.append(connection)

    def _failure(self, error: Any, method: str) -> ProviderError:
        return with_retry_after(failures.from_reply(error.resp.status, error.content, method, self.project), error.resp)

    def _send(self, method: str, request: Any) -> Json:
        def send() -> Json:
            with self._connection(method) as connection:
                request.headers.update(self.login.headers(connection))
                return request.execute(http=connection)

        try:
            return send()
        except RejectedTokenError:
            self.login.forget_token()
            return send()

    def _send_batch(self, method: str, requests: dict[int, Any]) -> dict[int, Outcome]:
        results: dict[int, Outcome] = {}

        def note(index: str, reply: Json, error: Any) -> None:
            results[int(index)] = self._failure(error, method) if error else reply

        try:
            with self._connection(method) as connection:
                batch = _resource(self.endpoint, ("compute",))[0].new_batch_http_request(callback=note)
                headers = self.login.headers(connection)
                for index, request in requests.items():
                    request.headers.update(headers)
                    batch.add(request, request_id=str(index))
                batch.execute(http=connection)
        except ProviderError as error:
            return dict.fromkeys(requests, error)
        return results


def raise_first(outcomes: Sequence[Outcome], ignore: tuple[type[ProviderError], ...] = ()) -> list[Json]:
    """The replies, unless one of the calls failed in a way that is not to be ignored."""
    for outcome in outcomes:
        if isinstance(outcome, ProviderError) and not isinstance(outcome, ignore):
            raise outcome
    return [outcome for outcome in outcomes if isinstance(outcome, dict)]


def until_current(read_and_write: Callable[[], T]) -> T:
    """Start over when somebody else wrote first."""
    return retry(read_and_write, lambda error: isinstance(error, failures.StaleError), tries=8, first=0.2)


def require_reached(unreached: Sequence[str], region: str | None) -> None:
    missed = [place for place in unreached if region is None or f"{region}-" in f"{place}-"]
    if missed:
        raise UnreachableError(f"GCP's listing left out {', '.join(missed)}, which did not answer. Try again later.")


def _has_ended(operation: Json) -> bool:
    return operation.get("status") == "DONE" or bool(operation.get("done"))


def _poll_of(operation: Json) -> tuple[str, Json]:
    if "selfLink" not in operation:
        return "tpu.projects.locations.operations.get", {"name": operation["name"]}
    project = operation["selfLink"].partition("/projects/")[2].partition("/")[0]
    parameters = {"project": project, "operation": operation["name"]}
    for scope in ("zone", "region"):
        if scope in operation:
            return f"compute.{scope}Operations.get", {**parameters, scope: operation[scope].rpartition("/")[2]}
    return "compute.globalOperations.get", parameters
