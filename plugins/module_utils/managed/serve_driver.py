"""Keeps one service as it was ordered. It has a thread of its own, and each replica has one.

A replica has traffic only once it answers, and is deleted only after the balancer has shown it to have none left.
"""

from __future__ import annotations

import json
import logging
import threading
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from ..errors import SkyError
from ..node.cleanup import remove_tree
from ..node.stages import read_record
from ..plan.columns import dollars
from ..serving import probe, scaling
from ..serving.balancer import Backend, Balancer, Front, Traffic
from ..task.service_model import Probe, Scaling
from . import rollout, submission
from .clusters import ReplicaWish, Target
from .interfaces import Scheduling
from .keeping import Keeper, cluster_name
from .replica_life import Ask, ReplicaLife, Setback
from .serve_files import CONTROLLER, ServiceFiles
from .serve_model import BLUE_GREEN, Replica, ServiceOrder, ServiceState, Version
from .serve_setbacks import Setbacks

log = logging.getLogger(__name__)
LEASE_SECONDS = 3600.0
DRAIN_SECONDS = 600.0
_GRACE_SECONDS = 60.0  # so that a controller which is there sees the budget's end before its replicas do


@dataclass(frozen=True)
class Tools:
    balancer_in: Callable[[Path], Balancer] = Balancer
    ask: Ask = probe.ask
    turn_seconds: float = 0.5


