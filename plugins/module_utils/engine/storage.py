"""`storage`: all that keeps billing when no machine runs. Volumes, buckets, and the disks of stopped clusters."""

from __future__ import annotations

import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

from ..cluster.fleet import status_of
from ..cluster.identity import is_owned_by
from ..cluster.model import Machine
from ..errors import InputError, SkyError
from ..node.rclone import MARK_FILE
from ..node.stores import Location
from ..parallel import each
from ..plan.columns import listing, render
from ..providers import registry
from ..task.volume_file import WantedVolume
from . import ending, locate, overview, stored_buckets, volumes
from .describe import describe_cluster, span
from .environment import Environment
from .model import Part
from .request import Request
from .sending import bucket_marks
from .volumes import NotStoredError

if TYPE_CHECKING:
    from .sending.bucket_marks import Mark
    from .stored_buckets import StoredBucket

KINDS = ("volume", "bucket", "disks")
_DISKS = "cluster:"  # so that no name of a volume that has gone ever comes to mean a cluster
_COUNTING_SECONDS = 60.0
_HEADER = ("KIND", "NAME", "OWNER", "PLACE", "SIZE", "AGE", "LAST USE")


@dataclass(frozen=True)
class _Clusters:
    machines: list[list[Machine]]
    answers: locate.Answers[list[Machine]]

    @classmethod
    def of(cls, env: Environment) -> _Clusters:
        answers = locate.ask(env, env.usable, lambda provider: provider.machines())
        return cls(overview.by_cluster(one for found in answers.by_provider.values() for one in found), answers)

    @property
    def names_by_machine(self) -> dict[str, str]:
        return {one.id.rpartition("/")[2]: _name(cluster) for cluster in self.machines for one in cluster}

    def given(self, mark: Mark) -> list[str]:
        return [_name(cluster) for cluster in self.machines if cluster[0].key in mark.clusters]


def _name(cluster: Sequence[Machine]) -> str:
    return str(describe_cluster(cluster)["name"])


def show(env: Environment, request: Request, kinds: Collection[str] = KINDS) -> list[dict[str, Any]]:
    """Of every owner. What can't be asked is reported, in the result too."""
    clusters, infra = _Clusters.of(env), request.infra
    problems = {name: why for name, why in clusters.answers.failures.items() if infra.provider in (None, name)}
    rows: list[dict[str, Any]] = []
    if "volume" in kinds:
        found, answers = volumes.survey(env, infra, lambda store: store.ours())
        problems |= answers.failures
        names = clusters.names_by_machine
        rows += [volumes.as_result(volume, names) for volume in found if volumes.is_within(infra, volume.place)]
    if "bucket" in kinds:
        search = stored_buckets.search(env, request)
        problems |= search.problems
        rows += each(lambda bucket: _bucket_row(request, bucket, clusters), search.found, 8)
    if "disks" in kinds:
        rows += [_disks_row(one) for one in clusters.machines if _holds_disks(one) and request.covers(one[0].place)]
    rows.sort(key=lambda row: (KINDS.index(row["kind"]), row["name"], row["infra"]))
    env.note(Part("storage", rows))
    if problems:
        env.note(Part("unreachable", problems))
        env.warn("The list may lack what is here:" + "".join(f"\n{name}: {why}" for name, why in problems.items()))
    if why := locate.why_none_was_asked(env, request):
        env.warn(why)
    asked = ", ".join(name for name in clusters.answers.by_provider if infra.provider in (None, name))
    env.say(render(_HEADER, map(_line, rows)) if rows else f"Nothing of ours was found. Asked: {asked}.")
    return rows


def _holds_disks(cluster: Sequence[Machine]) -> bool:
    return registry.about(cluster[0].place.provider).capabilities.rented and status_of(cluster) == "STOPPED"


def _disks_row(cluster: Sequence[Machine]) -> dict[str, Any]:
    described, record = describe_cluster(cluster), cluster[0].record
    is_sized = registry.about(cluster[0].place.provider).capabilities.disk_size
    return {
        "kind": "disks",
        "name": f"{_DISKS}{described['name']}",
        "id": described["key"],
        "owner": described["owner"],
        "infra": described["infra"],
        "size_gib": record.disk_size * len(cluster) if record and record.disk_size and is_sized else None,
        "created_at": record.created_at if record else cluster[0].created_at,
        "last_used_at": max(filter(None, (one.stopped_at for one in cluster)), default=None),
        "used_by": [],
    }


def _bucket_row(request: Request, bucket: StoredBucket, clusters: _Clusters) -> dict[str, Any]:
    mark, location = bucket.mark, bucket.address.location
    try:
        objects = bucket.client.objects(_COUNTING_SECONDS)
    except SkyError:  # too many to count
        objects = None
    uploads = {name: datetime.fromisoformat(at).replace(tzinfo=UTC).timestamp() for name, _size, at in objects or ()}
    return {
        "kind": "bucket",
        "name": location.url,
        "id": location.url,
        "owner": request.owner if _is_owners(mark, request.owner) else mark.owner,
        "infra": location.store,
        "size_gib": sum(size for name, size, _at in objects if name != MARK_FILE) / 2**30 if objects else None,
        "created_at": mark.created_at or uploads.get(MARK_FILE),
        "last_used_at": max(filter(None, [mark.used_at, *uploads.values()]), default=None),
        "used_by": clusters.given(mark),
    }


