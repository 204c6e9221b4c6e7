"""Keeps a number of clusters alive: the workers of a pool, or the replicas of a service.

A member is saved before its cluster is launched, and forgotten only once that is seen gone. So a controller that is
killed at any point leaves no cluster behind, and makes none twice.
"""

from __future__ import annotations

import logging
import re
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Generic, Protocol, TypeVar

from ..cluster.identity import slug
from ..errors import SkyError
from ..waiting import Say, backoff
from .clusters import Ended, Launched, Preference, Target
from .interfaces import Scheduling
from .model import Worker

log = logging.getLogger(__name__)
Member = TypeVar("Member", bound=Worker)
Outcome = TypeVar("Outcome")


class Roster(Protocol):
    next_number: int


def cluster_name(name: str, number: int, folder: str) -> str:
    return f"{slug(name, 40)}-{number}-{folder[:6]}"


def is_members_name(cluster: str, name: str) -> bool:
    return bool(re.fullmatch(rf"{re.escape(slug(name, 40))}-\d+-[0-9a-f]{{6}}", cluster))


class Keeper(ABC, Generic[Member]):
    """Each member has a thread. Any other thread calls with `lock` held."""

    def __init__(self, scheduler: Scheduling, lock: threading.RLock, roster: Roster, members: list[Member]) -> None:
        self.scheduler, self.lock, self.members = scheduler, lock, members
        self.is_saved = True
        self._roster = roster
        self._stops: dict[int, threading.Event] = {}

    @abstractmethod
    def store(self) -> None:
        """Write the state, with its members."""

    @abstractmethod
    def live(self, member: Member, target: Target, stop: threading.Event) -> None:
        """Bring the member up, or take it over, and return when it has to go."""

    @abstractmethod
    def note_breakage(self, message: str, member: Member) -> None:
        """Machines may have been rented, and were of no use."""

    @abstractmethod
    def note_leftover(self, message: str, member: Member) -> None:
        """Its cluster could not be deleted, which is tried again."""

    @abstractmethod
    def forget(self, member: Member) -> None:
        """Its cluster is gone, and it has left `members`. Called with the lock held."""

    def take_over(self) -> None:
        for member in list(self.members):
            self._tend(member)

    def add(self, member: Member) -> bool:
        """`member` has the roster's next number."""
        self.members.append(member)
        self._roster.next_number += 1
        self.save()
        if self.is_saved:
            self._tend(member)
        else:  # the next daemon would not know of its machines
            self.members.remove(member)
            self._roster.next_number -= 1
        return self.is_saved

    def end(self, member: Member) -> None:
        member.state = "ending"
        self.save()
        self._stops[member.number].set()

    def save(self) -> None:
        """If that fails, the members go on, and the next turn tries again."""
        try:
            self.store()
            self.is_saved = True
        except (OSError, SkyError):
            if self.is_saved:
                self.scheduler.disk.make_room()
            self.is_saved = False

    def launch(self, target: Target, preference: Preference, say: Say, stop: threading.Event) -> Launched:
        with self.scheduler.launch_slot(stop) as granted:
            return self.scheduler.clusters.launch(target, preference, say, stop) if granted else Launched("interrupted")

    def run_setup(
        self, target: Target, envs: dict[str, str], on_log: Callable[[int, bytes], None], stop: threading.Event
    ) -> Ended:
        clusters = self.scheduler.clusters
        job = clusters.submit(target, target.cluster, target.cluster, envs, ("setup",))
        return Ended("SUCCEEDED") if job is None else clusters.watch(target, job, 0, on_log, stop)

    def insist(self, watch: Callable[[], Outcome], target: Target, stop: threading.Event) -> Outcome | None:
        """An error of the controller's own must not end a cluster that is at work. None if `stop` came first."""
        pauses = backoff(self.scheduler.first_pause, 60)
        while True:
            try:
                return watch()
            except Exception:
                log.exception("Could not watch the cluster %s", target.cluster)
            if stop.wait(next(pauses)):
                return None

    def _tend(self, member: Member) -> None:
        self._stops[member.number] = threading.Event()
        threading.Thread(target=self._see_through, args=(member,), daemon=True).start()

    def _see_through(self, member: Member) -> None:
        target = Target(member.cluster, member.folder)
        try:
            if member.state != "ending":
                self.live(member, target, self._stops[member.number])
        except Exception as error:
            self.note_breakage(str(error), member)
        with self.lock:
            self.end(member)
        for pause in backoff(self.scheduler.first_pause, 60):
            try:
                self.scheduler.clusters.down(target)
                break
            except Exception as error:  # a cluster is never given up
                self.note_leftover(str(error), member)
                time.sleep(pause)
        with self.lock:
            self.members.remove(member)
            del self._stops[member.number]
            self.forget(member)
            self.save()