class ServiceDriver(Keeper[Replica]):
    def __init__(self, scheduler: Scheduling, order: ServiceOrder, state: ServiceState, tools: Tools) -> None:
        super().__init__(scheduler, threading.RLock(), state, state.replicas)
        self.ordered = order  # the scheduler's latest word, which the next turn takes up
        self.order, self.state = order, state
        self.files, self.ask = ServiceFiles(scheduler.store.folder, order.name), tools.ask
        self.is_over = False
        self._balancer, self._turn_seconds = tools.balancer_in(self.files.balancer), tools.turn_seconds
        self._setbacks = Setbacks(state, scheduler.first_pause)
        self._requests = scaling.RateWindow()
        self._retired: set[str] = set()
        self._stored = ""
        self._is_shut = False
        with self.lock:
            self.take_over()
        threading.Thread(target=self._run, daemon=True).start()

    def _run(self) -> None:
        while not self.is_over:
            try:
                self._take_turn()
            except Exception:  # requests flow without it, and the next turn may do better
                log.exception("Could not look after the service %s", self.order.name)
            time.sleep(self._turn_seconds)

    def _take_turn(self) -> None:
        with self.lock:
            self._take_up(self.ordered)
            self._mind_budget()
            backends = [self._as_backend(each) for each in self.members if each.state == "ready"]
            draining = [each for each in self.members if each.draining_since is not None]
        if self.order.is_ending or self.state.is_spent:
            self._shut()
            return
        traffic = self._balance(backends)
        with self.lock:
            if traffic:
                self._note_traffic(traffic, backends, draining)
                self._converge(self.state.goal(self.order), traffic)
            self._retire_unused()
            self.save()

    def _take_up(self, order: ServiceOrder) -> None:
        self.order, state, latest = order, self.state, order.latest
        if state.applied != latest.number:
            state.applied, state.failed, state.message, state.balancer_trouble = latest.number, {}, None, None
            state.is_rolled_out = state.made_room = False
            self._setbacks.start_afresh()
            self._say(f"Version {latest.number} is wanted.")

    def _mind_budget(self) -> None:
        budget, state = self.order.max_total_cost, self.state
        state.is_spent = budget is not None and state.cost_so_far() >= budget
        if state.is_spent:
            self._remark(f"The budget of {dollars(budget)} is spent. To go on, raise sky_max_total_cost.")

    def _shut(self) -> None:
        if not self._is_shut:
            self._is_shut = self._attempt(self._balancer.stop)
        with self.lock:
            self.state.is_rolled_out = False
            for replica in self.members:
                if replica.state != "ending":
                    self.end(replica)
            self.save()
            if self.order.is_ending and self._is_shut and self.is_saved and not self.members:
                for version in self.order.versions:
                    submission.retire(self.scheduler.store.submission(version.folder))
                remove_tree(self.files.folder)
                self.is_over = True

    def _balance(self, backends: list[Backend]) -> Traffic | None:
        order, answers, self._is_shut = self.order, list[Traffic](), False

        def sync() -> None:
            pem = self.files.certificate(order.tls_digest).read_text() if order.tls_digest else None
            front = Front(**order.front)
            front = replace(front, source_ranges=tuple(front.source_ranges), tls_pem=pem)
            answers.append(self._balancer.sync(front, backends))

        return answers[0] if self._attempt(sync) else None

    def _attempt(self, use_balancer: Callable[[], None]) -> bool:
        trouble = None
        try:
            use_balancer()
        except (SkyError, OSError) as error:
            trouble = str(error)
        with self.lock:
            if trouble and trouble != self.state.balancer_trouble:
                self._say(trouble)
            self.state.balancer_trouble = trouble
        return trouble is None

    def _as_backend(self, replica: Replica) -> Backend:
        return Backend(replica.number, replica.host or "", replica.port or 0, replica.serves, self._capacity(replica))

    def _capacity(self, replica: Replica) -> float:
        name, count = replica.accelerator or (None, 1)
        return scaling.capacity(Scaling(**self.state.goal(self.order).scaling), name, count)

    def _note_traffic(self, traffic: Traffic, backends: list[Backend], draining: list[Replica]) -> None:
        """`draining` are those that were so before the balancer was asked."""
        self._requests.add(time.time(), traffic.new_requests)
        taking = {each.id for each in backends if each.takes_traffic} - traffic.down
        for replica in self.members:
            replica.takes_traffic = replica.number in taking
        for replica in draining:
            left = traffic.in_flight.get(replica.number, 0)
            if replica.state != "ending" and (not left or time.time() - (replica.draining_since or 0) > DRAIN_SECONDS):
                cut = f", with {left} request(s) that took too long" if left else ""
                self._say(f"Replica {replica.number} is being deleted{cut}.")
                self.end(replica)

    def _converge(self, goal: Version, traffic: Traffic) -> None:
        state, rule = self.state, Scaling(**goal.scaling)
        current = [each for each in self.members if each.folder == goal.folder and each.state != "ending"]
        count = self._follow_load(rule, current, traffic)
        # With no replica, a broken version would not show until the next request.
        awaits_proof = not self._is_proven(goal) and rule.maximum > 0
        count = max(count, int(awaits_proof))
        least = min(count, rule.minimum) + rule.overprovision
        count = self._under_cap(count, rule, current)
        ready_spot = sum(each.is_spot and each.is_answering for each in current)
        wanted, needed = scaling.mix(rule, count, goal.uses_spot, ready_spot), count + rule.overprovision
        # A version that may yet fail does not shrink the service.
        carried = max(needed, len(self.members)) if awaits_proof else needed
        moves = rollout.plan(self.members, goal.folder, wanted, carried, self.order.mode)
        for replica in moves.keep:
            replica.version, replica.draining_since = goal.number, None
            replica.is_admitted |= moves.admits
            self._setbacks.note_steady(replica)
        for replica in moves.drain:
            self._drain(replica)
        is_alone = all(each.folder == goal.folder for each in moves.old)
        if is_alone and self._is_proven(goal):
            state.settled = goal.number
        has_enough = sum(each.takes_traffic for each in moves.keep) >= least
        state.is_rolled_out = is_alone and has_enough and not awaits_proof
        if state.is_rolled_out and not moves.missing and all(each.is_answering for each in moves.keep):
            state.message = None
        if moves.missing and not state.has_failed(goal):
            self._replenish(goal, moves)

    def _follow_load(self, rule: Scaling, current: list[Replica], traffic: Traffic) -> int:
        now, is_busy = time.time(), bool(traffic.waiting or any(traffic.in_flight.values()))
        rate = self._requests.rate(now)
        wanted = scaling.wanted_for_load(rule, rate, is_busy, map(self._capacity, current))
        before = scaling.Target(**self.state.target) if self.state.target else scaling.Target(rule.minimum)
        # Clients that wait for a replica send nothing more, which is no lull.
        wanted = max(wanted, before.count) if traffic.waiting else wanted
        after = scaling.settle(rule, before, wanted, now)
        if after.count != before.count:
            self._say(f"Going from {before.count} to {after.count} replica(s), at {rate:.3g} requests a second.")
        self.state.target = asdict(after)
        return after.count

    def _under_cap(self, count: int, rule: Scaling, current: list[Replica]) -> int:
        """Launches keep within the cap, so only one that was lowered makes a difference here."""
        cap, prices = self.order.max_hourly_cost, [each.hourly_cost or 0 for each in current]
        if cap is None or (fitting := len(rollout.within_cap(sorted(prices, reverse=True), cap))) == len(prices):
            return count
        self._remark(f"sky_max_hourly_cost ({dollars(cap)}) has room for only {fitting} of the replicas.")
        return min(count, max(fitting - rule.overprovision, 0))

    def _drain(self, replica: Replica) -> None:
        if replica.state == "ready":
            replica.draining_since = time.time()
            self._say(f"Replica {replica.number} gets no new requests.")
        else:
            self._say(f"Replica {replica.number} is no longer needed.")
            self.end(replica)

    def _replenish(self, goal: Version, moves: rollout.Moves) -> None:
        is_proven, starting = self._is_proven(goal), [each for each in moves.keep if each.state == "starting"]
        if why := self._setbacks.why_give_up(is_proven, self.order.retry_seconds):
            if not starting:
                self._give_up(goal, why)
            return
        due = [is_spot for is_spot in moves.missing if self._setbacks.is_due(is_spot)]
        if moves.old and not is_proven:  # one replica shows whether the version works
            due = [] if starting else due[:1]
        caps, obstacle = self._fit(goal, due)
        if goal.is_on_own_machines and self.state.lacking_since and not due:
            obstacle = "No host is free for another replica."
        for is_spot, cap in zip(due, caps if not self.scheduler.disk.is_full() else [], strict=False):
            self._add(goal, is_spot, cap)
        is_moving = any(each.state != "ready" or each.draining_since for each in self.members)
        if obstacle and not is_moving:
            self._make_room(goal, moves, obstacle)

    def _fit(self, goal: Version, due: list[bool]) -> tuple[list[float | None], str | None]:
        """The price cap of each launch that has room, and what is in the way of the others."""
        if goal.has_fixed_port:
            is_taken = any(
                each.port == goal.port or (each.folder == goal.folder and each.host is None) for each in self.members
            )
            return ([], f"Only one replica can listen on port {goal.port}.") if due and is_taken else ([None], None)
        if (cap := self.order.max_hourly_cost) is None:
            return [None] * len(due), None
        held = sum((each.hourly_cost if each.host else each.price_cap) or 0 for each in self.members)
        prices = [self._setbacks.known_price(is_spot) or goal.hourly_cost or 0 for is_spot in due]
        caps = rollout.within_cap(prices, cap - held)
        obstacle = f"sky_max_hourly_cost ({dollars(cap)}) leaves no room for another replica."
        return [*caps], obstacle if len(caps) < len(due) else None

    def _make_room(self, goal: Version, moves: rollout.Moves, obstacle: str) -> None:
        """One old replica goes before its successor comes. The next goes only once that has answered."""
        state = self.state
        if not moves.old or state.made_room:
            state.lacking_since = state.lacking_since or time.time()
            if not (state.message and goal.is_on_own_machines):  # there, the launch has said more
                self._remark(obstacle)
        elif not moves.admits and goal == self.order.latest and self.order.mode == BLUE_GREEN:
            self._remark(obstacle)
            self._give_up(goal, "blue_green needs room for both versions at once, which rolling does not")
        else:
            state.made_room, state.lacking_since = True, None
            self._say(f"{obstacle} So an old one goes first.")
            self._drain(moves.old[-1])

    def _give_up(self, goal: Version, why: str) -> None:
        state = self.state
        verdict = f"Version {goal.number} has failed: {why}."
        state.failed[str(goal.number)] = "\n".join(filter(None, [verdict, state.message]))
        state.is_rolled_out = state.made_room = False
        self._setbacks.start_afresh()
        following = state.goal(self.order)
        self._say(verdict + (f" Version {following.number} serves on." if following != goal else ""))

    def _add(self, goal: Version, is_spot: bool, cap: float | None) -> None:
        number = self.state.next_number
        replica = Replica(number, cluster_name(self.order.name, number, goal.folder), goal.folder)
        replica.version, replica.is_spot, replica.price_cap = goal.number, is_spot, cap
        if self.add(replica):
            self._say(f"Launching replica {number} of version {goal.number}{', on spot machines' if is_spot else ''}.")

    def _is_proven(self, version: Version) -> bool:
        settled = self.order.version(self.state.settled)
        return version.folder in (self.state.proven, settled and settled.folder)

    def _retire_unused(self) -> None:
        order, settled = self.order, self.order.version(self.state.settled)
        used = {order.latest.folder, settled and settled.folder, *(each.folder for each in self.members)}
        for folder in {each.folder for each in order.versions} - used - self._retired if self.is_saved else ():
            submission.retire(self.scheduler.store.submission(folder))
            self._retired.add(folder)

    def _say(self, message: str) -> None:
        self.files.say(CONTROLLER, message)

    def _remark(self, message: str) -> None:
        """For `serve_status` too."""
        if message != self.state.message:
            self.state.message = message
            self._say(message)

    def _version_of(self, replica: Replica) -> Version:
        return next(each for each in reversed(self.order.versions) if each.folder == replica.folder)

    def _note_setback(self, replica: Replica, setback: Setback) -> None:
        with self.lock:
            replica.is_answering = False
            if replica.state == "ending" or replica.draining_since is not None:
                return
            what = {"failed": "has failed", "lost": f"was lost in {replica.place}"}.get(setback.kind, "got no machines")
            self.files.say(replica.number, setback.message)
            self._remark(f"Replica {replica.number} {what}. {setback.message}")
            if replica.folder == (goal := self.state.goal(self.order)).folder:
                self._setbacks.note(replica, setback, self._is_proven(goal))
            self.end(replica)

    # What `Keeper` and `ReplicaLife` ask for.

    def store(self) -> None:
        if (text := json.dumps(self.state.to_json())) != self._stored and not self.is_over:
            self.scheduler.store.save_service(self.order.name, text)
            self._stored = text

    def live(self, member: Replica, target: Target, stop: threading.Event) -> None:
        hidden = read_record(self.scheduler.store.submission(member.folder) / submission.SECRETS)
        life = ReplicaLife(self, self, member, self._version_of(member), Probe(**hidden["probe"]))
        if setback := life.run(stop):
            self._note_setback(member, setback)

    def note_breakage(self, message: str, member: Replica) -> None:
        self._note_setback(member, Setback("failed", message))

    def note_leftover(self, message: str, member: Replica) -> None:
        with self.lock:
            self._remark(f"Replica {member.number} could not be deleted, so that is tried again. {message}")

    def forget(self, member: Replica) -> None:
        self.state.cost += member.cost_so_far()
        if member.host and self.state.goal(self.order).is_on_own_machines and member.draining_since is not None:
            self.state.lacking_since = None
            self._setbacks.end_pauses()
        self.files.drop_old_logs(each.number for each in self.members)

    def wish_for(self, replica: Replica) -> ReplicaWish:
        order = self.order
        peers = [each for each in self.members if each.is_spot and each.folder == replica.folder]
        peers = [each for each in peers if each.state != "ending"]
        return ReplicaWish(
            self._version_of(replica).port,
            replica.is_spot,
            replica.price_cap,
            needs_price=replica.price_cap is not None or order.max_total_cost is not None,
            taken=[each.place for each in peers if each.place] + self._setbacks.shunned_places(),
            ahead=sum(each.place is None and each.number < replica.number for each in peers),
            balancer_place=order.balancer_place,
            balancer_addresses=order.balancer_addresses,
        )

    def lease_seconds(self) -> float:
        """No longer than the budget lasts, so that this holds with no controller."""
        with self.lock:
            budget, hourly = self.order.max_total_cost, sum(each.hourly_cost or 0 for each in self.members)
            if budget is None or not hourly:
                return LEASE_SECONDS
            return min(LEASE_SECONDS, max(0.0, budget - self.state.cost_so_far()) / hourly * 3600 + _GRACE_SECONDS)

    def note_answer(self, replica: Replica, problem: str | None) -> None:
        with self.lock:
            if replica.state == "ending" or replica.is_answering == (problem is None):
                return
            replica.is_answering = problem is None
            self._say(f"Replica {replica.number} " + (f"is not ready: {problem}." if problem else "is ready."))
            if replica.state == "starting":
                replica.state, replica.ready_at = "ready", time.time()
                self._note_first_answer(replica)
            self.save()

    def _note_first_answer(self, replica: Replica) -> None:
        if replica.folder == (goal := self.state.goal(self.order)).folder:
            if not self._is_proven(goal):
                self.state.failures = 0
            self.state.proven, self.state.made_room = goal.folder, False
            self._setbacks.note_ready(replica)
