"""Brings every node's files up to date, all at once."""

from __future__ import annotations

import os
import resource
import tempfile
import threading
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any

from ...errors import SkyError
from ...node import keepsakes
from ...parallel import outcomes
from ...task.model import GitWorkdir
from .. import locate
from ..environment import Environment
from ..model import Nodes
from ..nodes import Node, open_nodes, raise_failures, with_facts
from ..request import Request
from ..staying_awake import staying_awake
from . import checks, copies
from .shared_disk import SharedDisk
from .wishes import Wishes

_DESCRIPTORS_PER_NODE = 16
_LINES_IN_A_DIFF = 50


def nodes_at_once() -> int:
    limit = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    return 64 if limit == resource.RLIM_INFINITY else max(1, min(64, (limit - 64) // _DESCRIPTORS_PER_NODE))


def deliver(
    env: Environment, request: Request, known: Nodes, workdir_only: bool, replaces: bool, spare_patches: bool
) -> Nodes:
    locate.require(env, request, known.cluster, up=True)
    with (
        open_nodes(env, known) as nodes,
        tempfile.TemporaryDirectory() as scratch,
        ThreadPoolExecutor(2) as meanwhile,
        staying_awake([] if env.check_mode else nodes, known.hold) as hold,
    ):
        wishes = Wishes(env, request, workdir_only, replaces, nodes[0], spare_patches)
        delivery = _Delivery(wishes, Path(scratch), meanwhile, hold, SharedDisk(nodes))
        results = outcomes(delivery.serve, nodes, nodes_at_once())
        delivery.shared.clear()
    if delivery.kept:
        env.warn(_kept_in_words(delivery.kept))
    raise_failures(results)
    env.differs(*[line for _index, lines in sorted(delivery.differences.items()) for line in lines])
    return replace(with_facts(known, nodes), changed=any(results) or delivery.filled.result())


def _kept_in_words(kept: dict[int, set[str]]) -> str:
    names = sorted(set().union(*kept.values()))
    shown = ", ".join(name.encode(errors="replace").decode() for name in names[:3]) + ", ..." * (len(names) > 3)
    return (
        f"Sent files replace {sum(map(len, kept.values()))} that had been written on the cluster. "
        f"Those are kept in ~/{keepsakes.FOLDER} on node {', '.join(map(str, sorted(kept)))}: {shown}"
    )


class _Delivery:
    """The controller lists its folders and fills buckets while the connections are being made."""

    def __init__(
        self, wishes: Wishes, scratch: Path, meanwhile: ThreadPoolExecutor, hold: dict[str, Any], shared: SharedDisk
    ) -> None:
        self.wishes, self.shared = wishes, shared
        self.env, self.request, self.task = wishes.env, wishes.request, wishes.task
        listed = copies.wanted(self.task, wishes.workdir_only)
        self.listed = meanwhile.submit(copies.list_entries, listed, wishes.taken, [str(self.env.home)])
        self.copies = [copy for copy in listed if copy.name == "workdir" or not wishes.workdir_only]
        self.filled: Future[bool] = meanwhile.submit(wishes.fill_buckets)
        self.differences: dict[int, list[str]] = {}
        self.kept: dict[int, set[str]] = {}
        self._hold = hold
        self._scratch = scratch
        self._pack: Path | SkyError | None = None
        self._packing = threading.Lock()

    def serve(self, node: Node) -> bool:
        try:
            node.reach()
            self.listed.result()
            stay_awake = self._hold if node.is_head and not self.env.check_mode else None
            return self._update(node, {**self.wishes.of(node), "stay_awake": stay_awake})
        finally:
            if not node.is_head:  # the hold ends with the head's
                node.agent.close()

    def _call(self, node: Node, function: str, **arguments: Any) -> dict[str, Any]:
        answer = dict(node.agent.call(function, **arguments))
        if kept := [*answer["kept"], *answer.get("finished", {}).get("kept", ())]:
            self.kept.setdefault(node.index, set()).update(kept)
        return answer

    def _update(self, node: Node, wishes: dict[str, Any]) -> bool:
        survey = self._survey(node, wishes, with_lists=False)
        if any(one["stale"] is None for one in survey["copies"]):
            survey = self._survey(node, wishes, with_lists=True)
        if survey["lacks"]:
            self.differences[node.index] = [f"{node.name}: {line}" for line in self._describe(survey)]
            if self.env.check_mode:
                return True
            self._install(node, survey["programs"])
            if survey["commit"]:
                survey["stages"] = self._send_commit(node, survey["root"])
            self._send_copies(node, survey["copies"])
        self.filled.result()
        if self.wishes.workdir_only:
            finished = {"changed": False, "notes": [], "stages": survey["stages"]}
        else:
            finished = survey.get("finished") or self._call(node, "files.finish", wishes=wishes)
        for note in finished["notes"]:
            node.say(note)
        if node.known_facts:
            node.known_facts["stages"] = finished["stages"]
        if finished["changed"]:
            self.differences.setdefault(node.index, []).append(f"{node.name}: a download, a bucket or the container")
        return bool(survey["lacks"] or finished["changed"])

    def _describe(self, survey: dict[str, Any]) -> list[str]:
        lines = [f"the program {name}" for name in survey["programs"]]
        if survey["commit"] and self.wishes.commit:
            lines.append(f"commit {self.wishes.commit.id}")
        for copy, one in zip(self.copies, survey["copies"], strict=True):
            lines += [copy.destination if copy.is_file else f"{copy.destination}/{path}" for path in one["stale"]]
        more = [f"and {len(lines) - _LINES_IN_A_DIFF} more"] * (len(lines) > _LINES_IN_A_DIFF)
        return [line.encode(errors="replace").decode() for line in lines[:_LINES_IN_A_DIFF]] + more

    def _survey(self, node: Node, wishes: dict[str, Any], with_lists: bool) -> dict[str, Any]:
        described = [copy.describe(with_lists) for copy in self.copies]
        may_finish = not self.wishes.has_named_buckets
        return self._call(node, "files.survey", copies=described, wishes=wishes, may_finish=may_finish)

    def _install(self, node: Node, programs: list[str]) -> None:
        if programs and node.channel.is_local:
            raise SkyError(
                f"{self.task.origin} needs {' and '.join(programs)} on this machine. Install it, as with apt."
            )
        if programs and node.shares_machine:
            raise SkyError(
                f"{self.task.origin} needs {' and '.join(programs)} on {node.name}, where Skylaunch installs no "
                "system package. Ask the administrators, or put a copy on the PATH in your ~/.bashrc there."
            )
        if programs:
            from ...remote import packages
            from ...remote.package_facts import Package

            request = self.request
            needed = [Package(name, command=name) for name in programs]
            packages.install(
                node.channel, needed, (), request.get("apt_mirrors"), self.env.say, proxy=request.get("proxy")
            )

    def _send_commit(self, node: Node, root: str) -> dict[str, str]:
        """Returns the node's stages."""
        from ...remote import transfer
        from ...remote.git import Repository

        workdir, commit = self.task.workdir, self.wishes.commit
        if not isinstance(workdir, GitWorkdir) or commit is None:
            return {}
        with self._packing:
            if self._pack is None:
                try:
                    self._pack = Repository(workdir.url, checks.git_environment(self.request, self.task)).pack(
                        commit, self._scratch
                    )
                except SkyError as error:
                    self._pack = SkyError(f"{self.task.locate('workdir')}: {error}")
        if isinstance(self._pack, SkyError):
            raise self._pack
        transfer.send_file(node.channel, str(self._pack), root, commit.pack_name)
        return dict(self._call(node, "files.check_out", commit=vars(commit))["stages"])

    def _send_copies(self, node: Node, lacking: list[dict[str, Any]]) -> None:
        from ...remote import transfer

        for copy, one in zip(self.copies, lacking, strict=True):
            if one["stale"] and copy.is_file:
                name = os.path.basename(one["stale"][0])
                if one["in_place"] or not self.shared.pass_on(node, copy, [name], one["folder"]):
                    transfer.send_file(node.channel, copy.source, one["folder"], name, one["in_place"])
            elif stale := set(one["stale"]):
                # Only what we listed: a node does not get to name files of the controller.
                paths = [path for path in copy.entries if path in stale]
                if not self.shared.pass_on(node, copy, paths, one["folder"]):
                    transfer.send_entries(node.channel, copy.source, paths, one["folder"])
