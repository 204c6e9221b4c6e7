"""`download`: a job's logs, or paths on the nodes, into a folder for each rank."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

from ..errors import InputError, SkyError
from ..node import views
from ..parallel import outcomes
from ..remote.inbox import Inbox
from . import job_names, locate
from .environment import Environment
from .model import Job, Part
from .nodes import Node, open_nodes, raise_failures
from .outcomes import of_download
from .request import Request
from .sending.delivery import nodes_at_once
from .staying_awake import staying_awake

_LOG_OF_A_RANK = re.compile(r"(rank|setup)-(\d+)\.log")


def download(env: Environment, request: Request) -> tuple[list[str], bool]:
    """The paths on the controller, and whether any of them changed."""
    paths, changed = _fetch(env, request)
    env.note(Part("downloaded", paths))
    env.differs(*(paths if changed else ()))
    env.say(of_download(paths, changed, env.check_mode))
    return paths, changed


def _fetch(env: Environment, request: Request) -> tuple[list[str], bool]:
    paths, wanted = request.get("paths", []), job_names.at_most_one(request, "download takes one job")
    for path in paths:
        try:
            views.normal(path)
        except InputError:
            raise InputError(f"sky_paths: {path} leads out of the home folder. Give an absolute path.") from None
    name = re.sub(r"/|^\.+$", "_", request.cluster.name)
    folder = request.get("dest") or Path.cwd() / "sky_downloads" / name
    with (
        open_nodes(env, locate.require(env, request, up=True)) as nodes,
        staying_awake([] if env.check_mode else nodes) as hold,
    ):
        head = nodes[0]
        agent = head.agent if paths and wanted is None else head.runtime_agent
        head.reach(agent)
        if not env.check_mode:
            agent.call("awake.stay", **hold)
        if paths and wanted is None:
            return _fetch_paths(env, nodes, paths, folder)
        env.note(Job(job := job_names.find(head, wanted)))
        if not paths:
            return _fetch_logs(env, head, job, folder)
        return _fetch_paths(env, [nodes[index] for index in job["nodes"] if index < len(nodes)] or nodes, paths, folder)


def _arrived(env: Environment, inbox: Inbox, names: list[str]) -> list[str]:
    if inbox.missed:
        env.warn(
            f"{len(inbox.missed)} file(s) were removed or rewritten on the node during the download, "
            f"such as {inbox.missed[0]}. They did not arrive: download again."
        )
    return [str(path) for path in map(inbox.path_of, names) if path not in inbox.missed]


def _fetch_logs(env: Environment, head: Node, job: dict[str, Any], folder: Path) -> tuple[list[str], bool]:
    """The head holds them all. The log of the whole job goes with rank 0."""
    by_rank: dict[int, list[list[Any]]] = {}
    for name, *facts in head.runtime_agent.call("results.logs", folder=job["log_dir"]):
        found = _LOG_OF_A_RANK.fullmatch(name)
        by_rank.setdefault(int(found[2]) if found else 0, []).append([f"job-{int(job['id'])}/{name}", *facts])
    if not by_rank:
        env.warn(f"Job {job['id']} is {job['status']}, and has no log.")
    fetched, changed = [], False
    for rank, entries in sorted(by_rank.items()):
        inbox = Inbox(folder / f"rank-{rank}", env.check_mode)
        changed |= inbox.fetch(head.runtime_agent, entries)
        fetched += _arrived(env, inbox, [entry[0] for entry in entries])
    return fetched, changed


def _fetch_paths(env: Environment, nodes: list[Node], paths: list[str], folder: Path) -> tuple[list[str], bool]:
    """A path may be on some nodes only, as a checkpoint often is."""
    fetched: dict[int, list[str]] = {}
    seen: set[str] = set()
    readable: set[str] = set()

    def from_node(rank: int) -> bool:
        node, inbox = nodes[rank], Inbox(folder / f"rank-{rank}", env.check_mode)
        try:
            node.reach()
            answers = node.agent.call("results.listing", paths=paths)
            changed = inbox.fetch(node.agent, [entry for answer in answers for entry in answer["entries"]])
        finally:
            if not node.is_head:  # the hold ends with the head's
                node.agent.close()
        seen.update(path for path, answer in zip(paths, answers, strict=True) if answer["tops"])
        skipped = [name for answer in answers for name in answer["skipped"]]
        readable.update(path for path, answer in zip(paths, answers, strict=True) if answer["entries"])
        fetched[rank] = _arrived(
            env, inbox, [top for answer in answers for top in answer["tops"] if top not in skipped]
        )
        if skipped:
            env.warn(
                f"Rank {rank}: left out {len(skipped)} link(s) to folders or unreadable file(s), such as {skipped[0]}."
            )
        return changed

    results = outcomes(from_node, range(len(nodes)), nodes_at_once())
    raise_failures(results)
    if missing := [path for path in paths if path not in seen]:
        others = f" The rest is in {folder}." if seen and not env.check_mode else ""
        raise InputError(
            f"sky_paths: no node has {', '.join(missing)}. Paths start in the workdir, or with ~/.{others}"
        )
    if unread := [path for path in paths if path not in readable]:
        raise SkyError(f"sky_paths: {', '.join(unread)} can't be read on any node. Check its owner and permissions.")
    return [path for rank in sorted(fetched) for path in fetched[rank]], any(results)
