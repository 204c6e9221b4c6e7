"""What machines download from: apt mirrors that can fail, and an index of wheels."""

import contextlib
import hashlib
import json
import re
import socket
import subprocess
import threading
import zipfile
from email.utils import formatdate
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import quote, unquote, urlsplit

from tests.testbed import store

_METADATA = re.compile(r"[^/]+\.dist-info/METADATA")


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        path = unquote(urlsplit(self.path).path)
        self.server.site.requests.append(path)
        body = self.server.site.answer(path)
        self.send_response(404 if body is None else 200)
        self.send_header("Content-Type", "text/html" if path.endswith("/") else "application/octet-stream")
        self.send_header("Content-Length", str(body.stat().st_size if isinstance(body, Path) else len(body or b"")))
        self.end_headers()
        if self.command == "GET" and isinstance(body, Path):
            with body.open("rb") as file:
                self.connection.sendfile(file)
        elif self.command == "GET":
            self.wfile.write(body or b"")

    do_HEAD = do_GET

    def handle(self):
        with contextlib.suppress(ConnectionError):
            super().handle()

    def log_message(self, *arguments):
        pass


class _Server(ThreadingHTTPServer):
    allow_reuse_port = True
    request_queue_size = 128

    def serve_until_closed(self):
        with contextlib.suppress(OSError):
            while True:
                self.process_request(*self.get_request())


class _Site:
    """Subclasses `answer` a path with bytes, a file or None."""

    def __init__(self, address):
        self.address = address
        self.requests = []
        self._server = None
        self._listen()

    def _listen(self):
        if self._server is None:
            self._server = _Server(self.address, _Handler)
            self._server.site = self
            self.address = self._server.server_address
            threading.Thread(target=self._server.serve_until_closed, daemon=True).start()

    def close(self):
        if self._server is not None:
            self._server.socket.shutdown(socket.SHUT_RDWR)
            self._server.socket.close()
            self._server = None


@cache
def _architecture():
    return subprocess.check_output(["dpkg", "--print-architecture"], text=True).strip()


class Mirror(_Site):
    """Debian's own packages, unsigned. Those named in `without` are left out of its lists."""

    def __init__(self, host):
        super().__init__((host, 0))
        self.url = "http://{}:{}/debian".format(*self.address)
        self.without = set()
        self._fault = None
        self._mended = threading.Event()

    @property
    def fault(self):
        """None, "refuse", "hang", "corrupt" (lists with a wrong hash) or "corrupt packages"."""
        return self._fault

    @fault.setter
    def fault(self, fault):
        assert fault in (None, "refuse", "hang", "corrupt", "corrupt packages")
        self._fault = fault
        self._mended.set()
        self._mended = threading.Event()
        if fault == "refuse":
            super().close()
        else:
            self._listen()

    def close(self):
        self._mended.set()
        super().close()

    def deb822(self):
        return f"Types: deb\nURIs: {self.url}\nSuites: {store.SUITE}\nComponents: main\nTrusted: yes\n"

    def one_line(self):
        return f"deb [trusted=yes] {self.url} {store.SUITE} main\n"

    def answer(self, path):
        if self.fault == "hang":
            self._mended.wait()
            raise ConnectionAbortedError
        name, index = path.rpartition("/")[2], {}
        for folder in map(store.current, filter(store.has, ("packages", "more-packages"))):
            if path == f"/debian/pool/{name}" and (folder / "pool" / name).is_file():
                content = (folder / "pool" / name).read_bytes()
                return content[::-1] if self.fault == "corrupt packages" else content
            index = json.loads((folder / "index.json").read_text()) | index
        listing = "\n".join(entry for package, entry in index.items() if package not in self.without).encode()
        listing_path = f"main/binary-{_architecture()}/Packages"
        release = (
            f"Origin: Debian\nSuite: {store.SUITE}\nCodename: {store.SUITE}\nDate: {formatdate(1.7e9, usegmt=True)}\n"
            f"Architectures: {_architecture()}\nComponents: main\n"
            f"SHA256:\n {hashlib.sha256(listing).hexdigest()} {len(listing)} {listing_path}\n"
        )
        return {
            f"/debian/dists/{store.SUITE}/Release": release.encode(),
            f"/debian/dists/{store.SUITE}/{listing_path}": listing.swapcase() if self.fault == "corrupt" else listing,
        }.get(path)


class WheelIndex(_Site):
    """The cached wheels as simple repositories (PEP 503): as published at /simple, cheaper at /quick/simple."""

    def __init__(self):
        super().__init__(store.INDEX_ADDRESS)

    def answer(self, path):
        folders = ["wheels", "quick-wheels"] if path.startswith("/quick/") else ["wheels"]
        wheels = {wheel.name: wheel for folder in folders for wheel in (store.HOME / folder).glob("*.whl")}
        kind, _slash, name = path.removeprefix("/quick").strip("/").partition("/")
        if kind == "files":
            if name.endswith(".metadata") and (wheel := wheels.get(name.removesuffix(".metadata"))):
                with zipfile.ZipFile(wheel) as archive:
                    return archive.read(next(filter(_METADATA.fullmatch, archive.namelist())))
            return wheels.get(name)
        project = re.sub(r"[-_.]+", "_", name).lower()
        links = [
            f'<a href="../../files/{quote(file)}#sha256={wheel.with_suffix(".sha256").read_text()}" '
            f'data-core-metadata="true">{file}</a><br>'
            for file, wheel in sorted(wheels.items())
            if file.partition("-")[0].replace(".", "_").lower() == project
        ]
        return "\n".join(["<!DOCTYPE html><html><body>", *links, "</body></html>"]).encode() if links else None
