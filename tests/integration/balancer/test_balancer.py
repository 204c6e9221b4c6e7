"""Real HAProxy, between real clients and real servers."""

import contextlib
import http.client
import json
import os
import signal
import ssl
import subprocess
import sys
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import pytest
import websocket
from ansible_collections.skylaunch.cluster.plugins.module_utils.errors import InputError, SkyError
from ansible_collections.skylaunch.cluster.plugins.module_utils.node import processes
from ansible_collections.skylaunch.cluster.plugins.module_utils.serving import balancer
from ansible_collections.skylaunch.cluster.plugins.module_utils.serving.balancer import Backend, Balancer, Front
from ansible_collections.skylaunch.cluster.plugins.module_utils.task.service_model import Tls
from ansible_collections.skylaunch.cluster.plugins.module_utils.waiting import wait_for

from tests.support import tiny_replica
from tests.support.needs import need_programs
from tests.support.tiny_replica import PATIENCE, Replica, free_port

TOKEN = "open-sesame-4711"


class Bench:
    def __init__(self, folder, stack):
        # Longer than a socket's path may be.
        self.folder, self.stack, self.root = folder / ("deep and wide " * 8), stack, folder
        self.balancer = Balancer(self.folder)
        self.front = Front(free_port(), bind="127.0.0.1")
        self.backends = {}
        self.pool = stack.enter_context(ThreadPoolExecutor(8))

    def replica(self, number, **more):
        server = self.stack.enter_context(Replica(number))
        self.backends[number] = Backend(number, "127.0.0.1", server.port, **more)
        return server

    def replica_process(self, number):
        command = [sys.executable, "-I", "-S", tiny_replica.__file__, str(number)]
        process = self.stack.enter_context(subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE))
        self.backends[number] = Backend(number, "127.0.0.1", int(process.stdout.readline()))
        return process

    def drain(self, number):
        self.backends[number] = replace(self.backends[number], takes_traffic=False)
        return self.sync()

    def sync(self, **changes):
        self.front = replace(self.front, **changes)
        return self.balancer.sync(self.front, list(self.backends.values()))

    def until(self, condition):
        wait_for(lambda: condition(self.sync()), "the balancer", PATIENCE, longest_pause=0.2)

    def connect(self, **options):
        connection = http.client.HTTPConnection("127.0.0.1", self.front.port, timeout=PATIENCE, **options)
        self.stack.callback(connection.close)
        return connection

    def get(self, path="/", connection=None, body=None, **headers):
        """The name of the replica that answered, or the status."""
        link = connection or http.client.HTTPConnection("127.0.0.1", self.front.port, timeout=PATIENCE)
        try:
            link.request("GET" if body is None else "POST", path, body, headers)
            reply = link.getresponse()
            content = json.loads(reply.read()) if reply.status in (200, 401) else None
            return int(content["name"]) if reply.status == 200 else reply.status
        finally:
            if not connection:
                link.close()

    def stream(self, path="/stream"):
        connection = self.connect()
        connection.request("GET", path, headers={"Connection": "close"})
        reply = connection.getresponse()
        assert reply.readline() == b"first\n"
        return reply

    @contextlib.contextmanager
    def load(self, keep_alive=True):
        """Counts the answers that four busy clients get."""
        answers, done = [], threading.Event()

        def client(connection):
            while not done.wait(0.01):
                answers.append(self.get(connection=connection, body=b"x"))

        clients = [self.pool.submit(client, self.connect() if keep_alive and at % 2 else None) for at in range(4)]
        try:
            yield answers
        finally:
            done.set()
            for each in clients:
                each.result()

    def pids(self):
        return {pid for pid in processes.parents() if processes.marker_of(pid) == str(self.root)} - {os.getpid()}


@pytest.fixture
def bench(tmp_path, monkeypatch):
    need_programs("haproxy")
    monkeypatch.setenv(processes.MARKER, str(tmp_path))
    with contextlib.ExitStack() as stack:
        made = Bench(tmp_path, stack)
        try:
            yield made
        finally:
            made.balancer.stop()
            print(made.balancer.log.read_text()[-3000:] if made.balancer.log.exists() else "")
    assert not made.pids()


