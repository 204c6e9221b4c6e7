"""Decides whether a task's `setup` runs."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Mapping
from dataclasses import asdict

from ..node.stages import digest_of
from ..parallel import outcomes
from ..skylet.job_spec import SETUP_STAGE
from ..task.model import Task
from . import files
from .environment import Environment
from .model import Nodes
from .nodes import Node, open_nodes, raise_failures, with_facts
from .request import Request

# See `agent.files`, which is too much to load for three names.
_FILES_STAGE, _CONTAINER_STAGE, _PATCHED_STAGE = "sent", "setup-container", "patched"


def weigh(env: Environment, request: Request, known: Nodes, accelerators: float) -> tuple[str | None, bool]:
    """The digest under which `setup` is queued, if it is, and whether a node has yet to run it."""
    mode = request.get("setup", "auto")
    if mode == "never":
        env.say("Skipping setup: sky_setup is never.")
        return None, False
    if env.check_mode and 0 not in known.facts:
        return None, True
    known = _with_fingerprint(env, files.with_commit(request, known))
    digest, due = _where_due(request, known, accelerators)
    if not env.check_mode and any(_PATCHED_STAGE in known.facts[index]["stages"] for index in due):
        known = _with_fingerprint(env, files.undo_patches(env, request, known))  # a patch can't be applied twice
        digest, due = _where_due(request, known, accelerators)
    if mode == "always" and not env.check_mode:
        _on_nodes(env, known, lambda node: node.agent.call("files.forget_setup"))
    if done := len(known.facts) - len(due):
        where = f" on {done} of {len(known.facts)} nodes" if due else ""
        env.say(f"Skipping setup{where}: nothing has changed since it last ran. sky_setup=always runs it anyway.")
    return digest, bool(due)


def _with_fingerprint(env: Environment, known: Nodes) -> Nodes:
    if env.check_mode or _FILES_STAGE in known.facts.get(0, {}).get("stages", ()):
        return known
    return _on_nodes(env, known, _learn, lambda node: node.is_head or not node.known_facts)


def _where_due(request: Request, known: Nodes, accelerators: float) -> tuple[str, list[int]]:
    commit, everywhere = known.cluster.sources.commit, request.get("setup") == "always"
    digest = _digest(request.task, commit.id if commit else None, accelerators, known.facts[0]["stages"])
    stages = {index: facts["stages"] for index, facts in known.facts.items()}
    return digest, [index for index in stages if everywhere or stages[index].get(SETUP_STAGE) != digest]


def _digest(task: Task, commit: str | None, accelerators: float, head: Mapping[str, str]) -> str:
    """Of all that `setup` can see. Every node gets the same files, so the head speaks for them."""
    mounts = [[mount.destination for mount in task.file_mounts], [asdict(bucket) for bucket in task.buckets]]
    on_the_head = [head.get(_FILES_STAGE), head.get(_CONTAINER_STAGE)]
    return digest_of([task.setup, {**task.envs, **task.secrets}, accelerators, commit, mounts, on_the_head])


def _learn(node: Node) -> None:
    """A launch that has sent nothing new knows this already."""
    node.learn_facts()
    if node.is_head:
        node.facts["stages"][_FILES_STAGE] = node.agent.call("files.fingerprint")


def _on_nodes(
    env: Environment, known: Nodes, work: Callable[[Node], object], is_meant: Callable[[Node], bool] = bool
) -> Nodes:
    def visit(node: Node) -> None:
        with contextlib.closing(node.agent):
            node.reach()
            work(node)

    with open_nodes(env, known) as nodes:
        raise_failures(outcomes(visit, filter(is_meant, nodes)))
        return with_facts(known, nodes)
