"""A server for replicas to run, and a client that keeps an endpoint under steady load."""

import http.client
import threading
import time
from urllib.parse import urlsplit

# `/slow` stays in hand for a while, and `/stuck` for ever.
SERVER = """
import http.server, os, time

class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    wbufsize = -1

    def do_GET(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        time.sleep({"/slow": 0.25, "/stuck": 3600}.get(self.path, 0))
        body = f"{os.environ['WORD']} {os.environ['SKYPILOT_SERVE_REPLICA_ID']} {os.getpid()}".encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    do_POST = do_GET

    def log_message(self, *words):
        pass

http.server.ThreadingHTTPServer.handle_error = lambda *given: None  # the balancer resets idle connections
http.server.ThreadingHTTPServer.request_queue_size = 256
server = http.server.ThreadingHTTPServer(("", int(os.environ["SKYLAUNCH_PORT"])), Handler)
print("listening as", os.environ["WORD"], flush=True)
server.serve_forever()
"""


def connect(endpoint):
    return http.client.HTTPConnection(urlsplit(endpoint).netloc, timeout=300)


def exchange(connection, path="/", token=None):
    """A POST, which no balancer may send twice. Returns the status and the words of the reply."""
    connection.request("POST", path, b"{}", {"Authorization": f"Bearer {token}"} if token else {})
    reply = connection.getresponse()
    return reply.status, reply.read().decode().split()


def ask(endpoint, path="/", token=None):
    connection = connect(endpoint)
    try:
        return exchange(connection, path, token)
    finally:
        connection.close()


class Load:
    """Each client has one request out at any moment. Half of them keep their connection."""

    def __init__(self, endpoint, clients=4, token=None):
        self.answers, self.failures = [], []
        self._endpoint, self._token, self._done = endpoint, token, threading.Event()
        self._threads = [threading.Thread(target=self._work, args=(each % 2,), daemon=True) for each in range(clients)]

    def __enter__(self):
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *error):
        self._done.set()
        for thread in self._threads:
            thread.join(30)

    def heard_from(self, since=0):
        """The word and the id of each replica."""
        return {(words[0], int(words[1])) for words in self.answers[since:]}

    def _work(self, keeps_connection):
        connection = connect(self._endpoint)
        while not self._done.is_set():
            try:
                status, words = exchange(connection, "/slow", self._token)
                if status != 200:
                    raise http.client.HTTPException(status)
                self.answers.append(words)
            except (OSError, http.client.HTTPException) as error:
                self.failures.append(repr(error))
                connection.close()
                time.sleep(0.05)
            if not keeps_connection:
                connection.close()
        connection.close()
