"""Decides whether a task's `setup` runs."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Mapping
from dataclasses import asdict
from typing import TYPE_CHECKING

from ..node.stages import digest_of
from ..parallel import outcomes
from ..skylet.job_spec import SETUP_STAGE
from ..task.model import Task
from . import files, locate
from .nodes import Node, open_nodes, raise_failures

if TYPE_CHECKING:
    from .run import Run

# See `agent.files`, which is too much to load for three names.
_FILES_STAGE, _CONTAINER_STAGE, _PATCHED_STAGE = "sent", "setup-container", "patched"


def weigh(run: Run, task: Task, accelerators: float) -> tuple[str | None, bool]:
    """The digest under which `setup` is queued, if it is, and whether a node has yet to run it."""
    mode, known = run.request.get("setup", "auto"), run.journal.nodes
    if mode == "never":
        run.say("Skipping setup: sky_setup is never.")
        return None, False
    if run.check_mode and 0 not in known:
        return None, True
    digest, due = _where_due(run, task, accelerators, everywhere=mode == "always")
    if not run.check_mode and any(_PATCHED_STAGE in known[index]["stages"] for index in due):
        files.send(run, workdir_only=False, before_setup=True)  # a patch can't be applied twice
        digest, due = _where_due(run, task, accelerators, everywhere=mode == "always")
    if mode == "always" and not run.check_mode:
        _on_nodes(run, lambda node: node.agent.call("files.forget_setup"))
    if done := len(known) - len(due):
        where = f" on {done} of {len(known)} nodes" if due else ""
        run.say(f"Skipping setup{where}: nothing has changed since it last ran. sky_setup=always runs it anyway.")
    return digest, bool(due)


def _where_due(run: Run, task: Task, accelerators: float, everywhere: bool) -> tuple[str, list[int]]:
    known = run.journal.nodes
    if not run.check_mode and _FILES_STAGE not in known.get(0, {}).get("stages", ()):
        _on_nodes(run, _learn, lambda node: node.is_head or node.index not in known)
    digest = _digest(task, files.setup_inputs(run), accelerators, known[0]["stages"])
    return digest, [index for index in known if everywhere or known[index]["stages"].get(SETUP_STAGE) != digest]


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


def _on_nodes(run: Run, work: Callable[[Node], object], is_meant: Callable[[Node], bool] = bool) -> None:
    def visit(node: Node) -> None:
        with contextlib.closing(node.agent):
            node.reach()
            work(node)

    with open_nodes(run, locate.require(run, up=True)) as nodes:
        raise_failures(outcomes(visit, filter(is_meant, nodes)))
