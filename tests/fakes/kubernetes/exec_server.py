"""The kubelet's exec endpoint, which the API server calls."""

import asyncio
import contextlib
import json
import os
import ssl
import subprocess
import termios
import threading
from urllib.parse import parse_qs, urlsplit

from tests.fakes.kubernetes.spdy import Session

UPGRADE = (
    b"HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: SPDY/3.1\r\n"
    b"X-Stream-Protocol-Version: v4.channel.k8s.io\r\n\r\n"
)
STREAMS = {"input": "stdin", "output": "stdout", "error": "stderr"}


def outcome(code):
    if code == 0:
        return {"metadata": {}, "status": "Success"}
    cause = {"reason": "ExitCode", "message": str(code if code > 0 else 128 - code)}
    failure = {
        "status": "Failure",
        "reason": "NonZeroExitCode",
        "message": "command terminated with non-zero exit code",
    }
    return {"metadata": {}, **failure, "details": {"causes": [cause]}}


class ExecServer:
    """`start(namespace, pod, command, **pipes)` gives a Popen, or raises LookupError."""

    def __init__(self, authority, start):
        self._start = start
        self._connections = set()
        self.commands = []
        tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=authority.certificate)
        tls.verify_mode, tls.verify_flags = ssl.CERT_REQUIRED, ssl.VERIFY_DEFAULT
        tls.load_cert_chain(*authority.issue("node"))
        self._loop = asyncio.new_event_loop()
        self._server = self._loop.run_until_complete(asyncio.start_server(self._serve, "127.0.0.1", 0, ssl=tls))
        self.port = self._server.sockets[0].getsockname()[1]
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()

    def drop_connections(self):
        """Cuts every stream. As on a real node, the commands run on. Returns how many there were."""
        connections = list(self._connections)
        for writer in connections:
            self._loop.call_soon_threadsafe(writer.transport.abort)
        return len(connections)

    def close(self):
        async def finish():
            self._server.close()
            others = asyncio.all_tasks() - {asyncio.current_task()}
            for task in others:
                task.cancel()
            await asyncio.gather(*others, return_exceptions=True)

        self.drop_connections()
        asyncio.run_coroutine_threadsafe(finish(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def _serve(self, reader, writer):
        self._connections.add(writer)
        try:
            with contextlib.suppress(OSError, asyncio.IncompleteReadError, asyncio.CancelledError):
                await self._exec(reader, writer)
        finally:
            self._connections.discard(writer)
            writer.close()

    async def _exec(self, reader, writer):
        url = urlsplit((await reader.readuntil(b"\r\n\r\n")).split()[1].decode())
        namespace, pod = url.path.split("/")[2:4]
        query = parse_qs(url.query, keep_blank_values=True, errors="surrogateescape")
        wanted = [name for flag, name in STREAMS.items() if flag in query]
        pipes = {name: subprocess.PIPE if name in wanted else subprocess.DEVNULL for name in STREAMS.values()}
        terminal, leader = None, []
        if "tty" in query:
            terminal, theirs = os.openpty()
            pipes = dict.fromkeys(pipes, theirs)
            wanted.append("resize")
            leader = ["setsid", "--ctty", "--wait"]  # as a container runtime does
        try:
            process = self._start(namespace, pod, [*leader, *query["command"]], **pipes)
        except LookupError:
            writer.write(b"HTTP/1.1 404 Not Found\r\nContent-Length: 19\r\n\r\ncontainer not found")
            return
        finally:
            if terminal:
                os.close(theirs)
        if terminal:
            process.stdin, process.stdout = os.fdopen(os.dup(terminal), "wb", 0), os.fdopen(terminal, "rb", 0)
        self.commands.append(query["command"])
        writer.write(UPGRADE)
        session, streams = Session(reader, writer), {}
        events = session.events()
        async for _open, stream, headers in events:
            streams[headers["streamtype"]] = stream
            if len(streams) > len(wanted):
                break
        else:
            process.kill()
            return
        feeding = asyncio.create_task(self._feed(events, streams, process.stdin))
        outputs = [name for name in wanted if name in ("stdout", "stderr")]
        await asyncio.gather(*(self._forward(session, streams[name], getattr(process, name)) for name in outputs))
        while process.poll() is None:
            await asyncio.sleep(0.002)
        await session.send(streams["error"], json.dumps(outcome(process.returncode)).encode(), last=True)
        await feeding

    async def _feed(self, events, streams, pipe):
        sink = None
        if pipe:
            transport, protocol = await self._loop.connect_write_pipe(asyncio.streams.FlowControlMixin, pipe)
            sink = asyncio.StreamWriter(transport, protocol, None, self._loop)
        try:
            async for kind, stream, data in events:
                if stream == streams.get("resize") and data and not sink.is_closing():
                    size = json.loads(data.splitlines()[-1])
                    termios.tcsetwinsize(pipe, (size["Height"], size["Width"]))
                if stream != streams.get("stdin") or sink.is_closing():
                    continue
                if kind == "end":
                    sink.close()
                else:
                    sink.write(data)
                    with contextlib.suppress(OSError):
                        await sink.drain()
        finally:
            if sink:
                sink.close()

    async def _forward(self, session, stream, pipe):
        source = asyncio.StreamReader()
        transport, _ = await self._loop.connect_read_pipe(lambda: asyncio.StreamReaderProtocol(source), pipe)
        try:
            with contextlib.suppress(OSError):  # a terminal ends with an error
                while data := await source.read(32768):
                    await session.send(stream, data)
            await session.send(stream, last=True)
        finally:
            transport.close()