def eventually(condition):
    wait_for(condition, "a condition", PATIENCE, longest_pause=0.2)


def test_no_request_fails_while_replicas_are_exchanged_and_controllers_come_and_go(bench):
    bench.replica(1)
    bench.sync()
    started = bench.pids()
    with bench.load() as answers:
        for number in range(2, 40):  # more than there are slots
            bench.replica(number)
            bench.drain(number - 1)
            bench.until(lambda traffic, old=number - 1: traffic.in_flight[old] == 0)
            del bench.backends[number - 1]
            bench.balancer = Balancer(bench.folder)
            bench.sync()
            assert bench.get() == number
            if number < 6:
                eventually(lambda new=number: new in answers)
    assert answers
    assert max(answers) < 40
    assert bench.pids() == started


def test_it_outlives_a_killed_controller_and_the_next_adopts_it(bench):
    port = bench.replica(1).port
    program = (
        f"import os, pathlib; from {balancer.__name__} import *\n"
        f"Balancer(pathlib.Path({str(bench.folder)!r})).sync(Front({bench.front.port}, '127.0.0.1'), "
        f"[Backend(1, 'localhost', {port})]); os.killpg(0, 9)"
    )
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
    killed = subprocess.run([sys.executable, "-c", program], env=environment, start_new_session=True, check=False)
    assert killed.returncode == -signal.SIGKILL
    started, stream = bench.pids(), bench.stream()
    traffic = bench.sync()
    assert (traffic.in_flight, traffic.new_requests, bench.pids()) == ({1: 1}, 0, started)
    stream.close()


@pytest.mark.parametrize("victim", [min, max], ids=["master", "worker"])
def test_a_killed_haproxy_is_started_again(bench, victim):
    bench.replica(1)
    bench.sync()
    os.kill(victim(bench.pids(), key=lambda pid: processes.parents()[pid] != os.getpid()), signal.SIGKILL)
    eventually(lambda: not bench.pids())
    bench.sync()
    assert bench.get() == 1
    assert bench.sync().new_requests == 1


def test_a_draining_replica_finishes_its_stream_even_across_a_reload(bench):
    old = bench.replica(1)
    bench.sync()
    stream = bench.stream()
    assert not old.has_written_all
    bench.replica(2)
    assert bench.drain(1).in_flight == {1: 1, 2: 0}
    with bench.load(keep_alive=False) as answers:
        for policy in ("round_robin", "least_load"):
            assert bench.sync(policy=policy).in_flight[1] == 1
            seen = len(answers)
            eventually(lambda seen=seen: len(answers) > seen + 8)
    assert set(answers) == {2}
    old.go_on.set()
    assert stream.read() == b"last\n"
    bench.until(lambda traffic: traffic.in_flight[1] == 0)
    eventually(lambda: len(bench.pids()) == 2)


def test_a_replica_that_is_left_out_loses_its_requests(bench):
    server = bench.replica(1)
    bench.sync()
    bench.stream("/watch?streaming")
    bench.backends.clear()
    bench.sync()
    assert server.hung_up.wait(PATIENCE)


def test_a_killed_replica_fails_only_what_it_had_in_hand_with_no_controller_about(bench):
    doomed = bench.replica_process(1)
    bench.sync()
    stream = bench.stream()
    bench.replica(2)
    bench.sync(policy="round_robin")
    doomed.kill()
    doomed.wait()
    with pytest.raises((http.client.IncompleteRead, ConnectionError)):
        stream.read()
    assert list(bench.pool.map(lambda _: bench.get(body=b"x"), range(24))) == [2] * 24
    bench.until(lambda traffic: traffic.down == {1})


