import json

import pytest
from ansible_collections.skylaunch.cluster.plugins.module_utils.serving.probe import ask, verdict
from ansible_collections.skylaunch.cluster.plugins.module_utils.task.service_model import Probe

from tests.support.tiny_replica import Replica, free_port


@pytest.fixture
def server():
    with Replica("one") as replica:
        yield replica


def test_a_post_carries_its_data_and_headers_past_any_proxy(server, monkeypatch):
    monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{free_port()}")
    probe = Probe("/v1/é a?x=%41", post_data=json.dumps({"prompt": "é"}), headers={"authorization": "Bearer k\n"})
    assert ask(probe, "localhost", server.port) is None
    (request,) = server.requests
    assert (request["method"], request["path"]) == ("POST", "/v1/%C3%A9%20a?x=%41")
    assert json.loads(request["body"]) == {"prompt": "é"}
    assert {"Authorization": "Bearer k", "Content-Type": "application/json"}.items() <= request["headers"].items()


@pytest.mark.parametrize(
    ("path", "why"),
    [
        ("/status?503", "got status 503"),
        ("/status?201", "got status 201"),
        ("/status?302", "got status 302"),
        ("/drop", "hung up"),
        ("/garbage", "does not answer in plain HTTP"),
        ("/moved?302,", "redirected more than 5 times"),
        ("/moved?302,http://127.0.0.1:1/", "redirected to another server"),
    ],
)
def test_only_200_is_ready(server, path, why):
    assert why in ask(Probe(path), "127.0.0.1", server.port)


@pytest.mark.parametrize("path", ["/slow", "/trickle", "/stream"])
def test_the_timeout_is_for_the_whole_answer(server, path):
    assert "no answer within 0.3 s" in ask(Probe(path, timeout_seconds=0.3), "127.0.0.1", server.port)


@pytest.mark.parametrize(("status", "method"), [(302, "GET"), (307, "POST")])
def test_a_redirect_within_the_replica_is_followed(server, status, method):
    assert ask(Probe(f"/moved?{status},/docs", post_data="{}"), "127.0.0.1", server.port) is None
    assert (server.requests[-1]["method"], server.requests[-1]["path"]) == (method, "/docs")


def test_a_closed_port_gets_the_usual_cure():
    assert "bind to 0.0.0.0" in ask(Probe(), "127.0.0.1", free_port())


def test_a_new_replica_has_the_initial_delay_and_a_known_one_the_failure_threshold():
    probe = Probe(initial_delay_seconds=100, failure_seconds=30, interval_seconds=10)
    assert [verdict(probe, now, 1000, None) for now in (1100, 1101)] == ["starting", "failed"]
    # The threshold runs from the first probe that failed, one interval after the last that passed.
    assert [verdict(probe, now, 1000, 1010) for now in (1020, 1050, 1051)] == ["not_ready", "not_ready", "failed"]
