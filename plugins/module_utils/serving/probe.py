"""Asks a replica whether it is ready, and says what its silence means."""

from __future__ import annotations

import contextlib
import http.client
import socket
import string
import threading
import time
from typing import Literal
from urllib.parse import quote, urljoin, urlsplit

from ..task.service_model import Probe

Verdict = Literal["starting", "not_ready", "failed"]

_MOST_REDIRECTS = 5
_KEEP_METHOD, _BECOME_GET = (307, 308), (301, 302, 303)


def ask(probe: Probe, host: str, port: int) -> str | None:
    """None if it is ready, else why not. That never quotes the request or the reply, which may hold secrets."""
    deadline = time.monotonic() + probe.timeout_seconds
    origin = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
    path, body = probe.path, probe.post_data
    for _hop in range(_MOST_REDIRECTS + 1):
        try:
            status, location = _exchange(probe, host, port, path, body, deadline)
            if status not in (*_KEEP_METHOD, *_BECOME_GET) or not location:
                return None if status == http.client.OK else f"the readiness probe got status {status}"
            target = urlsplit(urljoin(f"http://{origin}{path}", location))
        except (OSError, http.client.HTTPException, ValueError) as error:
            if isinstance(error, TimeoutError) or time.monotonic() >= deadline:
                return f"the readiness probe got no answer within {probe.timeout_seconds:g} s"
            return _reason(error, port)
        if target.scheme != "http" or target.netloc not in (origin, origin.removesuffix(":80")):
            return "the readiness probe was redirected to another server"
        path = target.path + (f"?{target.query}" if target.query else "")
        body = body if status in _KEEP_METHOD else None
    return f"the readiness probe was redirected more than {_MOST_REDIRECTS} times"


def _exchange(probe: Probe, host: str, port: int, path: str, body: str | None, deadline: float) -> tuple[int, str]:
    headers = {name.title(): value.strip().encode() for name, value in probe.headers.items()}
    if body is not None:
        headers.setdefault("Content-Type", b"application/json")
    connection = http.client.HTTPConnection(host, port, timeout=max(deadline - time.monotonic(), 0.001))
    with contextlib.closing(connection):
        connection.connect()
        # A socket's timeout starts anew with each byte.
        alarm = threading.Timer(deadline - time.monotonic(), _hang_up, [connection.sock])
        alarm.daemon = True
        alarm.start()
        try:
            method = "GET" if body is None else "POST"
            connection.request(method, quote(path, safe=string.punctuation), body and body.encode(), headers)
            with connection.getresponse() as reply:
                # To its end: a model that streams has not answered before that.
                while reply.read(2**16):
                    continue
                if time.monotonic() >= deadline:
                    raise TimeoutError
                return reply.status, reply.getheader("Location", "")
        finally:
            alarm.cancel()


def _hang_up(connection: socket.socket) -> None:
    with contextlib.suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)


def _reason(error: Exception, port: int) -> str:
    if isinstance(error, ConnectionRefusedError):
        return f"nothing listens at port {port} for other machines (a server must bind to 0.0.0.0)"
    if isinstance(error, ConnectionError):
        return "the server hung up on the readiness probe"
    if isinstance(error, OSError):
        return f"port {port} can't be reached ({error.strerror})"
    return f"what listens at port {port} does not answer in plain HTTP"


def verdict(probe: Probe, now: float, started_at: float, last_ready_at: float | None) -> Verdict:
    """Of a replica that has just failed the probe. `started_at` is when its `run` began."""
    if last_ready_at is None:
        return "failed" if now - started_at > probe.initial_delay_seconds else "starting"
    return "failed" if now - last_ready_at > probe.failure_seconds + probe.interval_seconds else "not_ready"
