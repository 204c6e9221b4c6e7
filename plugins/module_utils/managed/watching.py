"""Follows a managed job on its cluster, and tells a preemption from a failure and from a short loss of contact."""

from __future__ import annotations

import contextlib
import threading
import time
from collections.abc import Callable
from typing import Any

from ..cluster.failures import NoCapacityError, UnreachableError
from ..cluster.model import Machine
from ..cluster.provider import Provider
from ..engine import history, locate
from ..engine.environment import Environment
from ..engine.model import Cluster
from ..engine.nodes import Node, open_nodes
from ..engine.request import Request
from ..errors import SkyError
from ..parallel import outcomes
from ..providers import registry
from ..task.model import Resources
from . import own_hosts
from .clusters import Ended

POLL_SECONDS = 4.0
# A cluster that its provider calls healthy may be out of touch for this long.
SILENCE_SECONDS = 45.0
_HOLD = {"hold": "jobs-controller", "seconds": 600}


def _provider_of(env: Environment, machine: Machine) -> Provider:
    """That of the user's own hosts never asks a host again that was silent once, so it is made anew."""
    name = machine.place.provider
    return registry.load(name, env.context(name)) if name == own_hosts.PROVIDER else env.provider(name)


class Listings:
    """One listing of a region serves all the jobs that run there."""

    def __init__(self) -> None:
        self._kept: dict[str, tuple[float, float, list[Machine]]] = {}
        self._locks: dict[str, threading.Lock] = {}

    def running_ids(self, env: Environment, like: Machine) -> set[str]:
        provider = env.provider(like.place.provider)
        account = repr((like.place.provider, like.place.region, provider.context.settings))
        with self._locks.setdefault(account, threading.Lock()):
            kept = self._kept.get(account)
            # By both clocks, as the steady one stands still while a laptop sleeps.
            if not kept or max(time.monotonic() - kept[0], time.time() - kept[1]) > POLL_SECONDS:
                kept = (time.monotonic(), time.time(), _provider_of(env, like).machines(None, like.place))
                self._kept[account] = kept
            return {machine.id for machine in kept[2] if machine.state == "running"}