def _is_owners(mark: Mark, owner: str) -> bool:
    return mark.owner == owner if mark.owner else all(is_owned_by(key, owner) for key in mark.clusters)


def _line(row: dict[str, Any]) -> tuple[object, ...]:
    now = time.time()
    last_use = row["last_used_at"] and f"{span(max(now - row['last_used_at'], 0))} ago"
    last_use = f"in use by {listing(row['used_by'], limit=3)}" if row["used_by"] else last_use
    age = row["created_at"] and span(max(now - row["created_at"], 0))
    return (row["kind"], row["name"], row["owner"], row["infra"], _size(row["size_gib"]), age, last_use)


def _size(gib: float | None) -> str:
    if gib is None:
        return "unknown"
    unit, size = ("G", gib) if gib >= 1 else ("M", gib * 2**10) if gib >= 2**-10 else ("K", gib * 2**20)
    return f"{round(size, 1):g} {unit}iB"


def names_a_volume(name: str) -> bool:
    return not (name.strip().startswith(_DISKS) or "://" in name)


def delete(env: Environment, request: Request, refuse_unknown: bool = False) -> bool:
    """The one thing that `sky_storage` names, as the list spells it. Returns whether it was there."""
    name = request.get("storage")
    if not name:
        raise InputError("sky_storage: give the name of what to delete, as storage lists it. Nothing was deleted.")
    try:
        if name.startswith(_DISKS):
            _delete_disks(env, request, name.removeprefix(_DISKS).strip())
        elif "://" in name:
            _delete_bucket(env, request, name)
        else:
            _delete_volume(env, request, name)
    except NotStoredError as absence:
        if refuse_unknown:
            raise
        env.say(str(absence))
        return False
    return True


def _delete_volume(env: Environment, request: Request, name: str) -> None:
    try:
        volumes.delete_existing(env, request, WantedVolume(name, request.infra))
    except NotStoredError as absence:
        others = f"A bucket goes by its URL, and a stopped cluster's disks by {_DISKS}NAME."
        raise NotStoredError(f"{absence} {others}") from None


def _delete_disks(env: Environment, request: Request, name: str) -> None:
    if not name:
        raise InputError(f"sky_storage: write the cluster's name after {_DISKS}. Nothing was deleted.")
    request = request.with_variables(cluster=name)
    env = env.about_cluster(request.cluster.key)
    cluster = locate.find(env, request)
    if not cluster.machines:
        raise NotStoredError(
            f"Nothing was deleted: {request.owner} has no cluster named {name!r}. {locate.what_exists(env, request)}"
        )
    if cluster.status != "STOPPED":
        raise InputError(f"The cluster {name!r} is {cluster.status}, so its disks are in use and are spared. Use down.")
    # `find` stops at the place that it remembers, and `tear_down` takes all that has the name on that provider.
    named = [one for one in env.provider(cluster.place.provider).machines(env.key) if request.covers(one.place)]
    if any(one.place.region != cluster.place.region for one in named):
        raise InputError(
            f"There is a cluster named {name!r} on {locate.places_of(named)}. Nothing was deleted. "
            "Say which with sky_infra."
        )
    ending.tear_down(env, request, cluster)


def _delete_bucket(env: Environment, request: Request, url: str) -> None:
    try:
        location = Location.parse(url)
    except InputError as error:
        raise InputError(f"sky_storage: {error}") from None
    if location.path:
        raise InputError(f"sky_storage: {url} is a folder. Only a whole bucket is deleted, so nothing was.")
    address = stored_buckets.address_for(env, request, location)
    client = stored_buckets.client_for(request, address)
    mark = bucket_marks.read(client)
    if mark is None:
        if not stored_buckets.exists(client):
            raise NotStoredError(f"Nothing was deleted: there is no bucket {url}.")
        raise InputError(f"The bucket {url} does not bear Skylaunch's mark, and is spared.")
    if not _is_owners(mark, request.owner):
        raise InputError(
            f"The bucket {url} belongs to {mark.owner or 'another owner'}, and is spared. "
            f"To delete it all the same, set sky_owner={mark.owner or 'OWNER'}."
        )
    _require_unused(env, url, mark)
    env.differs(f"- bucket {url}")
    if not env.check_mode:
        client.purge(last=MARK_FILE)
        bucket_marks.forget(env.home, address)
    env.say(f"{'Would delete' if env.check_mode else 'Deleted'} the bucket {url}, with all that is in it.")


def _require_unused(env: Environment, url: str, mark: Mark) -> None:
    clusters = _Clusters.of(env)
    if users := clusters.given(mark):
        raise InputError(f"The bucket {url} is in use by the cluster {listing(map(repr, users))}, and is spared.")
    # A temporary bucket's mark does not name its cluster's provider.
    providers = {*mark.clusters.values(), *(clusters.answers.failures if "" in mark.clusters.values() else ())} - {""}
    if unknown := sorted(providers - clusters.answers.by_provider.keys()):
        raise SkyError(
            f"The bucket {url} is spared: a cluster on {listing(unknown)} may still use it, and can't be asked about. "
            f"Enable that provider, or use the store's own tools.\n{clusters.answers.trouble}".strip()
        )
