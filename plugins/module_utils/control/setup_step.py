"""Decides whether a task's `setup` runs."""

from __future__ import annotations

from collections.abc import Mapping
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

# See `agent.files`, which is too much to load for two names.
_FILES_STAGE, _CONTAINER_STAGE = "sent", "setup-container"


def weigh(run: Run, task: Task, accelerators: float) -> tuple[str | None, bool]:
    """The digest under which `setup` is queued, if it is, and whether a node has yet to run it."""
    mode, known = run.request.get("setup", "auto"), run.journal.nodes
    if mode == "never":
        run.say("Skipping setup: sky_setup is never.")
        return None, False
    if not run.check_mode and (mode == "always" or _FILES_STAGE not in known.get(0, {}).get("stages", ())):
        with open_nodes(run, locate.require(run, up=True)) as nodes:
            asked = [node for node in nodes if mode == "always" or node.is_head or node.index not in known]
            raise_failures(outcomes(lambda node: _ask(node, forget=mode == "always"), asked))
    if 0 not in known:
        return None, True
    digest = _digest(task, files.setup_inputs(run), accelerators, known[0]["stages"])
    done = 0 if mode == "always" else sum(facts["stages"].get(SETUP_STAGE) == digest for facts in known.values())
    if done:
        where = "" if done == len(known) else f" on {done} of {len(known)} nodes"
        run.say(f"Skipping setup{where}: nothing has changed since it last ran. sky_setup=always runs it anyway.")
    return digest, done < len(known)


def _digest(task: Task, commit: str | None, accelerators: float, head: Mapping[str, str]) -> str:
    """Of all that `setup` can see. Every node gets the same files, so the head speaks for them."""
    mounts = [[mount.destination for mount in task.file_mounts], [asdict(bucket) for bucket in task.buckets]]
    on_the_head = [head.get(_FILES_STAGE), head.get(_CONTAINER_STAGE)]
    return digest_of([task.setup, {**task.envs, **task.secrets}, accelerators, commit, mounts, on_the_head])


def _ask(node: Node, forget: bool) -> None:
    """A launch that has sent nothing new knows all this already."""
    try:
        node.reach()
        node.learn_facts()
        if forget:
            node.agent.call("files.forget_setup")
        if node.is_head:
            node.facts["stages"][_FILES_STAGE] = node.agent.call("files.fingerprint")
    finally:
        node.agent.close()
