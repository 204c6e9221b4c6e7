"""Joins the standard streams to a TCP port, for a node that has no sshd to forward it: `agent.relay HOST PORT`."""

from __future__ import annotations

import contextlib
import os
import socket
import sys
import threading

_CHUNK = 65536


def relay(host: str, port: str) -> None:
    try:
        peer = socket.create_connection((host, int(port)), timeout=30)
    except OSError as error:
        raise SystemExit(f"Nothing answers at {host}:{port} on the node: {error.strerror or error}.\r") from None
    peer.settimeout(None)

    def send() -> None:
        with contextlib.suppress(OSError):
            while data := os.read(0, _CHUNK):
                peer.sendall(data)
        with contextlib.suppress(OSError):
            peer.shutdown(socket.SHUT_WR)

    threading.Thread(target=send, daemon=True).start()
    with contextlib.suppress(OSError):
        while data := peer.recv(_CHUNK):
            while data:
                data = data[os.write(1, data) :]


if __name__ == "__main__":
    relay(*sys.argv[1:])
