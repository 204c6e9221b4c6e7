"""Puts a task's files in place on a node. What comes from the controller arrives between `survey` and `finish`."""

from __future__ import annotations

import os
import shutil
import stat
from dataclasses import dataclass
from typing import Any

from ..node import git_checkout, places, programs, sent_lists, stages, trees, views
from ..node.git_checkout import Commit
from ..node.keepsakes import Keepsakes
from ..node.layout import Layout
from ..node.sent_lists import SentList
from . import awake
from .reply import Reply

STAGE = "files"
TEMPORARY_BUCKETS = "temporary-buckets.json"
SETUP_STAGE = "setup"
_PATCHED_STAGE = "patched"  # there while files that `setup` patched are being spared
SETUP_CONTAINER_STAGE = "setup-container"


@dataclass(frozen=True)
class Wishes:
    check_mode: bool
    destinations: list[str] | None  # None: only the workdir is meant, and all else stays as it is
    replaces: bool  # the mounts and the container of earlier tasks are given up
    programs: list[list[str]]  # one of each list must be installed
    commit: dict[str, Any] | None
    web_files: list[dict[str, Any]]
    buckets: list[dict[str, Any]]
    temporary_buckets: list[dict[str, Any]]
    container: dict[str, Any]
    spare_patches: bool = False  # what `setup` patched stays, for as long as nothing new is sent
    stay_awake: dict[str, Any] | None = None  # for `awake.stay`


def survey(
    layout: Layout, reply: Reply, copies: list[dict[str, Any]], wishes: dict[str, Any], may_finish: bool
) -> dict[str, Any]:
    """What the node lacks. When that is nothing it also finishes, which saves a round trip."""
    wanted = Wishes(**wishes)
    keepsakes = Keepsakes(layout)
    if wanted.stay_awake:
        awake.stay(layout, reply, **wanted.stay_awake)
    if wanted.destinations is not None and not wanted.check_mode and (layout.root / "buckets").exists():
        _clear_the_way(layout, wanted)
    compared = [_compare(layout, copy, wanted, keepsakes) for copy in copies]
    if not wanted.check_mode and not any(one.get("spared") for one in compared):
        stages.forget(layout, _PATCHED_STAGE)
    elif not (wanted.check_mode or stages.is_done(layout, _PATCHED_STAGE, "spared")):
        stages.mark_done(layout, _PATCHED_STAGE, "spared")
    answer: dict[str, Any] = {
        "copies": compared,
        "kept": keepsakes.kept,
        "programs": [names[0] for names in wanted.programs if not any(map(shutil.which, names))],
        "commit": bool(wanted.commit and not git_checkout.is_current(layout, Commit(**wanted.commit))),
        "root": str(layout.root),
        "stages": stages.finished(layout),
    }
    answer["lacks"] = bool(
        answer["programs"] or answer["commit"] or any(one["stale"] != [] for one in answer["copies"])
    )
    if may_finish and not answer["lacks"]:
        answer["finished"] = finish(layout, reply, wishes)
    return answer


def check_out(layout: Layout, reply: Reply, commit: dict[str, Any]) -> dict[str, Any]:
    keepsakes = Keepsakes(layout)
    with programs.exclusively(layout.root / "files.lock"):
        if not git_checkout.is_current(layout, Commit(**commit)):
            stages.forget(layout, SETUP_STAGE)  # what it patched is replaced, even if the commit is one that it saw
            git_checkout.check_out(layout, Commit(**commit), keepsakes)
        (layout.root / Commit(**commit).pack_name).unlink(missing_ok=True)
    return {"kept": keepsakes.kept, "stages": stages.finished(layout)}


def finish(layout: Layout, reply: Reply, wishes: dict[str, Any]) -> dict[str, Any]:
    """All that a node fetches by itself, and last the container, which must see it."""
    wanted = Wishes(**wishes)
    outcomes, keepsakes = [], Keepsakes(layout)
    if wanted.destinations is not None:
        with programs.exclusively(layout.root / "files.lock"):
            if not wanted.check_mode:
                stages.mark_done(layout, STAGE, "placed")
                _note_temporary_buckets(layout, wanted.temporary_buckets)
                if wanted.replaces:
                    views.keep_only(layout, wanted.destinations)
            outcomes = [stages.Outcome(_fetch(layout, reply, wanted, keepsakes)), _container(layout, reply, wanted)]
    return {
        "changed": any(outcome.changed for outcome in outcomes),
        "notes": [note for outcome in outcomes for note in outcome.notes],
        "kept": keepsakes.kept,
        "stages": stages.finished(layout),
    }


def fingerprint(layout: Layout, reply: Reply) -> str:
    return sent_lists.fingerprint(layout)


def forget_setup(layout: Layout, reply: Reply) -> None:
    stages.forget(layout, SETUP_STAGE)


def temporary_buckets(layout: Layout, reply: Reply) -> list[dict[str, Any]]:
    return list(stages.read_record(layout.root / TEMPORARY_BUCKETS).get("buckets", ()))


def _note_temporary_buckets(layout: Layout, buckets: list[dict[str, Any]]) -> None:
    file = layout.root / TEMPORARY_BUCKETS
    known = stages.read_record(file).get("buckets", [])
    if any(bucket not in known for bucket in buckets):
        stages.write_record(file, {"buckets": known + [bucket for bucket in buckets if bucket not in known]})