@pytest.mark.parametrize(("count", "policy"), [(1, "least_load"), (3, "round_robin")])
def test_a_request_that_meets_the_last_replicas_just_dead_waits_for_the_next(bench, count, policy):
    doomed = [bench.replica_process(number) for number in range(1, count + 1)]
    bench.sync(policy=policy)
    patient, impatient = bench.connect(), bench.connect()
    for each in doomed:
        each.kill()
        each.wait()
    patient.request("POST", "/pay", b"x" * 20_000)
    impatient.request("GET", "/never")
    reply = bench.pool.submit(patient.getresponse)
    bench.until(lambda traffic: reply.done() or len(traffic.down) == count)
    bench.backends.clear()
    # For longer than the pause between two tries.
    with pytest.raises(TimeoutError):
        pytest.fail(f"it got {reply.result(timeout=2.5).status}")
    bench.until(lambda traffic: traffic.waiting == 2)
    impatient.close()
    bench.until(lambda traffic: traffic.waiting == 1)
    server = bench.replica(9)
    bench.sync()
    assert json.load(reply.result())["name"] == 9
    assert [(request["path"], len(request["body"])) for request in server.requests] == [("/pay", 20_000)]


def test_a_request_that_met_a_dead_replica_does_not_wait_for_ever(bench):
    bench.backends[1] = Backend(1, "127.0.0.1", free_port())
    bench.sync(hold_seconds=1)
    connection = bench.connect()
    connection.request("GET", "/")
    reply = connection.getresponse()
    assert (reply.status, reply.getheader("Retry-After")) == (503, "10")
    assert json.load(reply) == {"detail": "No replica is ready."}


def test_a_waiting_request_is_told_to_come_back_when_its_worker_is_replaced(bench):
    bench.sync()
    held = bench.pool.submit(bench.get)
    bench.until(lambda traffic: traffic.waiting == 1)
    bench.sync(policy="round_robin")
    assert held.result() == 503


@pytest.mark.parametrize("body", [None, b"pay"])
def test_a_delivered_request_is_never_repeated(bench, body):
    servers = [bench.replica(1), bench.replica(2)]
    bench.sync()
    assert [bench.get(path, body=body) for path in ("/drop", "/status?503")] == [502, 503]
    assert sorted(request["path"] for each in servers for request in each.requests) == ["/drop", "/status?503"]


def test_policies_share_the_requests(bench):
    servers = {1: bench.replica(1), 2: bench.replica(2)}
    bench.sync()
    slow = bench.pool.submit(bench.get, "/slow")
    eventually(lambda: any(each.requests for each in servers.values()))
    busy, idle = sorted(servers, key=lambda number: not servers[number].requests)
    for _ in range(6):
        bench.until(lambda traffic: traffic.in_flight[idle] == 0)
        assert bench.get() == idle
    servers[busy].go_on.set()
    assert slow.result() == busy
    bench.sync(policy="round_robin")
    eventually(lambda: len(bench.pids()) == 2)
    assert Counter(bench.get() for _ in range(10)) == {1: 5, 2: 5}


def test_a_stronger_replica_holds_more_requests(bench):
    bench.replica(1, capacity=3.0), bench.replica(2, capacity=1.0)
    bench.sync(policy="instance_aware_least_load")
    streams = [bench.stream() for _ in range(8)]
    assert bench.sync().in_flight == {1: 6, 2: 2}
    assert all(streams)


def test_at_zero_replicas_a_request_is_counted_and_waits_for_the_first(bench):
    bench.sync()
    held = bench.pool.submit(bench.get, body=b"x" * 200_000)
    counted = []
    bench.until(lambda traffic: counted.append(traffic.new_requests) or traffic.waiting == 1)
    impatient = bench.connect()
    impatient.request("GET", "/never")
    bench.until(lambda traffic: counted.append(traffic.new_requests) or traffic.waiting == 2)
    impatient.close()
    bench.until(lambda traffic: traffic.waiting == 1)
    server = bench.replica(1)
    bench.sync()
    assert (held.result(), sum(counted)) == (1, 2)
    assert [len(request["body"]) for request in server.requests] == [200_000]