class Watcher:
    def __init__(self, env: Environment, request: Request, listings: Listings, stop: threading.Event) -> None:
        self.env, self.request = env, request
        self.listings = listings
        self.stop = stop
        self.cluster = Cluster(request.cluster)
        self.on_seen: Callable[[], None] = lambda: None  # each time that the provider lists its machines
        self._silent_since: float | None = None
        self._cut_off_at = float("-inf")

    def follow(self, job: int, offset: int, on_log: Callable[[int, bytes], None]) -> Ended:
        if verdict := self._find():
            return verdict
        with open_nodes(self.env, self.cluster) as nodes:
            follower = _Follower(nodes[0], job, offset, on_log)
            follower.start()
            try:
                while follower.is_alive():
                    if self.stop.is_set():
                        return Ended("INTERRUPTED")
                    silent_since = follower.silent_since
                    if reason := self._loss(nodes[1:], silent_since and time.monotonic() - silent_since):
                        return Ended("LOST", reason)
                    deadline = time.monotonic() + POLL_SECONDS
                    while follower.is_alive() and not self.stop.is_set() and time.monotonic() < deadline:
                        follower.join(0.25)
            finally:
                follower.quit()
            return self._judge(follower.result(), nodes)

    def await_loss(self) -> None:
        if self._find():
            return
        with open_nodes(self.env, self.cluster) as nodes:
            while not self._loss(nodes) and not self.stop.wait(POLL_SECONDS):
                pass

    def _find(self) -> Ended | None:
        """A provider that does not answer is waited for: it may well be running the job."""
        while not self.stop.is_set():
            with contextlib.suppress(SkyError):
                self.cluster = locate.find(self.env, self.request)
                status = self.cluster.status
                return None if status == "UP" else Ended("LOST", f"Its cluster is {status}.")
            self.stop.wait(POLL_SECONDS)
        return Ended("INTERRUPTED")

    def _loss(self, nodes: list[Node], silence: float | None = None) -> str | None:
        try:
            running = self.listings.running_ids(self.env, self.cluster.machines[0])
            # The shared listing may be older than the cluster, so a fresh one must agree.
            if not running.issuperset(each.id for each in self.cluster.machines) and (gone := self._machines_gone()):
                return gone
            history.saw(self.env, self.request, self.cluster.machines)
            self.on_seen()
        except SkyError:  # it may be the controller that is cut off, and then a head's silence means nothing
            self._cut_off_at = time.monotonic()
        # The head of a running job is heard through its log, and a cloud's workers by the head.
        asked = [node for node in nodes if node.is_head or node.channel.is_local]
        answers = outcomes(lambda node: node.agent.call_once("nodes.is_alive", _HOLD if node.is_head else {}), asked)
        if False in answers:
            return f"The processes of {asked[answers.index(False)].name} are gone."
        is_silent = any(isinstance(answer, Exception) for answer in answers)
        self._silent_since = (self._silent_since or time.monotonic()) if is_silent else None
        silence = max(silence or 0, time.monotonic() - self._silent_since if self._silent_since else 0)
        silence = min(silence, time.monotonic() - self._cut_off_at)
        return f"Its head has not answered for {silence:.0f} s." if silence > SILENCE_SECONDS else None

    def _machines_gone(self) -> str | None:
        head = self.cluster.machines[0]
        provider = _provider_of(self.env, head)
        is_own = head.place.provider == own_hosts.PROVIDER
        listed = self._claimed_hosts(provider, head) if is_own else provider.machines(self.env.key, head.place)
        if listed is None:
            return None
        now = {each.id: each for each in listed}
        for machine in self.cluster.machines:
            found = now.get(machine.id)
            if found is None or found.state != "running":
                return f"{machine.id} is {found.state if found else 'gone'}. {(found and found.reason) or ''}".strip()
        return None

    def _claimed_hosts(self, provider: Provider, head: Machine) -> list[Machine] | None:
        """None leaves a silent host to the limit on silence. With no other host to go to, it is waited for."""
        try:
            return provider.machines(self.env.key)
        except UnreachableError:
            try:
                provider.offers(Resources(region=head.place.region), 1)
            except NoCapacityError as error:
                raise UnreachableError(str(error)) from error
            return None

    def _judge(self, job: dict[str, Any], nodes: list[Node]) -> Ended:
        broke_off = job["status"] == "FAILED_DRIVER" or job["reason"] == "node_lost"
        if broke_off or job["status"] in ("FAILED", "FAILED_SETUP"):
            # A machine that is being taken away ends the job's processes first, and its peers then fail too.
            if any(code >= 128 or code < 0 for code in job["exit_codes"]):
                time.sleep(POLL_SECONDS)
            with contextlib.suppress(SkyError):
                if gone := self._machines_gone():
                    return Ended("LOST", gone)
            # A node that the head has missed for so long is not worth more tries.
            answers = outcomes(lambda node: _is_alive(node, insist=not broke_off), nodes)
            if any(answer is not True for answer in answers):
                return Ended("LOST", job["message"] if broke_off else "A node was lost as the job failed.")
        status = "BROKEN" if broke_off else job["status"]
        return Ended(status, job["message"] or "", job["exit_codes"], job["last_lines"])


def _is_alive(node: Node, insist: bool) -> Any:
    return node.agent.call("nodes.is_alive") if insist else node.agent.call_once("nodes.is_alive", {})


class _Follower(threading.Thread):
    """Reads the log to the job's end, through any number of dropped connections."""

    def __init__(self, head: Node, job: int, offset: int, on_log: Callable[[int, bytes], None]) -> None:
        super().__init__(daemon=True)
        self.silent_since: float | None = None
        self._agent = head.runtime_agent
        self._asked = {"job_id": job, "offset": offset, "until_end": True, "tail": 0}
        self._on_log = on_log
        self._quitting = threading.Event()
        self._outcome: dict[str, Any] | Exception = SkyError("The job was not followed to its end.")

    def run(self) -> None:
        while not self._quitting.is_set():
            try:
                self._agent.call_once("jobs.find", {"job_id": self._asked["job_id"]})
                self.silent_since = None
                self._outcome = self._agent.call_once("jobs.follow", self._asked, self._receive)
                return
            except SkyError:
                self.silent_since = self.silent_since or time.monotonic()
                self._quitting.wait(1)
            except Exception as error:
                self._outcome = error
                return

    def quit(self) -> None:
        self._quitting.set()
        while self.is_alive():
            self._agent.abort()
            self.join(0.1)

    def result(self) -> dict[str, Any]:
        if isinstance(self._outcome, Exception):
            raise self._outcome
        return self._outcome

    def _receive(self, offset: int, data: bytes) -> None:
        self._on_log(offset, data)
        self._asked["offset"] = offset
