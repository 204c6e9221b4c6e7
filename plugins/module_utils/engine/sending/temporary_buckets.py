"""Buckets with `persistent: false`.

One is deleted only if it holds the mark that this cluster left when it created it. So the lists that lead to it,
on the controller, on the head and in the task, need not be trusted, and any of them will do.
"""

from __future__ import annotations

import contextlib
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from ...errors import SkyError
from ...node import stores
from ...node.rclone import MARK_FILE, NoBucketError, Rclone
from ...node.stages import read_record, write_record
from ...node.stores import Access
from ..environment import Environment
from ..model import Cluster
from ..nodes import open_nodes
from ..request import Request
from . import bucket_marks, buckets
from .buckets import Bucket


def _ledger(env: Environment) -> Path:
    """It outlasts the cluster, which may end by itself."""
    return env.home / "buckets" / f"{env.key}.json"


def entry_for(request: Request, bucket: Bucket) -> dict[str, Any]:
    """Where the bucket is, without any credential."""
    return asdict(bucket_marks.address_of(bucket.access, request.environ))


def remember(env: Environment, entries: list[dict[str, Any]]) -> None:
    known = read_record(_ledger(env)).get("buckets", [])
    if new := [entry for entry in entries if entry not in known]:
        write_record(_ledger(env), {"buckets": known + new})


def mark(env: Environment, client: Rclone) -> None:
    client.ask("rcat", _mark_of(client), env.key.encode())


def is_ours(env: Environment, client: Rclone) -> bool:
    with contextlib.suppress(NoBucketError):
        return client.ask("cat", _mark_of(client)) == env.key
    return False


def _mark_of(client: Rclone) -> str:
    return replace(client.location, path=MARK_FILE).for_rclone()


def ask_the_head(env: Environment, cluster: Cluster) -> None:
    """For a controller that did not launch the cluster. Only where `down` logs in to the machines anyway."""
    with contextlib.suppress(SkyError), open_nodes(env, cluster) as nodes:
        remember(env, nodes[0].agent.call_once("files.temporary_buckets", {}))


def delete(env: Environment, request: Request) -> bool:
    """Returns whether one was deleted, or would be. One that can't be stays in the ledger for the next `down`."""
    entries = list(read_record(_ledger(env)).get("buckets", ()))
    given: dict[str, str] = {}
    for task in request.tasks:
        given |= buckets.given_variables(task)
        passing = replace(task, buckets=tuple(mount for mount in task.buckets if not mount.persistent))
        with contextlib.suppress(SkyError):  # a task that could never launch made no bucket
            entries += [entry_for(request, bucket) for bucket in buckets.of_task(request, passing)]
    changed, left = False, []
    for entry in (entry for number, entry in enumerate(entries) if entry not in entries[:number]):
        access = Access.from_json(entry)
        access = replace(access, given={**stores.relevant(access.location.store, given), **access.given})
        try:
            client = Rclone(access, request.environ)
            if is_ours(env, client):
                changed = True
                if not env.check_mode:
                    client.purge(last=MARK_FILE)
                    env.say(f"Deleted the bucket {access.location.url}")
        except SkyError as error:
            left.append(entry)
            env.warn(f"A bucket that was to end with the cluster is left: {error} Run down again with its credentials.")
    if not env.check_mode:
        if left:
            write_record(_ledger(env), {"buckets": left})
        else:
            _ledger(env).unlink(missing_ok=True)
    return changed