@pytest.mark.parametrize("has_lua", [True, False])
def test_a_request_that_gets_no_replica_is_told_to_come_back(bench, has_lua, monkeypatch):
    monkeypatch.setattr(balancer, "has_lua", lambda: has_lua)
    bench.sync(hold_seconds=1 if has_lua else 600)
    connection = bench.connect()
    connection.request("GET", "/")
    reply = connection.getresponse()
    assert (reply.status, reply.getheader("Retry-After")) == (503, "10")
    assert json.load(reply) == {"detail": "No replica is ready."}
    assert bench.sync().new_requests == 1


def test_a_silent_replica_times_out(bench):
    bench.replica(1)
    bench.sync(stream_timeout_seconds=0.3)
    assert bench.get("/slow") == 504


@pytest.mark.parametrize("path", ["/watch", "/watch?streaming"])
def test_a_hang_up_reaches_the_replica(bench, path):
    server = bench.replica(1)
    bench.sync()
    connection = bench.connect()
    connection.request("POST", path, b"prompt")
    eventually(lambda: server.requests)
    if "streaming" in path:
        assert connection.getresponse().readline() == b"first\n"
    assert not server.hung_up.is_set()
    connection.close()
    assert server.hung_up.wait(PATIENCE)


def test_a_websocket_goes_both_ways_and_counts_as_in_flight(bench):
    bench.replica(1)
    bench.sync()
    link = websocket.create_connection(f"ws://127.0.0.1:{bench.front.port}/websocket", PATIENCE, http_no_proxy=["*"])
    assert bench.drain(1).in_flight == {1: 1}
    for word in ("one", "two"):
        link.send(word)
        assert link.recv() == word.upper()
    link.shutdown()
    bench.until(lambda traffic: traffic.in_flight[1] == 0)


def test_only_the_token_gets_in_and_it_is_written_nowhere(bench):
    server = bench.replica(1)
    bench.sync(token_digest=balancer.digest_of(TOKEN))
    assert bench.get(f"/?token={TOKEN}") == 401
    wrong = ["", "Bearer", TOKEN, f"Basic  {TOKEN}", f"Bearer {TOKEN}x", f"Bearer {TOKEN.upper()}"]
    assert {bench.get(Authorization=each) for each in [*wrong, f"Bearer {bench.front.token_digest}"]} == {401}
    assert bench.sync().new_requests == 0  # strangers rent no machines
    assert [bench.get(Authorization=f"{scheme} {TOKEN}") for scheme in ("Bearer", "bearer")] == [1, 1]
    assert bench.sync(token_digest=balancer.digest_of("an,other")).new_requests == 2
    eventually(lambda: len(bench.pids()) == 2)
    assert [bench.get(Authorization=f"Bearer {each}") for each in (TOKEN, "an,other")] == [401, 1]
    assert bench.sync().new_requests == 1
    eventually(lambda: bench.balancer.log.read_text().count(" GET / 401 ") == 9)
    files = [path for path in bench.folder.iterdir() if path.is_file()]
    files += [Path(f"/proc/{pid}/{name}") for pid in bench.pids() for name in ("cmdline", "environ")]
    assert [path for path in files if TOKEN.encode() in path.read_bytes()] == []
    assert TOKEN not in repr(server.requests)


def test_source_ranges_narrow_who_may_connect(bench):
    server = bench.replica(1)
    bench.sync(source_ranges=(*(f"10.{n}.0.0/16" for n in range(100)), "2001:db8::/32", "127.0.0.2/32"))
    with pytest.raises(ConnectionError):
        bench.get(**{"X-Forwarded-For": "127.0.0.2"})
    assert bench.get(connection=bench.connect(source_address=("127.0.0.2", 0))) == 1
    assert [request["headers"]["x-forwarded-for"] for request in server.requests] == ["127.0.0.2"]


