"""One Slurm cluster: what it has, our jobs on it, and the changes that we make to them."""

from __future__ import annotations

import contextlib
import math
import threading
import time
from collections.abc import Sequence

from ...cluster.failures import ProviderError, UnreadableReplyError
from ...cluster.model import Machine
from . import allocations, capacity
from .allocations import Allocation
from .login import Login
from .survey import Survey

_SURVEY_KEPT_SECONDS = 10.0  # one plan asks once for each of the task's alternatives
_LOG_BYTES = 1500
_REQUESTS_OF_SQUEUE = 2  # it asks for the partitions too


class Site:
    def __init__(self, login: Login, poll_seconds: float) -> None:
        self.login = login
        self.name = login.name
        self.poll_seconds = poll_seconds
        self._turn = threading.Lock()
        self._listings: dict[str | None, tuple[float, list[Allocation]]] = {}  # by key; until we change something
        self._survey: tuple[float, Survey] | None = None
        self._nodes: dict[tuple[int, str], list[tuple[str, str]]] = {}  # by job and its list of nodes

    def survey(self) -> Survey:
        if self._survey is None or time.monotonic() > self._survey[0] + _SURVEY_KEPT_SECONDS:
            self._survey = time.monotonic(), Survey(self.name, self.login.ask("survey", capacity.FIELDS))
        return self._survey[1]

    def allocations(self, key: str | None) -> list[Allocation]:
        """Oldest first, with those that have just ended. All waits come here, so here slurmctld is spared."""
        with self._turn:
            good_until, found = self._listings.get(key, (-math.inf, []))
            if time.monotonic() < good_until:
                return found
            lines = self.login.ask("jobs", allocations.FIELDS)
            if "job" not in lines:  # an empty listing has one empty line
                raise UnreadableReplyError(f"The login node of {self.name} did not run squeue for us.", "region")
            ours = (each for each in map(Allocation.parse, lines["job"]) if each and key in (None, each.key))
            found = sorted(ours, key=lambda each: each.job)
            if any(each.state != "running" and not each.has_ended for each in found):
                polls = _REQUESTS_OF_SQUEUE if any(each.is_queued for each in found) else 1
                self._listings[key] = time.monotonic() + polls * self.poll_seconds, found
            return found

    def machines_of(self, found: Sequence[Allocation]) -> list[Machine]:
        running = {(each.job, each.node_list) for each in found if each.state == "running"}
        if unknown := running - self._nodes.keys():
            lines = self.login.ask("addresses", *sorted({node_list for _job, node_list in unknown}))
            lists = {words[0]: words[1:] for words in map(str.split, lines.get("list", ()))}
            addresses = {words[0]: words[1] for words in map(str.split, lines.get("address", ())) if words[1:]}
            for job, node_list in unknown:
                self._nodes[job, node_list] = [(node, addresses.get(node, node)) for node in lists.get(node_list, ())]
        return [
            machine
            for each in found
            if not each.has_ended
            for machine in each.machines(self.name, self._nodes.get((each.job, each.node_list), ()))
        ]

    def submit(self, folder: str, words: Sequence[str], script: str) -> int:
        self._listings.clear()
        return int(self.login.ask_once("submit", folder, *words, stdin=script.encode())["job"][-1].split()[-1])

    def cancel(self, jobs: Sequence[int]) -> None:
        self._listings.clear()
        self.login.run("scancel", *jobs)

    def withdraw(self, job: int) -> None:
        """For a job that may not be listed. An operator's plain scancel would take anyone's job of that number."""
        self._listings.clear()
        self.login.run("sh", "-c", 'exec scancel --user="$(id -u)" "$1"', "sh", job)

    def update(self, job: int, **fields: object) -> None:
        self._listings.clear()
        self.login.run("scontrol", "update", f"JobId={job}", *(f"{name}={value}" for name, value in fields.items()))

    def take_log(self, allocation: Allocation) -> str:
        """What a job that has failed left, if anything."""
        with contextlib.suppress(ProviderError):
            take = f'printf "\\0"; tail -c {_LOG_BYTES} "$1" && rm -f "$1"'
            return self.login.run("sh", "-c", take, "sh", allocation.log).partition("\0")[2].strip()
        return ""
