"""A real HTTP server for a balancer or a probe to talk to. As a program: `python tiny_replica.py NAME`."""

import base64
import contextlib
import hashlib
import json
import os
import socket
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

PATIENCE = 60


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_arguments):
        pass

    def do_GET(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.requests.append(
            {"method": self.command, "path": self.path, "headers": dict(self.headers.items()), "body": self.body}
        )
        with contextlib.suppress(ConnectionError):
            getattr(self, "at_" + self.path.partition("?")[0].strip("/"), self.reply)()

    do_POST = do_GET

    def reply(self, status=200, **headers):
        body = json.dumps({"name": self.server.name}).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    def at_status(self):
        self.reply(int(self.path.partition("?")[2]))

    def at_moved(self):
        status, _comma, target = self.path.partition("?")[2].partition(",")
        self.reply(int(status), Location=target or self.path)

    def at_slow(self):
        self.server.go_on.wait(PATIENCE)
        self.reply()

    def at_drop(self):
        self.close_connection = True

    def at_die(self):
        os._exit(1)

    def at_trickle(self):
        self.wfile.write(b"HTTP/1.1 200 OK\r\nSlow: ")
        while not self.server.go_on.wait(0.05):
            self.wfile.write(b"x")

    def at_garbage(self):
        self.wfile.write(b"SSH-2.0\r\n")
        self.close_connection = True

    def begin_stream(self):
        self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n")
        self.wfile.write(b"6\r\nfirst\n\r\n")

    def at_stream(self):
        self.begin_stream()
        self.server.go_on.wait(PATIENCE)
        self.server.has_written_all = True
        self.wfile.write(b"5\r\nlast\n\r\n0\r\n\r\n")

    def at_watch(self):
        """Waits for the client to leave."""
        if self.path.endswith("?streaming"):
            self.begin_stream()
        self.close_connection = True
        with contextlib.suppress(ConnectionError):
            self.connection.recv(1)
        self.server.hung_up.set()

    def at_websocket(self):
        """Sends short messages back, in upper case."""
        key = self.headers["Sec-WebSocket-Key"] + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
        accept = base64.b64encode(hashlib.sha1(key.encode()).digest())
        self.wfile.write(b"HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n")
        self.wfile.write(b"Sec-WebSocket-Accept: " + accept + b"\r\n\r\n")
        self.close_connection = True
        while (head := self.rfile.read(6))[:1] == b"\x81":
            text = bytes(byte ^ head[2 + at % 4] for at, byte in enumerate(self.rfile.read(head[1] & 0x7F)))
            self.wfile.write(bytes([0x81, len(text)]) + text.upper())


class Replica(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, name, port=0):
        super().__init__(("127.0.0.1", port), _Handler)
        self.name, self.port = name, self.server_address[1]
        self.requests = []
        self.go_on, self.hung_up = threading.Event(), threading.Event()
        self.has_written_all = False
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def handle_error(self, request, client_address):
        if not isinstance(sys.exc_info()[1], ConnectionError):
            super().handle_error(request, client_address)

    def __exit__(self, *_error):
        self.go_on.set()
        self.shutdown()
        self.server_close()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


if __name__ == "__main__":
    print(Replica(sys.argv[1]).port, flush=True)
    sys.stdin.read()
