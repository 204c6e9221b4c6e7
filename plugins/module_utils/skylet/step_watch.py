"""Follows one step from the head: starts it, copies its log, passes on a stop and learns how it ended."""

from __future__ import annotations

import contextlib
import logging
import threading
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from ..node import reserve
from ..node.backlog import KEPT_BYTES, gap_mark
from .context import Context
from .merged_log import MergedLog, write_at
from .ray_link import AwayError, RefusedError
from .settings import Host

log = logging.getLogger(__name__)

SILENCE_SECONDS = 35.0  # with the grace of the other ranks, a dead worker fails its job within a minute
REJOIN_SECONDS = 90.0  # after Ray restarted on the head
NO_RAY_SECONDS = 600.0
PEER_START_SECONDS = 10.0
UNKNOWN_CODE = -1
_SMALL_NEWS = 16 * 1024


class _LostError(Exception):
    pass


class StepWatch:
    def __init__(
        self,
        context: Context,
        host: Host,
        key: str,
        source: str,
        log_file: Path,
        merged: MergedLog | None,
        on_change: Callable[[], None],
    ) -> None:
        self.host, self.key, self.source, self.log_file = host, key, source, log_file
        self._context, self._merged, self._on_change = context, merged, on_change
        self._last_answer = time.monotonic()
        self._offset = log_file.stat().st_size if log_file.exists() else 0
        self._stop_sent = self.merge_is_behind = self._has_skipped = False
        self.must_stop = False
        self.give_up = False  # do not wait for a host that is away
        self.started = False
        self._start_is_over = threading.Event()
        self.pid: int | None = None
        self.code = UNKNOWN_CODE
        self.how: str | None = None  # exited, unfinished, stopped, interrupted, skipped, lost or refused
        self.detail = ""
        self.disk_full = False  # when its command ended
        self.survivors = ""
        self._lost_there = self._lost_here = 0
        self.ended_at = 0.0
        self.busy = False

    @property
    def failed(self) -> bool:
        return self.how not in (None, "stopped", "skipped") and (self.code != 0 or self.how != "exited")

    @property
    def lost_bytes(self) -> int:
        """Of its output."""
        return self._lost_there + self._lost_here

    @property
    def reachable(self) -> bool:
        return self.how not in ("lost", "skipped")

    def begin(self, order: dict[str, Any] | None, after: Sequence[StepWatch] = ()) -> None:
        """Follow it until its command has ended. Without an order, an earlier skylet has started it."""

        def work() -> None:
            limit = time.monotonic() + PEER_START_SECONDS
            for peer in after if order else ():
                peer._start_is_over.wait(max(limit - time.monotonic(), 0))
            self._follow(order)

        self._in_thread(work)

    def collect(self) -> None:
        """Fetch what it has printed since, and after `stop`, wait until its last process has gone."""
        if self.reachable:
            self._in_thread(self._collect)

    def stop(self) -> None:
        self.must_stop = True
        if self.started and not self.host.index:  # on a worker, the next look does it
            with contextlib.suppress(RefusedError):
                self._context.link.call(self.host, "stop", key=self.key)

    def close(self) -> None:
        if self.reachable:
            with contextlib.suppress(AwayError, RefusedError):  # the next round of care finds it
                self._context.link.call(self.host, "close", key=self.key)

    def _in_thread(self, work: Callable[[], None]) -> None:
        def guarded() -> None:
            try:
                work()
            except _LostError as error:
                self._end("lost", detail=str(error))
            except Exception as error:
                log.exception("Step %s on host %s failed", self.key, self.host.index)
                self._end("refused", detail=str(error))
            try:
                self._merge_the_rest()
            finally:
                self.busy = False
                self._on_change()

        self.busy = True
        threading.Thread(target=guarded, daemon=True).start()

    def _end(self, how: str, code: int = UNKNOWN_CODE, detail: str = "") -> None:
        if self.how is None:
            self.code, self.detail, self.ended_at, self.how = code, detail, time.monotonic(), how
            self._start_is_over.set()
            self._on_change()

    def _follow(self, order: dict[str, Any] | None) -> None:
        if order and not self._call("start", order={**order, "output": self._direct_output}):
            self._end("skipped", 0)
            return
        self.started = True
        self._start_is_over.set()
        while True:
            news = self._look(wait=1.0, until_gone=False)
            if news["exit"]:
                code, how, size = news["exit"]
                self._end(how, code)
                if self._offset >= min(size, news["size"]):
                    break
            elif not news["alive"] and self._offset >= news["size"]:
                self._call("discard", keep_leftovers=False)
                raise _LostError(news["errors"] or "the job's processes there have vanished")
        if self.must_stop:
            self._collect()

    def _collect(self) -> None:
        end = None
        while True:
            news = self._look(wait=1.0 if self.must_stop else 0, until_gone=self.must_stop)
            if end is None and not (self.must_stop and news["alive"]):
                end = news["size"]
            if end is not None and self._offset >= min(end, news["size"]):
                return

    @property
    def _direct_output(self) -> str | None:
        return None if self.host.index else str(self.log_file)

    def _look(self, wait: float, until_gone: bool) -> dict[str, Any]:
        if self.must_stop and not self._stop_sent:
            self._call("stop")
            self._stop_sent = True
        news = self._call("read", offset=self._offset, output=self._direct_output, wait=wait, until_gone=until_gone)
        if news["pid"] != self.pid:
            self.pid = news["pid"]
            self._on_change()
        self._context.vitals.expect(self.key.rpartition(".")[0])
        self.disk_full, self._lost_there, self.survivors = news["disk_full"], news["lost_bytes"], news["survivors"]
        before = self._offset
        if not self.host.index:
            self._offset = news["size"]
        elif news["data"]:
            self._keep(news)
        if self._offset != before or self.merge_is_behind:
            self._merge()
            if self._offset - before < _SMALL_NEWS and not news["exit"]:
                time.sleep(0.01)  # lets a talkative job's lines gather
        return news

    def _keep(self, news: dict[str, Any]) -> None:
        """While the head has no room, the output waits on its worker. It is given up only once the step has ended."""
        try:
            self._append(news["data"])
            self._offset += len(news["data"])
        except OSError as error:
            if news["alive"] and not news["exit"]:
                time.sleep(1)
                return
            # The first time, the last lines may still fit: they tend to say what went wrong.
            gap = max(news["size"] - self._offset - (0 if self._has_skipped else KEPT_BYTES), 0)
            self._offset, self._lost_here, self._has_skipped = self._offset + gap, self._lost_here + gap, True
            reserve.make_room(self._context.layout)
            with contextlib.suppress(OSError):  # the job's message tells of the loss too
                self._append(gap_mark(gap, error.strerror) if gap else b"")

    def _append(self, data: bytes) -> None:
        with self.log_file.open("ab", buffering=0) as file:
            size = file.tell()
            try:
                write_at(file.fileno(), data, size)
            except OSError:
                file.truncate(size)
                raise

    def _merge(self, to_the_end: bool = False) -> None:
        try:
            if self._merged:
                self._merged.absorb(self.source, to_the_end)
            self.merge_is_behind = False
        except OSError:  # the next try starts from the same place
            self.merge_is_behind = True
        self._context.news.ring()

    def _merge_the_rest(self) -> None:
        self._merge(to_the_end=True)
        if self._merged and self.merge_is_behind:
            reserve.make_room(self._context.layout)
            with contextlib.suppress(OSError):
                self._merged.skip_to_tail(self.source)
            self._merge(to_the_end=True)

    def _call(self, function: str, **arguments: Any) -> Any:
        link = self._context.link
        while True:
            try:
                # A slow call is awaited, not sent again: a second `start` could arrive after the step was closed.
                timeout = max(self._patience(link.connected_at) - time.monotonic(), 2.0)
                answer = link.call(self.host, function, timeout=timeout, key=self.key, **arguments)
            except AwayError as error:
                if self.give_up or time.monotonic() > self._patience(link.connected_at):
                    raise _LostError(str(error)) from error
                time.sleep(0.3)
            else:
                self._last_answer = time.monotonic()
                return answer

    def _patience(self, connected_at: float | None) -> float:
        """Silence says nothing about a worker while the head's own Ray is away, as after a job's `ray stop`."""
        if connected_at is None:
            return self._last_answer + NO_RAY_SECONDS
        if connected_at > self._last_answer:
            return connected_at + REJOIN_SECONDS
        return self._last_answer + SILENCE_SECONDS
