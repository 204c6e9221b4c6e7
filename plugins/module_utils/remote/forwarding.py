"""Ports of this machine that lead to a node's."""

from __future__ import annotations

import contextlib
import os
import re
import socket
import subprocess
import threading
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from ..errors import InputError

_HOST = r"\[[\w:.%]+\]|\w[\w.-]*"
_FULL = re.compile(rf"(?:(?P<bind>{_HOST}|\*|):)?(?P<port>\d+):(?P<host>{_HOST}):(?P<host_port>\d+)", re.ASCII)
_SHORT = re.compile(r"(?P<port>\d+)(?::(?P<host_port>\d+))?", re.ASCII)


@dataclass(frozen=True)
class Forward:
    bind: str
    port: int
    host: str  # as the node sees it
    host_port: int

    @classmethod
    def parse(cls, text: str) -> Forward:
        found = _SHORT.fullmatch(text) or _FULL.fullmatch(text)
        parts = found.groupdict() if found else {"port": "0", "host_port": "0"}
        ports = [int(number[:6]) for number in (parts["port"], parts["host_port"] or parts["port"])]
        if not all(0 < port < 65536 for port in ports):
            raise InputError(f"-L: {text!r} is no forwarding. Write 8888, 9999:8888 or [ADDRESS:]PORT:HOST:PORT.")
        bind = "127.0.0.1" if (bind := parts.get("bind")) is None else "0.0.0.0" if bind in ("", "*") else bind
        return cls(bind.strip("[]"), ports[0], parts.get("host", "localhost").strip("[]"), ports[1])

    def __str__(self) -> str:
        """As ssh takes it."""
        return f"[{self.bind}]:{self.port}:[{self.host}]:{self.host_port}"

    def listen(self) -> socket.socket:
        try:
            family = socket.AF_INET6 if ":" in self.bind else socket.AF_INET
            return socket.create_server((self.bind, self.port), family=family)
        except OSError as error:
            why = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
            cure = f"Choose another port, as in -L PORT:{self.host_port}."
            raise InputError(f"-L: can't listen on {self.bind}:{self.port}: {why}. {cure}") from None


@contextlib.contextmanager
def relayed(forward: Forward, argv: Sequence[str], env: Mapping[str, str] | None) -> Iterator[None]:
    """While the block lasts, each connection becomes the standard input and output of a new `argv`."""
    relays: list[subprocess.Popen[bytes]] = []

    def serve() -> None:
        with contextlib.suppress(OSError):  # the block has ended
            while True:
                with listener.accept()[0] as connection:
                    streams = {"stdin": connection.fileno(), "stdout": connection.fileno()}
                    relays[:] = [relay for relay in relays if relay.poll() is None]
                    relays.append(subprocess.Popen(argv, env=env, start_new_session=True, **streams))  # type: ignore[call-overload]

    with forward.listen() as listener:
        thread = threading.Thread(target=serve, daemon=True)
        thread.start()
        try:
            yield
        finally:
            with contextlib.suppress(OSError):
                listener.shutdown(socket.SHUT_RDWR)
            thread.join(5)
            for relay in relays:
                relay.terminate()
                relay.wait()
