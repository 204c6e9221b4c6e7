"""A task's buckets, as the controller sees them: where each is, whether it can be reached, and what fills it."""

from __future__ import annotations

import os
import stat
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from ...cluster.provider import About
from ...errors import InputError, SkyError
from ...node import rclone, stores
from ...node.rclone import DeniedError, NoBucketError, Rclone
from ...node.stores import Access, Location
from ...parallel import each
from ...providers import registry
from ...remote.listing import list_folder
from ...task.model import BucketMount, Task
from ..environment import Environment
from ..model import Sources
from ..request import Request
from . import copies

_PROVIDER_STORES = ("s3", "gcs", "azure")


@dataclass(frozen=True)
class Bucket:
    where: str  # for messages
    access: Access
    mount: BucketMount | None = None  # None for the log bucket

    @property
    def location(self) -> Location:
        return self.access.location

    @property
    def sources(self) -> tuple[str, ...]:
        """The local paths that fill it."""
        return tuple(source for source in self.mount.source if source and "://" not in source) if self.mount else ()

    @property
    def is_named(self) -> bool:
        """Given by `name` and not by URL, so it is created if it is missing."""
        return self.mount is not None and not any("://" in source for source in self.mount.source)

    def access_for(self, environ: Mapping[str, str], is_local: bool) -> Access:
        """The controller's own credentials go to no other machine."""
        return replace(self.access, given=self.access.variables(environ)) if is_local else self.access


def given_variables(task: Task) -> dict[str, str]:
    return {name: value for name, value in {**task.envs, **task.secrets}.items() if value}


def _is_home_of(about: About, store: str) -> bool:
    """Whether the provider's credentials are the store's, so that a machine's identity can open its buckets."""
    return store in _PROVIDER_STORES and not set(stores.credential_names(store)).isdisjoint(about.credential_variables)


def has_own_credentials(store: str, environ: Mapping[str, str]) -> bool:
    file = stores.CREDENTIAL_FILES.get(store)
    return stores.has_credentials(store, environ) or bool(file and Path(environ.get("HOME", "/"), file).exists())


def _default_store(request: Request, task: Task) -> str:
    """That of the task's credentials, else of its provider, else of the controller's credentials."""
    named = [registry.about(name) for name in request.named_providers if name in registry.names()]
    likely = [
        *(store for store in _PROVIDER_STORES if stores.has_credentials(store, given_variables(task))),
        *(store for about in named for store in _PROVIDER_STORES if _is_home_of(about, store)),
        *(store for store in _PROVIDER_STORES if has_own_credentials(store, request.environ)),
    ]
    return likely[0] if likely else "s3"


def _location(request: Request, task: Task, mount: BucketMount) -> Location:
    if urls := [source for source in mount.source if "://" in source]:
        location = Location.parse(urls[0])
        if len(mount.source) > 1:
            raise InputError("a list under `source` holds local paths only. Give each bucket a destination of its own.")
        if mount.store not in (None, location.store):
            raise InputError(f"`store` is {mount.store}, and `source` is in {location.store}. Remove `store`.")
        if mount.name and mount.name != location.bucket:
            raise InputError("`name` and `source` name two buckets. Remove one of them.")
        if not mount.persistent:
            raise InputError("only a bucket that Skylaunch creates from a `name` is ever deleted. Remove `persistent`.")
        return location
    if not mount.name:
        raise InputError("local files need the `name` of a bucket to go to. Add one, or write `DESTINATION: PATH`.")
    store = mount.store or _default_store(request, task)
    if store != "azure" and store not in stores.SCHEMES:
        raise InputError(f"the store {store} is not supported. Use one of azure, {', '.join(stores.SCHEMES)}.")
    account = {**request.environ, **given_variables(task)}.get("AZURE_STORAGE_ACCOUNT", "") if store == "azure" else ""
    if store == "azure" and not account:
        raise InputError("an Azure container needs a storage account. Set AZURE_STORAGE_ACCOUNT under `envs`.")
    bucket, _slash, path = mount.name.partition("/")
    return Location(store, bucket, path.strip("/"), account).checked()


def _access(request: Request, task: Task, location: Location) -> Access:
    environ = dict(request.environ)
    defaults = stores.address(location.store, environ)
    if location.store == "gcs" and (project := task.config.get("gcp", {}).get("project_id")):
        defaults["GOOGLE_CLOUD_PROJECT"] = str(project)
    access = Access(location, stores.relevant(location.store, given_variables(task)), defaults)
    stores.rclone_variables(location, access.variables(environ))  # refuses a store that has no address
    return access


def of_task(request: Request, task: Task) -> list[Bucket]:
    found = []
    for mount in task.buckets:
        where = copies.locate(task, mount.destination)
        try:
            found.append(Bucket(where, _access(request, task, _location(request, task, mount)), mount))
        except InputError as error:
            raise InputError(f"{where}: {error}") from None
    return found


def for_logs(request: Request, task: Task) -> list[Bucket]:
    """`sky_log_bucket`, if it is set."""
    url = request.get("log_bucket")
    try:
        return [Bucket("sky_log_bucket", _access(request, task, Location.parse(url)))] if url else []
    except InputError as error:
        raise InputError(f"sky_log_bucket: {error}") from None


