"""Finds the buckets that we made: those that this machine remembers, and any in S3 or GCS that bears our mark."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from ..errors import SkyError
from ..node import rclone, stores
from ..node.rclone import DeniedError, NoBucketError, Rclone
from ..node.stores import Access, Location
from ..parallel import outcomes
from .environment import Environment
from .request import Request
from .sending import bucket_marks, buckets
from .sending.bucket_marks import Mark

_SEARCHED = {"s3": "aws", "gcs": "gcp"}  # with the provider whose account holds them
_AT_ONCE = 8


@dataclass(frozen=True)
class StoredBucket:
    address: Access
    client: Rclone
    mark: Mark


@dataclass
class Search:
    found: list[StoredBucket] = field(default_factory=list)
    problems: dict[str, str] = field(default_factory=dict)  # by a bucket's URL, or a store's name


def address_for(env: Environment, request: Request, location: Location) -> Access:
    """Where it was made, if this machine made it. Otherwise where the environment and the task point."""
    known = [one for one in bucket_marks.remembered(env.home) if one.location == location]
    return known[-1] if known else bucket_marks.address_of(_access(request, location), request.environ)


def _access(request: Request, location: Location) -> Access:
    given = {name: value for task in request.tasks for name, value in buckets.given_variables(task).items()}
    project = request.config.get("gcp", {}).get("project_id") if location.store == "gcs" else None
    return Access(
        location, stores.relevant(location.store, given), {"GOOGLE_CLOUD_PROJECT": str(project)} if project else {}
    )


def client_for(request: Request, address: Access) -> Rclone:
    """With the controller's credentials, or those of `sky_task`."""
    return Rclone(
        replace(address, given={**_access(request, address.location).given, **address.given}), request.environ
    )


def exists(client: Rclone) -> bool:
    try:
        client.knock()
    except NoBucketError:
        return False
    return True


def search(env: Environment, request: Request) -> Search:
    """`sky_infra` narrows it to the store of that provider."""
    result, only = Search(), request.infra.provider
    remembered = bucket_marks.remembered(env.home)
    known = {
        _key(one): one for one in remembered if only in (None, _SEARCHED.get(one.location.store, one.location.store))
    }
    wanted = [
        store for store, home in _SEARCHED.items() if only in (None, home) and _is_searched(env, request, store, home)
    ]
    if not rclone.is_installed(request.environ):
        if known or wanted:
            result.problems["buckets"] = "This machine has no rclone. Install it, as with apt install rclone."
        return result
    listed: dict[tuple[str, str], Access] = {}
    for store in wanted:
        everything = bucket_marks.address_of(_access(request, Location(store, "")), request.environ)
        try:
            names = client_for(request, everything).names()
        except SkyError as error:
            result.problems[store] = str(error)
            continue
        addresses = [replace(everything, location=Location(store, name.rstrip("/"))) for name in names]
        listed |= {_key(one): one for one in addresses}
    candidates = list({**listed, **known}.values())

    def look(address: Access) -> StoredBucket | None:
        client = client_for(request, address)
        mark = bucket_marks.read(client)
        return StoredBucket(address, client, mark) if mark else None

    for address, outcome in zip(candidates, outcomes(look, candidates, _AT_ONCE), strict=True):
        if isinstance(outcome, StoredBucket):
            result.found.append(outcome)
        elif isinstance(outcome, Exception) and not isinstance(outcome, SkyError):
            raise outcome
        elif outcome and (_key(address) in known or not isinstance(outcome, DeniedError)):
            result.problems[address.location.url] = str(outcome)
    return result


def _key(address: Access) -> tuple[str, str]:
    return address.location.url, stores.endpoint(address.location.store, address.given)


def _is_searched(env: Environment, request: Request, store: str, provider: str) -> bool:
    given: Mapping[str, str] = _access(request, Location(store, "")).given
    is_listed = not env.listed or env.is_asked_for(provider)
    return is_listed and buckets.has_own_credentials(store, {**request.environ, **given})