def test_an_endpoint_on_loopback_is_opened_to_other_addresses_and_closed_again(bench):
    server = bench.replica(1)
    bench.sync()
    stream = bench.stream()
    elsewhere = http.client.HTTPConnection("127.0.0.2", bench.front.port, timeout=PATIENCE)
    with contextlib.closing(elsewhere):
        bench.sync(bind="0.0.0.0")
        assert (bench.get(), bench.get(connection=elsewhere)) == (1, 1)
    bench.sync(bind="127.0.0.1")
    assert bench.get() == 1
    with pytest.raises(ConnectionRefusedError):
        elsewhere.connect()
    server.go_on.set()
    assert stream.read() == b"last\n"


def certificate(folder, name, *options):
    key, cert = str(folder / f"{name}.key"), str(folder / f"{name}.crt")
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=x"
    command += " -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*command.split(), *options, "-keyout", key, "-out", cert], check=True, capture_output=True)
    return Tls(key, cert)


def test_tls_ends_at_the_balancer_and_a_certificate_can_be_renewed(bench, tmp_path):
    server = bench.replica(1)
    for name in ("first", "renewed"):
        tls = certificate(tmp_path, name, "-nodes")
        bench.sync(tls_pem=balancer.read_tls(tls))
        eventually(lambda: len(bench.pids()) == 2)
        context = ssl.create_default_context(cafile=tls.certfile)
        with contextlib.closing(http.client.HTTPSConnection("127.0.0.1", bench.front.port, context=context)) as link:
            assert bench.get(connection=link) == 1
    assert server.requests[0]["headers"]["x-forwarded-proto"] == "https"
    with pytest.raises((ConnectionError, http.client.HTTPException)):
        bench.get()
    with pytest.raises(SkyError, match="keeps its earlier settings"):
        bench.sync(tls_pem="no certificate")
    assert (bench.folder / "tls.pem").stat().st_mode & 0o077 == 0
    bench.balancer.stop()
    assert not (bench.folder / "tls.pem").exists()


def test_a_bad_key_or_certificate_is_named_with_its_cure(tmp_path):
    need_programs("openssl")
    one, other = certificate(tmp_path, "one", "-nodes"), certificate(tmp_path, "other", "-nodes")
    for tls, message in [
        (Tls(other.keyfile, one.certfile), "not a usable certificate and its key"),
        (Tls(one.certfile, one.keyfile), "Name the certificate in `certfile`"),
        (certificate(tmp_path, "locked", "-passout", "pass:secret"), "keyfile: the key has a password"),
        (Tls("$KEY", one.certfile), r"keyfile: \$KEY can't be read .* a value in `envs`"),
        (Tls(Path(one.keyfile).read_text(), one.certfile), "keyfile: the path can't be read"),
        (Tls(one.keyfile, __file__), "certfile: .* is not in PEM form"),
    ]:
        with pytest.raises(InputError, match=message):
            balancer.read_tls(tls)


def test_a_port_of_another_service_is_not_shared(bench, tmp_path):
    bench.replica(1)
    bench.sync()
    with pytest.raises(SkyError, match=rf"did not start: .*bind.*{bench.front.port}"):
        Balancer(tmp_path / "second").sync(bench.front, [])
    Balancer(tmp_path / "second").stop()
    assert bench.get() == 1


def test_slots_grow_with_the_replicas_and_the_log_is_kept_small(bench, monkeypatch):
    bench.replica(1)
    bench.sync()
    bench.backends |= {n: Backend(n, f"127.0.1.{n}", bench.backends[1].port) for n in range(2, 101)}
    bench.until(lambda traffic: traffic.down == set(range(2, 101)))
    assert bench.get("/last") == 1
    eventually(lambda: "/last" in bench.balancer.log.read_text())
    monkeypatch.setattr(balancer, "LARGEST_LOG_BYTES", 1)
    bench.sync()
    assert "/last" not in bench.balancer.log.read_text()
    assert "/last" in Path(f"{bench.balancer.log}.1").read_text()
