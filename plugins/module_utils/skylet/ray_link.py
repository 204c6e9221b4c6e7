"""The skylet's way to Ray and, through it, to the workers. Keeps a driver process running."""

from __future__ import annotations

import contextlib
import itertools
import logging
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from multiprocessing.connection import Connection
from typing import Any

from ..errors import SkyError
from ..node import ray_keeper, ray_node
from ..node.layout import Layout
from . import programs, ray_driver, steps
from .settings import Host

log = logging.getLogger(__name__)
_CONNECT_SECONDS = 120.0
_MUTE_SECONDS = 150.0  # a driver that answers nothing for this long is replaced


class AwayError(SkyError):
    """Ray or a host gave no answer. It may come back."""


class RefusedError(SkyError):
    """A host answered that it could not do what was asked."""


class RayLink:
    def __init__(self, layout: Layout, on_connect: Callable[[], None] = lambda: None) -> None:
        self._layout = layout
        self.on_connect = on_connect
        self.connected_at: float | None = None  # on the monotonic clock
        self.has_connected = False
        self._unanswered_since: float | None = None
        self._connection: Connection | None = None
        self._waiting: dict[int, Future[Any]] = {}
        self._numbers = itertools.count(1)
        self._sending = threading.Lock()

    def ask(self, verb: str, timeout: float = 30.0, **arguments: Any) -> Any:
        future: Future[Any] = Future()
        number = next(self._numbers)
        try:
            with self._sending:
                if self._connection is None:
                    raise AwayError("Ray is not running on the head")
                self._waiting[number] = future
                self._unanswered_since = self._unanswered_since or time.monotonic()
                self._connection.send((number, verb, arguments))
            return future.result(timeout)
        except OSError as error:
            raise AwayError("no answer came through Ray") from error
        finally:
            self._waiting.pop(number, None)

    def call(self, host: Host, function: str, timeout: float = 10.0, **arguments: Any) -> Any:
        """A function of steps.py, on that host."""
        if host.index:
            return self.ask("call", timeout, index=host.index, root=host.root, function=function, arguments=arguments)
        try:
            return getattr(steps, function)(self._layout, **arguments)
        except (OSError, SkyError) as error:
            raise RefusedError(str(error)) from error

    def keep_connected(self) -> None:
        pause = 0.1
        while True:
            if not self._ray_listens():
                time.sleep(0.1)
                continue
            pause = 0.1 if self._run_driver() else min(pause * 2, 5.0)
            time.sleep(pause)

    def _ray_listens(self) -> bool:
        try:
            host, _colon, port = ray_node.driver_settings(self._layout).address.rpartition(":")
            socket.create_connection((host.strip("[]"), int(port)), timeout=2).close()
        except (SkyError, OSError, ValueError):
            return False
        # Until the head's own raylet is up, a driver would attach to a worker's on the same machine.
        return ray_keeper.servers_live(self._layout)

    def _run_driver(self) -> bool:
        """Whether it got as far as connecting."""
        ours, theirs = socket.socketpair()
        with theirs:
            driver = subprocess.Popen(
                [sys.executable, "-P", "-m", ray_driver.__name__, str(self._layout.root), str(theirs.fileno())],
                env=programs.own_environment(self._layout),
                stdin=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
            )
        connected = False
        with Connection(ours.detach()) as connection:
            with contextlib.suppress(EOFError, OSError):
                if connection.poll(_CONNECT_SECONDS):
                    connection.recv()
                    connected = True
                    self._take_replies(connection)
            driver.kill()
            with self._sending:
                self._connection = self.connected_at = None
        for future in list(self._waiting.values()):
            if not future.done():
                future.set_exception(AwayError("Ray has ended on the head"))
        log.warning("The Ray driver ended with status %s", driver.wait())
        return connected

    def _take_replies(self, connection: Connection) -> None:
        self._connection, self.connected_at = connection, time.monotonic()
        self.has_connected, self._unanswered_since = True, None
        log.info("Connected to Ray")
        self.on_connect()
        while time.monotonic() - (self._unanswered_since or time.monotonic()) < _MUTE_SECONDS:
            if not connection.poll(10):
                continue
            number, problem, value = connection.recv()
            self._unanswered_since = None
            future = self._waiting.pop(number, None)
            if future and problem:
                future.set_exception(RefusedError(value) if problem == ray_driver.REFUSED else AwayError(value))
            elif future:
                future.set_result(value)