def as_wish(task: Task, bucket: Bucket, environ: Mapping[str, str], is_local: bool) -> dict[str, Any]:
    """A `node.buckets.Bucket`."""
    mount = bucket.mount or BucketMount("")
    destination = copies.normal(task, mount.destination)
    return {
        "destination": destination,
        "where": bucket.where,
        "mode": mount.mode,
        "read_only": mount.read_only,
        "access": asdict(bucket.access_for(environ, is_local)),
        "may_create": bucket.is_named,
        "into_folder": mount.destination.endswith("/") or destination in ("~", copies.WORKDIR),
    }


def check(env: Environment, request: Request, task: Task, buckets: list[Bucket]) -> tuple[tuple[str, str, str], ...]:
    """Before any machine exists. Under --check a store is asked only if the user has shown a way into it."""
    environ = request.environ
    for bucket in buckets:
        for source in bucket.sources:
            copies.check_source(bucket.where, source)
    if not rclone.is_installed(environ):
        for bucket in buckets:
            if not env.check_mode and (bucket.sources or (bucket.mount and not bucket.mount.persistent)):
                raise InputError(
                    f"{bucket.where}: this needs rclone on this machine. Install it, as with apt install rclone."
                )
        env.warn("This machine has no rclone, so access to the task's buckets is not checked before the launch.")
        return ()
    private = each(lambda bucket: _check_one(env, request, bucket), buckets, 8)
    brought = {copies.normal(task, mount.destination) for mount in task.file_mounts}
    return tuple(
        (bucket.where, bucket.location.store, bucket.location.url)
        for bucket, is_private in zip(buckets, private, strict=True)
        if is_private
        and not any(f"~/{stores.CREDENTIAL_FILES.get(bucket.location.store)}".startswith(one) for one in brought)
    )


def _check_one(env: Environment, request: Request, bucket: Bucket) -> bool:
    """Returns whether it takes credentials that the task does not bring."""
    environ, store = request.environ, bucket.location.store
    variables = bucket.access.variables(environ)
    has_credentials = has_own_credentials(store, {**environ, **variables})
    if env.check_mode and not (has_credentials or stores.endpoint(store, variables)):
        env.warn(f"{bucket.where}: {bucket.location.url} was not checked, as there are no credentials for it here.")
        return False
    try:
        client = Rclone.admitted(bucket.access, environ)
        if bucket.mount and bucket.location.path and not bucket.is_named:
            _check_path(client, bucket.mount)
    except NoBucketError as error:
        if not bucket.is_named:
            raise InputError(f"{bucket.where}: {error}") from None
        return not stores.has_credentials(store, bucket.access.given)
    except InputError as error:
        raise InputError(f"{bucket.where}: {error}") from None
    except SkyError as error:
        is_denied = isinstance(error, DeniedError)
        advice = f" Check the bucket's name, and list {stores.cure(store)} under `secrets`." if is_denied else ""
        named = [registry.about(name) for name in request.named_providers if name in registry.names()]
        # A user's own hosts and pods may have a key that this machine lacks, and the store's own cloud gives one.
        may_have_a_key = [not about.capabilities.rented or _is_home_of(about, store) for about in named]
        nodes_may_differ = not has_credentials and named and all(may_have_a_key)
        if not ((env.check_mode and not is_denied) or (nodes_may_differ and not bucket.sources)):
            raise InputError(f"{bucket.where}: {error}{advice}") from None
        env.warn(f"{bucket.where}: this machine {error}{advice}")
        return False
    is_brought = stores.has_credentials(store, bucket.access.given)
    return not is_brought and not Rclone(bucket.access, environ, anonymous=True).is_open()


def _check_path(client: Rclone, mount: BucketMount) -> None:
    if mount.mode == "COPY" and not client.names():
        raise InputError(f"there is nothing at {client.location.url}. Check the path.")


def why_out_of_reach(sources: Sources, about: About) -> str | None:
    """Why this provider's machines could not open one of the task's buckets."""
    for where, store, url in sources.private_buckets:
        if about.capabilities.rented and not _is_home_of(about, store):
            cure = f"List {stores.cure(store)} under `secrets`."
            return f"{where}: machines on {about.title} have no access to {url}. {cure}"
    return None


def create(client: Rclone, check_mode: bool) -> bool:
    """Returns whether it was missing."""
    try:
        client.knock()
    except NoBucketError:
        if not check_mode:
            client.create()
        return True
    return False


def fill(client: Rclone, bucket: Bucket, never: Iterable[str], check_mode: bool) -> bool:
    """One folder gives its content. Of several sources, each keeps its name."""
    changed = False
    for source in bucket.sources:
        path, name = copies.real(source), os.path.basename(os.path.abspath(os.path.expanduser(source)))
        options = ["--dry-run"] * check_mode
        if os.path.isfile(path):
            changed |= client.copy("copyto", path, client.location.for_rclone(name), *options)
            continue
        entries = list_folder(path, set(never))
        files = [
            one
            for one, entry in entries.items()
            if ".git" not in one.split("/")
            and (stat.S_ISREG(entry[0]) or (stat.S_ISLNK(entry[0]) and os.path.isfile(f"{path}/{one}")))
        ]
        if any("\n" in one for one in files):
            raise InputError(f"a name in {source} holds a line break, so it can't be uploaded. Rename it.")
        target = client.location.for_rclone(name if len(bucket.sources) > 1 else "")
        names = os.fsencode("".join(f"{one}\n" for one in files))
        changed |= bool(files) and client.copy(
            "copy", path, target, "--copy-links", "--files-from-raw=-", *options, stdin=names
        )
    return changed
