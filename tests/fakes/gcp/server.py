"""The HTTP side: single calls, batches, the token endpoint and each machine's metadata server."""

import email
import fnmatch
import json
import re
import traceback
import uuid
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit

from tests.fakes.gcp import catalog, discovery, errors
from tests.fakes.gcp.world import PROJECT

READING_POSTS = ("getIamPolicy", "testIamPermissions", "listManagedInstances", "getGuestAttributes")


class LostReply(Exception):
    pass


@dataclass
class Call:
    method: str
    params: dict
    body: dict | None
    writes: bool
    path: str  # without the API's prefix
    email: str
    by_machine: bool
    world: object = field(repr=False)

    @property
    def target(self):
        """The resource of a call such as `.../instances/NAME/stop`."""
        return self.path.rpartition("/")[0]

    def operation(self, work=lambda finish: finish(), path=None):
        return self.world.operation(
            path or self.path, self.method.rpartition(".")[2], work, self.params.get("requestId")
        )


class Dispatcher:
    def __init__(self, world, access, guests, services):
        self.world, self.access, self.guests, self.services = world, access, guests, services
        self.calls = []
        self.http_requests = 0  # a batch counts once
        self._by_request_id = {}

    def answer(self, verb, url, authorization, content):
        """The status and JSON text for one call."""
        service = "compute" if url.startswith("/compute/") else "other"
        with self.world.lock:
            self.world.catch_up()
            try:
                return 200, self._perform(verb, urlsplit(url), authorization, content)
            except errors.GoogleError as error:
                return error.status, json.dumps(error.body(service))
            except LostReply:
                raise
            except Exception:
                self.world.bugs.append(traceback.format_exc())
                return 400, json.dumps(errors.invalid(f"The fake failed: {self.world.bugs[-1]}").body(service))
            finally:
                self.world.catch_up()

    def _perform(self, verb, url, authorization, content):
        method, params = discovery.route(verb, url.path[1:])
        params |= dict(parse_qsl(url.query))
        caller, machine = self.access.caller(authorization)
        body = json.loads(content) if content.strip() else None
        path = unquote(re.sub(r"^/(compute/)?v\d/", "", url.path))
        writes = verb != "GET" and not method.id.endswith(READING_POSTS)
        call = Call(method.id, params, json.loads(json.dumps(body)), writes, path, caller, bool(machine), self.world)
        self.calls.append(Call(**{**vars(call), "body": body}))
        method.check_request(params, body)
        project = re.split("[/:]", path)[1] if path.startswith("projects/") else PROJECT
        if project not in (PROJECT, self.world.host_project, *catalog.IMAGE_PROJECTS):
            raise errors.not_found(f"projects/{project}")
        if project not in catalog.IMAGE_PROJECTS:  # anyone may read those
            self.access.authorize(caller, method, path, body)
        for region in self.world.faults.closed_regions:
            if re.search(f"/(regions|zones|locations)/{region}", path):
                raise errors.closed_region(region)
        if (fault := self._take_fault(method.id)) not in (None, "lost"):
            raise errors.injected(fault, method.service)
        reply = self._once(call)
        try:
            method.check_reply(reply)
        except errors.GoogleError as error:
            raise AssertionError(f"the reply to {method.id} breaks the discovery document: {error}") from error
        if fault:
            raise LostReply
        return json.dumps(reply)

    def _once(self, call):
        request_id = call.params.get("requestId")
        if request_id in self._by_request_id:
            return self._by_request_id[request_id]
        if request_id and (str(uuid.UUID(request_id)) != request_id or not uuid.UUID(request_id).int):
            raise errors.invalid("The request ID must be a valid UUID.")
        *_api, collection, verb = call.method.split(".")
        names = [f"{collection}_{verb}"] + [verb] * call.method.startswith("compute.")
        handlers = [getattr(service, name) for name in names for service in self.services if hasattr(service, name)]
        if not handlers:
            raise NotImplementedError(call.method)
        reply = handlers[0](call)
        if request_id:
            self._by_request_id[request_id] = reply
        return reply

    def _take_fault(self, method_id):
        for fault in self.world.faults.failures:
            if fault[2] != 0 and fnmatch.fnmatchcase(method_id, fault[0]):
                fault[2] = fault[2] and fault[2] - 1
                return fault[1]
        return None

    def batch(self, content_type, content):
        parts = email.message_from_bytes(f"Content-Type: {content_type}\r\n\r\n".encode() + content).get_payload()
        if len(parts) > 1000:
            return (
                400,
                json.dumps(errors.invalid("A batch holds at most 1000 calls.").body("compute")),
                "application/json",
            )
        replies = []
        for part in parts:
            line, _newline, rest = part.get_payload().partition("\n")
            inner = email.message_from_string(rest)
            status, text = self.answer(*line.split()[:2], inner["Authorization"], inner.get_payload())
            content_id = " ".join(part["Content-ID"].split())[1:]
            replies.append(
                f"--reply\r\nContent-Type: application/http\r\nContent-ID: <response-{content_id}\r\n\r\n"
                f"HTTP/1.1 {status} Status\r\nContent-Type: application/json\r\n\r\n{text}\r\n"
            )
        return 200, "".join(replies) + "--reply--\r\n", "multipart/mixed; boundary=reply"

    def metadata(self, url, flavor):
        found = re.fullmatch(r"/machines/(\d+)/computeMetadata/v1/(.*)", urlsplit(url).path)
        with self.world.lock:
            guest = found and self.guests.numbered(int(found[1]))
            if not guest or flavor != "Google":
                return 403, "Forbidden", "text/plain"
            if found[2] == "instance/name":
                return 200, guest.name, "text/plain"
            if account := re.fullmatch(r"instance/service-accounts/[^/]+/(token)?", found[2]):
                reply = (
                    self.access.issue(guest.email, guest.name) if account[1] else {"email": guest.email, "scopes": []}
                )
                return 200, json.dumps(reply), "application/json"
        return 404, "Not found", "text/plain"


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def serve(self):
        dispatcher = self.server.dispatcher
        content = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        try:
            status, text, kind = self._reply(dispatcher, content)
        except LostReply:
            self.close_connection = True
            return
        self.send_response(status)
        for name, value in [
            ("Content-Type", kind),
            ("Content-Length", len(text.encode())),
            ("Metadata-Flavor", "Google"),
        ]:
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(text.encode())

    do_GET = do_POST = do_PATCH = do_PUT = do_DELETE = serve

    def _reply(self, dispatcher, content):
        if self.path == "/token":
            status, reply = dispatcher.access.exchange(dict(parse_qsl(content.decode())))
            return status, json.dumps(reply), "application/json"
        if self.path.startswith("/machines/"):
            return dispatcher.metadata(self.path, self.headers["Metadata-Flavor"])
        with dispatcher.world.lock:
            dispatcher.http_requests += 1
        if self.path == "/batch/compute/v1":
            return dispatcher.batch(self.headers["Content-Type"], content)
        return *dispatcher.answer(self.command, self.path, self.headers["Authorization"], content), "application/json"

    def log_message(self, *_arguments):
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, host, dispatcher):
        super().__init__((host, 0), Handler)
        self.dispatcher = dispatcher

    def handle_error(self, request, client_address):
        """Clients get killed, and machines stop, in the middle of a request."""
        if not re.search("ConnectionReset|BrokenPipe", trace := traceback.format_exc()):
            self.dispatcher.world.bugs.append(trace)
