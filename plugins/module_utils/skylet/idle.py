"""Decides when the cluster has been idle, or has lived, long enough."""

from __future__ import annotations

import logging
import os
import time
from collections.abc import Callable

from ..node import holds, lease, reserve
from ..node.logins import logins
from . import store
from .context import Context
from .log_reading import LogReader
from .scheduler import Scheduler

log = logging.getLogger(__name__)

# An old rule of 0 minutes must not end a cluster that has just come up, or cut off a follower of the last skylet.
START_GRACE_SECONDS = 30.0
_LOGIN_CHECK_SECONDS = 10.0
_PART = "the idle rule"


class IdleWatch:
    def __init__(
        self,
        context: Context,
        scheduler: Scheduler,
        logs: LogReader,
        logged_in: Callable[[], object] = logins,
    ) -> None:
        self._context, self._scheduler, self._logs, self._logged_in = context, scheduler, logs, logged_in
        self._started = self._last_active = time.monotonic()
        self._next_login_check = 0.0
        self._last_failure = ""
        self._last_rule: object = None
        self._inherited_rule = self._rule = self._rule_stamp()
        self.ending_lock: int | None = None

    def _rule_stamp(self) -> tuple[int, int] | None:
        try:
            status = os.stat(holds.idle_rule_file(self._context.layout))
        except FileNotFoundError:
            return None
        return status.st_ino, status.st_mtime_ns

    def restart_timer(self) -> None:
        self._last_active = time.monotonic()
        self._inherited_rule = None

    def seconds_left(self) -> float | None:
        """Until the idle rule fires, if nothing happens. None without a rule, and while the cluster is busy or held."""
        layout = self._context.layout
        rule = holds.idle_rule(layout)
        if not rule or self._scheduler.is_busy() or holds.is_held(layout):
            return None
        idle_for = time.monotonic() - max(self._last_active, self._scheduler.last_busy)
        return max(0.0, float(rule["idle_minutes"]) * 60 - idle_for)

    def await_ending(self) -> str:
        self._context.vitals.expect(_PART)
        while not (verb := self.take_turn()):
            time.sleep(0.5)
        reserve.make_room(self._context.layout)
        self._context.store.save()
        return verb

    def take_turn(self) -> str | None:
        """A check that keeps failing counts as stuck."""
        try:
            self._context.store.save()
            verb = self.check()
        except Exception as error:
            if repr(error) != self._last_failure:  # twice a second, it would fill the disk
                log.exception("Could not check the idle rule")
            self._last_failure = repr(error)
            if reserve.is_lack_of_room(error):
                reserve.make_room(self._context.layout)
            return None
        self._context.vitals.expect(_PART)
        return verb

    def check(self) -> str | None:
        """Returns `stop` or `down` if the ending has now begun."""
        settings = self._context.settings
        can_end = (settings.end_command or settings.has_watchdog) and not settings.ended_from_outside
        if can_end and settings.expires_at is not None and time.time() >= settings.expires_at:
            return self._expire()
        if can_end and lease.has_lapsed(self._context.layout):
            self._expire()
            return "down"
        self._scheduler.expire_unqueued()
        if not can_end:
            return None
        with self._scheduler.lock:
            rule = holds.idle_rule(self._context.layout)
            if rule != self._last_rule and holds.read_idle_rule(self._context.layout)[1]:
                log.warning("The idle rule's file is damaged. Until autostop sets a rule, this one holds: %s", rule)
            self._last_rule = rule
            if not rule or not self._is_due(rule["idle_minutes"] * 60, rule["wait_for"]):
                return None
            self.ending_lock = holds.begin_ending(self._context.layout)
        if self.ending_lock is None:
            return None
        log.info("Idle for %s minutes", rule["idle_minutes"])
        return "down" if rule["down"] else "stop"

    def _is_due(self, seconds: float, wait_for: str) -> bool:
        now, stamp = time.monotonic(), self._rule_stamp()
        if stamp != self._rule or self._scheduler.is_busy() or holds.is_held(self._context.layout):
            self._rule, self._last_active = stamp, now
            return False
        due = now - max(self._last_active, self._scheduler.last_busy) >= seconds
        if wait_for == "jobs_and_ssh" and self._context.settings.watch_logins and (due or now > self._next_login_check):
            self._next_login_check = now + _LOGIN_CHECK_SECONDS
            if self._logged_in():
                self._last_active = now
                return False
        just_started = stamp == self._inherited_rule and now - self._started < START_GRACE_SECONDS
        return due and not just_started and not self._logs.is_followed()

    def _expire(self) -> str:
        log.info("The cluster has reached the end of its lifetime")
        with self._scheduler.lock:
            self.ending_lock = holds.begin_ending(self._context.layout, despite_holds=True)
        try:
            self._scheduler.cancel([job.id for job in self._context.store.jobs(store.UNFINISHED)], "expired")
            deadline = time.monotonic() + START_GRACE_SECONDS  # for the logs to reach their followers and their bucket
            while time.monotonic() < deadline and (self._scheduler.is_busy() or self._logs.is_followed()):
                time.sleep(0.2)
        except Exception:
            log.exception("Could not cancel the jobs. The cluster ends all the same")
        return "down" if self._context.settings.down_on_expiry else "stop"
