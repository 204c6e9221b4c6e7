"""Takes one replica from its launch to the moment that it has to go. Each step is safe to repeat."""

from __future__ import annotations

import logging
import random
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, Protocol

from ..errors import SkyError
from ..serving.probe import verdict
from ..task.service_model import Probe
from .clusters import Ended, Launched, Preference, ReplicaWish, Target
from .keeping import Keeper
from .serve_files import ServiceFiles, free_port
from .serve_model import Replica, Version

log = logging.getLogger(__name__)
_SHARED_PORTS = range(20000, 30000)  # above Ray's, and below those of endpoints and of outgoing connections
_RENEWAL_SECONDS, _RETRY_SECONDS = 300.0, 30.0
_EAGER_SECONDS = 1.0  # between probes of a replica that takes no traffic

Ask = Callable[[Probe, str, int], "str | None"]


@dataclass(frozen=True)
class Setback:
    kind: Literal["failed", "lost", "no_resource", "refused", "over_cap"]
    message: str
    hourly_cost: float | None = None  # the least that it would have cost


class Overseer(Protocol):
    files: ServiceFiles
    ask: Ask

    def wish_for(self, replica: Replica) -> ReplicaWish: ...
    def lease_seconds(self) -> float: ...
    def note_answer(self, replica: Replica, problem: str | None) -> None: ...


class ReplicaLife:
    def __init__(
        self, keeper: Keeper[Replica], overseer: Overseer, replica: Replica, version: Version, probe: Probe
    ) -> None:
        self.keeper, self.overseer, self.clusters = keeper, overseer, keeper.scheduler.clusters
        self.replica, self.version, self.probe = replica, version, probe
        self.target = Target(replica.cluster, replica.folder)
        self._silence: Setback | None = None
        self._answered_at = time.time() if replica.ready_at else None  # what an earlier daemon saw last is not known
        self._lease_ends_at = self._renew_at = 0.0

    def run(self, stop: threading.Event) -> Setback | None:
        """None if `stop` came from outside."""
        if self.replica.host is None:
            launched = self.keeper.launch(self.target, self._preference(), self._say, stop)
            if launched.outcome != "up":
                kind = "failed" if launched.outcome == "broken" else launched.outcome
                return None if kind == "interrupted" else Setback(kind, launched.message, launched.hourly_cost)
            self._settle_in(launched)
        done = threading.Event()
        self._keep_lease()
        threading.Thread(target=self._escort, args=(stop, done), daemon=True).start()
        try:
            ended = self._serve(stop)
        finally:
            done.set()
        if ended.status == "INTERRUPTED":
            return self._silence
        return Setback("lost" if ended.status == "LOST" else "failed", ended.message or f"Its job is {ended.status}.")

    def _preference(self) -> Preference:
        with self.keeper.lock:
            return Preference(replica=self.overseer.wish_for(self.replica))

    def _say(self, message: str) -> None:
        self.overseer.files.say(self.replica.number, message)

    def _settle_in(self, launched: Launched) -> None:
        replica = self.replica
        with self.keeper.lock:
            replica.place, replica.hourly_cost = launched.place, launched.hourly_cost
            replica.billing_since, replica.accelerator = launched.created_at or time.time(), launched.accelerator
            replica.port = launched.port or self._port_on_this_machine()
            replica.host = launched.host
            self.keeper.save()

    def _port_on_this_machine(self) -> int:
        """It must be free, or the probe would take another program for the replica."""
        taken = {each.port for each in self.keeper.members}
        others = [port for port in random.sample(_SHARED_PORTS, 200) if port not in taken]
        if port := free_port([self.version.port] if self.version.has_fixed_port else others):
            return port
        raise SkyError(
            f"Port {self.version.port} is in use on this machine. Have the server listen on $SKYLAUNCH_PORT."
        )

    def _serve(self, stop: threading.Event) -> Ended:
        replica, target, files = self.replica, self.target, self.overseer.files
        envs = {"SKYPILOT_SERVE_REPLICA_ID": str(replica.number), "SKYLAUNCH_PORT": str(replica.port)}
        if replica.job is None:
            # As a job of its own, since the time that a replica has for its first answer begins after it.
            ended = self.keeper.run_setup(target, envs, lambda offset, data: files.append(replica.number, data), stop)
            if ended.status != "SUCCEEDED":
                return ended
            job = self.clusters.submit(target, f"{replica.cluster}-run", replica.cluster, envs, ("run",))
            with self.keeper.lock:
                replica.job, replica.started_at = job, time.time()
                self.keeper.save()
        return self.keeper.insist(lambda: self._watch(stop), target, stop) or Ended("INTERRUPTED")

    def _watch(self, stop: threading.Event) -> Ended:
        number, files = self.replica.number, self.overseer.files

        def on_log(offset: int, data: bytes) -> None:
            files.copy(number, offset, data)

        ended = self.clusters.watch(self.target, self.replica.job or 0, files.copied_so_far(number), on_log, stop)
        if ended.status != "SUCCEEDED":
            return ended
        self._say("Its run has ended with 0. If that left no server behind, the readiness probe will tell.")
        self.clusters.await_loss(self.target, stop)
        return Ended("INTERRUPTED") if stop.is_set() else Ended("LOST", "Its cluster is gone.")

    def _escort(self, stop: threading.Event, done: threading.Event) -> None:
        """Renews the lease and asks the probe, whose interval may be longer than a lease."""
        interval, asked_at = self.probe.interval_seconds, time.monotonic()
        while not done.wait(min(interval, _RETRY_SECONDS if self.replica.is_answering else _EAGER_SECONDS)):
            try:
                self._keep_lease()
                if self.replica.is_answering and time.monotonic() - asked_at < interval:
                    continue
                asked_at = time.monotonic()
                if self.replica.started_at and (silence := self._take_pulse(self.replica.started_at)):
                    self._silence = Setback("failed", silence)
                    stop.set()
                    return
            except Exception:
                log.exception("Could not probe %s", self.replica.cluster)

    def _take_pulse(self, started_at: float) -> str | None:
        """Returns why the replica is given up, if it is."""
        replica, probe = self.replica, self.probe
        problem = self.overseer.ask(probe, replica.host or "", replica.port or 0)
        self.overseer.note_answer(replica, problem)
        if problem is None:
            self._answered_at = time.time()
        elif verdict(probe, time.time(), started_at, self._answered_at) == "failed":
            if self._answered_at is None:
                return f"It was not ready within initial_delay_seconds ({probe.initial_delay_seconds:g}): {problem}."
            return f"It has not been ready for {time.time() - self._answered_at:.0f} s: {problem}."
        return None

    def _keep_lease(self) -> None:
        seconds, now = self.overseer.lease_seconds(), time.time()
        outlasts_budget = now + seconds + _RETRY_SECONDS < self._lease_ends_at
        if now < self._renew_at and not outlasts_budget:
            return
        try:
            self.clusters.renew_lease(self.target, seconds)
            self._lease_ends_at, self._renew_at = now + seconds, now + min(_RENEWAL_SECONDS, seconds / 3)
        except (SkyError, OSError) as error:  # one that is lost is noticed by its watcher
            log.warning("Could not renew the lease of %s: %s", self.replica.cluster, error)
            self._lease_ends_at, self._renew_at = 0.0, now + _RETRY_SECONDS