def _clear_the_way(layout: Layout, wanted: Wishes) -> None:
    """First of all, or a copy to a place that was a mount would land in the bucket."""
    from ..node import bucket_mounts
    from ..node.buckets import Bucket

    digests = {bucket.destination: bucket.mount_digest for bucket in map(Bucket.from_json, wanted.buckets)}
    paths = {os.path.realpath(places.find(layout, one)): digests.get(one) for one in wanted.destinations or ()}
    with programs.exclusively(layout.root / "files.lock"):
        bucket_mounts.clear_the_way(layout, paths)


def _compare(layout: Layout, copy: dict[str, Any], wishes: Wishes, keepsakes: Keepsakes) -> dict[str, Any]:
    """`stale` is None when the node needs the list itself, and not only its digest."""
    destination, is_file, check_mode = copy["destination"], copy["is_file"], wishes.check_mode
    if check_mode or is_file:
        path = (places.find if check_mode else places.file)(layout, destination)
    else:
        path = places.folder(layout, destination, keepsakes)
    folder = path.parent if is_file else path
    in_place = not os.access(folder, os.W_OK)
    last = sent_lists.last(layout, copy["name"])
    if not last.place and last.packed and not check_mode:  # an earlier release did not note it
        last.place = str(path)
        sent_lists.keep(layout, copy["name"], last)
    is_known = (last.digest, last.place or str(path)) == (copy["digest"], str(path))
    if not is_known and copy["packed"] is None:
        return {"folder": str(folder), "stale": None, "in_place": in_place}
    wanted = last if is_known else SentList(copy["digest"], copy["packed"], str(path))
    stale = trees.differing(folder, {name or path.name: entry for name, entry in wanted.entries.items()})
    spared = set()
    set_up_at = _set_up_at(layout) if stale and is_known and wishes.spare_patches else 0
    if set_up_at and set_up_at >= sent_lists.kept_at(layout, copy["name"]):  # or the list may never have arrived
        spared = {name for name in stale if _is_patched(last, "" if is_file else name, set_up_at, files_only=True)}
        stale = [name for name in stale if name not in spared]
    if not check_mode:
        if stale:
            stages.forget(layout, sent_lists.STAGE)
            _make_way(layout, wanted, last, [""] if is_file else stale, keepsakes, is_file and in_place)
            if copy["name"] == "workdir":
                git_checkout.forget(layout)
        if not is_known:
            sent_lists.keep(layout, copy["name"], wanted)
    return {"folder": str(folder), "stale": stale, "in_place": in_place, "spared": bool(spared)}


def _set_up_at(layout: Layout) -> int:
    setup = layout.stages / SETUP_STAGE
    return setup.stat().st_mtime_ns if setup.exists() else 0


def _is_patched(last: SentList, name: str, set_up_at: int, files_only: bool = False) -> bool:
    """Whether it was changed on the node after it was sent, and before `setup` ended."""
    found = trees.entry_of(last.path_of(name)) if name in last.entries else None
    if found is None or trees.same(last.entries[name], found) or last.earlier.get(name) == found:
        return False
    if files_only and not (stat.S_ISREG(found[0]) and stat.S_ISREG(last.entries[name][0])):
        return False
    return os.lstat(last.path_of(name)).st_ctime_ns <= set_up_at


def _make_way(
    layout: Layout, wanted: SentList, last: SentList, stale: list[str], keepsakes: Keepsakes, in_place: bool
) -> None:
    set_up_at = _set_up_at(layout)
    new_folders: set[str] = set()
    for name in stale:
        path = wanted.path_of(name)
        found = None if name.rpartition("/")[0] in new_folders else trees.entry_of(path)
        if stat.S_ISDIR(wanted.entries[name][0]):
            new_folders.add(name)
        if found is None or trees.is_by_product(name):
            continue
        is_patched = last.place == wanted.place and _is_patched(last, name, set_up_at)
        if is_patched:
            stages.forget(layout, SETUP_STAGE)  # what `setup` patched is about to be replaced, so it must patch again
        if not stat.S_ISDIR(found[0]) and (is_patched or last.holds(path, found)):
            wanted.earlier[name] = found
        else:
            keepsakes.make_way(path, in_place)


def _fetch(layout: Layout, reply: Reply, wanted: Wishes, keepsakes: Keepsakes) -> bool:
    changed = False
    if wanted.buckets:
        from ..node import buckets

        for bucket in map(buckets.Bucket.from_json, wanted.buckets):
            fetched = True  # a copy that fails may have brought some files
            try:
                fetched = buckets.ensure(layout, bucket, reply.say, wanted.check_mode, keepsakes)
            finally:
                if fetched and bucket.mode == "COPY" and not wanted.check_mode:
                    sent_lists.note_fetch(layout)
            changed |= fetched
    if wanted.web_files:
        from ..node import web_files

        for web_file in wanted.web_files:
            changed |= web_files.ensure(layout, **web_file, check_mode=wanted.check_mode, keepsakes=keepsakes)
    return changed


def _container(layout: Layout, reply: Reply, wanted: Wishes) -> stages.Outcome:
    generation = stages.finished(layout).get(SETUP_CONTAINER_STAGE, "")
    if not (wanted.container or (wanted.replaces and (generation or layout.container.exists()))):
        return stages.Outcome(False)
    from ..node import allotment, containers, unpacked_image

    engine = containers if allotment.gpus(os.environ) is None else unpacked_image
    outcome = engine.ensure(layout, containers.ContainerRequest(**wanted.container), reply.say, wanted.check_mode)
    if generation != (engine.generation(layout) or "") and not wanted.check_mode:
        stages.forget(layout, SETUP_STAGE)  # what it installed is in another container, or in none
        stages.mark_done(layout, SETUP_CONTAINER_STAGE, engine.generation(layout) or "")
    return outcome
